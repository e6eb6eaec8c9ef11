//! Operands: locals, constants, and the initial values of variables.

use std::collections::BTreeMap;

use super::parser::Parser;
use super::token::{Token, unescape};
use crate::builder::Built;
use crate::code::{Operand, Source};
use crate::run::extended;
use crate::types::{Leaf, Type};
use crate::value::{Format, Int, Object, Value};

impl Parser<'_> {
    pub fn typed(&mut self) -> Built {
        let ty = self.ty()?;
        self.operand(&ty)
    }

    pub fn operand(&mut self, ty: &Type) -> Built {
        let Token::Local(name) = self.peek() else { return self.constant(ty) };
        self.at += 1;
        if !self.locals.contains_key(name) {
            let local = self.code.local(ty.clone())?;
            self.locals.insert(name.to_owned(), (local.into(), Some(self.code.line)));
        }
        let operand = &self.locals[name].0;
        if operand.ty == *ty {
            Ok(operand.clone())
        } else {
            Err(self.code.error(format!("`%{name}` has another type")))
        }
    }

    pub fn typed_constant(&mut self) -> Built {
        let ty = self.ty()?;
        self.constant(&ty)
    }

    pub fn constant(&mut self, ty: &Type) -> Built {
        self.code.check_size(ty)?;
        let values = self.nested(|parser| parser.leaves(ty))?;
        self.code.require(values.len() as u64 == ty.count())?;
        Ok(Operand { ty: ty.clone(), source: Source::Constant(values.into()) })
    }

    fn leaves(&mut self, ty: &Type) -> Built<Vec<Value>> {
        let all = |value: &dyn Fn(Leaf) -> Value| ty.leaves().into_iter().map(value).collect();
        let values = |operand: Operand| operand.values().unwrap_or_default().to_vec();
        if let Some((close, is_packed)) = self.open_list() {
            let mut index = 0;
            let members = self.list(close, |parser| {
                let member = parser.typed_constant()?;
                index += 1;
                parser
                    .code
                    .require(index <= ty.length() && ty.member(index - 1).is_some_and(|wanted| wanted.ty == member.ty))
                    .map(|()| member)
            })?;
            is_packed.then(|| self.mark('>')).transpose()?;
            return Ok(members.into_iter().flat_map(values).collect());
        }
        let here = self.at;
        Ok(match (self.take(), ty) {
            (Token::Word("undef"), _) => all(&|leaf| Value::any(leaf.width())),
            (Token::Word("poison"), _) => all(&|_| Value::Poison),
            (Token::Word("zeroinitializer" | "null" | "none" | "false"), _) => all(&|_| Value::of(false)),
            (Token::Word("true"), _) => all(&|_| Value::of(true)),
            (Token::Word("c"), _) => {
                unescape(self.text()?).into_iter().map(|byte| Value::of(u32::from(byte))).collect()
            }
            (Token::Word("splat"), Type::Vector(length, leaf)) => {
                let element = self.in_brackets(Self::typed_constant)?;
                self.code.require(element.ty == (*leaf).into())?;
                vec![values(element); *length as usize].concat()
            }
            (Token::Global(name), _) => vec![Value::Address(Object::Global(self.global(name)?), 0)],
            (Token::Word(word), _) if super::instruction::is_opcode(word) => {
                let outer = std::mem::replace(&mut self.code.folds, true);
                let result = self.expression(word);
                self.code.folds = outer;
                result.and_then(|result| self.code.require(result.ty == *ty).map(|()| values(result)))?
            }
            (Token::Word(word), Type::Leaf(Leaf::Float(format))) => {
                let payload = (self.peek() == Token::Mark('(')).then(|| self.in_brackets(Self::word)).transpose()?;
                vec![Value::of(
                    float_bits(word, payload, *format)
                        .ok_or_else(|| self.code.error(format!("`{word}` is no {}", format.name())))?,
                )]
            }
            (Token::Word(word), _) if word.starts_with(|c: char| c.is_ascii_alphabetic()) && !word.contains("0x") => {
                return Err(self.code.unmodelled(format!("the constant `{word}`")));
            }
            _ => {
                self.at = here;
                vec![Value::Exact(self.integer()?.wrap(self.code.element(ty)?.width()))]
            }
        })
    }

    /// Follows aliases.
    pub fn global(&self, name: &str) -> Built<u32> {
        const MAX_ALIASES: usize = 16;
        let mut number =
            *self.index.numbers.get(name).ok_or_else(|| self.code.error(format!("`@{name}` is not defined")))?;
        for _ in 0..MAX_ALIASES {
            let tokens = &self.index.tokens[self.index.globals[number as usize].1.clone()];
            let is_alias = tokens.iter().take(8).any(|placed| placed.token == Token::Word("alias"));
            match tokens.last().map(|placed| placed.token) {
                Some(Token::Global(other)) if is_alias => {
                    number = self.index.numbers.get(other).copied().unwrap_or(number)
                }
                _ => break,
            }
        }
        Ok(number)
    }

    /// The mark that closes the members of an aggregate or a vector, and whether a `>` follows that.
    fn open_list(&mut self) -> Option<(char, bool)> {
        let (close, marks) = match (self.peek(), self.ahead(1)) {
            (Token::Mark('<'), Token::Mark('{')) => ('}', 2),
            (Token::Mark('<'), _) => ('>', 1),
            (Token::Mark('{'), _) => ('}', 1),
            (Token::Mark('['), _) => (']', 1),
            _ => return None,
        };
        self.at += marks;
        Some((close, marks == 2))
    }

    /// Adds what is not zero. Unlike a value, it may be huge.
    pub fn initializer(&mut self, ty: &Type, offset: u64, into: &mut BTreeMap<u64, (Leaf, Value)>) -> Built<()> {
        if self.eat_word("zeroinitializer") {
            return Ok(());
        }
        if let (Type::Aggregate(_), Token::Mark(_)) = (ty, self.peek())
            && let Some((close, is_packed)) = self.open_list()
        {
            let mut indices = 0..ty.length();
            self.list(close, |parser| {
                let member = indices.next().and_then(|index| ty.member(index)).ok_or_else(|| parser.code.misfit())?;
                parser.ty()?;
                parser.nested(|parser| parser.initializer(&member.ty, offset.wrapping_add(member.offset), into))
            })?;
            return if is_packed { self.mark('>') } else { Ok(()) };
        }
        if self.eat_word("c") {
            let bytes = unescape(self.text()?).into_iter().map(|byte| (Leaf::Int(8), Value::of(u32::from(byte))));
            into.extend((0..).map(|at| offset.wrapping_add(at)).zip(bytes));
            return Ok(());
        }
        let value = self.constant(ty)?;
        let stored = ty.stored();
        let outer = std::mem::replace(&mut self.code.folds, true);
        let parts = self.code.splice(Type::structure(stored.iter().map(|part| part.1.into()), true), &[value]);
        self.code.folds = outer;
        for ((at, leaf), value) in stored.into_iter().zip(parts?.values().unwrap_or_default()) {
            let whole = if leaf.width() % 8 == 0 {
                value.clone()
            } else {
                extended(value, leaf.width(), 8 * leaf.bytes(), false)
            };
            into.insert(offset.wrapping_add(at), (leaf, whole));
        }
        Ok(())
    }
}

/// `payload` is what follows in brackets, as in `+nan(0x1)`.
pub(crate) fn float_bits(word: &str, payload: Option<&str>, format: Format) -> Option<u64> {
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["0xH", "0xR", "f0x"].into_iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return hex(digits).filter(|bits| bits >> 1 < format.sign_bit());
    }
    let (mut sign, unsigned) = (u64::from(word.starts_with('-')), word.trim_start_matches(['+', '-']));
    let payload = payload.and_then(|digits| hex(digits.strip_prefix("0x")?)).unwrap_or(0) % format.quiet_bit();
    let magnitude = match (unsigned, unsigned.strip_prefix("0x")) {
        ("inf", _) => format.infinity(),
        ("qnan" | "nan", _) => format.infinity() | format.quiet_bit() | payload,
        ("snan", _) => format.infinity() | payload.max(1),
        (_, Some(digits)) => match digits.split_once(['p', 'P']) {
            Some((digits, exponent)) => {
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
                let exponent =
                    i32::from(exponent.parse::<i16>().ok()?) - 4 * i32::from(u8::try_from(fraction.len()).ok()?);
                format.encode(
                    format
                        .of_scaled(&Int::parse(&[whole.get(..whole.len().min(64))?, fraction].concat(), 16)?, exponent),
                )
            }
            // The bits of a double, whatever the type.
            None => {
                let double = f64::from_bits(hex(digits)?);
                sign = double.is_sign_negative().into();
                let fraction = (double.to_bits() & ((1 << 52) - 1)) >> (52 - format.fraction_bits());
                if double.is_nan() {
                    format.infinity() | fraction.max(1)
                } else {
                    format.encode(format.nearest(double.abs()))
                }
            }
        },
        _ if format == Format::Single => unsigned.parse::<f32>().ok()?.to_bits().into(),
        _ => format.encode(format.nearest(unsigned.parse().ok()?)),
    };
    Some((sign * format.sign_bit()) | magnitude)
}
