//! Judges what a compiler made of a function, against what the function means.
//!
//! The oracle in `wavetank-ir` chooses inputs and says which results the IR allows. The compiled code then runs on the
//! same inputs, under the wait, hazard and race checks. This tests; it proves nothing of inputs that were not tried.

mod batch;
mod judge;
mod machine;
mod module;
mod pair;
mod pass;
mod run_lines;
mod stages;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

pub use module::ir;
pub use pair::{Tolerance, pair};
pub use pass::mir;
pub use run_lines::{RunLine, run_lines};
use wavetank_emu::Kind;
use wavetank_ir::ReadError;
use wavetank_ir::oracle::Wishes;
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Excerpt, Record, Verdict};

use crate::llc::{Llc, LlcError};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// One, if not given.
    pub groups: Option<[u32; 3]>,
    /// 64 work-items if not given, and also one alone where they get in each other's way.
    pub block: Option<[u32; 3]>,
    /// Behind each pointer. If not given, 4096 and whatever else the IR reaches.
    pub bytes: Option<u64>,
    pub seed: u64,
    /// Launches of each function. If not given, as many as a fixed amount of work allows.
    pub trials: Option<u32>,
    /// Whether to look for a simpler input once one shows a fault.
    pub shrink: bool,
    /// Whether to run the MIR after each pass of GlobalISel too.
    pub stages: bool,
    /// All, if empty.
    pub functions: Vec<String>,
    /// The one input to try, as a finding gave it.
    pub input: Option<String>,
    /// One for each core, if not given.
    pub threads: Option<NonZeroUsize>,
    /// A function that runs for long is not judged.
    pub(crate) is_hasty: bool,
}

impl Options {
    fn wants(&self, function: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|wanted| wanted == function)
    }

    fn wishes(&self) -> Wishes {
        Wishes { groups: self.groups, block: self.block, buffer_bytes: self.bytes }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    Passed,
    Mismatch,
    /// The results were right, but a check or the machine found this.
    Finding(Kind),
    Crash(String),
    Hang,
    Refused(String),
    /// The IR has undefined behaviour on every input that was tried.
    Undefined,
    NotJudged(String),
}

/// Of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    pub record: Record,
    pub function: String,
    pub outcome: Outcome,
    /// Launches whose results were compared.
    pub compared: u32,
    /// Runs of the IR that had undefined behaviour.
    pub discarded: u32,
    /// What shows the fault, as [`Options::input`] takes it.
    pub input: Option<String>,
    /// The mnemonics of the compiled function.
    pub opcodes: BTreeSet<&'static str>,
    /// What running the stages showed, in one line.
    pub blame: Option<String>,
}

impl Judgement {
    fn new(file: &str, function: &str, target: Target, outcome: Outcome) -> Self {
        let mut record = Record::new(format!("{file}:{function}"), Verdict::Passed);
        (record.target, record.kernel) = (Some(target.to_string()), Some(function.to_owned()));
        let mut judgement = Self {
            record,
            function: function.to_owned(),
            outcome: Outcome::Passed,
            compared: 0,
            discarded: 0,
            input: None,
            opcodes: BTreeSet::new(),
            blame: None,
        };
        judgement.conclude(outcome);
        judgement
    }

    fn conclude(&mut self, outcome: Outcome) {
        self.record.verdict = match outcome {
            Outcome::Passed => Verdict::Passed,
            Outcome::Mismatch | Outcome::Finding(_) => Verdict::Failed,
            _ => Verdict::NotJudged,
        };
        self.outcome = outcome;
    }
}

/// A file that is being judged, and how.
#[derive(Clone, Copy)]
struct Job<'a> {
    name: &'a str,
    text: &'a str,
    llc: &'a Llc,
    options: &'a Options,
    /// The one pass that is judged, if it is not the whole compiler.
    pass: Option<&'a str>,
}

impl Job<'_> {
    fn at_line(&self, diagnostic: Diagnostic, number: usize) -> Diagnostic {
        let Some(line) = number.checked_sub(1).and_then(|index| self.text.lines().nth(index)) else {
            return diagnostic;
        };
        diagnostic.at(Excerpt::on_line(
            self.name,
            number,
            line,
            line.len() - line.trim_start().len()..line.trim_end().len(),
        ))
    }

    fn stopped(&self, function: &str, outcome: Outcome, why: Diagnostic) -> Judgement {
        let mut judgement = Judgement::new(self.name, function, self.llc.target, outcome);
        judgement.record.diagnostics.push(why.note(format!("`{function}` is not judged")));
        judgement
    }

    fn unjudged(&self, function: &str, why: impl ToString) -> Judgement {
        self.stopped(function, Outcome::NotJudged(why.to_string()), Diagnostic::error(why.to_string()))
    }

    fn unreadable(&self, function: &str, error: &ReadError) -> Judgement {
        self.stopped(
            function,
            Outcome::NotJudged(error.to_string()),
            self.at_line(Diagnostic::error(error), error.line),
        )
    }

    /// An llc that cannot be started ends the whole job.
    fn uncompiled(&self, function: &str, error: &LlcError) -> Result<Judgement, Diagnostic> {
        let outcome = match error {
            LlcError::CannotRun(_) => return Err(Diagnostic::error(error)),
            LlcError::Refused(message) | LlcError::Fatal(message, _) => Outcome::Refused(message.clone()),
            LlcError::Crashed(message, _) => Outcome::Crash(message.clone()),
            LlcError::Hung(_) => Outcome::Hang,
        };
        Ok(self.stopped(function, outcome, Diagnostic::error(error)))
    }

    /// Refuses a file that has nothing to judge, or lacks a function that was asked for.
    fn check_names<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Result<(), Diagnostic> {
        if let Some(missing) = self.options.functions.iter().find(|wanted| names.clone().all(|name| name != *wanted)) {
            return Err(Diagnostic::error(format!("{} defines no function `{missing}`", self.name)));
        }
        match names.filter(|name| self.options.wants(name)).count() {
            0 => Err(Diagnostic::error(format!("{} defines no function", self.name))),
            2.. if self.options.input.is_some() => {
                Err(Diagnostic::error("an input belongs to one function").help("name it with --function"))
            }
            _ => Ok(()),
        }
    }

    /// A shell command that shows the fault again.
    fn command(&self, function: &str, input: Option<&str>) -> String {
        let (options, llc) = (self.options, self.llc);
        let sizes = |sizes: [u32; 3]| sizes.map(|size| size.to_string()).join(",");
        let flags = [
            ("--llc", Some(llc.program.display().to_string())),
            ("--mcpu", Some(llc.target.to_string())),
            ("--llc-flags", Some(join(&llc.flags)).filter(|flags| !flags.is_empty())),
            ("--pass", self.pass.map(str::to_owned)),
            ("--function", Some(function.to_owned())),
            ("--groups", options.groups.map(sizes)),
            ("--block", options.block.map(sizes)),
            ("--bytes", options.bytes.map(|bytes| bytes.to_string())),
            ("--seed", Some(options.seed.to_string()).filter(|_| options.seed != 0)),
            ("--trials", options.trials.filter(|_| input.is_none()).map(|trials| trials.to_string())),
            ("--input", input.map(str::to_owned)),
        ];
        let file = if self.name.starts_with('-') { format!("./{}", self.name) } else { self.name.to_owned() };
        let mut words = vec!["wavetank".to_owned(), "verify".to_owned(), file];
        words.extend(flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
        words.extend(options.stages.then(|| "--stages".to_owned()));
        join(&words)
    }
}

fn join(words: &[String]) -> String {
    let is_bare =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+,./:".contains(c));
    let quote = |word: &String| if is_bare(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
