//! Reads DWARF into a plain table of entries and one of lines.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use addr2line::gimli::{self, AttributeValue, DwTag, DwarfSections, EndianSlice, LittleEndian};
use wavetank_emu::stepping::Loaded;
use wavetank_isa::object::CodeObject;

use super::Line;
use super::locate::{self, Step};

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Unit<'a> = gimli::UnitRef<'a, Slice<'a>>;

/// How many abstract origins and specifications are followed.
const MAX_ORIGINS: usize = 8;

/// Addresses are those of the loaded code. Entries refer to each other by their place in the table.
#[derive(Default)]
pub(super) struct Entry {
    pub tag: u16,
    pub name: Option<Rc<str>>,
    pub children: Vec<usize>,
    pub ty: Option<usize>,
    /// The entry that has what this one leaves out.
    pub origin: Option<usize>,
    pub ranges: Vec<Range<u64>>,
    /// A variable's location, or a function's frame base, and where each holds.
    pub locations: Vec<(Range<u64>, Vec<Step>)>,
    pub call: Option<Line>,
    numbers: Vec<(gimli::DwAt, u64)>,
}

impl Entry {
    pub fn tag(&self) -> DwTag {
        DwTag(self.tag)
    }

    pub fn number(&self, name: gimli::DwAt) -> Option<u64> {
        self.numbers.iter().find(|(other, _)| *other == name).map(|(_, number)| *number)
    }

    pub fn covers(&self, address: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&address))
    }

    pub fn location_at(&self, address: u64) -> Option<&[Step]> {
        self.locations.iter().find(|(range, _)| range.contains(&address)).map(|(_, steps)| &steps[..])
    }
}

pub(super) struct Row {
    pub address: u64,
    pub line: Option<Line>,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

#[derive(Default)]
pub(super) struct Dwarf {
    pub entries: Vec<Entry>,
    /// Those that have code of their own, by address.
    pub functions: Vec<(Range<u64>, usize)>,
    /// Variables outside any function.
    pub globals: Vec<usize>,
    /// By address, with one for each.
    pub rows: Vec<Row>,
}

impl Dwarf {
    pub fn read(object: &CodeObject) -> gimli::Result<Self> {
        let load = |id: gimli::SectionId| Ok::<_, gimli::Error>(object.debug_section(id.name()).unwrap_or_default());
        let sections = DwarfSections::load(load)?;
        let source = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let (mut dwarf, mut indices, mut headers) = (Self::default(), HashMap::new(), source.units());
        while let Some(header) = headers.next()? {
            let unit = source.unit(header)?;
            let files = dwarf.read_lines(unit.unit_ref(&source))?;
            dwarf.read_entries(unit.unit_ref(&source), &files, &mut indices)?;
        }
        for reference in dwarf.entries.iter_mut().flat_map(|entry| [&mut entry.ty, &mut entry.origin]) {
            *reference = reference.and_then(|offset| indices.get(&offset).copied());
        }
        dwarf.functions.sort_by_key(|(range, _)| range.start);
        // The end of one sequence may be the start of another. Of several rows at an address, the last has the line.
        dwarf.rows.sort_by_key(|row| (row.address, row.line.is_some()));
        dwarf.rows.dedup_by(|later, kept| {
            let is_repeat = later.address == kept.address;
            if is_repeat {
                kept.line = later.line.take();
                kept.is_statement |= later.is_statement;
                kept.ends_prologue |= later.ends_prologue;
            }
            is_repeat
        });
        Ok(dwarf)
    }

    /// An entry, then those that it takes the rest of its attributes from.
    pub fn with_origins(&self, index: usize) -> impl Iterator<Item = &Entry> {
        let origin = |entry: &&Entry| entry.origin.map(|origin| &self.entries[origin]);
        std::iter::successors(Some(&self.entries[index]), origin).take(MAX_ORIGINS)
    }

    pub fn name(&self, index: usize) -> Option<&Rc<str>> {
        self.with_origins(index).find_map(|entry| entry.name.as_ref())
    }

    pub fn row(&self, address: u64) -> Option<&Row> {
        self.rows[..self.rows.partition_point(|row| row.address <= address)].last()
    }

    /// The function at an address, and then each block and inlined call that holds it.
    pub fn nesting(&self, address: u64) -> impl Iterator<Item = usize> {
        let before = &self.functions[..self.functions.partition_point(|(range, _)| range.start <= address)];
        let function = before.last().filter(|(range, _)| range.contains(&address)).map(|(_, index)| *index);
        std::iter::successors(function, move |&outer| {
            self.entries[outer].children.iter().copied().find(|&child| self.entries[child].covers(address))
        })
    }

    /// Whether an inlined call is an OpenCL kernel's body. clang puts that in a function of the same name, which the
    /// kernel calls, and the two are shown as one.
    pub fn is_body_of(&self, call: usize, kernel: usize) -> bool {
        let is_kernel = self.entries[kernel].number(gimli::DW_AT_calling_convention).is_some();
        is_kernel
            && self.entries[call].tag() == gimli::DW_TAG_inlined_subroutine
            && self.name(call) == self.name(kernel)
    }

    /// Gives the unit's files, by their numbers.
    fn read_lines(&mut self, unit: Unit<'_>) -> gimli::Result<Vec<Option<Rc<str>>>> {
        let Some(program) = unit.line_program.clone() else { return Ok(Vec::new()) };
        let header = program.header();
        let text = |value| unit.attr_string(value).ok().map(|text: Slice<'_>| text.to_string_lossy().into_owned());
        let path = |number: usize| {
            let file = header.file(number as u64)?;
            let base = unit.comp_dir.map(|folder| folder.to_string_lossy().into_owned()).unwrap_or_default();
            let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
            let path = Path::new(&base).join(folder.unwrap_or_default()).join(text(file.path_name())?);
            Some(path.components().collect::<std::path::PathBuf>().to_string_lossy().into())
        };
        let files: Vec<_> = (0..=header.file_names().len()).map(path).collect();
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            let number = row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get());
            let line = line(&files, row.file_index(), number);
            let (is_statement, ends_prologue) = (row.is_stmt() && line.is_some(), row.prologue_end());
            self.rows.push(Row { address: loaded(row.address()), line, is_statement, ends_prologue });
        }
        Ok(files)
    }

    fn read_entries(
        &mut self,
        unit: Unit<'_>,
        files: &[Option<Rc<str>>],
        indices: &mut HashMap<usize, usize>,
    ) -> gimli::Result<()> {
        let (mut cursor, mut parents) = (unit.entries(), Vec::<usize>::new());
        while let Some(die) = cursor.next_dfs()? {
            let (index, entry) = (self.entries.len(), read_entry(unit, die, files)?);
            indices.insert(unit.header.offset().0 + die.offset().0, index);
            parents.truncate(die.depth().max(0) as usize);
            let parent = parents.last().map(|&parent| &mut self.entries[parent]);
            let is_outside =
                |parent: &&mut Entry| matches!(parent.tag(), gimli::DW_TAG_compile_unit | gimli::DW_TAG_namespace);
            match entry.tag() {
                gimli::DW_TAG_subprogram => {
                    self.functions.extend(entry.ranges.iter().map(|range| (range.clone(), index)))
                }
                gimli::DW_TAG_variable if parent.as_ref().is_some_and(is_outside) => self.globals.push(index),
                _ => {}
            }
            parent.into_iter().for_each(|parent| parent.children.push(index));
            parents.push(index);
            self.entries.push(entry);
        }
        Ok(())
    }
}

/// References are left as offsets in the section.
fn read_entry<'a>(
    unit: Unit<'a>,
    die: &gimli::DebuggingInformationEntry<Slice<'a>>,
    files: &[Option<Rc<str>>],
) -> gimli::Result<Entry> {
    const EVERYWHERE: Range<u64> = 0..u64::MAX;
    let mut entry = Entry { tag: die.tag().0, ..Entry::default() };
    for attribute in die.attrs() {
        let value = attribute.value();
        let reference = match value {
            AttributeValue::UnitRef(offset) => Some(unit.header.offset().0.wrapping_add(offset.0)),
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        };
        match (attribute.name(), value) {
            (gimli::DW_AT_name, _) => entry.name = Some(unit.attr_string(value)?.to_string_lossy().into()),
            (gimli::DW_AT_type, _) => entry.ty = reference,
            (gimli::DW_AT_abstract_origin | gimli::DW_AT_specification, _) => entry.origin = reference,
            (gimli::DW_AT_location | gimli::DW_AT_frame_base, AttributeValue::Exprloc(expression)) => {
                entry.locations.push((EVERYWHERE, locate::compile(unit, expression)));
            }
            (gimli::DW_AT_location | gimli::DW_AT_frame_base, _) => {
                let Some(mut list) = unit.attr_locations(value)? else { continue };
                while let Some(item) = list.next()? {
                    entry
                        .locations
                        .push((loaded(item.range.begin)..loaded(item.range.end), locate::compile(unit, item.data)));
                }
            }
            (gimli::DW_AT_const_value, AttributeValue::Block(bytes)) => {
                entry.locations.push((EVERYWHERE, vec![Step::Bytes(bytes.to_vec())]));
            }
            (name, _) => {
                let raw = attribute.raw_value();
                let number = raw.udata_value().or(raw.sdata_value().map(|number| number as u64));
                if let (gimli::DW_AT_const_value, Some(number)) = (name, number) {
                    entry.locations.push((EVERYWHERE, vec![Step::Constant(number), Step::IsValue]));
                }
                entry.numbers.extend(number.map(|number| (name, number)));
            }
        }
    }
    if matches!(die.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block) {
        let mut ranges = unit.die_ranges(die)?;
        while let Some(range) = ranges.next()? {
            entry.ranges.push(loaded(range.begin)..loaded(range.end));
        }
    }
    let call = entry.number(gimli::DW_AT_call_file).zip(entry.number(gimli::DW_AT_call_line));
    entry.call = call.and_then(|(file, number)| line(files, file, number));
    Ok(entry)
}

fn line(files: &[Option<Rc<str>>], file: u64, number: u64) -> Option<Line> {
    let file = files.get(usize::try_from(file).ok()?)?.clone()?;
    (number != 0).then_some(Line { file, number: number as usize })
}

pub(super) fn loaded(address: u64) -> u64 {
    address.wrapping_add(Loaded::IMAGE_BASE)
}
