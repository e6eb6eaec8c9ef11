//! The plain front end: commands from the command line, a pipe or a prompt.

use std::cell::RefCell;
use std::io::{self, BufRead, IsTerminal, Read, Write};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::{Console, Reply, Stream};

pub(crate) const PROMPT: &str = "(wavetank) ";
/// More than a command may have, so that a longer line is refused and not cut short.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Makes Ctrl-C stop the kernel, and not the debugger.
pub fn catch_interrupts(console: &Console<'_>) -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, console.debugger.interrupt()).map(drop)
}

/// A reader that has gone is no error.
pub fn show(reply: &Reply) -> io::Result<()> {
    for lines in reply.lines.chunk_by(|a, b| a.0 == b.0) {
        let text: String = lines.iter().flat_map(|(_, line)| [line, "\n"]).collect();
        let written = match lines[0].0 {
            Stream::Output => io::stdout().write_all(text.as_bytes()),
            Stream::Error => io::stderr().write_all(text.as_bytes()),
        };
        written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

/// Takes commands from standard input, until that ends or the user quits.
pub fn interact(console: Console<'_>) -> io::Result<()> {
    if io::stdin().is_terminal() { edit(&RefCell::new(console)).map_err(io::Error::other) } else { pipe(console) }
}

fn pipe(mut console: Console<'_>) -> io::Result<()> {
    let mut line = Vec::new();
    while !console.has_quit() && io::stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_LINE_BYTES {
            return Err(io::Error::other("standard input has a line that is too long for a command"));
        }
        show(&console.execute_typed(&String::from_utf8_lossy(&line)))?;
        line.clear();
    }
    Ok(())
}

fn edit(console: &RefCell<Console<'_>>) -> rustyline::Result<()> {
    let config =
        Config::builder().completion_type(CompletionType::List).auto_add_history(true).max_history_size(1000)?.build();
    let mut editor = Editor::<_, DefaultHistory>::with_config(config)?;
    editor.set_helper(Some(Completion(console)));
    while !console.borrow().has_quit() {
        match editor.readline(PROMPT) {
            // What is pasted may have several lines.
            Ok(text) => {
                text.trim_end().split('\n').try_for_each(|line| show(&console.borrow_mut().execute_typed(line)))?
            }
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Interrupted) => {}
            // Bytes that are no text must not end the session.
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

struct Completion<'a, 'c>(&'a RefCell<Console<'c>>);

impl Completer for Completion<'_, '_> {
    type Candidate = String;

    fn complete(&self, line: &str, end: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.borrow().complete(&line[..end]))
    }
}

impl rustyline::hint::Hinter for Completion<'_, '_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion<'_, '_> {}

impl rustyline::validate::Validator for Completion<'_, '_> {}

impl rustyline::Helper for Completion<'_, '_> {}
