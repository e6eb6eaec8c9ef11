//! Takes one failing kernel to a reproducer and the name of its cause.

use std::time::Instant;
use std::{env, fs};

use arbitrary::Unstructured;
use wavetank_isa::Family;
use wavetank_report::Diagnostic;

use super::cause::{self, Switch, symptom};
use super::ledger::{Cause, Class, Failure, Reproducer};
use super::plan::{BATCH, Plan, uses_global_isel};
use super::reduce::{Budget, Trial};
use super::report;
use crate::llc::Llc;
use crate::verify::{self, Judgement, Options, Outcome};

const FUZZING_TRIALS: u32 = 4;
const CANDIDATES: usize = 1000;
const CANDIDATES_FOR_A_HANG: usize = 40;

/// A kernel that has failed.
pub(super) struct Suspect<'a> {
    pub index: u64,
    pub text: &'a str,
    pub llc: &'a Llc,
    pub judgement: Judgement,
    pub symptom: Cause,
}

impl Suspect<'_> {
    /// The inner error says why it is no failure after all.
    pub fn diagnose(self, plan: &Plan, deadline: Option<Instant>) -> Result<Result<Failure, String>, Diagnostic> {
        let Self { index, text, llc, judgement, symptom } = self;
        // A candidate gets other inputs, so it needs more launches than it took to find the failure.
        let (options, class) = (plan.options(2 * judgement.compared + 1), symptom.class);
        let repeat = |llc| Trial { llc, options: &options, symptom: &symptom }.alone(text, judgement.input.as_ref());
        // In a batch, what GlobalISel refuses is left to SelectionDAG.
        let mut fallback = llc.clone();
        fallback.flags.retain(|flag| flag != "-global-isel");
        let (llc, first) = match repeat(llc)? {
            Some(first) => (llc, first),
            None if fallback != *llc
                && let Some(first) = repeat(&fallback)? =>
            {
                (&fallback, first)
            }
            None => return Ok(Err(format!("{} in its batch, but not by itself", class.name()))),
        };
        let trial = Trial { llc, options: &options, symptom: &symptom };
        let candidates = if class == Class::Hang { CANDIDATES_FOR_A_HANG } else { CANDIDATES };
        let (reduced, mut judgement) = trial.reduce(text, first, Budget { candidates, deadline }, true)?;
        let (text, instructions) = (reduced.text, reduced.instructions[1]);
        let mut form = cause::form(&text, uses_global_isel(llc), cause::working_opcodes(&judgement));

        // A bug that both selectors or both wave sizes have is one bug.
        let (mut llc, input) = (llc.clone(), judgement.input.clone());
        for varied in ["-global-isel", "-mattr=+wavefrontsize64"] {
            let is_varied =
                |flag: &String| flag == varied && !plan.compilers[0].flags.contains(flag) && class != Class::Hang;
            let mut plainer = llc.clone();
            plainer.flags.retain(|flag| !is_varied(flag));
            if plainer != llc
                && let Some(still) = (Trial { llc: &plainer, ..trial }).alone(&text, input.as_ref())?
            {
                (llc, judgement) = (plainer, still);
            }
        }
        if !uses_global_isel(&llc) {
            form.forget_selector();
        }
        let mut cause = symptom.clone();
        if cause.title.is_empty() {
            let options = Options { input, ..options.clone() };
            let switch =
                cause::switches(&form).find(|switch| class == Class::WrongCode && cures(switch, &text, &llc, &options));
            cause.title = cause::title(&form, uses_global_isel(&llc), switch);
            if class == Class::WrongCode {
                cause::narrow(&mut form, switch);
            }
        }
        let message = judgement.record.diagnostics.iter().map(|one| format!("{one}\n")).collect();
        let (limits, flags, input) = ((llc.time_limit.as_secs(), llc.memory_limit), llc.flags, judgement.input);
        let reproducer = Reproducer { text, flags, input, message, form, instructions, limits };
        Ok(Ok(Failure { index, cause, reproducer: Some(reproducer) }))
    }
}

fn cures(switch: &Switch, text: &str, llc: &Llc, options: &Options) -> bool {
    let mut llc = llc.clone();
    llc.flags.push(switch.flag.to_owned());
    verify::ir("reduced.ll", text, &llc, options)
        .is_ok_and(|all| all.iter().all(|one| matches!(one.outcome, Outcome::Passed)))
}

/// The property of the differential fuzz target: `$WAVETANK_LLC` compiles the kernel of any bytes rightly, or fails for
/// a cause that a file in the folder `$WAVETANK_KNOWN_BUGS` names.
pub fn compiles_rightly(bytes: &[u8]) {
    let program = env::var_os("WAVETANK_LLC").unwrap_or("llc-22".into());
    let families = [Family::Gfx942, Family::Gfx950, Family::Gfx1100, Family::Gfx1201, Family::Gfx1250];
    let plan = Plan::new(families.map(|family| Llc::new(&program, family.target())).to_vec());
    let mut choices = Unstructured::new(bytes);
    let index = u64::from(choices.arbitrary::<u8>().unwrap_or(0)) * BATCH;
    let llc = &plan.compiler(index);
    let text = &plan.recipe(llc).generate(choices);
    for judgement in
        verify::ir("kernel.ll", text, llc, &plan.options(FUZZING_TRIALS)).unwrap_or_else(|error| panic!("{error}"))
    {
        assert!(judgement.discarded == 0, "this is not well defined:\n{text}");
        let Some(symptom) = symptom(&judgement) else { continue };
        let diagnosis = Suspect { index, text, llc, judgement, symptom }.diagnose(&plan, None);
        let Ok(Ok(Failure { cause, reproducer: Some(found), .. })) = diagnosis else { continue };
        let known = env::var_os("WAVETANK_KNOWN_BUGS").into_iter().filter_map(|folder| fs::read_dir(folder).ok());
        let mut known = known.flatten().filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok());
        let file = report::reduced_file(&Llc { flags: found.flags, ..llc.clone() }, &cause, &found.text);
        assert!(known.any(|text| text.contains(&report::cause_line(&cause))), "{}\n{file}", found.message);
    }
}
