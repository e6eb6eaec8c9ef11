//! `wavetank campaign`: generates kernels, and collects the bugs that an llc shows on them.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wavetank_conformance::Shard;
use wavetank_conformance::campaign::{self, Class, Extent, Feature, MAX_STEPS, Plan, Progress, Summary};
use wavetank_conformance::data::parse_count;
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, printable};

use crate::compiler::CompilerArgs;
use crate::conform::parse_seconds;
use crate::outcome::{Outcome, Status};
use crate::output::{self, Format};

/// Between lines of progress in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(mut_arg("llc_timeout", |flag| flag.default_value("10").help("How long llc may take on one kernel")))]
pub(crate) struct Args {
    /// The targets, which share the kernels evenly
    #[arg(long, value_delimiter = ',', value_name = "TARGET,...", required = true)]
    mcpu: Vec<Target>,
    /// Where the findings go. The same command goes on with what is there
    #[arg(long, value_name = "DIR", required_unless_present = "print")]
    out: Option<PathBuf>,
    /// How long this run lasts [default: until it is interrupted]
    #[arg(long, value_name = "N", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Does the kernels 0 to N-1, with the same results however they are divided
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>, conflicts_with = "seconds")]
    count: Option<u64>,
    /// Chooses the kernels and their inputs
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>, default_value = "0")]
    seed: u64,
    /// Only part I of N, with I from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Host threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// What kernels are made of, such as floats,vectors [default: everything]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    features: Vec<Feature>,
    /// What kernels are not made of
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    without: Vec<Feature>,
    /// The most steps in a kernel, each of about six instructions [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_STEPS)))]
    steps: Option<u32>,
    /// Runs nothing, and prints the kernel with this index
    #[arg(long, value_name = "INDEX", value_parser = parse_count::<u64>)]
    print: Option<u64>,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    compiler: CompilerArgs,
}

impl Args {
    fn plan(&self) -> Result<Plan, Diagnostic> {
        let mut plan = Plan::new(self.mcpu.iter().map(|&target| self.compiler.llc(target)).collect::<Result<_, _>>()?);
        (plan.seed, plan.steps) = (self.seed, self.steps.unwrap_or(plan.steps));
        plan.features
            .retain(|one| (self.features.is_empty() || self.features.contains(one)) && !self.without.contains(one));
        if plan.features.is_empty() {
            return Err(Diagnostic::error("--without leaves no feature"));
        }
        Ok(plan)
    }
}

pub(crate) fn run(args: &Args) -> Outcome {
    let plan = args.plan()?;
    let (None, Some(folder)) = (args.print, &args.out) else {
        let mut out = output::stdout();
        out.write_all(plan.test_file(args.print.unwrap_or(0)).as_bytes())?;
        out.flush()?;
        return Ok(Status::Clean);
    };
    let mut extent = Extent::default();
    (extent.count, extent.time, extent.shard, extent.threads) = (args.count, args.seconds, args.shard, args.threads);
    let mut meter = Meter {
        folder,
        seed: args.seed,
        is_live: io::stderr().is_terminal(),
        announced: None,
        logged: Duration::ZERO,
        line: String::new(),
    };
    let summary = campaign::run(&plan, extent, folder, &mut |progress| meter.update(&progress));
    meter.finish();
    finish(&summary?, folder, args.format)
}

/// Lists the findings.
pub(crate) fn finish(summary: &Summary, folder: &Path, format: Format) -> Outcome {
    let mut out = output::stdout();
    if format == Format::Json {
        out.write_all(summary.to_json().as_bytes())?;
    } else {
        for finding in &summary.findings {
            let (class, title) = (finding.cause.class.name(), printable(&finding.cause.title));
            writeln!(out, "{class:<10} {:>6}  {title}", finding.kernels)?;
        }
        for (reason, count) in &summary.unjudged {
            writeln!(out, "not judged {count:>6}  {}", printable(reason))?;
        }
        let (Summary { kernels, judged, .. }, page) = (summary, folder.join("summary.md"));
        writeln!(out, "{judged} of {kernels} kernels judged, {}: see {}", tally(summary), page.display())?;
    }
    out.flush()?;
    if summary.findings.is_empty() && summary.judged == 0 {
        output::report(&Diagnostic::error("no kernel was judged"));
        return Ok(Status::NotJudged);
    }
    Ok(if summary.findings.is_empty() { Status::Clean } else { Status::Found })
}

fn tally(summary: &Summary) -> String {
    let count = |class: Class| summary.findings.iter().filter(|finding| finding.cause.class == class).count();
    let classes = Class::ALL.map(|class| format!("{} {}", count(class), class.name()));
    format!("{} opcodes, findings: {}", summary.opcodes.len(), classes.join(", "))
}

/// One line that changes on a terminal, or a line now and then in a log. New findings go above it.
struct Meter<'a> {
    folder: &'a Path,
    seed: u64,
    is_live: bool,
    /// None before the first update.
    announced: Option<BTreeSet<String>>,
    logged: Duration,
    line: String,
}

impl Meter<'_> {
    /// If standard error is gone, the campaign is still worth finishing.
    fn say(&self, text: &str) {
        let _ = write!(io::stderr(), "{}{text}", if self.is_live { "\r\x1b[K" } else { "" });
    }

    fn update(&mut self, &Progress { summary, judged, elapsed, .. }: &Progress<'_>) {
        let ids = summary.findings.iter().map(|finding| finding.id.clone()).collect();
        match self.announced.replace(ids) {
            None if summary.kernels == 0 => self.say(&format!("seed {}\n", self.seed)),
            None => self.say(&format!("seed {}, going on after {} kernels\n", self.seed, summary.kernels)),
            Some(known) => {
                for finding in summary.findings.iter().filter(|finding| !known.contains(&finding.id)) {
                    let (class, title, path) =
                        (finding.cause.class, &finding.cause.title, self.folder.join("findings").join(&finding.id));
                    self.say(&format!("{}\n", Diagnostic::finding(class.name(), title).note(path.display())));
                }
            }
        }
        let rate = judged as f64 / elapsed.as_secs_f64().max(1e-3);
        self.line =
            format!("{} s: {} kernels, {rate:.0} a second, {}", elapsed.as_secs(), summary.kernels, tally(summary));
        if self.is_live {
            // Without wrapping, or a narrow terminal would scroll.
            self.say(&format!("\x1b[?7l{}\x1b[?7h", self.line));
        } else if elapsed >= self.logged + LOG_INTERVAL {
            self.logged = elapsed;
            self.finish();
        }
    }

    fn finish(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.say(&format!("{line}\n"));
        }
    }
}
