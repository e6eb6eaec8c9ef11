//! From a [`Module`] to the bytes of an ELF file, linked or relocatable.

use std::borrow::Cow;

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, Rel, SectionHeader, Sym};
use object::{Endianness, elf};

use super::ObjectError;
use super::module::{Module, PAGE_SIZE, Place, Symbol};
use super::read::SHN_AMDGPU_LDS;
use super::relocation::{Relocation, RelocationKind};

/// Leaves room for each section's relocations and group below the reserved section numbers.
pub(crate) const MAX_SECTIONS: usize = 20_000;

impl Module {
    /// Places the sections and applies every relocation that does not depend on the load address.
    pub fn link(&mut self) -> Result<(), ObjectError> {
        self.assign_addresses()?;
        self.add_got();
        for index in 0..self.sections.len() {
            let mut bytes = std::mem::take(&mut self.sections[index].bytes);
            let mut dynamic = Vec::new();
            for relocation in &self.sections[index].relocations {
                if relocation.kind.is_pc_relative() || !self.sections[index].is_loaded() {
                    self.apply(relocation, index, 0, &mut bytes)?;
                } else {
                    dynamic.push(self.for_loader(*relocation));
                }
            }
            (self.sections[index].bytes, self.sections[index].relocations) = (bytes, dynamic);
        }
        self.linked = true;
        Ok(())
    }

    /// A loader looks only exported symbols up, so a pointer to any other is given from the load address.
    fn for_loader(&self, relocation: Relocation) -> Relocation {
        match relocation.symbol.map(|index| &self.symbols[index]) {
            Some(symbol @ Symbol { place: Place::Section(_), .. })
                if relocation.kind == RelocationKind::Abs64 && !is_exported(symbol) =>
            {
                let addend = relocation.addend.wrapping_add_unsigned(symbol.address);
                Relocation { kind: RelocationKind::Relative64, symbol: None, addend, ..relocation }
            }
            _ => relocation,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let encoder = Encoder::new(Endianness::Little, true, elf::EM_AMDGPU);
        let mut file = File { module: self, encoder, parts: Vec::new() };
        // A group's header must come before those of its members, so their places are kept here.
        file.parts.resize_with(file.groups().len(), Part::default);
        file.add_sections();
        if self.linked {
            file.add_dynamic_tables();
        }
        let symbols = file.add_symbols((0..self.symbols.len()).collect(), false);
        if !self.linked {
            file.add_relocations_and_groups(&symbols);
        }
        file.finish()
    }
}

fn is_exported(symbol: &Symbol) -> bool {
    symbol.binding != elf::STB_LOCAL && matches!(symbol.visibility, elf::STV_DEFAULT | elf::STV_PROTECTED)
}

/// A section of the file.
#[derive(Default)]
struct Part<'a> {
    name: String,
    header: SectionHeader,
    bytes: Cow<'a, [u8]>,
}

struct SymbolTable {
    section: u32,
    /// The module's symbols that the table holds, in its order, after the null one.
    order: Vec<usize>,
    /// The number in the table of each of the module's symbols.
    numbers: Vec<u32>,
}

struct File<'a> {
    module: &'a Module,
    encoder: Encoder<Endianness>,
    /// Section number n is `parts[n - 1]`.
    parts: Vec<Part<'a>>,
}

impl File<'_> {
    /// The signature symbol of each COMDAT group.
    fn groups(&self) -> Vec<usize> {
        let sections = self.module.sections.iter().filter(|_| !self.module.linked);
        let mut groups: Vec<_> = sections.filter_map(|section| section.group).collect();
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    fn add_sections(&mut self) {
        for section in &self.module.sections {
            let grouped = section.group.is_some() && !self.module.linked;
            let header = SectionHeader {
                sh_type: section.kind,
                sh_flags: if grouped { section.flags | elf::SHF_GROUP } else { section.flags },
                sh_addr: section.address,
                sh_size: section.size(),
                sh_addralign: section.alignment,
                sh_entsize: section.entry_size,
                ..SectionHeader::default()
            };
            self.parts.push(Part { name: section.name.clone(), header, bytes: Cow::Borrowed(&section.bytes) });
        }
    }

    /// Returns its number. A table that is loaded goes after whatever else is.
    fn add_table(&mut self, name: &str, mut header: SectionHeader, bytes: Vec<u8>) -> u32 {
        header.sh_size = bytes.len() as u64;
        if header.sh_flags.contains(elf::SHF_ALLOC) {
            let ends =
                self.parts.iter().filter(|part| part.is_loaded()).map(|part| part.header.sh_addr + part.header.sh_size);
            header.sh_addr = ends.fold(self.module.end().next_multiple_of(PAGE_SIZE), u64::max).next_multiple_of(8);
        }
        self.parts.push(Part { name: name.to_owned(), header, bytes: Cow::Owned(bytes) });
        self.parts.len() as u32
    }

    fn add_symbols(&mut self, mut order: Vec<usize>, dynamic: bool) -> SymbolTable {
        let is_local = |index: &usize| self.module.symbols[*index].binding == elf::STB_LOCAL;
        order.sort_by_key(|index| !is_local(index));
        let locals = order.partition_point(is_local) as u32 + 1;
        let (mut names, mut entries, mut numbers) = (vec![0], Vec::new(), vec![0; self.module.symbols.len()]);
        let first_section = self.groups().len() as u32 + 1;
        self.encoder.null_symbol(&mut entries);
        for (&index, number) in order.iter().zip(1..) {
            let symbol = &self.module.symbols[index];
            self.encoder.symbol(&mut entries, &raw_symbol(symbol, add_name(&mut names, &symbol.name), first_section));
            numbers[index] = number;
        }
        let section = if dynamic {
            let strings = self.add_table(".dynstr", self.encoder.dynstr_section_header(), names);
            self.add_table(".dynsym", self.encoder.dynsym_section_header(strings, locals), entries)
        } else {
            let strings = self.add_table(".strtab", self.encoder.strtab_section_header(), names);
            self.add_table(".symtab", self.encoder.symtab_section_header(strings, locals), entries)
        };
        SymbolTable { section, order, numbers }
    }

    fn encode_relocations(&self, section: usize, symbols: &SymbolTable, out: &mut Vec<u8>) {
        let section = &self.module.sections[section];
        for relocation in &section.relocations {
            let raw = Rel {
                r_offset: section.address + relocation.offset,
                r_sym: relocation.symbol.map_or(0, |index| symbols.numbers[index]),
                r_type: elf::RelocationType(relocation.kind as u32),
                r_addend: relocation.addend,
            };
            self.encoder.relocation(out, true, &raw);
        }
    }

    fn add_relocations_and_groups(&mut self, symbols: &SymbolTable) {
        let groups = self.groups();
        let mut members = vec![vec![elf::GRP_COMDAT.0]; groups.len()];
        for (index, section) in self.module.sections.iter().enumerate() {
            let mut numbers = vec![(groups.len() + index + 1) as u32];
            if !section.relocations.is_empty() {
                let mut header = self.encoder.relocation_section_header(true);
                header.sh_flags = section.group.map_or(elf::SHF_INFO_LINK, |_| elf::SHF_INFO_LINK | elf::SHF_GROUP);
                (header.sh_link, header.sh_info) = (symbols.section, numbers[0]);
                let mut bytes = Vec::new();
                self.encode_relocations(index, symbols, &mut bytes);
                numbers.push(self.add_table(&format!(".rela{}", section.name), header, bytes));
            }
            if let Some(group) = section.group {
                members[groups.partition_point(|&other| other < group)].extend(numbers);
            }
        }
        for ((part, signature), members) in self.parts.iter_mut().zip(groups).zip(members) {
            let bytes: Vec<_> = members.into_iter().flat_map(u32::to_le_bytes).collect();
            let (sh_link, sh_info, sh_size) = (symbols.section, symbols.numbers[signature], bytes.len() as u64);
            let header = SectionHeader { sh_link, sh_info, sh_size, ..self.encoder.comdat_section_header() };
            *part = Part { name: ".group".to_owned(), header, bytes: Cow::Owned(bytes) };
        }
    }

    fn add_dynamic_tables(&mut self) {
        let module = self.module;
        let mut wanted: Vec<_> = module.symbols.iter().map(is_exported).collect();
        for symbol in module.sections.iter().flat_map(|section| &section.relocations).filter_map(|r| r.symbol) {
            wanted[symbol] = true;
        }
        let symbols = self.add_symbols((0..wanted.len()).filter(|&index| wanted[index]).collect(), true);
        let (count, strings) = (symbols.order.len() as u32 + 1, symbols.section - 1);
        let name = |number: u32| Some(&module.symbols[symbols.order[number.checked_sub(1)? as usize]].name);
        let (mut hash, mut relocations, mut dynamic) = (Vec::new(), Vec::new(), Vec::new());
        self.encoder.hash_table(&mut hash, count, count, |number| Some(elf::hash(name(number)?.as_bytes())));
        let hash = self.add_table(".hash", self.encoder.hash_section_header(symbols.section), hash);
        (0..module.sections.len()).for_each(|section| self.encode_relocations(section, &symbols, &mut relocations));
        let header = self.encoder.relocation_section_header(true);
        let header = SectionHeader { sh_flags: elf::SHF_ALLOC, sh_link: symbols.section, ..header };
        let relocations = self.add_table(".rela.dyn", header, relocations);
        let header = |number: u32| &self.parts[number as usize - 1].header;
        for (tag, value) in [
            (elf::DT_SYMTAB, header(symbols.section).sh_addr),
            (elf::DT_SYMENT, self.encoder.sym_size()),
            (elf::DT_STRTAB, header(strings).sh_addr),
            (elf::DT_STRSZ, header(strings).sh_size),
            (elf::DT_HASH, header(hash).sh_addr),
            (elf::DT_RELA, header(relocations).sh_addr),
            (elf::DT_RELASZ, header(relocations).sh_size),
            (elf::DT_RELAENT, self.encoder.rel_size(true)),
            (elf::DT_NULL, 0),
        ] {
            self.encoder.dynamic(&mut dynamic, tag, value).expect("a 64-bit entry holds any value");
        }
        let header = SectionHeader { sh_flags: elf::SHF_ALLOC, ..self.encoder.dynamic_section_header(strings) };
        self.add_table(".dynamic", header, dynamic);
    }

    /// The loaded parts by address, in runs that one program header can describe.
    fn runs(&self) -> Vec<Vec<usize>> {
        let mut loaded: Vec<_> =
            (0..self.parts.len()).filter(|&i| self.module.linked && self.parts[i].is_loaded()).collect();
        loaded.sort_by_key(|&index| (self.parts[index].header.sh_addr, self.parts[index].header.sh_size));
        let continues = |&first: &usize, &second: &usize| {
            let (first, second) = (&self.parts[first], &self.parts[second]);
            let gap = second.header.sh_addr - first.header.sh_addr - first.bytes.len() as u64;
            first.access() == second.access() && first.header.sh_type != elf::SHT_NOBITS && gap < PAGE_SIZE
        };
        loaded.chunk_by(continues).map(<[usize]>::to_vec).collect()
    }

    /// Appends a run at an offset that matches its address within a page.
    fn place_run(&mut self, run: &[usize], out: &mut Vec<u8>) -> ProgramHeader {
        let address = self.parts[run[0]].header.sh_addr;
        let offset = out.len() as u64 + address.wrapping_sub(out.len() as u64) % PAGE_SIZE;
        for &index in run {
            let part = &mut self.parts[index];
            part.place(offset + part.header.sh_addr - address, out);
        }
        let last = &self.parts[run[run.len() - 1]].header;
        let (p_filesz, p_memsz) = (out.len() as u64 - offset, last.sh_addr + last.sh_size - address);
        ProgramHeader { p_filesz, p_memsz, p_align: PAGE_SIZE, ..self.parts[run[0]].segment(elf::PT_LOAD) }
    }

    fn finish(mut self) -> Vec<u8> {
        let mut names = vec![0];
        self.parts.iter_mut().for_each(|part| part.header.sh_name = add_name(&mut names, &part.name));
        let header =
            SectionHeader { sh_name: add_name(&mut names, ".shstrtab"), ..self.encoder.strtab_section_header() };
        self.add_table(".shstrtab", header, names);

        let runs = self.runs();
        let own_segments: Vec<_> =
            runs.iter().flatten().filter_map(|&i| Some((i, self.parts[i].segment_kind()?))).collect();
        let program_headers = (runs.len() + own_segments.len()) as u64 * self.encoder.program_header_size();
        let mut out = vec![0; (self.encoder.file_header_size() + program_headers) as usize];
        let mut segments: Vec<_> = runs.iter().map(|run| self.place_run(run, &mut out)).collect();
        segments.extend(own_segments.into_iter().map(|(index, kind)| self.parts[index].segment(kind)));
        for part in self.parts.iter_mut().filter(|part| part.header.sh_offset == 0) {
            part.place((out.len() as u64).next_multiple_of(part.header.sh_addralign.clamp(1, 256)), &mut out);
        }
        self.write_headers(&segments, &mut out);
        out
    }

    fn write_headers(&self, segments: &[ProgramHeader], out: &mut Vec<u8>) {
        out.resize(out.len().next_multiple_of(8), 0);
        let layout = FileHeaderLayout {
            e_phoff: if segments.is_empty() { 0 } else { self.encoder.file_header_size() },
            segment_num: segments.len() as u32,
            e_shoff: out.len() as u64,
            section_num: self.parts.len() as u32 + 1,
            shstrtab_index: self.parts.len() as u32,
        };
        self.encoder.null_section_header(out, &layout);
        self.parts.iter().for_each(|part| self.encoder.section_header(out, &part.header));
        let header = FileHeader {
            os_abi: self.module.os_abi,
            abi_version: self.module.abi_version,
            e_type: if self.module.linked { elf::ET_DYN } else { elf::ET_REL },
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(self.module.target.elf_flags()),
        };
        let mut front = &mut out[..];
        self.encoder.file_header(&mut front, &header, &layout).expect("there are section headers");
        segments.iter().for_each(|segment| self.encoder.program_header(&mut front, segment));
    }
}

impl Part<'_> {
    fn is_loaded(&self) -> bool {
        self.header.sh_flags.contains(elf::SHF_ALLOC)
    }

    fn access(&self) -> elf::ProgramFlags {
        let rights = [(elf::SHF_WRITE, elf::PF_W), (elf::SHF_EXECINSTR, elf::PF_X)];
        rights
            .iter()
            .filter(|(flag, _)| self.header.sh_flags.contains(*flag))
            .fold(elf::PF_R, |all, right| all | right.1)
    }

    /// The kind of program header that a loader finds this part by.
    fn segment_kind(&self) -> Option<elf::ProgramType> {
        match self.header.sh_type {
            elf::SHT_NOTE => Some(elf::PT_NOTE),
            elf::SHT_DYNAMIC => Some(elf::PT_DYNAMIC),
            _ => None,
        }
    }

    fn segment(&self, p_type: elf::ProgramType) -> ProgramHeader {
        let SectionHeader { sh_offset: p_offset, sh_addr: p_vaddr, sh_size: size, sh_addralign: p_align, .. } =
            self.header;
        let p_flags = self.access();
        ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr: p_vaddr, p_filesz: size, p_memsz: size, p_align }
    }

    fn place(&mut self, offset: u64, out: &mut Vec<u8>) {
        self.header.sh_offset = offset;
        out.resize(offset as usize, 0);
        out.extend_from_slice(&self.bytes);
    }
}

fn add_name(table: &mut Vec<u8>, name: &str) -> u32 {
    let offset = if name.is_empty() { 0 } else { table.len() as u32 };
    table.extend(name.bytes().chain([0]));
    offset
}

fn raw_symbol(symbol: &Symbol, st_name: u32, first_section: u32) -> Sym {
    let (section, st_shndx) = match symbol.place {
        Place::Section(index) => (Some(first_section + index as u32), elf::SHN_UNDEF),
        Place::Undefined => (None, elf::SHN_UNDEF),
        Place::Absolute => (None, elf::SHN_ABS),
        Place::Lds => (None, SHN_AMDGPU_LDS),
    };
    let (st_info, st_other) = (symbol.binding | symbol.kind, symbol.visibility.into());
    Sym { section, st_name, st_info, st_other, st_shndx, st_value: symbol.address, st_size: symbol.size }
}
