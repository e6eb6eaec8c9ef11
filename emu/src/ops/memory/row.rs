//! The two commonest accesses of a full row, without the port: a load from LDS, and consecutive bytes of global memory.
//!
//! Each function does all or nothing, and says which. None logs, so an observed run never comes here.

use std::sync::atomic::AtomicU32;

use super::port::Part;
use super::registers::{Tuple, Values};
use crate::machine::{Machine, ROW_LANES, Vreg};
use crate::memory::Cell;

/// `register` holds the addresses, before `offset` is added. Every part is whole dwords.
#[inline(always)]
pub(super) fn load_lds(
    machine: &mut Machine<'_>,
    row: usize,
    (register, offset): (Vreg, u32),
    parts: &[(Part, Tuple)],
) -> bool {
    let (lds, at) = (&machine.cluster.groups[machine.wave.group].lds[..], *machine.wave.row(register, row));
    let highest = at.iter().fold(0, |highest, &at| at.max(highest)) as usize;
    if parts.iter().any(|(part, _)| highest + (offset + part.offset + part.bytes) as usize > lds.len()) {
        return false;
    }
    for (part, destination) in parts {
        for dword in 0..destination.dwords {
            let window = &lds[(offset + part.offset + 4 * dword) as usize..];
            gather(window, &at, machine.wave.row_mut(destination.first + dword, row));
        }
    }
    true
}

/// Inlined, it would make the compiler keep each address in a scalar of its own.
#[inline(never)]
fn gather(bytes: &[u8], at: &[u32; ROW_LANES], values: &mut [u32; ROW_LANES]) {
    let last = bytes.len().checked_sub(4).expect("the caller checked");
    for (value, at) in values.iter_mut().zip(at.iter().map(|&at| at as usize)) {
        assert!(at <= last, "the caller checked");
        *value = bytemuck::pod_read_unaligned(&bytes[at..at + 4]);
    }
}

#[inline(always)]
pub(super) fn load_global(machine: &mut Machine<'_>, row: usize, start: u64, destination: Tuple) -> bool {
    let Some(cells) = cells(machine, start, destination, false) else { return false };
    if destination.dwords == 1 {
        let register = machine.wave.row_mut(destination.first, row);
        register.iter_mut().zip(&cells[..ROW_LANES]).for_each(|(value, cell)| *value = cell.get());
    } else {
        let mut values: Values = [0; _];
        values.iter_mut().zip(cells).for_each(|(value, cell)| *value = cell.get());
        destination.write(machine.wave, row, u32::MAX, &values);
    }
    true
}

#[inline(always)]
pub(super) fn store_global(machine: &mut Machine<'_>, row: usize, start: u64, source: Tuple) -> bool {
    let Some(cells) = cells(machine, start, source, true) else { return false };
    if source.dwords == 1 {
        machine.wave.row(source.first, row).iter().zip(&cells[..ROW_LANES]).for_each(|(&value, cell)| cell.set(value));
    } else {
        let mut values: Values = [0; _];
        source.read(machine.wave, row, &mut values);
        values.iter().zip(cells).for_each(|(&value, cell)| cell.set(value));
    }
    machine.had_effect = true;
    true
}

/// None for a pair of dwords too, which the port moves in one piece because it may be atomic.
#[inline(always)]
fn cells<'a>(machine: &Machine<'a>, start: u64, tuple: Tuple, writes: bool) -> Option<&'a [AtomicU32]> {
    let region = machine.memory.region_from(start).filter(|region| region.is_writable() || !writes)?;
    region.get(start, 4 * ROW_LANES * tuple.dwords as usize).filter(|_| tuple.dwords != 2)?.whole_cells()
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
            for (first, step) in firsts.into_iter().flat_map(|first| [0, 1, 4, 12, 16].map(|step| (first, step))) {
                let mut quick = start.clone();
                let low = if is_wide && line.starts_with("global") { first.wrapping_add(BUFFER as u32) } else { first };
                quick.wave[Vreg::V0 + 2].iter_mut().zip(0..).for_each(|(at, lane)| *at = low.wrapping_add(step * lane));
                quick.wave[Vreg::V0 + 3].fill((BUFFER >> 32) as u32);
                // A large offset reaches the buffer from a base far below it.
                let base = BUFFER - if first >> 30 == 0 { 0 } else { u64::from(first) };
                (quick.wave[Sreg(0)], quick.wave[Sreg(1)]) = (base as u32, (base >> 32) as u32);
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
