//! Atomics that each lane makes, in order of lane, and the counters of `ds_append` and `ds_consume`.

use wavetank_isa::{Modifier, Role};

use super::address::{Addresses, Addressing, Location};
use super::port::{Port, Tag};
use super::registers::{Tuple, Values, active_rows};
use super::update::{self, Change};
use super::{Name, accesses_per_lane, window};
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Field, Machine, ROW_LANES, Vreg, Wave, lanes_of};
use crate::observer::{AccessKind, Peer};
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    match cx.name {
        "ds_append" => counter(cx, u64::wrapping_add),
        "ds_consume" => counter(cx, u64::wrapping_sub),
        _ if Name(cx.name).has("src2") => within_lds(cx),
        _ => {
            let atomic = Atomic::of(cx)?;
            Ok(Op::machine(move |machine| Port::open(machine, |port| atomic.run(port))))
        }
    }
}

struct Atomic {
    addressing: Addressing,
    bytes: u32,
    /// For memory, and for LDS.
    changes: [Change; 2],
    /// The offset and the operands of each access of a lane.
    accesses: Vec<(u32, [Option<Vreg>; 2])>,
    /// Clears the address bits that are ignored.
    address_mask: u64,
    destination: Option<Tuple>,
}

impl Atomic {
    fn of(cx: &Lowering<'_>) -> Result<Self, Stop> {
        let bytes = update::width(cx);
        let optional = |role| cx.has(role).then(|| cx.vector(role)).transpose();
        let access = |(offset, role)| {
            let first = optional(role)?;
            // Outside LDS, a comparison's two operands are one tuple.
            let is_pair = cx.dwords(role) == bytes / 2;
            Ok((offset, [first, if is_pair { first.map(|first| first + bytes / 4) } else { optional(Role::Data1)? }]))
        };
        let accesses: Vec<_> = accesses_per_lane(cx, bytes).into_iter().map(access).collect::<Result<_, Stop>>()?;
        let dwords = accesses.len() as u32 * bytes / 4;
        Ok(Self {
            addressing: Addressing::of(cx, bytes)?,
            bytes,
            changes: [update::change(cx, false)?, update::change(cx, true)?],
            accesses,
            address_mask: if Name(cx.name).has("condxchg32") { !7 } else { !0 },
            destination: optional(Role::Dst)?.map(|first| Tuple { first, dwords, simd: cx.simd }),
        })
    }

    fn run(&self, port: &mut Port<'_, '_>) {
        let dwords = self.bytes as usize / 4;
        for (row, lanes) in active_rows(port.machine.wave) {
            let mut addresses = self.addressing.row(port.machine.wave, row, self.bytes);
            addresses.at.iter_mut().for_each(|at| *at &= self.address_mask);
            let mut returned: Values = [0; _];
            let served = self.quickly(port.machine, &addresses, lanes & !addresses.short, &mut returned);
            for lane in lanes_of((lanes & !served).into()) {
                for index in 0..self.accesses.len() {
                    let old = self.apply(port, &addresses, lane, index);
                    let slot = &mut returned[(lane * self.accesses.len() + index) * dwords..][..dwords];
                    slot.copy_from_slice(&[old as u32, (old >> 32) as u32][..dwords]);
                }
            }
            if let Some(destination) = self.destination.filter(|_| !port.has_faulted()) {
                destination.write(port.machine.wave, row, lanes, &returned);
            }
        }
    }

    /// Gives the lanes that needed no port.
    fn quickly(&self, machine: &mut Machine<'_>, addresses: &Addresses, lanes: u32, returned: &mut Values) -> u32 {
        let (&[(offset, operands)], 4, None) = (&self.accesses[..], self.bytes, &machine.accesses) else { return 0 };
        let [first, second] =
            operands.map(|operand| operand.map_or([0; _], |operand| *machine.wave.row(operand, addresses.row)));
        let change = &self.changes[usize::from(addresses.in_lds & lanes != 0)];
        let change = |lane: usize, old: u32| change(old.into(), [first[lane].into(), second[lane].into()]) as u32;
        lanes & !window::update(machine, (addresses, lanes, offset), returned, change)
    }

    fn apply(&self, port: &mut Port<'_, '_>, addresses: &Addresses, lane: usize, index: usize) -> u64 {
        let ((offset, operands), len) = (self.accesses[index], self.bytes as usize);
        let (location, _) = addresses.locate(lane, offset);
        let tag = Tag::of_lane(addresses.lane_number(lane), Peer::Computed).after(index * len);
        if addresses.is_short(lane) {
            port.skip(AccessKind::Atomic { changed: false }, location, len, tag);
            return 0;
        }
        let operands =
            operands.map(|first| first.map_or(0, |first| self.read(port.machine.wave, first, addresses.row, lane)));
        let change = &self.changes[usize::from(matches!(location, Location::Lds(_)))];
        port.update(location, len, tag, &|old| change(old, operands))
    }

    fn read(&self, wave: &Wave, first: Vreg, row: usize, lane: usize) -> u64 {
        (0..self.bytes / 4).map(|dword| u64::from(wave.row(first + dword, row)[lane]) << (32 * dword)).sum()
    }
}

/// One change by the number of active lanes, which all get the old value.
fn counter(cx: &Lowering<'_>, change: fn(u64, u64) -> u64) -> Lowered {
    let (addressing, destination) = (Addressing::lds_by_m0(cx, 0)?, cx.vector(Role::Dst)?);
    Ok(Op::machine(move |machine| {
        let (lanes, (location, _)) = (machine.wave.exec(), addressing.row(machine.wave, 0, 4).locate(0, 0));
        if lanes == 0 {
            return Ok(());
        }
        Port::open(machine, |port| {
            let tag = Tag::of_wave(Peer::Computed, 0);
            let old = port.update(location, 4, tag, &|old| change(old, lanes.count_ones().into()));
            lanes_of(lanes).for_each(|lane| port.machine.wave[destination][lane] = old as u32);
        })
    }))
}

/// The `src2` forms take their operand from LDS too, a signed number of dwords away. That number is in the
/// instruction, or if its top bit is set, in the top 15 bits of each address.
fn within_lds(cx: &Lowering<'_>) -> Lowered {
    let (addresses, offset) = (cx.vector(Role::Addr)?, cx.field(Modifier::Offset));
    let (change, len) = (update::change(cx, true)?, update::width(cx) as usize);
    Ok(Op::machine(move |machine| {
        Port::open(machine, |port| {
            let mut operands = [[0; 8]; 2 * ROW_LANES];
            let target = |port: &Port<'_, '_>, lane: usize| match port.machine.wave[addresses][lane] {
                packed if offset >> 15 != 0 => (Field(0, 17).get(packed), packed as i32 >> 17),
                address => (address, (offset << 17) as i32 >> 17),
            };
            let (lanes, tag) = (lanes_of(port.machine.wave.exec()), |lane| Tag::of_lane(lane as u8, Peer::Copy));
            for lane in lanes.clone() {
                let (address, dwords) = target(port, lane);
                let source = Location::Lds(address.wrapping_add_signed(4 * dwords).into());
                port.read(source, &mut operands[lane][..len], tag(lane));
            }
            for lane in lanes {
                let (location, data) = (Location::Lds(target(port, lane).0.into()), u64::from_le_bytes(operands[lane]));
                port.update(location, len, tag(lane), &|old| change(old, [data, 0]));
            }
        })
    }))
}
