//! What an operation's definition can ask about its instruction, and where the operands live in a wave.

use std::cell::Cell;

use wavetank_isa::{Access, Class, Inst, Modifier, Operand, OperandType, Reg, RegFile, Role, Target, Value};

use super::Context;
use crate::Simd;
use crate::finding::Stop;
use crate::machine::{Dispatch, Mode, PRIVATE_APERTURE, SHARED_APERTURE, Sreg, Vreg, Wave};
use crate::ops::Op;

/// What lowering finds out along the way.
#[derive(Default)]
pub(crate) struct Needs {
    registers_end: Cell<Vreg>,
    pub ends_block: Cell<bool>,
    /// Set by an approximate operation.
    pub error_bound: Cell<Option<&'static str>>,
    /// Set when the operation is modelled, but not with these operands.
    pub refuses_operand: Cell<bool>,
    /// Set when an operand is VCCZ or EXECZ.
    pub zero_flags: Cell<bool>,
}

impl Needs {
    pub fn registers_end(&self) -> Vreg {
        // v0 stands in for a register that is out of range.
        self.registers_end.get().max(Vreg::V0 + 1)
    }
}

/// An instruction that is being lowered.
#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub inst: &'a Inst,
    /// The operation's name, the same on every target.
    pub name: &'static str,
    pub address: u64,
    pub target: Target,
    pub mode: Mode,
    pub dispatch: &'a Dispatch,
    pub simd: Simd,
    pub needs: &'a Needs,
    /// Registers that stand in for `Dst` and `Src0`.
    pub stand_ins: [Option<Vreg>; 2],
    indexing: u16,
}

impl<'a> Lowering<'a> {
    pub fn new(
        inst: &'a Inst,
        address: u64,
        Context { mode, indexing }: Context,
        dispatch: &'a Dispatch,
        simd: Simd,
        needs: &'a Needs,
    ) -> Self {
        let (name, target) = (inst.operation(), dispatch.target);
        Self { inst, name, address, target, mode, dispatch, simd, needs, stand_ins: [None; 2], indexing }
    }

    /// The same for one instruction of a dual pair.
    pub fn of_half(&self, inst: &'a Inst) -> Self {
        Self { inst, name: inst.operation(), ..*self }
    }

    pub fn next_address(&self) -> u64 {
        self.address + self.inst.size() as u64
    }

    pub fn lane_count(&self) -> usize {
        self.target.wave_size().lanes()
    }

    /// Ends the block with `op`, which may then change the wave's address, MODE or status, and read its steps.
    pub fn last(&self, op: Op) -> Op {
        self.needs.ends_block.set(true);
        op
    }

    /// Records that results may differ from the hardware's, and by how much, as in "1 ulp".
    pub fn approximate(&self, bound: &'static str) {
        self.needs.error_bound.set(Some(bound));
    }

    pub fn unsupported(&self) -> Stop {
        Stop::unsupported(self.inst.mnemonic())
    }

    /// Stops at an operation that is modelled only for other operands. `what` is the subject of "is not modelled".
    pub fn unsupported_operand(&self, what: impl std::fmt::Display) -> Op {
        self.needs.refuses_operand.set(true);
        self.last(Op::stop(Stop::unsupported(what)))
    }

    /// A field that is not negative, or 0 if the instruction has none.
    pub fn field(&self, modifier: Modifier) -> u32 {
        self.inst.modifier(modifier) as u32
    }

    pub fn flag(&self, modifier: Modifier) -> bool {
        self.inst.modifier(modifier) != 0
    }

    pub fn has(&self, role: Role) -> bool {
        self.inst.operand(role).is_some()
    }

    pub fn register(&self, role: Role) -> Option<Reg> {
        match self.inst.operand(role)?.value {
            Value::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The width of a register operand, or else 0.
    pub fn dwords(&self, role: Role) -> u32 {
        self.register(role).map_or(0, Reg::dwords)
    }

    pub fn is_vector(&self, role: Role) -> bool {
        self.register(role).is_some_and(|reg| reg.file().is_vector())
    }

    /// The first register of a vector operand. The wave will have room for all of them, and for two at least.
    pub fn vector(&self, role: Role) -> Result<Vreg, Stop> {
        let (stand_in, indexing_bit) = match role {
            Role::Src0 => (self.stand_ins[1], 1 << 12),
            Role::Src1 => (None, 1 << 13),
            Role::Src2 => (None, 1 << 14),
            Role::Dst => (self.stand_ins[0], 1 << 15),
            _ => (None, 0),
        };
        let reg = self.register(role).filter(|reg| reg.file().is_vector());
        let reg = reg.ok_or_else(|| self.wrong_operand("a vector register"))?;
        let indexed = self.indexing & indexing_bit != 0 && self.inst.is(Class::Valu);
        let file = if reg.file() == RegFile::Agpr { first_agpr(self.dispatch) } else { Vreg::V0 };
        let first = file + reg.index() + if indexed { u32::from(self.indexing as u8) } else { 0 };
        self.reserve(first + reg.dwords().max(2));
        Ok(stand_in.unwrap_or(first))
    }

    /// Sees to it that the wave has room for every register below `end`.
    pub fn reserve(&self, end: Vreg) {
        self.needs.registers_end.set(self.needs.registers_end.get().max(end));
    }

    /// Whether M0 chooses among the instruction's registers.
    pub fn is_relative(&self) -> bool {
        self.name.contains("_movrel") || self.name.contains("_swaprel")
    }

    /// Observers look at every operand, even one that the operation ignores or refuses.
    pub fn reserve_operands(&self) {
        if self.is_relative() {
            self.reserve(Vreg::V0 + self.dispatch.descriptor.vgpr_count());
        }
        match self.inst.halves() {
            Some(pair) => pair.iter().for_each(|half| self.of_half(half).reserve_operands()),
            None => {
                let is_vector = |access: &Access| access.operand.reg().is_some_and(|reg| reg.file().is_vector());
                let roles = self.inst.accesses().filter(is_vector).filter_map(|access| access.role);
                roles.for_each(|role| drop(self.vector(role)));
            }
        }
    }

    /// A source of one or two dwords that all lanes share. An absent one is zero.
    pub fn scalar(&self, role: Role) -> Result<Scalar, Stop> {
        let Some(operand) = self.inst.operand(role) else { return Ok(Scalar::constant(0)) };
        let Value::Reg(reg) = operand.value else { return Ok(Scalar::constant(operand.constant().unwrap_or(0))) };
        let wide = reg.dwords() > 1 || matches!(operand.ty, OperandType::I64 | OperandType::F64);
        let address = |address: u64| Ok(Scalar::constant(if wide { address } else { address & 0xffff_ffff }));
        match reg.file() {
            RegFile::SharedBase => address(SHARED_APERTURE),
            RegFile::SharedLimit => address(SHARED_APERTURE | 0xffff_ffff),
            RegFile::PrivateBase => address(PRIVATE_APERTURE),
            RegFile::PrivateLimit => address(PRIVATE_APERTURE | 0xffff_ffff),
            RegFile::Scc | RegFile::Vccz | RegFile::Execz | RegFile::M0 => Ok(Scalar::dword(self.scalars(role)?)),
            _ if wide => Ok(Scalar::pair(self.scalars(role)?)),
            _ => Ok(Scalar::dword(self.scalars(role)?)),
        }
    }

    /// The first register of a scalar tuple that is read.
    pub fn scalars(&self, role: Role) -> Result<Sreg, Stop> {
        let reg = self.register(role).ok_or_else(|| self.wrong_operand("a scalar register"))?;
        if matches!(reg.file(), RegFile::Vccz | RegFile::Execz) {
            self.needs.zero_flags.set(true);
        }
        Sreg::of(reg).ok_or_else(|| Stop::unsupported(format_args!("{reg} as an operand of {}", self.inst.mnemonic())))
    }

    /// The first register of a scalar tuple that is written.
    pub fn scalar_destination(&self, role: Role) -> Result<Sreg, Stop> {
        match self.scalars(role)? {
            Sreg::ZERO => Ok(Sreg::DISCARD),
            first if first < Sreg::FLAT_SCRATCH_BASE => Ok(first),
            _ => Err(self.wrong_operand("a register that can be written")),
        }
    }

    /// A source of any width and kind, without its modifiers. An absent one is zero.
    pub fn source(&self, role: Role) -> Result<Source, Stop> {
        use OperandType::{F64, I64};
        Ok(match self.inst.operand(role) {
            _ if self.is_vector(role) => Source::Vector(self.vector(role)?),
            _ if self.dwords(role) > 2 => Source::Scalars(self.scalars(role)?),
            Some(Operand { ty: I64 | F64, .. }) => Source::Repeated(self.scalar(role)?, 2),
            _ => Source::Repeated(self.scalar(role)?, self.dwords(role).max(1)),
        })
    }

    fn wrong_operand(&self, wanted: &str) -> Stop {
        Stop::illegal(format!("an operand of {} must be {wanted}", self.inst.mnemonic()))
    }
}

/// Where a0 lives. From gfx90a on, AGPRs are the upper part of one file.
pub(crate) fn first_agpr(dispatch: &Dispatch) -> Vreg {
    Vreg::V0 + dispatch.descriptor.accum_offset().unwrap_or(256)
}

impl Sreg {
    /// Each scalar register that an instruction can change.
    pub fn names() -> impl Iterator<Item = Reg> {
        use RegFile::*;
        [Sgpr, Ttmp, Vcc, Exec, M0, FlatScratch, Scc].into_iter().flat_map(|file| {
            let count = if file == Scc { 1 } else { file.capacity().into() };
            (0..count).filter_map(move |index| Reg::new(file, index, 1).ok())
        })
    }

    /// Where a scalar register's first dword is kept, if it is kept at all.
    pub fn of(reg: Reg) -> Option<Self> {
        let file = match reg.file() {
            RegFile::Sgpr => Self(0),
            RegFile::Ttmp => Self::TTMP0,
            RegFile::Vcc => Self::VCC,
            RegFile::Exec => Self::EXEC,
            RegFile::FlatScratch => Self::FLAT_SCRATCH,
            RegFile::XnackMask => Self::XNACK_MASK,
            RegFile::FlatScratchBase => Self::FLAT_SCRATCH_BASE,
            RegFile::M0 => Self::M0,
            RegFile::Null => Self::ZERO,
            RegFile::Scc => Self::SCC,
            RegFile::Vccz => Self::VCCZ,
            RegFile::Execz => Self::EXECZ,
            _ => return None,
        };
        Some(file + reg.index())
    }
}

/// Two registers and a constant, of which the unused ones are zero, so that reading takes no branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    low: Sreg,
    high: Sreg,
    constant: u64,
}

impl Scalar {
    pub fn constant(constant: u64) -> Self {
        Self { low: Sreg::ZERO, high: Sreg::ZERO, constant }
    }

    pub fn dword(low: Sreg) -> Self {
        Self { low, ..Self::constant(0) }
    }

    pub fn pair(low: Sreg) -> Self {
        Self { low, high: low + 1, constant: 0 }
    }

    /// What is left from a dword on.
    #[inline(always)]
    pub fn shifted_down(self, dwords: u32) -> Self {
        if dwords == 0 { self } else { Self { low: self.high, high: Sreg::ZERO, constant: self.constant >> 32 } }
    }

    #[inline(always)]
    pub fn dword_at(self, index: usize) -> Dword {
        let Self { low, constant, .. } = self.shifted_down(index as u32);
        Dword { register: low, constant: constant as u32 }
    }

    /// The low dword, if it is a constant.
    pub fn known(self) -> Option<u32> {
        (self.low == Sreg::ZERO).then_some(self.constant as u32)
    }

    /// The first register, whether the next is read too, and the constant.
    pub fn parts(self) -> (Sreg, bool, u64) {
        (self.low, self.high != Sreg::ZERO, self.constant)
    }

    #[inline]
    pub fn read(self, wave: &Wave) -> u64 {
        u64::from(wave[self.low]) | u64::from(wave[self.high]) << 32 | self.constant
    }
}

/// One dword of a `Scalar`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dword {
    register: Sreg,
    constant: u32,
}

impl Dword {
    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u32 {
        wave[self.register] | self.constant
    }
}

/// A source for an operation that goes lane by lane.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Vector(Vreg),
    Scalars(Sreg),
    /// A value of this many dwords, which repeats to fill a wider operand.
    Repeated(Scalar, u32),
}

impl Source {
    #[inline]
    pub fn read(self, wave: &Wave, dword: u32, lane: usize) -> u32 {
        match self {
            Self::Vector(first) => wave.lane(first + dword, lane),
            Self::Scalars(first) => wave[first + dword],
            Self::Repeated(scalar, dwords) => (scalar.read(wave) >> (32 * (dword & (dwords - 1)))) as u32,
        }
    }
}
