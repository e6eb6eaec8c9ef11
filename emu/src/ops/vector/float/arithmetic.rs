//! Sums and products.

use crate::float::{Environment, Float, Format, Rounding};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{Denormals, Lane, Operation};
use crate::ops::vector::rounded::{binary, ternary};

pub(super) fn define<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<T>(cx);
    let env = if T::FORMAT == Format::BF16 { env.with_rounding(Rounding::NearestEven) } else { env };
    Some(match operation {
        "add" => binary(env, T::host_add, Environment::add),
        // A NaN that is subtracted changes sign too, as on gfx1200.
        "sub" => binary(env, |a: T, b: T| a.host_add(-b), |env, a, b| env.add(a, -b)),
        "subrev" => binary(env, |a: T, b: T| b.host_add(-a), |env, a, b| env.add(b, -a)),
        "mul" => binary(env, T::host_mul, Environment::mul),
        "fma" | "fmaak" | "fmamk" => fused::<T>(env),
        "fmac" => fused::<T>(env).accumulating(),
        "mad" | "madak" | "madmk" => unfused::<T>(env),
        "mac" => unfused::<T>(env).accumulating(),
        // In f16, "legacy" is only about the other half of the destination.
        "fma_legacy" if T::FORMAT == Format::F16 => fused::<T>(env),
        "mad_legacy" if T::FORMAT == Format::F16 => unfused::<T>(env),
        _ => return None,
    })
}

pub(super) fn fused<T: Float + Lane>(env: Environment) -> Operation {
    ternary(env, T::host_fma, Environment::fma)
}

/// Rounds the product too, and never has denormals.
pub(super) fn unfused<T: Float + Lane>(env: Environment) -> Operation {
    ternary(
        Environment { flushes_results: true, ..env },
        #[inline(always)]
        |a: T, b: T, c: T| {
            let product = a.host_mul(b);
            if product.is_doubtful() { T::UNKNOWN } else { product.flushed().host_add(c) }
        },
        |env, a, b, c| env.add(env.mul(a, b), c),
    )
    .with_denormals(Denormals::Flush)
}
