//! What each operation does. A definition runs once for an instruction, when its block is lowered, and gives an `Op`.

mod formats;
mod matrix;
mod memory;
mod scalar;
mod vector;

pub(crate) use matrix::view::operands as matrix_operands;
pub(crate) use memory::{LdsLoads, Name, Transpose, keeps_other_half, lds_load, only_loads, plain_access};
pub(crate) use scalar::{Flow, branch_label, can_pass, flow, meet_workgroup, sleeps};
pub(crate) use vector::{Step, holds};
use wavetank_isa::{Access, Encoding, RegFile};

use crate::Simd;
use crate::finding::Stop;
use crate::jit::Guest;
use crate::lower::Lowering;
use crate::machine::{Machine, Sreg, Wave};

pub(crate) type Lowered = Result<Op, Stop>;

/// Adds an instruction to a trace. If it cannot, it has written nothing.
pub(crate) type Compile<'a> = Box<dyn FnOnce(&mut Guest<'_>) -> Option<()> + 'a>;

pub(crate) type MachineFn = dyn Fn(&mut Machine<'_>) -> Result<(), Stop> + Send + Sync;

/// An instruction that is ready to run.
pub(crate) enum Op {
    Nothing,
    Lanes(vector::LaneOp),
    Machine(Box<MachineFn>),
}

impl Op {
    /// An operation on the wave's own state.
    pub fn wave(run: impl Fn(&mut Wave) + Send + Sync + 'static) -> Self {
        Self::Lanes(vector::LaneOp::single(run))
    }

    /// An operation that reaches beyond the wave, or can fail.
    pub fn machine(run: impl Fn(&mut Machine<'_>) -> Result<(), Stop> + Send + Sync + 'static) -> Self {
        Self::Machine(Box::new(run))
    }

    /// The same for one that gains from wider instructions. Mark `run` with `#[inline(always)]`. It gets the width
    /// as a constant.
    pub fn vectorised(
        simd: Simd,
        run: impl Fn(&mut Machine<'_>, Simd) -> Result<(), Stop> + Send + Sync + 'static,
    ) -> Self {
        Self::Machine(simd.boxed(run))
    }

    pub fn stop(stop: Stop) -> Self {
        Self::machine(move |_| Err(stop.clone()))
    }

    pub fn then(self, next: Self) -> Self {
        let ops = [self, next];
        Self::machine(move |machine| ops.iter().try_for_each(|op| op.run(machine)))
    }

    #[inline(always)]
    pub fn run(&self, machine: &mut Machine<'_>) -> Result<(), Stop> {
        match self {
            Self::Nothing => {}
            Self::Lanes(op) => op.steps.iter().for_each(|step| step.run(machine.wave)),
            Self::Machine(run) => return run(machine),
        }
        Ok(())
    }
}

pub(crate) fn lower(cx: &Lowering<'_>) -> Lowered {
    use Encoding::*;
    let op = match cx.inst.encoding() {
        Sop1 | Sop2 | Sopc | Sopk | Sopp => scalar::lower(cx),
        Smem => memory::lower_scalar(cx),
        _ if cx.mode.skips_vector_instructions(cx.target) => Ok(Op::Nothing),
        Vop3p => matrix::lower(cx).unwrap_or_else(|| vector::lower(cx)),
        Vop1 | Vop2 | Vopc | Vop3 | Vopd | Vopd3 => vector::lower(cx),
        Ds | Flat | Global | Scratch | Buffer | TypedBuffer => memory::lower(cx),
        _ if cx.name.starts_with("tensor_") => memory::lower(cx),
        _ => Err(cx.unsupported()),
    }?;
    Ok(if cx.needs.zero_flags.take() { Op::wave(update_zero_flags).then(op) } else { op })
}

/// The compiled form of an instruction that does not end its block, if it may have one.
///
/// `op` is what it was lowered to, and `addresses` the lanes of its address operand when it last ran.
pub(crate) fn formula<'a>(cx: &Lowering<'_>, op: &'a Op, addresses: &'a [u32]) -> Option<Compile<'a>> {
    use Encoding::*;
    let is_zero_flag =
        |access: Access| access.operand.reg().is_some_and(|reg| matches!(reg.file(), RegFile::Vccz | RegFile::Execz));
    match (op, cx.inst.encoding()) {
        _ if cx.inst.accesses().any(is_zero_flag) => None,
        (Op::Lanes(op), _) if let Some(formula) = op.formula() => Some(formula),
        (_, Sop1 | Sop2 | Sopc | Sopk) => scalar::formula(cx),
        (_, Smem | Ds | Flat | Global) => memory::formula(cx, addresses),
        _ => None,
    }
}

fn update_zero_flags(wave: &mut Wave) {
    wave[Sreg::VCCZ] = (wave.mask(Sreg::VCC) == 0).into();
    wave[Sreg::EXECZ] = (wave.exec() == 0).into();
}
