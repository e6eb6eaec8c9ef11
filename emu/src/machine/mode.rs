//! The MODE register. Code is lowered for one value of it, so no operation looks at it while it runs.

use wavetank_isa::{Family, Generation, Target};

use crate::float::Rounding;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mode(pub u32);

/// How floats of one size behave. f16 and f64 share their settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode {
    pub rounding: Rounding,
    pub flushes_inputs: bool,
    pub flushes_results: bool,
}

/// Some bits of a dword: the lowest, and how many, from 1 to 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field(pub u32, pub u32);

impl Field {
    pub const WHOLE: Self = Self(0, 32);

    pub fn half(high: bool) -> Self {
        Self(16 * u32::from(high), 16)
    }

    #[inline(always)]
    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.1) << self.0
    }

    #[inline(always)]
    pub fn get(self, dword: u32) -> u32 {
        (dword & self.mask()) >> self.0
    }

    /// The dword with the field replaced by the low bits of `value`.
    #[inline(always)]
    pub fn set(self, dword: u32, value: u32) -> u32 {
        dword & !self.mask() | value << self.0 & self.mask()
    }
}

impl Mode {
    pub const ROUND: Field = Field(0, 4);
    pub const DENORM: Field = Field(4, 4);
    pub const DX10_CLAMP: Field = Field(8, 1);
    pub const IEEE: Field = Field(9, 1);
    /// Before gfx12.
    pub const EXCEPTION_ENABLES: Field = Field(12, 9);
    /// gfx1250 only.
    pub const VGPR_BANKS: Field = Field(12, 8);
    pub const FP16_OVERFLOW: Field = Field(23, 1);
    /// This and the next two are gfx9's.
    pub const GPR_INDEXING: Field = Field(27, 1);
    pub const VSKIP: Field = Field(28, 1);
    pub const BRANCH_STACK: Field = Field(29, 3);

    pub fn get(self, field: Field) -> u32 {
        field.get(self.0)
    }

    pub fn set(&mut self, field: Field, value: u32) {
        self.0 = field.set(self.0, value);
    }

    pub fn single(self) -> FloatMode {
        self.float_mode(0)
    }

    pub fn half_and_double(self) -> FloatMode {
        self.float_mode(2)
    }

    fn float_mode(self, shift: u32) -> FloatMode {
        use Rounding::*;
        let denormals = self.get(Self::DENORM) >> shift;
        FloatMode {
            rounding: [NearestEven, Up, Down, TowardZero][(self.get(Self::ROUND) >> shift) as usize & 3],
            flushes_inputs: denormals & 1 == 0,
            flushes_results: denormals & 2 == 0,
        }
    }

    /// The banks in the order of `s_set_vgpr_msb`, which has the destination's last where MODE has it first.
    pub fn vgpr_banks(self, target: Target) -> u8 {
        if target.family() == Family::Gfx1250 { (self.get(Self::VGPR_BANKS) as u8).rotate_right(2) } else { 0 }
    }

    pub fn set_vgpr_banks(&mut self, banks: u8) {
        self.set(Self::VGPR_BANKS, banks.rotate_left(2).into());
    }

    pub fn indexes_vgprs(self, target: Target) -> bool {
        self.get(Self::GPR_INDEXING) != 0 && target.generation() <= Generation::Gfx9
    }

    pub fn skips_vector_instructions(self, target: Target) -> bool {
        self.get(Self::VSKIP) != 0 && target.generation() <= Generation::Gfx9
    }
}
