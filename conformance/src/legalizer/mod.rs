//! The suite `legalizer`: generic opcodes crossed with types, with uniform and with divergent operands.
//!
//! A case is MIR that llc takes up at the legalizer, so no earlier pass can rewrite its opcode away. It is judged
//! twice: as the MIR that the legalizer leaves, and as machine code.

mod arithmetic;
mod memory;
mod shapes;
mod text;

use std::num::NonZeroUsize;

use wavetank_isa::{Family, Target};
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

use self::text::{Body, Ty};
use crate::llc::Llc;
use crate::suite::Job;
use crate::verify::{self, Judgement, Options, Outcome};

/// Cases in one run of llc.
const BATCH: usize = 100;
/// A uniform case has one input in a launch, and a divergent one 64.
const UNIFORM_LAUNCHES: u32 = 24;
const DIVERGENT_LAUNCHES: u32 = 2;

#[derive(Clone, Debug)]
pub struct Case {
    /// The opcode, the type, any more detail, and `uniform` or `divergent`, between dots.
    pub name: String,
    is_uniform: bool,
    /// The function, after its name.
    text: String,
}

impl Case {
    /// A file for `wavetank verify`.
    pub fn mir(&self) -> String {
        self.function("test")
    }

    fn function(&self, name: &str) -> String {
        format!("---\nname: {name}\n{}", self.text)
    }
}

struct Cases {
    all: Vec<Case>,
    /// In a wave.
    lanes: u32,
    hides_scratch: bool,
}

impl Cases {
    /// `name` is the opcode without its `G_`.
    fn add(&mut self, name: &str, ty: Ty, detail: &str, write: &dyn Fn(&mut Body, &str)) {
        for (kind, is_uniform) in [("uniform", true), ("divergent", false)] {
            let (opcode, mut body) = (format!("G_{name}"), Body::new(is_uniform));
            write(&mut body, &opcode);
            let parts = [opcode.as_str(), &ty.label(), detail, kind].map(str::to_owned);
            let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
            self.all.push(Case { name, is_uniform, text: body.finish() });
        }
    }

    fn cross(&mut self, names: &str, types: impl IntoIterator<Item = Ty> + Clone, write: impl Fn(&mut Body, &str, Ty)) {
        for name in names.split(' ') {
            types.clone().into_iter().for_each(|ty| self.add(name, ty, "", &|body, opcode| write(body, opcode, ty)));
        }
    }
}

pub fn cases(llc: &Llc) -> Vec<Case> {
    let target = llc.target_of_flags();
    let mut cases = Cases {
        all: Vec::new(),
        lanes: target.wave_size().lanes() as u32,
        hides_scratch: target.family() == Family::Gfx1250,
    };
    cases.integer_operations();
    cases.float_operations();
    cases.conversions();
    cases.vector_operations();
    cases.pieces();
    cases.control_flow();
    cases.pointers();
    cases.accesses();
    cases.atomics();
    cases.stack();
    cases.all
}

pub fn jobs(cases: &[Case], llc: &Llc, seed: u64) -> Vec<Job> {
    let job = |batch: &[Case]| {
        let (batch, llc) = (batch.to_vec(), llc.clone());
        Job::new(batch.iter().map(|case| (case.name.clone(), Some(llc.target))).collect(), move || {
            judge(&batch, &llc, seed)
        })
    };
    cases.chunks(BATCH).map(job).collect()
}

fn judge(batch: &[Case], llc: &Llc, seed: u64) -> Vec<Record> {
    let mut records: Vec<_> = batch.iter().map(|case| record(case, llc.target)).collect();
    for pass in [Some("legalizer"), None] {
        for is_uniform in [true, false] {
            // A fault after the legalizer is reported once, and what it refuses has no code.
            let open: Vec<_> = (0..batch.len())
                .filter(|&index| batch[index].is_uniform == is_uniform && records[index].verdict == Verdict::Passed)
                .collect();
            if open.is_empty() {
                continue;
            }
            let text: String = open.iter().map(|&index| batch[index].function(&format!("case{index}"))).collect();
            let mut options = Options { seed, threads: Some(NonZeroUsize::MIN), ..Options::default() };
            (options.trials, options.block) =
                if is_uniform { (Some(UNIFORM_LAUNCHES), Some([1; 3])) } else { (Some(DIVERGENT_LAUNCHES), None) };
            match verify::mir("cases.mir", &text, llc, pass, &options) {
                Err(why) => open.iter().for_each(|&index| {
                    (records[index].verdict, records[index].diagnostics) = (Verdict::Invalid, vec![why.clone()])
                }),
                Ok(judgements) => {
                    for (&index, judgement) in open.iter().zip(judgements) {
                        note(&mut records[index], alone(judgement, &batch[index], llc, pass, &options), pass);
                    }
                }
            }
        }
    }
    records
}

/// A failure is judged again by itself, so that its report fits the case's own file.
fn alone(judgement: Judgement, case: &Case, llc: &Llc, pass: Option<&str>, options: &Options) -> Judgement {
    if judgement.record.verdict != Verdict::Failed {
        return judgement;
    }
    let again = verify::mir(
        &format!("{}.mir", case.name),
        &case.mir(),
        llc,
        pass,
        &Options { shrink: true, ..options.clone() },
    );
    again.into_iter().flatten().find(|again| again.record.verdict == Verdict::Failed).unwrap_or(judgement)
}

fn record(case: &Case, target: Target) -> Record {
    let mut record = Record::new(&case.name, Verdict::Passed);
    record.target = Some(target.to_string());
    record
}

fn note(record: &mut Record, Judgement { record: judged, outcome, .. }: Judgement, pass: Option<&str>) {
    (record.time, record.seed, record.verdict, record.diagnostics) =
        (record.time + judged.time, judged.seed, judged.verdict, judged.diagnostics);
    record.approximate.extend(judged.approximate);
    match (&outcome, record.diagnostics.first_mut()) {
        (Outcome::Refused(_) | Outcome::Crash(_) | Outcome::Hang, Some(why)) => {
            let stage = if pass.is_some() { "in the legalizer" } else { "after the legalizer, whose MIR is right" };
            *why = Diagnostic::new(Severity::Note, format!("{stage}: {}", why.message()));
            record.verdict = Verdict::Skipped;
        }
        (Outcome::Mismatch | Outcome::Finding(_), Some(first)) => {
            *first = first.clone().note(format!(
                "`wavetank conform --suite legalizer --filter {} --export .` writes that file",
                record.name
            ));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use wavetank_ir::mir::File;
    use wavetank_ir::oracle::Generic;

    use super::*;

    #[test]
    fn each_case_has_its_own_name_and_holds_its_opcode() {
        let target = Family::Gfx942.target();
        let (cases, mut names) = (cases(&Llc::new("llc", target)), BTreeSet::new());
        for case in &cases {
            let text = case.mir();
            let file = File::read(&text);
            let blocks = file.functions[0].blocks().unwrap();
            let mut opcodes = blocks.iter().flat_map(|block| &block.instructions).map(|instruction| instruction.opcode);
            assert!(opcodes.any(|opcode| Some(opcode) == case.name.split('.').next()), "{}", case.name);
            assert_eq!(Generic::read(&file, target).unwrap().obstacle("test"), None, "{}", case.name);
            assert!(names.insert(&case.name), "{}", case.name);
        }
    }
}
