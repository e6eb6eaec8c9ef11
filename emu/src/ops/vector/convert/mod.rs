//! Conversions that have a float on at least one side.

mod blocks;
mod integers;
mod pairs;
mod small;

use half::{bf16, f16};

use super::float_modes::{environment, mode_of};
use super::lane::{Denormals, Lane, Operation, unary};
use super::rounded;
use crate::float::{Environment, Float, Narrow};
use crate::lower::Lowering;
use crate::ops::Lowered;

/// The conversions of one value.
pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    Some(match name.strip_prefix("v_cvt_")? {
        "f16_f32" => between::<f32, f16>(environment::<f16>(cx)),
        "f32_f16" | "hi_f32_f16" => between::<f16, f32>(environment::<f32>(cx)),
        "f64_f32" => between::<f32, f64>(environment::<f64>(cx)),
        // The guides do not say which rounding mode this takes. LLVM sets that of f64.
        "f32_f64" => between::<f64, f32>(environment::<f32>(cx).with_rounding(mode_of::<f64>(cx).rounding)),
        "f32_bf16" => unary(bf16::to_single).with_denormals(Denormals::Keep),
        conversion => return integers::define(cx, conversion),
    })
}

/// Those of several values, or into a part of a register.
pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    let name = cx.name.get(2..)?;
    pairs::lower(cx, name).or_else(|| {
        let conversion = small::Conversion::parse(cx, name)?;
        Some(if conversion.count > 2 { blocks::lower(cx, conversion) } else { small::lower(cx, conversion) })
    })
}

/// Not for f64 to 16 bits, which the host would round twice.
pub(super) fn between<S: Float + Lane, T: Float + Lane>(env: Environment) -> Operation {
    rounded::unary(
        env,
        #[inline(always)]
        |x: S| T::from_double(x.to_double()),
        Environment::convert,
    )
}
