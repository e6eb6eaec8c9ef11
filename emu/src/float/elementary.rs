//! Elementary functions, from the operations that IEEE 754 rounds in only one way, so that every host agrees.
//!
//! Each is close enough to the true value that rounding it to an f32 is off by at most 0.501 ulp. Where the true value
//! is undefined the result is some NaN.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::{Exact, Float, Number};

/// Adding this to a value below 2^51 rounds it to an integer, which is then in the low bits.
pub(crate) const INTEGER_SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;

/// `1 / (first + step × n)!`, for each `n`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut k) = ([1.0; N], 1.0, 1);
    while k <= first + step * (N - 1) {
        factorial *= k as f64;
        if k >= first && (k - first).is_multiple_of(step) {
            terms[(k - first) / step] = 1.0 / factorial;
        }
        k += 1;
    }
    terms
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = sum * x + coefficients[index];
    }
    sum
}

/// `e^x - 1`, for `|x|` up to 0.35.
#[inline(always)]
fn small_exp_m1(x: f64) -> f64 {
    x * polynomial(x, const { inverse_factorials::<9>(1, 1) })
}

/// `2^x`. A finite `x` gives a finite result, which overflows or vanishes only once it is rounded to an f32.
#[inline(always)]
pub(crate) fn exp2(x: f64) -> f64 {
    let bounded = x.clamp(-200.0, 200.0);
    let shifted = bounded + INTEGER_SHIFTER;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let result = (1.0 + small_exp_m1((bounded - (shifted - INTEGER_SHIFTER)) * LN_2)) * power;
    if x == f64::INFINITY { x } else { result }
}

/// `x` must not be a denormal f64.
#[inline(always)]
pub(crate) fn log2(x: f64) -> f64 {
    // x is 2^exponent times a mantissa between √½ and √2, whose logarithm is 2 atanh((m - 1) / (m + 1)).
    let exponent = (x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0];
    let result = f64::from(exponent) + 2.0 * LOG2_E * ratio * polynomial(ratio * ratio, series);
    let special = if x == 0.0 { f64::NEG_INFINITY } else { x + if x < 0.0 { f64::NAN } else { 0.0 } };
    if (x > 0.0) & (x < f64::INFINITY) { result } else { special }
}

/// `1 / √x` by Newton's method, which is faster than a root and a division. `x` must not be denormal.
#[inline(always)]
pub(crate) fn reciprocal_root(x: f32) -> f32 {
    // Halving the exponent is right to 3.5%, and each step squares the error.
    let mut y = f32::from_bits(0x5f37_5a86_u32.wrapping_sub(x.to_bits() >> 1));
    y *= (x * y).mul_add(-0.5 * y, 1.5);
    y *= (x * y).mul_add(-0.5 * y, 1.5);
    let root = x * y;
    let residual = x.mul_add(y, -root).mul_add(-y, root.mul_add(-y, 1.0));
    let result = residual.mul_add(0.5 * y, y);
    let beyond = if x == f32::INFINITY { 0.0 } else { f32::NAN };
    let special = if x == 0.0 { f32::INFINITY.copysign(x) } else { beyond };
    if (x > 0.0) & (x < f32::INFINITY) { result } else { special }
}

/// The sine of `x` whole turns. Only -0 gives -0.
#[inline(always)]
pub(crate) fn sin_turns(x: f64) -> f64 {
    let turns = x - x.round_ties_even();
    let nearer_zero = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    if x == 0.0 { x } else { quarter_sine(nearer_zero) }
}

#[inline(always)]
pub(crate) fn cos_turns(x: f64) -> f64 {
    quarter_sine(0.25 - (x - x.round_ties_even()).abs())
}

/// The sine of up to a quarter of a turn, either way.
#[inline(always)]
fn quarter_sine(turns: f64) -> f64 {
    let angle = turns * TAU;
    angle * polynomial(-angle * angle, const { inverse_factorials::<8>(1, 2) })
}

pub(crate) fn tanh(x: f64) -> f64 {
    let doubled = 2.0 * x.abs().clamp(0.0, 20.0);
    let exp_m1 = if doubled < 0.35 { small_exp_m1(doubled) } else { exp2(doubled * LOG2_E) - 1.0 };
    (exp_m1 / (exp_m1 + 2.0)).copysign(x)
}

/// The first 1201 bits after the point of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// What is left of 2/π when all but the 53 bits that follow the first `skipped` are cleared.
pub(crate) fn two_over_pi(skipped: u32) -> Number {
    let word = |index: u32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let kept = f64::FORMAT.fraction_bits + 1;
    Number::Finite(Exact { negative: false, significand: window >> (128 - kept), exponent: -((skipped + kept) as i32) })
}
