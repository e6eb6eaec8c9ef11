//! The commonest accesses of a full row, without the port: LDS, and consecutive bytes of global memory.
//!
//! Each function does all or nothing, and says which. None logs, so an observed run never comes here.

use super::registers::{Tuple, Values};
use crate::Simd;
use crate::machine::{Machine, ROW_LANES, Vreg};
use crate::memory::Bytes;

/// Tiles are often sixteen lanes wide, so each half of a row has an address of its own.
const HALF: usize = ROW_LANES / 2;

/// Whether each lane of both halves has the address `step`, at most 16, after the last one's.
#[inline(always)]
pub(super) fn rises_by_halves(at: &[u32; ROW_LANES], step: u32) -> bool {
    static RISES: [[u32; HALF]; 17] = {
        let (mut rises, mut at) = ([[0; HALF]; 17], 0);
        while at < 17 * HALF {
            (rises[at / HALF][at % HALF], at) = ((at / HALF * (at % HALF)) as u32, at + 1);
        }
        rises
    };
    // Were the compiler to know any lane's values, it would treat that lane apart.
    let (lanes, rises) = (std::hint::black_box(at), std::hint::black_box(&RISES[step as usize]));
    let mut strays = false;
    for (lane, &rise) in rises.iter().enumerate() {
        strays |= lanes[lane].wrapping_sub(rise) ^ at[0] | lanes[HALF + lane].wrapping_sub(rise) ^ at[HALF] != 0;
    }
    !strays
}

/// An access to LDS of whole dwords.
pub(super) struct InLds {
    pub addresses: Vreg,
    /// For each dword that a lane moves, its offset from the lane's address, and its register.
    pub dwords: Box<[(u32, Vreg)]>,
    /// Where the last of them ends.
    pub reach: usize,
    /// Each is an access of its own, so the next lane's may follow it.
    pub is_single: bool,
    pub simd: Simd,
}

impl InLds {
    #[inline(always)]
    pub fn load(&self, machine: &mut Machine<'_>, row: usize) -> bool {
        let wave = &mut *machine.wave;
        let (lds, at) = (&machine.cluster.groups[wave.group].lds[..], wave.row(self.addresses, row));
        let (low, high, is_uniform) = (at[0] as usize, at[HALF] as usize, at[0] == at[1]);
        if rises_by_halves(at, if is_uniform { 0 } else { 4 }) && (is_uniform || self.is_single) {
            let bytes = if is_uniform { self.reach } else { self.reach + 4 * (HALF - 1) };
            let (Some(low), Some(high)) = (lds.get(low..low + bytes), lds.get(high..high + bytes)) else {
                return false;
            };
            for &(offset, register) in &self.dwords {
                let (from, [first, second]) = (offset as usize, halves_of(wave.row_mut(register, row)));
                if is_uniform {
                    *first = [bytemuck::pod_read_unaligned(&low[from..from + 4]); HALF];
                    *second = [bytemuck::pod_read_unaligned(&high[from..from + 4]); HALF];
                } else {
                    *first = bytemuck::pod_read_unaligned(&low[from..from + 4 * HALF]);
                    *second = bytemuck::pod_read_unaligned(&high[from..from + 4 * HALF]);
                }
            }
            return true;
        }
        let (at, starts, mut strays) = (*at, (lds.len() + 1).saturating_sub(self.reach) as u32, false);
        for at in at {
            strays |= at >= starts;
        }
        for &(offset, register) in if strays { &[][..] } else { &self.dwords } {
            *wave.row_mut(register, row) = self.simd.gather(&lds[offset as usize..], &at);
        }
        !strays
    }

    /// Only of consecutive dwords.
    #[inline(always)]
    pub fn store(&self, machine: &mut Machine<'_>, row: usize) -> bool {
        let (wave, lds) = (&*machine.wave, &mut machine.cluster.groups[machine.wave.group].lds);
        let at = wave.row(self.addresses, row);
        let end = at[0].max(at[HALF]) as usize + self.reach + 4 * (HALF - 1);
        if !self.is_single || !rises_by_halves(at, 4) || end > lds.len() {
            return false;
        }
        for &(offset, register) in &self.dwords {
            for first in [0, HALF] {
                let values = bytemuck::cast_slice(&wave.row(register, row)[first..first + HALF]);
                lds[at[first] as usize + offset as usize..][..4 * HALF].copy_from_slice(values);
            }
        }
        machine.had_effect = true;
        true
    }
}

#[inline(always)]
fn halves_of(row: &mut [u32; ROW_LANES]) -> &mut [[u32; HALF]; 2] {
    bytemuck::cast_mut(row)
}

/// `starts` are the addresses of the row's halves.
#[inline(always)]
pub(super) fn load_global(machine: &mut Machine<'_>, row: usize, starts: [u64; 2], destination: Tuple) -> bool {
    let Some(halves) = halves(machine, starts, destination, false) else { return false };
    if destination.dwords == 1 {
        let register = halves_of(machine.wave.row_mut(destination.first, row));
        halves[0].read_lines(destination.simd, &mut register[..1]);
        halves[1].read_lines(destination.simd, &mut register[1..]);
    } else {
        let mut values: Values = [0; _];
        for (half, lines) in halves.iter().zip(values.as_chunks_mut().0.chunks_mut(destination.dwords as usize)) {
            half.read_lines(destination.simd, lines);
        }
        destination.write(machine.wave, row, u32::MAX, &values);
    }
    true
}

#[inline(always)]
pub(super) fn store_global(machine: &mut Machine<'_>, row: usize, starts: [u64; 2], source: Tuple) -> bool {
    let Some(halves) = halves(machine, starts, source, true) else { return false };
    if source.dwords == 1 {
        let register = machine.wave.row(source.first, row).as_chunks::<HALF>().0;
        halves[0].write_lines(source.simd, &register[..1]);
        halves[1].write_lines(source.simd, &register[1..]);
    } else {
        let mut values: Values = [0; _];
        source.read(machine.wave, row, &mut values);
        for (half, lines) in halves.iter().zip(values.as_chunks().0.chunks(source.dwords as usize)) {
            half.write_lines(source.simd, lines);
        }
    }
    machine.had_effect = true;
    true
}

#[inline(always)]
fn halves<'a>(machine: &Machine<'a>, starts: [u64; 2], tuple: Tuple, writes: bool) -> Option<[Bytes<'a>; 2]> {
    let region = machine.memory.region_from(starts[0]).filter(|region| region.is_writable() || !writes)?;
    let (bytes, len) = (region.bytes(), 4 * HALF * tuple.dwords as usize);
    Some([
        bytes.get(starts[0].wrapping_sub(region.address()), len)?,
        bytes.get(starts[1].wrapping_sub(region.address()), len)?,
    ])
}

#[cfg(test)]
mod tests {
    use wavetank_isa::Inst;

    use crate::Simd;
    use crate::machine::{Sreg, Vreg};
    use crate::observer::Observer;
    use crate::rig::{BUFFER, BUFFER_BYTES, Rig};
    use crate::testing::target;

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
            "flat_load_dwordx2 v[4:5], v[2:3] offset:8",
            "buffer_load_dword v4, v2, s[8:11], s12 offen offset:4",
            "buffer_store_dwordx4 v[4:7], v2, s[8:11], s12 offen",
            "global_load_dword v2, v2, s[0:1] offset:4",
            "global_load_dwordx3 v[2:4], v[2:3], off",
            "global_load_dwordx4 v[4:7], v2, s[0:1]",
            "global_store_dword v[2:3], v4, off offset:-4",
            "global_store_dwordx4 v2, v[4:7], s[0:1]",
        ];
        let scaled =
            ["global_load_b32 v4, v2, s[0:1] scale_offset", "global_store_b96 v2, v[4:6], s[0:1] scale_offset"];
        let cases = lines.map(|line| [("gfx942", line), ("gfx1250", line)]).concat();
        for (name, line) in cases.into_iter().chain(scaled.map(|line| ("gfx1250", line))) {
            let (start, mut code) = (Rig::random(target(name), 0), Vec::new());
            Inst::parse(target(name), line).unwrap().encode(&mut code);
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
