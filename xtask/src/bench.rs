//! Times a release build, each figure beside what it is compared with in the same run.

mod kernels;
mod mc;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clap::ValueEnum;
use wavetank_isa::Target;

use crate::Result;
use crate::shell::{cargo, command, measure, project};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    #[arg(long, value_delimiter = ',', default_value = "gfx942,gfx1250")]
    mcpu: Vec<Target>,
    /// Runs of each measurement. The fastest counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The vector instructions that kernels run on
    #[arg(long, default_value = "auto")]
    simd: String,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Time and memory of a trivial kernel, whole process
    Startup,
    /// Slowdown of five kernels against native code
    Kernels,
    /// `wavetank mc` against llvm-mc
    Mc,
}

struct Bench<'a> {
    args: &'a Args,
    wavetank: PathBuf,
    scratch: &'a Path,
}

pub(crate) fn run(args: &Args) -> Result {
    cargo("build --release --package wavetank")?;
    let scratch = tempfile::tempdir()?;
    // This program is in the `debug` folder beside it, wherever cargo builds.
    let wavetank = std::env::current_exe()?.with_file_name("../release/wavetank");
    let bench = Bench { args, wavetank, scratch: scratch.path() };
    // Start-up goes first: a child's peak memory is never reported as less than its parent's.
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Startup => startup(&bench)?,
            Part::Kernels => kernels::run(&bench)?,
            Part::Mc => mc::run(&bench)?,
        }
    }
    Ok(())
}

impl Bench<'_> {
    fn fastest(&self, mut time: impl FnMut() -> Result<Duration>) -> Result<Duration> {
        (0..self.args.repeats).try_fold(Duration::MAX, |least, _| Ok(least.min(time()?)))
    }
}

fn startup(bench: &Bench<'_>) -> Result {
    const RUNS: usize = 101;
    let mut run = command(&bench.wavetank, "run --groups 1 --block 32 --arg zeros:128");
    run.arg(project("examples/v1023.s")).stdout(Stdio::null());
    let mut costs = (0..RUNS).map(|_| measure(&mut run)).collect::<Result<Vec<_>>>()?;
    costs.sort_by_key(|cost| cost.wall);
    let megabytes = costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0) as f64 / 1e6;
    let median = milliseconds(costs[RUNS / 2].wall);
    println!("start-up: {median:.1} ms (median wall time of {RUNS} runs), {megabytes:.1} MB at the peak\n");
    Ok(())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
