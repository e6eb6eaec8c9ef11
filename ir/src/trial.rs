//! One launch: the bytes that it starts from, and what the IR allows at its end.

use crate::inputs::{Input, background};
use crate::run::{Location, Machine, STACK_START, Setting, Source, Space};
use crate::subject::Subject;
use crate::types::Leaf;
use crate::value::{Int, Value};

/// Memory is given in such pieces, as an allocator would align it.
const GRAIN: u64 = 256;
const KERNEL_BUFFER_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub groups: [u32; 3],
    pub block: [u32; 3],
}

impl Shape {
    pub fn items(self) -> usize {
        self.block.iter().map(|&size| size as usize).product()
    }

    pub(crate) fn group_count(self) -> u32 {
        self.groups.iter().product()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub space: Space,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Region {
    pub(crate) fn start(&self) -> Location {
        Location { space: self.space, offset: self.offset }
    }
}

/// The region that holds a byte, among some in order, and the byte's index in it.
pub(crate) fn find(regions: &[Region], location: Location) -> Option<(usize, usize)> {
    let index = regions.partition_point(|region| region.start() <= location).checked_sub(1)?;
    let (region, at) = (&regions[index], location.offset.wrapping_sub(regions[index].offset) as usize);
    (region.space == location.space && at < region.bytes.len()).then_some((index, at))
}

pub(crate) fn byte_at(regions: &[Region], location: Location) -> Option<u8> {
    find(regions, location).map(|(region, at)| regions[region].bytes[at])
}

struct Expected {
    location: Location,
    leaf: Leaf,
    value: Value,
    line: u32,
    group: u32,
    item: u16,
}

pub struct Trial {
    pub shape: Shape,
    pub input: Input,
    /// All that the IR touches, in order. The bytes of a variable mean nothing here: it starts as the object says.
    pub start: Vec<Region>,
    expected: Vec<Expected>,
    /// Whether some wrong result would show, or there is none that could be wrong.
    pub is_telling: bool,
    /// Whether the IR itself leaves accesses unordered, so that a race in the code is no fault of the compiler's.
    pub has_races: bool,
    /// Operations on scalars.
    pub work: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub place: String,
    pub expected: String,
    pub found: String,
    /// Of the store or the return. None if the IR writes nothing there.
    pub line: Option<usize>,
    pub group: u32,
    pub item: u16,
}

impl Trial {
    pub(crate) fn of(machine: Machine<'_>, subject: &Subject, shape: Shape) -> Self {
        let input = if let Source::Chosen(inputs) = machine.source { inputs.input } else { Input::default() };
        let is_output = |space| !matches!(space, Space::Variable(index) if subject.visible_variable(index).is_none());
        let runs =
            machine.memory.written().into_iter().filter(|run| is_output(run.location.space) && run.record.line != 0);
        let expected = runs.map(|run| {
            let (record, location) = (run.record, run.location);
            let leaf = if run.bytes == record.bytes { record.leaf } else { Leaf::Int(8 * run.bytes) };
            Expected {
                location,
                leaf,
                value: record.part(location.offset, run.bytes),
                line: record.line,
                group: record.stamp.group,
                item: record.stamp.item,
            }
        });
        let expected: Vec<_> = expected.collect();
        let mut start = regions(&subject.setting, &input, machine.memory.touched(), &expected);
        for (location, entry) in &input.0 {
            let items = if let Space::Sgpr(_) = location.space { 0..shape.items() as u16 } else { 0..1 };
            for item in items {
                let space = if let Space::Sgpr(_) = location.space { Space::Sgpr(item) } else { location.space };
                let Some((region, at)) = find(&start, Location { space, ..*location }) else { continue };
                start[region].bytes[at..]
                    .iter_mut()
                    .zip(0..entry.bytes)
                    .for_each(|(byte, index)| *byte = entry.bits.byte(index));
            }
        }
        let is_telling =
            !machine.gave_up.get() || expected.iter().any(|expected| expected.value.constrains(expected.leaf.width()));
        Self {
            shape,
            input,
            start,
            expected,
            is_telling,
            has_races: machine.is_contended || machine.is_unfenced,
            work: machine.work,
        }
    }

    /// Whether the IR leaves no poison and nothing undefined.
    pub(crate) fn is_defined(&self) -> bool {
        self.expected
            .iter()
            .all(|expected| !expected.value.is_poison() && expected.value.constrains(expected.leaf.width()))
    }

    /// `end` is `start` as the compiled code left it.
    pub fn compare(&self, subject: &Subject, mut end: Vec<Region>) -> Option<Mismatch> {
        for Expected { location, leaf, value, line, group, item } in &self.expected {
            let Some((region, at)) = find(&end, *location) else { continue };
            let span = at..at + leaf.bytes() as usize;
            let Some(bytes) = end[region].bytes.get_mut(span.clone()) else { continue };
            let found = Int::from_le_bytes(bytes);
            if !value.admits(&found) {
                let (expected, found) = (value.describe(*leaf), Value::Exact(found).describe(*leaf));
                return Some(Mismatch {
                    place: subject.name_output(*location),
                    expected,
                    found,
                    line: Some(*line as usize),
                    group: *group,
                    item: *item,
                });
            }
            bytes.copy_from_slice(&self.start[region].bytes[span]);
        }
        let is_kept = |location: Location| match location.space {
            Space::Private(_) => location.offset < STACK_START,
            space => matches!(space, Space::Global | Space::Lds),
        };
        let mut changed =
            self.start.iter().zip(&end).filter(|(start, end)| is_kept(start.start()) && start.bytes != end.bytes);
        changed.find_map(|(start, end)| {
            let at = start.bytes.iter().zip(&end.bytes).position(|(before, after)| before != after)?;
            let location = Some(start.start().plus(at as u64)).filter(|location| is_kept(*location))?;
            let (expected, found) = (format!("{:#04x}, as before", start.bytes[at]), format!("{:#04x}", end.bytes[at]));
            Some(Mismatch {
                place: subject.name_output(location),
                expected,
                found,
                line: None,
                group: 0,
                item: location.space.item().unwrap_or(0),
            })
        })
    }
}

/// Covers what was touched, and holds the background.
fn regions(
    setting: &Setting,
    input: &Input,
    touched: impl Iterator<Item = Location>,
    expected: &[Expected],
) -> Vec<Region> {
    let grains = |start: Location, bytes: u64| {
        (Location { offset: start.offset / GRAIN * GRAIN, ..start }, (start.offset + bytes).next_multiple_of(GRAIN))
    };
    let mut spans = vec![(Location { space: Space::Kernarg, offset: 0 }, setting.explicit_arguments)];
    let mut sgpr_users = Vec::new();
    for page in touched {
        match page.space {
            Space::Global | Space::Lds => spans.push(grains(page, 1)),
            Space::Private(_) => {
                spans.push((Location { offset: 0, ..page }, grains(page, 1).1.min(setting.private_end)))
            }
            Space::Sgpr(_) if sgpr_users.last() != Some(&page.space) => sgpr_users.push(page.space),
            _ => {}
        }
    }
    let words = |start: Location, bytes: u32| {
        (Location { offset: start.offset / 4 * 4, ..start }, start.plus(bytes).offset.next_multiple_of(4))
    };
    for (&location, entry) in &input.0 {
        match location.space {
            Space::Sgpr(_) => {
                spans.extend(sgpr_users.iter().map(|&space| words(Location { space, ..location }, entry.bytes)))
            }
            space if space.is_register() => spans.push(words(location, entry.bytes)),
            _ => {}
        }
        let usual = if location.space == Space::Kernarg { KERNEL_BUFFER_BYTES } else { 0 };
        if matches!(entry.leaf, Leaf::Pointer(_)) && crate::run::buffer_of(entry.bits.low()).is_some() {
            spans.push(grains(
                Location { space: Space::Global, offset: entry.bits.low() },
                usual.max(setting.dereferenceable),
            ));
        }
    }
    let outputs = expected.iter().filter(|expected| {
        expected.location.space.is_register() || matches!(expected.location.space, Space::Variable(_))
    });
    spans.extend(outputs.map(|expected| words(expected.location, expected.leaf.bytes())));
    spans.sort_unstable();
    let mut regions: Vec<Region> = Vec::new();
    for (start, mut end) in spans {
        if let (Space::Global, Some(buffer), Some(bytes)) =
            (start.space, crate::run::buffer_of(start.offset), setting.buffer_bytes)
        {
            end = end.min(crate::run::buffer_address(buffer).saturating_add(bytes));
        }
        if regions.last().is_none_or(|last| last.start().plus(last.bytes.len() as u64) < start) && end > start.offset {
            regions.push(Region { space: start.space, offset: start.offset, bytes: Vec::new() });
        }
        if let Some(last) = regions.last_mut().filter(|last| last.space == start.space && end > start.offset) {
            let from = last.offset + last.bytes.len() as u64;
            last.bytes.extend((from..end).map(|offset| background(Location { offset, ..start })));
        }
    }
    regions
}
