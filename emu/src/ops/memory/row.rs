//! A full row's accesses to consecutive bytes of global memory, without the port.
//!
//! Each function does all or nothing, and says which. None logs, so an observed run never comes here.

use std::hint::black_box;

use super::address::{PerLane, Sum};
use super::registers::{Tuple, Values};
use crate::Simd;
use crate::machine::{Machine, ROW_LANES, Vreg, Wave};
use crate::memory::{Bytes, Hint};

/// Tiles are often sixteen lanes wide, so each half of a row has an address of its own.
pub(super) const HALF: usize = ROW_LANES / 2;

/// How much more than the first each lane of a half has.
#[derive(Clone, Copy)]
pub(super) struct Rise(&'static [u32; HALF]);

impl Rise {
    /// With a step of at most 16.
    #[inline(always)]
    pub fn by(step: u32) -> Self {
        static RISES: [[u32; HALF]; 17] = {
            let (mut rises, mut at) = ([[0; HALF]; 17], 0);
            while at < 17 * HALF {
                (rises[at / HALF][at % HALF], at) = ((at / HALF * (at % HALF)) as u32, at + 1);
            }
            rises
        };
        // Were the compiler to know any lane's values, it would treat that lane apart.
        Self(black_box(&RISES[step as usize]))
    }

    /// Whether both halves of a row rise so.
    #[inline(always)]
    pub fn fits(self, at: &[u32; ROW_LANES]) -> bool {
        let (lanes, mut strays) = (black_box(at), false);
        for (lane, &rise) in self.0.iter().enumerate() {
            strays |= lanes[lane].wrapping_sub(rise) ^ at[0] | lanes[HALF + lane].wrapping_sub(rise) ^ at[HALF] != 0;
        }
        !strays
    }

    /// The first value of each half, if they rise so, and do not wrap round as signed or unsigned numbers.
    #[inline(always)]
    pub fn firsts(self, values: &[u32; ROW_LANES]) -> Option<[u32; 2]> {
        let wraps = (values[0] ^ values[HALF - 1] | values[HALF] ^ values[ROW_LANES - 1]) >> 31 != 0;
        (self.fits(values) && !wraps).then_some([values[0], values[HALF]])
    }
}

/// Addresses that are a sum, and in which each lane's bytes may follow the last one's.
pub(super) struct Consecutive {
    sum: Sum,
    register: Vreg,
    low: Rise,
    high: Rise,
}

impl Consecutive {
    pub fn new(sum: Sum, bytes: u32) -> Option<Self> {
        let (register, step) = (sum.per_lane.registers()?.0, if sum.scale == 1 { bytes } else { 1 });
        Some(Self { sum, register, low: Rise::by(step), high: Rise::by(0) })
    }

    /// The address of each half of a row, if they do. They are global addresses if they are in a region.
    #[inline(always)]
    pub fn starts(&self, wave: &Wave, row: usize) -> Option<[u64; 2]> {
        let (lows, scale) = (self.low.firsts(wave.row(self.register, row))?, u64::from(self.sum.scale));
        let own = match self.sum.per_lane {
            PerLane::Wide(_) => {
                let highs = wave.row(self.register + 1, row);
                if !self.high.fits(highs) {
                    return None;
                }
                [u64::from(lows[0]) | u64::from(highs[0]) << 32, u64::from(lows[1]) | u64::from(highs[HALF]) << 32]
            }
            PerLane::Signed(_) => [lows[0], lows[1]].map(|low| (low as i32 as u64).wrapping_mul(scale)),
            _ => [u64::from(lows[0]) * scale, u64::from(lows[1]) * scale],
        };
        let start = self.sum.start(wave);
        Some([start.wrapping_add(own[0]), start.wrapping_add(own[1])])
    }
}

#[inline(always)]
pub(super) fn halves_of(row: &mut [u32; ROW_LANES]) -> &mut [[u32; HALF]; 2] {
    bytemuck::cast_mut(row)
}

/// The registers of an access to global memory.
pub(super) struct InGlobal {
    tuple: Tuple,
    hint: Hint,
}

impl InGlobal {
    pub fn new(tuple: Tuple) -> Self {
        Self { tuple, hint: Hint::default() }
    }

    /// `starts` are the addresses of the row's halves.
    #[inline(always)]
    pub fn load(&self, machine: &mut Machine<'_>, row: usize, starts: [u64; 2], simd: Simd) -> bool {
        let Some([low, high]) = self.halves(machine, starts, false) else { return false };
        if self.tuple.dwords == 1 {
            let register = halves_of(machine.wave.row_mut(self.tuple.first, row));
            low.read_lines(simd, &mut register[..1]);
            high.read_lines(simd, &mut register[1..]);
        } else {
            self.load_tuple(machine.wave, row, low, high);
        }
        true
    }

    #[inline(never)]
    fn load_tuple(&self, wave: &mut Wave, row: usize, low: Bytes<'_>, high: Bytes<'_>) {
        let (mut values, Tuple { dwords, simd, .. }): (Values, _) = ([0; _], self.tuple);
        simd.run(
            #[inline(always)]
            || {
                for (half, lines) in [low, high].iter().zip(values.as_chunks_mut().0.chunks_mut(dwords as usize)) {
                    half.read_lines(simd, lines);
                }
            },
        );
        self.tuple.write(wave, row, u32::MAX, &values);
    }

    #[inline(always)]
    pub fn store(&self, machine: &mut Machine<'_>, row: usize, starts: [u64; 2], simd: Simd) -> bool {
        let Some([low, high]) = self.halves(machine, starts, true) else { return false };
        if self.tuple.dwords == 1 {
            let register = machine.wave.row(self.tuple.first, row).as_chunks::<HALF>().0;
            low.write_lines(simd, &register[..1]);
            high.write_lines(simd, &register[1..]);
        } else {
            self.store_tuple(machine.wave, row, low, high);
        }
        machine.had_effect = true;
        true
    }

    #[inline(never)]
    fn store_tuple(&self, wave: &Wave, row: usize, low: Bytes<'_>, high: Bytes<'_>) {
        let (mut values, Tuple { dwords, simd, .. }): (Values, _) = ([0; _], self.tuple);
        self.tuple.read(wave, row, &mut values);
        simd.run(
            #[inline(always)]
            || {
                for (half, lines) in [low, high].iter().zip(values.as_chunks().0.chunks(dwords as usize)) {
                    half.write_lines(simd, lines);
                }
            },
        );
    }

    #[inline(always)]
    fn halves<'a>(&self, machine: &Machine<'a>, starts: [u64; 2], writes: bool) -> Option<[Bytes<'a>; 2]> {
        let region =
            machine.memory.region_at(starts[0], &self.hint).filter(|region| region.is_writable() || !writes)?;
        let (bytes, len) = (region.bytes(), 4 * HALF * self.tuple.dwords as usize);
        Some([
            bytes.get(starts[0].wrapping_sub(region.address()), len)?,
            bytes.get(starts[1].wrapping_sub(region.address()), len)?,
        ])
    }
}

#[cfg(test)]
mod tests {
    use crate::Simd;
    use crate::machine::{Sreg, Vreg};
    use crate::observer::Observer;
    use crate::rig::{BUFFER, BUFFER_BYTES, Rig};
    use crate::testing::{assemble, target};

    /// Sends every access through the port.
    struct Idle;

    impl Observer for Idle {}

    #[test]
    fn whole_rows_give_what_the_port_gives() {
        let lines = [
            "ds_read_b32 v2, v2 offset:8",
            "ds_read_b128 v[0:3], v2",
            "ds_read2_b64 v[2:5], v2 offset0:1 offset1:9",
            "ds_read2_b32 v[2:3], v2 offset0:3 offset1:1",
            "ds_write2_b32 v2, v4, v5 offset0:3 offset1:1",
            "ds_read_b32 v4, v2; ds_read2_b32 v[6:7], v2 offset0:3 offset1:200; ds_read_b64 v[8:9], v2 offset:24",
            "ds_read_b32 v4, v2; ds_read_b32 v5, v3 offset:4; ds_read_b32 v6, v2 offset:128; ds_read_b32 v4, v3",
            "ds_read_b32 v4, v3; ds_read_b32 v3, v2; ds_read_b32 v5, v3; ds_read_b32 v2, v2; ds_read_b32 v6, v2",
            "flat_load_dwordx2 v[4:5], v[2:3] offset:8",
            "buffer_load_dword v4, v2, s[8:11], s12 offen offset:4",
            "buffer_store_dwordx4 v[4:7], v2, s[8:11], s12 offen",
            "global_load_dword v2, v2, s[0:1] offset:4",
            "global_load_dwordx3 v[2:4], v[2:3], off",
            "global_load_dwordx4 v[4:7], v2, s[0:1]",
            "global_store_dword v[2:3], v4, off offset:-4",
            "global_store_dwordx4 v2, v[4:7], s[0:1]",
            "ds_add_rtn_u32 v4, v2, v5 offset:8",
            "ds_mskor_rtn_b32 v2, v2, v4, v5",
            "global_atomic_add_f32 v2, v4, s[0:1] offset:4",
            "flat_atomic_cmpswap v[2:3], v[4:5] offset:8",
            "buffer_atomic_add v4, v2, s[8:11], s12 offen",
        ];
        let scaled = [
            "global_load_b32 v4, v2, s[0:1] scale_offset",
            "global_store_b96 v2, v[4:6], s[0:1] scale_offset",
            "global_atomic_inc_u32 v5, v2, v4, s[0:1] scale_offset th:TH_ATOMIC_RETURN",
        ];
        let cases = lines.map(|line| [("gfx942", line), ("gfx1250", line)]).concat();
        for (name, line) in cases.into_iter().chain(scaled.map(|line| ("gfx1250", line))) {
            let (start, code) = (Rig::random(target(name), 0), assemble(target(name), line).unwrap());
            let is_wide = line.contains("off") && !line.contains("s[");
            let firsts = [0, 6, 64, BUFFER_BYTES as u32 - 192, (1 << 16) - 128, (1 << 31) - 64, 64u32.wrapping_neg()];
            for (first, step) in firsts.into_iter().flat_map(|first| [0, 1, 4, 8, 12, 16].map(|step| (first, step))) {
                let mut quick = start.clone();
                let low = if is_wide && !line.starts_with("ds") { first.wrapping_add(BUFFER as u32) } else { first };
                let address = |lane: u32| low.wrapping_add(step * lane + lane / 16 * (first & 64));
                quick.wave[Vreg::V0 + 2].iter_mut().zip(0..).for_each(|(at, lane)| *at = address(lane));
                quick.wave[Vreg::V0 + 3].fill((BUFFER >> 32) as u32);
                // A large offset reaches the buffer from a base far below it.
                let base = BUFFER - if first >> 30 == 0 { 0 } else { u64::from(first) };
                (quick.wave[Sreg(0)], quick.wave[Sreg(1)]) = (base as u32, (base >> 32) as u32);
                let descriptor = if name == "gfx942" { "520,0x20000" } else { "4,0" };
                let records = if name == "gfx942" { 0 } else { 8 << 25 };
                quick.set(&format!("s[8:11]=[buffer,{},{descriptor}] s12=16", BUFFER >> 32 | records));
                quick.wave.set_mask(Sreg::EXEC, u64::MAX);
                quick.cluster.groups[0].lds.iter_mut().zip(0u32..).for_each(|(byte, at)| *byte = (at % 251) as u8);
                let mut slow = quick.clone();
                let outcomes =
                    [quick.run(&code, Simd::default()), slow.run_with(&code, Simd::default(), Some(&mut Idle))];
                assert!(
                    outcomes[0] == outcomes[1] && quick.matches(&slow),
                    "{name}: {line}, from {first:#x} by {step}"
                );
            }
        }
    }
}
