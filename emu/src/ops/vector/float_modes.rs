//! What MODE and the output modifiers do to float operands and results.
//!
//! A result is rounded to its format, then flushed, then scaled by `omod`, then clamped. That order and the edge cases
//! are those that AMD's rocjitsu reports from gfx1030, gfx1100 and gfx1201.

use half::{bf16, f16};
use wavetank_isa::{Class, Family, Generation, Modifier};

use super::lane::{Denormals, Kind, Lane, Operation, unary};
use super::steps::Steps;
use super::{formulas, rounded};
use crate::float::{Environment, Float, Format, Overflow, Rounding};
use crate::lower::Lowering;
use crate::machine::{Field, FloatMode, Mode, Vreg};

/// How an instruction rounds results of this type.
pub(super) fn environment<T: Float>(cx: &Lowering<'_>) -> Environment {
    let mode = mode_of::<T>(cx);
    let can_saturate = T::FORMAT == Format::F16 || (T::FORMAT == Format::BF16 && cx.target.family() == Family::Gfx1250);
    Environment {
        rounding: if cx.inst.is(Class::Trans) { Rounding::NearestEven } else { mode.rounding },
        overflow: if can_saturate && saturates(cx) { Overflow::Saturate } else { Overflow::ToInfinity },
        flushes_results: mode.flushes_results || output_scale::<T>(cx).is_some(),
        quiets: is_set_or_gone(cx, Mode::IEEE),
    }
}

pub(super) fn mode_of<T: Float>(cx: &Lowering<'_>) -> FloatMode {
    match T::FORMAT {
        Format::F32 => cx.mode.single(),
        Format::BF16 => FloatMode { flushes_inputs: false, flushes_results: false, ..cx.mode.half_and_double() },
        _ => cx.mode.half_and_double(),
    }
}

pub(super) fn saturates(cx: &Lowering<'_>) -> bool {
    cx.mode.get(Mode::FP16_OVERFLOW) != 0
}

/// gfx12 has no IEEE or DX10_CLAMP bit, and behaves as if they were set.
fn is_set_or_gone(cx: &Lowering<'_>, bit: Field) -> bool {
    cx.target.generation() >= Generation::Gfx12 || cx.mode.get(bit) != 0
}

pub(super) fn prepare_input(steps: &mut Steps, cx: &Lowering<'_>, value: Vreg, kind: Kind, rule: Denormals) -> Vreg {
    let flush = match kind {
        Kind::F16 => input_flush::<f16>(cx, rule),
        Kind::Bf16 => input_flush::<bf16>(cx, rule),
        Kind::F32 => input_flush::<f32>(cx, rule),
        Kind::F64 => input_flush::<f64>(cx, rule),
        _ => None,
    };
    flush.map_or(value, |flush| steps.map(&[value], flush))
}

pub(super) fn finish_result(steps: &mut Steps, cx: &Lowering<'_>, value: Vreg, kind: Kind, rule: Denormals) -> Vreg {
    let stages = match kind {
        Kind::F16 => result_stages::<f16>(cx, rule),
        Kind::Bf16 => result_stages::<bf16>(cx, rule),
        Kind::F32 => result_stages::<f32>(cx, rule),
        Kind::F64 => result_stages::<f64>(cx, rule),
        _ => return value,
    };
    stages.into_iter().flatten().fold(value, |value, stage| steps.map(&[value], stage))
}

fn input_flush<T: Float + Lane>(cx: &Lowering<'_>, rule: Denormals) -> Option<Operation> {
    let by_mode = matches!(rule, Denormals::ByMode | Denormals::InputsByMode) && mode_of::<T>(cx).flushes_inputs;
    (by_mode || rule == Denormals::Flush).then(flush::<T>)
}

fn flush<T: Float + Lane>() -> Operation {
    let formula = (T::FORMAT == Format::F32).then(|| formulas::dwords(|[x, ..]| formulas::flushed(x)));
    Operation { formula, ..unary(T::flushed) }
}

fn result_stages<T: Float + Lane>(cx: &Lowering<'_>, rule: Denormals) -> [Option<Operation>; 3] {
    let by_mode = matches!(rule, Denormals::ByMode | Denormals::ResultByMode) && mode_of::<T>(cx).flushes_results;
    [
        (by_mode || rule == Denormals::Flush).then(flush::<T>),
        output_scale::<T>(cx).map(|by| scale::<T>(environment::<T>(cx), by)),
        cx.flag(Modifier::Clamp).then(|| clamp::<T>(is_set_or_gone(cx, Mode::DX10_CLAMP))),
    ]
}

/// The power of two that `omod` scales by. Before gfx12 it is ignored in IEEE mode and where denormals are kept.
fn output_scale<T: Float>(cx: &Lowering<'_>) -> Option<i32> {
    let by = [None, Some(1), Some(2), Some(-1)][cx.field(Modifier::Omod) as usize & 3]?;
    let allowed = cx.target.generation() >= Generation::Gfx12
        || (cx.mode.get(Mode::IEEE) == 0 && mode_of::<T>(cx).flushes_results);
    (allowed && !cx.name.starts_with("v_cvt_pk")).then_some(by)
}

/// Zeros and denormals become +0, but a value that underflows here keeps its sign.
fn scale<T: Float + Lane>(env: Environment, by: i32) -> Operation {
    rounded::unary(
        Environment { quiets: false, ..env },
        #[inline(always)]
        move |x: T| if x.exponent_field() == 0 { T::ZERO } else { x.host_mul(T::power_of_two(by)).flushed() },
        move |env, x| if x.exponent_field() == 0 { T::ZERO } else { env.scale(x, by) },
    )
}

fn clamp<T: Float + Lane>(zeroes_nan: bool) -> Operation {
    unary(
        #[inline(always)]
        move |x: T| {
            let at_most_one = T::from_raw(x.magnitude().min(T::ONE.to_raw()));
            let (is_zeroed, kept) = if x.is_nan() { (zeroes_nan, x) } else { (x.is_negative(), at_most_one) };
            if is_zeroed { T::ZERO } else { kept }
        },
    )
}
