//! `wavetank sched`: is a schedule legal, and did the kernel get the order that it asked for?

pub(crate) mod suite;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use wavetank_conformance::data::parse_count;
use wavetank_conformance::llc::Llc;
use wavetank_conformance::schedule::{self, Dumps, Options, Report, Source};
use wavetank_isa::Target;
use wavetank_report::schedule::{write_html, write_json, write_text};
use wavetank_report::{Diagnostic, Severity, Verdict, printable};

use crate::compiler::CompilerArgs;
use crate::files::{self, Draft};
use crate::outcome::{Outcome, Refusal};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// LLVM IR, or MIR from before a scheduler
    file: PathBuf,
    /// The MIR that a scheduler made of FILE. With it, llc is not run
    after: Option<PathBuf>,
    /// The target to compile for
    #[arg(long, value_name = "TARGET", required_unless_present = "after")]
    mcpu: Option<Target>,
    /// Writes MIR in an order that meets the requests, and prints the llc command that finishes it
    #[arg(long, value_name = "FILE")]
    apply: Option<PathBuf>,
    /// Also writes a page with each region's instructions and dependences
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Saves the MIR before and after each scheduler, which findings quote
    #[arg(long, value_name = "FOLDER", conflicts_with = "after")]
    keep: Option<PathBuf>,
    /// How many steps the solver may take in a region after its greedy try
    #[arg(long, value_name = "STEPS", value_parser = parse_count::<u64>, default_value_t = Options::default().budget)]
    budget: u64,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    compiler: CompilerArgs,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let inputs: Vec<_> = [args.file.clone()].into_iter().chain(args.after.clone()).collect();
    let outputs: Vec<_> = [&args.apply, &args.html].into_iter().flatten().map(PathBuf::as_path).collect();
    files::check_outputs(&outputs, &inputs)?;
    let input = read(&args.file)?;
    let name = inputs[inputs.len() - 1].display().to_string();
    let llc = || {
        let no_target = || Diagnostic::error("llc needs a target").help("name one, as in `--mcpu gfx942`");
        let target = args.mcpu.ok_or_else(no_target)?;
        let only_printed = args.after.is_some() && args.compiler.llc.is_none();
        if only_printed { Ok(Llc::new("llc", target)) } else { args.compiler.llc(target) }
    };
    let finisher = args.apply.is_some().then(llc).transpose()?;
    let dumps = match &args.after {
        Some(after) => Ok(Dumps::pair(input, read(after)?)),
        None => schedule::compile(&llc()?, &input),
    };

    let (mut options, mut report) = (Options::default(), Report::default());
    (options.budget, options.edges, options.apply) = (args.budget, args.html.is_some(), args.apply.is_some());
    match dumps {
        Ok(dumps) => {
            args.keep.iter().try_for_each(|folder| keep(folder, &dumps.sources().collect::<Vec<_>>(), &inputs))?;
            report = schedule::judge(&name, &dumps, &options);
        }
        Err(record) => report.records.push(*record),
    }
    report.records.iter_mut().for_each(|record| record.target = args.mcpu.map(|target| target.to_string()));
    report.records.iter().flat_map(|record| &record.diagnostics).for_each(output::report);

    let mut out = output::stdout();
    match args.format {
        Format::Text => write_text(&mut out, &report.regions)?,
        Format::Json => write_json(&mut out, &report.records, &report.regions)?,
    }
    if let Some(path) = &args.html {
        let fill = |file: &mut _| {
            let mut page = BufWriter::new(file);
            write_html(&mut page, &name, &report.records, &report.regions).and_then(|()| page.flush())
        };
        Draft::new(path, fill)?.commit()?;
    }
    if let Some((path, llc)) = args.apply.as_ref().zip(finisher) {
        match (apply(path, &llc, &report)?, args.format) {
            (Some(command), Format::Text) => writeln!(out, "{command}")?,
            (Some(command), Format::Json) => output::report(&Diagnostic::new(Severity::Note, command)),
            (None, _) => {}
        }
    }
    out.flush()?;
    Ok(Verdict::of(&report.records).into())
}

fn read(path: &Path) -> Result<Source, Refusal> {
    let name = path.display().to_string();
    let not_text = |_| Diagnostic::error(format!("{name} is not UTF-8 text")).help("llvm-dis turns bitcode into text");
    Ok(Source { text: String::from_utf8(files::read(path)?).map_err(not_text)?, name })
}

fn keep(folder: &Path, sources: &[&Source], inputs: &[PathBuf]) -> Result<(), Refusal> {
    let cannot_make = |error| Diagnostic::error(format!("cannot make {}: {error}", folder.display()));
    std::fs::create_dir_all(folder).map_err(cannot_make)?;
    sources.iter().try_for_each(|source| files::keep_inputs(&folder.join(&source.name), inputs))?;
    sources.iter().try_for_each(|source| files::write(&folder.join(&source.name), source.text.as_bytes()))
}

/// Gives the command that finishes the file, if it was written.
fn apply(path: &Path, llc: &Llc, report: &Report) -> Result<Option<String>, Refusal> {
    let applied = match &report.applied {
        Some(Ok(applied)) => applied,
        Some(Err(why)) => {
            output::report(&Diagnostic::new(Severity::Warning, format!("{} is not written: {why}", path.display())));
            return Ok(None);
        }
        None => return Ok(None),
    };
    files::write(path, applied.text.as_bytes())?;
    let regions = if applied.regions == 1 { "1 region".into() } else { format!("{} regions", applied.regions) };
    output::report(&Diagnostic::new(Severity::Note, format!("{} has {regions} in a new order", path.display())));
    Ok(Some(printable(&applied.command(llc, path)).into_owned()))
}
