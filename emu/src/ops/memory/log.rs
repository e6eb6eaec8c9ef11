//! Writes the log of accesses that observers read.

use super::address::{Addresses, lanes_where};
use super::port::{Part, Span, Tag};
use super::registers::Values;
use super::window;
use crate::machine::{Machine, ROW_LANES};
use crate::observer::{Access, AccessKind, Reach, Space};

/// Logs what one lane did, or the wave as a whole.
pub(super) fn single(log: &mut Vec<Access>, kind: AccessKind, span: Span, reach: Reach, tag: Tag) {
    for offset in (0..span.len).step_by(Access::MAX_BYTES) {
        let (address, Tag { lane, peer, position }) = (span.address.wrapping_add(offset as u64), tag.after(offset));
        let (space, lane_len) = (span.space, (span.len - offset).min(Access::MAX_BYTES) as u8);
        let len = lane_len.into();
        log.push(Access { kind, space, address, len, reach, lane, lane_count: 1, lane_len, peer, position });
    }
}

/// Logs lanes that the fast path served, in as few entries as their addresses allow. A store gives the lanes
/// that `changed` memory.
#[inline(never)]
pub(super) fn runs(machine: &mut Machine<'_>, from: &Addresses, mut lanes: u32, part: Part, changed: Option<u32>) {
    let (Some(log), true) = (&mut machine.accesses, lanes != 0) else { return };
    let (Part { offset, bytes, peer, position }, in_lds) = (part, from.in_lds & lanes != 0);
    let space = if in_lds { Space::Lds { group: machine.wave.group } } else { Space::Global };
    while lanes != 0 {
        let first = lanes.trailing_zeros() as usize;
        let (kind, alike) = match changed {
            None => (AccessKind::Load, lanes),
            Some(changed) if changed >> first & 1 != 0 => (AccessKind::Store { changed: true }, lanes & changed),
            Some(changed) => (AccessKind::Store { changed: false }, lanes & !changed),
        };
        let neighbours = &from.at[first..first + (alike >> first).trailing_ones() as usize];
        let stride = if neighbours.get(1) == neighbours.first() { 0 } else { bytes };
        let (mut count, mut next) = (0, neighbours[0]);
        while neighbours.get(count as usize) == Some(&next) {
            (count, next) = (count + 1, next.wrapping_add(stride.into()));
        }
        let address = neighbours[0].wrapping_add(offset.into());
        log.push(Access {
            kind,
            space,
            address: if in_lds { (address as u32).into() } else { address },
            len: (bytes + (count - 1) * stride) as u16,
            reach: Reach::Inside,
            lane: Some(from.lane_number(first)),
            lane_count: count as u8,
            lane_len: bytes as u8,
            peer,
            position,
        });
        lanes &= !(u32::MAX >> (32 - count) << first);
    }
}

/// Which of the lanes that the fast path can serve would change what memory holds.
#[inline(never)]
pub(super) fn changing_lanes(machine: &mut Machine<'_>, from: &Addresses, lanes: u32, part: Part, new: &[u8]) -> u32 {
    let (dwords, mut old): (_, Values) = (part.bytes.div_ceil(4) as usize, [0; _]);
    let new: &[u32] = bytemuck::cast_slice(&new[..4 * dwords * ROW_LANES]);
    // So that the bytes beside a narrow value compare equal.
    old[..new.len()].copy_from_slice(new);
    window::read(machine, from, lanes, part, bytemuck::cast_slice_mut(&mut old));
    match dwords {
        1 => lanes_where(|lane| old[lane] != new[lane]),
        _ => lanes_where(|lane| (lane * dwords..(lane + 1) * dwords).any(|at| old[at] != new[at])),
    }
}
