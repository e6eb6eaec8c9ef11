//! The text being assembled: files and macro expansions, places in them, and how they split into statements.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// How much of a line a [`Location`] keeps. Each error has one for every call that led to it.
const MAX_QUOTED: usize = 1024;

/// Bytes of one [`Buffer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub buffer: u32,
    pub start: u32,
    pub end: u32,
}

impl Position {
    /// The bytes `span`, counted from this position's start.
    pub fn part(self, span: Range<usize>) -> Self {
        Self { start: self.start + span.start as u32, end: self.start + span.end as u32, ..self }
    }
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// The line, with any macro arguments put in.
    pub text: String,
    /// Bytes of `text`.
    pub span: Range<usize>,
    /// The macro that this line calls, or `.rept`, `.irp`, `.irpc` or `.include`. `None` for the innermost place.
    pub expands: Option<String>,
}

/// Text, and where it was written.
#[derive(Clone, Debug)]
pub(super) struct Passage {
    pub text: Arc<str>,
    pub file: Arc<str>,
    pub first_line: usize,
}

impl Passage {
    /// A file's contents, with no byte order mark and with `\n` for every line end.
    pub fn of_file(name: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        let text =
            if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() };
        Self { text, file: name.into(), first_line: 1 }
    }
}

/// The line that brought a buffer in, and the name of its macro or directive.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub at: Position,
    pub name: Arc<str>,
}

#[derive(Clone, Debug)]
struct Buffer {
    passage: Passage,
    call: Option<Call>,
    line_starts: OnceLock<Vec<u32>>,
}

impl Buffer {
    /// The index of the line that holds `offset`, and where that line starts.
    fn line_at(&self, offset: u32) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.passage.text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect()
        });
        let index = starts.partition_point(|&start| start <= offset) - 1;
        (index, starts[index] as usize)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    buffers: Vec<Buffer>,
}

impl Sources {
    pub fn add(&mut self, passage: Passage, call: Option<Call>) -> u32 {
        self.buffers.push(Buffer { passage, call, line_starts: OnceLock::new() });
        self.buffers.len() as u32 - 1
    }

    pub fn passage(&self, at: Position) -> Passage {
        let buffer = &self.buffers[at.buffer as usize];
        let text = buffer.passage.text[at.start as usize..at.end as usize].into();
        Passage { text, file: buffer.passage.file.clone(), first_line: self.line(at) }
    }

    pub fn file(&self, at: Position) -> &str {
        &self.buffers[at.buffer as usize].passage.file
    }

    pub fn line(&self, at: Position) -> usize {
        let buffer = &self.buffers[at.buffer as usize];
        buffer.passage.first_line + buffer.line_at(at.start).0
    }

    /// The place itself, then each call that led to it.
    pub fn locate(&self, at: Position) -> Vec<Location> {
        let call = |at: Position| self.buffers[at.buffer as usize].call.as_ref();
        let calls = std::iter::successors(call(at), |inner| call(inner.at));
        let calls = calls.map(|call| self.location(call.at, Some(call.name.to_string())));
        [self.location(at, None)].into_iter().chain(calls).collect()
    }

    fn location(&self, at: Position, expands: Option<String>) -> Location {
        let buffer = &self.buffers[at.buffer as usize];
        let line_start = buffer.line_at(at.start).1;
        let rest = &buffer.passage.text[line_start..];
        let text = rest[..rest.floor_char_boundary(MAX_QUOTED)].split('\n').next().unwrap_or_default();
        let [start, end] = [at.start, at.end].map(|offset| text.floor_char_boundary(offset as usize - line_start));
        Location {
            file: self.file(at).to_owned(),
            line: self.line(at),
            text: text.to_owned(),
            span: start..end,
            expands,
        }
    }
}

/// A line without its comments. Blanks stand for those inside it, so that its bytes line up with the source's.
pub(super) struct Statement<'a> {
    pub start: usize,
    pub text: Cow<'a, str>,
}

/// A `/*` at this offset has no `*/`.
pub(super) struct OpenComment(pub usize);

/// The first statement at or after `*at`, which moves to the end of its line.
pub(super) fn next_statement<'a>(text: &'a str, at: &mut usize) -> Result<Option<Statement<'a>>, OpenComment> {
    let bytes = text.as_bytes();
    loop {
        match bytes[*at..] {
            [] => return Ok(None),
            [b' ' | b'\t' | b'\n' | 0x0c, ..] => *at += 1,
            [b';' | b'#', ..] | [b'/', b'/', ..] => *at = line_end(text, *at),
            [b'/', b'*', ..] => *at = comment_end(text, *at)?,
            _ => break,
        }
    }
    let start = *at;
    let (mut copy, mut copied) = (String::new(), start);
    let end = loop {
        let special = bytes[*at..].iter().position(|byte| matches!(byte, b'\n' | b';' | b'/' | b'"' | b'\''));
        *at = special.map_or(bytes.len(), |offset| *at + offset);
        match bytes[*at..] {
            [] | [b'\n', ..] => break *at,
            [b';', ..] | [b'/', b'/', ..] => break std::mem::replace(at, line_end(text, *at)),
            [b'/', b'*', ..] => {
                copy.push_str(&text[copied..*at]);
                copied = comment_end(text, *at)?;
                copy.extend(std::iter::repeat_n(' ', copied - *at));
                *at = copied;
            }
            _ => *at += quoted_length(&bytes[*at..]),
        }
    };
    let text = if copy.is_empty() {
        Cow::Borrowed(text[start..end].trim_ascii_end())
    } else {
        copy.push_str(&text[copied..end]);
        copy.truncate(copy.trim_ascii_end().len());
        Cow::Owned(copy)
    };
    Ok(Some(Statement { start, text }))
}

pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |offset| at + offset)
}

fn comment_end(text: &str, at: usize) -> Result<usize, OpenComment> {
    text[at + 2..].find("*/").map(|offset| at + offset + 4).ok_or(OpenComment(at))
}

/// The length of the string or character constant that starts `bytes`, or else 1. A string ends with its line.
pub(super) fn quoted_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'\'', b'\\', letter, b'\'', ..] if *letter != b'\n' => 4,
        [b'\'', letter, b'\'', ..] if *letter != b'\n' => 3,
        [b'"', ..] => {
            let mut at = 1;
            loop {
                match bytes[at..] {
                    [] | [b'\n', ..] => return at,
                    [b'"', ..] => return at + 1,
                    [b'\\', b'"' | b'\\', ..] => at += 2,
                    _ => at += 1,
                }
            }
        }
        _ => 1,
    }
}
