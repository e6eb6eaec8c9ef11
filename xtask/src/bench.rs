//! Times a release build, each figure beside what it is compared with in the same run.

mod gemm;
mod kernels;
mod mc;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clap::ValueEnum;
use wavetank_isa::Target;

use crate::Result;
use crate::shell::{self, cargo, command, measure, project};

const DEVICE_FLAGS: &str = "-target amdgcn-amd-amdhsa -nogpulib -w -O2 -ffp-contract=off";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    #[arg(long, value_delimiter = ',', default_value = "gfx1100,gfx1201,gfx942,gfx1250")]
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
    /// Time and memory of a grid, and of one ten times its size
    Grid,
    /// Launches of a one-wave kernel in a second, through the library
    Launches,
    /// Slowdown of five kernels against native code
    Kernels,
    /// The same with `--engine interpret`
    Interpreter,
    /// The same with `--check all`, each run once
    Checks,
    /// The gain of a second thread on those kernels, and on ones nine times as long
    Threads,
    /// The debugger's `continue` on those kernels, against an interpreted run
    Debugger,
    /// A large f16 matrix product
    Gemm,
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
    // Memory is measured first: a child's peak memory is never reported as less than its parent's.
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Startup => startup(&bench)?,
            Part::Grid => grid(&bench)?,
            Part::Launches => cargo("run --release --quiet --package wavetank-emu --example launches")?,
            Part::Kernels => kernels::slowdown(&bench, "--engine auto", args.repeats)?,
            Part::Interpreter => kernels::slowdown(&bench, "--engine interpret", args.repeats)?,
            Part::Checks => kernels::slowdown(&bench, "--check all", 1)?,
            Part::Threads => [1, 9].into_iter().try_for_each(|length| kernels::threads(&bench, length))?,
            Part::Debugger => kernels::debugger(&bench)?,
            Part::Gemm => gemm::run(&bench)?,
            Part::Mc => mc::run(&bench)?,
        }
    }
    Ok(())
}

impl Bench<'_> {
    /// Compiles a file of `bench`, and gives the code object's name in the scratch folder.
    fn compile(&self, name: &str, target: Target) -> Result<String> {
        let code = format!("{name}-{target}.hsaco");
        let mut compile = command("clang-22", &format!("{DEVICE_FLAGS} -mcpu={target} -o {code}"));
        shell::run(compile.arg(project(&format!("xtask/bench/{name}.cl"))).current_dir(self.scratch))?;
        Ok(code)
    }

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

/// Each work-item hashes its own dword a few times, so the buffer grows with the grid.
fn grid(bench: &Bench<'_>) -> Result {
    let code = bench.compile("kernels", bench.args.mcpu[0])?;
    std::fs::write(bench.scratch.join("rounds"), 16u32.to_le_bytes())?;
    let mut times = Vec::new();
    for groups in [20_000u64, 200_000] {
        let buffer = groups * 256 * 4;
        let launch = format!("--kernel hash --groups {groups} --block 256 --arg zeros:{buffer} --arg buf:rounds");
        let mut run = command(&bench.wavetank, &format!("run {code} {launch} --threads 1"));
        let mut peak = 0;
        let time = bench.fastest(|| {
            let cost = measure(run.current_dir(bench.scratch))?;
            peak = peak.max(cost.peak_bytes);
            Ok(cost.cpu)
        })?;
        let beyond = peak.saturating_sub(buffer) as f64 / 1e6;
        println!("{groups} workgroups: {:.0} ms (CPU time), {beyond:.1} MB beyond the buffer", milliseconds(time));
        times.push(time);
    }
    println!("ten times the grid: {:.1} times as long\n", times[1].div_duration_f64(times[0]));
    Ok(())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
