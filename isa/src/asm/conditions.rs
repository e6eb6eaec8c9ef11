//! `.if` and its relatives.

use super::cursor::Cursor;
use super::source::Position;
use super::symbols::Entry;
use super::{Assembler, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Taking,
    /// No branch has been taken yet.
    Waiting,
    /// A branch has been taken, or the whole is inside one that is not.
    Finished,
}

pub(super) struct Condition {
    at: Position,
    state: State,
    in_else: bool,
}

const OPENERS: [&str; 16] = [
    ".if",
    ".ifne",
    ".ifeq",
    ".ifge",
    ".ifgt",
    ".ifle",
    ".iflt",
    ".ifb",
    ".ifnb",
    ".ifc",
    ".ifnc",
    ".ifeqs",
    ".ifnes",
    ".ifdef",
    ".ifndef",
    ".ifnotdef",
];

impl Assembler<'_> {
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| condition.state != State::Taking)
    }

    /// Obeys `directive` if it is a conditional one, and says whether it was.
    pub(super) fn conditional(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<bool> {
        if OPENERS.contains(&directive) {
            let state = if self.is_skipping() { State::Finished } else { State::Waiting };
            self.conditions.push(Condition { at: cursor.whole, state, in_else: false });
        } else if !matches!(directive, ".else" | ".elseif" | ".endif") {
            return Ok(false);
        }
        let Some(condition) = self.conditions.pop() else {
            return Err(Error::new(cursor.whole, format!("`{directive}` has no `.if` before it")));
        };
        if directive == ".endif" {
            return Ok(true);
        }
        // If the test is faulty no branch is taken, so that no more errors follow from it.
        self.conditions.push(Condition { state: State::Finished, in_else: directive == ".else", ..condition });
        if condition.in_else {
            return Err(Error::new(cursor.whole, format!("`{directive}` cannot follow `.else`")));
        }
        if condition.state == State::Waiting {
            let holds = self.test(directive, cursor)?;
            cursor.expect_end()?;
            self.conditions.last_mut().expect("it was just pushed").state =
                if holds { State::Taking } else { State::Waiting };
        }
        Ok(true)
    }

    fn test(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<bool> {
        Ok(match directive {
            ".else" => true,
            ".ifeq" => self.number(cursor)? == 0,
            ".ifge" => self.number(cursor)? >= 0,
            ".ifgt" => self.number(cursor)? > 0,
            ".ifle" => self.number(cursor)? <= 0,
            ".iflt" => self.number(cursor)? < 0,
            ".ifb" | ".ifnb" => cursor.take_rest().is_empty() == (directive == ".ifb"),
            ".ifc" | ".ifnc" => {
                let first = cursor.take_while(|byte| byte != b',').trim_end();
                cursor.expect(',')?;
                (first == cursor.take_rest()) == (directive == ".ifc")
            }
            ".ifeqs" | ".ifnes" => {
                let first = cursor.raw_string()?;
                cursor.expect(',')?;
                (first == cursor.raw_string()?) == (directive == ".ifeqs")
            }
            ".ifdef" | ".ifndef" | ".ifnotdef" => {
                self.symbols.find(cursor.name()?).is_some_and(Entry::is_defined) == (directive == ".ifdef")
            }
            _ => self.number(cursor)? != 0,
        })
    }

    /// Reports the conditions that were opened since there were `depth`, and forgets them.
    pub(super) fn close_conditions(&mut self, depth: usize) {
        for condition in self.conditions.split_off(depth.min(self.conditions.len())) {
            self.report(Error::new(condition.at, "this has no `.endif`"));
        }
    }
}
