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

/// The same as `expr::continues_name`, without branches.
#[inline(always)]
fn continues_name(byte: u8) -> bool {
    let is_alphanumeric = ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10);
    is_alphanumeric | (byte == b'_') | (byte == b'.') | (byte == b'$') | (byte == b'?')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize, target: Target, symbols: &'a mut dyn Symbols) -> Self {
        let mut cursor = Self { text, target, symbols, end: at, next: at };
        cursor.move_to(at);
        cursor
    }

    /// Ends a token at `end`, and skips the blanks and comments after it.
    #[inline]
    pub fn move_to(&mut self, end: usize) {
        let bytes = self.text.as_bytes();
        (self.end, self.next) = (end, end + usize::from(bytes.get(end) == Some(&b' ')));
        if let Some(b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/') = bytes.get(self.next) {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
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
        // Sixteen bytes at a time, which the compiler tests at once.
        let (chunks, tail) = self.rest().as_chunks::<16>();
        for (index, chunk) in chunks.iter().enumerate() {
            let stops = u128::from_le_bytes(chunk.map(|byte| u8::from(!continues_name(byte))));
            if stops != 0 {
                return 16 * index + stops.trailing_zeros() as usize / 8;
            }
        }
        16 * chunks.len() + tail.iter().take_while(|&&byte| continues_name(byte)).count()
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

    /// A short decimal or hexadecimal number that no operator follows, which most numbers are.
    #[inline]
    fn small_number(&mut self) -> Option<(i64, Span)> {
        let (rest, mut value) = (self.rest(), 0);
        let (radix, first) = if rest.starts_with(b"0x") { (16, 2) } else { (10, 0) };
        let mut end = first;
        for digit in rest[first..].iter().take(12).map_while(|&byte| char::from(byte).to_digit(radix)) {
            (value, end) = (value * i64::from(radix) + i64::from(digit), end + 1);
        }
        let is_octal = radix == 10 && end > 1 && rest[0] == b'0';
        let is_whole = matches!(rest[end..], [] | [b',' | b':' | b']' | b')', ..] | [b' ', b'a'..=b'z', ..]);
        if end == first || is_octal || !is_whole {
            return None;
        }
        let span = Span { start: self.next, end: self.next + end };
        self.move_to(span.end);
        Some((value, span))
    }

    /// A number, which may be a float or wait for a symbol.
    pub fn immediate(&mut self, in_bars: bool) -> Result<(Immediate, Span)> {
        if let Some((value, span)) = self.small_number() {
            return Ok((Immediate::Int(value), span));
        }
        self.read(|reader| if in_bars { reader.immediate_in_bars() } else { reader.immediate() })
    }

    pub fn integer(&mut self) -> Result<(i64, Span)> {
        if let Some(found) = self.small_number() {
            return Ok(found);
        }
        match self.read(|reader| reader.expression())? {
            (Term::Int(value), span) => Ok((value, span)),
            (_, span) => Err(span.error("this must be a constant, but it names a label or an undefined symbol")),
        }
    }

    #[inline]
    pub fn integer_in(&mut self, range: RangeInclusive<i64>, what: &str) -> Result<i64> {
        let (value, span) = self.integer()?;
        if range.contains(&value) { Ok(value) } else { Err(span.out_of_range(what, &range)) }
    }

    /// `[a,b,c]` as one number with `width` bits for each entry, the first lowest.
    pub fn list(&mut self, lengths: RangeInclusive<u32>, width: u32) -> Result<i64> {
        let start = self.here();
        let (mut value, mut length) = (0, 0);
        // As it is printed: single digits, and no blanks.
        for (index, &[before, digit]) in (0..*lengths.end()).zip(self.rest().as_chunks().0) {
            if before != [b'[', b','][usize::from(index > 0)] || u32::from(digit.wrapping_sub(b'0')) >= 1 << width {
                break;
            }
            (value, length) = (value | i64::from(digit - b'0') << (width * index), index + 1);
        }
        if lengths.contains(&length) && self.rest().get(2 * length as usize) == Some(&b']') {
            self.move_to(start + 2 * length as usize + 1);
            return Ok(value);
        }
        self.expect(b'[')?;
        (value, length) = (0, 0);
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
