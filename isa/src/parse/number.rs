//! A number in the text, as the inline constant or literal that an operand's type makes of it.

use half::{bf16, f16};

use super::mismatch::Problem;
use super::operands::{Wrapper, Written};
use crate::constant::{self, Reading};
use crate::expr::Immediate;
use crate::form::{Accepts, Form, Slot};
use crate::{Family, Target, Value};

/// 1/(2π) as LLVM prints it, which must stay the inline constant although bf16 would round it up.
const INVERSE_TWO_PI: (f64, u64) = (0.15915494, 0x3e22);

fn fits(value: i64, bits: u32) -> bool {
    (-1 << (bits - 1)..1 << bits).contains(&value)
}

/// Precision may be lost, but not range.
fn float_bits(reading: Reading, value: f64) -> Result<u64, Problem> {
    let in_range =
        |rounded: f64, is_normal: bool| if is_normal || rounded == value { Ok(()) } else { Err(Problem::FloatRange) };
    let (half, brain, single) = (f16::from_f64_const(value), bf16::from_f64_const(value), value as f32);
    match reading {
        Reading::I64 | Reading::U64 | Reading::F64 => Ok(value.to_bits()),
        Reading::Bf16 | Reading::PackedBf16 if value == INVERSE_TWO_PI.0 => Ok(INVERSE_TWO_PI.1),
        Reading::Bf16 | Reading::PackedBf16 => {
            in_range(brain.into(), brain.is_normal()).map(|()| brain.to_bits().into())
        }
        Reading::F16 | Reading::PackedF16 | Reading::SplatF16 => {
            in_range(half.into(), half.is_normal()).map(|()| half.to_bits().into())
        }
        Reading::I16 => in_range(half.into(), half.is_normal()).map(|()| single.to_bits().into()),
        Reading::B32 | Reading::Packed32 => {
            in_range(single.into(), single.is_normal()).map(|()| single.to_bits().into())
        }
    }
}

/// The operand's bits: a dword, or two for a 64-bit operand.
fn integer_bits(target: Target, reading: Reading, value: i64) -> Result<u64, Problem> {
    let width = if reading.is_16_bit() { 16 } else { 32 };
    match reading {
        Reading::F64 if fits(value, 32) && reading.inline_code(target, value as u64).is_none() => {
            Ok((value as u64) << 32)
        }
        Reading::I64 | Reading::U64 | Reading::F64 => Ok(value as u64),
        _ if !fits(value, width) => Err(Problem::IntegerRange(width)),
        Reading::F16 | Reading::Bf16 => Ok((value as u16).into()),
        _ => Ok((value as u32).into()),
    }
}

/// Applies `abs` and `neg` to a number whose operand has no bits for them.
fn fold_sign(number: Immediate, reading: Reading, written: &Written) -> Result<Immediate, Problem> {
    let fold = |bits: u64, sign: u64| (bits & !(sign * u64::from(written.abs))) ^ (sign * u64::from(written.neg));
    match number {
        Immediate::Float(value) => Ok(Immediate::Float(f64::from_bits(fold(value.to_bits(), 1 << 63)))),
        Immediate::Int(value) if !reading.is_64_bit() => {
            let width = if reading.is_16_bit() { 16 } else { 32 };
            let mask = if fits(value, width) { (1 << width) - 1 } else { u64::MAX };
            Ok(Immediate::Int(fold(value as u64 & mask, 1 << (width - 1)) as i64))
        }
        _ => Err(Problem::NoSourceModifier),
    }
}

pub(super) struct Encoder<'a> {
    pub target: Target,
    pub form: &'a Form,
    pub slot: &'a Slot,
    pub written: &'a Written,
}

impl Encoder<'_> {
    pub fn encode(&self, mut number: Immediate) -> Result<Value, Problem> {
        let (reading, written) = (self.slot.written_as, self.written);
        if self.slot.folds_sign && (written.neg || written.abs) {
            number = fold_sign(number, reading, written)?;
        }
        let takes_literal = self.slot.accepts.contains(Accepts::LITERAL);
        let bits = match number {
            Immediate::Deferred if !takes_literal => return Err(Problem::NoLiteral),
            Immediate::Deferred if self.has_literal64() => return Ok(Value::Literal64(0)),
            Immediate::Deferred => return Ok(Value::Literal(0)),
            Immediate::Float(value) => float_bits(reading, value)?,
            Immediate::Int(value)
                if self.is_long_constant() && fits(value, 32) && written.wrapper != Wrapper::Lit64 =>
            {
                (value as u64) << 32
            }
            Immediate::Int(value) if written.wrapper != Wrapper::None && reading.is_64_bit() => value as u64,
            Immediate::Int(value) => integer_bits(self.target, reading, value)?,
        };
        let inline = reading.inline_code(self.target, bits).filter(|&code| {
            self.slot.accepts.contains(if constant::is_integer(code) { Accepts::INTEGER } else { Accepts::FLOAT })
        });
        match inline {
            Some(code) if written.wrapper == Wrapper::None => Ok(Value::Inline(code)),
            Some(_) if !takes_literal => Err(Problem::NoForcedLiteral),
            _ if !takes_literal => Err(Problem::NoLiteral),
            _ if reading.is_64_bit() => self.wide_literal(number, bits),
            _ => Ok(Value::Literal(bits as u32)),
        }
    }

    /// The 64-bit constant of `v_fmaak_f64` and `v_fmamk_f64`.
    fn is_long_constant(&self) -> bool {
        self.slot.accepts == Accepts::LITERAL && self.slot.written_as.is_64_bit()
    }

    fn has_literal64(&self) -> bool {
        self.target.family() == Family::Gfx1250 && self.form.has_room_for(self.target, self.slot, 2)
    }

    fn wide_literal(&self, number: Immediate, bits: u64) -> Result<Value, Problem> {
        let (is_float, wrapper) = (self.slot.written_as == Reading::F64, self.written.wrapper);
        let has_literal64 = self.has_literal64();
        let shares_constant = self.form.slots.iter().any(|slot| slot.accepts == Accepts::LITERAL);
        match number {
            Immediate::Float(_) if !is_float => Err(Problem::FloatForInteger),
            _ if wrapper == Wrapper::Lit64 && !has_literal64 && (is_float || bits >> 31 != 0) => {
                Err(Problem::NoLiteral64)
            }
            _ if (wrapper == Wrapper::Lit64 && has_literal64) || shares_constant => Ok(Value::Literal64(bits)),
            Immediate::Float(_) if has_literal64 && bits as u32 != 0 && wrapper == Wrapper::None => {
                Ok(Value::Literal64(bits))
            }
            Immediate::Float(_) => Ok(Value::Literal((bits >> 32) as u32)),
            Immediate::Int(value) if is_float && fits(value, 32) => Ok(Value::Literal(value as u32)),
            Immediate::Int(_) if is_float && bits as u32 == 0 && self.target.family() == Family::Gfx1250 => {
                Ok(Value::Literal((bits >> 32) as u32))
            }
            // Only these read the same whether hardware extends the sign or not.
            Immediate::Int(value) if has_literal64 && (wrapper == Wrapper::Lit || !(0..1 << 31).contains(&value)) => {
                Ok(Value::Literal64(bits))
            }
            Immediate::Int(value) if fits(value, 32) => Ok(Value::Literal(value as u32)),
            _ => Err(Problem::IntegerRange(32)),
        }
    }
}
