//! The scalar unit: arithmetic, control flow, barriers and hardware registers.

mod alu;
mod barrier;
mod control;
mod formulas;
mod state;

pub(crate) use barrier::meet_workgroup;
pub(crate) use control::sleeps;
pub(super) use formulas::formula;
pub(crate) use formulas::{Flow, branch_label, can_pass, flow};

use super::{Lowered, vector};
use crate::lower::Lowering;

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let is_float = cx.name.contains("_f16") || cx.name.contains("_f32");
    let lowered = if is_float {
        vector::lower_as_scalar(cx)
    } else {
        [alu::lower, control::lower, barrier::lower, state::lower].iter().find_map(|lower| lower(cx))
    };
    lowered.unwrap_or_else(|| Err(cx.unsupported()))
}
