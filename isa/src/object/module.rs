//! Sections, symbols and relocations: what the reader and the assembler both produce.

use std::collections::HashMap;

use object::elf;

use super::relocation::{Relocation, RelocationKind};
use super::{MAX_IMAGE_SIZE, ObjectError};
use crate::Target;

pub(crate) const OS_ABI_HSA: elf::OsAbi = elf::OsAbi(64);
pub(crate) const PAGE_SIZE: u64 = 4096;
pub(crate) const MAX_ALIGNMENT: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub target: Target,
    pub os_abi: elf::OsAbi,
    pub abi_version: u8,
    pub linked: bool,
    /// Without the tables of symbols, strings and relocations.
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub alignment: u64,
    pub entry_size: u64,
    /// The symbol that names its COMDAT group.
    pub group: Option<usize>,
    pub bytes: Vec<u8>,
    /// The size of a section such as `.bss`, which stores no bytes.
    pub zeros: u64,
    /// By offset, and each within `bytes`.
    pub relocations: Vec<Relocation>,
}

impl Section {
    pub fn new(name: &str, kind: elf::SectionType, flags: elf::SectionFlags, alignment: u64) -> Self {
        Self { name: name.to_owned(), kind, flags, alignment, ..Self::default() }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    pub fn end(&self) -> u64 {
        self.address + self.size()
    }

    pub fn is_loaded(&self) -> bool {
        self.flags.contains(elf::SHF_ALLOC)
    }

    /// Whether a kernel can reach it: notes are loaded too, but only for the runtime.
    pub fn is_memory(&self) -> bool {
        self.is_loaded() && self.kind != elf::SHT_NOTE
    }

    pub fn is_writable(&self) -> bool {
        self.flags.contains(elf::SHF_WRITE)
    }

    pub fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_EXECINSTR)
    }

    pub fn relocation_at(&self, offset: u64) -> Option<&Relocation> {
        let index = self.relocations.binary_search_by_key(&offset, |relocation| relocation.offset).ok()?;
        Some(&self.relocations[index])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Place {
    #[default]
    Undefined,
    Absolute,
    Section(usize),
    /// A variable of `.amdgpu_lds`, which a graphics driver places. Its address holds its alignment.
    Lds,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    /// 0 where the file does not say.
    pub size: u64,
    pub(crate) place: Place,
    pub(crate) kind: elf::SymbolType,
    pub(crate) binding: elf::SymbolBind,
    pub(crate) visibility: elf::SymbolVisibility,
}

impl Symbol {
    pub fn is_function(&self) -> bool {
        self.kind == elf::STT_FUNC
    }
}

impl Module {
    /// Whether a symbol is worth naming an address by.
    pub fn is_landmark(&self, index: usize) -> bool {
        let symbol = &self.symbols[index];
        let loaded = matches!(symbol.place, Place::Section(section) if self.sections[section].is_loaded());
        loaded && symbol.kind != elf::STT_SECTION && !symbol.name.is_empty()
    }

    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| section.is_loaded() && (section.address..section.end()).contains(&address))
    }

    /// The address after everything that is loaded.
    pub fn end(&self) -> u64 {
        self.sections.iter().filter(|section| section.is_loaded()).map(Section::end).fold(PAGE_SIZE, u64::max)
    }

    /// Places the loaded sections, and moves their symbols with them: constants, then code, then variables, each on
    /// pages of their own. A section that already has an address keeps it unless an earlier one has grown over it.
    pub fn assign_addresses(&mut self) -> Result<(), ObjectError> {
        let mut loaded: Vec<_> = self.sections.iter_mut().filter(|section| section.is_loaded()).collect();
        let access = |section: &Section| (section.is_writable(), section.is_code());
        loaded.sort_by_key(|section| (section.address == 0, section.address, access(section), section.zeros != 0));
        let (mut next, mut previous) = (1, None);
        for section in loaded {
            if section.address < next || !section.address.is_multiple_of(section.alignment) {
                let boundary = if previous == Some(access(section)) { 1 } else { PAGE_SIZE };
                section.address = next.next_multiple_of(section.alignment.max(boundary));
            }
            (next, previous) = (check_extent(section)?, Some(access(section)));
        }
        for symbol in &mut self.symbols {
            if let Place::Section(section) = symbol.place {
                symbol.address = symbol.address.wrapping_add(self.sections[section].address);
            }
        }
        Ok(())
    }

    /// Gives each symbol that is reached through the global offset table a slot in a new `.got`, after the other
    /// sections, and points the code at its slot.
    pub fn add_got(&mut self) {
        let mut got = Section::new(".got", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, 8);
        got.address = self.end().next_multiple_of(PAGE_SIZE);
        let mut slots = HashMap::new();
        for relocation in self.sections.iter_mut().flat_map(|section| &mut section.relocations) {
            let Some(direct) = relocation.kind.without_got() else { continue };
            let symbol = relocation.symbol;
            let slot = *slots.entry(symbol).or_insert_with(|| {
                let offset = got.size();
                got.relocations.push(Relocation { offset, kind: RelocationKind::Abs64, symbol, addend: 0 });
                got.bytes.extend([0; 8]);
                offset
            });
            let addend = relocation.addend.wrapping_add_unsigned(slot);
            *relocation = Relocation { kind: direct, symbol: Some(self.symbols.len()), addend, ..*relocation };
        }
        if !slots.is_empty() {
            let place = Place::Section(self.sections.len());
            self.symbols.push(Symbol { address: got.address, place, kind: elf::STT_SECTION, ..Symbol::default() });
            self.sections.push(got);
        }
    }

    /// What a relocation of `section` stores when the object is loaded at `base`, before it is cut to its field.
    pub fn value_of(&self, relocation: &Relocation, section: usize, base: u64) -> Result<u64, ObjectError> {
        let symbol = match relocation.symbol.map(|index| &self.symbols[index]) {
            _ if relocation.kind == RelocationKind::Relative64 => base,
            None => 0,
            Some(symbol) => match symbol.place {
                Place::Section(_) => base.wrapping_add(symbol.address),
                Place::Absolute => symbol.address,
                Place::Undefined if symbol.binding == elf::STB_WEAK => 0,
                Place::Undefined | Place::Lds => return Err(ObjectError::Undefined(symbol.name.clone())),
            },
        };
        let here = base.wrapping_add(self.sections[section].address + relocation.offset);
        let origin = if relocation.kind.is_pc_relative() { here } else { 0 };
        Ok(symbol.wrapping_add_signed(relocation.addend).wrapping_sub(origin))
    }

    /// Applies a relocation of `section` to `bytes`, a copy of that section's.
    pub fn apply(
        &self,
        relocation: &Relocation,
        section: usize,
        base: u64,
        bytes: &mut [u8],
    ) -> Result<(), ObjectError> {
        let value = self.value_of(relocation, section, base)?;
        relocation.kind.store(value, &mut bytes[relocation.offset as usize..]).ok_or_else(|| {
            let name = relocation.symbol.map_or(&self.sections[section].name, |index| &self.symbols[index].name);
            ObjectError::OutOfRange(name.clone())
        })
    }
}

/// The section's end, if it is within the limit.
pub(super) fn check_extent(section: &Section) -> Result<u64, ObjectError> {
    let end = section.address.checked_add(section.size()).filter(|&end| end <= MAX_IMAGE_SIZE);
    end.ok_or(ObjectError::TooLarge { what: "the object's memory", limit: MAX_IMAGE_SIZE })
}
