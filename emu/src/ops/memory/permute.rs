//! Exchanges between lanes that go through the LDS unit, but touch no memory. An inactive lane reads as zero.

use std::array::from_fn;

use wavetank_isa::{Generation, Modifier, Role};

use crate::lower::Lowering;
use crate::machine::{ROW_LANES, Vreg, Wave, lanes_of};
use crate::ops::{Lowered, Op};

type Lanes = [u32; 2 * ROW_LANES];

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let (destination, selectors, offset) = (cx.vector(Role::Dst)?, cx.vector(Role::Addr)?, cx.field(Modifier::Offset));
    if cx.name == "ds_swizzle_b32" {
        let sources: [usize; ROW_LANES] = from_fn(|lane| swizzle(offset, lane as u32) as usize);
        return Ok(Op::wave(move |wave| {
            let values = read(wave, selectors, wave.exec());
            write(wave, destination, |lane| values[lane & ROW_LANES | sources[lane % ROW_LANES]]);
        }));
    }
    // On gfx10 and gfx11, each half of a wave64 keeps to itself.
    let by_halves = matches!(cx.target.generation(), Generation::Gfx10 | Generation::Gfx11);
    let reach = if by_halves { ROW_LANES } else { cx.lane_count() } - 1;
    let partner = move |selectors: &Lanes, lane: usize| {
        lane & !reach | (selectors[lane].wrapping_add(offset) / 4) as usize & reach
    };
    let (data, scatters, reads_all) = (cx.vector(Role::Data0)?, cx.name == "ds_permute_b32", cx.name.contains("_fi_"));
    Ok(Op::wave(move |wave| {
        let selectors = read(wave, selectors, u64::MAX);
        let values = read(wave, data, if reads_all { u64::MAX } else { wave.exec() });
        if scatters {
            let mut received: Lanes = [0; _];
            lanes_of(wave.exec()).for_each(|lane| received[partner(&selectors, lane)] = values[lane]);
            write(wave, destination, |lane| received[lane]);
        } else {
            write(wave, destination, |lane| values[partner(&selectors, lane)]);
        }
    }))
}

fn read(wave: &Wave, register: Vreg, lanes: u64) -> Lanes {
    let mut values: Lanes = [0; _];
    values[..wave.lane_count()].copy_from_slice(&wave[register]);
    lanes_of(wave.all_lanes & !lanes).for_each(|lane| values[lane] = 0);
    values
}

fn write(wave: &mut Wave, register: Vreg, value: impl Fn(usize) -> u32) {
    let (lanes, register) = (wave.exec(), &mut wave[register]);
    lanes_of(lanes).for_each(|lane| register[lane] = value(lane));
}

/// The lane that a lane reads, within its group of 32.
fn swizzle(pattern: u32, lane: u32) -> u32 {
    let (low, middle, high) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    match pattern {
        // For an FFT.
        0xe000.. => lane.reverse_bits() >> 27 >> low.count_ones() | lane & low,
        0xc000.. => {
            let rotated = if high & 1 == 0 { lane + middle } else { lane + 32 - middle };
            lane & low | rotated & !low & 31
        }
        0x8000.. => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (lane & low | middle) ^ high,
    }
}
