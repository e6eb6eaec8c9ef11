//! Judges instruction schedules: are they legal, and did the kernel get the order that it asked for?
//!
//! It compares the MIR before and after each of LLVM's schedulers. `graph` holds what must stay in order, and
//! `legality` checks it. `requests` judges the final order against the groups of `sched_group_barrier` and `iglp_opt`,
//! and asks `solver` whether a better one exists. It does not see what other passes move.

mod alias;
mod apply;
mod class;
mod code;
mod dumps;
mod explain;
mod function;
mod generate;
mod graph;
mod iglp;
mod legality;
mod opcode;
mod pipeline;
mod registers;
mod remat;
mod renumber;
mod requests;
mod rules;
mod solver;
pub mod suite;
#[cfg(test)]
mod tests;
mod user_sgprs;

use std::fmt;
use std::path::Path;

use wavetank_report::schedule::Region;
use wavetank_report::{Diagnostic, Record, Verdict};

use self::code::{Dump, Function};
pub use self::dumps::Dumps;
use self::function::Judgement;
use self::legality::Pass;
use crate::llc::{Llc, LlcError};

/// A text, and what messages call it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// For each region, the solver's steps after its greedy try.
    pub budget: u64,
    /// Whether pictures get their edges.
    pub edges: bool,
    /// Whether to write MIR in the solver's order.
    pub apply: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { budget: 100_000_000, edges: false, apply: false }
    }
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each function.
    pub records: Vec<Record>,
    pub regions: Vec<Region>,
    /// If it was asked for. The error says why there is none.
    pub applied: Option<Result<Applied, String>>,
}

/// MIR that meets every request that the solver could meet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    pub text: String,
    /// How many regions have a new order.
    pub regions: usize,
    /// The flags with which llc finishes it, besides those for the target.
    pub flags: Vec<String>,
}

/// Why there is nothing to judge.
#[derive(Debug)]
pub(crate) struct Failure(Verdict, Diagnostic);

impl From<LlcError> for Failure {
    fn from(error: LlcError) -> Self {
        Self(error.record("").verdict, Diagnostic::error(error))
    }
}

impl Failure {
    fn record(self, name: &str) -> Record {
        let mut record = Record::new(name, self.0);
        record.diagnostics.push(self.1);
        record
    }
}

fn finding(message: impl fmt::Display) -> Diagnostic {
    Diagnostic::finding("schedule", message)
}

/// Takes IR, or MIR from before either scheduler. The error is the record of an input that llc does not compile.
pub fn compile(llc: &Llc, input: &Source) -> Result<Dumps, Box<Record>> {
    Dumps::compile(llc, input).map_err(|failure| Box::new(failure.record(&input.name)))
}

/// `name` goes into the records.
pub fn judge(name: &str, dumps: &Dumps, options: &Options) -> Report {
    let files: Vec<_> = dumps.sources().map(Dump::read).collect();
    let mut report = Report::default();
    let names = match function_names(&files) {
        Ok(names) => names,
        Err(failure) => return Report { records: vec![failure.record(name)], ..report },
    };
    let (mut rewrites, mut needs_first_pass) = (Some(vec![Vec::new(); dumps.pairs.len()]), false);
    let mut is_allocated = true;
    for (index, function) in names.into_iter().enumerate() {
        let mut record = match judge_function(&files, index, options) {
            Ok((judgement, allocated)) => {
                rewrites = rewrites.filter(|_| judgement.is_legal);
                rewrites.iter_mut().flatten().zip(judgement.rewrites).for_each(|(all, more)| all.extend(more));
                needs_first_pass |= judgement.needs_first_pass;
                is_allocated &= allocated;
                report.regions.extend(judgement.pictures);
                let mut record = Record::new(name, judgement.verdict);
                record.diagnostics = judgement.diagnostics;
                record
            }
            Err(failure) => {
                rewrites = None;
                failure.record(name)
            }
        };
        record.kernel = Some(function.to_owned());
        report.records.push(record);
    }
    report.applied = options.apply.then(|| {
        let mut rewrites = rewrites.ok_or("the schedule is not known to be legal")?;
        let pass = if needs_first_pass { 0 } else { rewrites.len() - 1 };
        let rewrites = rewrites.swap_remove(pass);
        let (regions, text) = (rewrites.len(), apply::rewrite(&dumps.pairs[pass][1].text, rewrites));
        let miscounted = |kernel| format!("llc would read it back with too few user SGPRs for `{kernel}`");
        let flags = dumps.resume.get(pass).cloned().unwrap_or_else(|| dumps::resume_flags(is_allocated));
        Ok(Applied { regions, text: user_sgprs::mend(&text).map_err(miscounted)?, flags })
    });
    report
}

impl Applied {
    /// The shell command that makes an object file of the text, once that is saved.
    pub fn command(&self, llc: &Llc, saved_as: &Path) -> String {
        // llc would take a name that starts with a dash for a flag.
        let folder = if saved_as.as_os_str().as_encoded_bytes().starts_with(b"-") { "." } else { "" };
        let saved_as = Path::new(folder).join(saved_as);
        let is_mir = saved_as.extension().is_some_and(|extension| extension == "mir");
        let object = if is_mir { saved_as.with_extension("o") } else { saved_as.with_added_extension("o") };
        let [program, saved_as, object] = [&llc.program, &saved_as, &object].map(|path| path.display().to_string());
        let language = (!is_mir).then(|| "-x=mir".into());
        let flags = llc.arguments(&self.text).into_iter().chain(self.flags.clone()).chain(language);
        let words = [program].into_iter().chain(flags).chain(["-filetype=obj".into(), saved_as, "-o".into(), object]);
        // Only a command's first word needs quotes for a `=`.
        let quote = |(index, word): (usize, String)| {
            let quote = |text| shlex::try_quote(text).unwrap_or_default().into_owned();
            if index == 0 { quote(&word) } else { word.split('=').map(quote).collect::<Vec<_>>().join("=") }
        };
        words.enumerate().map(quote).collect::<Vec<_>>().join(" ")
    }
}

/// Every file must have the same.
fn function_names<'a>(files: &[Dump<'a>]) -> Result<Vec<&'a str>, Failure> {
    let names = |dump: &Dump<'a>| dump.file.functions.iter().map(|function| function.name).collect::<Vec<_>>();
    let invalid = |message| Err(Failure(Verdict::Invalid, Diagnostic::error(message)));
    if let Some(empty) = files.iter().find(|dump| dump.file.functions.is_empty()) {
        return invalid(format!("{} holds no MIR function", empty.source.name));
    }
    match files.iter().find(|dump| names(dump) != names(&files[0])) {
        Some(other) => {
            invalid(format!("{} and {} do not hold the same functions", files[0].source.name, other.source.name))
        }
        None => Ok(names(&files[0])),
    }
}

/// Also says whether the function's registers are allocated in the end.
fn judge_function<'a>(files: &'a [Dump<'a>], index: usize, options: &Options) -> Result<(Judgement, bool), Failure> {
    let functions = files.iter().map(|dump| Function::read(dump, &dump.file.functions[index]));
    let functions = functions.collect::<Result<Vec<_>, _>>()?;
    let pairs = functions.as_chunks().0;
    if let Some([before, after]) = pairs.iter().find(|[before, after]| before.is_allocated != after.is_allocated) {
        let names = [before, after].map(|function| &function.dump.source.name);
        let message = format!("registers are allocated in only one of {} and {}", names[0], names[1]);
        return Err(Failure(
            Verdict::Invalid,
            Diagnostic::error(message).help("give the input and the output of one scheduler"),
        ));
    }
    let passes: Vec<_> = pairs.iter().map(|[before, after]| Pass::judge(before, after)).collect();
    Ok((function::judge(&passes, options), functions.last().is_some_and(|last| last.is_allocated)))
}
