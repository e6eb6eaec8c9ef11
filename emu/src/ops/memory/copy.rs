//! Copies between memory and LDS, lane by lane: the loads to LDS of gfx9 and gfx10, and gfx1250's asynchronous ones.
//!
//! Every workgroup that a multicast load names must make the same request, so each is served by its own.

use wavetank_isa::Role;

use super::address::{Addresses, Addressing, lanes_where};
use super::format::Formatted;
use super::port::{Part, Port};
use super::registers::{Values, active_rows};
use super::{Name, Width};
use crate::lower::Lowering;
use crate::machine::{Machine, ROW_LANES};
use crate::observer::Peer;
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let name = Name(cx.name);
    if name.has("format") {
        return formatted(cx);
    }
    let width = Width::of(cx)?;
    let memory = Addressing::of(cx, width.bytes)?;
    // Without addresses of their own, lanes have a slot of one dword or four, and narrow values are extended.
    let (lds, lds_bytes) = match cx.has(Role::LdsAddr) {
        true => (Addressing::lds_by_register(cx, Role::LdsAddr)?, width.bytes),
        false => (Addressing::lds_by_m0(cx, if width.bytes > 4 { 16 } else { 4 })?, width.bytes.max(4)),
    };
    let (in_memory, in_lds) = (Part::whole(width.bytes, Peer::Copy), Part::whole(lds_bytes, Peer::Copy));
    let loads = name.has("load");
    Ok(Op::machine(move |machine| {
        Port::open(machine, |port| {
            for (row, lanes) in active_rows(port.machine.wave) {
                let mut memory = memory.row(port.machine.wave, row, width.bytes);
                let (lds, mut values): (_, Values) = (lds.row(port.machine.wave, row, lds_bytes), [0; _]);
                if loads {
                    memory.drop_lanes(lanes & outside_lds(port.machine, &lds));
                    port.read_lanes(&memory, lanes, in_memory, &mut values);
                    values[..ROW_LANES].iter_mut().for_each(|value| *value = width.extend(*value));
                    port.write_lanes(&lds, lanes, in_lds, &values);
                } else {
                    port.read_lanes(&lds, lanes, in_lds, &mut values);
                    port.write_lanes(&memory, lanes, in_memory, &values);
                }
            }
        })
    }))
}

/// A lane with nowhere to put its bytes does not fetch them. Triton masks copies so, whatever their global address.
fn outside_lds(machine: &Machine<'_>, lds: &Addresses) -> u32 {
    lanes_where(|lane| lds.at[lane] as u32 >= machine.dispatch.lds_bytes)
}

fn formatted(cx: &Lowering<'_>) -> Lowered {
    let (source, lds) = (Formatted::of(cx)?, Addressing::lds_by_m0(cx, 4)?);
    Ok(Op::machine(move |machine| {
        let layout = source.layout(machine.wave)?;
        Port::open(machine, |port| {
            for (row, lanes) in active_rows(port.machine.wave) {
                let lds = lds.row(port.machine.wave, row, 4);
                let components = source.load(port, layout, row, lanes & !outside_lds(port.machine, &lds));
                port.write_lanes(&lds, lanes, Part::whole(4, Peer::Computed), &components.map(|[x, ..]| x));
            }
        })
    }))
}
