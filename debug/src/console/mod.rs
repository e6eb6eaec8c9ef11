//! gdb's commands. A line goes in, and lines come out.

mod breakpoints;
mod code;
mod commands;
mod complete;
mod data;
mod examine;
mod info;
mod report;
mod running;
mod why;

use std::sync::atomic::Ordering;

use wavetank_emu::stepping::Stepper;
use wavetank_report::{Verdict, printable};

use self::commands::{COMMANDS, Repeat, find};
use self::data::Display;
use self::examine::Examined;
use self::running::Bookmark;
use crate::debugger::{Debugger, Stop};
use crate::error::{Result, fail};
use crate::format::DEFAULT_ELEMENTS;
use crate::symbols::Line;

const MAX_LINE_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    /// Findings, and why a command did nothing.
    Error,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// None has a control character other than a tab.
    pub lines: Vec<(Stream, String)>,
    pub has_failed: bool,
}

pub struct Console<'a> {
    pub(crate) debugger: Debugger<'a>,
    lines: Vec<(Stream, String)>,
    /// What an empty line does.
    repeat: String,
    displays: Vec<Display>,
    last_display: usize,
    bookmarks: Vec<Bookmark>,
    /// Where the last chain of `why` began.
    before_why: Option<Bookmark>,
    examined: Examined,
    /// The first line that `list` showed last, and the number after its last.
    listed: Option<(Line, usize)>,
    /// How many elements of an array are shown.
    elements: usize,
    /// Why the last command that moved the run left it where it is.
    pub(crate) stop: Option<Stop>,
    has_quit: bool,
}

impl<'a> Console<'a> {
    pub fn new(debugger: Debugger<'a>) -> Self {
        let (lines, repeat, displays, last_display, bookmarks, before_why, examined, listed, stop, has_quit) =
            Default::default();
        let elements = DEFAULT_ELEMENTS;
        Self {
            debugger,
            lines,
            repeat,
            displays,
            last_display,
            bookmarks,
            before_why,
            examined,
            listed,
            elements,
            stop,
            has_quit,
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.debugger.verdict()
    }

    pub fn stepper(&self) -> &Stepper<'a> {
        &self.debugger.stepper
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// Says what has been loaded, and where it stands.
    pub fn greet(&mut self) -> Reply {
        let (stepper, kernel) = (&self.debugger.stepper, &self.debugger.launch.kernel().name);
        let (waves, lanes) = (stepper.wave_count(), stepper.lanes());
        let (waves, groups) = (count(waves, "wave"), count(waves / stepper.waves_per_group(), "workgroup"));
        self.say(format!("Kernel {kernel} on {}: {waves} of {lanes} lanes in {groups}.", stepper.target()));
        if let Some(damage) = &self.debugger.known.symbols.damage {
            self.complain(format!("warning: the debug information cannot be read: {damage}"));
        }
        self.show_position(None, true);
        self.reply(Ok(()))
    }

    /// An empty line does nothing.
    pub fn execute(&mut self, line: &str) -> Reply {
        let outcome = self.dispatch(line.trim_start_matches('\u{feff}').trim());
        self.debugger.interrupt.store(false, Ordering::Relaxed);
        self.reply(outcome)
    }

    /// As at a prompt, where an empty line repeats the last command.
    pub fn execute_typed(&mut self, line: &str) -> Reply {
        self.debugger.interrupt.store(false, Ordering::Relaxed);
        if line.trim().is_empty() { self.execute(&self.repeat.clone()) } else { self.execute(line) }
    }

    fn dispatch(&mut self, line: &str) -> Result<()> {
        self.repeat.clear();
        if line.len() > MAX_LINE_BYTES {
            return fail(format!("A command may have {MAX_LINE_BYTES} bytes."));
        } else if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (name, arguments) = split_command(line);
        let command = find(COMMANDS, name, "")?;
        (command.run)(self, arguments.trim())?;
        match command.repeat {
            Repeat::Never => {}
            Repeat::Same => self.repeat = line.to_owned(),
            Repeat::Onward => {
                self.repeat = format!("{}{}", command.name, if arguments.trim() == "-" { " -" } else { "" })
            }
        }
        Ok(())
    }

    pub(crate) fn reply(&mut self, outcome: Result<()>) -> Reply {
        outcome.as_ref().err().into_iter().for_each(|error| self.complain(error));
        Reply { lines: std::mem::take(&mut self.lines), has_failed: outcome.is_err() }
    }

    fn say(&mut self, text: impl ToString) {
        self.push(Stream::Output, &text.to_string());
    }

    fn say_all(&mut self, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().for_each(|line| self.say(line));
    }

    fn complain(&mut self, text: impl ToString) {
        self.push(Stream::Error, &text.to_string());
    }

    fn push(&mut self, stream: Stream, text: &str) {
        let harmless = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
        self.lines.extend(text.split('\n').map(|line| (stream, harmless(line.trim_end()))));
    }
}

/// The name ends where a format or an expression begins, as in `p/x` and `p$v1`.
fn split_command(line: &str) -> (&str, &str) {
    match line.find(|c: char| !c.is_alphanumeric() && !"-_".contains(c)) {
        Some(0) => crate::place::first_word(line),
        end => line.split_at(end.unwrap_or(line.len())),
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows with their columns lined up.
fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    rows.iter().map(|row| row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:<width$}  ")).collect()).collect()
}
