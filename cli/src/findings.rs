//! The flags that say what becomes of findings, for `run` and `lint`.

use std::io::{self, Write};
use std::path::PathBuf;

use wavetank_report::{Record, Suppressions, write_json, write_sarif};

use crate::files;
use crate::outcome::Refusal;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

#[derive(clap::Args)]
pub(crate) struct FindingsArgs {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Leaves out the reviewed findings that a file lists
    #[arg(long, value_name = "FILE")]
    pub suppress: Option<PathBuf>,
}

impl FindingsArgs {
    /// Whether standard output is for people, and not for one document.
    pub(crate) fn is_text(&self) -> bool {
        self.format == Format::Text
    }

    pub(crate) fn suppressions(&self) -> Result<Suppressions, Refusal> {
        let Some(path) = &self.suppress else { return Ok(Suppressions::default()) };
        Ok(Suppressions::parse(path.display(), &files::read(path)?)?)
    }

    pub(crate) fn write(&self, mut out: impl Write, records: &[Record]) -> io::Result<()> {
        match self.format {
            Format::Text => {}
            Format::Json => write_json(&mut out, records)?,
            Format::Sarif => write_sarif(&mut out, records)?,
        }
        out.flush()
    }
}
