//! The commonest accesses of a full row, without the port: LDS, and consecutive bytes of global memory.
//!
//! Each function does all or nothing, and says which. None logs, so an observed run never comes here.

use super::port::Part;
use super::registers::{Tuple, Values};
use crate::machine::{Machine, ROW_LANES, Vreg};
use crate::memory::Bytes;

/// Tiles are often sixteen lanes wide, so each half of a row has an address of its own.
const HALF: usize = ROW_LANES / 2;

/// Whether each lane of both halves has the address `step` after the last one's.
#[inline(always)]
pub(super) fn rises_by_halves(at: &[u32; ROW_LANES], step: u32) -> bool {
    let mut strays = false;
    for lane in 0..HALF {
        let [low, high] = [0, HALF].map(|first| at[first + lane].wrapping_sub(step * lane as u32) ^ at[first]);
        strays |= low | high != 0;
    }
    !strays
}

/// `register` holds the addresses, before `offset` is added. Every part is whole dwords, and ends within `reach`.
#[inline(always)]
pub(super) fn load_lds(
    machine: &mut Machine<'_>,
    row: usize,
    (register, offset): (Vreg, u32),
    (parts, reach): (&[(Part, Tuple)], usize),
) -> bool {
    let (wave, lds) = (&mut *machine.wave, &machine.cluster.groups);
    let (Some(lds), at) = (lds[wave.group].lds.get(offset as usize..), wave.row(register, row)) else { return false };
    let halves = |bytes| Some([lds.get(at[0] as usize..)?.get(..bytes)?, lds.get(at[HALF] as usize..)?.get(..bytes)?]);
    if at[0] == at[1] && rises_by_halves(at, 0) {
        let Some(halves) = halves(reach) else { return false };
        for (part, destination) in parts {
            for dword in 0..destination.dwords {
                let from = (part.offset + 4 * dword) as usize;
                let values = halves.map(|half| [bytemuck::pod_read_unaligned::<u32>(&half[from..from + 4]); HALF]);
                *wave.row_mut(destination.first + dword, row) = bytemuck::cast(values);
            }
        }
    } else if parts[0].0.bytes == 4 && rises_by_halves(at, 4) {
        let Some(halves) = halves(reach + 4 * (HALF - 1)) else { return false };
        for (part, destination) in parts {
            let from = part.offset as usize;
            let values = halves.map(|half| bytemuck::pod_read_unaligned::<[u32; HALF]>(&half[from..from + 4 * HALF]));
            *wave.row_mut(destination.first, row) = bytemuck::cast(values);
        }
    } else {
        let (at, starts) = (*at, (lds.len() + 1).saturating_sub(reach) as u32);
        if at.iter().fold(false, |strays, &at| strays | (at >= starts)) {
            return false;
        }
        for (part, Tuple { first, dwords, simd }) in parts {
            for dword in 0..*dwords {
                *wave.row_mut(*first + dword, row) = simd.gather(&lds[(part.offset + 4 * dword) as usize..], &at);
            }
        }
    }
    true
}

/// The same for stores of consecutive dwords.
#[inline(always)]
pub(super) fn store_lds(
    machine: &mut Machine<'_>,
    row: usize,
    (register, offset): (Vreg, u32),
    (parts, reach): (&[(Part, Tuple)], usize),
) -> bool {
    let (wave, lds) = (&*machine.wave, &mut machine.cluster.groups[machine.wave.group].lds);
    let at = wave.row(register, row);
    let starts = [0, HALF].map(|first| at[first] as usize + offset as usize);
    if parts[0].0.bytes != 4 || !rises_by_halves(at, 4) || starts[0].max(starts[1]) + reach + 4 * (HALF - 1) > lds.len()
    {
        return false;
    }
    for (part, source) in parts {
        for (start, values) in starts.into_iter().zip(wave.row(source.first, row).as_chunks::<HALF>().0) {
            lds[start + part.offset as usize..][..4 * HALF].copy_from_slice(bytemuck::cast_slice(values));
        }
    }
    machine.had_effect = true;
    true
}

/// `starts` are the addresses of the row's halves.
#[inline(always)]
pub(super) fn load_global(machine: &mut Machine<'_>, row: usize, starts: [u64; 2], destination: Tuple) -> bool {
    let Some(halves) = halves(machine, starts, destination, false) else { return false };
    if destination.dwords == 1 {
        let register = machine.wave.row_mut(destination.first, row).as_chunks_mut::<HALF>().0;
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
    let [first, second] = starts.map(|start| bytes.get(start.wrapping_sub(region.address()), len));
    Some([first?, second?])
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
