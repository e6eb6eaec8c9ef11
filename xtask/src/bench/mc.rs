//! `wavetank mc` against llvm-mc, on the same lines, in CPU time of the whole process.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use wavetank_isa::{Inst, Target};

use super::{Bench, milliseconds};
use crate::Result;
use crate::shell::{command, measure, spawn};

const LINES: usize = 500_000;
const LLVM_MC: &str = "llvm-mc-22";

pub(super) fn run(bench: &Bench<'_>) -> Result {
    println!("{:<12} {:<8} {:>10} {:>12} {:>9}", "500,000 lines", "target", "llvm-mc ms", "wavetank ms", "speed-up");
    for &target in &bench.args.mcpu {
        let samples = accepted_samples(bench, target)?;
        let mut rng = SmallRng::seed_from_u64(1);
        let mixed = samples.choose_iter(&mut rng).ok_or_else(|| format!("llvm-mc accepts no sample of {target}"))?;
        let (text, bytes): (String, String) = mixed.take(LINES).map(|(text, bytes)| (&**text, &**bytes)).unzip();
        for (task, flag, input) in
            [("assemble", "-show-encoding", text), ("disassemble", "-show-encoding -disassemble", bytes)]
        {
            fs::write(bench.scratch.join("input"), input)?;
            let (theirs, expected) = time(bench, mc(bench, Path::new(LLVM_MC), flag, target))?;
            let (ours, output) = time(bench, mc(bench, &bench.wavetank, &format!("mc {flag}"), target))?;
            if !words(&output).eq(words(&expected)) {
                return Err(format!("wavetank mc {flag} and llvm-mc print different text for {target}").into());
            }
            let (theirs, ours) = (milliseconds(theirs), milliseconds(ours));
            println!("{task:<13} {target:<8} {theirs:10.0} {ours:12.0} {:9.1}", theirs / ours);
        }
    }
    Ok(())
}

fn words(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn mc(bench: &Bench<'_>, program: &Path, flags: &str, target: Target) -> Command {
    let mut mc = command(program, &format!("{flags} -triple=amdgcn -mcpu={target} input"));
    mc.current_dir(bench.scratch);
    mc
}

/// A line of text and a line of bytes, both as llvm-mc prints them, for each form in the table that it accepts.
fn accepted_samples(bench: &Bench<'_>, target: Target) -> Result<Vec<(String, String)>> {
    let samples: String = Inst::samples(target.with_true16(false)).map(|inst| format!("{inst}\n")).collect();
    fs::write(bench.scratch.join("input"), samples)?;
    let mut assemble = mc(bench, Path::new(LLVM_MC), "-show-encoding", target);
    let listing = spawn(assemble.stdout(Stdio::piped()).stderr(Stdio::null()))?.wait_with_output()?.stdout;
    let pairs = str::from_utf8(&listing)?.lines().filter_map(|line| line.split_once("; encoding:"));
    Ok(pairs.map(|(text, bytes)| (format!("{}\n", text.trim()), format!("{}\n", bytes.trim()))).collect())
}

/// Also gives what the program printed.
fn time(bench: &Bench<'_>, mut mc: Command) -> Result<(Duration, Vec<u8>)> {
    let output = bench.scratch.join("output");
    let time = bench.fastest(|| Ok(measure(mc.stdout(File::create(&output)?))?.cpu))?;
    Ok((time, fs::read(output)?))
}
