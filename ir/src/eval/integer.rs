//! Integer operations on known values.

use super::{Context, Flags, MAX_OPERANDS, Undefined, uncertain};
use crate::value::{Int, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntOp {
    Add,
    Sub,
    Mul,
    Divide {
        signed: bool,
    },
    Remainder {
        signed: bool,
    },
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
    FunnelLeft,
    FunnelRight,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    Abs,
    Distance {
        signed: bool,
    },
    MulHigh {
        signed: bool,
    },
    /// The exact result, or the nearest that fits.
    Saturate(Overflow, bool),
    /// Whether the exact result does not fit.
    Overflows(Overflow, bool),
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    /// Truncates or extends.
    Resize {
        signed: bool,
    },
    /// The new bits are undefined.
    AnyExtend,
    /// A value, an offset and a width.
    Field {
        signed: bool,
    },
    Compare(Relation, bool),
    /// -1, 0 or 1.
    Order {
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    Add,
    Sub,
    Mul,
    ShiftLeft,
    AddWithCarry,
    SubWithBorrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Relation {
    pub fn holds(self, a: &Int, b: &Int) -> bool {
        match self {
            Self::Equal => a == b,
            Self::Unequal => a != b,
            Self::Less => a < b,
            Self::AtMost => a <= b,
            Self::Greater => a > b,
            Self::AtLeast => a >= b,
        }
    }
}

impl IntOp {
    /// By the predicate of `icmp`.
    pub fn comparison(word: &str) -> Option<Self> {
        let relation = match word.strip_prefix(['u', 's']).unwrap_or(word) {
            "eq" => Relation::Equal,
            "ne" => Relation::Unequal,
            "lt" => Relation::Less,
            "le" => Relation::AtMost,
            "gt" => Relation::Greater,
            "ge" => Relation::AtLeast,
            _ => return None,
        };
        Some(Self::Compare(relation, word.starts_with('s')))
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Abs | Self::CountOnes | Self::LeadingZeros | Self::TrailingZeros => 1,
            Self::SwapBytes | Self::ReverseBits | Self::Resize { .. } | Self::AnyExtend => 1,
            Self::FunnelLeft | Self::FunnelRight | Self::Field { .. } => 3,
            Self::Overflows(Overflow::AddWithCarry | Overflow::SubWithBorrow, _) => 3,
            _ => 2,
        }
    }

    #[inline]
    pub(super) fn apply(self, cx: &Context<'_>, operands: &[&Value]) -> Result<Value, Undefined> {
        let mut known = [&Int::ZERO; MAX_OPERANDS];
        for (known, value) in known.iter_mut().zip(operands) {
            let Value::Exact(bits) = value else { return uncertain::apply(self, cx, operands) };
            *known = bits;
        }
        if self == Self::AnyExtend {
            return uncertain::apply(self, cx, operands);
        }
        Ok(self.exact(cx, known)?.map_or(Value::Poison, |result| Value::Exact(result.wrap(cx.result.width()))))
    }

    /// None is poison. The result is yet to be wrapped.
    pub(super) fn exact(self, cx: &Context<'_>, [a, b, c, _]: [&Int; MAX_OPERANDS]) -> Result<Option<Int>, Undefined> {
        let width = cx.operands[0].width();
        let both = |signed| (a.extended(width, signed), b.extended(width, signed));
        let unbounded = |operation, signed| {
            let (x, y) = both(signed);
            match operation {
                Overflow::Add => Some(x + y),
                Overflow::Sub => Some(x - y),
                Overflow::Mul => Some(x * y),
                Overflow::ShiftLeft => (b.count() < width).then(|| x << b.count()),
                Overflow::AddWithCarry => Some(x + y + c.wrap(1)),
                Overflow::SubWithBorrow => Some(x - y - c.wrap(1)),
            }
        };
        let wrapping = |operation| {
            let wraps =
                |flag, signed| cx.has(flag) && unbounded(operation, signed).is_none_or(|x| !x.fits(width, signed));
            unbounded(operation, false).filter(|_| !wraps(Flags::NUW, false) && !wraps(Flags::NSW, true))
        };
        let divided = |signed| {
            let (x, y) = both(signed);
            let (quotient, remainder) = x.divide(&y).ok_or("a division by zero")?;
            if quotient.fits(width, signed) { Ok((quotient, remainder)) } else { Err("a division that overflows") }
        };
        let unless = |flag, broken: bool, result| (!(broken && cx.has(flag))).then_some(result);
        let turn = || c.divide(&width.into()).map_or(0, |(_, remainder)| remainder.count());
        Ok(match self {
            Self::Add => wrapping(Overflow::Add),
            Self::Sub => wrapping(Overflow::Sub),
            Self::Mul => wrapping(Overflow::Mul),
            Self::ShiftLeft => wrapping(Overflow::ShiftLeft),
            Self::Divide { signed } => divided(signed).map(|(q, r)| unless(Flags::EXACT, !r.is_zero(), q))?,
            Self::Remainder { signed } => Some(divided(signed)?.1),
            Self::And => Some(a & b),
            Self::Or => unless(Flags::DISJOINT, !(a & b).is_zero(), a | b),
            Self::Xor => Some(a ^ b),
            Self::ShiftRight { .. } if b.count() >= width => None,
            Self::ShiftRight { signed } => {
                unless(Flags::EXACT, !a.wrap(b.count()).is_zero(), a.extended(width, signed) >> b.count())
            }
            Self::FunnelLeft => Some((a << width | b) >> (width - turn())),
            Self::FunnelRight => Some((a << width | b) >> turn()),
            Self::Min { signed } => Some(both(signed)).map(|(x, y)| x.min(y)),
            Self::Max { signed } => Some(both(signed)).map(|(x, y)| x.max(y)),
            Self::Abs => {
                Some(a.signed(width).abs()).and_then(|x| unless(Flags::EDGE_IS_POISON, !x.fits(width, true), x))
            }
            Self::Distance { signed } => unbounded(Overflow::Sub, signed).map(|x| x.abs()),
            Self::MulHigh { signed } => unbounded(Overflow::Mul, signed).map(|x| x >> width),
            Self::Saturate(operation, signed) => unbounded(operation, signed).map(|x| x.saturated(width, signed)),
            Self::Overflows(operation, signed) => unbounded(operation, signed).map(|x| (!x.fits(width, signed)).into()),
            Self::CountOnes => Some(a.count_ones().into()),
            Self::LeadingZeros => {
                unless(Flags::EDGE_IS_POISON, a.is_zero(), width.saturating_sub(a.bit_length()).into())
            }
            Self::TrailingZeros => {
                unless(Flags::EDGE_IS_POISON, a.is_zero(), a.trailing_zeros().unwrap_or(width).into())
            }
            Self::SwapBytes => Some((0..width / 8).fold(Int::ZERO, |sum, byte| sum << 8 | a.field(8 * byte, 8))),
            Self::ReverseBits => Some((0..width).fold(Int::ZERO, |sum, bit| sum << 1 | Int::from(a.bit(bit)))),
            Self::Resize { signed } => {
                let loses = |flag, signed| cx.has(flag) && !a.extended(width, signed).fits(cx.result.width(), signed);
                let result = unless(Flags::NNEG, a.bit(width - 1), a.extended(width, signed));
                result.filter(|_| !loses(Flags::NUW, false) && !loses(Flags::NSW, true))
            }
            Self::AnyExtend => Some(a.clone()),
            Self::Field { signed } => {
                (b.count() < width && b.count().saturating_add(c.count()) <= width && !c.is_zero())
                    .then(|| (a >> b.count()).extended(c.count(), signed))
            }
            Self::Compare(relation, signed) => {
                let (x, y) = both(signed);
                unless(Flags::SAMESIGN, a.bit(width - 1) != b.bit(width - 1), relation.holds(&x, &y).into())
            }
            Self::Order { signed } => Some(both(signed)).map(|(x, y)| Int::Small(x.cmp(&y) as i128)),
        })
    }
}
