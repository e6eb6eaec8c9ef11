//! Builds a function, and refuses operands of the wrong shape, so that running it cannot go astray.

use std::sync::Arc;

use wavetank_isa::Target;

use crate::ReadError;
use crate::code::{Access, Block, Exit, Function, Instruction, Local, Op, Operand, Padding, Piece, Source};
use crate::eval::{Flags, IntOp, Pure, Restriction};
use crate::run::{AtomicOp, Schedule, fold};
use crate::types::{Leaf, MAX_LEAVES, MAX_WIDTH, Type, space};
use crate::value::Value;

const MAX_SLOTS: u32 = 1 << 22;
const MAX_BLOCKS: usize = 1 << 14;
/// Those below are for the pointers among a function's arguments.
const FIRST_LOADED_BUFFER: u32 = 64;

pub(crate) type Built<T = Operand> = Result<T, ReadError>;

pub(crate) struct Builder {
    pub function: Function,
    pub block: usize,
    pub line: u32,
    pub target: Target,
    /// Inside a constant expression, operations are done at once.
    pub folds: bool,
    sites: u32,
}

impl Builder {
    pub fn new(target: Target) -> Self {
        let function = Function { blocks: vec![Block::default()], ..Function::default() };
        Self { function, block: 0, line: 0, target, folds: false, sites: 0 }
    }

    pub fn finish(mut self) -> Function {
        self.function.schedule = Schedule::of(&self.function.blocks);
        self.function
    }

    pub fn error(&self, message: impl Into<String>) -> ReadError {
        ReadError::new(self.line as usize, message)
    }

    pub fn unmodelled(&self, what: impl std::fmt::Display) -> ReadError {
        self.error(format!("{what} is not modelled"))
    }

    pub fn misfit(&self) -> ReadError {
        self.error("the operands do not fit the operation")
    }

    pub fn require(&self, fits: bool) -> Built<()> {
        if fits { Ok(()) } else { Err(self.misfit()) }
    }

    pub fn element(&self, ty: &Type) -> Built<Leaf> {
        ty.element().ok_or_else(|| self.misfit())
    }

    pub fn new_block(&mut self) -> Built<usize> {
        if self.function.blocks.len() == MAX_BLOCKS {
            return Err(self.error(format!("a function may have {MAX_BLOCKS} blocks")));
        }
        self.function.blocks.push(Block::default());
        Ok(self.function.blocks.len() - 1)
    }

    pub fn exit(&mut self, exit: Exit) {
        let block = &mut self.function.blocks[self.block];
        (block.exit, block.exit_line) = (exit, self.line);
    }

    /// Refuses a type that is too large to be a value.
    pub fn check_size(&self, ty: &Type) -> Built<()> {
        let is_packed_wide = |(_, ty): &(u64, Type)| ty.width() > MAX_WIDTH.into() && ty.width() / ty.count() % 8 != 0;
        if ty.count() > MAX_LEAVES || ty.parts().iter().any(is_packed_wide) {
            return Err(self.error(format!("a value may have {MAX_LEAVES} elements")));
        }
        Ok(())
    }

    pub fn local(&mut self, ty: Type) -> Built<Local> {
        self.check_size(&ty)?;
        let slot = self.function.slots;
        self.function.slots += ty.count() as u32;
        if self.function.slots > MAX_SLOTS {
            return Err(self.error(format!("the values of a function may have {MAX_SLOTS} elements in all")));
        }
        Ok(Local { ty, slot })
    }

    pub fn emit(&mut self, op: Op, ty: impl Into<Type>, operands: Vec<Operand>) -> Built {
        let result = self.local(ty.into())?;
        let instruction = Instruction { op, result: result.clone(), operands, line: self.line };
        if self.folds {
            let values = fold(&instruction, self.target).ok_or_else(|| self.unmodelled("this constant expression"))?;
            return Ok(Operand { ty: result.ty, source: Source::Constant(values) });
        }
        self.function.blocks[self.block].instructions.push(instruction);
        Ok(result.into())
    }

    /// Each operand is a scalar, or has an element for each of the result's.
    pub fn each(&mut self, op: Op, ty: impl Into<Type>, operands: Vec<Operand>) -> Built {
        let ty = ty.into();
        let fits = |operand: &Operand| operand.ty.element().is_some() && [1, ty.count()].contains(&operand.ty.count());
        self.require(ty.element().is_some() && operands.iter().all(fits))?;
        self.emit(op, ty, operands)
    }

    /// The operands are scalars.
    pub fn effect(&mut self, op: Op, operands: Vec<Operand>) -> Built {
        self.require(operands.iter().all(|operand| matches!(operand.ty, Type::Leaf(_))))?;
        self.emit(op, Type::Void, operands)
    }

    pub fn pure(&mut self, op: Pure, flags: Flags, ty: impl Into<Type>, operands: &[Operand]) -> Built {
        let ty = ty.into();
        let operands = operands.get(..op.arity()).ok_or_else(|| self.misfit())?;
        if let (Type::Aggregate(_), Pure::Freeze | Pure::Select) = (&ty, &op) {
            return self.on_members(op, flags, ty, operands);
        }
        let is_float = |ty: &Type| matches!(ty.element(), Some(Leaf::Float(_)));
        let as_wide = |other: &Type| other.element().map(Leaf::width) == ty.element().map(Leaf::width);
        self.require(match op {
            Pure::Float(_) | Pure::Elementary(_) => is_float(&ty) && operands[0].ty.element() == ty.element(),
            Pure::Freeze | Pure::Restrict(_) => as_wide(&operands[0].ty),
            Pure::Select => as_wide(&operands[1].ty) && as_wide(&operands[2].ty),
            Pure::IntToFloat { .. } => is_float(&ty) && !is_float(&operands[0].ty),
            Pure::Int(_) | Pure::Target(_) => true,
            _ => is_float(&operands[0].ty),
        })?;
        self.each(Op::Pure(op, flags), ty, operands.to_vec())
    }

    fn on_members(&mut self, op: Pure, flags: Flags, ty: Type, operands: &[Operand]) -> Built {
        let (condition, data) = operands.split_at(operands.len() / 3);
        self.require(data.iter().all(|operand| operand.ty == ty))?;
        let (mut members, mut first) = (Vec::new(), 0);
        for (_, part) in ty.parts() {
            let views = condition.iter().cloned().chain(data.iter().map(|operand| operand.view(first, part.clone())));
            members.push(self.pure(op.clone(), flags, part.clone(), &views.collect::<Vec<_>>())?);
            first += part.count();
        }
        self.splice(ty, &members)
    }

    /// The result has the first operand's type.
    pub fn int(&mut self, op: IntOp, operands: &[&Operand]) -> Built {
        let operands: Vec<_> = operands.iter().copied().cloned().collect();
        let ty = match op {
            IntOp::Compare(..) | IntOp::Overflows(..) => operands[0].ty.with_element(Leaf::BOOL),
            _ => operands[0].ty.clone(),
        };
        self.pure(Pure::Int(op), Flags::empty(), ty, &operands)
    }

    pub fn resize(&mut self, value: &Operand, to: Leaf, signed: bool) -> Built {
        if self.element(&value.ty)?.width() == to.width() {
            return Ok(value.read_as(to));
        }
        let op = Pure::Int(IntOp::Resize { signed });
        self.pure(op, Flags::empty(), value.ty.with_element(to), std::slice::from_ref(value))
    }

    pub fn restrict(&mut self, value: Operand, restriction: &Arc<Restriction>) -> Built {
        match value.ty.element() {
            Some(_) => self.pure(Pure::Restrict(restriction.clone()), Flags::empty(), value.ty.clone(), &[value]),
            None => Ok(value),
        }
    }

    /// All the bits of the operands, the lowest first, as one value.
    pub fn splice(&mut self, ty: impl Into<Type>, operands: &[Operand]) -> Built {
        let spans: Vec<_> = operands.iter().map(|operand| (operand, 0..bit_count(&operand.ty))).collect();
        self.splice_spans(ty.into(), &spans)
    }

    /// Spans of the operands' bits, the lowest first, as one value.
    pub fn splice_spans(&mut self, ty: Type, spans: &[(&Operand, std::ops::Range<u64>)]) -> Built {
        self.check_size(&ty)?;
        let mut pieces = Vec::new();
        for (index, (operand, span)) in spans.iter().enumerate() {
            self.require(span.start <= span.end && span.end <= bit_count(&operand.ty))?;
            let mut start = 0;
            for (leaf, leaf_width) in operand.ty.leaves().into_iter().map(Leaf::width).enumerate() {
                let (from, to) = (span.start.max(start), span.end.min(start + u64::from(leaf_width)));
                if from < to {
                    let (from, width) = ((from - start) as u32, (to - from) as u32);
                    pieces.push(Piece { operand: index as u32, leaf: leaf as u32, leaf_width, from, width });
                }
                start += u64::from(leaf_width);
            }
        }
        pieces.reverse();
        let mut plan = Vec::new();
        for leaf in ty.leaves() {
            let (mut parts, mut wanted) = (Vec::new(), leaf.width());
            while wanted > 0 {
                let piece = pieces.pop().ok_or_else(|| self.misfit())?;
                let width = piece.width.min(wanted);
                pieces.extend((width < piece.width).then(|| Piece {
                    from: piece.from + width,
                    width: piece.width - width,
                    ..piece
                }));
                parts.push(Piece { width, ..piece });
                wanted -= width;
            }
            plan.push(parts);
        }
        self.require(pieces.is_empty())?;
        self.emit(Op::Splice(plan), ty, spans.iter().map(|(operand, _)| (*operand).clone()).collect())
    }

    /// Replaces bits from `offset` on.
    pub fn insert(&mut self, whole: &Operand, part: &Operand, offset: u64) -> Built {
        let (width, end) = (bit_count(&part.ty), bit_count(&whole.ty));
        self.splice_spans(
            whole.ty.clone(),
            &[(whole, 0..offset), (part, 0..width), (whole, offset.saturating_add(width)..end)],
        )
    }

    /// Picks elements of two vectors. A missing index gives `filler`.
    pub fn shuffle(&mut self, ty: Type, sources: &[Operand], mask: &[Option<u64>], filler: Value) -> Built {
        let leaf = self.element(&ty)?;
        let elements: Vec<_> = sources.iter().flat_map(elements).collect();
        let filler = Operand::constant(leaf, filler);
        let pick =
            |index: &Option<u64>| index.and_then(|index| elements.get(index as usize)).unwrap_or(&filler).clone();
        self.splice(ty, &mask.iter().map(pick).collect::<Vec<_>>())
    }

    pub fn extract_element(&mut self, vector: Operand, index: Operand) -> Built {
        let leaf = self.element(&vector.ty)?;
        self.require(index.ty.count() == 1)?;
        self.emit(Op::ExtractElement, leaf, vec![vector, index])
    }

    pub fn insert_element(&mut self, vector: Operand, element: Operand, index: Operand) -> Built {
        self.require(
            element.ty.count() == 1
                && index.ty.count() == 1
                && element.ty.width() * vector.ty.count() == vector.ty.width(),
        )?;
        self.each(Op::InsertElement, vector.ty.clone(), vec![vector, element, index])
    }

    /// Folds the elements of a vector from the left.
    pub fn reduce(&mut self, op: &Pure, flags: Flags, start: Option<&Operand>, vector: &Operand) -> Built {
        let mut all = start.cloned().into_iter().chain(elements(vector));
        let first = all.next().ok_or_else(|| self.misfit())?;
        all.try_fold(first, |sum, next| self.operate(op.clone(), flags, &sum.ty.clone(), &[sum, next]))
    }

    pub fn access(&mut self, ty: &Type, alignment: u64) -> Built<Access> {
        self.check_size(ty)?;
        let parts = ty.stored();
        let site = self.sites;
        self.sites = site.wrapping_add(parts.len() as u32);
        Ok(Access {
            parts,
            alignment,
            site,
            buffer: FIRST_LOADED_BUFFER + site % FIRST_LOADED_BUFFER,
            ..Access::default()
        })
    }

    pub fn load(&mut self, ty: &Type, pointer: Operand, mut access: Access) -> Built {
        access.is_invariant |= matches!(self.space_of(&pointer)?, space::CONSTANT | space::CONSTANT_32);
        if access.parts.len() as u64 == ty.count() {
            return self.emit(Op::Load(access), ty.clone(), vec![pointer]);
        }
        access.restriction = None;
        let stored = tuple(&access);
        let raw = self.emit(Op::Load(access), stored, vec![pointer])?;
        self.splice(ty.clone(), &[raw])
    }

    pub fn store(&mut self, value: Operand, pointer: Operand, access: Access) -> Built {
        self.space_of(&pointer)?;
        let value =
            if access.parts.len() as u64 == value.ty.count() { value } else { self.splice(tuple(&access), &[value])? };
        self.emit(Op::Store(access), Type::Void, vec![pointer, value])
    }

    /// Of a register, or some other place that needs no alignment.
    pub fn store_at(&mut self, value: Operand, place: Value, padding: Padding) -> Built {
        let access = Access { padding, ..self.access(&value.ty, 1)? };
        self.store(value, Operand::constant(Leaf::Pointer(space::GLOBAL), place), access)
    }

    /// The operands are a pointer and the values.
    pub fn atomic(&mut self, op: AtomicOp, operands: Vec<Operand>, is_used: bool) -> Built {
        self.require(operands.len() == if op == AtomicOp::CompareAndSwap { 3 } else { 2 })?;
        self.space_of(&operands[0])?;
        let ty = operands[1].ty.clone();
        self.require(self.element(&ty)?.width() % 8 == 0 && operands[operands.len() - 1].ty == ty)?;
        self.each(Op::Atomic { op, alignment: ty.width() / 8, is_used }, ty, operands)
    }

    pub fn space_of(&self, pointer: &Operand) -> Built<u32> {
        match pointer.ty {
            Type::Leaf(Leaf::Pointer(space @ (space::FLAT | space::GLOBAL | space::LOCAL..=space::CONSTANT_32))) => {
                Ok(space)
            }
            Type::Leaf(Leaf::Pointer(other)) => Err(self.unmodelled(format!("memory in address space {other}"))),
            _ => Err(self.misfit()),
        }
    }

    /// Makes `to` a copy of a value that has the same bits.
    pub fn assign(&mut self, to: &Local, value: Operand) -> Built<()> {
        self.splice(to.ty.clone(), &[value])?;
        self.function.slots -= to.ty.count() as u32;
        let copy = self.function.blocks[self.block].instructions.last_mut();
        copy.into_iter().for_each(|copy| copy.result = to.clone());
        Ok(())
    }
}

pub(crate) fn bit_count(ty: &Type) -> u64 {
    ty.parts().iter().map(|(_, part)| part.width()).sum()
}

pub(crate) fn elements(vector: &Operand) -> Vec<Operand> {
    vector.ty.leaves().into_iter().zip(0..).map(|(leaf, index)| vector.view(index, leaf.into())).collect()
}

fn tuple(access: &Access) -> Type {
    Type::structure(access.parts.iter().map(|(_, leaf)| (*leaf).into()), true)
}
