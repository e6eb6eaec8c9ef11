//! Judges a batch of kernels, and reduces those of its failures that may be new.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use wavetank_report::Diagnostic;

use super::cause::{self, general, symptom};
use super::diagnose::Suspect;
use super::folder::Folder;
use super::ledger::{Cause, Class, Entry, Failure, Form};
use super::lock;
use super::plan::{Plan, uses_global_isel};
use super::reduce::judge_together;
use crate::llc::Llc;
use crate::verify::{Judgement, Outcome};

/// Launches of a kernel, each of which tries 64 inputs.
const TRIALS: u32 = 2;
/// How long a reduction may go on after the campaign's end.
const GRACE: Duration = Duration::from_secs(20);
/// The share of the time that failures may take which look like known ones.
const SHARE_FOR_THE_KNOWN: f64 = 0.05;

#[derive(Default)]
struct Spent {
    in_all: Duration,
    on_the_known: Duration,
}

pub(super) struct Judge<'a> {
    plan: &'a Plan,
    folder: &'a Mutex<Folder>,
    /// Whether a batch may learn from those before it. If not, its entry follows from the plan alone.
    adapts: bool,
    deadline: Option<Instant>,
    spent: Mutex<Spent>,
}

impl<'a> Judge<'a> {
    pub fn new(plan: &'a Plan, folder: &'a Mutex<Folder>, adapts: bool, deadline: Option<Instant>) -> Self {
        Self { plan, folder, adapts, deadline, spent: Mutex::default() }
    }

    fn may_spend_on_the_known(&self) -> bool {
        let spent = lock(&self.spent);
        spent.on_the_known < spent.in_all.mul_f64(SHARE_FOR_THE_KNOWN)
    }

    /// The group with a reduced kernel that has nothing which this one lacks, among those that `counts` accepts.
    fn known(&self, form: &Form, counts: impl Fn(&Cause, &BTreeSet<u64>) -> bool) -> Option<Cause> {
        let folder = lock(self.folder);
        let mut groups =
            folder.ledger.groups.iter().filter(|(cause, group)| self.adapts && counts(cause, &group.indices));
        groups.find(|(_, group)| group.forms.iter().any(|known| known.is_within(form))).map(|(cause, _)| cause.clone())
    }

    pub fn batch(&self, indices: Range<u64>) -> Result<Entry, Diagnostic> {
        let (start, llc) = (Instant::now(), self.plan.compiler(indices.start));
        let mut entry = Entry { first: indices.start, count: indices.end - indices.start, ..Entry::default() };
        let mut kernels: Vec<_> = indices.map(|index| (index, self.plan.kernel(index))).collect();
        // A crash on one target must not keep such kernels from the others.
        let stops_here = |cause: &Cause, indices: &BTreeSet<u64>| {
            cause.class >= Class::Crash && indices.iter().any(|&index| self.plan.compiler(index).target == llc.target)
        };
        let stops_llc = |text: &str| self.known(&cause::form(text, uses_global_isel(&llc), [].into()), stops_here);
        let mut unjudged = |reason: String| *entry.unjudged.entry(reason).or_default() += 1;
        if self.adapts && !self.may_spend_on_the_known() {
            kernels
                .extract_if(.., |(_, text)| stops_llc(text).is_some())
                .for_each(|_| unjudged("set aside, as it is like a known crash or hang".into()));
        }
        let (indices, texts): (Vec<_>, Vec<_>) = kernels.into_iter().unzip();
        let (mut reduced_here, mut known_time) = (Vec::new(), Duration::ZERO);
        let judged = self.compile_and_run(&texts, &llc)?;
        let compile_time = start.elapsed();
        for ((index, text), judgement) in indices.into_iter().zip(&texts).zip(judged) {
            check_the_host(&judgement)?;
            entry.opcodes.extend(judgement.opcodes.iter().map(|&opcode| opcode.to_owned()));
            let Some(symptom) = symptom(&judgement) else {
                why_unjudged(&judgement).into_iter().for_each(&mut unjudged);
                continue;
            };
            if symptom.class >= Class::Crash && stops_llc(text).is_some() {
                known_time = compile_time;
            }
            match self.explain(Suspect { index, text, llc: &llc, judgement, symptom }, &mut reduced_here)? {
                Ok(failure) => entry.failures.push(failure),
                Err(reason) => unjudged(reason),
            }
        }
        let spent = &mut *lock(&self.spent);
        (spent.in_all, spent.on_the_known) = (spent.in_all + start.elapsed(), spent.on_the_known + known_time);
        Ok(entry)
    }

    fn compile_and_run(&self, texts: &[String], llc: &Llc) -> Result<Vec<Judgement>, Diagnostic> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let mut lenient = llc.clone();
        // What GlobalISel cannot do then goes to SelectionDAG, and does not cost the batch a search for it.
        if uses_global_isel(llc) && llc.values_of("global-isel-abort").next().is_none() {
            lenient.flags.push("-global-isel-abort=0".to_owned());
        }
        let each = judge_together(texts, &lenient, &self.plan.options(TRIALS))?.into_iter();
        each.map(|mut judgements| judgements.pop().ok_or_else(|| Diagnostic::error("a kernel got no judgement")))
            .collect()
    }

    /// Finds a failure's group, or the reason why it is none. `here` has what this batch has reduced so far.
    fn explain(
        &self,
        suspect: Suspect<'_>,
        here: &mut Vec<(Cause, Form)>,
    ) -> Result<Result<Failure, String>, Diagnostic> {
        let Suspect { index, text, llc, symptom, .. } = &suspect;
        let form = cause::form(text, uses_global_isel(llc), cause::working_opcodes(&suspect.judgement));
        let is_named = !symptom.title.is_empty();
        let alike = if is_named {
            let best = lock(self.folder).ledger.groups.get(symptom).and_then(|group| Some(group.best.as_ref()?.0));
            (here.iter().any(|known| known.0 == *symptom) || best.is_some_and(|best| best < *index))
                .then(|| symptom.clone())
        } else {
            let is_alike = |known: &&(Cause, Form)| known.0.class == symptom.class && known.1.is_within(&form);
            here.iter()
                .find(is_alike)
                .map(|known| known.0.clone())
                .or_else(|| self.known(&form, |cause, _| cause.class == symptom.class))
        };
        // Some of those that look known are reduced all the same, since a rare bug can hide in such a kernel.
        let is_sampled =
            alike.is_some() && symptom.class == Class::WrongCode && self.adapts && self.may_spend_on_the_known();
        if let Some(cause) = alike.filter(|_| !is_sampled) {
            return Ok(Ok(Failure { index: *index, cause, reproducer: None }));
        }
        let start = Instant::now();
        let failure = suspect.diagnose(self.plan, self.deadline.map(|deadline| deadline + GRACE))?;
        here.extend(failure.iter().filter_map(|one| Some((one.cause.clone(), one.reproducer.as_ref()?.form.clone()))));
        if is_sampled {
            lock(&self.spent).on_the_known += start.elapsed();
        }
        Ok(failure)
    }
}

/// A full disk is no verdict on a kernel, so its batch is left for the next run.
fn check_the_host(judgement: &Judgement) -> Result<(), Diagnostic> {
    match &judgement.outcome {
        Outcome::Refused(why) | Outcome::Crash(why) if why.contains("IO failure") || why.contains("SIGXFSZ") => {
            Err(Diagnostic::error(format!("llc cannot write its output: {why}")))
        }
        _ => Ok(()),
    }
}

fn why_unjudged(judgement: &Judgement) -> Option<String> {
    match &judgement.outcome {
        Outcome::Refused(why) => Some(format!("llc refuses it: {}", general(why))),
        Outcome::NotJudged(why) => Some(general(why)),
        Outcome::Undefined => Some("it has undefined behaviour on every input".to_owned()),
        _ => None,
    }
}
