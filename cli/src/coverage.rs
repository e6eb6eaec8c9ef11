//! `wavetank coverage`: how far each operation of a target, or of a file, is modelled.

use std::io::Write;
use std::path::{Path, PathBuf};

use wavetank_conformance::read_program;
use wavetank_emu::coverage::{Coverage, Fidelity};
use wavetank_isa::{Target, disasm};
use wavetank_report::{Diagnostic, write_coverage, write_coverage_json};

use crate::outcome::{Outcome, Refusal, Status};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Lists only what this file uses, and exits 3 if any of it is unsupported. Any code that `run` takes
    file: Option<PathBuf>,
    /// The target. A file that has code for only one needs none
    #[arg(long, value_name = "TARGET", required_unless_present = "file")]
    mcpu: Option<Target>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let (coverage, problems) = match &args.file {
        Some(file) => of_file(file, args.mcpu)?,
        None => (args.mcpu.map(Coverage::of_target).unwrap_or_default(), Vec::new()),
    };
    let mut out = output::stdout();
    match args.format {
        Format::Text => write_coverage(&mut out, &coverage)?,
        Format::Json => write_coverage_json(&mut out, &coverage)?,
    }
    out.flush()?;
    problems.iter().for_each(output::report);
    Ok(if problems.is_empty() { Status::Clean } else { Status::NotJudged })
}

/// With what would stop a run of the file.
fn of_file(file: &Path, target: Option<Target>) -> Result<(Coverage, Vec<Diagnostic>), Refusal> {
    let (mut coverage, mut unknown_words) = (Coverage::default(), 0);
    for object in read_program(file, target)?.objects() {
        disasm::for_each_step(object, |step| match &step.inst {
            Some(inst) => coverage.add(inst),
            None => unknown_words += u64::from(step.reached),
        });
    }
    let unsupported = coverage.entries().filter(|entry| entry.fidelity == Fidelity::Unsupported);
    let unsupported = unsupported.map(|entry| entry.mnemonic).collect::<Vec<_>>().join(", ");
    let problems = [
        (!unsupported.is_empty()).then(|| format!("uses what is not modelled: {unsupported}")),
        (unknown_words > 0).then(|| format!("has words that are not instructions in its code: {unknown_words}")),
    ];
    let problems =
        problems.into_iter().flatten().map(|problem| Diagnostic::error(format!("{} {problem}", file.display())));
    Ok((coverage, problems.collect()))
}
