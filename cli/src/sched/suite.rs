//! The tests of `wavetank conform --suite scheduler`.

use std::path::Path;

use wavetank_conformance::schedule::suite;
use wavetank_conformance::suite::{Job, Selection};
use wavetank_isa::{Family, Target};
use wavetank_report::Diagnostic;

use crate::compiler::CompilerArgs;
use crate::outcome::Refusal;

const DEFAULT_COUNT: u32 = 10;

pub(crate) struct Plan<'a> {
    pub targets: &'a [Target],
    /// Of kernels for each target, whose seeds count up from `seed`.
    pub count: Option<u32>,
    pub seed: Option<u64>,
    pub keep: Option<&'a Path>,
    pub compiler: &'a CompilerArgs,
}

impl Plan<'_> {
    pub(crate) fn jobs(&self, selection: &mut Selection) -> Result<Vec<Job>, Refusal> {
        const MAX_COUNT: u32 = 100_000;
        let count = self.count.unwrap_or(DEFAULT_COUNT);
        if count > MAX_COUNT {
            let error = Diagnostic::error(format!("this suite's limit is {MAX_COUNT} kernels in a run"));
            return Err(error.help("give further runs other values of --seed").into());
        }
        let usual = [Family::Gfx942, Family::Gfx1250].map(Family::target);
        let targets = if self.targets.is_empty() { &usual } else { self.targets };
        let compilers = targets.iter().map(|&target| self.compiler.llc(target)).collect::<Result<Vec<_>, _>>()?;
        let seeds = (0..count).map(|number| self.seed.unwrap_or(0).wrapping_add(number.into()));
        let tests = seeds.flat_map(|seed| suite::STRATEGIES.map(|strategy| (seed, strategy)));
        let tests = selection.choose(tests, |&(seed, strategy)| suite::name(seed, strategy));
        let mut jobs = Vec::new();
        for strategies in tests.chunk_by(|a, b| a.0 == b.0) {
            for llc in &compilers {
                self.keep
                    .iter()
                    .try_for_each(|folder| super::keep(folder, &[&suite::source(llc, strategies[0].0)], &[]))?;
                jobs.extend(strategies.iter().map(|&(seed, strategy)| {
                    let llc = llc.clone();
                    Job::single(suite::name(seed, strategy), Some(llc.target), move || {
                        suite::judge(&llc, seed, strategy)
                    })
                }));
            }
        }
        Ok(jobs)
    }
}
