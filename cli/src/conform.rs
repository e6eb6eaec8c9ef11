//! `wavetank conform`: runs a suite, and reports on each of its tests.
//!
//! A suite is a variant of `Suite`, and a function that gives its tests' names to the `Selection` and makes `Job`s of
//! those that come back. Threads, time limits, the baseline and the reports follow from that.

use std::collections::HashMap;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use wavetank_conformance::assembler::{self, Search};
use wavetank_conformance::llc::Llc;
use wavetank_conformance::suite::{Baseline, Job, Pattern, Runner, Selection, isa};
use wavetank_conformance::{Case, Shard, find_cases, legalizer};
use wavetank_emu::launch::Settings;
use wavetank_isa::{Family, Target};
use wavetank_report::{Diagnostic, Part, Record, Severity, Verdict};

use crate::compiler::CompilerArgs;
use crate::files::{self, Draft};
use crate::launch::SettingsArgs;
use crate::outcome::{Outcome, Refusal, Status};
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
    /// Only tests with this in their name. `*` stands for anything
    #[arg(long, value_name = "TEXT")]
    filter: Vec<Pattern>,
    /// No tests with this in their name
    #[arg(long, value_name = "TEXT")]
    skip: Vec<Pattern>,
    /// Only part I of N, with I from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Fails a test that takes longer
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Known failures. Only a new failure or an unexpected pass then fails the run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The assembler that the suites `assembler` and `table` judge
    #[arg(long, value_name = "PATH", required_if_eq_any = [("suite", "assembler"), ("suite", "table")])]
    llvm_mc: Option<PathBuf>,
    /// How many instructions the suite `assembler` generates for each target
    #[arg(long, value_name = "N", default_value = "4000", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Runs nothing, and writes the suite `isa` as code objects with their launches and results, or `legalizer` as MIR
    #[arg(long, value_name = "DIR", conflicts_with_all = ["junit", "json", "baseline", "write_baseline"])]
    export: Option<PathBuf>,
    /// Also writes the suite `legalizer` as a page that crosses opcodes with types
    #[arg(long, value_name = "FILE", conflicts_with = "export")]
    html: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerArgs,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    settings: SettingsArgs,
}

/// Where a suite's results go.
#[derive(clap::Args)]
pub(crate) struct Reports {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Also writes a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also writes the results as JSON, which `merge` reads
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also lists the tests that do not pass, for --baseline
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Suite {
    /// Kernels, against what their case files expect
    #[default]
    Cases,
    /// The built-in kernels, whose results are from AMD's guides
    Isa,
    /// An llc's GlobalISel, on generic opcodes crossed with types
    Legalizer,
    /// An llvm-mc, on generated instructions, bytes and lines
    Assembler,
    /// An llvm-mc's operations and opcodes, against wavetank's
    Table,
}

pub(crate) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.001..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write a number of seconds above zero")
}

/// Takes each record as soon as it is known.
type Progress<'a> = dyn FnMut(Record) -> Result<(), Refusal> + 'a;

pub(crate) fn run(args: &Args) -> Outcome {
    args.check()?;
    let mut selection = Selection::new(&args.filter, &args.skip, args.shard);
    if let Some(folder) = &args.export {
        return export(args, &mut selection, folder);
    }
    let mut baseline = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let (mut out, mut records) = (output::stdout(), Vec::new());
    let mut progress = |mut record: Record| {
        baseline.apply(&mut record);
        args.reports.show(&mut out, &record)?;
        records.push(record);
        Ok(())
    };
    let (settings, mut runner) = (args.settings.over(Settings::default()), Runner::default());
    (runner.threads, runner.time_limit) = (settings.threads, args.timeout);
    let mut sources = HashMap::new();
    match args.suite {
        Suite::Cases => runner.run(cases(args, &mut selection, runner.thread_count())?, &mut progress)?,
        Suite::Isa => runner.run(built_in(args, &mut selection), &mut progress)?,
        Suite::Legalizer => {
            let mut jobs = Vec::new();
            for (llc, cases) in generic_cases(args, &mut selection)? {
                jobs.extend(legalizer::jobs(&cases, &llc, settings.seed.unwrap_or(0)));
                sources.extend(cases.into_iter().map(|case| ((case.name.clone(), Some(llc.target.to_string())), case)));
            }
            runner.run(jobs, &mut progress)?;
        }
        Suite::Assembler => {
            let search = Search::Random { count: args.count, seed: settings.seed.unwrap_or(0) };
            other_assembler(args, &mut selection, search, &mut progress)?;
        }
        Suite::Table => other_assembler(args, &mut selection, Search::Table, &mut progress)?,
    }
    if records.is_empty() {
        output::report(&no_cases());
    } else if args.shard == Shard::WHOLE && args.filter.is_empty() && args.skip.is_empty() && args.mcpu.is_empty() {
        for line in baseline.unused() {
            output::report(&Diagnostic::new(Severity::Warning, "no test has this name").at(line.clone()));
        }
    }
    records.sort_by_key(|record| selection.position(record));
    if let Some(path) = &args.html {
        let source =
            |record: &Record| sources.get(&(record.name.clone(), record.target.clone())).map(legalizer::Case::mir);
        Draft::new(path, |file| wavetank_report::write_matrix(std::io::BufWriter::new(file), &records, &source))?
            .commit()?;
    }
    let ((index, count), positions) = (args.shard.numbers(), records.iter().map(|record| selection.position(record)));
    let part = (count > 1).then(|| Part { index, count, positions: positions.collect() });
    let suite = args.suite.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    args.reports.finish(&mut out, &suite, &records, &|out| {
        wavetank_report::write_suite_json(out, &suite, part.clone(), &records)
    })
}

fn no_cases() -> Diagnostic {
    Diagnostic::error("no cases were found").help("check the paths, --mcpu, --filter, --skip and --shard")
}

impl Args {
    /// One for each target.
    fn compilers(&self) -> Result<Vec<Llc>, Diagnostic> {
        let usual = [Family::Gfx942, Family::Gfx1250].map(Family::target);
        (if self.mcpu.is_empty() { &usual[..] } else { &self.mcpu })
            .iter()
            .map(|&target| self.compiler.llc(target))
            .collect()
    }

    /// Refuses flags that the suite would pass over.
    fn check(&self) -> Result<(), Refusal> {
        let judges_an_assembler = matches!(self.suite, Suite::Assembler | Suite::Table);
        if self.llvm_mc.is_some() && !judges_an_assembler {
            Err(Diagnostic::error("cases do not use --llvm-mc").help("add `--suite assembler`"))?;
        } else if self.timeout.is_some() && judges_an_assembler {
            Err(Diagnostic::error("this suite has its own time limit, and takes no --timeout"))?;
        } else if self.html.is_some() && self.suite != Suite::Legalizer {
            Err(Diagnostic::error("only the suite `legalizer` has a page"))?;
        } else if self.compiler.llc.is_some() && !matches!(self.suite, Suite::Legalizer) {
            Err(Diagnostic::error("this suite does not use --llc")
                .help("add `--suite legalizer` or `--suite scheduler`"))?;
        } else if self.export.is_some() && !matches!(self.suite, Suite::Isa | Suite::Legalizer) {
            Err(Diagnostic::error("this suite cannot be exported").help("add `--suite isa` or `--suite legalizer`"))?;
        } else if !self.paths.is_empty() && self.suite != Suite::Cases {
            Err(Diagnostic::error("this suite makes its own inputs, and takes no PATH"))?;
        }
        // A baseline may be replaced by its own update, but not by a report.
        let reports = self.reports.junit.iter().chain(&self.reports.json);
        reports.into_iter().try_for_each(|report| files::keep_inputs(report, self.baseline.as_slice()))?;
        files::check_outputs(&[self.reports.files(), self.html.as_deref().into_iter().collect()].concat(), &[])
    }
}

fn cases(args: &Args, selection: &mut Selection, threads: NonZeroUsize) -> Result<Vec<Job>, Refusal> {
    let here = [PathBuf::from(".")];
    let paths = find_cases(if args.paths.is_empty() { &here } else { &args.paths })?;
    let (reports, mut jobs) = (args.reports.files(), Vec::new());
    files::check_outputs(&reports, &paths)?;
    let chosen = selection.choose(paths, |path| path.display().to_string());
    // A few long cases share the threads, and many take one each.
    let share = NonZeroUsize::new(threads.get() / chosen.len().max(1)).unwrap_or(NonZeroUsize::MIN);
    for path in chosen {
        let name = path.display().to_string();
        match Case::read(&path) {
            Err(why) => jobs.push(Job::single(name.clone(), None, move || Record::invalid(name, why))),
            Ok(case) => {
                for target in case.targets(&args.mcpu) {
                    reports.iter().try_for_each(|report| files::keep_inputs(report, &case.files(target)))?;
                    let (case, mut settings) = (case.clone(), args.settings.over(case.settings(Settings::default())));
                    settings.threads = Some(share);
                    jobs.push(Job::single(name.clone(), Some(target), move || case.run(target, settings)));
                }
            }
        }
    }
    Ok(jobs)
}

fn built_in(args: &Args, selection: &mut Selection) -> Vec<Job> {
    let job = |test: isa::Test| {
        let mut settings = args.settings.over(test.settings());
        settings.threads = Some(NonZeroUsize::MIN);
        Job::single(test.name.clone(), Some(test.target), move || test.run(settings))
    };
    selection.choose(isa::tests(&args.mcpu), |test| test.name.clone()).into_iter().map(job).collect()
}

fn generic_cases(args: &Args, selection: &mut Selection) -> Result<Vec<(Llc, Vec<legalizer::Case>)>, Refusal> {
    let compilers = args.compilers()?;
    let of_target = |(index, llc)| legalizer::cases(llc).into_iter().map(move |case| (index, case));
    let mut chosen = vec![Vec::new(); compilers.len()];
    for (index, case) in
        selection.choose(compilers.iter().enumerate().flat_map(of_target), |(_, case)| case.name.clone())
    {
        chosen[index].push(case);
    }
    Ok(compilers.into_iter().zip(chosen).collect())
}

fn export(args: &Args, selection: &mut Selection, folder: &Path) -> Outcome {
    let count = if args.suite == Suite::Legalizer {
        let target = args.mcpu.first().copied().unwrap_or(Family::Gfx942.target());
        let llc = args.compiler.llc(target).unwrap_or_else(|_| Llc::new("llc", target));
        let cases = selection.choose(legalizer::cases(&llc), |case| case.name.clone());
        std::fs::create_dir_all(folder).map_err(|error| Diagnostic::error(format!("{}: {error}", folder.display())))?;
        cases
            .iter()
            .try_for_each(|case| files::write(&folder.join(format!("{}.mir", case.name)), case.mir().as_bytes()))?;
        cases.len()
    } else {
        let tests = selection.choose(isa::tests(&args.mcpu), |test| test.name.clone());
        tests.iter().try_for_each(|test| test.export(folder))?;
        tests.len()
    };
    if count == 0 {
        return Err(no_cases().into());
    }
    let mut out = output::stdout();
    writeln!(out, "{count} cases are in {}", folder.display())?;
    out.flush()?;
    Ok(Status::Clean)
}

fn other_assembler(
    args: &Args,
    selection: &mut Selection,
    search: Search,
    progress: &mut Progress<'_>,
) -> Result<(), Refusal> {
    let program = args.llvm_mc.as_ref().ok_or_else(|| Diagnostic::error("this suite needs --llvm-mc"))?;
    let wanted = if args.mcpu.is_empty() { Family::ALL.map(Family::target).to_vec() } else { args.mcpu.clone() };
    let threads = args.settings.over(Settings::default()).threads;
    assembler::judge(program, &selection.choose(wanted, Target::to_string), search, threads, progress)
}

impl Reports {
    pub(crate) fn files(&self) -> Vec<&Path> {
        [&self.junit, &self.json, &self.write_baseline].into_iter().flatten().map(PathBuf::as_path).collect()
    }

    /// What is known or skipped has its reasons in the reports, and keeps them out of the log.
    pub(crate) fn show(&self, out: &mut impl Write, record: &Record) -> Result<(), Refusal> {
        record.diagnostics.iter().filter(|_| record.verdict >= Verdict::Passed).for_each(output::report);
        if self.format == Format::Text {
            output::verdict(out, record)?;
        }
        Ok(())
    }

    pub(crate) fn finish(
        &self,
        out: &mut impl Write,
        suite: &str,
        records: &[Record],
        json: &dyn Fn(&mut dyn Write) -> std::io::Result<()>,
    ) -> Outcome {
        let save = |path: &Option<PathBuf>, write: &dyn Fn(&mut dyn Write) -> std::io::Result<()>| {
            let Some(path) = path else { return Ok(()) };
            let buffered = |file: &mut std::fs::File| {
                let mut file = std::io::BufWriter::new(file);
                write(&mut file).and_then(|()| file.flush())
            };
            Draft::new(path, buffered)?.commit()
        };
        save(&self.junit, &|file| wavetank_report::write_junit(file, suite, records))?;
        save(&self.json, json)?;
        save(&self.write_baseline, &|file| Baseline::write(file, records))?;
        match self.format {
            Format::Text => writeln!(out, "{}", summary(records))?,
            Format::Json => json(out)?,
        }
        out.flush()?;
        Ok(Verdict::of(records).into())
    }
}

fn summary(records: &[Record]) -> String {
    use Verdict::*;
    let counts = [Passed, Failed, Known, Skipped, NotJudged, Invalid].into_iter().filter_map(|verdict| {
        let count = records.iter().filter(|record| record.verdict == verdict).count();
        (count > 0 || matches!(verdict, Passed | Failed)).then(|| format!("{count} {}", verdict.name()))
    });
    counts.collect::<Vec<_>>().join(", ")
}
