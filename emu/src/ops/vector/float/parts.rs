//! The whole and fractional parts of a value, and its exponent and mantissa.

use crate::float::{Environment, Float, Format};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{self, Lane, Operation, Shareable, rare};
use crate::ops::vector::rounded::{binary, unary};

pub(super) fn define<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<T>(cx);
    Some(match operation {
        "floor" => whole::<T>(env, f64::floor),
        "ceil" => whole::<T>(env, f64::ceil),
        "trunc" => whole::<T>(env, f64::trunc),
        "rndne" => whole::<T>(env, f64::round_ties_even),
        "fract" => unary(
            env,
            #[inline(always)]
            |x: T| below_one(x.host_add(-floor(x))),
            |env, x| below_one(env.add(x, -floor(x))),
        ),
        "ldexp" if T::FORMAT == Format::F16 => ldexp::<T, i16>(env),
        "ldexp" => ldexp::<T, i32>(env),
        "frexp_mant" => unary(env, normal_mantissa::<T>, |env, x| env.scale(x, -frexp_exponent(x))),
        "frexp_exp_i16" => rare::unary(|x: T| frexp_exponent(x) as i16),
        "frexp_exp_i32" => lane::unary(frexp_exponent::<T>),
        _ => return None,
    })
}

fn whole<T: Float + Lane>(env: Environment, round: impl Fn(f64) -> f64 + Copy + Shareable) -> Operation {
    let host = move |x: T| T::from_double(round(x.to_double()));
    let env = Environment { quiets: env.quiets, ..Environment::IEEE };
    unary(env, host, move |env, x| env.first_nan([x]).unwrap_or_else(|| host(x)))
}

#[inline(always)]
fn floor<T: Float>(x: T) -> T {
    T::from_double(x.to_double().floor())
}

#[inline(always)]
fn below_one<T: Float>(fraction: T) -> T {
    T::from_raw(fraction.to_raw() - u64::from(fraction.to_raw() == T::ONE.to_raw()))
}

fn ldexp<T: Float + Lane, E: Lane + Into<i32>>(env: Environment) -> Operation {
    binary(
        env,
        #[inline(always)]
        |x: T, by: E| {
            let by: i32 = by.into();
            let bounded = by.clamp(f64::FORMAT.min_exponent(), f64::FORMAT.bias);
            if by == bounded { T::from_double(x.to_double() * f64::power_of_two(bounded)) } else { T::UNKNOWN }
        },
        |env, x, by| env.scale(x, by.into()),
    )
}

/// Unknown unless `x` is normal or zero.
#[inline(always)]
fn normal_mantissa<T: Float>(x: T) -> T {
    let mantissa = T::from_raw(x.to_raw() & !T::FORMAT.exponent_mask() | T::power_of_two(-1).to_raw());
    let other = if x.magnitude() == 0 { x } else { T::UNKNOWN };
    if x.is_normal() { mantissa } else { other }
}

/// The exponent that goes with a mantissa from 0.5 up to 1, or 0 if there is none.
#[inline(always)]
fn frexp_exponent<T: Float>(x: T) -> i32 {
    let zeros_in_fraction = (x.magnitude().leading_zeros() + T::FORMAT.fraction_bits).saturating_sub(64);
    let exponent = x.exponent_field() + T::FORMAT.min_exponent() - zeros_in_fraction as i32;
    if (x.magnitude() == 0) | (x.magnitude() >= T::FORMAT.exponent_mask()) { 0 } else { exponent }
}
