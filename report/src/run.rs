//! Puts what the emulator returns into words.

use std::path::Path;

use wavetank_emu::launch::{Launch, LaunchError, ProgramError, Run};
use wavetank_emu::{Checks, Finding, Kind};

use crate::site::Subject;
use crate::{Diagnostic, Diagnostics, Record, Severity, Verdict};

impl From<LaunchError> for Diagnostic {
    fn from(error: LaunchError) -> Self {
        error.notes.iter().fold(Self::error(&error), Self::note)
    }
}

impl Diagnostics {
    /// Why the file at `path` holds no code that can run.
    pub fn of_program(path: &Path, error: &ProgramError) -> Self {
        match error {
            ProgramError::Assembly(errors) => {
                Self(errors.iter().map(|error| Diagnostic::of_assembly(Severity::Error, error)).collect())
            }
            _ => Diagnostic::error(format!("{}: {error}", path.display())).into(),
        }
    }
}

impl Diagnostic {
    pub fn of_finding(launch: &Launch<'_>, finding: &Finding) -> Self {
        Subject::Run(launch).describe(finding)
    }
}

impl Record {
    pub fn of_run(name: impl ToString, launch: &Launch<'_>, run: &Run) -> Self {
        let more = format!("the checks found more than the {} findings that a run reports", Checks::MAX_FINDINGS);
        let diagnostics = run.findings.iter().map(|finding| Diagnostic::of_finding(launch, finding));
        // Those that are left out may not be suppressed.
        let least = if run.found_more { Verdict::NotJudged } else { Verdict::Passed };
        Self {
            target: Some(launch.kernel().descriptor.target().to_string()),
            kernel: Some(launch.kernel().name.clone()),
            diagnostics: diagnostics.chain(run.found_more.then(|| Diagnostic::error(more))).collect(),
            approximate: run.approximate.iter().map(|(name, bound)| (name.to_string(), bound.to_string())).collect(),
            seed: launch.settings.seed,
            ..Self::new(name, verdict(&run.findings).max(least))
        }
    }
}

pub(crate) fn verdict(findings: &[Finding]) -> Verdict {
    let of = |finding: &Finding| if finding.kind == Kind::Unsupported { Verdict::NotJudged } else { Verdict::Failed };
    findings.iter().map(of).max().unwrap_or(Verdict::Passed)
}
