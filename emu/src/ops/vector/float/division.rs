//! The three helpers of a correctly rounded division, which scale it away from denormals and back, and mend its
//! special cases. The guides' pseudocode does not give right quotients. These rules fit the gfx1200 dumps of
//! amdgpu-sim, and the limits are those that AMD's rocjitsu reports from gfx1100 and gfx1201.

use crate::float::{Environment, Float, Format, Number};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::{environment, mode_of};
use crate::ops::vector::lane::{self, Denormals, Lane, Operation};
use crate::ops::vector::rounded::{quaternary, ternary};

pub(super) fn define<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<T>(cx);
    Some(match operation {
        "div_scale" if const { T::FORMAT.bits() > 16 } => lane::ternary(
            #[inline(always)]
            move |value: T, denominator: T, numerator: T| prescale(env, value, denominator, numerator),
        ),
        "div_fmas" if const { T::FORMAT.bits() > 16 } => quaternary(
            env,
            |a: T, b: T, c: T, scales: bool| if scales { T::UNKNOWN } else { a.host_fma(b, c) },
            |env, a, b, c, scales| {
                let direction = if c.exponent_field() > T::FORMAT.bias { 1 } else { -1 };
                env.scaled_fma(a, b, c, if scales { direction * Limits::of::<T>().scale } else { 0 })
            },
        )
        .with_denormals(Denormals::ResultByMode),
        "div_fixup" | "div_fixup_legacy" => {
            // The quotient is not flushed.
            let flushes = mode_of::<T>(cx).flushes_inputs;
            let read = move |x: T| if flushes { x.flushed() } else { x };
            ternary(env, fix_ordinary::<T>, move |env, q, d, n| fix_up(env, q, read(d), read(n)))
                .with_denormals(Denormals::Keep)
        }
        _ => return None,
    })
}

/// Exponents, and differences of them.
struct Limits {
    scale: i32,
    /// A quotient from here on is near overflow, and its reciprocal near underflow.
    extreme_quotient: i32,
    tiny_numerator: i32,
}

impl Limits {
    #[inline(always)]
    const fn of<T: Float>() -> Self {
        match T::FORMAT.bits() {
            64 => Self { scale: 128, extreme_quotient: 768, tiny_numerator: 53 },
            _ => Self { scale: 64, extreme_quotient: 96, tiny_numerator: 24 },
        }
    }
}

/// Scales the numerator or the denominator, whichever `value` is, and says whether the quotient changes by that.
#[inline(always)]
fn prescale<T: Float>(env: Environment, value: T, denominator: T, numerator: T) -> (T, bool) {
    let Limits { scale, extreme_quotient, tiny_numerator } = Limits::of::<T>();
    let (above, below) = (numerator.exponent_field(), denominator.exponent_field());
    let (large, small) = (above - below >= extreme_quotient, above - below <= -extreme_quotient);
    let huge_denominator = below >= 2 * T::FORMAT.bias - 1;
    let (by_above, by_below) = match (large, small, huge_denominator) {
        (true, ..) => (0, scale),
        (_, true, true) => (0, -scale),
        (_, false, true) => (-scale, -scale),
        (_, true, false) => (scale, 0),
        _ if (below == 0) | (above <= tiny_numerator) => (scale, scale),
        _ => (0, 0),
    };
    let by = if value.to_raw() == denominator.to_raw() { by_below } else { by_above };
    let scaled = if value.is_nan() { env.pass(value) } else { value.host_mul(T::power_of_two(by)) };
    let invalid = T::from_raw(T::FORMAT.exponent_mask()).quieted().with_sign(true);
    (if (numerator.magnitude() == 0) | (denominator.magnitude() == 0) { invalid } else { scaled }, large | small)
}

/// Unknown unless there is nothing to mend but the sign.
#[inline(always)]
fn fix_ordinary<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let ordinary = denominator.is_normal() & numerator.is_normal() & !vanishes(denominator, numerator);
    let signed = quotient.with_sign(denominator.is_negative() != numerator.is_negative());
    if ordinary & !quotient.is_infinite() { signed } else { T::UNKNOWN }
}

#[inline(always)]
fn vanishes<T: Float>(denominator: T, numerator: T) -> bool {
    let limit = T::FORMAT.bias + T::FORMAT.fraction_bits as i32;
    T::FORMAT != Format::F16 && denominator.exponent_field() - numerator.exponent_field() > limit
}

fn fix_up<T: Float>(env: Environment, quotient: T, denominator: T, numerator: T) -> T {
    if let Some(nan) = Environment::IEEE.first_nan([numerator, denominator]) {
        return nan;
    }
    let negative = denominator.is_negative() != numerator.is_negative();
    let is_infinite = denominator.magnitude() == 0 || numerator.is_infinite();
    let is_zero = numerator.magnitude() == 0 || denominator.is_infinite();
    let out_of_range = |exponent| env.round(Number::from(if negative { -1 } else { 1 }).scaled(exponent));
    match (is_infinite, is_zero) {
        (true, true) => env.round(Number::INVALID),
        (true, false) => env.round(Number::Infinite { negative }),
        (false, true) => T::ZERO.with_sign(negative),
        _ if vanishes(denominator, numerator) => out_of_range(i32::MIN),
        _ if quotient.is_infinite() || quotient.is_nan() => out_of_range(i32::MAX),
        _ => quotient.with_sign(negative),
    }
}
