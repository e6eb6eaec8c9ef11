//! Loads and stores for the compiler: scalar loads, and a full wave's dwords where they are consecutive or all the same.
//! One look at the addresses and one check of the bounds then serve many lanes.

use std::ops::Range;

use wavetank_isa::{Encoding, Modifier, Role};

use super::address::{PerLane, Sum};
use super::transfer::Transfer;
use super::{Name, is_coherent, scalar};
use crate::jit::holds::LESS;
use crate::jit::{Guest, Term, Unary};
use crate::lower::Lowering;
use crate::machine::ROW_LANES;
use crate::ops::Compile;

/// For a load or a store of whole dwords, whether it is a load.
pub(crate) fn plain_access(cx: &Lowering<'_>) -> Option<bool> {
    let access = cx.name.split_once('_')?.1.replace("2addr_", "").replace("stride64_", "");
    let (direction, width) = access.split_once('_')?;
    let is_whole = width.strip_prefix('b')?.parse::<u32>().ok()? >= 32;
    let is_plain = is_whole && !cx.flag(Modifier::Lds) && !cx.flag(Modifier::Gds);
    (is_plain && matches!(direction, "load" | "store")).then_some(direction == "load")
}

/// `addresses` are the lanes of the address operand, as one wave had them.
pub(in crate::ops) fn formula<'a>(cx: &Lowering<'_>, addresses: &'a [u32]) -> Option<Compile<'a>> {
    let loads = plain_access(cx).filter(|&loads| !loads || !is_coherent(cx))?;
    if cx.inst.encoding() == Encoding::Smem {
        return scalar::formula(cx).filter(|_| loads && !Name(cx.name).has("buffer"));
    }
    let transfer = Transfer::of(cx, loads).ok().filter(|_| cx.is_vector(Role::Addr))?;
    Some(Box::new(move |guest| {
        let (sum, is_lds) = transfer.addressing.linear()?;
        let pattern = Pattern::of(addresses, guest, sum, transfer.width.bytes)?;
        // A global pair of dwords must move in one piece.
        let is_possible = if pattern.is_uniform { loads && (is_lds || transfer.width.bytes != 8) } else { true };
        (is_possible && guest.is_full()).then(|| pattern.transfer(guest, &transfer, loads))
    }))
}

/// The parts of a wave fall into runs, in each of which all lanes have one address, or each has the next dword.
#[derive(Clone, Copy)]
struct Pattern {
    parts_per_run: usize,
    is_uniform: bool,
    /// From one lane's address operand to the next.
    step: u32,
}

impl Pattern {
    fn of(addresses: &[u32], guest: &Guest<'_>, sum: &Sum, bytes: u32) -> Option<Self> {
        let lanes = guest.parts().len() * guest.part_lanes();
        let (lows, highs) = addresses.split_at_checked(lanes)?;
        let step = lows[1].wrapping_sub(lows[0]);
        let rises = |run: &[u32], step: u32| run.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
        let fits = |parts: &usize| {
            let run = parts * guest.part_lanes();
            lows.chunks(run).all(|run| rises(run, step)) && highs.chunks(run).all(|run| rises(run, 0))
        };
        let parts_per_run = [8, 4, 2, 1].into_iter().filter(|&parts| parts <= guest.parts().len()).find(fits)?;
        let is_consecutive = bytes == 4 && step.checked_mul(sum.scale) == Some(4);
        (step == 0 || is_consecutive).then_some(Self { parts_per_run, is_uniform: step == 0, step })
    }

    fn transfer(self, guest: &mut Guest<'_>, transfer: &Transfer, loads: bool) {
        guest.prepare_guards();
        let (hosts, start) = self.locate(guest, transfer, loads);
        let is_lds = transfer.addressing.in_lds().is_some();
        let part_bytes = if self.is_uniform { 0 } else { 4 * guest.part_lanes() as u32 };
        let parts_per_row = ROW_LANES / guest.part_lanes();
        // Stores may overlap, so they keep the interpreter's order.
        for first in guest.parts().step_by(parts_per_row) {
            for (access, tuple) in &transfer.parts {
                for part in first..first + parts_per_row {
                    let offset = start + access.offset + (part % self.parts_per_run) as u32 * part_bytes;
                    let host = hosts[part / self.parts_per_run];
                    for dword in 0..tuple.dwords {
                        if loads {
                            let value = guest.load(host, offset + 4 * dword, self.is_uniform, is_lds);
                            guest.set_vector(tuple.first + dword, part, value);
                        } else {
                            let value = guest.vector(tuple.first, part);
                            guest.store(host, offset, value);
                        }
                    }
                }
            }
        }
    }

    /// Guards the pattern and the bounds. Gives the host's address of each run, and an offset that is still to be added.
    fn locate<'b>(self, guest: &mut Guest<'b>, transfer: &Transfer, loads: bool) -> (Vec<Term<'b>>, u32) {
        let (sum, is_lds) = transfer.addressing.linear().expect("the pattern was found in it");
        let runs = guest.parts().step_by(self.parts_per_run).map(|first| first..first + self.parts_per_run);
        let mut strays = guest.builder.splat(0);
        let firsts: Vec<_> = runs.map(|run| self.first_of(guest, sum, run, &mut strays)).collect();
        guest.require_zeros(strays);
        let lanes = (self.parts_per_run * guest.part_lanes()) as u32;
        let bytes = if self.is_uniform { transfer.width.bytes } else { 4 * lanes };
        if is_lds {
            let reach = transfer.parts.iter().map(|(access, _)| access.offset).max().unwrap_or(0);
            let end = sum.offset as u32 + reach + bytes;
            return (firsts.into_iter().map(|[first, _]| guest.in_lds(first, end)).collect(), sum.offset as u32);
        }
        let (slot, start) = (guest.new_slot(bytes, !loads), guest.scalar(sum.base) + guest.builder.scalar(sum.offset));
        let locate = |[low, high]: [Term<'b>; 2]| {
            let is_signed = matches!(sum.per_lane, PerLane::Signed(_));
            // The later lanes must not wrap round.
            let unsigned = if is_signed { low ^ (1 << 31) } else { low };
            if !self.is_uniform {
                guest.require(unsigned.is(LESS, (self.step * (lanes - 1)).wrapping_neg()));
            }
            let own = if is_signed { low.map(Unary::SignExtend) } else { low.join(high) };
            guest.in_global(own * sum.scale + start, slot)
        };
        let hosts: Vec<_> = firsts.into_iter().map(locate).collect();
        if loads && !self.is_uniform && hosts.len() == 1 {
            guest.prefetch(hosts[0], slot, bytes);
        }
        (hosts, 0)
    }

    /// The address operand of a run's first lane. `strays` gains bits where the other lanes do not follow from it.
    fn first_of<'b>(self, guest: &mut Guest<'b>, sum: &Sum, run: Range<usize>, strays: &mut Term<'b>) -> [Term<'b>; 2] {
        let (register, dwords) = sum.per_lane.registers().expect("the instruction has an address operand");
        [0, 1].map(|dword| {
            if dword >= dwords {
                return guest.builder.scalar(0);
            }
            let step = if dword == 0 { self.step } else { 0 };
            let first = guest.vector(register + dword, run.start).first_lane();
            for (part, lane) in run.clone().zip((0..).step_by(guest.part_lanes())) {
                let lanes = guest.vector(register + dword, part) - guest.builder.ramp(step * lane, step);
                *strays = *strays | lanes ^ first.spread();
            }
            first
        })
    }
}
