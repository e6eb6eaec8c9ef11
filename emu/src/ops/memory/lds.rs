//! A full row's accesses to LDS, without the port. As in `row`, each does all or nothing, and none logs.

use super::row::{HALF, Rise, halves_of};
use crate::Simd;
use crate::machine::{Machine, Vreg};

/// Accesses of whole dwords, at offsets from one register's addresses.
pub(super) struct InLds {
    addresses: Vreg,
    /// For each dword that a lane moves, its offset from the lane's address, and its register.
    dwords: Vec<(u32, Vreg)>,
    /// Where the last of them ends.
    reach: usize,
    /// Each is an access of its own, so the next lane's may follow it.
    is_single: bool,
}

impl InLds {
    pub fn new(addresses: Vreg, dwords: Vec<(u32, Vreg)>, is_single: bool) -> Option<Self> {
        let reach = dwords.iter().map(|&(offset, _)| offset as usize + 4).max()?;
        Some(Self { addresses, dwords, reach, is_single })
    }

    #[inline(always)]
    pub fn load(&self, machine: &mut Machine<'_>, row: usize, simd: Simd) -> bool {
        let wave = &mut *machine.wave;
        let (lds, at) = (&machine.cluster.groups[wave.group].lds[..], wave.row(self.addresses, row));
        let (low, high, is_uniform) = (at[0] as usize, at[HALF] as usize, at[0] == at[1]);
        if !(is_uniform || self.is_single) || !Rise::by(if is_uniform { 0 } else { 4 }).fits(at) {
            return self.gather(machine, row, simd);
        }
        let bytes = if is_uniform { self.reach } else { self.reach + 4 * (HALF - 1) };
        let (Some(low), Some(high)) = (lds.get(low..low + bytes), lds.get(high..high + bytes)) else { return false };
        let (rows, rows_per_register) = (&mut wave.rows[row..], wave.rows_per_register);
        for &(offset, register) in &self.dwords {
            let (from, [first, second]) =
                (offset as usize, halves_of(&mut rows[register.0 as usize * rows_per_register].0));
            if is_uniform {
                *first = [bytemuck::pod_read_unaligned(&low[from..from + 4]); HALF];
                *second = [bytemuck::pod_read_unaligned(&high[from..from + 4]); HALF];
            } else {
                *first = bytemuck::pod_read_unaligned(&low[from..from + 4 * HALF]);
                *second = bytemuck::pod_read_unaligned(&high[from..from + 4 * HALF]);
            }
        }
        true
    }

    #[inline(always)]
    fn gather(&self, Machine { wave, cluster, .. }: &mut Machine<'_>, row: usize, simd: Simd) -> bool {
        let (lds, at) = (&cluster.groups[wave.group].lds[..], *wave.row(self.addresses, row));
        let (starts, mut strays) = ((lds.len() + 1).saturating_sub(self.reach) as u32, false);
        for at in at {
            strays |= at >= starts;
        }
        for &(offset, register) in if strays { &[][..] } else { &self.dwords } {
            *wave.row_mut(register, row) = simd.gather(&lds[offset as usize..], &at);
        }
        !strays
    }

    /// Only of consecutive dwords.
    #[inline(always)]
    pub fn store(&self, machine: &mut Machine<'_>, row: usize) -> bool {
        let (wave, lds) = (&*machine.wave, &mut machine.cluster.groups[machine.wave.group].lds[..]);
        let at = wave.row(self.addresses, row);
        let end = at[0].max(at[HALF]) as usize + self.reach + 4 * (HALF - 1);
        if !self.is_single || !Rise::by(4).fits(at) || end > lds.len() {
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

    fn writes(&self, register: Vreg) -> bool {
        self.dwords.iter().any(|&(_, own)| own == register)
    }
}

/// Loads that follow one another, as those of a tile do. One look at each address register serves them all.
///
/// No register is written twice and none holds addresses, so their order is free, and they can be done again.
pub(crate) struct LdsLoads(Vec<InLds>);

impl LdsLoads {
    pub(super) fn of(load: InLds) -> Option<Self> {
        (!load.writes(load.addresses)).then(|| Self(vec![load]))
    }

    pub fn can_join(&self, later: &Self) -> bool {
        let are_apart = |a: &InLds, b: &InLds| {
            !a.writes(b.addresses) && !b.writes(a.addresses) && !b.dwords.iter().any(|&(_, own)| a.writes(own))
        };
        self.0.iter().all(|own| later.0.iter().all(|other| are_apart(own, other)))
    }

    pub fn join(&mut self, later: Self) {
        for load in later.0 {
            match self.0.iter_mut().find(|own| (own.addresses, own.is_single) == (load.addresses, load.is_single)) {
                Some(own) => {
                    own.dwords.extend(load.dwords);
                    own.reach = own.reach.max(load.reach);
                }
                None => self.0.push(load),
            }
        }
    }

    /// Tells whether it did them all. If not, each must run by itself.
    #[inline(never)]
    pub fn run(&self, machine: &mut Machine<'_>, simd: Simd) -> bool {
        machine.wave.exec() == machine.wave.all_lanes
            && simd.run(
                #[inline(always)]
                || {
                    for load in &self.0 {
                        for row in 0..machine.wave.rows_per_register {
                            if !load.load(machine, row, simd) {
                                return false;
                            }
                        }
                    }
                    true
                },
            )
    }
}
