//! Makes nodes. It folds what is known, and makes no node twice.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::ir::{Binary, Class, Code, Fused, Id, NONE, Node, Order, Unary, Unit, holds};
use super::term::Term;

pub(crate) struct Builder {
    pub(super) unit: Unit,
    pub(super) nodes: RefCell<Vec<Node>>,
    numbers: RefCell<FxHashMap<Node, Id>>,
    pub(super) doubts: RefCell<Vec<Doubt>>,
    /// The mask of the lanes whose doubts count, unless all do.
    pub(super) active: Cell<Option<Id>>,
}

/// A reason to leave an instruction to the interpreter, in the lanes of `active`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Doubt {
    pub value: Id,
    pub sign: Sign,
    pub active: Option<Id>,
}

/// What in a value raises a doubt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Set,
    SingleNan,
    /// The high dword of an f64 is that of a quiet NaN, and so is a NaN as an f32 too.
    DoubleNan,
}

impl Builder {
    pub(super) fn new(unit: Unit) -> Self {
        let (nodes, numbers, doubts, active) = Default::default();
        Self { unit, nodes, numbers, doubts, active }
    }

    pub fn scalar(&self, value: u64) -> Term<'_> {
        self.pure(Code::Constant(value), Class::Scalar, value >> 32 == 0, &[])
    }

    pub fn splat(&self, value: u32) -> Term<'_> {
        self.pure(Code::Constant(value.into()), Class::Vector, false, &[])
    }

    pub fn ramp(&self, first: u32, step: u32) -> Term<'_> {
        if step == 0 { self.splat(first) } else { self.pure(Code::Ramp(first, step), Class::Vector, false, &[]) }
    }

    pub(super) fn term(&self, id: Id) -> Term<'_> {
        Term { builder: self, id }
    }

    /// A node that has an effect, or whose value depends on when it runs.
    pub(super) fn push(&self, code: Code, class: Class, is_narrow: bool, operands: &[Term<'_>]) -> Term<'_> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node(code, class, is_narrow, operands));
        self.term(nodes.len() as Id - 1)
    }

    pub(super) fn pure(&self, code: Code, class: Class, is_narrow: bool, operands: &[Term<'_>]) -> Term<'_> {
        let mut numbers = self.numbers.borrow_mut();
        let number = numbers.entry(node(code, class, is_narrow, operands));
        self.term(*number.or_insert_with(|| self.push(code, class, is_narrow, operands).id))
    }

    /// After this, no earlier node is used again.
    pub(super) fn forget(&self) {
        self.numbers.borrow_mut().clear();
    }

    pub(super) fn mask_class(&self) -> Class {
        if self.unit == Unit::Avx512 { Class::Mask } else { Class::Vector }
    }

    pub(super) fn binary<'b>(&'b self, op: Binary, a: Term<'b>, b: Term<'b>) -> Term<'b> {
        use Binary::*;
        let class = a.node().class;
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        if commutes && a.known().is_some() && b.known().is_none() {
            return self.binary(op, b, a);
        }
        if let Some(value) = a.known().zip(b.known()).and_then(|(a, b)| fold(op, class, a, b)) {
            return a.constant(value);
        }
        let ones = if class == Class::Vector || a.fits_dword() { u32::MAX.into() } else { u64::MAX };
        let width = u64::from(ones.count_ones());
        match (op, b.known()) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, Some(0)) | (Mul, Some(1)) => return a,
            (And | Mul, Some(0)) => return b,
            (And, Some(mask)) if mask & ones == ones => return a,
            (Or, Some(mask)) if mask & ones == ones => return b,
            (Shr, Some(by)) if by >= width => return a.constant(0),
            (Shl, Some(by)) if by >= 32 && class == Class::Vector => return a.constant(0),
            (Shl | Shr | Sar, _) if a.known() == Some(0) => return a,
            (And | Or, _) if a.id == b.id => return a,
            (Sub | Xor, _) if a.id == b.id && class != Class::Mask => return a.constant(0),
            (Mul, Some(factor)) if factor.is_power_of_two() => return a << factor.ilog2(),
            _ => {}
        }
        let (first, second) = (a.node(), b.node());
        if op == Or && class == Class::Vector && self.unit == Unit::Avx512 && second.code == Code::Binary(Xor) {
            return b.operand(0).fused(Fused::Differences, b.operand(1), a);
        }
        let inverse = [Code::Binary(Lows), Code::Binary(Highs)];
        if matches!(op, FirstPairs | SecondPairs)
            && [first.code, second.code] == inverse
            && first.operands == second.operands
        {
            return self.term(first.operands[usize::from(op == SecondPairs)]);
        }
        let is_narrow = match op {
            And => a.fits_dword() || b.fits_dword(),
            Or | Xor => a.fits_dword() && b.fits_dword(),
            _ => false,
        };
        self.pure(Code::Binary(op), class, is_narrow, &[a, b])
    }

    pub(super) fn low<'b>(&'b self, value: Term<'b>) -> Term<'b> {
        use Binary::*;
        let node = value.node();
        let operands = || [0, 1].map(|index| self.term(node.operands[index]));
        match node.code {
            _ if value.fits_dword() => value,
            Code::Constant(value) => self.scalar(value & 0xffff_ffff),
            Code::Binary(Or) if let Some([low, _]) = value.as_joined() => low,
            Code::Binary(Add | Sub | Mul | And | Or | Xor) => self.pure(node.code, node.class, true, &operands()),
            Code::Binary(Shl) if operands()[1].known().is_some_and(|by| by < 32) => {
                self.pure(node.code, node.class, true, &operands())
            }
            _ => self.pure(Code::Unary(Unary::Low), node.class, true, &[value]),
        }
    }

    pub(super) fn compare<'b>(&'b self, order: Order, predicate: u32, a: Term<'b>, b: Term<'b>) -> Term<'b> {
        if a.node().class == Class::Scalar {
            return match (a.known().zip(b.known()), predicate) {
                (_, 0 | holds::ORDERED) => self.scalar(u64::from(predicate != 0)),
                (_, holds::UNEQUAL) if b.known() == Some(0) && matches!(a.node().code, Code::Compare(..)) => a,
                (_, holds::EQUAL) if b.known() == Some(0) && matches!(a.node().code, Code::Compare(..)) => a.negated(),
                (Some((a, b)), _) if order == Order::Unsigned => self.scalar(crate::ops::holds(predicate, a, b).into()),
                _ => {
                    let is_narrow = order == Order::Signed || (a.fits_dword() && b.fits_dword());
                    self.pure(Code::Compare(order, predicate), Class::Scalar, is_narrow, &[a, b])
                }
            };
        }
        // AVX2 has only two comparisons of integers.
        match (order, predicate) {
            (Order::Float, _) => {}
            _ if self.unit == Unit::Avx512 => {}
            (_, 0) => return self.splat(0),
            (_, holds::EQUAL) | (Order::Signed, holds::GREATER) => {}
            (Order::Signed, holds::LESS) => return self.compare(order, holds::GREATER, b, a),
            (_, holds::LESS | holds::GREATER) => {
                return self.compare(Order::Signed, predicate, a ^ (1 << 31), b ^ (1 << 31));
            }
            _ => return !self.compare(order, predicate ^ holds::ORDERED, a, b),
        }
        self.pure(Code::Compare(order, predicate), self.mask_class(), false, &[a, b])
    }

    /// The bits of a scalar that belong to one part of a wave.
    pub(super) fn mask_of<'b>(&'b self, bits: Term<'b>, part: usize) -> Term<'b> {
        let bits = bits >> (part * self.unit.lanes()) as u32;
        if self.unit == Unit::Avx512 {
            return self.pure(Code::Unary(Unary::MaskOf), Class::Mask, false, &[bits]);
        }
        let own = self.pure(Code::LaneBits, Class::Vector, false, &[]);
        (bits.spread() & own).is(holds::EQUAL, own)
    }

    /// A bit for each lane of the parts.
    pub(super) fn bits_of<'b>(&'b self, masks: &[Term<'b>]) -> Term<'b> {
        let bits = |mask| self.pure(Code::Unary(Unary::Bits), Class::Scalar, true, &[mask]);
        let placed = masks
            .iter()
            .zip((0..).step_by(self.unit.lanes()))
            .map(|(&mask, first): (_, u32)| if first < 32 { (bits(mask) << first).low() } else { bits(mask) << first });
        placed.fold(self.scalar(0), |all, bits| all | bits)
    }

    pub(super) fn doubt(&self, value: Term<'_>, sign: Sign) {
        let (doubt, mut doubts) =
            (Doubt { value: value.id, sign, active: self.active.get() }, self.doubts.borrow_mut());
        if !doubts.contains(&doubt) {
            doubts.push(doubt);
        }
    }

    /// A NaN among the operands shows in the result, so only that needs a look.
    pub(super) fn doubt_result(&self, result: Term<'_>, operands: &[Term<'_>], sign: Sign) {
        let shows = |doubt: &Doubt| {
            (doubt.sign, doubt.active) == (sign, self.active.get()) && operands.iter().any(|o| o.id == doubt.value)
        };
        self.doubts.borrow_mut().retain(|doubt| !shows(doubt));
        self.doubt(result, sign);
    }

    /// Takes the doubts, and gives a scalar that is zero if none of them holds.
    pub(super) fn take_doubts(&self) -> Term<'_> {
        let (mut doubts, mut any) = (self.doubts.take(), None);
        while let Some(Doubt { value, sign, active }) = doubts.pop() {
            let mut mask = self.term(value);
            if sign != Sign::Set {
                // One comparison looks at two values.
                let other = doubts.iter().position(|other| other.sign != Sign::Set && other.active == active);
                let other = other.map_or(value, |other| doubts.swap_remove(other).value);
                mask = self.compare(Order::Float, holds::UNORDERED, mask, self.term(other));
            }
            mask = active.map_or(mask, |active| mask & self.term(active));
            any = Some(any.map_or(mask, |any| any | mask));
        }
        self.bits_of(any.as_slice())
    }
}

fn node(code: Code, class: Class, is_narrow: bool, operands: &[Term<'_>]) -> Node {
    let operands = std::array::from_fn(|index| operands.get(index).map_or(NONE, |operand| operand.id));
    Node { code, class, is_narrow, operands }
}

fn fold(op: Binary, class: Class, a: u64, b: u64) -> Option<u64> {
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.unbounded_shl(b as u32),
        Binary::Shr => a.unbounded_shr(b as u32),
        Binary::Sar if class == Class::Scalar => (a as i64).unbounded_shr(b as u32) as u64,
        Binary::Sar => (a as i32).unbounded_shr(b as u32) as u64,
        _ => return None,
    })
}
