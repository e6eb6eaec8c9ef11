//! Conversions between floats and integers. Those to an integer saturate, and most give 0 for a NaN.

use half::f16;

use crate::float::elementary::INTEGER_SHIFTER;
use crate::float::{Float, Number, Rounding};
use crate::lower::Lowering;
use crate::machine::Field;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{Lane, Operation, rare, unary};
use crate::ops::vector::rounded;

pub(super) fn define(cx: &Lowering<'_>, conversion: &str) -> Option<Operation> {
    let byte = |index: u32| unary(move |x: u32| f32::from((x >> (8 * index)) as u8));
    Some(match conversion {
        "f16_i16" => to_float::<i16, f16>(cx),
        "f16_u16" => to_float::<u16, f16>(cx),
        "f32_i32" => to_float::<i32, f32>(cx),
        "f32_u32" => to_float::<u32, f32>(cx),
        "f64_i32" => unary(|x: i32| f64::from(x)),
        "f64_u32" => unary(|x: u32| f64::from(x)),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(1),
        "f32_ubyte2" => byte(2),
        "f32_ubyte3" => byte(3),
        "off_f32_i4" => rare::unary(|x: i32| (x << 28 >> 28) as f32 / 16.0),

        "i16_f16" => truncate::<f16, i16>(),
        "u16_f16" => truncate::<f16, u16>(),
        "i32_f32" => truncate::<f32, i32>(),
        "u32_f32" => truncate::<f32, u32>(),
        "i32_f64" => truncate::<f64, i32>(),
        "u32_f64" => truncate::<f64, u32>(),
        "floor_i32_f32" => floor_of_sum(0.0),
        "nearest_i32_f32" => floor_of_sum(0.5),
        "norm_i16_f16" => normalise::<f16, i16>(),
        "norm_u16_f16" => normalise::<f16, u16>(),
        "pk_u8_f32" => insert_byte(cx),
        "pkaccum_u8_f32" => insert_byte(cx).accumulating(),
        _ => return None,
    })
}

pub(super) trait Integer: Lane + Into<i64> + Into<f64> {
    const RANGE: [Self; 2];
}

impl Integer for i16 {
    const RANGE: [Self; 2] = [Self::MIN, Self::MAX];
}

impl Integer for u16 {
    const RANGE: [Self; 2] = [Self::MIN, Self::MAX];
}

impl Integer for i32 {
    const RANGE: [Self; 2] = [Self::MIN, Self::MAX];
}

impl Integer for u32 {
    const RANGE: [Self; 2] = [Self::MIN, Self::MAX];
}

fn to_float<I: Integer, T: Float + Lane>(cx: &Lowering<'_>) -> Operation {
    rounded::unary(
        environment::<T>(cx),
        #[inline(always)]
        |x: I| T::from_double(x.into()),
        |env, x| env.round(Number::from(Into::<i64>::into(x))),
    )
}

/// The nearest integer in range. Unlike `as`, this vectorises.
#[inline(always)]
fn nearest<I: Integer>(x: f64) -> I {
    let bounded = if x.is_nan() { 0.0 } else { x.clamp(I::RANGE[0].into(), I::RANGE[1].into()) };
    I::from_dwords((bounded + INTEGER_SHIFTER).to_bits() as u32, 0)
}

pub(super) fn truncate<T: Float + Lane, I: Integer>() -> Operation {
    unary(
        #[inline(always)]
        |x: T| nearest::<I>(x.to_double().trunc()),
    )
}

/// The largest integer stands for 1, and its negation for -1.
pub(super) fn normalise<T: Float + Lane, I: Integer>() -> Operation {
    rare::unary(|x: T| nearest::<I>(x.to_double().clamp(-1.0, 1.0) * Into::<f64>::into(I::RANGE[1])))
}

/// A NaN saturates by its sign, as AMD's rocjitsu found on gfx1201.
fn floor_of_sum(offset: f64) -> Operation {
    unary(
        #[inline(always)]
        move |x: f32| {
            let x = if x.is_nan() { f32::INFINITY.copysign(x) } else { x };
            nearest::<i32>((f64::from(x) + offset).floor())
        },
    )
}

/// This one rounds as MODE says, as AMD's rocjitsu found on gfx1201.
fn insert_byte(cx: &Lowering<'_>) -> Operation {
    let round: fn(f32) -> f32 = match cx.mode.single().rounding {
        Rounding::NearestEven => f32::round_ties_even,
        Rounding::Up => f32::ceil,
        Rounding::Down | Rounding::TowardZero => f32::trunc,
    };
    rare::ternary(move |x: f32, index: u32, bytes: u32| Field(8 * (index & 3), 8).set(bytes, (round(x) as u8).into()))
}
