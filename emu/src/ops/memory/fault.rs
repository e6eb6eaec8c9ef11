//! Says what is wrong with an access.

use wavetank_isa::Family;

use super::port::{Span, scratch_limit};
use crate::Kind;
use crate::finding::Stop;
use crate::machine::{Dispatch, Machine};
use crate::observer::{AccessKind, Space};

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Outside,
    ReadOnly,
    /// Of an atomic.
    Misaligned,
    /// An atomic of 8 bytes, whose halves are not next to each other there.
    WideInScratch,
    HostMemory,
}

/// Further than this from a region, an address was hardly meant for it.
const NEAR: u64 = 1 << 32;

pub(super) fn explain(machine: &Machine<'_>, fault: Fault, kind: AccessKind, span: Span) -> Stop {
    let noun = match kind {
        AccessKind::Load => "load",
        AccessKind::Store { .. } => "store",
        AccessKind::Atomic { .. } => "atomic",
    };
    let access = format!("the {noun} of {}", bytes(span.len as u64));
    let address = span.address;
    let bounds = |problem: &str| Stop::new(Kind::Bounds, format!("{access} {problem}"));
    match (fault, span.space) {
        (Fault::HostMemory, _) => Stop::new(Kind::Unsupported, "the host has no memory left for the wave's scratch"),
        (Fault::WideInScratch, _) => bounds("is in scratch, which has only atomics of 4 bytes"),
        (Fault::Misaligned, Space::Global) => bounds(&format!("at {address:#x} is not aligned to its size")),
        (Fault::Misaligned, Space::Lds { .. }) => bounds(&format!("at LDS+{address:#x} is not aligned to its size")),
        (Fault::Misaligned, Space::Scratch { .. }) => bounds("in scratch is not aligned to its size"),
        (_, Space::Scratch { .. }) => outside_scratch(machine.dispatch, span, bounds),
        (Fault::Outside, _) if is_other_scratch(machine.dispatch, address) => {
            Stop::unsupported("an access to the scratch of another cluster or workgroup")
        }
        _ => match machine.memory.nearest(address) {
            Some(region) if !region.is_modelled() && region.distance(address) < NEAR => {
                Stop::unsupported(region.name())
            }
            _ => bounds(&format!("at {address:#x} {}", place_in_memory(machine, span))),
        },
    }
}

fn is_other_scratch(dispatch: &Dispatch, address: u64) -> bool {
    let offset = Dispatch::scratch_offset(address);
    dispatch.target.family() == Family::Gfx1250 && offset.is_some_and(|offset| offset < scratch_limit(dispatch))
}

fn outside_scratch(dispatch: &Dispatch, span: Span, bounds: impl Fn(&str) -> Stop) -> Stop {
    let (address, pitch) = (span.address as i64, 4 * dispatch.target.wave_size().lanes() as i64);
    let (offset, size) = (address.div_euclid(pitch) * 4 + address.rem_euclid(4), dispatch.scratch_bytes);
    if offset < 0 {
        return bounds(&format!("starts {} before the lane's scratch", bytes(offset.unsigned_abs())));
    }
    let excess = bytes((offset as u64 + span.len as u64).saturating_sub(size.into()).max(1));
    bounds(&format!("at offset {offset} reaches {excess} past the end of the lane's scratch, which has {size}"))
        .with_help("a kernel with a dynamic stack can be given more with --stack")
}

fn place_in_memory(machine: &Machine<'_>, Span { address, len, .. }: Span) -> String {
    let nearest = machine.memory.nearest(address);
    let distance = nearest.map_or(u64::MAX, |region| region.distance(address));
    match nearest {
        _ if (address as i64).unsigned_abs() < distance.min(NEAR) => "goes through a null pointer".to_owned(),
        Some(region) if distance < NEAR => {
            let (name, end) = (region.name(), address + len as u64);
            if address < region.address() {
                format!("starts {} before {name}", bytes(distance))
            } else if end > region.end() {
                let size = region.end() - region.address();
                format!("reaches {} past the end of {name}, which has {size}", bytes(end - region.end()))
            } else {
                format!("changes {name}, which is read-only")
            }
        }
        _ => "is far from every buffer".to_owned(),
    }
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}
