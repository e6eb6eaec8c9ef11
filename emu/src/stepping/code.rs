//! Instructions that are lowered to run one at a time. Blocks end where a run's do, since turns end only there.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavetank_isa::{Access, Class, Encoding, Inst, Modifier, Reg, RegFile, Role};

use super::MatrixOperand;
use crate::Simd;
use crate::check::ledger::Marks;
use crate::finding::Stop;
use crate::launch::loaded::Loaded;
use crate::lower::{Context, Lowering, Needs, Program, first_agpr};
use crate::machine::{Dispatch, Mode, Vreg, Wave};
use crate::ops::{self, Op};

const MAX_BLOCK_INSTRUCTIONS: usize = u128::BITS as usize;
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
    pub(super) op: Op,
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
    /// Whether it reads or writes memory of any kind.
    pub fn accesses_memory(&self) -> bool {
        self.inst.as_ref().is_some_and(|inst| !inst.is(Class::Salu) && !inst.is(Class::Valu))
    }

    pub fn may_write_global(&self) -> bool {
        self.may_write_global
    }

    pub fn may_write_memory(&self) -> bool {
        self.inst.as_ref().is_some_and(|inst| self.accesses_memory() && !is_plain_load(inst))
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
    /// At least one.
    pub instructions: Vec<Instruction>,
    pub registers_end: Vreg,
    /// The indices of those that do something outside expert mode, and whether each matters to counters or calls.
    pub effective: Vec<(u8, bool)>,
    /// A bit for each that may write global memory.
    pub stores: u128,
    /// Which run asked, and a bit for each instruction that its probe wants to see.
    pub wanted: Cell<(u64, u128)>,
}

pub(super) struct Code<'a> {
    loaded: &'a Loaded<'a>,
    program: Program<'a>,
    blocks: FxHashMap<(u64, Context), Rc<Block>>,
    pub approximations: BTreeMap<&'static str, &'static str>,
}

impl<'a> Code<'a> {
    pub fn new(loaded: &'a Loaded<'a>) -> Self {
        let program = Program::new(&loaded.dispatch, &loaded.memory, loaded.settings.simd);
        Self { loaded, program, blocks: FxHashMap::default(), approximations: BTreeMap::new() }
    }

    pub fn decode(&self, address: u64, mode: Mode) -> Result<Inst, Stop> {
        self.program.decode(address, mode)
    }

    /// The block that a wave enters next.
    pub fn block(&mut self, wave: &Wave) -> Rc<Block> {
        let key = (wave.pc, Context::of(wave, self.loaded.dispatch.target));
        if let Some(block) = self.blocks.get(&key) {
            return block.clone();
        }
        if self.blocks.len() >= MAX_BLOCKS {
            self.blocks.clear();
        }
        let block = Rc::new(self.lower(key));
        self.blocks.insert(key, block.clone());
        block
    }

    fn lower(&mut self, (mut address, context): (u64, Context)) -> Block {
        let (dispatch, needs, mut instructions) = (&self.loaded.dispatch, Needs::default(), Vec::new());
        let most = if context.mode.indexes_vgprs(dispatch.target) { 1 } else { MAX_BLOCK_INSTRUCTIONS };
        while instructions.len() < most && !needs.ends_block.get() {
            let (inst, op) = match self.decode(address, context.mode) {
                Ok(inst) => {
                    let cx = Lowering::new(&inst, address, context, dispatch, self.loaded.settings.simd, &needs);
                    let op = ops::lower(&cx).unwrap_or_else(|stop| cx.last(Op::stop(stop)));
                    cx.reserve_operands();
                    self.approximations.extend(needs.error_bound.take().map(|bound| (inst.mnemonic(), bound)));
                    (Some(inst), op)
                }
                Err(_) if !instructions.is_empty() => break,
                Err(stop) => {
                    needs.ends_block.set(true);
                    (None, Op::stop(stop))
                }
            };
            let next = address.wrapping_add(inst.as_ref().map_or(0, Inst::size) as u64);
            instructions.push(Instruction {
                address: std::mem::replace(&mut address, next),
                next,
                op,
                context,
                marks: inst.as_ref().and_then(Marks::of),
                transfer: inst.as_ref().map_or(Transfer::None, transfer),
                may_write_global: inst.as_ref().is_some_and(may_write_global),
                inst,
                checked_as: Cell::default(),
                operands: OnceCell::new(),
            });
        }
        let effect = |(instruction, index): (&Instruction, u8)| {
            let is_followed =
                instruction.transfer != Transfer::None || instruction.marks.as_ref().is_some_and(Marks::always_count);
            (is_followed || !matches!(instruction.op, Op::Nothing)).then_some((index, is_followed))
        };
        Block {
            effective: instructions.iter().zip(0..).filter_map(effect).collect(),
            stores: instructions
                .iter()
                .rfold(0, |bits, instruction| bits << 1 | u128::from(instruction.may_write_global)),
            instructions,
            registers_end: needs.registers_end(),
            wanted: Cell::default(),
        }
    }

    pub fn matrices(&self, inst: &Inst) -> Option<Vec<MatrixOperand>> {
        let (needs, dispatch) = (Needs::default(), &self.loaded.dispatch);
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
    !(inst.is(Class::Salu) || inst.is(Class::Valu) || inst.encoding() == Encoding::Ds || is_plain_load(inst))
}

/// Whether it reads memory into registers, and not into LDS.
fn is_plain_load(inst: &Inst) -> bool {
    let has_result = inst.operand(Role::Dst).is_some() && inst.modifier(Modifier::Lds) == 0;
    has_result && inst.is(Class::Load) && !inst.is(Class::Store) && !inst.is(Class::Atomic)
}
