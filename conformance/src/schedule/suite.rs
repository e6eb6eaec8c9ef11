//! The suite `scheduler`: generated kernels with requests, under each of LLVM's scheduling strategies.

use std::num::NonZeroUsize;
use std::time::Instant;

use wavetank_isa::WaveSize;
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

#[doc(hidden)]
pub use super::generate::kernel;
use super::{Options, Source};
use crate::llc::Llc;
use crate::verify;

/// The kernels do not branch, so a few inputs try all of one.
const LAUNCHES: u32 = 8;

/// The values of `-amdgpu-sched-strategy`. llc takes any other, such as the first, for its default.
pub const STRATEGIES: [&str; 6] =
    ["max-occupancy", "max-ilp", "max-memory-clause", "iterative-ilp", "iterative-minreg", "iterative-maxocc"];

/// The kernel of a seed, for the target and the wave size that llc compiles for.
pub fn source(llc: &Llc, seed: u64) -> Source {
    let is_wide = llc.values_of("mattr").any(|features| features.contains("+wavefrontsize64"));
    let target = if is_wide { llc.target.with_wave_size(WaveSize::Wave64).unwrap_or(llc.target) } else { llc.target };
    Source { name: format!("generated-{seed}-{target}.ll"), text: kernel(target, seed) }
}

pub fn name(seed: u64, strategy: &str) -> String {
    format!("generated-{seed}.{strategy}")
}

/// Judges the schedules of one kernel, and runs its code against its IR.
pub fn judge(llc: &Llc, seed: u64, strategy: &str) -> Record {
    let (started, source, mut llc) = (Instant::now(), source(llc, seed), llc.clone());
    llc.flags.push(format!("-amdgpu-sched-strategy={strategy}"));
    let mut records = match super::compile(&llc, &source) {
        Ok(dumps) => {
            [super::judge(&source.name, &dumps, &Options::default()).records, run(&llc, &source, seed)].concat()
        }
        Err(record) => vec![*record],
    };
    let mut record = Record::new(name(seed, strategy), Verdict::of(&records));
    record.approximate.extend(records.iter_mut().flat_map(|record| std::mem::take(&mut record.approximate)));
    // Random requests are often impossible, and such warnings say nothing about the compiler.
    let reasons = records.into_iter().filter(|record| record.verdict != Verdict::Passed);
    record.diagnostics.extend(reasons.flat_map(|record| record.diagnostics));
    if matches!(record.verdict, Verdict::Failed | Verdict::NotJudged) {
        let again = format!("`--seed {seed} --count 1 --keep FOLDER` saves {}", source.name);
        record
            .diagnostics
            .push(Diagnostic::new(Severity::Note, format!("{again}, which fails under `{}`", llc.flags.join(" "))));
    }
    (record.target, record.seed, record.time) = (Some(llc.target.to_string()), Some(seed), started.elapsed());
    record
}

fn run(llc: &Llc, source: &Source, seed: u64) -> Vec<Record> {
    let (trials, threads) = (Some(LAUNCHES), Some(NonZeroUsize::MIN));
    let options = verify::Options { seed, trials, threads, shrink: true, ..verify::Options::default() };
    match verify::ir(&source.name, &source.text, llc, &options) {
        Ok(judgements) => judgements.into_iter().map(|judgement| judgement.record).collect(),
        Err(why) => vec![Record::invalid(&source.name, why)],
    }
}
