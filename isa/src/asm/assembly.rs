//! What the assembler returns: the object, and where each of its instructions was written.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;

use super::source::{Location, Position, Sources};
use super::{AsmError, Assembler};
use crate::Reg;
use crate::object::module::Module;
use crate::object::{CodeObject, ObjectError};

/// A symbol that the text numbers a register by, as in `v[row+1]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RegisterName {
    pub name: String,
    /// The one whose number is the symbol's value.
    pub register: Reg,
    /// The first instruction that uses the name for it. A name may be given another register later.
    pub address: u64,
}

/// Kept while assembling, when places are still offsets into sections.
#[derive(Default)]
pub(super) struct Record {
    lines: Vec<(usize, Range<u64>, Position)>,
    names: Vec<(usize, RegisterName)>,
    known_names: HashSet<(crate::expr::SymbolId, Reg)>,
}

impl Record {
    pub fn note_line(&mut self, section: usize, bytes: Range<u64>, at: Position) {
        if !bytes.is_empty() {
            self.lines.push((section, bytes, at));
        }
    }

    pub fn note_name(&mut self, symbol: crate::expr::SymbolId, name: &str, register: Reg, section: usize, offset: u64) {
        if self.known_names.insert((symbol, register)) {
            self.names.push((section, RegisterName { name: name.to_owned(), register, address: offset }));
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assembly {
    bytes: Vec<u8>,
    object: CodeObject,
    sources: Sources,
    /// By address.
    lines: Vec<(Range<u64>, Position)>,
    register_names: Vec<RegisterName>,
    included: Vec<PathBuf>,
    warnings: Vec<AsmError>,
}

impl Assembly {
    pub(super) fn new(assembler: Assembler<'_>, mut module: Module) -> Result<Self, ObjectError> {
        if !assembler.options.relocatable {
            module.link()?;
        }
        let bytes = module.to_bytes();
        let object = CodeObject::parse(&bytes)?;
        if !module.linked {
            module.assign_addresses()?;
        }
        let (warnings, record) = (assembler.explain(&assembler.warnings), assembler.record);
        let address = |section: usize, offset: u64| module.sections[section].address + offset;
        let place =
            |(section, bytes, at): (_, Range<_>, _)| (address(section, bytes.start)..address(section, bytes.end), at);
        let mut lines: Vec<_> = record.lines.into_iter().map(place).collect();
        lines.sort_by_key(|(bytes, _)| bytes.start);
        let place =
            |(section, name): (_, RegisterName)| RegisterName { address: address(section, name.address), ..name };
        let register_names = record.names.into_iter().map(place).collect();
        let included = assembler.included.into_iter().collect();
        Ok(Self { bytes, object, sources: assembler.sources, lines, register_names, included, warnings })
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn object(&self) -> &CodeObject {
        &self.object
    }

    /// The line that wrote the code at `address`, then each macro call, loop or include that led to it.
    pub fn source_at(&self, address: u64) -> Option<Vec<Location>> {
        let (bytes, at) = self.lines.get(self.lines.partition_point(|(bytes, _)| bytes.end <= address))?;
        bytes.contains(&address).then(|| self.sources.locate(*at))
    }

    pub fn register_names(&self) -> &[RegisterName] {
        &self.register_names
    }

    /// The files that `.include` and `.incbin` read.
    pub fn included(&self) -> &[PathBuf] {
        &self.included
    }

    pub fn warnings(&self) -> &[AsmError] {
        &self.warnings
    }
}
