//! The values that formulas compute with. Operators make nodes, and a number beside a term becomes one of its kind.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use super::builder::{Builder, Sign};
use super::ir::{Binary, Class, Code, Fused, Id, Node, Order, Unary, holds};

#[derive(Clone, Copy)]
pub(crate) struct Term<'b> {
    pub(super) builder: &'b Builder,
    pub(super) id: Id,
}

/// The low and the high dword of each lane.
pub(crate) type Wide<'b> = [Term<'b>; 2];

pub(crate) trait Operand<'b>: Copy {
    fn beside(self, other: Term<'b>) -> Term<'b>;
}

impl<'b> Operand<'b> for Term<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for u32 {
    fn beside(self, other: Term<'b>) -> Term<'b> {
        other.constant(self.into())
    }
}

// Rust has a trait for each operator.
macro_rules! operators {
    ($($name:ident, $method:ident, $op:ident;)*) => {$(
        impl<'b, T: Operand<'b>> $name<T> for Term<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Binary::$op, other)
            }
        }
    )*};
}

operators! {
    Add, add, Add;
    Sub, sub, Sub;
    Mul, mul, Mul;
    BitAnd, bitand, And;
    BitOr, bitor, Or;
    BitXor, bitxor, Xor;
    Shl, shl, Shl;
    Shr, shr, Shr;
}

impl Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        if self.node().class == Class::Mask { self.map(Unary::Not) } else { self ^ self.constant(u64::MAX) }
    }
}

impl<'b> Term<'b> {
    pub(super) fn node(self) -> Node {
        self.builder.nodes.borrow()[self.id as usize]
    }

    pub(super) fn operand(self, index: usize) -> Self {
        self.builder.term(self.node().operands[index])
    }

    pub(super) fn known(self) -> Option<u64> {
        if let Code::Constant(value) = self.node().code { Some(value) } else { None }
    }

    /// Whether it is a scalar that has zeros in its high dword.
    pub(super) fn fits_dword(self) -> bool {
        let node = self.node();
        let is_shifted_down = node.code == Code::Binary(Binary::Shr)
            && (self.operand(0).fits_dword() || self.operand(1).known().is_some_and(|by| by >= 32));
        node.class == Class::Scalar && (node.is_narrow || is_shifted_down || matches!(node.code, Code::Compare(..)))
    }

    /// A scalar beside a scalar, and otherwise a dword in every lane.
    pub fn constant(self, value: u64) -> Self {
        if self.node().class == Class::Scalar { self.builder.scalar(value) } else { self.builder.splat(value as u32) }
    }

    pub fn with(self, op: Binary, other: impl Operand<'b>) -> Self {
        self.builder.binary(op, self, other.beside(self))
    }

    /// For an operation whose result is of the same kind.
    pub fn map(self, op: Unary) -> Self {
        self.builder.pure(Code::Unary(op), self.node().class, false, &[self])
    }

    pub fn sar(self, by: impl Operand<'b>) -> Self {
        self.with(Binary::Sar, by)
    }

    /// A mask, or for scalars 0 or 1.
    pub fn compare(self, order: Order, predicate: u32, other: impl Operand<'b>) -> Self {
        self.builder.compare(order, predicate, self, other.beside(self))
    }

    /// Compares without signs.
    pub fn is(self, predicate: u32, other: impl Operand<'b>) -> Self {
        self.compare(Order::Unsigned, predicate, other)
    }

    /// Whether a scalar is zero.
    pub(super) fn negated(self) -> Self {
        match self.node().code {
            Code::Compare(order, predicate) => {
                self.operand(0).compare(order, predicate ^ holds::ORDERED, self.operand(1))
            }
            _ => self.is(holds::EQUAL, 0),
        }
    }

    /// By a mask, or by a scalar that is zero or not.
    pub fn select(self, set: impl Operand<'b>, clear: impl Operand<'b>) -> Self {
        let (set, clear) = (set.beside(self), clear.beside(self));
        match self.known() {
            Some(0) => clear,
            Some(_) => set,
            None => {
                let is_narrow = set.fits_dword() && clear.fits_dword();
                self.builder.pure(Code::Select, set.node().class, is_narrow, &[self, set, clear])
            }
        }
    }

    pub fn low(self) -> Self {
        self.builder.low(self)
    }

    pub fn high(self) -> Self {
        self.as_joined().map_or_else(|| self >> 32, |[_, high]| high)
    }

    /// The scalar with this low dword and that high one.
    pub fn join(self, high: Self) -> Self {
        let is_half = high.node().code == Code::Binary(Binary::Shr) && high.operand(1).known() == Some(32);
        if is_half && high.operand(0).low().id == self.id { high.operand(0) } else { self | high << 32 }
    }

    pub(super) fn as_joined(self) -> Option<[Self; 2]> {
        let has = |term: Self, op| term.node().code == Code::Binary(op) && !term.node().is_narrow;
        let [low, high] = has(self, Binary::Or).then(|| [self.operand(0), self.operand(1)])?;
        let is_raised = has(high, Binary::Shl) && high.operand(1).known() == Some(32) && high.operand(0).fits_dword();
        (low.fits_dword() && is_raised).then(|| [low, high.operand(0)])
    }

    /// The low dword of a scalar in every lane.
    pub fn spread(self) -> Self {
        let source = match self.node().code {
            Code::Constant(value) => return self.builder.splat(value as u32),
            Code::Unary(Unary::FirstLane | Unary::Low) => self.operand(0),
            _ => self,
        };
        self.builder.pure(Code::Unary(Unary::Spread), Class::Vector, false, &[source])
    }

    pub fn first_lane(self) -> Self {
        match self.known() {
            Some(value) => self.builder.scalar(value),
            None => self.builder.pure(Code::Unary(Unary::FirstLane), Class::Scalar, true, &[self]),
        }
    }

    pub fn fused(self, op: Fused, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder.pure(Code::Fused(op), Class::Vector, false, &[self, factor.beside(self), addend.beside(self)])
    }

    /// Leaves the instruction to the interpreter if this mask is set in an active lane.
    pub fn doubt(self) {
        self.builder.doubt(self, Sign::Set);
    }

    /// The same if this f32 is a NaN, which it must be wherever one of `operands` is.
    pub fn doubt_nan(self, operands: &[Self]) -> Self {
        self.builder.doubt_result(self, operands, Sign::SingleNan);
        self
    }

    /// The same for the high dwords of f64 values.
    pub fn doubt_double_nan(self, operands: &[Self]) -> Self {
        self.builder.doubt_result(self, operands, Sign::DoubleNan);
        self
    }
}
