//! Assembly text to an instruction.
//!
//! A line is read once into operands and modifiers. Those are bound to each form of the mnemonic in turn, and the first
//! form that takes them is validated. If none does, the form that came closest explains why.

mod bind;
mod cursor;
mod error;
mod mismatch;
mod mnemonic;
mod number;
mod operands;
mod register;
mod validate;

pub(crate) use cursor::Cursor;
pub use error::ParseError;
pub(crate) use error::{Result, Span};
pub(crate) use validate::is_valid;

use std::ops::Range;

use crate::expr::Symbols;
use crate::form::Form;
use crate::{Inst, Target};
use bind::Binding;
use mismatch::Mismatch;
use mnemonic::Mnemonic;
use operands::Operands;

/// An operand that waits for a symbol's value, and has been encoded as zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fixup {
    /// The expression's text.
    pub span: Range<usize>,
    pub kind: FixupKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixupKind {
    /// The low 16 bits of the first word.
    Branch,
    /// The last four bytes.
    Literal32,
    /// The last eight bytes.
    Literal64,
}

/// What becomes of a line that LLVM takes although it cannot encode it, such as one whose offset is too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tolerance {
    Strict,
    /// It gets LLVM's bytes, in which part of the line is lost.
    LikeLlvm,
}

impl Inst {
    /// Reads one line that names no symbols.
    pub fn parse(target: Target, text: &str) -> std::result::Result<Self, ParseError> {
        match Self::parse_with(target, text, &mut ())? {
            (inst, None) => Ok(inst),
            (_, Some(fixup)) => Err(*Span::of(&fixup.span).error("this names a symbol, and none is defined here")),
        }
    }

    /// Reads one statement, which has no label.
    pub(crate) fn parse_with(
        target: Target,
        text: &str,
        symbols: &mut dyn Symbols,
    ) -> std::result::Result<(Self, Option<Fixup>), ParseError> {
        statement(&mut Cursor::new(text, 0, target, symbols), Tolerance::Strict).map_err(|error| *error)
    }

    /// What LLVM makes of a line that `parse` refuses, if it takes it.
    pub(crate) fn parse_like_llvm(target: Target, text: &str) -> Option<Self> {
        let (inst, fixup) = statement(&mut Cursor::new(text, 0, target, &mut ()), Tolerance::LikeLlvm).ok()?;
        fixup.is_none().then_some(inst)
    }
}

fn statement(cursor: &mut Cursor<'_>, tolerance: Tolerance) -> Result<(Inst, Option<Fixup>)> {
    let mnemonic = Mnemonic::read(cursor)?;
    let mut operands = Operands::default();
    operands.read(cursor, &mnemonic)?;
    if mnemonic.first().is_half() {
        return pair(cursor, &mnemonic, &operands, tolerance);
    }
    if !cursor.is_at_end() {
        return Err(cursor.ahead().error("only the `v_dual_` instructions can be paired with `::`"));
    }
    let mut binding = Binding::new(cursor.target, tolerance);
    for choice in mnemonic.choices().filter(|choice| choice.may_take(operands.items.len(), operands.given)) {
        if let Ok(inst) = binding.bind(choice.form, &operands) {
            validate::single(&inst, &binding.operands, &operands, tolerance)?;
            return Ok((inst, binding.fixup));
        }
    }
    let mut closest = None;
    for mismatch in mnemonic.forms().filter_map(|form| binding.bind(form, &operands).err()) {
        mismatch.keep_if_closer(&mut closest);
    }
    Err(Mismatch::explain(closest, cursor, &mnemonic))
}

/// Takes VOPD if the pair fits it, and otherwise VOPD3.
fn pair(
    cursor: &mut Cursor<'_>,
    x: &Mnemonic,
    x_operands: &Operands,
    tolerance: Tolerance,
) -> Result<(Inst, Option<Fixup>)> {
    if !(cursor.eat(b':') && cursor.eat(b':')) {
        return Err(cursor.ahead().error("expected `::` and the second half of the pair"));
    }
    let y = Mnemonic::read(cursor)?;
    cursor.eat(b',');
    let mut y_operands = Operands::default();
    y_operands.read(cursor, &y)?;
    if !cursor.is_at_end() {
        return Err(cursor.ahead().error("a pair has only two halves"));
    }
    let (mut binding, mut closest, mut broken_rule) = (Binding::new(cursor.target, tolerance), None, None);
    let pairs = |x: &'static Form| y.forms().filter(move |y| Some(y.format) == x.partner()).map(move |y| (x, y));
    for (x_form, y_form) in x.forms().flat_map(pairs) {
        match binding.bind_pair((x_form, x_operands), (y_form, &y_operands)) {
            Ok(inst) => match validate::pair(&inst, &binding.operands, tolerance) {
                Ok(()) => return Ok((inst, binding.fixup)),
                Err(error) => broken_rule = Some(error),
            },
            Err(mismatch) => mismatch.keep_if_closer(&mut closest),
        }
    }
    Err(match (broken_rule, closest) {
        (Some(error), _) => error,
        (None, Some(_)) => Mismatch::explain(closest, cursor, x),
        (None, None) if x.forms().all(Form::is_second_half) => {
            x.span.error("this can only be the second half of a pair")
        }
        (None, None) => y.span.error(format!("this cannot be the second half of a pair with `{}`", x.first().mnemonic)),
    })
}
