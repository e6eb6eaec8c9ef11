//! VOP3P: packed and mixed-precision arithmetic, dot products and matrices.

use super::builder::Builder;
use super::vector::{self, Variant};
use super::{Accepts, Slot, Width};
use crate::bits::{Field, bit, bits};
use crate::table::{Flag, Format, Layout};
use crate::target::Feature;
use crate::{Role, source};

const OP_SEL_HI: Field = bits(59, 2).then(14, 1);
const CBSZ: Field = bits(8, 3);
const BLGP: Field = bits(61, 3);
const A_FORMAT: Field = bits(11, 3);

pub(super) fn plain(b: Builder<'_>) -> Vec<Builder<'_>> {
    let form = |variant| {
        let mut b = b.clone();
        operands(&mut b, variant, 0);
        if b.has(Flag::Mfma) {
            mfma_modifiers(&mut b, 0);
        } else {
            modifiers(&mut b, 0);
        }
        if b.has(Flag::MatrixScale) {
            b.fill(bits(50, 9), source::FIRST_VECTOR);
        }
        b.form.suffix = if variant == Variant::Plain { "" } else { "_e64_dpp" };
        vector::dpp(&mut b, variant, bits(32, 9));
        b
    };
    Variant::of_long(&b).into_iter().map(form).collect()
}

/// A matrix instruction behind a prefix that loads its scales.
pub(super) fn scaled(mut b: Builder<'_>, opcode: u16) -> Vec<Builder<'_>> {
    let row = b.row;
    b.require_opcode(Layout::of(Format::Vop3p, b.target).expect("VOP3P"), opcode, 64);
    b.form.words = 4;
    operands(&mut b, Variant::Plain, 64);
    for (spec, (role, at)) in row.sources[3..].iter().zip([(Role::Scale0, 32), (Role::Scale1, 41)]) {
        b.operand(Slot::source(role, spec, bits(at, 9), spec.accepts.unwrap_or(Accepts::SOURCE)));
    }
    if b.has(Flag::Mfma) {
        b.modifier("op_sel", bits(11, 2)).listing(0b111, 0b11);
        b.modifier("op_sel_hi", bits(59, 2)).listing(0b111, 0b11).always_printed();
        b.fill(bit(64 + 11), true);
        mfma_modifiers(&mut b, 64);
    } else {
        b.fill(bits(50, 9), source::FIRST_VECTOR);
        modifiers(&mut b, 64);
    }
    vec![b]
}

fn operands(b: &mut Builder<'_>, variant: Variant, at: u8) {
    let row = b.row;
    let is_mfma = b.has(Flag::Mfma);
    // On gfx908 an MFMA accumulates in AGPRs alone. Later, one bit moves both the result and the addend.
    let accumulator = |b: &Builder<'_>, slot: Slot| match (is_mfma, b.target.has(Feature::UnifiedRegisters)) {
        (false, _) => slot,
        (true, true) => slot.or_agpr(bit(at + 15)),
        (true, false) => Slot { accepts: slot.accepts - Accepts::VGPR, ..slot },
    };
    for spec in &row.results {
        b.operand(accumulator(b, vector::destination(spec, bits(at, 8))));
    }
    let is_sparse = (is_mfma || b.has(Flag::Swmmac)) && row.results[0].tied;
    for (index, spec) in row.sources.iter().enumerate().take(3) {
        let mut slot = vector::long_source(b, index, spec, variant);
        slot.field = slot.field.moved(at);
        if spec.word == "f8f6f4" {
            let formats = if is_mfma { [CBSZ, BLGP] } else { [A_FORMAT, OP_SEL_HI] };
            slot.width = Width::Matrix { format: formats[index].moved(at), dwords: if is_mfma { 8 } else { 16 } };
            slot.accepts = Accepts::VGPR;
        }
        let index = index as u8;
        b.operand(match index {
            0 | 1 if is_mfma => slot.or_agpr(bit(at + 59 + index)),
            2 if is_sparse => Slot { role: Role::Index, ..slot },
            2 if is_mfma => accumulator(b, slot),
            _ => vector::with_modifiers(slot, (spec.neg, false), [bit(61 + index), bit(8 + index), Field::NONE]),
        });
    }
}

fn mfma_modifiers(b: &mut Builder<'_>, at: u8) {
    b.modifier_if(b.has(Flag::Cbsz), "cbsz", CBSZ.moved(at));
    b.modifier_if(b.has(Flag::Abid), "abid", bits(at + 11, 4));
    if b.has(Flag::Dgemm) && b.is_gfx942_or_950() {
        b.modifier("neg", BLGP).listing(0b111, 0b111);
    } else {
        b.modifier_if(b.has(Flag::Blgp), "blgp", BLGP.moved(at));
    }
}

/// Scales and reuse are in the first two words, and the rest `at` bits on.
fn modifiers(b: &mut Builder<'_>, at: u8) {
    let flags = b.row.flags;
    let sources = (1 << b.row.sources.len().min(3)) - 1;
    b.fill(OP_SEL_HI.moved(at), flags.numbers("unused").next().unwrap_or(7));
    if b.has(Flag::OpSel) {
        b.modifier("op_sel", bits(11, 3)).listing(sources, sources);
    }
    if b.has(Flag::OpSelHi) {
        let default = if b.has(Flag::Mix) { 0 } else { 7 };
        b.modifier("op_sel_hi", OP_SEL_HI).listing(sources, sources).default_to(default);
    }
    for width in flags.numbers("index_key") {
        b.modifier("index_key", bits(11, width));
    }
    b.modifier_if(b.has(Flag::MatrixFormat), "matrix_a_fmt", A_FORMAT.moved(at));
    b.modifier_if(b.has(Flag::MatrixFormat), "matrix_b_fmt", OP_SEL_HI.moved(at));
    if b.has(Flag::MatrixScale) {
        b.modifier("matrix_a_scale", bit(11));
        b.modifier("matrix_b_scale", bit(59));
        b.modifier("matrix_a_scale_fmt", bits(61, 2));
        b.modifier("matrix_b_scale_fmt", bits(8, 2));
    }
    b.modifier_if(b.has(Flag::Reuse), "matrix_a_reuse", bit(13));
    b.modifier_if(b.has(Flag::Reuse), "matrix_b_reuse", bit(14));
    for (flag, name, low) in [(Flag::NegLo, "neg_lo", 61), (Flag::NegHi, "neg_hi", 8)] {
        if b.has(flag) {
            b.modifier(name, bits(at + low, 3)).listing(sources, flags.mask("negates").unwrap_or(sources));
        }
    }
    b.modifier_if(b.has(Flag::Clamp), "clamp", bit(15));
}
