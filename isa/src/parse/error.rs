//! Why a line is not an instruction.

use std::ops::{Range, RangeInclusive};

/// Why a line is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ParseError {
    pub message: String,
    /// Bytes of the text that was parsed.
    pub span: Range<usize>,
    /// What to write in their place.
    pub fix: Option<String>,
}

/// The error is boxed so that what succeeds stays small.
pub(crate) type Result<T> = std::result::Result<T, Box<ParseError>>;

impl ParseError {
    pub(crate) fn fix(mut self: Box<Self>, fix: impl ToString) -> Box<Self> {
        self.fix = Some(fix.to_string());
        self
    }

    /// Offers the known name that is nearest to `name`, if one is near.
    pub(crate) fn suggest<'a>(self: Box<Self>, name: &str, known: impl Iterator<Item = &'a str>) -> Box<Self> {
        let (name, limit) = (name.to_ascii_lowercase(), 1 + name.len().min(16) / 8);
        // An edit takes one character out and puts one in at most, which rules out most names cheaply.
        let characters = character_set(&name);
        let near = known.filter(|known| {
            known.len().abs_diff(name.len()) <= limit && {
                let theirs = character_set(known);
                (characters & !theirs).count_ones().max((theirs & !characters).count_ones()) as usize <= limit
            }
        });
        match near.map(|known| (strsim::osa_distance(&name, &known.to_ascii_lowercase()), known)).min() {
            Some((distance, known)) if distance <= limit => self.fix(known),
            _ => self,
        }
    }
}

/// A bit for each character in `name`, whatever its case.
fn character_set(name: &str) -> u128 {
    name.chars().fold(0, |set, character| set | 1 << (character.to_ascii_lowercase() as u32 % 128))
}

/// Bytes of a line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn of(range: &Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> Box<ParseError> {
        Box::new(ParseError { message: message.into(), span: self.range(), fix: None })
    }

    /// `what` is a keyword, or a phrase.
    #[cold]
    pub fn out_of_range(self, what: &str, range: &RangeInclusive<i64>) -> Box<ParseError> {
        let quote = if what.contains(' ') { "" } else { "`" };
        self.error(match (range.start(), range.end()) {
            (min, max) if min == max => format!("{quote}{what}{quote} can only be {min} here"),
            (min, max) => format!("{quote}{what}{quote} must be from {min} to {max}"),
        })
    }
}
