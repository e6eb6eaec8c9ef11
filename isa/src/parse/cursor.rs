//! A place in a line of assembly, and the tokens that come next.

use std::ops::RangeInclusive;

use super::{Result, Span};
use crate::Target;
use crate::expr::{self, ExprError, Immediate, Reader, Symbols, Term};

pub(crate) struct Cursor<'a> {
    pub text: &'a str,
    pub target: Target,
    pub symbols: &'a mut dyn Symbols,
    /// The end of the last token.
    end: usize,
    /// The start of the next one.
    next: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize, target: Target, symbols: &'a mut dyn Symbols) -> Self {
        let mut cursor = Self { text, target, symbols, end: at, next: at };
        cursor.move_to(at);
        cursor
    }

    /// Ends a token at `end`, and skips the blanks and comments after it.
    pub fn move_to(&mut self, end: usize) {
        (self.end, self.next) = (end, end);
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.next += 1,
                [b';', ..] | [b'/', b'/', ..] => self.next = self.text.len(),
                [b'/', b'*', ..] => match self.text[self.next + 2..].find("*/") {
                    Some(length) => self.next += length + 4,
                    None => return,
                },
                _ => return,
            }
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.next..]
    }

    /// Where the next token starts.
    pub fn here(&self) -> usize {
        self.next
    }

    pub fn is_at_end(&self) -> bool {
        self.next == self.text.len()
    }

    /// From `start` to the end of the last token.
    pub fn since(&self, start: usize) -> Span {
        Span { start: start.min(self.end), end: self.end }
    }

    /// The last `length` bytes that were read.
    pub fn behind(&self, length: usize) -> Span {
        self.since(self.text.floor_char_boundary(self.end.saturating_sub(length)))
    }

    /// The next token, or the end of the last one if there is none.
    pub fn ahead(&self) -> Span {
        if self.is_at_end() {
            return self.since(self.end);
        }
        Span { start: self.next, end: self.text.ceil_char_boundary(self.next + self.word_length().max(1)) }
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.move_to(self.next + 1);
        }
        found
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.ahead().error(format!("expected `{}`", char::from(byte)))) }
    }

    fn word_length(&self) -> usize {
        self.rest().iter().take_while(|&&byte| expr::continues_name(byte)).count()
    }

    /// Letters and digits, in any order.
    pub fn word(&mut self) -> (&'a str, Span) {
        let span = Span { start: self.next, end: self.next + self.word_length() };
        self.move_to(span.end);
        (&self.text[span.start..span.end], span)
    }

    /// The name that comes next, or nothing.
    pub fn peek_name(&self) -> &'a str {
        let length = if self.peek().is_some_and(expr::starts_name) { self.word_length() } else { 0 };
        &self.text[self.next..self.next + length]
    }

    pub fn name(&mut self) -> Option<(&'a str, Span)> {
        self.peek().is_some_and(expr::starts_name).then(|| self.word())
    }

    pub fn expect_name(&mut self, what: &str) -> Result<(&'a str, Span)> {
        self.name().ok_or_else(|| self.ahead().error(format!("expected {what}")))
    }

    /// Reads one of `names`, and gives its place.
    pub fn one_of(&mut self, names: &[&str], what: &str) -> Result<usize> {
        let (name, span) = self.expect_name(what)?;
        names.iter().position(|known| *known == name).ok_or_else(|| {
            span.error(format!("expected {what}: one of {}", names.join(", "))).suggest(name, names.iter().copied())
        })
    }

    /// The first byte after the `length` that come next, but for blanks.
    pub fn peek_after(&self, length: usize) -> Option<u8> {
        self.rest()[length..].iter().copied().find(|byte| !byte.is_ascii_whitespace())
    }

    pub fn is_at_call(&self) -> bool {
        let name = self.peek_name();
        !name.is_empty() && self.peek_after(name.len()) == Some(b'(')
    }

    /// Reads `name(`.
    pub fn eat_call(&mut self, name: &str) -> bool {
        let found = self.rest().starts_with(name.as_bytes()) && self.peek_after(name.len()) == Some(b'(');
        if found {
            self.move_to(self.next + name.len());
            self.eat(b'(');
        }
        found
    }

    fn read<T>(
        &mut self,
        read: impl FnOnce(&mut Reader<'_>) -> std::result::Result<T, ExprError>,
    ) -> Result<(T, Span)> {
        let start = self.next;
        let mut reader = Reader::new(self.text, start, self.target, self.symbols);
        let value = read(&mut reader).map_err(|error| Span::of(&error.span).error(error.to_string()))?;
        let end = reader.end();
        self.move_to(end);
        Ok((value, Span { start, end }))
    }

    /// A plain decimal number that no operator follows, which most numbers are.
    fn small_decimal(&mut self) -> Option<(i64, Span)> {
        let rest = self.rest();
        let length = rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
        let is_octal = length > 1 && rest[0] == b'0';
        if length == 0 || is_octal || !matches!(rest.get(length), None | Some(b',' | b':' | b']' | b')')) {
            return None;
        }
        let span = Span { start: self.next, end: self.next + length };
        self.move_to(span.end);
        Some((rest[..length].iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')), span))
    }

    /// A number, which may be a float or wait for a symbol.
    pub fn immediate(&mut self, in_bars: bool) -> Result<(Immediate, Span)> {
        if let Some((value, span)) = self.small_decimal() {
            return Ok((Immediate::Int(value), span));
        }
        self.read(|reader| if in_bars { reader.immediate_in_bars() } else { reader.immediate() })
    }

    pub fn integer(&mut self) -> Result<(i64, Span)> {
        if let Some(found) = self.small_decimal() {
            return Ok(found);
        }
        match self.read(|reader| reader.expression())? {
            (Term::Int(value), span) => Ok((value, span)),
            (_, span) => Err(span.error("this must be a constant, but it names a label or an undefined symbol")),
        }
    }

    pub fn integer_in(&mut self, range: RangeInclusive<i64>, what: &str) -> Result<i64> {
        let (value, span) = self.integer()?;
        if range.contains(&value) { Ok(value) } else { Err(span.out_of_range(what, &range)) }
    }

    /// `[a,b,c]` as one number with `width` bits for each entry, the first lowest.
    pub fn list(&mut self, lengths: RangeInclusive<u32>, width: u32) -> Result<i64> {
        let start = self.here();
        self.expect(b'[')?;
        let (mut value, mut length) = (0, 0);
        while length == 0 || (length < *lengths.end() && self.eat(b',')) {
            value |= self.integer_in(0..=(1 << width) - 1, "an entry")? << (width * length);
            length += 1;
        }
        if length < *lengths.start() || self.peek() == Some(b',') {
            let limit = if lengths.start() == lengths.end() { "" } else { "at most " };
            return Err(self.since(start).error(format!("this list takes {limit}{} entries", lengths.end())));
        }
        self.expect(b']')?;
        Ok(value)
    }
}
