//! The main loop: takes statements from the innermost file or expansion, and sends each to what handles it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::cursor::Cursor;
use super::macros::Repeat;
use super::source::{Call, OpenComment, Passage, Position, next_statement};
use super::{Assembler, Error, MAX_DEPTH, Result};

/// What keeping track of one expansion costs, in bytes of text.
const EXPANSION_OVERHEAD: usize = 64;

/// A file or an expansion that is being read.
pub(super) struct Frame {
    buffer: u32,
    pub text: Arc<str>,
    pub at: usize,
    /// How many conditions were open when it began.
    conditions: usize,
    is_file: bool,
    repeat: Option<Repeat>,
}

impl Frame {
    pub fn position(&self, span: Range<usize>) -> Position {
        Position { buffer: self.buffer, start: 0, end: 0 }.part(span)
    }
}

impl Assembler<'_> {
    pub(super) fn read(&mut self, file: Passage) {
        let text = file.text.clone();
        let buffer = self.sources.add(file, None);
        self.frames.push(Frame { buffer, text, at: 0, conditions: 0, is_file: true, repeat: None });
        while !(self.frames.is_empty() || self.stopped || self.seeks_target && self.declared_target.is_some()) {
            if let Err(error) = self.step() {
                self.report(error);
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        let frame = self.frames.last_mut().expect("the caller checked");
        let text = frame.text.clone();
        match next_statement(&text, &mut frame.at) {
            Ok(Some(statement)) => {
                let whole = frame.position(statement.start..statement.start + statement.text.len());
                let result = self.statement(&mut Cursor { text: &statement.text, at: 0, whole });
                let wasted = std::mem::take(&mut self.symbols.wasted_work);
                self.spend(wasted, whole).and(result)
            }
            Ok(None) => self.leave(),
            Err(OpenComment(at)) => Err(Error::fatal(frame.position(at..at + 2), "this comment has no `*/`")),
        }
    }

    /// Starts to read an expansion or an included file.
    pub(super) fn enter(&mut self, passage: Passage, call: Call, repeat: Option<Repeat>) -> Result<()> {
        if self.frames.len() > MAX_DEPTH {
            return Err(Error::fatal(call.at, format!("macros, loops and includes may nest at most {MAX_DEPTH} deep")));
        }
        self.spend(passage.text.len() + EXPANSION_OVERHEAD, call.at)?;
        let (text, is_file) = (passage.text.clone(), &*call.name == ".include");
        let buffer = self.sources.add(passage, Some(call));
        self.frames.push(Frame { buffer, text, at: 0, conditions: self.conditions.len(), is_file, repeat });
        Ok(())
    }

    fn leave(&mut self) -> Result<()> {
        let mut frame = self.frames.pop().expect("its end was just reached");
        self.close_conditions(frame.conditions);
        if frame.repeat.as_mut().is_some_and(Repeat::take_identical_round) {
            self.frames.push(Frame { at: 0, ..frame });
            return Ok(());
        }
        frame.repeat.map_or(Ok(()), |repeat| self.next_round(repeat))
    }

    /// `.exitm`
    pub(super) fn leave_expansion(&mut self, at: Position) -> Result<()> {
        let frame =
            self.frames.pop_if(|frame| !frame.is_file).ok_or_else(|| Error::new(at, "this is not inside a macro"))?;
        self.conditions.truncate(frame.conditions);
        Ok(())
    }

    fn statement(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        if self.is_skipping() {
            return self.conditional(&lower_case(cursor.word()), cursor).map(drop);
        }
        loop {
            let start = cursor.skip_blanks();
            let word = if cursor.rest().starts_with('"') { cursor.raw_string()? } else { cursor.word() };
            let at = cursor.since(start);
            match cursor.rest().as_bytes() {
                [] | [b'#', ..] if word.is_empty() && start != 0 => return Ok(()),
                [b':', ..] if !word.is_empty() => self.label(word, at).unwrap_or_else(|error| self.report(error)),
                [b'=', rest @ ..] if !word.is_empty() && !rest.starts_with(b"=") => {
                    cursor.at += 1;
                    self.assign(word, at, cursor).and_then(|()| cursor.expect_end())?;
                    self.list(["", &cursor.text[start..]]);
                    return Ok(());
                }
                _ => {
                    let whole = cursor.whole.part(start..cursor.text.len());
                    return self.operation(
                        word,
                        at,
                        &mut Cursor { text: &cursor.text[start..], at: cursor.at - start, whole },
                    );
                }
            }
            cursor.at += 1;
        }
    }

    pub(super) fn list(&mut self, line: [&str; 2]) {
        self.lister.iter_mut().for_each(|lister| lister.line(line));
    }

    fn label(&mut self, name: &str, at: Position) -> Result<()> {
        self.list([name, ":"]);
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            let number =
                name.parse().map_err(|_| Error::new(at, "a label is a number, or starts with a letter, `_` or `.`"))?;
            self.symbols.define_numeric(number, self.sections.here());
            return Ok(());
        }
        self.wave = self.kernel_waves.get(name).copied().unwrap_or(self.wave);
        self.symbols.define(name, self.sections.here(), at).map(drop)
    }

    /// A macro call, a directive or an instruction, whose first `word` has been read.
    fn operation(&mut self, word: &str, at: Position, cursor: &mut Cursor<'_>) -> Result<()> {
        let (section, start) = (self.sections.current, self.sections.offset());
        if self.macros.contains_key(word) {
            return self.call_macro(word, cursor);
        } else if word.starts_with('.') {
            let name = lower_case(word);
            if !self.conditional(&name, cursor)? {
                self.lister.iter_mut().for_each(|lister| lister.directive(&name, cursor.text));
                self.directive(&name, at, cursor)?;
                cursor.expect_end()?;
            }
        } else if !self.seeks_target {
            self.instruction(cursor)?;
        }
        if self.sections.all[section].is_code() {
            self.record.note_line(section, start..self.sections.all[section].size(), cursor.whole);
        }
        Ok(())
    }
}

fn lower_case(word: &str) -> Cow<'_, str> {
    if word.bytes().any(|byte| byte.is_ascii_uppercase()) { word.to_ascii_lowercase().into() } else { word.into() }
}
