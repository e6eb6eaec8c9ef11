//! The line-by-line work of `wavetank mc`: llvm-mc's input forms, and its listing.

use std::ops::Range;

use crate::bits::{MAX_WORDS, Words};
use crate::parse::{Cursor, Span};
use crate::text::{DIGITS, push_padded};
use crate::{Generation, Inst, ParseError, Target};

/// Where the comment starts, not counting the tab.
pub(crate) const TEXT_WIDTH: usize = 40;

/// A processor as llvm-mc first sets it up, which is with true16 on gfx11 alone.
pub fn with_llvm_defaults(target: Target) -> Target {
    target.with_true16(target.generation() == Generation::Gfx11)
}

/// Whether a line holds only blanks and comments.
pub fn is_blank(target: Target, line: &str) -> bool {
    matches!(Cursor::new(line, 0, target, &mut ()).peek(), None | Some(b'#'))
}

/// For a line that [`Inst::parse`] refuses with `error`, but that LLVM takes although its bytes cannot say all of it:
/// those bytes, and the warning to give.
pub fn parse_lossily(target: Target, line: &str, error: &ParseError) -> Option<(Inst, String)> {
    let inst = Inst::parse_like_llvm(target, line)?;
    Some((inst, format!("{error}; llvm-mc takes this in silence, so these are its bytes")))
}

/// Appends an instruction's line of the listing.
pub fn list(inst: &Inst, show_encoding: bool, out: &mut String) {
    out.push('\t');
    let start = out.len();
    inst.print(out);
    if show_encoding {
        let padding = TEXT_WIDTH.saturating_sub(out.len() - start).max(1);
        push_padded::<TEXT_WIDTH>(out, "                                        ", padding);
        out.push_str("; encoding: ");
        list_bytes(inst, out);
    }
    out.push('\n');
}

/// As `[0x00,0x00,0x80,0xbf]`.
#[inline]
pub(crate) fn list_bytes(inst: &Inst, out: &mut String) {
    // Checking the whole list once costs less than checking where each byte's text starts and ends.
    let mut text = [*b",0x00"; 4 * MAX_WORDS + 1];
    let words = &inst.words().0[..inst.word_count().into()];
    for (text, word) in text.as_chunks_mut::<4>().0.iter_mut().zip(words) {
        for (text, byte) in text.iter_mut().zip(word.to_le_bytes()) {
            (text[3], text[4]) = (DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]);
        }
    }
    (text[0][0], text[4 * words.len()][0]) = (b'[', b']');
    out.push_str(str::from_utf8(&text.as_flattened()[..=WORD_TEXT * words.len()]).expect("it is ASCII"));
}

/// The instructions in a text of bytes such as `0x00,0x00,0x80,0xbf`. Errors have spans in that text.
///
/// `#` starts a comment. Bytes in brackets are decoded by themselves, and dropped from the first that does not decode.
/// Elsewhere, decoding goes on at the next word.
pub struct Disassembly<'a> {
    target: Target,
    text: &'a str,
    at: usize,
    in_brackets: bool,
    /// The run of bytes that is being decoded, and where each of its words stands in the text.
    bytes: Vec<u8>,
    places: Vec<Range<usize>>,
    decoded: usize,
}

impl<'a> Disassembly<'a> {
    pub fn new(target: Target, text: &'a str) -> Self {
        Self { target, text, at: 0, in_brackets: false, bytes: Vec::new(), places: Vec::new(), decoded: 0 }
    }

    fn token(&self, start: usize) -> Range<usize> {
        let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",#[]".contains(byte);
        start
            ..self.text.as_bytes()[start..]
                .iter()
                .position(is_separator)
                .map_or(self.text.len(), |length| start + length)
    }

    fn skip_line(&mut self) {
        self.at = self.text[self.at..].find('\n').map_or(self.text.len(), |length| self.at + length);
    }

    /// Reads bytes up to the next bracket that ends a run of them.
    fn read_run(&mut self) -> Result<(), ParseError> {
        loop {
            while self.bytes.len().is_multiple_of(4)
                && let Some((word, after)) = self.text.as_bytes()[self.at..].first_chunk().and_then(listed_word)
            {
                self.bytes.extend_from_slice(&word);
                self.places.push(self.at..self.at + WORD_TEXT - 1);
                self.at += WORD_TEXT - usize::from(after == b']');
            }
            match self.text.as_bytes()[self.at..] {
                [b',' | b' ' | b'\t' | b'\r' | b'\n', ..] => self.at += 1,
                [b'#', ..] => self.skip_line(),
                [] | [b'[' | b']', ..] if !self.bytes.is_empty() => return Ok(()),
                [] if !self.in_brackets => return Ok(()),
                [] => {
                    self.in_brackets = false;
                    return Err(error(self.text.floor_char_boundary(self.at - 1)..self.at, "expected `]`"));
                }
                [bracket @ (b'[' | b']'), ..] => {
                    self.at += 1;
                    if std::mem::replace(&mut self.in_brackets, bracket == b'[') == (bracket == b'[') {
                        return Err(error(self.at - 1..self.at, "brackets come in pairs, and do not nest"));
                    }
                }
                _ => self.read_number()?,
            }
        }
    }

    /// Reads a line that holds one instruction in brackets, as llvm-mc lists it. Nearly all do, so this keeps no state.
    #[inline(always)]
    fn read_listed_line(&mut self) -> Option<Inst> {
        let mut rest = self.text.as_bytes()[self.at..].strip_prefix(b"[")?;
        let mut words = Words::default();
        for (word, count) in words.0.iter_mut().zip(1..) {
            let (text, after_word) = rest.split_first_chunk()?;
            let (bytes, separator) = listed_word(text)?;
            (*word, rest) = (u32::from_le_bytes(bytes), after_word);
            if separator == b']' {
                let inst =
                    Inst::decode_words(self.target, words, 4 * count).ok().filter(|inst| inst.size() == 4 * count)?;
                self.at = self.text.len() - rest.len() + usize::from(rest.starts_with(b"\n"));
                return Some(inst);
            }
        }
        None
    }

    fn push(&mut self, byte: u8, length: usize) {
        let span = self.at..self.at + length;
        match self.places.get_mut(self.bytes.len() / 4) {
            Some(word) => word.end = span.end,
            None => self.places.push(span),
        }
        self.bytes.push(byte);
        self.at += length;
    }

    /// What follows a bad number on its line would be decoded out of step, so it is dropped.
    fn read_number(&mut self) -> Result<(), ParseError> {
        let span = self.token(self.at);
        let token = &self.text[span.clone()];
        let value =
            Cursor::new(token, 0, self.target, &mut ()).integer().ok().filter(|(_, read)| read.end == token.len());
        if let Some(byte) = value.and_then(|(value, _)| u8::try_from(value).ok()) {
            self.push(byte, token.len());
            return Ok(());
        }
        self.skip_line();
        self.in_brackets = false;
        self.decoded = self.bytes.len();
        Err(error(span, "expected a byte, such as `0x7e`"))
    }
}

/// The size of `0x00,0x00,0x80,0xbf` and the byte after it.
const WORD_TEXT: usize = 20;

/// Four bytes as llvm-mc prints them, and the separator that follows.
#[inline(always)]
fn listed_word(text: &[u8; WORD_TEXT]) -> Option<([u8; 4], u8)> {
    const NOT_A_DIGIT: u16 = 0x100;
    static VALUES: [u16; 256] = {
        let (mut digits, mut byte) = ([NOT_A_DIGIT; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit as u16;
            }
            byte += 1;
        }
        digits
    };
    let is_separator = |at: usize| (text[at] == b',') | (text[at] == b' ');
    let mut is_word =
        matches!(text[19], b',' | b' ' | b'\n' | b']') & is_separator(4) & is_separator(9) & is_separator(14);
    let mut word = [0; 4];
    for (byte, text) in word.iter_mut().zip(text.as_chunks::<5>().0) {
        let value = VALUES[usize::from(text[2])] << 4 | VALUES[usize::from(text[3])];
        is_word &= ([text[0], text[1]] == *b"0x") & (value < NOT_A_DIGIT);
        *byte = value as u8;
    }
    is_word.then_some((word, text[19]))
}

fn error(span: Range<usize>, message: impl Into<String>) -> ParseError {
    *Span::of(&span).error(message)
}

impl Iterator for Disassembly<'_> {
    type Item = Result<Inst, ParseError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let is_between_runs = self.decoded == self.bytes.len() && !self.in_brackets;
        is_between_runs.then(|| self.read_listed_line()).flatten().map(Ok).or_else(|| self.read_any())
    }
}

impl Disassembly<'_> {
    #[inline(never)]
    fn read_any(&mut self) -> Option<Result<Inst, ParseError>> {
        if self.decoded == self.bytes.len() {
            self.bytes.clear();
            self.places.clear();
            self.decoded = 0;
            if let Err(error) = self.read_run() {
                return Some(Err(error));
            }
        }
        let (start, end) = (self.decoded, self.bytes.len());
        let word = self.places.get(start / 4)?;
        let result = match Inst::decode(self.target, &self.bytes[start..]) {
            Ok(inst) => {
                self.decoded += inst.size();
                Ok(inst)
            }
            Err(problem) => {
                self.decoded = if self.in_brackets { end } else { end.min(start + 4) };
                Err(error(word.clone(), problem.to_string()))
            }
        };
        // So that the next line can be read quickly again.
        if self.decoded == end && self.in_brackets && self.text[self.at..].starts_with("]\n") {
            (self.at, self.in_brackets) = (self.at + 2, false);
        }
        Some(result)
    }
}
