//! `.macro`, `.rept`, `.irp` and `.irpc`: their bodies, their arguments, and putting one in the other.

use std::fmt::Write;
use std::sync::Arc;

use super::cursor::Cursor;
use super::source::{Call, Passage, next_statement, quoted_length};
use super::{Assembler, Error, Result};
use crate::expr::continues_name;

struct Parameter {
    name: String,
    default: String,
    required: bool,
    takes_rest: bool,
}

pub(super) struct Macro {
    name: Arc<str>,
    parameters: Vec<Parameter>,
    body: Passage,
    uses: u64,
}

/// The rounds of a loop that are still to come.
pub(super) struct Repeat {
    body: Passage,
    call: Call,
    /// For `.irp` and `.irpc`, with a value for each round.
    variable: Option<(String, Vec<String>)>,
    rounds: std::ops::Range<u64>,
}

/// What to put in place of each `\name`, `\@` and `\+`.
struct Bindings<'a> {
    values: &'a [(&'a str, &'a str)],
    macro_count: u64,
    round: u64,
    /// `.altmacro`, in which a name needs no backslash.
    bare_names: bool,
}

impl Bindings<'_> {
    /// Gives up, with what it has, once that is longer than `limit`.
    fn substitute(&self, mut body: &str, limit: usize) -> String {
        let mut out = String::with_capacity(body.len());
        let starts =
            |letter: char| letter == '\\' || self.bare_names && letter.is_ascii() && continues_name(letter as u8);
        while let Some(next) = body.find(starts).filter(|_| out.len() <= limit) {
            out.push_str(&body[..next]);
            body = &body[next..];
            body = &body[self.substitute_one(body, &mut out)..];
        }
        out + body
    }

    /// Returns how much of `text` it has dealt with.
    fn substitute_one(&self, text: &str, out: &mut String) -> usize {
        let counter = match text.as_bytes() {
            [b'\\', b'(', b')', ..] => return 3,
            [b'\\', b'@', ..] => Some(self.macro_count),
            [b'\\', b'+', ..] => Some(self.round),
            _ => None,
        };
        if let Some(counter) = counter {
            let _ = write!(out, "{counter}");
            return 2;
        }
        let start = usize::from(text.starts_with('\\'));
        let end = start + text[start..].bytes().take_while(|&byte| continues_name(byte)).count();
        let value = self.values.iter().find(|(name, _)| *name == &text[start..end]);
        out.push_str(value.map_or(&text[..end], |(_, value)| value));
        end + usize::from(value.is_some() && self.bare_names && text[end..].starts_with('&'))
    }
}

impl Assembler<'_> {
    /// Takes the lines up to the directive that closes `opener`.
    fn take_body(&mut self, opener: &Cursor<'_>, openers: &[&str], closers: &[&str]) -> Result<Passage> {
        let frame = self.frames.last_mut().expect("a statement is being read");
        let (start, mut depth) = (frame.at, 1usize);
        while let Ok(Some(statement)) = next_statement(&frame.text, &mut frame.at) {
            let word = Cursor { text: &statement.text, at: 0, whole: opener.whole }.word();
            let is_one_of = |words: &[&str]| words.iter().any(|candidate| candidate.eq_ignore_ascii_case(word));
            depth = depth + usize::from(is_one_of(openers)) - usize::from(is_one_of(closers));
            if depth == 0 {
                return Ok(self.sources.passage(frame.position(start..statement.start)));
            }
        }
        frame.at = frame.text.len();
        Err(Error::new(opener.whole, format!("this has no `{}`", closers[0])))
    }

    pub(super) fn define_macro(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let body = self.take_body(cursor, &[".macro"], &[".endm", ".endmacro"])?;
        let start = cursor.skip_blanks();
        let name: Arc<str> = cursor.name()?.into();
        if self.macros.contains_key(&name) {
            return Err(cursor.error_from(start, format!("macro `{name}` is already defined")));
        }
        let mut parameters = Vec::new();
        while cursor.eat(',') || !cursor.is_done() {
            parameters.push(self.parameter(cursor, &parameters)?);
        }
        self.macros.insert(name.clone(), Macro { name, parameters, body, uses: 0 });
        Ok(())
    }

    fn parameter(&mut self, cursor: &mut Cursor<'_>, earlier: &[Parameter]) -> Result<Parameter> {
        let start = cursor.skip_blanks();
        let name = cursor.name()?.to_owned();
        self.spend(16 * earlier.len(), cursor.whole)?;
        if earlier.iter().any(|other| other.name == name) {
            return Err(cursor.error_from(start, format!("there is already a parameter `{name}`")));
        }
        if earlier.last().is_some_and(|last| last.takes_rest) {
            return Err(cursor.error_from(start, "no parameter can follow one that is `:vararg`"));
        }
        let qualifier = if cursor.eat(':') { Some(cursor.word()) } else { None };
        if !matches!(qualifier, None | Some("req" | "vararg")) {
            return Err(cursor.error_from(start, "expected `:req` or `:vararg`"));
        }
        let default = if cursor.eat('=') { self.argument(cursor)? } else { String::new() };
        Ok(Parameter { name, default, required: qualifier == Some("req"), takes_rest: qualifier == Some("vararg") })
    }

    pub(super) fn purge_macro(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let name = cursor.name()?;
        self.macros
            .remove(name)
            .map(drop)
            .ok_or_else(|| cursor.error_from(start, format!("there is no macro `{name}`")))
    }

    /// One argument. A comma ends it, and so does a blank, unless that is in brackets or next to an operator.
    fn argument(&mut self, cursor: &mut Cursor<'_>) -> Result<String> {
        if self.alternate_macros && cursor.eat('%') {
            return Ok(self.number(cursor)?.to_string());
        }
        if let Some((inside, _)) =
            cursor.rest().strip_prefix('<').filter(|_| self.alternate_macros).and_then(|rest| rest.split_once('>'))
        {
            cursor.at += inside.len() + 2;
            return Ok(inside.to_owned());
        }
        let is_operator = |letter: char| "+-~/*=|^&!<>".contains(letter);
        let (start, mut value, mut depth) = (cursor.at, String::new(), 0usize);
        while let Some(letter) = cursor.text[cursor.at..].chars().next() {
            let length = quoted_length(&cursor.text.as_bytes()[cursor.at..]).max(letter.len_utf8());
            match letter {
                '"' => value.push_str(cursor.raw_string()?),
                ',' if depth == 0 => break,
                ' ' | '\t' if depth == 0 => {
                    if !(cursor.rest().starts_with(is_operator) | value.ends_with(is_operator)) {
                        break;
                    }
                }
                _ => {
                    depth = (depth + usize::from(letter == '(')).saturating_sub(usize::from(letter == ')'));
                    value.push_str(&cursor.text[cursor.at..][..length]);
                    cursor.at += length;
                }
            }
        }
        if depth == 0 { Ok(value) } else { Err(cursor.error_from(start, "this argument has no closing `)`")) }
    }

    fn arguments(&mut self, name: &str, cursor: &mut Cursor<'_>) -> Result<Vec<String>> {
        let mut values = vec![String::new(); self.macros[name].parameters.len()];
        let mut next = 0;
        while !cursor.is_done() {
            self.spend(values.len(), cursor.whole)?;
            let (start, parameters) = (cursor.at, &self.macros[name].parameters);
            let mut ahead = *cursor;
            let key = ahead.word();
            if !key.is_empty() && !ahead.rest().starts_with("==") && ahead.eat('=') {
                let unknown =
                    || cursor.error(start..start + key.len(), format!("macro `{name}` has no parameter `{key}`"));
                next = parameters.iter().position(|parameter| parameter.name == key).ok_or_else(unknown)?;
                *cursor = ahead;
            }
            let Some(parameter) = parameters.get(next) else {
                let message = format!("too many arguments: macro `{name}` takes {}", parameters.len());
                return Err(cursor.error(start..cursor.text.len(), message));
            };
            values[next] = if parameter.takes_rest { cursor.take_rest().to_owned() } else { self.argument(cursor)? };
            next += 1;
            cursor.eat(',');
        }
        Ok(values)
    }

    pub(super) fn call_macro(&mut self, name: &str, cursor: &mut Cursor<'_>) -> Result<()> {
        let given = self.arguments(name, cursor)?;
        // Each name in the body is looked for among all the parameters.
        self.spend((given.len() / 16 * self.macros[name].body.text.len()).max(given.len()), cursor.whole)?;
        let called = self.macros.get_mut(name).expect("the caller found it");
        let mut values = Vec::new();
        for (parameter, value) in called.parameters.iter().zip(&given) {
            if value.is_empty() && parameter.required {
                return Err(Error::new(cursor.whole, format!("macro `{name}` needs a value for `{}`", parameter.name)));
            }
            values.push((&*parameter.name, if value.is_empty() { &*parameter.default } else { &**value }));
        }
        let bindings = Bindings {
            values: &values,
            macro_count: self.macro_count,
            round: called.uses,
            bare_names: self.alternate_macros,
        };
        let text = bindings.substitute(&called.body.text, self.work_left).into();
        let (passage, body_length) = (Passage { text, ..called.body.clone() }, called.body.text.len());
        let call = Call { at: cursor.whole, name: called.name.clone() };
        called.uses += 1;
        self.macro_count += 1;
        self.spend(body_length.saturating_sub(passage.text.len()), cursor.whole)?;
        self.enter(passage, call, None)
    }

    /// Starts `.rept`, `.irp` or `.irpc`.
    pub(super) fn start_loop(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<()> {
        let body = self.take_body(cursor, &[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
        let variable = if directive.starts_with(".irp") { Some(self.loop_variable(directive, cursor)?) } else { None };
        let count = match &variable {
            Some((_, values)) => values.len() as u64,
            None => self.number_in(cursor, 0..=i64::MAX, "a count")? as u64,
        };
        cursor.expect_end()?;
        // Charged at once, so that an enormous loop is refused before it runs.
        self.spend((count as usize).saturating_mul(body.text.len() + 1), cursor.whole)?;
        let call = Call { at: cursor.whole, name: directive.into() };
        self.next_round(Repeat { body, call, variable, rounds: 0..count })
    }

    fn loop_variable(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<(String, Vec<String>)> {
        let name = cursor.name()?.to_owned();
        cursor.eat(',');
        let mut values = Vec::new();
        while !cursor.is_done() {
            values.push(self.argument(cursor)?);
            cursor.eat(',');
        }
        if directive == ".irpc" {
            values = values.concat().chars().map(String::from).collect();
        }
        Ok((name, values))
    }

    pub(super) fn next_round(&mut self, mut repeat: Repeat) -> Result<()> {
        let Some(round) = repeat.rounds.next() else { return Ok(()) };
        let values: Vec<_> = repeat.variable.iter().map(|(name, values)| (&**name, &*values[round as usize])).collect();
        let bindings =
            Bindings { values: &values, macro_count: self.macro_count, round, bare_names: self.alternate_macros };
        let text = bindings.substitute(&repeat.body.text, self.work_left).into();
        self.enter(Passage { text, ..repeat.body.clone() }, repeat.call.clone(), Some(repeat))
    }
}

impl Repeat {
    /// Counts off a round if one is left and its text is the same as the last one's.
    pub fn take_identical_round(&mut self) -> bool {
        self.variable.is_none() && !self.body.text.contains("\\+") && self.rounds.next().is_some()
    }
}
