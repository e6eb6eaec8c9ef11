//! Operators and conversions. A register has no type, so it takes the one that its company suggests.

use std::cmp::Ordering;

use wavetank_emu::stepping::{Location, Scalar};

use super::{Context, Expr, Printed};
use crate::error::{Error, Result, fail};
use crate::value::{Content, Type, Value, low_bits, sign_extended};

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// The float type that so many bits would be.
pub(crate) fn float_of(bits: u32) -> Option<Scalar> {
    [Scalar::F16, Scalar::F32, Scalar::F64].into_iter().find(|float| float.bits() == bits)
}

fn decode(scalar: Scalar, bits: u64) -> Number {
    match scalar {
        Scalar::Signed(width) => Number::Integer(sign_extended(bits, width).into()),
        Scalar::Unsigned(_) | Scalar::Bits(_) => Number::Integer(bits.into()),
        Scalar::Float(float) => Number::Float(float.decode(bits)),
    }
}

fn encode(scalar: Scalar, number: Number) -> u64 {
    match (scalar, number) {
        (Scalar::Float(float), _) => float.encode(number.float()),
        (_, Number::Integer(value)) => low_bits(value as u64, scalar.bits()),
        (_, Number::Float(value)) => low_bits(value as i128 as u64, scalar.bits()),
    }
}

fn scalar_of(value: &Value) -> Result<Scalar> {
    match value.ty {
        Type::Scalar(scalar) => Ok(scalar),
        Type::Pointer(..) => Ok(Scalar::Unsigned(value.ty.bits() as u32)),
        ref ty => fail(format!("A value of type {ty} is not a number.")),
    }
}

impl Context<'_, '_> {
    fn number(&self, value: &Value) -> Result<Number> {
        Ok(decode(scalar_of(value)?, self.bits(value)?))
    }

    pub fn integer(&self, value: &Value) -> Result<i64> {
        match self.number(value)? {
            Number::Integer(value) => Ok(value as i64),
            Number::Float(value) => fail(format!("An integer is needed, not {value:?}.")),
        }
    }

    pub(super) fn is_true(&self, value: &Value) -> Result<bool> {
        Ok(self.number(value)?.float() != 0.0)
    }

    pub(super) fn cast(&self, value: &Value, ty: &Type) -> Result<Value> {
        match (&self.decayed(value)?, ty) {
            (value @ Value { ty: Type::Pointer(_, window), .. }, Type::Pointer(to, _)) => {
                Ok(Value::of_bits(Type::Pointer(to.clone(), *window), self.bits(value)?))
            }
            (value, Type::Pointer(..)) => Ok(Value::of_bits(ty.clone(), self.integer(value)? as u64)),
            (Value { ty: Type::Scalar(Scalar::Bits(bits)), .. }, Type::Scalar(to)) if to.bits() <= *bits => {
                Ok(value.part(ty.clone(), 0))
            }
            (Value { ty: Type::Scalar(Scalar::Bits(bits)), .. }, Type::Scalar(to @ Scalar::Float(_))) => {
                fail(format!("The value has {bits} bits, and {to} needs {}.", to.bits()))
            }
            (value, Type::Scalar(to)) => Ok(Value::of_bits(ty.clone(), encode(*to, self.number(value)?))),
            _ => fail("Invalid cast."),
        }
    }

    /// An array in memory stands for a pointer to its start.
    fn decayed(&self, value: &Value) -> Result<Value> {
        match value.ty {
            Type::Array(..) => {
                self.address_of(&self.target(value)?).or_else(|_| scalar_of(value).map(|_| value.clone()))
            }
            _ => Ok(value.clone()),
        }
    }

    pub(super) fn unary(&self, operator: char, value: &Value) -> Result<Value> {
        match (operator, self.number(value)?) {
            ('!', number) => Ok(Value::integer((number.float() == 0.0).into())),
            ('~', _) => Ok(Value::of_bits(value.ty.clone(), !self.integer(value)? as u64)),
            ('-', Number::Float(float)) => {
                Ok(Value::of_bits(value.ty.clone(), encode(scalar_of(value)?, Number::Float(-float))))
            }
            ('-', Number::Integer(integer)) => Ok(Value::integer(-integer as i64)),
            _ => Ok(value.clone()),
        }
    }

    pub(super) fn binary(&self, operator: &str, left: &Value, right: &Value) -> Result<Value> {
        let (left, right) = (&self.decayed(left)?, &self.decayed(right)?);
        let stride = |pointee| self.known.symbols.pointee(pointee).bits().div_ceil(8).max(1) as i64;
        match (operator, &left.ty, &right.ty) {
            ("-", Type::Pointer(to, _), Type::Pointer(..)) => {
                return Ok(Value::integer(
                    self.integer(left)?.wrapping_sub(self.integer(right)?).wrapping_div(stride(to)),
                ));
            }
            ("+" | "-", Type::Pointer(to, _), Type::Scalar(_)) => {
                let offset = self.integer(right)?.wrapping_mul(if operator == "+" { stride(to) } else { -stride(to) });
                return Ok(Value::of_bits(left.ty.clone(), self.bits(left)?.wrapping_add_signed(offset)));
            }
            ("+", Type::Scalar(_), Type::Pointer(..)) => return self.binary(operator, right, left),
            _ => {}
        }
        let accepts: Option<fn(Option<Ordering>) -> bool> = match operator {
            "==" => Some(|order| order == Some(Ordering::Equal)),
            "!=" => Some(|order| order != Some(Ordering::Equal)),
            "<" => Some(|order| order.is_some_and(Ordering::is_lt)),
            "<=" => Some(|order| order.is_some_and(Ordering::is_le)),
            ">" => Some(|order| order.is_some_and(Ordering::is_gt)),
            ">=" => Some(|order| order.is_some_and(Ordering::is_ge)),
            _ => None,
        };
        let compares = accepts.is_some();
        let ((left_type, a), (right_type, b)) =
            (self.beside(left, right, compares)?, self.beside(right, left, compares)?);
        let floats = [left_type, right_type].into_iter().filter(|scalar| matches!(scalar, Scalar::Float(_)));
        // The narrower type, so that an f32 equals the literal that it was printed as.
        match (a, b, floats.min_by_key(|float| float.bits()), accepts) {
            (Number::Integer(a), Number::Integer(b), _, Some(accepts)) => {
                Ok(Value::integer(accepts(Some(a.cmp(&b))).into()))
            }
            (Number::Integer(a), Number::Integer(b), ..) => {
                let is_wide = |scalar| matches!(scalar, Scalar::Unsigned(64) | Scalar::Bits(64));
                let ty = if is_wide(left_type) || is_wide(right_type) {
                    Type::Scalar(Scalar::Bits(64))
                } else {
                    Type::INTEGER
                };
                Ok(Value::of_bits(ty, on_integers(operator, a, b)? as u64))
            }
            (_, _, narrowest, _) => {
                let ty = narrowest.filter(|float| float.bits() <= 32).map_or(Scalar::F64, |_| Scalar::F32);
                let [a, b] = [a, b].map(|number| decode(ty, encode(ty, number)).float());
                let result = match (operator, accepts) {
                    (_, Some(accepts)) => return Ok(Value::integer(accepts(a.partial_cmp(&b)).into())),
                    ("+", _) => a + b,
                    ("-", _) => a - b,
                    ("*", _) => a * b,
                    ("/", _) => a / b,
                    _ => return fail(format!("`{operator}' needs integers.")),
                };
                Ok(Value::of_bits(Type::Scalar(ty), encode(ty, Number::Float(result))))
            }
        }
    }

    /// Bits are a float beside a float. In a comparison they are signed, unless the other side needs the top bit.
    fn beside(&self, value: &Value, other: &Value, compares: bool) -> Result<(Scalar, Number)> {
        let scalar = match (scalar_of(value)?, scalar_of(other)?, self.number(other)?) {
            (Scalar::Bits(bits), _, Number::Float(_)) => float_of(bits).unwrap_or(Scalar::Bits(bits)),
            (Scalar::Bits(bits @ 16..), Scalar::Signed(_), Number::Integer(other))
                if compares && other < 1 << (bits - 1) =>
            {
                Scalar::Signed(bits)
            }
            (Scalar::Bits(bits @ 16..), Scalar::Bits(same), _) if compares && same == bits => Scalar::Signed(bits),
            (scalar, ..) => scalar,
        };
        Ok((scalar, decode(scalar, self.bits(value)?)))
    }

    /// The writes that give a stored value another, or each lane its own.
    pub fn assignments(&self, targets: Printed, value: &Expr) -> Result<Vec<(Location, Vec<u8>)>> {
        match targets {
            Printed::One(target) => Ok(vec![self.assignment(&target, &self.evaluate(value)?)?]),
            Printed::Lanes(targets) => {
                let write =
                    |(lane, target): (_, Result<_>)| self.assignment(&target?, &self.in_lane(lane).evaluate(value)?);
                targets.into_iter().enumerate().map(write).collect()
            }
        }
    }

    fn assignment(&self, target: &Value, value: &Value) -> Result<(Location, Vec<u8>)> {
        let span = match (target.span(), &target.content) {
            (Some(span), _) => span,
            (_, Content::Unavailable(why)) => return fail(format!("The variable cannot be set: {why}.")),
            _ => return fail("Left operand of assignment is not an lvalue."),
        };
        let width = target.ty.bits();
        let scalar = scalar_of(target)
            .map_err(|_| Error("Set one element at a time, or give the value a type of its width.".into()))?;
        let source = self.decayed(value)?;
        let bits = match (scalar, scalar_of(&source)?, self.number(&source)?) {
            (_, Scalar::Bits(own), _) if u64::from(own) == width => self.bits(&source)?,
            (Scalar::Bits(bits), Scalar::Float(_), number) => {
                let float = Some(scalar_of(&source)?).filter(|own| own.bits() == bits).or(float_of(bits));
                encode(float.ok_or_else(|| Error(format!("No float type has {bits} bits.")))?, number)
            }
            (Scalar::Signed(_) | Scalar::Unsigned(_) | Scalar::Bits(_), _, Number::Integer(integer))
                if !(-(1 << (width - 1))..1 << width).contains(&integer) =>
            {
                return fail(format!("{integer} does not fit {width} bits."));
            }
            (_, _, number) => encode(scalar, number),
        };
        let mut bytes = [0; 16];
        self.read(span.start, &mut bytes[..span.len as usize])?;
        let mask = u128::from(low_bits(u64::MAX, width as u32)) << target.bit;
        let merged = u128::from_le_bytes(bytes) & !mask | u128::from(bits) << target.bit;
        Ok((span.start, merged.to_le_bytes()[..span.len as usize].to_vec()))
    }
}

fn on_integers(operator: &str, a: i128, b: i128) -> Result<i128> {
    let shift = || u32::try_from(b).ok().filter(|&by| by < 64).ok_or_else(|| Error(format!("Cannot shift by {b}.")));
    let by_zero = || Error("Division by zero.".into());
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b).ok_or_else(by_zero)?,
        "%" => a.checked_rem(b).ok_or_else(by_zero)?,
        "<<" => a << shift()?,
        ">>" => a >> shift()?,
        "&" => a & b,
        "|" => a | b,
        _ => a ^ b,
    })
}
