//! From the bytes of an ELF file to a [`Module`], trusting no field.

use std::collections::HashMap;

use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SectionIndex, elf};

use super::module::{MAX_ALIGNMENT, Module, OS_ABI_HSA, Place, Section, Symbol, check_extent};
use super::relocation::{Relocation, RelocationKind};
use super::{MAX_IMAGE_SIZE, ObjectError, damaged};
use crate::Target;

pub(super) type Header = elf::FileHeader64<LE>;
pub(crate) const SHN_AMDGPU_LDS: elf::SymbolSection = elf::SymbolSection(0xff00);

type Result<T> = std::result::Result<T, ObjectError>;

impl From<object::Error> for ObjectError {
    fn from(error: object::Error) -> Self {
        damaged(error)
    }
}

/// The processor of an AMDGPU ELF file, or `None` for another machine's.
pub(super) fn target(bytes: &[u8]) -> Result<Option<Target>> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(ObjectError::NotCode);
    }
    let header = Header::parse(bytes)?;
    if header.e_machine(LE) != elf::EM_AMDGPU {
        return Ok(None);
    }
    let (hsa, version) = (header.e_ident.os_abi == OS_ABI_HSA, u32::from(header.e_ident.abi_version) + 2);
    if hsa && !(3..=6).contains(&version) {
        return Err(ObjectError::Version(version));
    }
    // Before version 4, the bits above the processor meant something else.
    let flags = header.e_flags(LE).0;
    Ok(Some(Target::from_elf_flags(if hsa && version >= 4 { flags } else { flags & 0xff })?))
}

pub(super) fn module(bytes: &[u8]) -> Result<Module> {
    let target = target(bytes)?.ok_or(ObjectError::NotCode)?;
    let header = Header::parse(bytes)?;
    let module = Module {
        target,
        os_abi: header.e_ident.os_abi,
        abi_version: header.e_ident.abi_version,
        linked: header.e_type(LE) != elf::ET_REL,
        sections: Vec::new(),
        symbols: Vec::new(),
    };
    let table = header.sections(LE, bytes)?;
    if table.is_empty() {
        return Err(damaged("it has no section headers"));
    }
    let allowance = 4 * bytes.len() + (1 << 20);
    let mut reader = Reader { bytes, table, module, kept: Vec::new(), symbol_tables: HashMap::new(), allowance };
    reader.read_sections()?;
    reader.read_symbols()?;
    reader.read_relocations()?;
    Ok(reader.module)
}

struct Reader<'a> {
    bytes: &'a [u8],
    table: SectionTable<'a, Header>,
    module: Module,
    /// Where each of the file's sections is in the module.
    kept: Vec<Option<usize>>,
    /// For each symbol table, where each of its symbols is in the module.
    symbol_tables: HashMap<SectionIndex, Vec<Option<usize>>>,
    /// Bytes that may still be copied. Many headers can name the same bytes, so the file's size is no bound.
    allowance: usize,
}

impl Reader<'_> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(|| damaged("its tables overlap each other"))?;
        Ok(())
    }

    fn name(&mut self, bytes: &[u8]) -> Result<String> {
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn read_sections(&mut self) -> Result<()> {
        for header in self.table.iter() {
            let name = self.name(self.table.section_name(LE, header)?)?;
            let has_contents = matches!(
                header.sh_type(LE),
                elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_NOTE | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
            );
            let keep = has_contents && name != ".relro_padding";
            self.kept.push(keep.then_some(self.module.sections.len()));
            if keep {
                let section = self.section(header, &name)?;
                self.module.sections.push(section);
            }
        }
        let loaded = self.module.sections.iter().filter(|section| section.is_loaded() && section.size() != 0);
        let mut loaded: Vec<_> = loaded.filter(|_| self.module.linked).collect();
        loaded.sort_by_key(|section| section.address);
        match loaded.windows(2).find(|pair| pair[0].end() > pair[1].address) {
            Some([first, second]) => Err(damaged(format!("sections `{}` and `{}` overlap", first.name, second.name))),
            _ => Ok(()),
        }
    }

    fn section(&mut self, header: &elf::SectionHeader64<LE>, name: &str) -> Result<Section> {
        let alignment = header.sh_addralign(LE).max(1);
        if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
            return Err(damaged(format!("section `{name}` asks for an alignment of {alignment}")));
        }
        let mut section = Section::new(name, header.sh_type(LE), header.sh_flags(LE), alignment);
        let bytes = header.data(LE, self.bytes)?;
        self.spend(bytes.len())?;
        section.bytes = bytes.to_vec();
        section.entry_size = header.sh_entsize(LE);
        if section.kind == elf::SHT_NOBITS {
            section.zeros = header.sh_size(LE);
        }
        if self.module.linked && section.is_loaded() {
            section.address = header.sh_addr(LE);
        }
        check_extent(&section)?;
        Ok(section)
    }

    /// Reads the full table and then the dynamic one, which mostly repeats it.
    fn read_symbols(&mut self) -> Result<()> {
        let mut known = HashMap::new();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.table.symbols(LE, self.bytes, kind)?;
            let mut indices = vec![None];
            for (index, raw) in table.enumerate().skip(1) {
                let name = table.symbol_name(LE, raw)?;
                let repeated = known.get(&(name, raw.st_value(LE))).filter(|_| kind == elf::SHT_DYNSYM).copied();
                let position = repeated.unwrap_or(self.module.symbols.len());
                if repeated.is_none() {
                    let symbol = self.symbol(raw, name, table.symbol_section(LE, raw, index)?)?;
                    self.module.symbols.push(symbol);
                    known.insert((name, raw.st_value(LE)), position);
                }
                indices.push(Some(position));
            }
            self.symbol_tables.insert(table.section(), indices);
        }
        Ok(())
    }

    fn symbol(&mut self, raw: &elf::Sym64<LE>, name: &[u8], section: Option<SectionIndex>) -> Result<Symbol> {
        let (mut address, size) = (raw.st_value(LE), raw.st_size(LE));
        let place = match (raw.st_shndx(LE), section.and_then(|index| *self.kept.get(index.0)?)) {
            (elf::SHN_UNDEF, _) => Place::Undefined,
            (SHN_AMDGPU_LDS, _) => Place::Lds,
            (elf::SHN_COMMON, _) if !self.module.linked => self.allocate_common(std::mem::take(&mut address), size),
            (_, Some(section)) => Place::Section(section),
            (_, None) => Place::Absolute,
        };
        let (kind, binding, visibility) = (raw.st_type(), raw.st_bind(), raw.st_visibility());
        Ok(Symbol { name: self.name(name)?, address, size, place, kind, binding, visibility })
    }

    fn allocate_common(&mut self, alignment: u64, size: u64) -> Place {
        let alignment = alignment.min(MAX_ALIGNMENT).next_power_of_two();
        let bss = Section::new(".bss", elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE, alignment);
        self.module.sections.push(Section { zeros: size.min(MAX_IMAGE_SIZE), ..bss });
        Place::Section(self.module.sections.len() - 1)
    }

    fn read_relocations(&mut self) -> Result<()> {
        for header in self.table.iter() {
            // `--emit-relocs` leaves ones in a linked file that have been applied already.
            if self.module.linked && !header.sh_flags(LE).contains(elf::SHF_ALLOC) {
                continue;
            }
            if let Some((entries, _)) = header.rela(LE, self.bytes)? {
                for raw in entries {
                    let (kind, symbol) = (raw.r_type(LE, false).0, raw.r_sym(LE, false));
                    self.add_relocation(header, raw.r_offset(LE), kind, symbol, Some(raw.r_addend(LE)))?;
                }
            } else if let Some((entries, _)) = header.rel(LE, self.bytes)? {
                for raw in entries {
                    self.add_relocation(header, raw.r_offset(LE), raw.r_type(LE).0, raw.r_sym(LE), None)?;
                }
            } else if let Some(addresses) = header.relr(LE, self.bytes)? {
                for address in addresses {
                    self.add_relocation(header, address, RelocationKind::Relative64 as u32, 0, None)?;
                }
            }
        }
        for section in &mut self.module.sections {
            section.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Ok(())
    }

    /// With no `addend`, the field itself holds it.
    fn add_relocation(
        &mut self,
        table: &elf::SectionHeader64<LE>,
        address: u64,
        number: u32,
        symbol: u32,
        addend: Option<i64>,
    ) -> Result<()> {
        self.spend(size_of::<elf::Rel64<LE>>())?;
        let section = match self.module.linked {
            _ if number == 0 => return Ok(()),
            true => self.module.section_at(address),
            false => self.kept.get(table.sh_info(LE) as usize).copied().flatten(),
        };
        let kind =
            RelocationKind::from_number(number).ok_or_else(|| damaged(format!("no relocation has type {number}")))?;
        let symbol = match self.symbol_tables.get(&table.link(LE)).and_then(|indices| indices.get(symbol as usize)) {
            Some(&found) => found,
            None if symbol == 0 => None,
            None => return Err(damaged("a relocation names a symbol that is not in the table")),
        };
        let outside = || damaged(format!("the relocation at {address:#x} is outside its section"));
        let section = &mut self.module.sections[section.ok_or_else(outside)?];
        let offset = address - section.address;
        let field =
            section.bytes.get(offset as usize..).and_then(|rest| rest.get(..kind.size())).ok_or_else(outside)?;
        let addend = addend.unwrap_or(match *field {
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
            _ => field.try_into().map_or(0, i64::from_le_bytes),
        });
        section.relocations.push(Relocation { offset, kind, symbol, addend });
        Ok(())
    }
}
