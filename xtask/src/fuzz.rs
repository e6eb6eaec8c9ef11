//! Runs the fuzz targets, and says how much of the code each has reached.

mod seeds;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use clap::ValueEnum;

use crate::Result;
use crate::shell::{self, cargo, project};

/// libFuzzer calls an input that takes longer a hang.
const SECONDS_FOR_AN_INPUT: u32 = 60;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: all]
    targets: Vec<Fuzzer>,
    /// For each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// The compiler that the target `llc` judges
    #[arg(long, default_value = "llc-22", value_name = "PATH")]
    llc: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Fuzzer {
    Decode,
    RoundTrip,
    Parse,
    Assemble,
    Load,
    Launch,
    Emulate,
    Engines,
    CaseFile,
    ReadIr,
    ReadMir,
    Reduce,
    Llc,
}

/// What libFuzzer says of a run. An edge is a branch of the code that is linked into the target.
#[derive(Debug, Default, PartialEq)]
struct Reach {
    inputs: u64,
    edges: u64,
    from_seeds: u64,
    reached: u64,
}

impl Reach {
    fn note(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        let number = |word: &str| word.trim_start_matches(['#', '(']).parse().unwrap_or(0);
        match words[..] {
            ["INFO:", "Loaded", _, "modules", edges, "inline", ..] => self.edges = number(edges),
            [inputs, event, "cov:", reached, ..] => {
                (self.inputs, self.reached) = (number(inputs), number(reached));
                if event == "INITED" {
                    self.from_seeds = self.reached;
                }
            }
            _ => {}
        }
    }
}

pub(crate) fn run(args: &Args) -> Result {
    cargo("fuzz --version").map_err(|_| "this needs cargo-fuzz: `cargo install --locked cargo-fuzz`")?;
    let (mut rows, mut failed) = (String::new(), Vec::new());
    for fuzzer in if args.targets.is_empty() { Fuzzer::value_variants() } else { &args.targets } {
        let name = fuzzer.to_possible_value().expect("no variant is skipped").get_name().to_owned();
        cargo(&format!("fuzz build -s none {name}"))?;
        let (Reach { inputs, edges, from_seeds, reached }, passed) = fuzz(*fuzzer, &name, args)?;
        let (share, result) = (100.0 * reached as f64 / edges.max(1) as f64, if passed { "passed" } else { "FAILED" });
        rows += &format!("{name:<11} {inputs:>10} {from_seeds:>11} {reached:>9} {edges:>9} {share:>5.1}%  {result}\n");
        failed.extend((!passed).then_some(name));
    }
    print!("\ntarget          inputs  seeds' edges   reached  of edges\n{rows}");
    if failed.is_empty() { Ok(()) } else { Err(format!("see fuzz/artifacts for {}", failed.join(", ")).into()) }
}

/// Also tells whether the target passed.
fn fuzz(fuzzer: Fuzzer, name: &str, Args { seconds, llc, .. }: &Args) -> Result<(Reach, bool)> {
    let corpus = project("fuzz").join("corpus").join(name);
    fs::create_dir_all(&corpus)?;
    for (index, seed) in fuzzer.seeds()?.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed)?;
    }
    let limits = format!("-max_total_time={seconds} -timeout={SECONDS_FOR_AN_INPUT}");
    let mut command = shell::command(env!("CARGO"), &format!("fuzz run -s none {name} -- {limits}"));
    let llc = if llc.components().count() > 1 { std::path::absolute(llc)? } else { llc.clone() };
    command.env("WAVETANK_LLC", llc).env("WAVETANK_KNOWN_BUGS", project("examples/llvm-bugs")).stderr(Stdio::piped());
    let (mut child, mut reach) = (shell::spawn(&mut command)?, Reach::default());
    for line in BufReader::new(child.stderr.take().ok_or("there is no pipe")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        reach.note(&line);
        // Not a line for each new input.
        if !line.starts_with(['#', '\t', '"']) {
            eprintln!("{line}");
        }
    }
    Ok((reach, child.wait()?.success()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coverage_is_read_from_libfuzzers_log() {
        let log = "INFO: Loaded 1 modules   (5210 inline 8-bit counters): 5210 [0x55d0, 0x6a2a), \n\
                   #12\tINITED cov: 310 ft: 402 corp: 9/80b exec/s: 0 rss: 31Mb\n\
                   #9001\tDONE   cov: 977 ft: 2114 corp: 204/3Kb lim: 43 exec/s: 4500 rss: 33Mb";
        let mut reach = Reach::default();
        log.lines().for_each(|line| reach.note(line));
        assert_eq!(reach, Reach { inputs: 9001, edges: 5210, from_seeds: 310, reached: 977 });
    }
}
