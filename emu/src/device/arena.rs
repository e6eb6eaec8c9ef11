//! Chooses addresses for what stays on a device. It goes round its range, so a freed address stays unused for long.

use std::ops::Range;

use crate::Memory;
use crate::launch::placement::{ALIGNMENT, GAP, Placer};

pub(super) const ADDRESSES: Range<u64> = 0x1100_0000_0000..0x4000_0000_0000;
/// Up to so many regions lie as far apart as the buffers of a lone launch. More would not fit.
const FAR_APART: usize = 1024;
const NARROW_GAP: u64 = 4 << 20;

pub(super) struct Arena {
    /// The end of what was placed last.
    cursor: u64,
}

impl Default for Arena {
    fn default() -> Self {
        Self { cursor: ADDRESSES.start }
    }
}

impl Arena {
    pub fn place(&mut self, memory: &Memory<'_>, size: u64, alignment: u64) -> Option<u64> {
        if size > ADDRESSES.end - ADDRESSES.start {
            return None;
        }
        let aligned = |address: u64| address & !(alignment.max(ALIGNMENT) - 1);
        let far = |after| aligned(Placer::after(after).place(size));
        let near = |after| aligned(after + 2 * NARROW_GAP);
        let roomy = (memory.region_count() < FAR_APART).then(|| self.search(memory, size, GAP / 2, &far)).flatten();
        let address = roomy.or_else(|| self.search(memory, size, NARROW_GAP, &near))?;
        self.cursor = address + size;
        Some(address)
    }

    /// `propose` gives an address at least `gap` beyond another.
    fn search(&self, memory: &Memory<'_>, size: u64, gap: u64, propose: &dyn Fn(u64) -> u64) -> Option<u64> {
        [self.cursor, ADDRESSES.start].into_iter().find_map(|mut after| {
            loop {
                let address = Some(propose(after)).filter(|address| address + size + gap <= ADDRESSES.end)?;
                match memory.region_from(address + size + gap).filter(|other| other.end() + gap > address) {
                    Some(other) => after = other.end(),
                    None => return Some(address),
                }
            }
        })
    }
}
