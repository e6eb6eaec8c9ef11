//! Runs the user's `llc`, under limits of time and memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use wavetank_isa::{Setting, Target};
use wavetank_report::{Diagnostic, Record, Verdict};

use crate::process;

pub(crate) const HSA_TRIPLE: &str = "amdgcn-amd-amdhsa";
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// One way to compile: a program, a target and flags.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Llc {
    pub program: PathBuf,
    pub target: Target,
    pub flags: Vec<String>,
    /// For each run.
    pub time_limit: Duration,
    /// Bytes of address space, or 0 for no limit. Only Linux enforces it.
    pub memory_limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Ir,
    Mir,
}

pub(crate) struct Output {
    pub bytes: Vec<u8>,
    /// Its standard error.
    pub messages: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LlcError {
    /// The user's mistake, where the others leave the input unjudged.
    #[error("cannot run {0}")]
    CannotRun(String),
    #[error("llc refuses the input: {0}")]
    Refused(String),
    /// An `LLVM ERROR`. This and a crash have the function that llc was working on, if it says.
    #[error("llc refuses the input: {0}")]
    Fatal(String, Option<String>),
    #[error("llc {0}")]
    Crashed(String, Option<String>),
    #[error("llc runs for more than its limit of {} s", .0.as_secs_f64())]
    Hung(Duration),
}

impl Llc {
    pub fn new(program: impl Into<PathBuf>, target: Target) -> Self {
        let (time_limit, memory_limit) = (Duration::from_secs(60), 8 << 30);
        Self { program: program.into(), target, flags: Vec::new(), time_limit, memory_limit }
    }

    /// Splits flags as a shell would.
    pub fn with_flags(mut self, flags: &str) -> Result<Self, Diagnostic> {
        let unclosed = || Diagnostic::error(format!("the flags `{flags}` end inside a quotation"));
        self.flags.extend(shlex::split(flags).ok_or_else(unclosed)?);
        Ok(self)
    }

    /// The values of a flag such as `mattr`, in any of its spellings.
    pub(crate) fn values_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flags.iter().enumerate().filter_map(move |(index, flag)| {
            match flag.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => Some(self.flags.get(index + 1).filter(|next| !next.starts_with('-')).map_or("", String::as_str)),
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// The target, with the wave size that the flags ask for.
    pub(crate) fn target_of_flags(&self) -> Target {
        let features = self
            .values_of("mattr")
            .flat_map(|list| list.split(','))
            .filter(|feature| feature.contains("wavefrontsize"));
        features.fold(self.target, |target, feature| target.with_attributes(feature).unwrap_or(target))
    }

    /// The triple that a text is compiled for, if the flags or the text name one.
    pub(crate) fn triple<'a>(&'a self, text: &'a str) -> Option<&'a str> {
        let in_line = |line: &'a str| {
            let rest = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix("target")?;
            rest.trim_start().strip_prefix("triple")?.split('"').nth(1)
        };
        self.values_of("mtriple").last().or_else(|| text.lines().find_map(in_line)).filter(|triple| !triple.is_empty())
    }

    /// Everything but the input, the output and what `more` asks for.
    pub(crate) fn arguments(&self, text: &str) -> Vec<String> {
        let triple = self.triple(text).is_none().then(|| format!("-mtriple={HSA_TRIPLE}"));
        let settings = [("xnack", self.target.xnack()), ("sramecc", self.target.sramecc())];
        let features = settings.into_iter().filter_map(|(name, setting)| match setting {
            Setting::On => Some(format!("-mattr=+{name}")),
            Setting::Off => Some(format!("-mattr=-{name}")),
            _ => None,
        });
        triple.into_iter().chain([format!("-mcpu={}", self.target)]).chain(features).chain(self.flags.clone()).collect()
    }

    pub(crate) fn run(&self, text: &str, language: Language, more: &[&str]) -> Result<Output, LlcError> {
        let cannot_run = |error| LlcError::CannotRun(format!("{}: {error}", self.program.display()));
        let output = self.start(text, language, more).map_err(cannot_run)??;
        // llc goes on with another processor.
        match output.messages.lines().find(|line| line.contains("is not a recognized processor")) {
            Some(line) => Err(LlcError::Refused(line.to_owned())),
            None => Ok(output),
        }
    }

    /// The passes that run, in order. Stopping at any other gives the final MIR, with no complaint.
    pub(crate) fn passes(&self, text: &str) -> Result<Vec<String>, LlcError> {
        let empty = format!("target triple = \"{}\"\n", self.triple(text).unwrap_or(HSA_TRIPLE));
        let messages = self.run(&empty, Language::Ir, &["-debug-pass=Arguments", "-filetype=null"])?.messages;
        let list = messages.lines().find_map(|line| line.strip_prefix("Pass Arguments:"));
        let list = list.ok_or_else(|| LlcError::Refused("it does not list its passes for -debug-pass".into()))?;
        Ok(list.split_whitespace().map(|pass| pass.trim_start_matches('-').to_owned()).collect())
    }

    fn start(&self, text: &str, language: Language, more: &[&str]) -> io::Result<Result<Output, LlcError>> {
        let (mut input, output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(text.trim_start_matches('\u{feff}').as_bytes())?;
        // llc cannot read MIR whose last line has no end.
        input.write_all(b"\n")?;
        input.rewind()?;
        let mut command = process::llvm_tool(&self.program);
        command.args(self.arguments(text)).args(more).args((language == Language::Mir).then_some("-x=mir"));
        command.args(["-o", "-"]).stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let mut child = command.spawn()?;
        self.limit(&child);
        let Some(status) = process::wait(&mut child, self.time_limit)? else {
            return Ok(Err(LlcError::Hung(self.time_limit)));
        };
        let messages = String::from_utf8_lossy(&read_back(errors)?).into_owned();
        let complaint = messages.lines().find(|line| line.contains("error: ") || line.starts_with("LLVM ERROR"));
        let function = process::crashed_function(&messages).map(str::to_owned);
        Ok(match (status.code(), complaint) {
            (Some(0), _) => Ok(Output { bytes: read_back(output)?, messages }),
            (_, Some(line)) if line.contains("out of memory") => Err(LlcError::Crashed(
                format!("needs more than its limit of {} MiB", self.memory_limit >> 20),
                function,
            )),
            (Some(1), _) => {
                let line = complaint.or(messages.lines().next()).unwrap_or("it gives no message");
                Err(LlcError::Refused(line.rsplit_once("<stdin>:").map_or(line, |(_, rest)| rest).to_owned()))
            }
            (_, Some(line)) if line.starts_with("LLVM ERROR") => Err(LlcError::Fatal(line.to_owned(), function)),
            _ => Err(LlcError::Crashed(process::describe_crash(status, &messages), function)),
        })
    }

    /// The limit on processor time also ends what a wrapper script starts, and an llc that outlives us.
    #[cfg(target_os = "linux")]
    fn limit(&self, child: &Child) {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        let seconds = self.time_limit.as_secs().saturating_add(2);
        let memory = (self.memory_limit != 0).then_some((Resource::As, self.memory_limit));
        let limits = [(Resource::Cpu, seconds), (Resource::Fsize, MAX_OUTPUT_BYTES), (Resource::Core, 0)];
        for (resource, most) in memory.into_iter().chain(limits) {
            // It fails only if the child has ended, or has a lower limit already.
            let _ =
                prlimit(Some(Pid::from_child(child)), resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn limit(&self, _: &Child) {}
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl LlcError {
    pub fn record(&self, name: impl ToString) -> Record {
        let verdict = if matches!(self, Self::CannotRun(_)) { Verdict::Invalid } else { Verdict::NotJudged };
        let mut record = Record::new(name, verdict);
        record.diagnostics.push(Diagnostic::error(self));
        record
    }
}
