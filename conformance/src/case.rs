//! A kernel, a launch and what it must produce, in one TOML file. `docs/cases.md` gives the format.

mod expect;
mod read;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use wavetank_emu::launch::{Program, Run, Settings};
use wavetank_emu::{Checks, Kind};
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Diagnostics, Record, Verdict};

use self::expect::{Expectation, Mismatch, Reference};
use self::read::File;
use crate::{Prepared, Setup, data, read_program};

/// Data that is larger belongs in a file of its own.
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
enum Code {
    /// `{target}` in it stands for the target's name.
    Path(String),
    Text(String),
}

#[derive(Clone, Debug)]
enum Outcome {
    Buffers(Vec<Expectation>),
    /// With its place in the case file.
    Finding(Kind, Range<usize>),
}

#[derive(Clone, Debug)]
pub struct Case {
    file: File,
    targets: Vec<Target>,
    code: Code,
    setup: Setup,
    max_steps: Option<u64>,
    seed: Option<u64>,
    checks: Option<Checks>,
    outcome: Outcome,
}

impl Case {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Self::parse(path, data::read_file(path)?)
    }

    /// Reads no file. `path` names the case, and its folder is where the case's own paths start.
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let refuse = |why: &str| Diagnostic::error(format!("{} {why}", path.display()));
        if bytes.len() > MAX_BYTES {
            return Err(refuse(&format!("is larger than the limit of {} MiB for a case", MAX_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text, as TOML must be"))?;
        File { path: path.to_owned(), text }.into_case()
    }

    /// Those among `wanted`, or all if that is empty.
    pub fn targets(&self, wanted: &[Target]) -> Vec<Target> {
        let is_wanted = |target: &Target| wanted.is_empty() || wanted.iter().any(|w| w.name() == target.name());
        self.targets.iter().copied().filter(is_wanted).collect()
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// `base` with the step limit, the seed and the checks that the case asks for.
    pub fn settings(&self, mut base: Settings) -> Settings {
        base.max_steps = self.max_steps.unwrap_or(base.max_steps);
        base.seed = self.seed.or(base.seed);
        base.checks = self.checks.unwrap_or(base.checks);
        base
    }

    /// The files that the case names, and its own.
    pub fn files(&self, target: Target) -> Vec<PathBuf> {
        let mut files = vec![self.file.path.clone()];
        files.extend(self.setup.files().map(Path::to_owned));
        if let Code::Path(path) = &self.code {
            files.push(self.code_path(path, target));
        }
        if let Outcome::Buffers(expectations) = &self.outcome {
            files.extend(expectations.iter().filter_map(|expectation| match &expectation.reference {
                Reference::File(path) => Some(path.clone()),
                Reference::Values { .. } => None,
            }));
        }
        files
    }

    fn code_path(&self, path: &str, target: Target) -> PathBuf {
        self.file.beside(path.replace("{target}", target.name()))
    }

    pub fn program(&self, target: Target) -> Result<Program, Diagnostics> {
        match &self.code {
            Code::Path(path) => read_program(&self.code_path(path, target), Some(target)),
            Code::Text(text) => Program::read(&self.file.path, text.as_bytes(), Some(target))
                .map_err(|error| Diagnostics::of_program(&self.file.path, &error)),
        }
    }

    /// Runs the case on one target, and judges it. Start `settings` from [`Case::settings`].
    pub fn run(&self, target: Target, settings: Settings) -> Record {
        let start = Instant::now();
        let attempt = || -> Result<Record, Diagnostics> {
            let program = self.program(target)?;
            let mut prepared = self.setup.prepare(&program)?;
            prepared.launch.settings = settings;
            let run = prepared.launch.run().map_err(Diagnostic::from)?;
            Ok(self.judge(&prepared, &run)?)
        };
        let mut record = attempt().unwrap_or_else(|why| Record::invalid(self.file.path.display(), why));
        (record.target, record.time) = (Some(target.to_string()), start.elapsed());
        record
    }

    /// For the debugger, which asks why.
    #[doc(hidden)]
    pub fn first_mismatch(&self, prepared: &Prepared<'_>) -> Option<Mismatch> {
        let Outcome::Buffers(expectations) = &self.outcome else { return None };
        expectations.iter().find_map(|expectation| expectation.check(&self.file, prepared).ok()?)
    }

    /// Each buffer that an expectation gives a type.
    #[doc(hidden)]
    pub fn expected_types(&self) -> Vec<(&str, data::Element)> {
        let Outcome::Buffers(expectations) = &self.outcome else { return Vec::new() };
        expectations.iter().filter_map(|expectation| Some((&*expectation.buffer, expectation.element?))).collect()
    }

    /// Compares a run of the case's launch with what it must produce.
    pub fn judge(&self, prepared: &Prepared<'_>, run: &Run) -> Result<Record, Diagnostic> {
        let mut record = Record::of_run(self.file.path.display(), &prepared.launch, run);
        match (&self.outcome, record.verdict) {
            (Outcome::Buffers(expectations), Verdict::Passed) => {
                for expectation in expectations {
                    record.diagnostics.extend(expectation.check(&self.file, prepared)?.map(|wrong| wrong.diagnostic));
                }
            }
            (Outcome::Buffers(_), _) | (_, Verdict::NotJudged) => return Ok(record),
            (Outcome::Finding(kind, _), _) if run.findings.iter().any(|finding| finding.kind == *kind) => {
                record.diagnostics.retain(|diagnostic| diagnostic.kind() != Some(&kind.to_string()));
            }
            (Outcome::Finding(kind, span), _) => {
                let missing = Diagnostic::finding("mismatch", format!("the run gave no `{kind}` finding"));
                record.diagnostics.push(missing.at(self.file.excerpt(span.clone())));
            }
        }
        record.verdict = if record.diagnostics.is_empty() { Verdict::Passed } else { Verdict::Failed };
        Ok(record)
    }
}
