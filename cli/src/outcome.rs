//! How a command ends, and the exit status that says so.

use std::io;
use std::process::ExitCode;

use wavetank_report::{Diagnostic, Diagnostics, Verdict};

use crate::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Clean = 0,
    /// A finding, or a rejected line or word.
    Found = 1,
    BadInput = 2,
    /// Something is not modelled. Never a pass.
    NotJudged = 3,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed | Verdict::Known => Self::Clean,
            Verdict::Failed => Self::Found,
            Verdict::Invalid => Self::BadInput,
            Verdict::NotJudged | Verdict::Skipped => Self::NotJudged,
        }
    }
}

/// Bad usage or unreadable input, which ends a command early.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) Vec<Diagnostic>);

/// A command that returns a status has already said why.
pub(crate) type Outcome = Result<Status, Refusal>;

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Diagnostics> for Refusal {
    fn from(diagnostics: Diagnostics) -> Self {
        Self(diagnostics.0)
    }
}

/// For writes to standard output. Errors on files come from `files`, which names the file.
impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Diagnostic::error(format!("cannot write the output: {error}")).into()
    }
}

pub(crate) fn exit_code(outcome: Outcome) -> ExitCode {
    let status = outcome.unwrap_or_else(|Refusal(diagnostics)| {
        diagnostics.iter().for_each(output::report);
        Status::BadInput
    });
    ExitCode::from(status as u8)
}
