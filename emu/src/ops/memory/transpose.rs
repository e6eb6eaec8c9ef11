//! Loads that transpose a matrix on the way: each lane fetches a row, and ends up with a column.
//!
//! The guides give the patterns only in figures. Those for 16-bit and 8-bit elements in LDS are what Triton's code
//! relies on; the others follow AMD's emulator, rocjitsu, or for gfx950 the order of lanes.

use wavetank_isa::{Family, Role};

use super::Width;
use super::address::Addressing;
use super::port::{Part, Port};
use super::registers::Tuple;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::ROW_LANES;
use crate::observer::Peer;
use crate::ops::{Lowered, Op};

/// Lanes form square blocks, as many on a side as a lane fetches elements. The rows of neighbouring blocks may be
/// fetched in turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transpose {
    pub element_bits: u8,
    side: u8,
    /// How many blocks take turns.
    blocks: u8,
    /// How many rows a turn has.
    turn: u8,
    /// In a wave64 of gfx12 only 32 lanes fetch, and the upper ones get the second half of each column.
    is_folded: bool,
}

impl Transpose {
    fn of(cx: &Lowering<'_>) -> Option<Self> {
        let (element_bits, side, blocks, turn) = match cx.name {
            "ds_read_b64_tr_b16" => (16, 4, 4, 1),
            "ds_read_b64_tr_b8" => (8, 8, 2, 1),
            "ds_read_b96_tr_b6" => (6, 16, 1, 16),
            "ds_read_b64_tr_b4" => (4, 16, 1, 16),
            "ds_load_tr16_b128" | "global_load_tr16_b128" => (16, 8, 1, 8),
            "ds_load_tr8_b64" => (8, 8, 2, 4),
            "global_load_tr8_b64" => (8, 8, 1, 8),
            "ds_load_tr6_b96" | "global_load_tr6_b96" => (6, 16, 2, 4),
            "ds_load_tr4_b64" | "global_load_tr4_b64" => (4, 16, 2, 8),
            _ => return None,
        };
        let is_folded = cx.target.family() != Family::Gfx950 && cx.lane_count() > ROW_LANES;
        Some(Self { element_bits, side, blocks, turn, is_folded })
    }

    /// How many elements a lane ends up with.
    pub fn elements(self) -> usize {
        usize::from(self.side) >> u8::from(self.is_folded)
    }

    /// The lane that fetched an element of the destination, and which of its elements it was.
    pub fn source(self, lane: usize, element: usize) -> (usize, usize) {
        let [side, blocks, turn] = [self.side, self.blocks, self.turn].map(usize::from);
        let (lane, row) = match self.is_folded {
            true => (lane % ROW_LANES, element + lane / ROW_LANES * self.elements()),
            false => (lane, element),
        };
        let (first, block) = (lane - lane % (side * blocks), lane / side % blocks);
        (first + (row / turn * blocks + block) * turn + row % turn, lane % side)
    }
}

/// Up to four dwords of each lane of a wave.
type Matrix = [u32; 8 * ROW_LANES];

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let (transpose, width) = (Transpose::of(cx).ok_or_else(|| cx.unsupported())?, Width::of(cx)?);
    let (addressing, part) = (Addressing::of(cx, width.bytes)?, Part::whole(width.bytes, Peer::Transposed(transpose)));
    let dwords = width.dwords() >> u8::from(transpose.is_folded);
    let destination = Tuple { first: cx.vector(Role::Dst)?, dwords, simd: cx.simd };
    let source = |index: usize| {
        let (lane, element) = transpose.source(index / transpose.elements(), index % transpose.elements());
        (lane * usize::from(transpose.side) + element) as u16
    };
    let sources: Vec<u16> = (0..cx.lane_count() * transpose.elements()).map(source).collect();
    let fetching_rows = if transpose.is_folded { 1 } else { cx.lane_count() / ROW_LANES };
    let (ignores_exec, mnemonic) = (cx.name.starts_with("ds_load"), cx.inst.mnemonic());
    Ok(Op::machine(move |machine| match machine.wave.exec() {
        0 => Ok(()),
        exec if exec != machine.wave.all_lanes && !ignores_exec => {
            Err(Stop::unsupported(format_args!("{mnemonic} with inactive lanes, which the guide leaves undefined,")))
        }
        _ => Port::open(machine, |port| {
            let mut fetched: Matrix = [0; _];
            for (row, values) in (0..fetching_rows).zip(fetched.chunks_mut(ROW_LANES * width.dwords() as usize)) {
                port.read_lanes(&addressing.row(port.machine.wave, row, width.bytes), u32::MAX, part, values);
            }
            let moved = rearrange(&fetched, &sources, transpose.element_bits.into());
            let rows = if port.has_faulted() { 0 } else { port.machine.wave.rows_per_register };
            for (row, values) in (0..rows).zip(moved.chunks(ROW_LANES * dwords as usize)) {
                destination.write(port.machine.wave, row, u32::MAX, values);
            }
        }),
    }))
}

/// Element n of the result is element `sources[n]` of `from`.
fn rearrange(from: &Matrix, sources: &[u16], bits: usize) -> Matrix {
    fn whole<T: bytemuck::Pod>(from: &Matrix, sources: &[u16], to: &mut Matrix) {
        let from: &[T] = bytemuck::cast_slice(from);
        for (to, &source) in bytemuck::cast_slice_mut(to).iter_mut().zip(sources) {
            *to = from[usize::from(source) % from.len()];
        }
    }
    let mut to: Matrix = [0; _];
    match bits {
        16 => whole::<u16>(from, sources, &mut to),
        8 => whole::<u8>(from, sources, &mut to),
        // These fill at most three quarters of a matrix, so there is always a next dword.
        _ => {
            for (index, &source) in sources.iter().enumerate() {
                let (read, write) = (usize::from(source) * bits, index * bits);
                let pair = u64::from(from[read / 32]) | u64::from(from[read / 32 + 1]) << 32;
                let element = (pair >> (read % 32) & ((1 << bits) - 1)) << (write % 32);
                to[write / 32] |= element as u32;
                to[write / 32 + 1] |= (element >> 32) as u32;
            }
        }
    }
    to
}
