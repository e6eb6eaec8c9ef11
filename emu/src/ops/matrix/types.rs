//! The types of an instruction's matrices, from its name, its target and its format fields.

use wavetank_isa::{Class, Family, Modifier};

use super::shape::Shape;
use crate::finding::Stop;
use crate::float::Format;
use crate::lower::Lowering;
use crate::ops::formats::float_format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Float(Format),
    /// Of this many bits.
    Integer(u32),
}

pub(super) struct Types {
    /// A's and B's.
    pub factors: [Type; 2],
    /// C's and D's.
    pub sums: [Type; 2],
}

impl Types {
    pub fn of(cx: &Lowering<'_>, shape: &Shape<'_>) -> Result<Self, Stop> {
        use Modifier::{Blgp, Cbsz, MatrixAFormat, MatrixBFormat};
        let fields = if cx.inst.is(Class::Mfma) { [Cbsz, Blgp] } else { [MatrixAFormat, MatrixBFormat] };
        let named = |name| Type::named(name, cx.target.family()).ok_or_else(|| cx.unsupported());
        let factor = |side: usize| match shape.factors[side] {
            "f8f6f4" => {
                let formats = [Format::FP8, Format::BF8, Format::FP6, Format::BF6, Format::FP4];
                chosen(cx, fields[side], &formats).map(Type::Float)
            }
            name => named(name),
        };
        Ok(Self { factors: [factor(0)?, factor(1)?], sums: [named(shape.addend)?, named(shape.result)?] })
    }
}

/// The format that a field picks from a list.
pub(super) fn chosen(cx: &Lowering<'_>, field: Modifier, formats: &[Format]) -> Result<Format, Stop> {
    let number = cx.field(field);
    let unknown = || Stop::illegal(format!("{} has no format {number}", cx.inst.mnemonic()));
    formats.get(number as usize).copied().ok_or_else(unknown)
}

impl Type {
    pub fn named(name: &str, family: Family) -> Option<Self> {
        Some(Self::Float(match name {
            "i32" => return Some(Self::Integer(32)),
            "i8" | "iu8" => return Some(Self::Integer(8)),
            "iu4" => return Some(Self::Integer(4)),
            _ => float_format(name, family)?,
        }))
    }

    /// The width of an item in a register.
    pub fn bits(self) -> usize {
        match self {
            Self::Float(Format::XF32) => 32,
            Self::Float(format) => format.bits() as usize,
            Self::Integer(bits) => bits as usize,
        }
    }
}
