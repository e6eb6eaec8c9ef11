//! What the rules ask of an instruction, worked out once.

use bitvec::prelude::*;
use wavetank_isa::{
    Access, Class, Encoding, Generation, Half, Inst, Modifier, OperandType, Reg, RegFile, Role, Target,
};

use crate::machine::Sreg;

const SCALAR_PLACES: u32 = 256;
/// A prime, so that aligned tuples spread over all the bits.
const FOOTPRINT_BITS: u32 = 127;

/// Registers folded into few bits. Sets whose footprints do not meet have no register in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Footprint([u64; 2]);

impl Footprint {
    pub fn of<'a>(uses: impl Iterator<Item = &'a Use>) -> Self {
        let mut footprint = Self::default();
        for place in uses.flat_map(|used| used.start / 2..used.end.div_ceil(2)) {
            footprint.0.view_bits_mut::<Lsb0>().set((place % FOOTPRINT_BITS) as usize, true);
        }
        footprint
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

/// A register operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    pub reg: Reg,
    /// None if it is implicit.
    pub role: Option<Role>,
    pub read: bool,
    pub written: bool,
    /// Whether it has a bit for each lane.
    pub is_mask: bool,
    /// Where it is kept, in halves of registers, so that an AGPR and the VGPR at the same place overlap.
    start: u32,
    end: u32,
}

impl Use {
    fn new(access: Access, first_agpr: u32) -> Option<Self> {
        let reg = access.operand.reg()?;
        let place = match reg.file() {
            RegFile::Vgpr => SCALAR_PLACES + reg.index(),
            RegFile::Agpr => SCALAR_PLACES + first_agpr + reg.index(),
            RegFile::Null => return None,
            _ => Sreg::of(reg)?.0.into(),
        };
        let Access { role, read, written, .. } = access;
        let is_mask = access.operand.ty == OperandType::Mask;
        let whole = Self { reg, role, read, written, is_mask, start: 2 * place, end: 2 * (place + reg.dwords()) };
        Some(reg.half().map_or(whole, |half| whole.narrowed(half)))
    }

    fn narrowed(self, half: Half) -> Self {
        let start = self.start & !1 | u32::from(half == Half::High);
        Self { start, end: start + 1, ..self }
    }

    /// The whole of the register, if this is half of one.
    pub fn widened(self) -> Self {
        Self { start: self.start & !1, end: self.end.next_multiple_of(2), ..self }
    }

    pub fn is_vector(&self) -> bool {
        self.reg.file().is_vector()
    }

    pub fn is_in(&self, file: RegFile) -> bool {
        self.reg.file() == file
    }

    /// A bit for each dword of this operand that the other also names. No operand has more than 32.
    pub fn dwords_shared_with(&self, other: &Self) -> u32 {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        let below = |place: u32| !u32::MAX.unbounded_shl(place - self.start / 2);
        if start < end { below(end.div_ceil(2)) & !below(start / 2) } else { 0 }
    }

    /// The part of this operand that the other also names.
    #[inline]
    pub fn shared_with(&self, other: &Self) -> Option<Reg> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then(|| self.part(start / 2, end.div_ceil(2)))
    }

    /// A bit for each half register of this operand that the other also names, as far as 64 bits go.
    pub fn halves_shared_with(&self, other: &Self) -> u64 {
        let below = |place: u32| !u64::MAX.unbounded_shl(place.clamp(self.start, self.end) - self.start);
        below(other.end) & !below(other.start)
    }

    pub fn halves(&self) -> u32 {
        self.end - self.start
    }

    fn part(&self, first: u32, end: u32) -> Reg {
        let part = Reg::new(self.reg.file(), self.reg.index() + first - self.start / 2, end - first);
        part.ok().filter(|_| self.reg.half().is_none()).unwrap_or(self.reg)
    }
}

pub(crate) struct Facts {
    pub inst: Inst,
    /// The operation's name on all targets.
    pub name: &'static str,
    pub uses: Vec<Use>,
}

impl Facts {
    pub fn new(inst: Inst, first_agpr: u32) -> Self {
        let uses = inst.accesses().filter_map(|access| Use::new(access, first_agpr)).collect();
        let mut facts = Self { name: inst.operation(), inst, uses };
        if facts.is_memory() {
            facts.narrow_data();
        }
        facts
    }

    /// A 16-bit load or store leaves the other half of its register alone.
    fn narrow_data(&mut self) {
        let half = if self.name.contains("d16_hi") { Half::High } else { Half::Low };
        let is_store = self.inst.is(Class::Store) && !self.inst.is(Class::Atomic);
        let stores_half = is_store && (half == Half::High || self.name.ends_with("_b8") || self.name.ends_with("_b16"));
        for used in self.uses.iter_mut().filter(|used| used.reg.dwords() == 1 && used.reg.half().is_none()) {
            match used.role {
                Some(Role::Dst) if used.read && self.name.contains("_d16") => {
                    *used = Use { read: false, ..used.narrowed(half) };
                }
                Some(Role::Data0) if stores_half => *used = used.narrowed(half),
                _ => {}
            }
        }
    }

    pub fn is(&self, class: Class) -> bool {
        self.inst.is(class)
    }

    /// A call, a return, or another jump to an address in a register.
    pub fn leaves_function(&self) -> bool {
        self.is(Class::Call) || self.name == "s_set_pc_i64"
    }

    pub fn is_valu(&self) -> bool {
        self.is(Class::Valu)
    }

    pub fn is_wmma(&self) -> bool {
        self.is(Class::Wmma) || self.is(Class::Swmmac)
    }

    pub fn is_smem(&self) -> bool {
        self.inst.encoding() == Encoding::Smem
    }

    pub fn is_ds(&self) -> bool {
        self.inst.encoding() == Encoding::Ds
    }

    /// Flat, global or scratch.
    pub fn is_flat_family(&self) -> bool {
        matches!(self.inst.encoding(), Encoding::Flat | Encoding::Global | Encoding::Scratch)
    }

    pub fn is_vmem(&self) -> bool {
        self.is_flat_family()
            || matches!(self.inst.encoding(), Encoding::Buffer | Encoding::TypedBuffer | Encoding::Image)
    }

    /// Whether it takes vector registers to or from memory, LDS or an export.
    pub fn is_memory(&self) -> bool {
        self.is_vmem() || self.is_ds() || self.inst.encoding() == Encoding::Export
    }

    /// Whether it moves data between LDS and global memory with no register in between.
    pub fn is_copy(&self) -> bool {
        self.is_vmem() && self.is(Class::Load) && self.is(Class::Store) && !self.is(Class::Atomic)
    }

    pub fn may_touch_lds(&self) -> bool {
        self.is_ds() || self.inst.encoding() == Encoding::Flat || self.is_copy()
    }

    pub fn is_vector(&self) -> bool {
        self.is_valu() || self.is_memory()
    }

    pub fn is_gds(&self) -> bool {
        self.is_ds() && (self.is(Class::Gws) || self.inst.modifier(Modifier::Gds) != 0)
    }

    pub fn immediate(&self) -> u32 {
        self.inst.modifier(Modifier::Imm) as u32
    }

    pub fn operand(&self, role: Role) -> Option<&Use> {
        self.uses.iter().find(|used| used.role == Some(role))
    }

    pub fn reads(&self, file: RegFile) -> bool {
        self.uses.iter().any(|used| used.read && used.is_in(file))
    }

    pub fn writes(&self, file: RegFile) -> bool {
        self.uses.iter().any(|used| used.written && used.is_in(file))
    }

    /// The hardware register that an `s_setreg` writes.
    pub fn register_set(&self) -> Option<u32> {
        self.name.starts_with("s_setreg").then(|| self.immediate() & 63)
    }

    /// The hardware register that an `s_getreg` reads.
    pub fn register_got(&self) -> Option<u32> {
        (self.name == "s_getreg_b32").then(|| self.immediate() & 63)
    }

    /// If an `s_setreg` writes this bit of this hardware register: the bit of its source that goes there.
    pub fn source_bit(&self, register: u32, bit: u32) -> Option<u32> {
        self.register_set().filter(|&set| set == register)?;
        let (offset, width) = (self.immediate() >> 6 & 31, (self.immediate() >> 11 & 31) + 1);
        bit.checked_sub(offset).filter(|&bit| bit < width)
    }

    /// Whether it waits until a field of `s_wait_alu` is zero.
    pub fn drains(&self, field: Depctr) -> bool {
        self.name == "s_wait_idle" || (self.name == "s_wait_alu" && field.count(self.immediate()) == 0)
    }

    /// Whether it tells the rest of the workgroup that the wave has come to their barrier.
    pub fn signals_workgroup(&self) -> bool {
        const WORKGROUP: i16 = -1;
        let barrier = || self.inst.operand(Role::Src0)?.constant().map(|number| number as i16);
        self.name == "s_barrier" || (self.name.starts_with("s_barrier_signal") && barrier() == Some(WORKGROUP))
    }
}

/// A field of `s_wait_alu`, which before gfx12 is spelled `s_waitcnt_depctr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Depctr {
    name: &'static str,
    shift: u32,
    width: u32,
}

impl Depctr {
    pub const SA_SDST: Self = Self { name: "sa_sdst", shift: 0, width: 1 };
    pub const VA_VCC: Self = Self { name: "va_vcc", shift: 1, width: 1 };
    pub const VM_VSRC: Self = Self { name: "vm_vsrc", shift: 2, width: 3 };
    pub const VA_SDST: Self = Self { name: "va_sdst", shift: 9, width: 3 };
    pub const VA_VDST: Self = Self { name: "va_vdst", shift: 12, width: 4 };

    pub fn count(self, immediate: u32) -> u8 {
        (immediate >> self.shift & ((1 << self.width) - 1)) as u8
    }

    /// The instruction that waits until the field is `count` or less.
    pub fn wait(self, target: Target, count: u8) -> String {
        let is_gfx12 = target.generation() >= Generation::Gfx12;
        format!("{} depctr_{}({count})", if is_gfx12 { "s_wait_alu" } else { "s_waitcnt_depctr" }, self.name)
    }
}

/// Numbers of hardware registers, as `s_getreg` and `s_setreg` give them.
pub(crate) mod hwreg {
    pub const MODE: u32 = 1;
    pub const STATUS: u32 = 2;
    pub const TRAPSTS: u32 = 3;
    pub const STATE_PRIV: u32 = 4;
    pub const EXCP_FLAG_PRIV: u32 = 17;
    pub const EXCP_FLAG_USER: u32 = 18;
    pub const SCHED_MODE: u32 = 26;
    /// The bit of MODE that skips vector instructions.
    pub const VSKIP_BIT: u32 = 28;
    /// The bit of SCHED_MODE that leaves the waits between the ALU and memory instructions to software.
    pub const EXPERT_BIT: u32 = 1;
}
