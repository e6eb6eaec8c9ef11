//! Sparse memory. Each byte knows the store that it came from, and who may be racing for it.

use rustc_hash::FxHashMap;

use super::{AtomicOp, Location, Space};
use crate::types::Leaf;
use crate::value::Value;

const PAGE: u64 = 64;

/// How far apart two work-items are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Distance {
    #[default]
    Same,
    InWave,
    InGroup,
    InGrid,
}

/// The last of some accesses that nothing orders, and how far the others' work-items are from its own.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    /// Counts barriers, from 1. Zero is before the launch.
    pub(super) time: u32,
    pub group: u32,
    pub item: u16,
    pub(super) spread: Distance,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// As wide as its bytes.
    pub value: Value,
    /// How to show it.
    pub leaf: Leaf,
    pub offset: u64,
    pub bytes: u32,
    pub line: u32,
    pub stamp: Stamp,
    /// The operation, and whether the old value was taken to be known.
    pub(super) atomic: Option<(AtomicOp, bool)>,
}

impl Record {
    pub(super) fn initial(offset: u64, bytes: u32, value: Value) -> Self {
        Self { value, leaf: Leaf::Int(8 * bytes), offset, bytes, line: 0, stamp: Stamp::default(), atomic: None }
    }

    /// Its bytes from an offset in the space.
    pub fn part(&self, offset: u64, bytes: u32) -> Value {
        self.value.field(8 * self.bytes, 8 * (offset - self.offset) as u32, 8 * bytes)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// From 1. Zero if the byte is untouched.
    pub record: u32,
    pub read: Stamp,
}

#[derive(Default)]
pub(crate) struct Memory {
    cells: Vec<Cell>,
    /// Where each page starts among the cells.
    pages: FxHashMap<Location, usize>,
    last: Option<(Location, usize)>,
    records: Vec<Record>,
}

/// Consecutive bytes of one record.
pub(crate) struct Run<'a> {
    pub location: Location,
    pub bytes: u32,
    pub record: &'a Record,
}

impl Memory {
    #[inline]
    pub(super) fn cell(&mut self, location: Location) -> &mut Cell {
        let page = Location { offset: location.offset / PAGE * PAGE, ..location };
        let start = match self.last {
            Some((last, start)) if last == page => start,
            _ => *self.pages.entry(page).or_insert_with(|| {
                self.cells.resize(self.cells.len() + PAGE as usize, Cell::default());
                self.cells.len() - PAGE as usize
            }),
        };
        self.last = Some((page, start));
        &mut self.cells[start + (location.offset % PAGE) as usize]
    }

    pub(super) fn record(&self, number: u32) -> Option<&Record> {
        self.records.get((number as usize).checked_sub(1)?)
    }

    pub(super) fn add(&mut self, record: Record) -> u32 {
        self.records.push(record);
        self.records.len() as u32
    }

    /// Untouched bytes read as undefined.
    pub(super) fn read(&mut self, location: Location, bytes: u32) -> Value {
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < bytes {
            let number = self.cell(location.plus(done)).record;
            let length = (done..bytes).take_while(|&at| self.cell(location.plus(at)).record == number).count() as u32;
            let part = self.record(number).map(|record| record.part(location.plus(done).offset, length));
            let part = part.unwrap_or_else(|| Value::any(8 * length));
            if length == bytes {
                return part;
            }
            parts.push((part, 8 * length));
            done += length;
        }
        Value::concatenate(parts)
    }

    /// What was written and is still there, in order.
    pub fn written(&self) -> Vec<Run<'_>> {
        let mut runs: Vec<Run<'_>> = Vec::new();
        for (page, start) in self.sorted_pages().into_iter().filter(|(page, _)| !matches!(page.space, Space::Stack(..)))
        {
            for (cell, index) in self.cells[start..][..PAGE as usize].iter().zip(0u64..) {
                let Some(record) = self.record(cell.record).filter(|record| record.stamp.time != 0) else { continue };
                match runs.last_mut() {
                    Some(run)
                        if std::ptr::eq(run.record, record) && run.location.plus(run.bytes) == page.plus(index) =>
                    {
                        run.bytes += 1
                    }
                    _ => runs.push(Run { location: page.plus(index), bytes: 1, record }),
                }
            }
        }
        runs
    }

    /// The start of each page that was touched, in order.
    pub fn touched(&self) -> impl Iterator<Item = Location> {
        self.sorted_pages().into_iter().map(|(page, _)| page)
    }

    fn sorted_pages(&self) -> Vec<(Location, usize)> {
        let mut pages: Vec<_> = self.pages.iter().map(|(page, start)| (*page, *start)).collect();
        pages.sort_unstable();
        pages
    }

    pub(super) fn forget(&mut self, is_gone: impl Fn(Space) -> bool) {
        self.pages.retain(|page, _| !is_gone(page.space));
        self.last = None;
    }

    /// Roughly, in the units of work.
    pub(super) fn size(&self) -> u64 {
        self.cells.len() as u64 / 8
    }
}
