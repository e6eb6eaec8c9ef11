//! Standard output and standard error. Unlike `println!`, these do not panic when the reader has gone.

use std::io::{self, BufWriter, ErrorKind, Write};

use wavetank_report::{Diagnostic, Record, printable};

/// What a command that judges writes to standard output.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

pub(crate) type Buffered = BufWriter<Stdout>;

/// Buffered, so flush it at the end to learn of a full disk.
pub(crate) fn stdout() -> Buffered {
    BufWriter::with_capacity(1 << 16, Stdout { closed: false })
}

/// Drops what follows a broken pipe, so that the exit status of `wavetank ... | head` is still the verdict.
pub(crate) struct Stdout {
    closed: bool,
}

impl Stdout {
    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    fn unless_closed(&mut self, write: impl FnOnce(&mut io::Stdout) -> io::Result<()>) -> io::Result<()> {
        if !self.closed {
            match write(&mut io::stdout()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => self.closed = true,
                result => return result,
            }
        }
        Ok(())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|out| out.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(Write::flush)
    }
}

/// Writes a test's one line at once, so that it follows its diagnostics on a terminal.
pub(crate) fn verdict(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let caveat = if record.approximate.is_empty() { "" } else { " (approximate)" };
    writeln!(out, "{:<10} {}{caveat}", record.verdict.name(), printable(&record.title()))?;
    out.flush()
}

/// Writes to standard error.
pub(crate) fn report(diagnostic: &Diagnostic) {
    // If that fails there is nowhere left to say so.
    let _ = io::stderr().write_all(format!("{diagnostic}\n").as_bytes());
}
