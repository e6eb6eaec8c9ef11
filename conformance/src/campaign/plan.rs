//! What an index stands for: a kernel, and a way to compile it.

use std::num::NonZeroUsize;
use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use wavetank_ir::generate::{self, Feature, Recipe};
use wavetank_isa::{Generation, Target};
use wavetank_report::Diagnostic;

use crate::llc::{Language, Llc, LlcError};
use crate::verify::Options;

/// So many kernels share one run of llc, whose start costs as much as eight of them. A batch is also what a shard
/// takes and what the journal records, so that no result depends on how the work was divided.
pub(super) const BATCH: u64 = 64;

pub(super) fn batch_of(index: u64) -> Range<u64> {
    let first = index - index % BATCH;
    first..first.saturating_add(BATCH)
}

/// All that decides a campaign's results.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// One for each target. An optimisation level, a selector or a wave size in its flags is not varied.
    pub compilers: Vec<Llc>,
    pub seed: u64,
    pub features: Vec<Feature>,
    /// The most steps in a kernel.
    pub steps: u32,
}

/// A plan as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Manifest {
    pub version: u32,
    /// Another release may generate other kernels.
    pub wavetank: String,
    pub llc: String,
    pub llc_version: String,
    pub llc_flags: Vec<String>,
    pub mcpu: Vec<String>,
    pub seed: u64,
    pub features: Vec<String>,
    pub steps: u32,
}

pub(super) const VERSION: u32 = 1;

/// A target's name with its XNACK and SRAM ECC settings, as `--mcpu` takes it.
pub(super) fn target_id(target: Target) -> String {
    use wavetank_isa::Setting;
    [("sramecc", target.sramecc()), ("xnack", target.xnack())].iter().fold(target.to_string(), |id, (name, setting)| {
        match setting {
            Setting::On => format!("{id}:{name}+"),
            Setting::Off => format!("{id}:{name}-"),
            _ => id,
        }
    })
}

pub(super) fn uses_global_isel(llc: &Llc) -> bool {
    llc.values_of("global-isel").last().is_some_and(|value| !matches!(value, "0" | "false"))
}

impl Plan {
    pub fn new(compilers: Vec<Llc>) -> Self {
        let Recipe { features, steps, .. } = Recipe::new(None);
        Self { compilers, seed: 0, features, steps }
    }

    /// How the kernel with this index is compiled.
    pub fn compiler(&self, index: u64) -> Llc {
        let mut random = generate::stream(!self.seed, index / BATCH);
        let [target, level, selector, wave] =
            [self.compilers.len() as u32, 20, 10, 10].map(|limit| random.random_range(0..limit));
        let mut llc = self.compilers[target as usize].clone();
        let is_given = |part: &str| llc.flags.iter().any(|flag| flag.contains(part));
        let has_level = llc.flags.iter().any(|flag| flag.trim_start_matches('-').starts_with('O'));
        let level = match level {
            0..5 => "-O0",
            5..7 => "-O1",
            7..17 => "-O2",
            _ => "-O3",
        };
        let has_two_sizes =
            llc.target.generation() >= Generation::Gfx10 && llc.target.with_attributes("+wavefrontsize64").is_ok();
        let varied = [
            (!has_level, level),
            (selector < 3 && llc.values_of("global-isel").next().is_none(), "-global-isel"),
            (wave < 3 && has_two_sizes && !is_given("wavefrontsize"), "-mattr=+wavefrontsize64"),
        ];
        llc.flags.splice(0..0, varied.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()));
        llc
    }

    pub fn kernel(&self, index: u64) -> String {
        self.recipe(&self.compiler(index)).numbered(self.seed, index)
    }

    pub(super) fn options(&self, trials: u32) -> Options {
        let (seed, functions, threads) = (self.seed, vec![generate::ENTRY.to_owned()], Some(NonZeroUsize::MIN));
        Options { seed, functions, threads, trials: Some(trials), shrink: false, ..Options::default() }
    }

    pub(super) fn recipe(&self, llc: &Llc) -> Recipe {
        let sizes = llc.values_of("mattr").flat_map(|list| list.split(',')).filter(|one| one.contains("wavefrontsize"));
        let mut recipe =
            Recipe::new(Some(sizes.fold(llc.target, |target, size| target.with_attributes(size).unwrap_or(target))));
        (recipe.global_isel, recipe.features, recipe.steps) =
            (uses_global_isel(llc), self.features.clone(), self.steps);
        recipe
    }

    /// The kernel, after a RUN line that says how it is compiled.
    pub fn test_file(&self, index: u64) -> String {
        super::report::run_line(&self.compiler(index)) + &self.kernel(index)
    }

    /// Also makes sure that llc runs, and knows each target and flag.
    pub(super) fn manifest(&self) -> Result<Manifest, Diagnostic> {
        let first = self.compilers.first().ok_or_else(|| Diagnostic::error("a campaign needs a target"))?;
        for llc in &self.compilers {
            // A crash or a hang is a finding, even on this.
            if let Err(error @ (LlcError::CannotRun(_) | LlcError::Refused(_) | LlcError::Fatal(..))) =
                llc.run("", Language::Ir, &[])
            {
                return Err(Diagnostic::error(error).note(format!("that is with an empty file, for {}", llc.target)));
            }
        }
        let about = first.run("", Language::Ir, &["--version"]).map(|output| output.text()).unwrap_or_default();
        // The scripts that repeat findings run in other folders.
        let has_folder = first.program.components().count() > 1;
        let program = std::path::absolute(&first.program).ok().filter(|_| has_folder).unwrap_or(first.program.clone());
        Ok(Manifest {
            version: VERSION,
            wavetank: env!("CARGO_PKG_VERSION").to_owned(),
            llc: program.to_string_lossy().into_owned(),
            llc_version: about.lines().find(|line| line.contains("version")).unwrap_or_default().trim().to_owned(),
            llc_flags: first.flags.clone(),
            mcpu: self.compilers.iter().map(|llc| target_id(llc.target)).collect(),
            seed: self.seed,
            features: self.features.iter().map(Feature::to_string).collect(),
            steps: self.steps,
        })
    }
}

impl Manifest {
    pub fn plan(&self) -> Result<Plan, String> {
        let compiler = |name: &String| {
            let llc = Llc::new(&self.llc, name.parse::<Target>().map_err(|error| error.to_string())?);
            Ok(Llc { flags: self.llc_flags.clone(), ..llc })
        };
        let compilers: Vec<_> = self.mcpu.iter().map(compiler).collect::<Result<_, String>>()?;
        let features = self.features.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
        if compilers.is_empty() {
            return Err("it names no target".to_owned());
        }
        Ok(Plan { compilers, seed: self.seed, features, steps: self.steps })
    }

    /// The first setting that keeps two from being parts of one campaign, and its value in each.
    pub fn difference(&self, other: &Self) -> Option<(&'static str, String, String)> {
        let settings = |one: &Self| {
            [
                ("wavetank's version", one.wavetank.clone()),
                ("llc's version", one.llc_version.clone()),
                ("--llc-flags", one.llc_flags.join(" ")),
                ("--mcpu", one.mcpu.join(",")),
                ("--seed", one.seed.to_string()),
                ("--features", one.features.join(",")),
                ("--steps", one.steps.to_string()),
            ]
        };
        settings(self).into_iter().zip(settings(other)).find(|(a, b)| a != b).map(|((name, a), (_, b))| (name, a, b))
    }
}
