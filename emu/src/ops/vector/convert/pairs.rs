//! Conversions of two sources into the two halves of a register.

use half::{bf16, f16};
use wavetank_isa::Role;

use super::between;
use super::integers::{normalise, truncate};
use crate::float::{Environment, Narrow, Rounding};
use crate::lower::Lowering;
use crate::ops::Lowered;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::inputs::Input;
use crate::ops::vector::lane::{Denormals, Kind, Operation, unary};
use crate::ops::vector::steps::Steps;
use crate::ops::vector::{evaluate, join_halves, rounded};

pub(super) fn lower(cx: &Lowering<'_>, name: &str) -> Option<Lowered> {
    let env = environment::<f16>(cx).with_rounding(Rounding::NearestEven);
    let element = match name {
        "cvt_pk_f16_f32" => between::<f32, f16>(env),
        "cvt_pk_bf16_f32" => between::<f32, bf16>(environment::<bf16>(cx).with_rounding(Rounding::NearestEven)),
        "cvt_pk_rtz_f16_f32" => toward_zero(env),
        "cvt_pk_i16_f32" => truncate::<f32, i16>(),
        "cvt_pk_u16_f32" => truncate::<f32, u16>(),
        "cvt_pk_norm_i16_f32" => normalise::<f32, i16>(),
        "cvt_pk_norm_u16_f32" => normalise::<f32, u16>(),
        "cvt_pk_norm_i16_f16" => normalise::<f16, i16>(),
        "cvt_pk_norm_u16_f16" => normalise::<f16, u16>(),
        // It is no plain copy on gfx1201 (AMD's rocjitsu), and LLVM only uses it where that makes no difference.
        "pack_b32_f16" => unary(move |x: f16| env.pass(x)).with_denormals(Denormals::InputsByMode),
        _ => return None,
    };
    Some(pair(cx, element))
}

fn pair(cx: &Lowering<'_>, element: Operation) -> Lowered {
    let mut steps = Steps::new(cx);
    let mut convert = |source| evaluate(&mut steps, cx, &element, |_, kind| Input::of(cx, source, kind));
    let (low, high) = (convert(Role::Src0)?, convert(Role::Src1)?);
    let both = steps.map(&[low, high], join_halves());
    steps.write(cx, Role::Dst, both, Kind::B32)?;
    Ok(steps.finish())
}

/// The host rounds to nearest, and steps back if that went outwards.
fn toward_zero(env: Environment) -> Operation {
    rounded::unary(
        env,
        #[inline(always)]
        |x: f32| {
            let nearest = f16::from_single(x);
            f16::from_word(nearest.to_word() - u32::from(nearest.to_single().abs() > x.abs()))
        },
        |env, x| env.with_rounding(Rounding::TowardZero).convert(x),
    )
}
