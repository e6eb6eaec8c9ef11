//! Interpolation, parameter loads and export.

use super::builder::Builder;
use super::vector::{self, SOURCES};
use super::{Accepts, Arg, Slot, Width};
use crate::bits::{Field, bit, bits};
use crate::table::Flag;
use crate::{Generation, Role};

/// An attribute is its channel, then its number.
const ATTRIBUTE: Field = bits(8, 8);
pub(super) const LONG_ATTRIBUTE: Field = bits(38, 2).then(32, 6);

pub(super) fn vintrp(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let row = b.row;
    b.operand(Slot::vector(Role::Dst, &row.results[0], bits(18, 8)));
    match row.sources[0].word {
        "slot" => _ = b.immediate("slot", bits(0, 8)),
        _ => b.operand(Slot::vector(Role::Src0, &row.sources[0], bits(0, 8))),
    }
    b.immediate("attr", ATTRIBUTE);
    b.form.suffix = if b.has(Flag::Single) { "" } else { "_e32" };
    vec![b]
}

pub(super) fn vinterp(b: Builder<'_>) -> Vec<Builder<'_>> {
    let row = b.row;
    let form = |&halves: &bool| {
        let mut b = b.clone();
        let half = |is_16_bit, at| if halves && is_16_bit { bit(at) } else { Field::NONE };
        let result = &row.results[0];
        b.operand(Slot { half: half(result.is_16_bit(), 14), ..Slot::vector(Role::Dst, result, bits(0, 8)) });
        for (index, (spec, role)) in (0..).zip(row.sources.iter().zip(SOURCES)) {
            let slot = Slot::source(role, spec, bits(32 + 9 * index, 9), Accepts::VGPR);
            b.operand(Slot { neg: bit(61 + index), half: half(spec.is_16_bit(), 11 + index), ..slot });
        }
        b.modifier("clamp", bit(15));
        if b.has(Flag::OpSel) {
            b.modifier("op_sel", bits(11, 4)).listing(0b1111, 0b1111);
        }
        b.modifier("wait_exp", bits(8, 3)).always_printed();
        b
    };
    vector::spellings(&b).iter().map(form).collect()
}

pub(super) fn lds_direct(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    b.operand(Slot::vector(Role::Dst, &b.row.results[0], bits(0, 8)));
    if b.row.source("attr").is_some() {
        b.immediate("attr", ATTRIBUTE);
    }
    if b.generation == Generation::Gfx11 {
        b.modifier("wait_vdst", bits(16, 4)).always_printed();
    } else {
        b.modifier("wait_va_vdst", bits(16, 4)).always_printed();
        b.modifier("wait_vm_vsrc", bit(23)).always_printed();
    }
    vec![b]
}

pub(super) fn export(b: Builder<'_>) -> Vec<Builder<'_>> {
    let can_compress = b.generation <= Generation::Gfx10;
    let form = |compressed: bool| {
        let mut b = b.clone();
        b.immediate("target", bits(4, 6));
        let enables = 1 + u8::from(compressed);
        for (index, role) in (0..4 / enables).zip([Role::Src0, Role::Src1, Role::Src2, Role::Src3]) {
            let slot = Slot::vector(role, &b.row.sources[1], bits(32 + 8 * index, 8));
            b.operand(Slot { width: Width::Enabled(bits(index * enables, enables)), ..slot });
            b.form.args.extend(compressed.then_some(Arg::Repeat(index)));
        }
        b.modifier("done", bit(11));
        if can_compress {
            b.require(bit(10), compressed);
            b.modifier("compr", bit(10));
            b.modifier("vm", bit(12));
        } else {
            b.modifier("row_en", bit(13));
        }
        b
    };
    [false, true].into_iter().filter(|&compressed| can_compress || !compressed).map(form).collect()
}
