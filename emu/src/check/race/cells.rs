//! The earlier accesses that are kept for each dword. They take under ten times its size, and far less where whole
//! lines are accessed at once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::Time;
use super::site::{Scope, Site};
use crate::observer::{Access, AccessKind};

const LINE_DWORDS: usize = 16;
const LINE_BYTES: u64 = 4 * LINE_DWORDS as u64;
const PAGE_LINES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum What {
    Load,
    Store,
    /// A small store whose lanes all have one address, as that of a flag has.
    LoneStore,
    Atomic,
}

impl What {
    #[inline]
    pub fn of(access: &Access, is_lone: bool) -> Self {
        match access.kind {
            AccessKind::Load => Self::Load,
            AccessKind::Store { .. } if is_lone => Self::LoneStore,
            AccessKind::Store { .. } => Self::Store,
            AccessKind::Atomic { .. } => Self::Atomic,
        }
    }

    pub fn is_store(self) -> bool {
        matches!(self, Self::Store | Self::LoneStore)
    }

    pub fn is_flag(self) -> bool {
        self >= Self::LoneStore
    }
}

/// An access to some bytes of a dword. One with no bytes is a free slot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(super) struct Event {
    pub wave: u32,
    /// From the lowest bit: 4 for the bytes, 2 for `What`, 20 for the `Step::id` and 38 for the time.
    rest: u64,
}

impl Event {
    const BYTES: u64 = 15;

    #[inline]
    pub fn new(wave: u32, time: Time, id: usize, what: What) -> Self {
        Self { wave, rest: time << 26 | (id as u64) << 6 | (what as u64) << 4 }
    }

    /// The same with these bytes, a bit for each.
    #[inline]
    pub fn on(self, bytes: u64) -> Self {
        Self { rest: self.rest & !Self::BYTES | bytes, ..self }
    }

    #[inline]
    fn bytes(self) -> u64 {
        self.rest & Self::BYTES
    }

    pub fn first_byte(self) -> u64 {
        self.bytes().trailing_zeros().into()
    }

    #[inline]
    pub fn what(self) -> What {
        match self.rest >> 4 & 3 {
            0 => What::Load,
            1 => What::Store,
            2 => What::LoneStore,
            _ => What::Atomic,
        }
    }

    pub fn id(self) -> usize {
        (self.rest >> 6 & 0xf_ffff) as usize
    }

    #[inline]
    pub fn time(self) -> Time {
        self.rest >> 26
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Cell([Event; 3]);

impl Cell {
    /// The events on any of the same bytes, where one of the two writes.
    #[inline]
    pub fn conflicts(&self, event: Event) -> impl Iterator<Item = Event> {
        let either_writes = move |other: &Event| event.what() != What::Load || other.what() != What::Load;
        self.0.into_iter().filter(move |other| other.bytes() & event.bytes() != 0).filter(either_writes)
    }

    #[inline]
    fn may_hold_flag(&self) -> bool {
        self.0.iter().any(|event| event.what().is_flag())
    }

    pub fn last_write(&self, event: Event) -> Option<Event> {
        self.conflicts(event).filter(|other| other.what() != What::Load).max_by_key(|other| other.time())
    }

    /// Adds an event. It stands in for those before it that nothing could race with unless it raced with this one too.
    #[inline]
    pub fn record(&mut self, mut event: Event, precedes: impl Fn(Event) -> bool, members: &Range<u32>) {
        let mut free = None;
        for (index, slot) in self.0.iter_mut().enumerate() {
            if slot.on(0) == event.on(0) {
                (event, *slot) = (event.on(event.bytes() | slot.bytes()), slot.on(0));
            } else if slot.bytes() != 0 && (event.what().is_store() || event.what() == slot.what()) && precedes(*slot) {
                *slot = slot.on(slot.bytes() & !event.bytes());
            }
            free = if slot.bytes() == 0 { Some(index) } else { free };
        }
        let index = free.unwrap_or_else(|| self.least_useful(event, members));
        self.0[index] = event;
    }

    /// The event that the new one is most like: a barrier that orders one is likely to order the other.
    fn least_useful(&self, event: Event, members: &Range<u32>) -> usize {
        let use_of = |&index: &usize| {
            let other = self.0[index];
            let is_alike = other.what() == event.what();
            (!is_alike, other.what() != What::Load, !members.contains(&{ other.wave }), other.time())
        };
        (0..self.0.len()).min_by_key(use_of).unwrap_or(0)
    }
}

/// Whether a cache may hold an old copy of a line.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Staleness {
    #[default]
    NeverCached,
    /// A load has cached it, and nothing has been stored since.
    Cached,
    Stale,
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// Stands for all its dwords, until an access tells them apart.
    whole: Cell,
    /// From then on, one more than its place among the split lines.
    split: u32,
    staleness: Staleness,
}

impl Line {
    /// `bytes` has a bit for each of the line's.
    #[inline]
    fn visit(
        &mut self,
        split_lines: &mut Vec<[Cell; LINE_DWORDS]>,
        (bytes, address): (u64, u64),
        is_flag: bool,
        visit: &mut impl FnMut(&mut Cell, u64, u64, Staleness),
    ) {
        if self.split == 0 && (bytes != u64::MAX || is_flag) {
            split_lines.push([self.whole; LINE_DWORDS]);
            self.split = split_lines.len() as u32;
        }
        let cells = match self.split {
            0 => std::slice::from_mut(&mut self.whole),
            split => &mut split_lines[split as usize - 1],
        };
        let first = bytes.trailing_zeros() as usize / 4;
        // The last cell that was visited as a whole, before and after. Its neighbours mostly have the same past.
        let mut last: Option<(Cell, Cell)> = None;
        for (cell, dword) in cells[first..].iter_mut().zip(first as u64..) {
            let (bytes, before) = (bytes >> (4 * dword) & Event::BYTES, *cell);
            match last {
                _ if bytes == 0 => break,
                Some((like, after)) if bytes == Event::BYTES && like == before => *cell = after,
                _ => {
                    visit(cell, bytes, address + 4 * dword, self.staleness);
                    last = (bytes == Event::BYTES && !is_flag && !before.may_hold_flag()).then_some((before, *cell));
                }
            }
        }
    }
}

type Page = [Line; PAGE_LINES];

/// The cells of one address space. Pages are made as they are touched.
///
/// All is in two lists: small allocations that outlive each wave's registers would fragment the heap many times over.
#[derive(Default)]
pub(super) struct Shadow {
    pages: Vec<Page>,
    split_lines: Vec<[Cell; LINE_DWORDS]>,
    /// From a page's number to its index.
    indices: FxHashMap<u64, usize>,
    /// The same for some recent ones, each in the place that its number gives.
    recent: [Option<(u64, usize)>; 32],
}

impl Shadow {
    /// Calls `visit` for each dword of an access, with the bytes of it that are touched and its address. One call may
    /// stand for several dwords with the same past, unless they hold a flag, since only for a flag does the address count.
    #[inline]
    pub fn visit(
        &mut self,
        access: &Access,
        site: &Site,
        is_flag: bool,
        mut visit: impl FnMut(&mut Cell, u64, u64, Staleness),
    ) {
        let (mut at, end) = (access.address, access.address + u64::from(access.len));
        while at < end {
            let (page, skipped) = (self.page_index(at / LINE_BYTES / PAGE_LINES as u64), at % LINE_BYTES);
            let line = &mut self.pages[page][(at / LINE_BYTES) as usize % PAGE_LINES];
            line.staleness = match (line.staleness, access.kind) {
                (Staleness::NeverCached, AccessKind::Load) if site.scope < Scope::Device => Staleness::Cached,
                (Staleness::Cached, AccessKind::Store { .. } | AccessKind::Atomic { .. }) => Staleness::Stale,
                (staleness, _) => staleness,
            };
            let len = (end - at).min(LINE_BYTES - skipped);
            line.visit(
                &mut self.split_lines,
                (u64::MAX >> (LINE_BYTES - len) << skipped, at - skipped),
                is_flag,
                &mut visit,
            );
            at += len;
        }
    }

    #[inline]
    fn page_index(&mut self, page: u64) -> usize {
        // Buffers start at round addresses, so the high bits must count too.
        let place = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59) as usize;
        match self.recent[place] {
            Some((recent, index)) if recent == page => index,
            _ => self.find_page(page, place),
        }
    }

    #[cold]
    fn find_page(&mut self, page: u64, place: usize) -> usize {
        let index = *self.indices.entry(page).or_insert_with(|| {
            self.pages.push([Line::default(); PAGE_LINES]);
            self.pages.len() - 1
        });
        self.recent[place] = Some((page, index));
        index
    }
}
