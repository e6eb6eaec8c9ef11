//! The vector ALU. An operation is one expression over a lane; the code around it, which all operations share, owns
//! EXEC, modifiers, DPP, SDWA, halves, packing, dual issue and float modes.

mod across_lanes;
mod compare;
mod convert;
mod dot;
mod dpp;
mod float;
mod float_modes;
mod formulas;
mod inputs;
mod integer;
mod lane;
mod moves;
mod outputs;
mod places;
pub(crate) mod rare;
mod rounded;
mod steps;
mod translate;
mod wide;

pub(crate) use compare::{holds, predicate};
use inputs::Input;
pub(crate) use integer::{leading_sign_bits, leading_zeros, trailing_zeros};
pub(crate) use lane::Lane;
use lane::{Kind, Operation, binary};
use steps::Steps;
pub(crate) use steps::{LaneOp, Step};
use wavetank_isa::Role;

use super::{Lowered, Op};
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::Vreg;

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    if let Some([x, y]) = cx.inst.halves() {
        return dual([&cx.of_half(&x), &cx.of_half(&y)]);
    }
    if let Some(operation) = define(cx, cx.name) {
        return plain(cx, operation);
    }
    if let Some(operation) = element_name(cx.name).and_then(|name| define(cx, &name)) {
        return packed(cx, operation);
    }
    match cx.name {
        "v_nop" | "v_pipeflush" | "v_clrexcp" => Ok(Op::Nothing),
        "v_illegal" => Err(Stop::illegal("the wave ran v_illegal")),
        _ => [moves::lower, across_lanes::lower, integer::lower_wide, float::lower_mixed, convert::lower]
            .iter()
            .find_map(|lower| lower(cx))
            .unwrap_or_else(|| Err(cx.unsupported())),
    }
}

/// The expression of an operation, or of one element of a packed one.
fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    let tables = [integer::define, compare::define, float::define, convert::define, dot::define];
    Some(Operation { formula: formulas::of(cx, name), ..tables.iter().find_map(|define| define(cx, name))? })
}

/// The operation that a packed one does to each element.
fn element_name(packed: &str) -> Option<String> {
    Some(match packed.strip_prefix("v_pk_")? {
        name @ ("add_u16" | "add_i16" | "sub_u16" | "sub_i16") => format!("v_{}", name.replace('_', "_nc_")),
        "mov_b32" => return None,
        name => format!("v_{name}"),
    })
}

/// Fetches the inputs, applies the expression, and finishes a float result.
fn evaluate(
    steps: &mut Steps,
    cx: &Lowering<'_>,
    operation: &Operation,
    input: impl Fn(Role, Kind) -> Result<Input, Stop>,
) -> Result<Vreg, Stop> {
    let signature = operation.signature;
    let third = if signature.accumulates { Role::Dst } else { Role::Src2 };
    let mut inputs = [Vreg::default(); 3];
    for ((value, role), kind) in inputs.iter_mut().zip([Role::Src0, Role::Src1, third]).zip(signature.inputs) {
        if kind != Kind::Absent {
            let fetched = steps.fetch(cx, input(role, kind)?)?;
            *value = float_modes::prepare_input(steps, cx, fetched, kind, signature.denormals);
        }
    }
    if signature.inputs[3] != Kind::Absent {
        steps.fetch_vcc();
    }
    let value = steps.apply(operation, &inputs);
    Ok(float_modes::finish_result(steps, cx, value, signature.outputs[0], signature.denormals))
}

fn plain(cx: &Lowering<'_>, operation: Operation) -> Lowered {
    let mut steps = Steps::new(cx);
    let value = evaluate(&mut steps, cx, &operation, |role, kind| Input::of(cx, role, kind))?;
    for kind in operation.signature.outputs {
        steps.write(cx, Role::Dst, value, kind)?;
    }
    Ok(steps.finish())
}

fn packed(cx: &Lowering<'_>, operation: Operation) -> Lowered {
    let mut steps = Steps::new(cx);
    let mut element = |high| evaluate(&mut steps, cx, &operation, |role, kind| Input::packed(cx, role, kind, high));
    let (low, high) = (element(false)?, element(true)?);
    let destination = cx.vector(Role::Dst)?;
    if operation.signature.outputs[0].bits() == 16 {
        let both = steps.map(&[low, high], join_halves());
        steps.merge(both, Kind::B32, destination);
    } else {
        steps.merge(low, Kind::B32, destination);
        steps.merge(high, Kind::B32, destination + 1);
    }
    Ok(steps.finish())
}

fn join_halves() -> Operation {
    binary(|low: u32, high: u32| low | high << 16).compiled_as(formulas::dwords(|[low, high, _]| low | high << 16))
}

/// Both instructions of a pair read their sources before either writes.
fn dual(halves: [&Lowering<'_>; 2]) -> Lowered {
    let mut steps = Steps::new(halves[0]);
    let mut results = Vec::new();
    for cx in halves {
        let operation = define(cx, cx.name).ok_or_else(|| cx.unsupported())?;
        let value = evaluate(&mut steps, cx, &operation, |role, kind| Input::of(cx, role, kind))?;
        results.push((cx, value, operation.signature.outputs[0]));
    }
    for (cx, value, kind) in results {
        steps.write(cx, Role::Dst, value, kind)?;
    }
    Ok(steps.finish())
}

/// A scalar float instruction is the vector operation of the same name, with scalar operands.
pub(super) fn lower_as_scalar(cx: &Lowering<'_>) -> Option<Lowered> {
    match define(cx, &cx.name.replacen("s_", "v_", 1)) {
        Some(operation) => Some(plain(cx, operation)),
        None => convert::lower(cx),
    }
}
