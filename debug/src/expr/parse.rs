//! From text to an expression.

use wavetank_emu::stepping::Scalar;
use wavetank_isa::{Half, Reg, RegFile};

use super::registers::{file_named, numbered, register_named};
use super::{Context, Expr};
use crate::error::{Error, Result, fail};
use crate::value::{Type, Value, Window};

/// Bounds the depth of an expression too.
const MAX_PARTS: usize = 256;

/// Each with how tightly it binds. One that starts another comes after it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1), ("&&", 2), ("==", 6), ("!=", 6), ("<<", 8), (">>", 8), ("<=", 7), (">=", 7), ("|", 3), ("^", 4),
    ("&", 5), ("<", 7), (">", 7), ("@", 9), ("+", 10), ("-", 10), ("*", 11), ("/", 11), ("%", 11),
];

pub(crate) fn parse(text: &str, cx: &Context<'_, '_>) -> Result<Expr> {
    let mut parser = Parser { rest: text, cx, parts: 0 };
    if text.trim().is_empty() {
        return fail("An expression is needed.");
    }
    let mut expr = parser.conditional()?;
    let compound = parser.operator(0).filter(|(operator, _)| parser.rest[operator.len()..].starts_with('='));
    compound.inspect(|(operator, _)| parser.rest = &parser.rest[operator.len()..]);
    if parser.eat("=") {
        let value = parser.conditional()?;
        let value =
            compound.map_or(value.clone(), |(operator, _)| Expr::Binary(operator, expr.clone().into(), value.into()));
        expr = Expr::Assign(expr.into(), value.into());
    }
    if parser.rest.trim().is_empty() { Ok(expr) } else { parser.syntax_error() }
}

struct Parser<'a, 's> {
    rest: &'a str,
    cx: &'a Context<'a, 's>,
    parts: usize,
}

impl<'a> Parser<'a, '_> {
    fn syntax_error<T>(&self) -> Result<T> {
        match self.rest.trim() {
            "" => fail("The expression ends too soon."),
            rest => fail(format!("A syntax error in expression, near `{rest}'.")),
        }
    }

    fn count_part(&mut self) -> Result<()> {
        self.parts += 1;
        if self.parts > MAX_PARTS { fail(format!("An expression may have {MAX_PARTS} parts.")) } else { Ok(()) }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.syntax_error() }
    }

    fn take(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take(|c| c.is_alphanumeric() || c == '_')
    }

    fn next_word(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        self.word()
    }

    /// The next operator, if it binds more tightly than `least`. It is not taken.
    fn operator(&mut self, least: u8) -> Option<(&'static str, u8)> {
        self.rest = self.rest.trim_start();
        OPERATORS.into_iter().find(|(operator, _)| self.rest.starts_with(operator)).filter(|&(_, level)| level > least)
    }

    fn conditional(&mut self) -> Result<Expr> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let chosen = self.conditional()?;
        self.expect(":")?;
        Ok(Expr::Conditional([condition, chosen, self.conditional()?].into()))
    }

    fn binary(&mut self, least: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some((operator, level)) =
            self.operator(least).filter(|(operator, _)| !self.rest[operator.len()..].starts_with('='))
        {
            self.rest = &self.rest[operator.len()..];
            left = Expr::Binary(operator, left.into(), self.binary(level)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        self.count_part()?;
        if let Some(operator) = ["-", "+", "!", "~", "*", "&"].into_iter().find(|operator| self.eat(operator)) {
            return Ok(Expr::Unary(operator.as_bytes()[0].into(), self.unary()?.into()));
        }
        let start = self.rest;
        if self.eat("(")
            && let Some(ty) = self.type_name()
            && self.eat(")")
        {
            return Ok(Expr::Cast(ty, self.unary()?.into()));
        }
        self.rest = start;
        let word = self.next_word();
        if self.eat("#") {
            let window = match word.to_ascii_lowercase().as_str() {
                "global" | "generic" | "flat" => Window::Flat,
                "local" | "lds" => Window::Lds,
                "private_lane" | "private" | "scratch" => Window::Private,
                _ => return fail(format!("There is no address space \"{word}\". Use global, local or private_lane.")),
            };
            return Ok(Expr::InWindow(window, self.unary()?.into()));
        }
        self.rest = start;
        let primary = self.primary()?;
        self.postfix(primary)
    }

    fn type_name(&mut self) -> Option<Type> {
        let words: Vec<_> = std::iter::from_fn(|| Some(self.next_word()).filter(|word| !word.is_empty())).collect();
        let (is_unsigned, has_sign) = (words.contains(&"unsigned"), words.contains(&"signed"));
        let kept: Vec<_> = words.into_iter().filter(|word| !["unsigned", "signed", "const"].contains(word)).collect();
        let integer = |bits| Type::Scalar(if is_unsigned { Scalar::Unsigned(bits) } else { Scalar::Signed(bits) });
        let mut ty = match kept[..] {
            [] if is_unsigned || has_sign => integer(32),
            ["void"] => Type::Void,
            ["char"] => integer(8),
            ["short"] | ["short", "int"] => integer(16),
            ["int"] => integer(32),
            ["long"] | ["long", "int" | "long"] => integer(64),
            [name] if !self.is_users(name) => {
                let name = match name {
                    "float" => "f32".to_owned(),
                    "double" => "f64".to_owned(),
                    "half" | "_Float16" => "f16".to_owned(),
                    "uint" => "u32".to_owned(),
                    _ => name.trim_end_matches("_t").replacen("uint", "u", 1).replacen("int", "i", 1),
                };
                Type::Scalar(Scalar::named(&name, self.cx.now.target())?)
            }
            _ => return None,
        };
        while self.eat("*") {
            self.count_part().ok()?;
            ty = ty.pointer(Window::Flat);
        }
        Some(ty)
    }

    /// Whether the source or the launch has given the name a meaning.
    fn is_users(&self, name: &str) -> bool {
        self.cx.known.symbols.has_variable(name) || self.cx.known.buffer(name).is_some()
    }

    fn primary(&mut self) -> Result<Expr> {
        if self.eat("(") {
            let inner = self.conditional()?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("@") {
            return Ok(Expr::Buffer(self.word().to_owned()));
        } else if self.eat("'") {
            let name = self.take(|c| c != '\'');
            return self.expect("'").map(|()| Expr::Name(name.to_owned()));
        } else if self.eat("$$") {
            return Ok(Expr::Dollar(format!("${}", self.word())));
        }
        self.rest = self.rest.trim_start();
        if self.rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
            return self.number();
        }
        let has_dollar = self.eat("$");
        let name = if !has_dollar && self.eat(".") { format!(".{}", self.word()) } else { self.word().to_owned() };
        if name.is_empty() && !has_dollar {
            return self.syntax_error();
        }
        if (has_dollar || !self.is_users(&name))
            && let Some(register) = self.register(&name)?
        {
            return Ok(Expr::Register(register, None));
        }
        Ok(if has_dollar { Expr::Dollar(name) } else { Expr::Name(name) })
    }

    fn number(&mut self) -> Result<Expr> {
        let start = self.rest;
        let mut text = self.take(|c| c.is_alphanumeric() || "._".contains(c)).to_ascii_lowercase();
        if text.ends_with('e') && !text.starts_with("0x") && self.rest.starts_with(['+', '-']) {
            text.push(self.rest.as_bytes()[0].into());
            self.rest = &self.rest[1..];
            text += self.word();
        }
        let digits = text.replace('_', "");
        let digits = digits.trim_end_matches(['u', 'l']);
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x", rest)) => (16, rest),
            Some(("0b", rest)) => (2, rest),
            _ => (if digits.starts_with('0') && digits.bytes().all(|c| c.is_ascii_digit()) { 8 } else { 10 }, digits),
        };
        let is_float = radix == 10 && digits.contains(['.', 'e']);
        let value = match (u64::from_str_radix(digits, radix), digits.trim_end_matches('f').parse::<f64>()) {
            (Ok(bits), _) if bits >> 63 == 0 => Value::integer(bits as i64),
            (Ok(bits), _) => Value::of_bits(Type::Scalar(Scalar::Unsigned(64)), bits),
            (_, Ok(float)) if is_float => Value::of_bits(Type::Scalar(Scalar::F64), float.to_bits()),
            _ => return fail(format!("Invalid number \"{}\".", &start[..start.len() - self.rest.len()])),
        };
        Ok(Expr::Constant(value))
    }

    /// `v7`, `v[4:7]`, `v[row+1]` or a name from `.set`.
    fn register(&mut self, name: &str) -> Result<Option<Reg>> {
        let target = self.cx.now.target();
        let own = self.cx.known.symbols.register_named(name, self.cx.pc());
        let Some(file) = file_named(name).filter(|_| own.is_none() && self.eat("[")) else {
            return register_named(name, target).transpose().map(|register| register.or(own));
        };
        let first = self.register_number()?;
        let last = if self.eat(":") { self.register_number()? } else { first };
        self.expect("]")?;
        numbered(file, first, last, target).map(Some)
    }

    fn register_number(&mut self) -> Result<i64> {
        fn fold(expr: &Expr, cx: &Context<'_, '_>) -> Option<i64> {
            match expr {
                // A name from `.set` has been read as its register.
                Expr::Register(register, None) => Some(register.index().into()),
                Expr::Name(name) => Some(cx.known.symbols.register_named(name, cx.pc())?.index().into()),
                Expr::Constant(value) => cx.integer(value).ok(),
                Expr::Binary("+", left, right) => fold(left, cx)?.checked_add(fold(right, cx)?),
                Expr::Binary("-", left, right) => fold(left, cx)?.checked_sub(fold(right, cx)?),
                Expr::Binary("*", left, right) => fold(left, cx)?.checked_mul(fold(right, cx)?),
                _ => None,
            }
        }
        let start = self.rest;
        let expr = self.binary(0)?;
        let text = start[..start.len() - self.rest.len()].trim();
        let number = fold(&expr, self.cx).filter(|_| !text.contains('$'));
        number.ok_or_else(|| Error(format!("\"{text}\" is no register number: use numbers and names from .set.")))
    }

    fn postfix(&mut self, mut expr: Expr) -> Result<Expr> {
        loop {
            if self.eat("[") {
                let index = self.conditional()?;
                self.expect("]")?;
                expr = indexed(expr, index);
            } else if self.eat("->") {
                expr = Expr::Member(Expr::Unary('*', expr.into()).into(), self.next_word().to_owned());
            } else if self.eat(".") {
                expr = self.suffixed(expr)?;
            } else {
                return Ok(expr);
            }
            self.count_part()?;
        }
    }

    fn suffixed(&mut self, expr: Expr) -> Result<Expr> {
        let name = self.next_word();
        let scalar = Scalar::named(&name.to_ascii_lowercase(), self.cx.now.target());
        Ok(match (expr, name, scalar) {
            (Expr::Register(register, lane), "l" | "h", _) if register.file() == RegFile::Vgpr => {
                let half = register.with_half(if name == "l" { Half::Low } else { Half::High });
                Expr::Register(half.map_err(|error| Error(format!("Bad register: {error}.")))?, lane)
            }
            (expr @ Expr::Register(..), _, Some(scalar)) => Expr::View(expr.into(), scalar),
            (_, "", _) => return self.syntax_error(),
            (expr, ..) => Expr::Member(expr.into(), name.to_owned()),
        })
    }
}

/// The first index of a vector register is its lane, before or after a type.
fn indexed(expr: Expr, index: Expr) -> Expr {
    match expr {
        Expr::Register(register, None) if register.file().is_vector() => Expr::Register(register, Some(index.into())),
        Expr::View(inner, scalar) if matches!(*inner, Expr::Register(own, None) if own.file().is_vector()) => {
            Expr::View(indexed(*inner, index).into(), scalar)
        }
        _ => Expr::Index(expr.into(), index.into()),
    }
}
