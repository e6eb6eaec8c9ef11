//! Which adder each target uses for each type, and how far it is known.

use wavetank_isa::{Family, Modifier};

use super::adders::{Cdna1, Cdna2, Cdna3, FusedDouble, FusedSingle, Rdna3, Rdna4, Saturating, Wide};
use super::element::Codec;
use super::halves::{self, Product};
use super::layout::Unit;
use super::stages::Stages;
use super::types::{Type, Types};
use crate::float::Format;
use crate::lower::Lowering;
use crate::machine::Mode;
use crate::ops::Op;

/// The bound for a result whose adder is unpublished. Those that are known err by less.
fn unpublished_bound(result: Format) -> &'static str {
    match result {
        Format::F32 => "2^-19 of |C| + sum |A B|, if the unpublished adder is as precise as the known ones",
        _ => "8 ulp of |C| + sum |A B|, if the unpublished adder is as precise as the known ones",
    }
}

/// Whether an input of this format has its denormals flushed. `is_factor` tells A and B from C.
pub(super) fn flushes(cx: &Lowering<'_>, types: &Types, format: Format, is_factor: bool) -> bool {
    let single = types.factors[0] == Type::Float(Format::F32);
    match cx.target.family() {
        Family::Gfx908 | Family::Gfx90a if single => cx.mode.single().flushes_inputs,
        Family::Gfx942 | Family::Gfx950 if single => cx.mode.single().flushes_inputs && is_factor,
        Family::Gfx90a => true,
        Family::Gfx1100 | Family::Gfx1151 => format != Format::F16,
        _ => false,
    }
}

/// Whether a result that overflows becomes the largest one.
pub(super) fn saturates(cx: &Lowering<'_>, types: &Types) -> bool {
    let by_mode = matches!(cx.target.family(), Family::Gfx942 | Family::Gfx950 | Family::Gfx1250)
        && cx.mode.get(Mode::FP16_OVERFLOW) != 0;
    match types.factors[0] {
        Type::Integer(_) => by_mode || cx.flag(Modifier::Clamp),
        Type::Float(format) => by_mode && format.bits() < 32,
    }
}

pub(super) fn multiply(cx: &Lowering<'_>, types: &Types, stages: &mut Stages) {
    let family = cx.target.family();
    match (types.factors[0], types.sums[1]) {
        (Type::Float(Format::F64), _) => stages.multiply(FusedDouble),
        (Type::Float(Format::F32), _) => {
            if family == Family::Gfx1250 {
                cx.approximate("2^-21 of |C| + sum |A B|, since the order of the additions is unpublished");
            }
            stages.multiply(FusedSingle { flushes: family < Family::Gfx942 && cx.mode.single().flushes_results });
        }
        (Type::Float(factor), Type::Float(result)) => {
            let is_unpublished = matches!(family, Family::Gfx950 | Family::Gfx1151 | Family::Gfx1250);
            if is_unpublished || (family == Family::Gfx942 && stages.plan.geometry.sparse) {
                cx.approximate(unpublished_bound(result));
            }
            match stages.plan.geometry.unit {
                Unit::Mfma => multiply_on_cdna(cx, factor, saturates(cx, types), stages),
                unit => multiply_on_rdna(cx, unit, factor, result, stages),
            }
        }
        _ => multiply_integers(cx, stages),
    }
}

fn multiply_on_cdna(cx: &Lowering<'_>, factor: Format, saturates: bool, stages: &mut Stages) {
    let geometry = stages.plan.geometry;
    let per_lane = geometry.factor(0).items();
    let cdna3 = Cdna3 { result: Codec::new(Format::F32).saturating(saturates) };
    match (cx.target.family(), per_lane) {
        (Family::Gfx908, 2) => stages.multiply::<2>(Cdna1),
        (Family::Gfx908, _) => stages.multiply::<4>(Cdna1),
        (Family::Gfx90a, 2) => stages.multiply::<2>(Cdna2),
        (Family::Gfx90a, _) => stages.multiply::<4>(Cdna2),
        // Shapes that are new in gfx950 have more of A in a lane. The others are taken to add as they did before.
        _ if per_lane * geometry.factor_bits[0] > 64 => stages.multiply::<16>(Wide),
        _ if factor.bits() == 8 => stages.multiply::<16>(cdna3),
        _ if factor == Format::XF32 || geometry.depth() == 4 => stages.multiply::<4>(cdna3),
        _ => stages.multiply::<8>(cdna3),
    }
}

fn multiply_on_rdna(cx: &Lowering<'_>, unit: Unit, factor: Format, result: Format, stages: &mut Stages) {
    let fp16_overflow = cx.mode.get(Mode::FP16_OVERFLOW) != 0;
    match unit {
        Unit::Rdna3 => stages.multiply(Rdna3::new(result, fp16_overflow)),
        Unit::Rdna4 if factor.bits() == 8 => stages.multiply::<8>(Rdna4::<4>::new(result, fp16_overflow)),
        Unit::Rdna4 => stages.multiply::<4>(Rdna4::<2>::new(result, fp16_overflow)),
        _ => stages.multiply::<16>(Wide),
    }
}

/// Puts the twin of the adder that `multiply` has chosen before it, if it has one.
pub(super) fn with_shortcut(cx: &Lowering<'_>, product: Product, general: Op) -> Op {
    let geometry = product.plan.geometry;
    match (geometry.unit, cx.target.family(), geometry.factor(0).items()) {
        (Unit::Rdna3, ..) => product.before(halves::Rdna3, general),
        (Unit::Rdna4, ..) => product.before(halves::Rdna4, general),
        (Unit::Mfma, Family::Gfx90a, 4) => product.before(halves::Cdna2, general),
        (Unit::Mfma, Family::Gfx942 | Family::Gfx950, 4) if geometry.depth() >= 8 => {
            product.before::<8, _>(halves::Cdna3, general)
        }
        _ => general,
    }
}

fn multiply_integers(cx: &Lowering<'_>, stages: &mut Stages) {
    let geometry = stages.plan.geometry;
    // RDNA saturates on the way, and not only at the end.
    let products_between_clamps = match geometry.unit {
        Unit::Rdna3 => Some(16 / geometry.factor_bits[0]),
        Unit::Rdna4 => Some(geometry.depth() / 2),
        _ => None,
    };
    match products_between_clamps.filter(|_| cx.flag(Modifier::Clamp)) {
        Some(2) => stages.multiply::<2>(Saturating),
        Some(4) => stages.multiply::<4>(Saturating),
        Some(8) => stages.multiply::<8>(Saturating),
        Some(_) => stages.multiply::<16>(Saturating),
        None if geometry.depth() < 16 => stages.multiply::<4>(Wide),
        None => stages.multiply::<16>(Wide),
    }
}
