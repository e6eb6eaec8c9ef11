//! `wavetank conform --suite scheduler`.

use std::path::{Path, PathBuf};

use wavetank_conformance::Shard;
use wavetank_conformance::schedule::suite;
use wavetank_isa::{Family, Target};
use wavetank_report::{Diagnostic, Diagnostics, Record, Verdict};

use crate::compiler::CompilerArgs;
use crate::outcome::Refusal;

const DEFAULT_COUNT: u32 = 10;

pub(crate) struct Plan<'a> {
    pub paths: &'a [PathBuf],
    pub targets: &'a [Target],
    /// Of kernels for each target, whose seeds count up from `seed`.
    pub count: Option<u32>,
    pub seed: Option<u64>,
    pub shard: Shard,
    pub keep: Option<&'a Path>,
    pub compiler: &'a CompilerArgs,
}

impl Plan<'_> {
    pub(crate) fn run(&self, progress: &mut dyn FnMut(Record) -> Result<(), Refusal>) -> Result<(), Refusal> {
        if !self.paths.is_empty() {
            return Err(Diagnostic::error("this suite makes its own inputs, and takes no PATH").into());
        }
        let usual = [Family::Gfx942, Family::Gfx1250].map(Family::target);
        let targets = if self.targets.is_empty() { &usual } else { self.targets };
        let seeds = (0..self.count.unwrap_or(DEFAULT_COUNT)).map(|n| self.seed.unwrap_or(0).wrapping_add(n.into()));
        let kernels = targets.iter().flat_map(|&target| seeds.clone().map(move |seed| (target, seed)));
        for (target, seed) in self.shard.select(kernels) {
            let llc = self.compiler.llc(target)?;
            self.keep.iter().try_for_each(|folder| super::keep(folder, &[&suite::source(&llc, seed)], &[]))?;
            for record in suite::judge(&llc, seed) {
                // An llc that cannot be run would fail in the same way for every kernel.
                if record.verdict == Verdict::Invalid {
                    return Err(Diagnostics(record.diagnostics.into_iter().take(1).collect()).into());
                }
                progress(record)?;
            }
        }
        Ok(())
    }
}
