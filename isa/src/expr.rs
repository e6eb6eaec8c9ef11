//! Expressions, with llvm-mc's grammar and precedence.
//!
//! They are evaluated as they are read, so there is no tree and nothing is allocated. One that names a symbol with
//! no value yet is [`Term::Unknown`], and the assembler reads its text again when the file ends.

mod functions;
mod number;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::functions::Function;
pub(crate) use self::functions::extra_sgprs;
use self::number::Number;
pub(crate) use self::number::escape;
use crate::Target;
use crate::object::relocation::RelocationKind;

/// How deep brackets and unary operators may nest. Compilers build descriptor fields some hundred deep.
const MAX_NESTING: usize = 400;

pub(crate) type SymbolId = u32;

/// What an expression is worth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Int(i64),
    Address(Address),
    /// It depends on a symbol that has no value yet.
    Unknown,
}

/// `symbol@specifier - minus + addend`, which only a relocation can finish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Address {
    pub symbol: SymbolId,
    pub minus: Option<SymbolId>,
    pub addend: i64,
    pub specifier: Option<RelocationKind>,
}

impl Address {
    pub fn of(symbol: SymbolId) -> Self {
        Self { symbol, minus: None, addend: 0, specifier: None }
    }
}

/// The suffixes that choose a relocation, as in `table@rel32@lo`.
pub(crate) const SPECIFIERS: [(&str, RelocationKind); 9] = [
    ("gotpcrel", RelocationKind::GotPcRel),
    ("gotpcrel32@lo", RelocationKind::GotPcRel32Lo),
    ("gotpcrel32@hi", RelocationKind::GotPcRel32Hi),
    ("rel32@lo", RelocationKind::Rel32Lo),
    ("rel32@hi", RelocationKind::Rel32Hi),
    ("rel64", RelocationKind::Rel64),
    ("abs32@lo", RelocationKind::Abs32Lo),
    ("abs32@hi", RelocationKind::Abs32Hi),
    ("abs64", RelocationKind::Abs64),
];

/// The ways in which an expression refers to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name<'a> {
    Symbol(&'a str),
    /// `.`
    Here,
    /// `1b`
    Backward(u64),
    /// `1f`
    Forward(u64),
}

/// Gives names their values.
pub(crate) trait Symbols {
    fn value(&mut self, name: Name<'_>) -> Term;

    /// `to - from`, if both lie in one section.
    fn distance(&self, _from: SymbolId, _to: SymbolId) -> Option<i64> {
        None
    }
}

/// No symbol has a value.
impl Symbols for () {
    fn value(&mut self, _: Name<'_>) -> Term {
        Term::Unknown
    }
}

/// An immediate operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Immediate {
    Int(i64),
    Float(f64),
    /// It names a label or an undefined symbol, so the assembler fills it in later.
    Deferred,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct ExprError {
    /// Bytes of the text that was given.
    pub span: Range<usize>,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("expected an expression")]
    Missing,
    #[error("expected `{0}`")]
    Expected(char),
    #[error("this is not a {0} number")]
    BadNumber(&'static str),
    #[error("this number does not fit in 64 bits")]
    TooLarge,
    #[error("a character constant is one character between single quotes")]
    BadCharacter,
    #[error("division by zero")]
    DivisionByZero,
    #[error("expressions may nest at most {MAX_NESTING} deep")]
    TooDeep,
    #[error("unknown relocation specifier")]
    UnknownSpecifier,
    #[error("no relocation can compute this; an address allows only adding and subtracting")]
    NotRelocatable,
    #[error("this function takes {0} arguments")]
    ArgumentCount(usize),
}

type Result<T> = std::result::Result<T, ExprError>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Binary {
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
}

impl Binary {
    /// The operator that starts `text`, and its length.
    fn lex(text: &[u8]) -> Option<(Self, usize)> {
        Some(match text {
            [b'|', b'|', ..] => (Self::LogicalOr, 2),
            [b'&', b'&', ..] => (Self::LogicalAnd, 2),
            [b'=', b'=', ..] => (Self::Equal, 2),
            [b'!', b'=', ..] | [b'<', b'>', ..] => (Self::NotEqual, 2),
            [b'<', b'=', ..] => (Self::LessOrEqual, 2),
            [b'>', b'=', ..] => (Self::GreaterOrEqual, 2),
            [b'<', b'<', ..] => (Self::ShiftLeft, 2),
            [b'>', b'>', ..] => (Self::ShiftRight, 2),
            [b'/', b'/', ..] => return None,
            [b'<', ..] => (Self::Less, 1),
            [b'>', ..] => (Self::Greater, 1),
            [b'+', ..] => (Self::Add, 1),
            [b'-', ..] => (Self::Subtract, 1),
            [b'|', ..] => (Self::Or, 1),
            [b'!', ..] => (Self::OrNot, 1),
            [b'^', ..] => (Self::Xor, 1),
            [b'&', ..] => (Self::And, 1),
            [b'*', ..] => (Self::Multiply, 1),
            [b'/', ..] => (Self::Divide, 1),
            [b'%', ..] => (Self::Remainder, 1),
            _ => return None,
        })
    }

    /// GNU's order, not C's: shifts bind like products, and bitwise operators tighter than sums.
    fn precedence(self) -> u8 {
        use Binary::*;
        match self {
            LogicalOr => 1,
            LogicalAnd => 2,
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => 3,
            Add | Subtract => 4,
            Or | OrNot | Xor | And => 5,
            Multiply | Divide | Remainder | ShiftLeft | ShiftRight => 6,
        }
    }

    fn apply(self, a: i64, b: i64) -> std::result::Result<i64, Problem> {
        let all_ones_if = |holds: bool| -i64::from(holds);
        Ok(match self {
            Self::LogicalOr => i64::from(a != 0 || b != 0),
            Self::LogicalAnd => i64::from(a != 0 && b != 0),
            Self::Equal => all_ones_if(a == b),
            Self::NotEqual => all_ones_if(a != b),
            Self::Less => all_ones_if(a < b),
            Self::LessOrEqual => all_ones_if(a <= b),
            Self::Greater => all_ones_if(a > b),
            Self::GreaterOrEqual => all_ones_if(a >= b),
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Or => a | b,
            Self::OrNot => a | !b,
            Self::Xor => a ^ b,
            Self::And => a & b,
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide | Self::Remainder if b == 0 => return Err(Problem::DivisionByZero),
            Self::Divide => a.wrapping_div(b),
            Self::Remainder => a.wrapping_rem(b),
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => (a as u64).wrapping_shr(b as u32) as i64,
        })
    }
}

pub(crate) fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'.' | b'$')
}

pub(crate) fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'?')
}

/// Reads one expression out of a line, and stops at whatever cannot continue it.
pub(crate) struct Reader<'a> {
    text: &'a str,
    at: usize,
    target: Target,
    symbols: &'a mut dyn Symbols,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Starts at byte `at` of `text`. Spans count from the start of `text`.
    pub fn new(text: &'a str, at: usize, target: Target, symbols: &'a mut dyn Symbols) -> Self {
        Self { text, at, target, symbols, depth: 0 }
    }

    /// The byte after the last one that belongs to what was read.
    pub fn end(&self) -> usize {
        self.at
    }

    /// A whole expression. As in llvm-mc, a float inside it stands for its 64 bits.
    pub fn expression(&mut self) -> Result<Term> {
        self.binary(0)
    }

    /// An instruction's operand: a float with an optional minus, or else an expression.
    pub fn immediate(&mut self) -> Result<Immediate> {
        self.float_or(Self::expression)
    }

    /// An operand between the bars of `|x|`, where a binary operator would take the closing bar.
    pub fn immediate_in_bars(&mut self) -> Result<Immediate> {
        self.float_or(Self::unary)
    }

    fn float_or(&mut self, read: fn(&mut Self) -> Result<Term>) -> Result<Immediate> {
        let start = self.at;
        let negative = self.eat(b'-');
        self.at = self.after_blanks();
        if let Some(Ok((Number::Float(value), length))) = number::lex(self.rest()) {
            self.at += length;
            return Ok(Immediate::Float(if negative { -value } else { value }));
        }
        self.at = start;
        Ok(match read(self)? {
            Term::Int(value) => Immediate::Int(value),
            Term::Address(_) | Term::Unknown => Immediate::Deferred,
        })
    }

    fn binary(&mut self, above: u8) -> Result<Term> {
        let start = self.after_blanks();
        let mut left = self.unary()?;
        loop {
            let next = self.after_blanks();
            let operator = Binary::lex(&self.text.as_bytes()[next..]);
            let Some((operator, length)) = operator.filter(|(operator, _)| operator.precedence() > above) else {
                return Ok(left);
            };
            self.at = next + length;
            let right = self.binary(operator.precedence())?;
            left = self.combine(operator, left, right).map_err(|problem| self.error_from(start, problem))?;
        }
    }

    fn combine(&self, operator: Binary, left: Term, right: Term) -> std::result::Result<Term, Problem> {
        let moved = |address: Address, addend| Ok(Term::Address(Address { addend, ..address }));
        match (left, operator, right) {
            (Term::Int(a), _, Term::Int(b)) => operator.apply(a, b).map(Term::Int),
            (Term::Unknown, ..) | (.., Term::Unknown) => Ok(Term::Unknown),
            (Term::Address(a), Binary::Add | Binary::Subtract, Term::Int(b)) => moved(a, operator.apply(a.addend, b)?),
            (Term::Int(a), Binary::Add, Term::Address(b)) => moved(b, a.wrapping_add(b.addend)),
            (Term::Address(a), Binary::Subtract, Term::Address(b)) if a.minus.or(b.minus).is_none() => {
                let addend = a.addend.wrapping_sub(b.addend);
                match (a.specifier, b.specifier, self.symbols.distance(b.symbol, a.symbol)) {
                    (None, None, Some(distance)) => Ok(Term::Int(addend.wrapping_add(distance))),
                    (_, None, _) => moved(Address { minus: Some(b.symbol), ..a }, addend),
                    _ => Err(Problem::NotRelocatable),
                }
            }
            _ => Err(Problem::NotRelocatable),
        }
    }

    fn unary(&mut self) -> Result<Term> {
        self.at = self.after_blanks();
        if self.depth == MAX_NESTING {
            return Err(self.error_here(Problem::TooDeep));
        }
        self.depth += 1;
        let term = match self.rest().first() {
            Some(b'+') => {
                self.at += 1;
                self.unary()
            }
            Some(b'-') => self.prefixed(i64::wrapping_neg),
            Some(b'~') => self.prefixed(|value| !value),
            Some(b'!') => self.prefixed(|value| i64::from(value == 0)),
            Some(b'(') => self.bracketed(b')'),
            Some(b'[') => self.bracketed(b']'),
            _ => self.atom(),
        };
        self.depth -= 1;
        term
    }

    fn prefixed(&mut self, operator: fn(i64) -> i64) -> Result<Term> {
        let start = self.at;
        self.at += 1;
        match self.unary()? {
            Term::Int(value) => Ok(Term::Int(operator(value))),
            Term::Unknown => Ok(Term::Unknown),
            Term::Address(_) => Err(self.error_from(start, Problem::NotRelocatable)),
        }
    }

    fn bracketed(&mut self, close: u8) -> Result<Term> {
        self.at += 1;
        let term = self.expression()?;
        self.expect(close)?;
        self.specified(term)
    }

    fn atom(&mut self) -> Result<Term> {
        let start = self.at;
        let Some(lexed) = number::lex(self.rest()) else { return self.named() };
        let (number, length) = lexed.map_err(|problem| {
            self.take_while(|byte| continues_name(byte) || byte == b'\'');
            self.error_from(start, problem)
        })?;
        self.at += length;
        Ok(match number {
            Number::Int(value) => Term::Int(value as i64),
            Number::Float(value) => Term::Int(value.to_bits() as i64),
            Number::Label(name) => self.symbols.value(name),
        })
    }

    fn named(&mut self) -> Result<Term> {
        let start = self.at;
        let name = match self.rest().first() {
            Some(b'"') => {
                self.at += 1;
                let name = self.take_while(|byte| byte != b'"');
                self.expect(b'"')?;
                name
            }
            Some(&first) if starts_name(first) => self.take_while(continues_name),
            _ => return Err(self.error_here(Problem::Missing)),
        };
        if let Some(function) = Function::named(name)
            && self.eat(b'(')
        {
            return self.call(function, start);
        }
        let term = self.symbols.value(if name == "." { Name::Here } else { Name::Symbol(name) });
        self.specified(term)
    }

    fn specified(&mut self, term: Term) -> Result<Term> {
        let start = self.at;
        if self.rest().first() != Some(&b'@') {
            return Ok(term);
        }
        self.at += 1;
        let suffix = self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'@');
        let Some(&(_, specifier)) = SPECIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(suffix)) else {
            return Err(self.error_from(start, Problem::UnknownSpecifier));
        };
        match (term, specifier) {
            (Term::Unknown, _) | (Term::Int(_), RelocationKind::Abs64) => Ok(term),
            (Term::Int(value), RelocationKind::Abs32Lo) => Ok(Term::Int(value & 0xffff_ffff)),
            (Term::Int(value), RelocationKind::Abs32Hi) => Ok(Term::Int(value >> 32 & 0xffff_ffff)),
            (Term::Address(address @ Address { specifier: None, .. }), _) => {
                Ok(Term::Address(Address { specifier: Some(specifier), ..address }))
            }
            _ => Err(self.error_from(start, Problem::NotRelocatable)),
        }
    }

    fn call(&mut self, function: Function, start: usize) -> Result<Term> {
        let (mut arguments, mut known) = (Vec::new(), true);
        while arguments.is_empty() || self.eat(b',') {
            arguments.push(match self.expression()? {
                Term::Int(value) => value,
                Term::Address(_) => return Err(self.error_from(start, Problem::NotRelocatable)),
                Term::Unknown => {
                    known = false;
                    1
                }
            });
        }
        self.expect(b')')?;
        let value = function.apply(&arguments, self.target).map_err(|problem| self.error_from(start, problem))?;
        Ok(if known { Term::Int(value) } else { Term::Unknown })
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| keep(byte)).count();
        &self.text[start..self.at]
    }

    /// Where the next token starts. A `/* comment */` is a blank.
    fn after_blanks(&self) -> usize {
        let mut at = self.at;
        loop {
            match self.text.as_bytes()[at..] {
                [b' ' | b'\t' | b'\r', ..] => at += 1,
                [b'/', b'*', ..] => at = self.text[at + 2..].find("*/").map_or(self.text.len(), |end| at + end + 4),
                _ => return at,
            }
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let next = self.after_blanks();
        let found = self.text.as_bytes().get(next) == Some(&byte);
        if found {
            self.at = next + 1;
        }
        found
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.error_here(Problem::Expected(byte.into()))) }
    }

    fn error_from(&self, start: usize, problem: Problem) -> ExprError {
        ExprError { span: start..self.at, problem }
    }

    fn error_here(&self, problem: Problem) -> ExprError {
        let start = self.after_blanks();
        ExprError { span: start..self.text.ceil_char_boundary(start + 1), problem }
    }
}
