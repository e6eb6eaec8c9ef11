//! Flat, global and scratch memory.

use super::builder::{Builder, CacheBits};
use super::{Accepts, Slot};
use crate::bits::{Field, bit, bits};
use crate::table::{Flag, Spec};
use crate::{Encoding, Family, Generation, Role, source};

struct Fields {
    segment: Field,
    result: Field,
    address: Field,
    data: Field,
    base: Field,
    offset_bits: u8,
    cache: CacheBits,
}

fn fields(generation: Generation) -> Fields {
    let old = Fields {
        segment: bits(14, 2),
        result: bits(56, 8),
        address: bits(32, 8),
        data: bits(40, 8),
        base: bits(48, 7),
        offset_bits: 13,
        cache: CacheBits { glc: 16, slc: 17, dlc: 12, scc: 25 },
    };
    match generation {
        Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
            Fields { segment: Field::NONE, offset_bits: 1, ..old }
        }
        Generation::Gfx9 => old,
        Generation::Gfx10 => Fields { offset_bits: 12, ..old },
        Generation::Gfx11 => {
            Fields { segment: bits(16, 2), cache: CacheBits { glc: 14, slc: 15, dlc: 13, scc: 0 }, ..old }
        }
        Generation::Gfx12 => Fields {
            segment: bits(24, 2),
            result: bits(32, 8),
            address: bits(64, 8),
            data: bits(55, 8),
            base: bits(0, 7),
            offset_bits: 24,
            ..old
        },
    }
}

/// Which of a vector address and a scalar base are given.
#[derive(Clone, Copy)]
struct Mode {
    address: bool,
    base: bool,
}

fn modes(b: &Builder<'_>) -> Vec<Mode> {
    let row = b.row;
    let address = row.source("addr").is_some();
    let (vector_only, both) = (Mode { address, base: false }, Mode { address, base: true });
    match b.form.encoding {
        Encoding::Scratch => {
            let has_both = b.generation >= Generation::Gfx11 || b.is_gfx942_or_950();
            let has_neither = has_both
                || b.target.family() == Family::Gfx1030
                || (b.generation == Generation::Gfx10 && b.has(Flag::Lds));
            let modes = [vector_only, Mode { address: false, base: true }].into_iter();
            modes
                .chain(has_both.then_some(both))
                .chain(has_neither.then_some(Mode { address: false, base: false }))
                .collect()
        }
        _ if row.source("base").is_some() => vec![both],
        _ if row.results.is_empty() && row.sources.is_empty() => vec![vector_only],
        Encoding::Flat if !b.is_gfx1250() => vec![vector_only],
        _ => vec![vector_only, both],
    }
}

pub(super) fn forms(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let at = fields(b.generation);
    let segment = [Encoding::Flat, Encoding::Scratch, Encoding::Global].iter().position(|&e| e == b.form.encoding);
    b.require(at.segment, segment.unwrap_or(0) as u32);
    if matches!(b.generation, Generation::Gfx9 | Generation::Gfx10) && !b.is_gfx942_or_950() {
        b.require(bit(13), b.has(Flag::Lds));
    }
    let mut forms = Vec::new();
    for mode in modes(&b) {
        for (mut b, returns) in b.clone().by_return(at.cache.glc) {
            require_mode(&mut b, &at, mode);
            operands(&mut b, &at, mode, returns);
            modifiers(&mut b, &at, mode);
            forms.push(b);
        }
    }
    forms
}

fn require_mode(b: &mut Builder<'_>, at: &Fields, mode: Mode) {
    let is_scratch = b.form.encoding == Encoding::Scratch;
    let no_base = match b.generation {
        Generation::Gfx10 if is_scratch && !mode.address => 0x7f,
        Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => source::null(b.target),
        _ if b.form.encoding == Encoding::Flat => 0,
        _ => 0x7f,
    };
    match (mode.base, b.form.encoding == Encoding::Flat && !b.is_gfx1250()) {
        (true, _) => {}
        (false, true) => b.fill(at.base, no_base),
        (false, false) => b.require(at.base, no_base),
    }
    let has_address = match b.generation {
        Generation::Gfx12 => bit(49),
        Generation::Gfx11 => bit(55),
        _ if b.is_gfx942_or_950() => bit(13),
        _ => Field::NONE,
    };
    if is_scratch && has_address.exists() {
        b.require(has_address, mode.address);
    }
}

fn operands(b: &mut Builder<'_>, at: &Fields, mode: Mode, returns: bool) {
    let row = b.row;
    let (agpr, is_scratch) = (b.agpr_bit(55), b.form.encoding == Encoding::Scratch);
    for spec in row.results.iter().filter(|_| returns) {
        b.operand(Slot::vector(Role::Dst, spec, at.result).or_agpr(agpr));
    }
    for (index, spec) in row.sources.iter().enumerate() {
        match spec.word {
            "addr" if !mode.address => b.off(),
            "addr" => b.operand(Slot::vector(Role::Addr, spec, at.address).dwords(if mode.base || is_scratch {
                1
            } else {
                2
            })),
            "lds_addr" if index == 0 => b.operand(Slot::vector(Role::LdsAddr, spec, at.result)),
            "lds_addr" => b.operand(Slot { bank: Some(1), ..Slot::vector(Role::LdsAddr, spec, at.data) }),
            "base" => {}
            _ => b.operand(Slot::vector(Role::Data0, spec, at.data).or_agpr(agpr)),
        }
    }
    if mode.base {
        let moves_data = b.form.slots.iter().any(|slot| matches!(slot.role, Role::Dst | Role::Data0));
        let is_plain_global = b.form.encoding == Encoding::Global && mode.address && moves_data;
        let (accepts, dwords) = if is_scratch {
            // On gfx10, `null` in this field selects the vector address.
            let refused = if b.generation == Generation::Gfx10 { Accepts::NULL } else { Accepts::empty() };
            (Accepts::SCALAR - Accepts::EXEC_HI - refused, 1)
        } else if is_plain_global {
            (Accepts::SGPR, 2)
        } else {
            (Accepts::SGPR | Accepts::EXEC, 2)
        };
        b.operand(Slot::source(Role::Base, &Spec::parse("b32"), at.base, accepts).dwords(dwords));
    } else if b.form.encoding != Encoding::Flat && !b.form.args.is_empty() {
        b.off();
    }
}

fn modifiers(b: &mut Builder<'_>, at: &Fields, mode: Mode) {
    let generation = b.generation;
    if generation == Generation::Gfx12 && !b.form.args.is_empty() {
        b.modifier("offset", bits(72, at.offset_bits)).signed();
    } else if generation < Generation::Gfx12 && b.form.encoding == Encoding::Flat {
        b.modifier("offset", bits(0, at.offset_bits - 1));
    } else if generation < Generation::Gfx12 {
        b.modifier("offset", bits(0, at.offset_bits)).signed();
    }
    let can_scale = mode.address && (mode.base || b.form.encoding == Encoding::Scratch);
    b.modifier_if(b.is_gfx1250() && can_scale, "scale_offset", bit(48));
    b.cache_policy(&at.cache);
    b.modifier_if(b.has(Flag::Lds), "lds", bit(13));
}
