//! Instructions that give a value or have an effect, and the constant expressions that look like them.

use super::attributes::{Attributes, FunctionAttributes};
use super::parser::Parser;
use super::token::Token;
use crate::builder::{Built, bit_count};
use crate::code::{Access, Op, Operand, Sync};
use crate::eval::{Flags, IntOp, Pure, Relation};
use crate::intrinsics::{self, Call};
use crate::operations::{float_comparison, named};
use crate::run::AtomicOp;
use crate::types::{Leaf, Type, space};
use crate::value::Value;

const BINARY: [&str; 18] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor", "fadd", "fsub",
    "fmul", "fdiv", "frem",
];
const CASTS: [&str; 14] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
    "bitcast",
    "addrspacecast",
];
const OTHERS: [&str; 33] = [
    "fneg",
    "freeze",
    "icmp",
    "fcmp",
    "select",
    "phi",
    "getelementptr",
    "extractelement",
    "insertelement",
    "shufflevector",
    "extractvalue",
    "insertvalue",
    "alloca",
    "load",
    "store",
    "fence",
    "atomicrmw",
    "cmpxchg",
    "call",
    "tail",
    "musttail",
    "notail",
    "ret",
    "br",
    "switch",
    "unreachable",
    "indirectbr",
    "invoke",
    "callbr",
    "resume",
    "landingpad",
    "va_arg",
    "uselistorder",
];

pub(super) fn is_opcode(word: &str) -> bool {
    BINARY.contains(&word) || CASTS.contains(&word) || OTHERS.contains(&word)
}

impl<'a> Parser<'a> {
    /// After a comma.
    fn next_operand(&mut self) -> Built {
        self.mark(',')?;
        self.typed()
    }

    /// Whether a comma and another operand follow.
    fn has_more(&mut self) -> bool {
        let is_trailer = matches!(self.ahead(1), Token::Metadata(_) | Token::Word("align" | "addrspace"));
        !is_trailer && self.eat_mark(',')
    }

    /// `opcode` has been taken.
    pub fn expression(&mut self, opcode: &str) -> Built {
        let flags = self.flags();
        if self.eat_word("inrange") {
            self.skip_brackets();
        }
        self.in_brackets(|parser| parser.computation(opcode, flags))
    }

    /// `opcode` has been taken. `is_used` tells whether anything reads the result.
    pub fn instruction(&mut self, opcode: &str, is_used: bool) -> Built {
        match opcode {
            "tail" | "musttail" | "notail" => self.expect(Token::Word("call")).and_then(|()| self.call()),
            "call" => self.call(),
            "alloca" => self.allocation(),
            "load" | "store" => self.load_or_store(opcode),
            "atomicrmw" | "cmpxchg" => self.atomic(opcode, is_used),
            "fence" => {
                let (scope, order) = self.ordering()?;
                self.trailer()?;
                match fence(scope, order) {
                    Some(fence) => self.code.effect(Op::Sync(fence), Vec::new()),
                    None => Ok(Operand::undefined(Type::Void)),
                }
            }
            _ => {
                let flags = self.flags();
                let result = self.computation(opcode, flags)?;
                self.trailer().map(|_| result)
            }
        }
    }

    fn computation(&mut self, opcode: &str, flags: Flags) -> Built {
        let comparison = match opcode {
            "icmp" => IntOp::comparison(self.word()?).map(Pure::Int),
            "fcmp" => float_comparison(self.word()?),
            "getelementptr" => return self.element_address(flags),
            _ if !is_opcode(opcode) || OTHERS[19..].contains(&opcode) => {
                return Err(self.code.unmodelled(format!("`{opcode}`")));
            }
            _ => None,
        };
        let first = self.typed()?;
        let mut ty = first.ty.clone();
        let mut operands = vec![first];
        if CASTS.contains(&opcode) {
            self.expect(Token::Word("to"))?;
            ty = self.ty()?;
        } else if (BINARY.contains(&opcode) || comparison.is_some()) && !self.code.folds {
            self.mark(',')?;
            operands.push(self.operand(&ty)?);
        }
        let mut indices = Vec::new();
        while self.has_more() {
            if self.is_at_type() { operands.push(self.typed()?) } else { indices.push(self.count()?) }
        }
        let accuracy = if self.code.folds { Flags::empty() } else { self.trailer()?.accuracy };
        let code = &mut self.code;
        match (opcode, &operands[..]) {
            ("bitcast", [value]) if value.ty == ty => Ok(value.clone()),
            ("bitcast", _) => code.splice(ty, &operands),
            ("addrspacecast", _) => code.each(Op::CastSpace, ty, operands),
            ("extractelement", [vector, index]) => code.extract_element(vector.clone(), index.clone()),
            ("insertelement", [vector, element, index]) => {
                code.insert_element(vector.clone(), element.clone(), index.clone())
            }
            ("shufflevector", [sources @ .., mask]) => {
                let lanes: Vec<_> = mask
                    .values()
                    .unwrap_or_default()
                    .iter()
                    .map(|index| index.exact().map(|index| index.low()))
                    .collect();
                code.shuffle(mask.ty.with_element(code.element(&ty)?), sources, &lanes, Value::Poison)
            }
            ("extractvalue" | "insertvalue", [whole, part @ ..]) => {
                let step = |(ty, first): (Type, u64), &index: &u64| {
                    ty.member(index)
                        .filter(|_| index < ty.length())
                        .map(|member| (member.ty, first + member.first_leaf))
                };
                let (member, first) = indices.iter().try_fold((ty, 0), step).ok_or_else(|| code.misfit())?;
                let offset = whole.ty.leaves()[..first as usize].iter().map(|leaf| u64::from(leaf.width())).sum();
                match part {
                    [part] if bit_count(&part.ty) == bit_count(&member) => code.insert(whole, part, offset),
                    _ => Ok(whole.view(first, member)),
                }
            }
            _ => {
                let ty = match &operands[..] {
                    _ if comparison.is_some() => ty.with_element(Leaf::BOOL),
                    [_, chosen, _] => chosen.ty.clone(),
                    _ => ty,
                };
                let op = comparison.or_else(|| named(opcode)).ok_or_else(|| code.misfit())?;
                let implied = if matches!(op, Pure::Int(_) | Pure::Freeze) { Flags::empty() } else { self.implied };
                code.pure(op, flags | accuracy | implied, ty, &operands)
            }
        }
    }

    fn element_address(&mut self, flags: Flags) -> Built {
        let mut ty = Type::array(0, self.ty()?);
        let mut pointer = self.next_operand()?;
        let leaf = self.code.element(&pointer.ty)?;
        let index_leaf = Leaf::Int(if leaf.width() > 64 { 32 } else { leaf.width() });
        let signed = if flags.intersects(Flags::INBOUNDS | Flags::NUSW) { Flags::NSW } else { Flags::empty() };
        let no_wrap = signed | flags & Flags::NUW;
        while self.has_more() {
            let index = self.typed()?;
            let result = if index.ty.count() > 1 { index.ty.with_element(leaf) } else { pointer.ty.clone() };
            let member = ty
                .member(if ty.is_struct() { index.immediate().unwrap_or(u64::MAX) } else { 1 })
                .ok_or_else(|| self.code.misfit())?;
            let mut offset = Operand::int(index_leaf, member.offset as i64);
            if !ty.is_struct() {
                let outer = self.code.folds;
                self.code.folds |= index.values().is_some();
                let narrows =
                    if self.code.element(&index.ty)?.width() > index_leaf.width() { no_wrap } else { Flags::empty() };
                let index = self.code.pure(
                    Pure::Int(IntOp::Resize { signed: true }),
                    narrows,
                    index.ty.with_element(index_leaf),
                    &[index],
                )?;
                offset = self.code.pure(Pure::Int(IntOp::Mul), no_wrap, index.ty.clone(), &[index, offset])?;
                self.code.folds = outer;
            }
            if offset.ty.count() > 1 || offset.immediate() != Some(0) || result != pointer.ty {
                pointer = self.code.each(Op::Offset(flags), result, vec![pointer, offset])?;
            }
            ty = member.ty;
        }
        Ok(pointer)
    }

    fn allocation(&mut self) -> Built {
        self.eat_word("inalloca");
        let ty = self.ty()?;
        let mut size = Operand::int(Leaf::I64, ty.size() as i64);
        if self.has_more() {
            let count = self.typed()?;
            self.code.folds = count.values().is_some();
            let count = self.code.resize(&count, Leaf::I64, false)?;
            size = self.code.int(IntOp::Mul, &[&count, &size])?;
            self.code.folds = false;
        }
        let trailer = self.trailer()?;
        let alignment = trailer.alignment.unwrap_or(ty.alignment());
        self.code.each(Op::Allocate { alignment }, Leaf::Pointer(trailer.space.unwrap_or(space::FLAT)), vec![size])
    }

    /// The scope and the order, which are empty if not given.
    fn ordering(&mut self) -> Built<(&'a str, &'a str)> {
        let scope = if self.eat_word("syncscope") { self.in_brackets(Self::text)? } else { "" };
        let mut order = "";
        while let Token::Word(word @ ("unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst")) =
            self.peek()
        {
            (order, self.at) = (word, self.at + 1);
        }
        Ok((scope, order))
    }

    fn load_or_store(&mut self, opcode: &str) -> Built {
        self.eat_word("atomic");
        self.eat_word("volatile");
        let ty = self.ty()?;
        let value = (opcode == "store").then(|| self.operand(&ty)).transpose()?;
        let pointer = self.next_operand()?;
        self.ordering()?;
        let trailer = self.trailer()?;
        let access = self.code.access(&ty, trailer.alignment.unwrap_or(ty.alignment()))?;
        if let Some(value) = value {
            return self.code.store(value, pointer, access);
        }
        let access = Access {
            is_invariant: trailer.is_invariant,
            restriction: trailer.value.restrictions.first().cloned(),
            ..access
        };
        let loaded = self.code.load(&ty, pointer, access)?;
        trailer.value.apply(self, loaded)
    }

    fn atomic(&mut self, opcode: &str, is_used: bool) -> Built {
        self.eat_word("weak");
        self.eat_word("volatile");
        let name = if opcode == "cmpxchg" { None } else { Some(self.word()?) };
        let op = name.map_or(Some(AtomicOp::CompareAndSwap), AtomicOp::named);
        let op = op.ok_or_else(|| self.code.unmodelled(format!("`atomicrmw {}`", name.unwrap_or_default())))?;
        let mut operands = vec![self.typed()?];
        while self.has_more() {
            operands.push(self.typed()?);
        }
        self.ordering()?;
        self.trailer()?;
        let old = self.code.atomic(op, operands.clone(), is_used)?;
        if op != AtomicOp::CompareAndSwap {
            return Ok(old);
        }
        let swapped = self.code.int(IntOp::Compare(Relation::Equal, false), &[&old, &operands[1]])?;
        self.code.splice(Type::structure([old.ty.clone(), swapped.ty.clone()], false), &[old, swapped])
    }

    fn call(&mut self) -> Built {
        let flags = self.flags();
        let result = self.attributes(true)?;
        let ty = self.ty()?;
        self.skip_brackets();
        let callee = match self.peek() {
            Token::Global(name) if name.starts_with("llvm.") => Callee::Intrinsic(self.take()),
            Token::Word("asm") => {
                while matches!(self.peek(), Token::Word(_)) {
                    self.at += 1;
                }
                let text = self.text()?;
                self.mark(',').and_then(|()| self.text()).map(|constraints| Callee::Assembly(text, constraints))?
            }
            _ => Callee::Function(self.operand(&Leaf::Pointer(space::FLAT).into())?),
        };
        self.mark('(')?;
        let mut texts = Vec::new();
        let (arguments, attributes): (Vec<_>, Vec<_>) =
            self.list(')', |parser| parser.argument(&mut texts))?.into_iter().unzip();
        self.function_attributes(&mut FunctionAttributes::default())?;
        if self.peek() == Token::Mark('[') {
            self.skip();
        }
        let trailer = self.trailer()?;
        let value = match callee {
            Callee::Intrinsic(Token::Global(name)) => {
                let alignments = [0, 1].map(|index| attributes.get(index).and_then(|all| all.alignment).unwrap_or(1));
                let is_float = |ty: &Type| matches!(ty.element(), Some(Leaf::Float(_)));
                let implied = if is_float(&ty) || arguments.iter().any(|argument| is_float(&argument.ty)) {
                    self.implied
                } else {
                    Flags::empty()
                };
                let call = Call {
                    ty: &ty,
                    arguments: &arguments,
                    flags: flags | trailer.accuracy | implied,
                    alignments,
                    texts: &texts,
                };
                self.code.check_size(&ty)?;
                intrinsics::lower(&mut self.code, &name["llvm.".len()..], &call)?
            }
            Callee::Assembly(text, constraints) => self.code.empty_assembly(text, constraints, &ty, &arguments)?,
            Callee::Function(callee) => self.code.emit(Op::Call, ty.clone(), [vec![callee], arguments].concat())?,
            Callee::Intrinsic(_) => return Err(self.code.misfit()),
        };
        self.code.require(value.ty.count() == ty.count() && bit_count(&value.ty) == bit_count(&ty))?;
        let value = result.apply(self, Operand { ty, ..value })?;
        trailer.value.apply(self, value)
    }

    fn argument(&mut self, texts: &mut Vec<&'a str>) -> Built<(Operand, Attributes)> {
        if self.eat_word("metadata") {
            while !matches!(self.peek(), Token::Mark(',' | ')') | Token::End) {
                texts.extend(if let Token::Text(text) = self.peek() { Some(text) } else { None });
                self.skip();
            }
            return Ok((Operand::undefined(Type::Void), Attributes::default()));
        }
        let ty = self.ty()?;
        let attributes = self.attributes(false)?;
        let value = self.operand(&ty)?;
        Ok((attributes.apply(self, value)?, attributes))
    }
}

enum Callee<'a> {
    Intrinsic(Token<'a>),
    /// Its text and its constraints.
    Assembly(&'a str, &'a str),
    Function(Operand),
}

/// None for a fence that is too narrow to order the waves of a workgroup in all address spaces.
fn fence(scope: &str, order: &str) -> Option<Sync> {
    let is_wide = !scope.ends_with("one-as") && !["singlethread", "wavefront"].contains(&scope);
    is_wide.then_some(Sync::Fence { releases: order != "acquire", acquires: order != "release" })
}
