//! What MODE and the output modifiers do to float operands and results.

use super::lane::{Denormals, Kind, unary};
use super::steps::Steps;
use crate::lower::Lowering;
use crate::machine::Vreg;

pub(super) fn prepare_input(steps: &mut Steps, cx: &Lowering<'_>, value: Vreg, kind: Kind, rule: Denormals) -> Vreg {
    let mode = if kind == Kind::F32 { cx.mode.single() } else { cx.mode.half_and_double() };
    flush(steps, value, kind, rule, mode.flushes_inputs)
}

pub(super) fn finish_result(steps: &mut Steps, cx: &Lowering<'_>, value: Vreg, kind: Kind, rule: Denormals) -> Vreg {
    let mode = if kind == Kind::F32 { cx.mode.single() } else { cx.mode.half_and_double() };
    flush(steps, value, kind, rule, mode.flushes_results)
}

fn flush(steps: &mut Steps, value: Vreg, kind: Kind, rule: Denormals, mode_flushes: bool) -> Vreg {
    let narrow = |exponent: u32, sign: u32| unary(move |x: u32| if x & exponent == 0 { x & sign } else { x });
    let operation = match kind {
        _ if rule == Denormals::Keep || (rule == Denormals::ByMode && !mode_flushes) => return value,
        Kind::F16 => narrow(0x7c00, 0x8000),
        Kind::F32 => narrow(0x7f80_0000, 1 << 31),
        Kind::F64 => unary(|x: u64| if x & 0x7ff << 52 == 0 { x & 1 << 63 } else { x }),
        _ => return value,
    };
    steps.map(&[value], operation)
}
