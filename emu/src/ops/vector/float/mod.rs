//! Float operations of the vector ALU, which the scalar ALU shares. Conversions are in `convert`.

mod arithmetic;
mod division;
mod extremes;
mod graphics;
mod mixed;
mod parts;
#[cfg(test)]
mod tests;
mod transcendental;

use half::{bf16, f16};
pub(super) use mixed::lower as lower_mixed;

use super::lane::{Lane, Operation};
use crate::float::Float;
use crate::lower::Lowering;

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    // `v_s_rcp_f32` and its like only differ in where their operands are.
    let (operation, ty) = name.strip_prefix("v_s_").or_else(|| name.strip_prefix("v_"))?.rsplit_once('_')?;
    match ty {
        "bf16" => common::<bf16>(cx, operation),
        "f16" => standard::<f16>(cx, operation),
        "f32" => transcendental::define_single(cx, operation)
            .or_else(|| standard::<f32>(cx, operation))
            .or_else(|| graphics::define(cx, operation)),
        "f64" => transcendental::define_double(cx, operation).or_else(|| standard::<f64>(cx, operation)),
        _ => None,
    }
}

/// The operations that all four types have.
fn common<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    [arithmetic::define::<T>, extremes::define::<T>, transcendental::define::<T>]
        .iter()
        .find_map(|define| define(cx, operation))
}

/// Those of the types of IEEE 754.
fn standard<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    [common::<T>, parts::define::<T>, division::define::<T>].iter().find_map(|define| define(cx, operation))
}
