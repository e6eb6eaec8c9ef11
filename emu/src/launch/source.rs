//! The source lines that an instruction came from.

use addr2line::gimli::{self, Dwarf, DwarfSections, EndianSlice, LittleEndian};
use addr2line::{Context, Location};
use wavetank_isa::asm;
use wavetank_isa::object::CodeObject;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceLine {
    Assembly(asm::Location),
    /// Lines and columns count from 1.
    Dwarf {
        file: String,
        line: usize,
        column: Option<usize>,
    },
}

/// The line at `address`, then the calls that it was inlined into.
pub(super) fn from_dwarf(object: &CodeObject, address: u64) -> Result<Vec<SourceLine>, gimli::Error> {
    let sections =
        DwarfSections::load(|id| Ok::<_, gimli::Error>(object.debug_section(id.name()).unwrap_or_default()))?;
    let dwarf: Dwarf<_> = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let context = Context::from_dwarf(dwarf)?;
    let mut frames = context.find_frames(address).skip_all_loads()?;
    let mut lines = Vec::new();
    while let Some(frame) = frames.next()? {
        if let Some(Location { file: Some(file), line: Some(line @ 1..), column }) = frame.location {
            let column = column.filter(|&column| column != 0).map(|column| column as usize);
            lines.push(SourceLine::Dwarf { file: file.to_owned(), line: line as usize, column });
        }
    }
    Ok(lines)
}
