//! The suite `scheduler`: generated kernels with requests, under each of LLVM's scheduling strategies.

use std::time::Instant;

use wavetank_isa::WaveSize;
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

#[doc(hidden)]
pub use super::generate::kernel;
use super::{Options, Source};
use crate::llc::Llc;

/// The values of `-amdgpu-sched-strategy`. llc takes any other, such as the first, for its default.
pub const STRATEGIES: [&str; 6] =
    ["max-occupancy", "max-ilp", "max-memory-clause", "iterative-ilp", "iterative-minreg", "iterative-maxocc"];

/// The kernel of a seed, for the target and the wave size that llc compiles for.
pub fn source(llc: &Llc, seed: u64) -> Source {
    let is_wide = llc.values_of("mattr").any(|features| features.contains("+wavefrontsize64"));
    let target = if is_wide { llc.target.with_wave_size(WaveSize::Wave64).unwrap_or(llc.target) } else { llc.target };
    Source { name: format!("generated-{seed}-{target}.ll"), text: kernel(target, seed) }
}

/// One record for each strategy, made as it is asked for.
pub fn judge(llc: &Llc, seed: u64) -> impl Iterator<Item = Record> {
    let source = source(llc, seed);
    STRATEGIES.into_iter().map(move |strategy| {
        let (started, mut llc) = (Instant::now(), llc.clone());
        llc.flags.push(format!("-amdgpu-sched-strategy={strategy}"));
        let records = match super::compile(&llc, &source) {
            Ok(dumps) => super::judge(&source.name, &dumps, &Options::default()).records,
            Err(record) => vec![*record],
        };
        let mut record = Record::new(format!("generated-{seed}.{strategy}"), Verdict::of(&records));
        // Random requests are often impossible, which says nothing about the compiler.
        if record.verdict != Verdict::Passed {
            record.diagnostics.extend(records.into_iter().flat_map(|record| record.diagnostics));
            let again = format!("`--seed {seed} --count 1 --keep FOLDER` saves the kernel, for `wavetank sched` with");
            let flags = format!("`--mcpu {} --llc-flags '{}'`", llc.target, llc.flags.join(" "));
            record.diagnostics.push(Diagnostic::new(Severity::Note, format!("{again} {flags}")));
        }
        (record.target, record.seed, record.time) = (Some(llc.target.to_string()), Some(seed), started.elapsed());
        record
    })
}
