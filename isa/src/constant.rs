//! Inline constants: their codes, their bits in each type, and their text.

use crate::text::push_decimal;
use crate::{Generation, OperandType, Target};

const ZERO: u8 = 128;
const SIXTY_FOUR: u8 = 192;
const FIRST_FLOAT: u8 = 240;
const INVERSE_TWO_PI: u8 = 248;

const FLOAT_NAMES: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
#[rustfmt::skip]
const F32: [u64; 9] = [
    0x3f00_0000, 0xbf00_0000, 0x3f80_0000, 0xbf80_0000, 0x4000_0000, 0xc000_0000, 0x4080_0000, 0xc080_0000, 0x3e22_f983,
];
#[rustfmt::skip]
const F64: [u64; 9] = [
    0x3fe0 << 48, 0xbfe0 << 48, 0x3ff0 << 48, 0xbff0 << 48, 0x4000 << 48, 0xc000 << 48, 0x4010 << 48, 0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// An operand's type, with what else decides how a constant fills it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reading {
    I16,
    F16,
    Bf16,
    B32,
    /// A 32-bit literal is sign-extended.
    I64,
    /// A 32-bit literal is zero-extended.
    U64,
    /// A 32-bit literal is the high half.
    F64,
    PackedF16,
    PackedBf16,
    /// Packed halves that both get an inline constant.
    SplatF16,
    /// Packed dwords, of which a constant fills the low one.
    Packed32,
}

impl Reading {
    pub fn of(ty: OperandType) -> Self {
        match ty {
            OperandType::I16 => Self::I16,
            OperandType::F16 => Self::F16,
            OperandType::Bf16 => Self::Bf16,
            OperandType::I32 | OperandType::F32 | OperandType::PackedI16 => Self::B32,
            OperandType::I64 => Self::I64,
            OperandType::Mask => Self::U64,
            OperandType::F64 => Self::F64,
            OperandType::PackedF16 => Self::PackedF16,
            OperandType::PackedBf16 => Self::PackedBf16,
            OperandType::PackedI32 | OperandType::PackedF32 => Self::Packed32,
        }
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::I16 | Self::F16 | Self::Bf16)
    }

    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::I64 | Self::U64 | Self::F64)
    }

    fn floats(self) -> &'static [u64; 9] {
        match self {
            Self::F16 | Self::PackedF16 | Self::SplatF16 => &F16,
            Self::Bf16 | Self::PackedBf16 => &BF16,
            Self::I16 | Self::B32 | Self::Packed32 => &F32,
            Self::I64 | Self::U64 | Self::F64 => &F64,
        }
    }

    /// What hardware reads for an inline constant: a whole dword, or two for a 64-bit operand.
    pub fn inline_bits(self, code: u8) -> u64 {
        let bits = match code.checked_sub(FIRST_FLOAT) {
            Some(float) => self.floats().get(usize::from(float)).copied().unwrap_or(0),
            None => integer(code) as u64,
        };
        match self {
            Self::I64 | Self::U64 | Self::F64 => bits,
            Self::SplatF16 => (bits & 0xffff) * 0x1_0001,
            _ => bits & 0xffff_ffff,
        }
    }

    /// What hardware reads for a 32-bit literal.
    pub fn literal_bits(self, literal: u32) -> u64 {
        match self {
            Self::I64 => literal as i32 as u64,
            Self::F64 => u64::from(literal) << 32,
            _ => literal.into(),
        }
    }

    /// The inline constant that stands for these bits.
    pub fn inline_code(self, target: Target, bits: u64) -> Option<u8> {
        let (value, bits) = match self {
            Self::I64 | Self::U64 | Self::F64 => (bits as i64, bits),
            Self::F16 | Self::Bf16 => ((bits as i16).into(), bits & 0xffff),
            Self::SplatF16 if bits >> 16 & 0xffff == bits & 0xffff && (65..0xffff).contains(&(bits as u16)) => {
                (i64::MAX, bits & 0xffff)
            }
            Self::SplatF16 => ((bits as i32).into(), 0),
            _ => ((bits as i32).into(), bits & 0xffff_ffff),
        };
        match value {
            0..=64 => Some(ZERO + value as u8),
            -16..0 => Some(SIXTY_FOUR + -value as u8),
            _ => {
                let code = FIRST_FLOAT + self.floats().iter().position(|&float| float == bits)? as u8;
                is_inline(target, code.into()).then_some(code)
            }
        }
    }

    pub fn print_inline(self, out: &mut String, code: u8) {
        match code {
            INVERSE_TWO_PI if self.is_64_bit() => out.push_str("0.15915494309189532"),
            FIRST_FLOAT.. => out.push_str(FLOAT_NAMES[usize::from(code - FIRST_FLOAT)]),
            _ => push_decimal(out, integer(code)),
        }
    }
}

pub(crate) fn is_inline(target: Target, code: u16) -> bool {
    matches!(code, 128..=208 | 240..=247) || (code == INVERSE_TWO_PI.into() && target.generation() >= Generation::Gfx8)
}

pub(crate) fn is_integer(code: u8) -> bool {
    code < FIRST_FLOAT
}

fn integer(code: u8) -> i64 {
    if code <= SIXTY_FOUR { i64::from(code) - i64::from(ZERO) } else { i64::from(SIXTY_FOUR) - i64::from(code) }
}
