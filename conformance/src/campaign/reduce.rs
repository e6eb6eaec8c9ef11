//! Reduces IR that `verify` finds fault with, or that any other predicate accepts, and keeps it well defined.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use wavetank_ir::oracle::{is_brief_and_well_defined, is_well_defined};
use wavetank_ir::reduce::{self, count_instructions, join, joined_name};
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Record};

use super::cause::symptom;
use super::ledger::{Cause, Class};
use crate::llc::Llc;
use crate::verify::{self, Judgement, Options, Outcome};

/// How many candidates share a run of llc.
const WIDTH: usize = 12;
/// A candidate that hangs takes this long, where one that does not takes a few hundredths of it.
const HANG_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduced {
    pub text: String,
    /// Before and after.
    pub instructions: [usize; 2],
    /// False if the input was not well defined to begin with, or the oracle cannot run it.
    pub is_well_defined: bool,
}

/// When a reduction stops with what it has.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub candidates: usize,
    pub deadline: Option<Instant>,
}

/// What a text is, and its candidates must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standard {
    /// Many candidates have lost the exit of a loop. A patient oracle would spend most of the time on those.
    BriefAndDefined,
    Defined,
    None,
}

impl Standard {
    fn of(text: &str, target: Target, seed: u64) -> Self {
        let mut standards = [Self::BriefAndDefined, Self::Defined].into_iter();
        standards.find(|standard| standard.admits(text, target, seed)).unwrap_or(Self::None)
    }

    fn admits(self, text: &str, target: Target, seed: u64) -> bool {
        match self {
            Self::BriefAndDefined => is_brief_and_well_defined(text, target, seed),
            Self::Defined => is_well_defined(text, target, seed),
            Self::None => true,
        }
    }
}

/// A failure, and the means to see it again.
pub(super) struct Trial<'a> {
    pub llc: &'a Llc,
    pub options: &'a Options,
    pub symptom: &'a Cause,
}

/// Judges some modules in one run of llc, and gives the judgements of each.
pub(super) fn judge_together(
    texts: &[String],
    llc: &Llc,
    options: &Options,
) -> Result<Vec<Vec<Judgement>>, Diagnostic> {
    let mut options = options.clone();
    // A candidate may have lost the function, and asking for that would be an error for all of them.
    let defined = |(index, text): (usize, &String)| {
        let names = options
            .functions
            .iter()
            .filter(|name| text.contains(&format!("@{name}(")) || text.contains(&format!("@\"{name}\"(")));
        names.map(|name| joined_name(index, name)).collect::<Vec<_>>()
    };
    options.functions = texts.iter().enumerate().flat_map(defined).collect();
    let mut each: Vec<Vec<_>> = texts.iter().map(|_| Vec::new()).collect();
    let prefixes: Vec<_> = (0..texts.len()).map(|index| joined_name(index, "")).collect();
    for judgement in verify::ir("kernel.ll", &join(texts), llc, &options)? {
        if let Some(index) = prefixes.iter().position(|prefix| judgement.function.starts_with(prefix)) {
            each[index].push(judgement);
        }
    }
    Ok(each)
}

impl Trial<'_> {
    fn shows(&self, judgement: &Judgement) -> bool {
        symptom(judgement).as_ref() == Some(self.symptom)
    }

    /// The judgement that has the symptom, when the text is compiled by itself. `input` is the only one that is tried.
    pub fn alone(&self, text: &str, input: Option<&String>) -> Result<Option<Judgement>, Diagnostic> {
        let mut options = self.options.clone();
        (options.shrink, options.input) = (true, input.cloned());
        Ok(verify::ir("reduced.ll", text, self.llc, &options)?.into_iter().find(|one| self.shows(one)))
    }

    /// `first` is the judgement on `text`. Gives the result, and the judgement on that.
    pub fn reduce(
        &self,
        text: &str,
        first: Judgement,
        budget: Budget,
        may_join: bool,
    ) -> Result<(Reduced, Judgement), Diagnostic> {
        let (target, seed) = (self.llc.target, self.options.seed);
        let standard = Standard::of(text, target, seed);
        let was_defined = standard != Standard::None;
        let runs = matches!(self.symptom.class, Class::WrongCode | Class::Checker);
        let time_limit =
            if self.symptom.class == Class::Hang { HANG_LIMIT.min(self.llc.time_limit) } else { self.llc.time_limit };
        let (llc, mut options) = (Llc { time_limit, ..self.llc.clone() }, self.options.clone());
        (options.shrink, options.is_hasty) = (false, standard == Standard::BriefAndDefined);
        // When llc fails on many candidates together, finding out which costs more than running each alone.
        let width = if runs && may_join { WIDTH } else { 1 };
        let (mut left, mut accepted) = (budget.candidates, Vec::new());
        let result = reduce::reduce(text, width, &mut |texts| {
            left = left
                .checked_sub(texts.len())
                .filter(|_| budget.deadline.is_none_or(|deadline| Instant::now() < deadline))?;
            let alone = |text: &String| verify::ir("kernel.ll", text, &llc, &options).unwrap_or_default();
            // One that cannot be read must not take the others with it.
            let together = (texts.len() > 1).then(|| judge_together(texts, &llc, &options).ok()).flatten();
            let judged = together.unwrap_or_else(|| texts.iter().map(alone).collect());
            let holds = |(index, text): (usize, &String)| {
                let found = judged[index].iter().find(|one| self.shows(one));
                let found =
                    found.filter(|one| !was_defined || (one.discarded == 0 && standard.admits(text, target, seed)));
                accepted.extend(found.map(|one| (text.clone(), one.input.clone())));
                found.is_some()
            };
            Some(texts.iter().enumerate().map(holds).collect())
        });
        accepted.sort_by_key(|(candidate, _)| *candidate == result);
        // The smallest may have failed only beside its neighbours, or only under the shorter limit of time.
        let steps_back = [0, 1, 3, 7].into_iter().filter_map(|back| accepted.iter().rev().nth(back));
        let mut best = (text, first);
        for (candidate, input) in steps_back {
            // A search gives a shrunk input, but may miss what the candidate's input is known to show.
            let found = match self.alone(candidate, None)? {
                None if input.is_some() => self.alone(candidate, input.as_ref())?,
                found => found,
            };
            if let Some(judgement) = found {
                best = (candidate, judgement);
                break;
            }
        }
        let instructions = [text, best.0].map(count_instructions);
        Ok((Reduced { text: best.0.to_owned(), instructions, is_well_defined: was_defined }, best.1))
    }
}

/// Reduces the first function that `verify` finds wrong, or that crashes or hangs llc, while it fails in the same way.
/// Gives what `verify` says of the result too.
pub fn reduce_failure(
    name: &str,
    text: &str,
    llc: &Llc,
    seed: u64,
    time: Option<Duration>,
) -> Result<(Reduced, Record), Diagnostic> {
    let deadline = time.and_then(|time| Instant::now().checked_add(time));
    let mut options = Options { seed, threads: Some(NonZeroUsize::MIN), ..Options::default() };
    let judgements = verify::ir(name, text, llc, &options)?;
    let unjudged =
        judgements.iter().filter(|one| !matches!(one.outcome, Outcome::Passed)).flat_map(|one| &one.record.diagnostics);
    let nothing = Diagnostic::error(format!("{name} shows no failure with this llc and these flags"));
    let nothing = unjudged.take(1).fold(nothing, |nothing, why| nothing.note(why.message()));
    let (symptom, first) = judgements.into_iter().find_map(|one| Some((symptom(&one)?, one))).ok_or(nothing)?;
    // Enough launches to find the failure again, and not the second that a whole search takes.
    (options.functions, options.trials) = (vec![first.function.clone()], Some(4 * first.compared + 4));
    let trial = Trial { llc, options: &options, symptom: &symptom };
    // Not every module can be joined to another, as when it has comdats.
    let survives = |each: Vec<Vec<Judgement>>| each.iter().all(|all| all.iter().any(|one| trial.shows(one)));
    let may_join = symptom.class < Class::Crash
        && judge_together(&[text.to_owned(), text.to_owned()], llc, &options).is_ok_and(survives);
    let (reduced, judgement) = trial.reduce(text, first, Budget { candidates: usize::MAX, deadline }, may_join)?;
    Ok((reduced, judgement.record))
}

/// Reduces while `holds` says yes. It gets no candidate that has lost its definedness on `target`.
pub fn reduce_while(
    text: &str,
    target: Target,
    time: Option<Duration>,
    holds: &mut dyn FnMut(&str) -> Result<bool, Diagnostic>,
) -> Result<Reduced, Diagnostic> {
    let (start, standard, mut failure) = (Instant::now(), Standard::of(text, target, 0), None);
    let result = reduce::reduce(text, 1, &mut |texts| {
        let text = texts.first().filter(|_| time.is_none_or(|time| start.elapsed() < time))?;
        let answer = if standard.admits(text, target, 0) { holds(text) } else { Ok(false) };
        answer.map(|answer| vec![answer]).map_err(|error| failure = Some(error)).ok()
    });
    let instructions = [text, &result].map(count_instructions);
    failure.map_or(Ok(Reduced { text: result, instructions, is_well_defined: standard != Standard::None }), Err)
}
