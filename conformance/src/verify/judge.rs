//! Tries inputs on one function until one shows a fault, and puts that into words.

use wavetank_emu::Kind;
use wavetank_ir::oracle::{Discard, Mismatch, Search, Shape, Subject, Trial};
use wavetank_report::Diagnostic;

use super::{Job, Judgement, Outcome};

/// In the oracle's units of work, so that a verdict does not depend on the host's speed. A function alone gets about
/// a second.
const MOST_WORK: u64 = 10_000_000;
const LEAST_WORK: u64 = 700_000;
const MAX_TRIALS: u32 = 4000;
/// Attempts in a row that give no launch.
const PATIENCE: u32 = 8;
const MAX_SHOWN_FINDINGS: usize = 5;
const MAX_SHOWN_INPUT: usize = 1500;

/// Some form of a function that should refine it.
pub(super) trait Implementation {
    /// Adds what it cost to `work`.
    fn check(&mut self, trial: &Trial, work: &mut u64) -> Answer;
}

pub(super) enum Answer {
    Right,
    Wrong(Fault),
    Unknown(Diagnostic),
}

pub(super) struct Fault {
    pub mismatch: Option<Mismatch>,
    pub findings: Vec<(Kind, Diagnostic)>,
    /// What MIR does that has undefined behaviour, although its source has none.
    pub undefined: Option<String>,
}

impl Fault {
    fn outcome(&self) -> Outcome {
        // What stopped the run comes last.
        self.findings
            .last()
            .filter(|_| self.mismatch.is_none())
            .map_or(Outcome::Mismatch, |(kind, _)| Outcome::Finding(*kind))
    }
}

/// The work for each of so many functions.
pub(super) fn budget(functions: usize) -> u64 {
    (2 * MOST_WORK / functions.max(1) as u64).clamp(LEAST_WORK, MOST_WORK)
}

pub(super) struct Judge<'a> {
    pub job: Job<'a>,
    pub function: &'a str,
    pub subject: &'a Subject,
    pub budget: u64,
}

impl Judge<'_> {
    /// Also gives the trial that shows a fault. `what` is the subject of "gives". An error is a bad `--input`.
    pub fn judge(
        &self,
        implementation: &mut dyn Implementation,
        what: &str,
    ) -> Result<(Judgement, Option<Trial>), Diagnostic> {
        let options = self.job.options;
        let search = Search::new(self.subject, options.seed);
        let mut search = if options.is_hasty { search.hasty() } else { search };
        let mut given = options.input.as_deref().map(|text| self.replay(text)).transpose()?;
        let most = options.trials.unwrap_or(MAX_TRIALS);
        let (mut work, mut compared, mut telling, mut failures, mut last) = (0, 0, 0, 0, Discard::TooLong);
        let mut judgement = loop {
            // A count of launches is stretched while none has told anything.
            let is_counted = options.trials.is_some() && (telling > 0 || compared < most);
            let is_spent = search.work + work > self.budget && !(is_counted && compared > 0) && compared + failures > 0;
            let is_enough = compared >= if telling > 0 { most } else { most.saturating_mul(16) };
            if is_enough || is_spent || failures >= PATIENCE || options.input.is_some() && compared + failures > 0 {
                break (self.conclusion(compared, telling, &last), None);
            }
            let trial = match given.take().unwrap_or_else(|| search.attempt()) {
                Ok(trial) => trial,
                Err(Discard::NotModelled(error)) => break (self.job.unreadable(self.function, &error), None),
                Err(discard) => {
                    (last, failures) = (discard, failures + 1);
                    continue;
                }
            };
            (compared, telling, failures) = (compared + 1, telling + u32::from(trial.is_telling), 0);
            match implementation.check(&trial, &mut work) {
                Answer::Right if trial.input.is_empty() && compared >= PATIENCE => {
                    break (self.conclusion(compared, telling, &last), None);
                }
                Answer::Right => {}
                Answer::Unknown(why) => {
                    break (self.job.stopped(self.function, Outcome::NotJudged(why.message().to_owned()), why), None);
                }
                Answer::Wrong(fault) => {
                    let (trial, fault) = self.shrink(implementation, trial, fault);
                    break (self.report(&trial, fault, what), Some(trial));
                }
            }
        };
        (judgement.0.compared, judgement.0.discarded, judgement.0.record.seed) =
            (compared, search.discarded, Some(options.seed));
        Ok(judgement)
    }

    /// The word `items=N` asks for one workgroup of that size.
    fn replay(&self, text: &str) -> Result<Result<Trial, Discard>, Diagnostic> {
        let (mut shape, mut text) = (self.subject.shape, text.trim_start());
        if let Some(rest) = text.strip_prefix("items=") {
            let items;
            (items, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let items = items.parse().ok().filter(|items| (1..=1024).contains(items));
            shape = Shape {
                groups: [1; 3],
                block: [items.ok_or_else(|| Diagnostic::error("`items` takes a number from 1 to 1024"))?, 1, 1],
            };
        }
        Ok(self.subject.replay(shape, self.subject.parse_input(text).map_err(Diagnostic::error)?))
    }

    fn conclusion(&self, compared: u32, telling: u32, last: &Discard) -> Judgement {
        let (job, function) = (self.job, self.function);
        match last {
            _ if telling > 0 => Judgement::new(job.name, function, job.llc.target, Outcome::Passed),
            _ if compared > 0 => job.unjudged(function, "nothing is known of the results, so no wrong one would show"),
            Discard::Undefined { line, why } => {
                let message = format!("every input that was tried has undefined behaviour, such as {why}");
                job.stopped(function, Outcome::Undefined, job.at_line(Diagnostic::error(message), *line))
            }
            _ => job.unjudged(function, "it runs for too long on every input that was tried"),
        }
    }

    fn shrink(&self, implementation: &mut dyn Implementation, trial: Trial, mut fault: Fault) -> (Trial, Fault) {
        if !self.job.options.shrink || self.job.options.input.is_some() {
            return (trial, fault);
        }
        let (outcome, item, mut work) =
            (fault.outcome(), fault.mismatch.as_ref().map_or(0, |mismatch| mismatch.item), 0);
        let mut fails = |trial: &Trial| match (work < 2 * MOST_WORK).then(|| implementation.check(trial, &mut work)) {
            Some(Answer::Wrong(other)) if other.outcome() == outcome => {
                fault = other;
                true
            }
            _ => false,
        };
        (self.subject.shrink(trial, item, &mut fails), fault)
    }

    fn report(&self, trial: &Trial, fault: Fault, what: &str) -> Judgement {
        let (job, function) = (self.job, self.function);
        let mut judgement = Judgement::new(job.name, function, job.llc.target, fault.outcome());
        let items = (trial.shape != self.subject.shape).then(|| format!("items={}", trial.shape.items()));
        let input = items
            .into_iter()
            .chain([self.subject.print_input(&trial.input)])
            .collect::<Vec<_>>()
            .join(" ")
            .trim_end()
            .to_owned();
        let mut diagnostics: Vec<_> = fault
            .undefined
            .map(|why| Diagnostic::finding("mismatch", format!("{what} has {why}, and its source does not")))
            .into_iter()
            .collect();
        if let Some(Mismatch { place, expected, found, line, group, item }) = fault.mismatch {
            let lanes = self.subject.target().wave_size().lanes() as u16;
            let mismatch = Diagnostic::finding(
                "mismatch",
                format!("{what} gives {found} in `{place}`, and should give {expected}"),
            );
            diagnostics.push(match line {
                Some(line) => job.at_line(mismatch, line).note(format!(
                    "in `{function}`, lane {} of wave {} of workgroup {group}",
                    item % lanes,
                    item / lanes
                )),
                None => mismatch.note(format!("`{function}` writes nothing there")),
            });
        }
        diagnostics.extend(fault.findings.into_iter().rev().take(MAX_SHOWN_FINDINGS).rev().map(|(_, finding)| finding));
        if let Some(first) = diagnostics.first_mut() {
            let is_short = input.len() <= MAX_SHOWN_INPUT;
            let shown = match &input[..input.floor_char_boundary(MAX_SHOWN_INPUT)] {
                "" => "input: all zeros".to_owned(),
                whole if is_short => format!("input: {whole}; all else is zero"),
                start => format!("input: {start}..."),
            };
            *first = first
                .clone()
                .note(shown)
                .help(format!("to repeat it: {}", job.command(function, Some(input.as_str()).filter(|_| is_short))));
        }
        (judgement.record.diagnostics, judgement.input) = (diagnostics, Some(input));
        judgement
    }
}
