//! Instructions whose result follows from their operands alone.

use std::cell::Cell;
use std::sync::Arc;

use wavetank_isa::{Family, Target};

use super::address::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::code::{Instruction, Op, Piece};
use crate::eval::{Context, Denormals, Flags, MAX_OPERANDS, Undefined};
use crate::types::{Leaf, space};
use crate::value::{Int, Object, Value};

pub(super) struct Computation<'a> {
    instruction: &'a Instruction,
    target: Target,
    cx: Context<'a>,
    /// For each operand, whether it has an element for each of the result's.
    is_vector: [bool; MAX_OPERANDS],
}

impl<'a> Computation<'a> {
    pub fn new(
        instruction: &'a Instruction,
        target: Target,
        denormals: Denormals,
        is_nominal: bool,
        gave_up: &'a Cell<bool>,
    ) -> Self {
        let operand = |index: usize| instruction.operands.get(index).map(|operand| &operand.ty);
        let operands = std::array::from_fn(|index| operand(index).and_then(|ty| ty.element()).unwrap_or(Leaf::BOOL));
        let flags = if let Op::Pure(_, flags) | Op::Offset(flags) = instruction.op { flags } else { Flags::empty() };
        // Passes leave stale promises behind, which harm nothing until something relies on them.
        let flags = if is_nominal { flags & Flags::EDGE_IS_POISON } else { flags };
        let result = instruction.result.ty.element().unwrap_or(Leaf::BOOL);
        let is_vector = std::array::from_fn(|index| operand(index).is_some_and(|ty| ty.count() > 1));
        Self { instruction, target, cx: Context { flags, denormals, operands, result, is_nominal, gave_up }, is_vector }
    }

    /// One leaf of the result. `read` gives a leaf of an operand.
    #[inline]
    pub fn leaf<'v>(&self, leaf: usize, read: impl Fn(usize, usize) -> &'v Value) -> Result<Value, Undefined> {
        let own = |operand: usize| read(operand, if self.is_vector[operand] { leaf } else { 0 });
        let length = || self.instruction.operands[0].ty.count() as usize;
        let uncertain = |index: &Value| if index.is_poison() { Value::Poison } else { self.lose() };
        Ok(match &self.instruction.op {
            Op::Pure(op, _) => {
                let count = self.instruction.operands.len();
                let operands: [_; MAX_OPERANDS] = std::array::from_fn(|index| own(index.min(count - 1)));
                op.apply(&self.cx, &operands[..count])?
            }
            Op::Splice(plan) => {
                let bits = |piece: &Piece| {
                    read(piece.operand as usize, piece.leaf as usize).field(piece.leaf_width, piece.from, piece.width)
                };
                match &plan[leaf][..] {
                    [only] => bits(only),
                    pieces => Value::concatenate(pieces.iter().map(|piece| (bits(piece), piece.width))),
                }
            }
            Op::ExtractElement => match own(1).exact().map(|index| index.count() as usize) {
                Some(index) if index < length() => read(0, index).clone(),
                Some(_) => Value::Poison,
                None => uncertain(own(1)),
            },
            Op::InsertElement => match own(2).exact().map(|index| index.count() as usize) {
                Some(index) if index < length() => own(usize::from(index == leaf)).clone(),
                Some(_) => Value::Poison,
                None => uncertain(own(2)),
            },
            Op::Offset(_) => self.offset(own(0), own(1)),
            Op::CastSpace => self.cast(own(0)),
            Op::InBuffer { bytes, is_indexed } => {
                super::buffer::address(self.target, *bytes, *is_indexed, [0, 1, 2, 3].map(own))?
            }
            _ => return Err("an operation that is not constant"),
        })
    }

    pub fn context(&self) -> &Context<'a> {
        &self.cx
    }

    fn lose(&self) -> Value {
        self.cx.gave_up.set(true);
        Value::Poison
    }

    fn offset(&self, base: &Value, by: &Value) -> Value {
        let (width, index_width) = (self.cx.result.width(), self.cx.operands[1].width());
        match (base, by) {
            (Value::Address(object, at), Value::Exact(by)) => {
                let wraps = self.cx.flags.contains(Flags::NUW) && by.bit(index_width - 1);
                let sum = (Int::from(*at) + by.signed(index_width)).signed(width.min(64));
                if wraps { Value::Poison } else { Value::Address(*object, sum.low() as i64) }
            }
            (Value::Exact(base), Value::Exact(by)) => {
                let wraps = |flags, signed| {
                    self.cx.flags.intersects(flags) && !(base + by.extended(index_width, signed)).fits(width, false)
                };
                let is_poison = wraps(Flags::NUW, false) || wraps(Flags::NUSW | Flags::INBOUNDS, true);
                // A buffer pointer's offset carries into nothing.
                let counted = if width > 64 { index_width } else { width };
                let sum = (base >> counted << counted) | (base + by.signed(index_width)).wrap(counted);
                if is_poison { Value::Poison } else { Value::Exact(sum.wrap(width)) }
            }
            (Value::Poison, _) | (_, Value::Poison) => Value::Poison,
            _ => self.lose(),
        }
    }

    fn cast(&self, pointer: &Value) -> Value {
        const SEGMENT_NULL: u64 = u32::MAX as u64;
        let (Leaf::Pointer(from), Leaf::Pointer(to)) = (self.cx.operands[0], self.cx.result) else {
            return self.lose();
        };
        let aperture = |space| if space == space::LOCAL { SHARED_APERTURE } else { PRIVATE_APERTURE };
        let is_wide = |space| Leaf::Pointer(space).width() == 64;
        let address = match pointer {
            Value::Address(Object::Private, at) if to == space::PRIVATE => return Value::of(*at as u32),
            Value::Address(..) | Value::Poison => return pointer.clone(),
            Value::Exact(address) => address.low(),
            _ => return self.lose(),
        };
        // There a flat pointer to scratch holds the lane, and where the wave's scratch lies.
        let is_hidden =
            self.target.family() == Family::Gfx1250 && [from, to].contains(&space::PRIVATE) && !self.cx.is_nominal;
        match (from, to) {
            (space::LOCAL | space::PRIVATE, space::FLAT) if address == SEGMENT_NULL => Value::of(0u64),
            (space::PRIVATE, space::FLAT) if is_hidden => Value::Address(Object::Private, address as i64),
            (space::LOCAL | space::PRIVATE, space::FLAT) => Value::of(aperture(from) | address),
            (space::FLAT, space::LOCAL | space::PRIVATE) if address == 0 => Value::of(SEGMENT_NULL),
            (space::FLAT, space::LOCAL | space::PRIVATE)
                if self.cx.is_nominal || address >> 32 == aperture(to) >> 32 && !is_hidden =>
            {
                Value::of(address as u32)
            }
            (_, space::CONSTANT_32) if is_wide(from) => Value::of(address as u32),
            _ if (is_wide(from) || from == space::CONSTANT_32) && is_wide(to) => Value::of(address),
            _ => Value::Poison,
        }
    }
}

/// The result of an instruction whose operands are constants.
pub(crate) fn fold(instruction: &Instruction, target: Target) -> Option<Arc<[Value]>> {
    let operands: Vec<_> = instruction.operands.iter().map(|operand| operand.values()).collect::<Option<_>>()?;
    let gave_up = Cell::new(false);
    let computation = Computation::new(instruction, target, Denormals::default(), false, &gave_up);
    (0..instruction.result.ty.count() as usize)
        .map(|leaf| computation.leaf(leaf, |operand, leaf| &operands[operand][leaf]).ok())
        .collect()
}
