//! `wavetank conform`: runs a suite, and reports on each of its tests.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use wavetank_conformance::assembler::{self, Search};
use wavetank_conformance::{Case, Shard, find_cases};
use wavetank_emu::launch::Settings;
use wavetank_isa::{Family, Target};
use wavetank_report::{Diagnostic, Record, Verdict};

use crate::files::{self, Draft};
use crate::launch::SettingsArgs;
use crate::outcome::{Outcome, Refusal};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Case files, and folders to search for .toml files [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to judge
    #[arg(long, value_enum, default_value_t, value_name = "NAME")]
    suite: Suite,
    /// Only these targets
    #[arg(long, value_delimiter = ',', value_name = "TARGET,...")]
    mcpu: Vec<Target>,
    /// The assembler that the suites `assembler` and `table` judge
    #[arg(long, value_name = "PATH", required_if_eq_any = [("suite", "assembler"), ("suite", "table")])]
    llvm_mc: Option<PathBuf>,
    /// How many instructions the suite `assembler` generates for each target
    #[arg(long, value_name = "N", default_value = "4000", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Also writes a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Only part I of N, with I from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Suite {
    /// Kernels, against what their case files expect
    #[default]
    Cases,
    /// An llvm-mc, on generated instructions, bytes and lines
    Assembler,
    /// An llvm-mc's operations and opcodes, against wavetank's
    Table,
}

/// Takes each record as soon as it is known.
type Progress<'a> = dyn FnMut(Record) -> Result<(), Refusal> + 'a;

pub(crate) fn run(args: &Args) -> Outcome {
    let (mut out, mut records) = (output::stdout(), Vec::new());
    let mut progress = |record: Record| {
        record.diagnostics.iter().for_each(output::report);
        if args.format == Format::Text {
            output::verdict(&mut out, &record)?;
        }
        records.push(record);
        Ok(())
    };
    let settings = args.settings.over(Settings::default());
    match args.suite {
        Suite::Cases => cases(args, &mut progress)?,
        Suite::Assembler => other_assembler(
            args,
            Search::Random { count: args.count, seed: settings.seed.unwrap_or(0) },
            &mut progress,
        )?,
        Suite::Table => other_assembler(args, Search::Table, &mut progress)?,
    }
    if records.is_empty() {
        output::report(&Diagnostic::error("no cases were found").help("check the paths, --mcpu and --shard"));
    }
    if let (Some(path), Some(suite)) = (&args.junit, args.suite.to_possible_value()) {
        Draft::new(path, |file| wavetank_report::write_junit(file, suite.get_name(), &records))?.commit()?;
    }
    match args.format {
        Format::Text => writeln!(out, "{}", summary(&records))?,
        Format::Json => wavetank_report::write_json(&mut out, &records)?,
    }
    out.flush()?;
    Ok(Verdict::of(&records).into())
}

fn cases(args: &Args, progress: &mut Progress<'_>) -> Result<(), Refusal> {
    if args.llvm_mc.is_some() {
        return Err(Diagnostic::error("cases do not use --llvm-mc").help("add `--suite assembler`").into());
    }
    let here = [PathBuf::from(".")];
    let paths = find_cases(if args.paths.is_empty() { &here } else { &args.paths })?;
    let report: Vec<&Path> = args.junit.iter().map(PathBuf::as_path).collect();
    files::check_outputs(&report, &paths)?;
    for path in args.shard.select(&paths) {
        match Case::read(path) {
            Err(why) => progress(Record::invalid(path.display(), why))?,
            Ok(case) => {
                for target in case.targets(&args.mcpu) {
                    report.iter().try_for_each(|report| files::keep_inputs(report, &case.files(target)))?;
                    progress(case.run(target, args.settings.over(case.settings(Settings::default()))))?;
                }
            }
        }
    }
    Ok(())
}

fn other_assembler(args: &Args, search: Search, progress: &mut Progress<'_>) -> Result<(), Refusal> {
    let (Some(program), []) = (&args.llvm_mc, &args.paths[..]) else {
        return Err(Diagnostic::error("this suite makes its own inputs, and takes no PATH").into());
    };
    let all = Family::ALL.map(Family::target);
    let targets: Vec<_> =
        args.shard.select(if args.mcpu.is_empty() { &all[..] } else { &args.mcpu }).copied().collect();
    let threads = args.settings.over(Settings::default()).threads;
    assembler::judge(program, &targets, search, threads, progress)
}

fn summary(records: &[Record]) -> String {
    let counts =
        [Verdict::Passed, Verdict::Failed, Verdict::NotJudged, Verdict::Invalid].into_iter().filter_map(|verdict| {
            let count = records.iter().filter(|record| record.verdict == verdict).count();
            (count > 0 || matches!(verdict, Verdict::Passed | Verdict::Failed))
                .then(|| format!("{count} {}", verdict.name()))
        });
    counts.collect::<Vec<_>>().join(", ")
}
