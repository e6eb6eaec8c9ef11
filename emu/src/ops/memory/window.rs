//! The port's fast path: one look-up for a row of lanes, then a tight loop while they stay inside what it found.
//!
//! Lanes go in order, and each function gives back those from the first that it cannot serve.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::address::{Addresses, Location};
use super::port::{Part, scratch_near};
use crate::Region;
use crate::machine::{Machine, ROW_LANES};
use crate::memory::Cell;

pub(super) fn read(machine: &mut Machine<'_>, addresses: &Addresses, lanes: u32, part: Part, out: &mut [u8]) -> u32 {
    by_width(machine, addresses, lanes, part, Read(out))
}

pub(super) fn write(machine: &mut Machine<'_>, addresses: &Addresses, lanes: u32, part: Part, data: &[u8]) -> u32 {
    by_width(machine, addresses, lanes, part, Write(data))
}

/// Atomics of one dword. `change` takes a lane and the old value, which also goes to `olds`.
pub(super) fn update(
    machine: &mut Machine<'_>,
    (from, lanes, offset): (&Addresses, u32, u32),
    olds: &mut [u32],
    change: impl Fn(usize, u32) -> u32,
) -> u32 {
    let Machine { cluster, wave, memory, had_effect, .. } = machine;
    let mut note = |lane: usize, old: u32, new: u32| {
        olds[lane] = old;
        *had_effect |= old != new;
    };
    // As in `cells_of`, a rotation refuses a misaligned address.
    if from.in_lds & lanes == lanes {
        let cells = cluster.groups[wave.group].lds.as_chunks_mut().0;
        return while_served(lanes, |lane| {
            let cell = cells.get_mut((from.at[lane] as u32).wrapping_add(offset).rotate_right(2) as usize)?;
            let old = u32::from_le_bytes(*cell);
            *cell = change(lane, old).to_le_bytes();
            note(lane, old, u32::from_le_bytes(*cell));
            Some(())
        });
    }
    let region = memory.region_from(from.at[lanes.trailing_zeros() as usize].wrapping_add(offset.into()));
    let is_global = (from.in_lds | from.interleave.lanes) & lanes == 0;
    let Some(region) = region.filter(|region| is_global && region.is_writable()) else { return lanes };
    let cells_from = cells_of::<AtomicU32>(region, offset);
    while_served(lanes, |lane| {
        let (cell, mut new) = (cells_from(from.at[lane])?.first()?, 0);
        let old = cell.update(SeqCst, SeqCst, |old| {
            new = change(lane, old);
            new
        });
        note(lane, old, new);
        Some(())
    })
}

/// Moves bytes between memory and the row's values, from `at` on in those.
trait Direction {
    const WRITES: bool;

    /// Lets the compiler drop the checks in the loops.
    fn with_len(self, len: usize) -> Self;

    fn plain(&mut self, memory: &mut [u8], at: usize);

    fn shared<C: Cell>(&mut self, cells: &[C], at: usize);
}

struct Read<'a>(&'a mut [u8]);

impl Direction for Read<'_> {
    const WRITES: bool = false;

    #[inline(always)]
    fn with_len(self, len: usize) -> Self {
        Self(&mut self.0[..len])
    }

    #[inline(always)]
    fn plain(&mut self, memory: &mut [u8], at: usize) {
        self.0[at..at + memory.len()].copy_from_slice(memory);
    }

    #[inline(always)]
    fn shared<C: Cell>(&mut self, cells: &[C], at: usize) {
        C::read_all(cells, &mut self.0[at..at + size_of_val(cells)]);
    }
}

struct Write<'a>(&'a [u8]);

impl Direction for Write<'_> {
    const WRITES: bool = true;

    #[inline(always)]
    fn with_len(self, len: usize) -> Self {
        Self(&self.0[..len])
    }

    #[inline(always)]
    fn plain(&mut self, memory: &mut [u8], at: usize) {
        memory.copy_from_slice(&self.0[at..at + memory.len()]);
    }

    #[inline(always)]
    fn shared<C: Cell>(&mut self, cells: &[C], at: usize) {
        C::write_all(cells, &self.0[at..at + size_of_val(cells)]);
    }
}

#[inline(always)]
fn by_width(machine: &mut Machine<'_>, addresses: &Addresses, lanes: u32, part: Part, way: impl Direction) -> u32 {
    match part.bytes {
        _ if lanes == 0 => 0,
        1 => by_space::<1, AtomicU8, _>(machine, addresses, lanes, part.offset, way),
        2 => by_space::<2, AtomicU16, _>(machine, addresses, lanes, part.offset, way),
        4 => by_space::<4, AtomicU32, _>(machine, addresses, lanes, part.offset, way),
        8 => by_space::<8, AtomicU64, _>(machine, addresses, lanes, part.offset, way),
        12 => by_space::<12, AtomicU32, _>(machine, addresses, lanes, part.offset, way),
        16 => by_space::<16, AtomicU32, _>(machine, addresses, lanes, part.offset, way),
        _ => lanes,
    }
}

fn by_space<const BYTES: usize, C: Cell, D: Direction>(
    machine: &mut Machine<'_>,
    addresses: &Addresses,
    lanes: u32,
    offset: u32,
    way: D,
) -> u32 {
    let way = way.with_len(ROW_LANES * BYTES.max(4));
    let (in_lds, interleaved) = (addresses.in_lds & lanes, addresses.interleave.lanes & lanes);
    if in_lds == lanes {
        return lds::<BYTES>(&mut machine.cluster.groups[machine.wave.group].lds, addresses, lanes, offset, way);
    }
    match addresses.locate(lanes.trailing_zeros() as usize, offset).0 {
        Location::Memory { address, .. } if in_lds | interleaved == 0 => match machine.memory.region_from(address) {
            Some(region) if region.is_writable() || !D::WRITES => {
                global::<BYTES, C>(region, addresses, lanes, offset, way)
            }
            _ => lanes,
        },
        Location::Memory { base, .. } if interleaved == lanes => match scratch_near(machine, base) {
            Some((wave, start)) => {
                scratch::<BYTES>((&mut machine.cluster.scratch[wave], start), addresses, lanes, offset, way)
            }
            None => lanes,
        },
        _ => lanes,
    }
}

#[inline(always)]
fn lds<const BYTES: usize>(lds: &mut [u8], from: &Addresses, lanes: u32, offset: u32, mut way: impl Direction) -> u32 {
    let Some(last) = lds.len().checked_sub(BYTES) else { return lanes };
    while_served(
        lanes,
        #[inline(always)]
        |lane| {
            let at = (from.at[lane] as u32).wrapping_add(offset) as usize;
            (at <= last).then(|| way.plain(&mut lds[at..at + BYTES], lane * BYTES.max(4)))
        },
    )
}

#[inline(always)]
fn global<const BYTES: usize, C: Cell>(
    region: &Region<'_>,
    from: &Addresses,
    lanes: u32,
    offset: u32,
    mut way: impl Direction,
) -> u32 {
    let cells_from = cells_of::<C>(region, offset);
    while_served(
        lanes,
        #[inline(always)]
        |lane| {
            way.shared(cells_from(from.at[lane])?.get(..BYTES / size_of::<C>())?, lane * BYTES.max(4));
            Some(())
        },
    )
}

/// Looks up a region's cells from an address plus `offset` on. A rotation makes a misaligned address a huge index.
#[inline(always)]
fn cells_of<'a, C: Cell + 'a>(region: &'a Region<'_>, offset: u32) -> impl Fn(u64) -> Option<&'a [C]> {
    let (skipped, cells) = region.bytes().cells::<C>();
    let start = (region.address() + skipped as u64).wrapping_sub(offset.into());
    #[inline(always)]
    move |address| cells.get(address.wrapping_sub(start).rotate_right(const { size_of::<C>().ilog2() }) as usize..)
}

/// Only bytes that have been written are there, and these are all in bounds.
#[inline(always)]
fn scratch<const BYTES: usize>(
    (scratch, start): (&mut [u8], u64),
    from: &Addresses,
    lanes: u32,
    offset: u32,
    mut way: impl Direction,
) -> u32 {
    let (pitch, piece, pieces) = (from.interleave.pitch as usize, BYTES.min(4), BYTES.div_ceil(4));
    let is_aligned = offset.is_multiple_of(4) && from.interleave.base.unwrap_or(0).is_multiple_of(4);
    let Some(last) = scratch.len().checked_sub((pieces - 1) * pitch + piece).filter(|_| is_aligned) else {
        return lanes;
    };
    let start = start.wrapping_sub(u64::from(offset / 4) * pitch as u64);
    while_served(lanes, |lane| {
        let at = from.at[lane].wrapping_sub(start);
        (at <= last as u64 && at.is_multiple_of(piece as u64)).then(|| {
            for index in 0..pieces {
                way.plain(&mut scratch[at as usize + index * pitch..][..piece], lane * BYTES.max(4) + 4 * index);
            }
        })
    })
}

#[inline(always)]
fn while_served(mut lanes: u32, mut serve: impl FnMut(usize) -> Option<()>) -> u32 {
    if lanes == u32::MAX {
        for lane in 0..ROW_LANES {
            if serve(lane).is_none() {
                return lanes << lane;
            }
        }
        return 0;
    }
    while lanes != 0 && serve(lanes.trailing_zeros() as usize).is_some() {
        lanes &= lanes - 1;
    }
    lanes
}
