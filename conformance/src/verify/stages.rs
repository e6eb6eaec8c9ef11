//! Finds the first pass of GlobalISel after which a function is wrong.

use wavetank_ir::mir;
use wavetank_ir::oracle::{Convention, Defined, Discard, Generic, Runner, Subject, Trial};
use wavetank_isa::Target;
use wavetank_report::Diagnostic;

use super::judge::{Answer, Fault, Implementation, Judge};
use super::{Judgement, Outcome};
use crate::llc::{Language, Llc, LlcError};

const PASSES: [&str; 9] = [
    "irtranslator",
    "amdgpu-prelegalizer-combiner",
    "legalizer",
    "amdgpu-postlegalizer-combiner",
    "amdgpu-global-isel-divergence-lowering",
    "regbankselect",
    "amdgpu-regbankselect",
    "amdgpu-regbanklegalize",
    "amdgpu-regbank-combiner",
];

/// MIR, run as the implementation of its own earlier form.
pub(super) struct Interpreted<'a> {
    pub runner: Runner<'a>,
    pub subject: &'a Subject,
    pub seed: u64,
}

impl Implementation for Interpreted<'_> {
    fn check(&mut self, trial: &Trial, work: &mut u64) -> Answer {
        let (mismatch, undefined) = match self.runner.run(trial, self.seed, work) {
            Ok(end) => (trial.compare(self.subject, end), None),
            Err(Discard::Undefined { why, .. }) => (None, Some(why.to_owned())),
            Err(Discard::TooLong) => return Answer::Unknown(Diagnostic::error("llc's MIR runs for too long")),
            Err(Discard::NotModelled(error)) => {
                return Answer::Unknown(Diagnostic::error(format!("in llc's MIR, {error}")));
            }
        };
        if mismatch.is_none() && undefined.is_none() {
            Answer::Right
        } else {
            Answer::Wrong(Fault { mismatch, findings: Vec::new(), undefined })
        }
    }
}

/// The MIR after each of those passes that run.
pub(super) struct Stages(Vec<(String, Result<Generic, String>)>);

impl Stages {
    pub fn dump(llc: &Llc, text: &str, target: Target) -> Result<Self, LlcError> {
        let dump = |pass: String| {
            let dump =
                llc.run(text, Language::Ir, &[&format!("-stop-after={pass}")]).map_err(|error| error.to_string());
            let generic = dump.and_then(|dump| {
                Generic::read(&mir::File::read(&dump.text()), target).map_err(|error| error.to_string())
            });
            (pass, generic)
        };
        Ok(Self(llc.passes(text)?.into_iter().filter(|pass| PASSES.contains(&pass.as_str())).map(dump).collect()))
    }

    /// `trial` shows the machine code to be wrong, if it is. Otherwise each stage is searched as the code was.
    pub fn blame(
        &self,
        judge: &Judge<'_>,
        function: &Defined,
        judgement: &mut Judgement,
        trial: Option<&Trial>,
    ) -> Result<(), Diagnostic> {
        let judge = Judge { budget: judge.budget / 4, ..*judge };
        let (mut right, mut unjudged, mut wrong) = (Vec::new(), Vec::new(), None);
        for (pass, generic) in &self.0 {
            let answer = match (interpreted(&judge, function, generic), trial) {
                (Err(why), _) => Err(why),
                (Ok(mut stage), Some(trial)) => match stage.check(trial, &mut 0) {
                    Answer::Unknown(why) => Err(why.message().to_owned()),
                    answer => Ok(matches!(answer, Answer::Right)),
                },
                (Ok(mut stage), None) => match judge.judge(&mut stage, &format!("the MIR after `{pass}`"))?.0 {
                    Judgement { outcome: Outcome::Passed, .. } => Ok(true),
                    found @ Judgement { outcome: Outcome::Mismatch, .. } => {
                        *judgement = found;
                        Ok(false)
                    }
                    other => Err(other.record.diagnostics.first().map_or("", Diagnostic::message).to_owned()),
                },
            };
            match answer {
                Ok(true) => right.push(pass.as_str()),
                Ok(false) => {
                    wrong = Some(pass);
                    break;
                }
                Err(why) => unjudged.push(format!("; not judged after {pass}, since {why}")),
            }
        }
        let line = match (wrong, right.last()) {
            (Some(pass), _) => format!("first wrong after: {pass}"),
            _ if self.0.is_empty() => "no stage is judged, since GlobalISel does not run with these flags".to_owned(),
            (_, None) => "no stage is judged".to_owned(),
            (_, Some(last)) if trial.is_some() => {
                format!("right after {}; the fault lies later than {last}", right.join(", "))
            }
            _ => format!("right after {}", right.join(", ")),
        };
        judgement.blame = Some(line + &unjudged.concat());
        Ok(())
    }
}

fn interpreted<'a>(
    judge: &Judge<'a>,
    function: &Defined,
    generic: &'a Result<Generic, String>,
) -> Result<Interpreted<'a>, String> {
    let generic = generic.as_ref().map_err(Clone::clone)?;
    let properties = generic.properties(judge.function).ok_or("llc leaves the function out")?;
    let is_set = |key: &&str| properties.get(*key).is_some_and(|value| value == "true");
    // Some releases run on to the end when told to stop at a pass that they list.
    match ["failedISel", "selected"].into_iter().find(is_set) {
        Some("selected") => return Err("llc does not stop there".to_owned()),
        Some(_) => return Err("GlobalISel gives up on the function".to_owned()),
        None if function.convention() == Ok(Convention::Kernel) && function.takes_sgprs() => {
            return Err("preloaded arguments are not modelled in MIR".to_owned());
        }
        None => {}
    }
    let runner = generic.runner(judge.function, Some(properties), judge.subject).map_err(|error| error.to_string())?;
    Ok(Interpreted { runner, subject: judge.subject, seed: judge.job.options.seed })
}
