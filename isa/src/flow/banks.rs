//! What is known of the VGPR banks of gfx1250.

use crate::{Family, Inst, Modifier, Role};

const HWREG_MODE: i64 = 1;
/// MODE holds the banks from this bit, with the destination's first where `s_set_vgpr_msb` has it last.
const MODE_SHIFT: u32 = 12;

/// The low byte of `s_set_vgpr_msb`, of which some bits may not be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Banks {
    /// 0 where a bit is not known.
    bits: u8,
    unknown: u8,
}

impl Banks {
    /// As at the start of a kernel or a function.
    pub const ZERO: Self = Self::of(0);
    pub const UNKNOWN: Self = Self { bits: 0, unknown: 0xff };

    pub const fn of(bits: u8) -> Self {
        Self { bits, unknown: 0 }
    }

    /// The setting, if all of it is known.
    pub fn value(self) -> Option<u8> {
        (self.unknown == 0).then_some(self.bits)
    }

    /// The instruction with its true registers, if the banks that they use are known.
    pub fn apply(self, inst: &Inst) -> Option<Inst> {
        let [least, most] = [self.bits, self.bits | self.unknown].map(|bits| inst.with_banks(bits));
        (least == most || least.accesses().eq(most.accesses())).then_some(least)
    }

    pub fn after(self, inst: &Inst) -> Self {
        if inst.target().family() != Family::Gfx1250 {
            return self;
        }
        let imm = inst.modifier(Modifier::Imm);
        let from_mode = |mode: u64| ((mode >> MODE_SHIFT) as u8).rotate_right(2);
        match inst.operation() {
            "s_set_vgpr_msb" => Self::of(imm as u8),
            // LLVM relies on this one loading the banks from its constant whichever field of MODE it names.
            "s_setreg_imm32_b32" if imm & 63 == HWREG_MODE => inst
                .operand(Role::Src0)
                .and_then(|source| source.constant())
                .map(from_mode)
                .map_or(Self::UNKNOWN, Self::of),
            "s_setreg_b32" if imm & 63 == HWREG_MODE => {
                let (offset, width) = (imm >> 6 & 31, (imm >> 11 & 31) + 1);
                self.forget(from_mode(((1 << width) - 1) << offset))
            }
            _ => self,
        }
    }

    pub(super) fn meet(self, other: Self) -> Self {
        self.forget(other.unknown | self.bits ^ other.bits)
    }

    fn forget(self, mask: u8) -> Self {
        Self { bits: self.bits & !mask, unknown: self.unknown | mask }
    }
}
