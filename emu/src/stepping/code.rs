//! The blocks of a run, with what the debugger must know of each instruction.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetank_isa::{Access, Class, Encoding, Inst, Reg, RegFile};

use super::{MatrixOperand, Probe};
use crate::check::ledger::{Issue, Marks, Passage};
use crate::finding::Stop;
use crate::launch::loaded::Loaded;
use crate::lower::{self, Context, Key, Lowering, Needs, Program, first_agpr};
use crate::machine::runner::Runner;
use crate::machine::{Dispatch, Mode, Vreg, Wave};
use crate::ops::{self, Op};
use crate::{Simd, jit};

/// Code that runs under ever new modes must not fill the host's memory.
const MAX_BLOCKS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    None,
    Call,
    /// A return, or a long branch.
    Indirect,
}

pub struct Instruction {
    pub address: u64,
    /// With its VGPRs in their true banks. None if there is no instruction at the address.
    pub inst: Option<Inst>,
    pub(super) next: u64,
    /// Its block, and its index there.
    lowered: (Arc<lower::Block>, usize),
    pub(super) context: Context,
    pub(super) marks: Option<Marks>,
    pub(super) transfer: Transfer,
    pub(super) may_write_global: bool,
    /// Which set of checkers has seen it, and by what number.
    pub(super) checked_as: Cell<(u64, usize)>,
    operands: OnceCell<Vec<Used>>,
}

/// An operand of an instruction, or of one half of a pair.
pub(super) struct Used {
    pub half: usize,
    pub access: Access,
    /// Where VGPR indexing is on, the register that it leads to.
    pub register: Option<Reg>,
}

impl Instruction {
    pub(super) fn op(&self) -> &Op {
        &self.lowered.0.ops[self.lowered.1]
    }

    /// Whether it reads or writes memory of any kind.
    pub fn accesses_memory(&self) -> bool {
        self.inst.as_ref().is_some_and(|inst| !inst.is(Class::Salu) && !inst.is(Class::Valu))
    }

    pub fn may_write_global(&self) -> bool {
        self.may_write_global
    }

    pub fn may_write_memory(&self) -> bool {
        self.inst.as_ref().is_some_and(|inst| self.accesses_memory() && !ops::only_loads(inst))
    }

    pub(super) fn operands(&self, dispatch: &Dispatch) -> &[Used] {
        self.operands.get_or_init(|| {
            let (needs, mut operands) = (Needs::default(), Vec::new());
            let parts = self.inst.iter().flat_map(|inst| inst.halves().map_or_else(|| vec![inst.clone()], Vec::from));
            for (half, part) in parts.enumerate() {
                let cx = Lowering::new(&part, self.address, self.context, dispatch, Simd::default(), &needs);
                let indexed = |access: &Access, register: Reg| {
                    let place = cx.vector(access.role?).ok().filter(|_| self.context.indexing != 0)?;
                    let file = if register.file() == RegFile::Agpr { first_agpr(dispatch) } else { Vreg::V0 };
                    Reg::new(register.file(), place.0 - file.0, register.dwords()).ok()
                };
                operands.extend(part.accesses().map(|access| {
                    let register = access.operand.reg().map(|register| indexed(&access, register).unwrap_or(register));
                    Used { half, access, register }
                }));
            }
            operands
        })
    }
}

pub(super) struct Block {
    pub lowered: Arc<lower::Block>,
    /// At least one.
    pub instructions: Vec<Instruction>,
    pub passage: Passage,
    /// It ends with no call, return, barrier or change of a hardware register.
    pub is_plain: bool,
    /// A bit for each instruction that may write global memory.
    pub stores: u128,
    /// Which run asked, and a bit for each instruction that its probe wants to see.
    wanted: Cell<(u64, u128)>,
}

impl Block {
    fn new(lowered: Arc<lower::Block>, dispatch: &Dispatch) -> Self {
        let instruction = |index: usize| {
            let inst = lowered.insts.get(index).map(|(_, inst)| inst);
            Instruction {
                address: lowered.address(index),
                inst: inst.cloned(),
                next: lowered.address(index + 1),
                lowered: (lowered.clone(), index),
                context: lowered.context(),
                marks: inst.and_then(Marks::of),
                transfer: inst.map_or(Transfer::None, transfer),
                may_write_global: inst.is_some_and(may_write_global),
                checked_as: Cell::default(),
                operands: OnceCell::new(),
            }
        };
        let instructions: Vec<_> = (0..lowered.ops.len()).map(instruction).collect();
        let marks = instructions.iter().zip(1..).filter_map(|(instruction, step)| {
            let issue = Issue { address: instruction.address, mode: instruction.context.mode, step };
            Some((instruction.marks.clone()?, issue))
        });
        Self {
            passage: Passage::new(marks.collect(), dispatch.target),
            is_plain: jit::can_pass(&lowered, dispatch),
            stores: bits(&instructions, Instruction::may_write_global),
            wanted: Cell::default(),
            instructions,
            lowered,
        }
    }

    /// A bit for each instruction that the probe of a run wants to see.
    #[inline]
    pub fn wanted(&self, probe: &dyn Probe<'_>, serial: u64) -> u128 {
        if self.wanted.get().0 != serial {
            self.wanted.set((serial, bits(&self.instructions, |instruction| probe.wants(instruction))));
        }
        self.wanted.get().1
    }
}

#[cold]
fn bits(instructions: &[Instruction], is_set: impl Fn(&Instruction) -> bool) -> u128 {
    instructions.iter().rfold(0, |bits, instruction| bits << 1 | u128::from(is_set(instruction)))
}

pub(super) struct Code<'a> {
    pub program: Program<'a>,
    pub runner: Runner,
    /// Those that a wave has entered.
    pub blocks: FxHashMap<Key, Rc<Block>>,
}

impl<'a> Code<'a> {
    pub fn new(Loaded { dispatch, memory, settings, .. }: &'a Loaded<'a>) -> Self {
        let program = Program::new(dispatch, memory, settings.simd);
        Self {
            runner: Runner::new(&program, settings.engine, settings.max_steps),
            program,
            blocks: FxHashMap::default(),
        }
    }

    pub fn decode(&self, address: u64, mode: Mode) -> Result<Inst, Stop> {
        self.program.decode(address, mode)
    }

    /// The block that a wave enters next.
    pub fn block(&mut self, wave: &Wave) -> Rc<Block> {
        if self.blocks.len() >= MAX_BLOCKS {
            self.blocks.clear();
        }
        let (program, key) = (&self.program, self.program.key_of(wave));
        self.blocks.entry(key).or_insert_with(|| Rc::new(Block::new(program.block(key), program.dispatch))).clone()
    }

    pub fn matrices(&self, inst: &Inst) -> Option<Vec<MatrixOperand>> {
        let (needs, dispatch) = (Needs::default(), self.program.dispatch);
        ops::matrix_operands(&Lowering::new(inst, 0, Context::default(), dispatch, Simd::default(), &needs))
    }
}

fn transfer(inst: &Inst) -> Transfer {
    match inst.operation() {
        _ if inst.is(Class::Call) => Transfer::Call,
        "s_set_pc_i64" => Transfer::Indirect,
        _ => Transfer::None,
    }
}

/// Errs towards yes, since a write that is missed could not be undone.
fn may_write_global(inst: &Inst) -> bool {
    !(inst.is(Class::Salu) || inst.is(Class::Valu) || inst.encoding() == Encoding::Ds || ops::only_loads(inst))
}
