//! Multiply-add in f32, on operands and results that may each have 16 bits. A 16-bit result is rounded twice, as the
//! guides have it and LLVM assumes.

use half::{bf16, f16};
use wavetank_isa::{Family, Modifier, OperandType, Role, Value};

use super::arithmetic::{fused, unfused};
use crate::finding::Stop;
use crate::float::Float;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Field, Vreg};
use crate::ops::Lowered;
use crate::ops::vector::convert::between;
use crate::ops::vector::float_modes::{environment, finish_result, prepare_input};
use crate::ops::vector::inputs::Input;
use crate::ops::vector::lane::{Denormals, Kind, Lane};
use crate::ops::vector::outputs::Rest;
use crate::ops::vector::steps::Steps;

pub(in crate::ops::vector) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    Some(match cx.name.strip_prefix("v_fma_mix").or_else(|| cx.name.strip_prefix("v_mad_mix"))? {
        "_f32" => mix::<f16>(cx, None),
        "lo_f16" => mix::<f16>(cx, Some(Field::half(false))),
        "hi_f16" => mix::<f16>(cx, Some(Field::half(true))),
        "_f32_bf16" => mix::<bf16>(cx, None),
        "lo_bf16" => mix::<bf16>(cx, Some(Field::half(false))),
        "hi_bf16" => mix::<bf16>(cx, Some(Field::half(true))),
        _ => return None,
    })
}

/// The result is an f32, unless it goes to a `half` of the destination.
fn mix<T: Float + Lane>(cx: &Lowering<'_>, half: Option<Field>) -> Lowered {
    let env = environment::<f32>(cx);
    // The CDNA guides call theirs `mad` too, but say that they are fused.
    let is_fused = cx.name.starts_with("v_fma") || cx.target.family() != Family::Gfx900;
    let operation = if is_fused { fused::<f32>(env) } else { unfused::<f32>(env) };
    let rule = operation.signature.denormals;

    let mut steps = Steps::new(cx);
    let mut inputs = [Vreg::default(); 3];
    for (index, role) in [Role::Src0, Role::Src1, Role::Src2].into_iter().enumerate() {
        let is_narrow = cx.field(Modifier::OpSelHi) >> index & 1 != 0;
        inputs[index] =
            if is_narrow { widened::<T>(&mut steps, cx, role)? } else { single(&mut steps, cx, role, rule)? };
    }
    let sum = steps.map(&inputs, operation);
    if let Some(field) = half {
        let narrowed = steps.map(&[sum], between::<f32, T>(environment::<T>(cx)));
        let result = finish_result(&mut steps, cx, narrowed, T::KIND, Denormals::ByMode);
        steps.write_field(result, field, Rest::Kept, cx.vector(Role::Dst)?);
    } else {
        let result = finish_result(&mut steps, cx, sum, Kind::F32, rule);
        steps.merge(result, Kind::F32, cx.vector(Role::Dst)?);
    }
    Ok(steps.finish())
}

fn widened<T: Float + Lane>(steps: &mut Steps, cx: &Lowering<'_>, role: Role) -> Result<Vreg, Stop> {
    let fetched = steps.fetch(cx, Input::of(cx, role, T::KIND)?)?;
    let flushed = prepare_input(steps, cx, fetched, T::KIND, Denormals::ByMode);
    Ok(steps.map(&[flushed], between::<T, f32>(environment::<f32>(cx))))
}

fn single(steps: &mut Steps, cx: &Lowering<'_>, role: Role, rule: Denormals) -> Result<Vreg, Stop> {
    let fetched = match cx.inst.operand(role) {
        // The operand's type has 16 bits, but an inline constant is of the type that is read.
        Some(mut operand) if matches!(operand.value, Value::Inline(_)) => {
            operand.ty = OperandType::F32;
            let constant = f32::from_raw(operand.constant().unwrap_or(0));
            let constant = constant.with_sign((constant.is_negative() && !operand.abs) != operand.neg);
            steps.broadcast(Scalar::constant(constant.to_raw()), Kind::F32, 0)
        }
        _ => steps.fetch(cx, Input::of(cx, role, Kind::F32)?)?,
    };
    Ok(prepare_input(steps, cx, fetched, Kind::F32, rule))
}
