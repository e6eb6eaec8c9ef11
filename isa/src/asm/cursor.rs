//! Reads the words, names and strings of one statement.

use std::ops::Range;

use super::source::{Position, quoted_length};
use super::{Error, Result};
use crate::expr::{continues_name, escape, starts_name};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    /// Where `text` is in the source.
    pub whole: Position,
}

impl<'a> Cursor<'a> {
    /// Moves to the next token, and returns its offset.
    pub fn skip_blanks(&mut self) -> usize {
        self.at += self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        self.at
    }

    /// From the next token on.
    pub fn rest(&mut self) -> &'a str {
        &self.text[self.skip_blanks()..]
    }

    pub fn take_rest(&mut self) -> &'a str {
        let rest = self.rest();
        self.at = self.text.len();
        rest
    }

    pub fn is_done(&mut self) -> bool {
        self.rest().is_empty()
    }

    pub fn eat(&mut self, punctuation: char) -> bool {
        let found = self.rest().starts_with(punctuation);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, punctuation: char) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.error_here(format!("expected `{punctuation}`"))) }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.error(self.at..self.text.len(), "expected the end of the line")) }
    }

    /// The next run of letters, digits, `_`, `.` and `$`, which may be empty.
    pub fn word(&mut self) -> &'a str {
        self.take_while(continues_name)
    }

    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.floor_char_boundary(rest.bytes().take_while(|&byte| keep(byte)).count());
        self.at += length;
        &rest[..length]
    }

    /// A symbol's name, plain or in quotes.
    pub fn name(&mut self) -> Result<&'a str> {
        let name = match self.rest().bytes().next() {
            Some(b'"') => self.raw_string()?,
            Some(first) if starts_name(first) => self.word(),
            _ => "",
        };
        if name.is_empty() { Err(self.error_here("expected a name")) } else { Ok(name) }
    }

    /// What is between double quotes, with its escapes as they are written.
    pub fn raw_string(&mut self) -> Result<&'a str> {
        let rest = self.rest();
        let Some(inside) = rest.strip_prefix('"') else {
            return Err(self.error_here("expected a string in double quotes"));
        };
        let (start, length) = (self.at, quoted_length(rest.as_bytes()));
        self.at += length;
        let contents = inside[..length - 1].strip_suffix('"');
        let escaped = |contents: &&str| (contents.len() - contents.trim_end_matches('\\').len()) % 2 == 1;
        contents.filter(|contents| !escaped(contents)).ok_or_else(|| self.error_from(start, "this string has no end"))
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.skip_blanks();
        let raw = self.raw_string()?;
        if raw.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error_from(start, "this string is not UTF-8; write its bytes as escapes, such as \\xe9"));
        }
        unescape(raw.as_bytes()).ok_or_else(|| self.error_from(start, "this string has an unknown escape"))
    }

    pub fn text_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    /// From `start` to what has been read.
    pub fn since(&self, start: usize) -> Position {
        self.whole.part(start..self.at.max(start))
    }

    pub fn error(&self, span: Range<usize>, message: impl ToString) -> Error {
        Error::new(self.whole.part(span), message)
    }

    pub fn error_from(&self, start: usize, message: impl ToString) -> Error {
        Error::new(self.since(start), message)
    }

    pub fn error_here(&self, message: impl ToString) -> Error {
        let mut ahead = *self;
        let start = ahead.skip_blanks();
        ahead.word();
        self.error(start..ahead.at.max(self.text.ceil_char_boundary(start + 1)), message)
    }
}

fn unescape(mut raw: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some(&byte) = raw.split_off_first() {
        bytes.push(match (byte, raw.first()) {
            (b'\\', Some(b'x' | b'X')) => take_digits(raw.split_off_first().map(|_| &mut raw)?, 16, usize::MAX)? as u8,
            (b'\\', Some(b'0'..=b'7')) => take_digits(&mut raw, 8, 3)?.try_into().ok()?,
            (b'\\', _) => escape(*raw.split_off_first()?)?,
            _ => byte,
        });
    }
    Some(bytes)
}

fn take_digits(raw: &mut &[u8], radix: u32, most: usize) -> Option<u32> {
    let digits = raw.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, value) = digits.fold((0, 0u32), |(count, value), digit| (count + 1, value.wrapping_mul(radix) + digit));
    *raw = &raw[count..];
    (count != 0).then_some(value)
}
