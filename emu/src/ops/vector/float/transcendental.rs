//! Reciprocals, roots, exponentials, logarithms and sines. The hardware's are not correctly rounded, and their bits
//! are not published for most targets. These are within 0.501 ulp of the true value, and share its special cases.

use crate::float::{Environment, Float, Format, Number, Rounding, elementary};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{Denormals, Lane, Operation, Shareable, rare};
use crate::ops::vector::rounded::unary;

const ONE_ULP: &str = "1 ulp";
const SINE_BOUND: &str = "6 ulp in the dumps; the guides give no bound";
const NO_BOUND: &str = "the guide gives no bound";

/// Any function of any type. Those that kernels seldom use go one lane at a time.
pub(super) fn define<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<T>(cx);
    let slowly = |function: fn(f64) -> f64| rare::unary(move |x: T| finish(env, x, function(x.to_double())));
    let (defined, bound) = match operation {
        "rcp" if const { T::FORMAT.bits() != 32 } => (quickly::<T>(env, |x| 1.0 / x), ONE_ULP),
        "sqrt" if const { T::FORMAT.bits() != 32 } => (quickly::<T>(env, f64::sqrt), ONE_ULP),
        "rsq" if const { T::FORMAT.bits() != 32 } => (quickly::<T>(env, |x| 1.0 / x.sqrt()), ONE_ULP),
        "exp" if const { T::FORMAT.bits() == 16 } => (quickly::<T>(env, elementary::exp2), ONE_ULP),
        "log" if const { T::FORMAT.bits() == 16 } => (quickly::<T>(env, elementary::log2), ONE_ULP),
        "sin" if const { T::FORMAT.bits() == 32 } => (quickly::<T>(env, elementary::sin_turns), SINE_BOUND),
        "cos" if const { T::FORMAT.bits() == 32 } => (quickly::<T>(env, elementary::cos_turns), SINE_BOUND),
        "sin" => (slowly(elementary::sin_turns), SINE_BOUND),
        "cos" => (slowly(elementary::cos_turns), SINE_BOUND),
        "tanh" => (slowly(elementary::tanh), NO_BOUND),
        _ => return None,
    };
    cx.approximate(match T::FORMAT {
        Format::F64 => "2^29 ulp",
        Format::F16 if bound == SINE_BOUND => NO_BOUND,
        Format::BF16 => NO_BOUND,
        _ => bound,
    });
    Some(defined)
}

fn quickly<T: Float + Lane>(env: Environment, function: impl Fn(f64) -> f64 + Copy + Shareable) -> Operation {
    unary(
        env,
        #[inline(always)]
        move |x: T| T::nearest_to(function(x.to_double())),
        move |env, x| finish(env, x, function(x.to_double())),
    )
}

/// The f32 functions that never have denormals.
pub(super) fn define_single(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<f32>(cx);
    let defined = match operation {
        "rcp" | "rcp_iflag" => flushing(env, |x| (1.0 / x).flushed()),
        "sqrt" => flushing(env, f32::sqrt),
        "rsq" => flushing(env, elementary::reciprocal_root),
        "exp" | "exp_legacy" => flushing(
            env,
            #[inline(always)]
            |x| (elementary::exp2(x.into()) as f32).flushed(),
        ),
        "log" | "log_legacy" => flushing(
            env,
            #[inline(always)]
            |x| elementary::log2(x.into()) as f32,
        ),
        _ => return None,
    };
    cx.approximate(if operation.ends_with("legacy") { NO_BOUND } else { ONE_ULP });
    Some(defined)
}

pub(super) fn define_double(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<f64>(cx).with_rounding(Rounding::TowardZero);
    (operation == "trig_preop").then(|| rare::binary(move |x: f64, segment: u32| trig_preop(env, x, segment)))
}

fn flushing(env: Environment, function: impl Fn(f32) -> f32 + Copy + Shareable) -> Operation {
    unary(
        env,
        #[inline(always)]
        move |x: f32| function(x.flushed()),
        move |env, x| finish(env, x, function(x.flushed()).into()),
    )
    .with_denormals(Denormals::Keep)
}

fn finish<T: Float>(env: Environment, x: T, result: f64) -> T {
    env.first_nan([x]).unwrap_or_else(|| env.round(if result.is_nan() { Number::INVALID } else { result.decode() }))
}

/// 53 bits of 2/π, for reducing the argument `x`. Those whose product with it is a whole number of turns are skipped,
/// and for the largest arguments the result is scaled up so that it stays normal.
fn trig_preop(env: Environment, x: f64, segment: u32) -> f64 {
    let skipped = 53 * (segment & 31) + (x.exponent_field() - 1077).max(0) as u32;
    env.round(elementary::two_over_pi(skipped).scaled(if x.exponent_field() >= 1968 { 128 } else { 0 }))
}
