//! `wavetank merge`: joins the results of shards.

use std::path::{Path, PathBuf};

use wavetank_conformance::campaign::{self, is_campaign};
use wavetank_report::{Diagnostic, Merged};

use crate::conform::Reports;
use crate::outcome::{Outcome, Refusal};
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folders of a campaign's shards, or the JSON files of a suite's
    #[arg(value_name = "PATH", required = true)]
    parts: Vec<PathBuf>,
    /// The folder for the whole campaign
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: &Args) -> Outcome {
    if args.parts.iter().any(|part| part.is_dir()) { campaigns(args) } else { suites(args) }
}

fn campaigns(args: &Args) -> Outcome {
    if let Some(other) = args.parts.iter().find(|part| !is_campaign(part)) {
        let error = Diagnostic::error(format!("{} is not a campaign's folder", other.display()));
        return Err(error.help("name what each shard had as --out, or a suite's JSON files").into());
    }
    match &args.out {
        Some(_) if !args.reports.files().is_empty() => {
            Err(Diagnostic::error("only a suite has such reports").help("a campaign's summary.json is in --out").into())
        }
        Some(out) => crate::campaign::finish(&campaign::merge(&args.parts, out)?, out, args.reports.format),
        None => Err(Diagnostic::error("the whole campaign needs a folder").help("add `--out DIR`").into()),
    }
}

fn suites(args: &Args) -> Outcome {
    let read = |path: &Path| -> Result<_, Refusal> {
        let not_text = |_| Diagnostic::error(format!("{} is not UTF-8 text, as JSON must be", path.display()));
        Ok((path.display().to_string(), String::from_utf8(files::read(path)?).map_err(not_text)?))
    };
    let merged = Merged::read(&args.parts.iter().map(|part| read(part)).collect::<Result<Vec<_>, _>>()?)?;
    if args.out.is_some() {
        return Err(Diagnostic::error("--out is for campaigns")
            .help("write a suite's results with --json or --junit")
            .into());
    }
    files::check_outputs(&args.reports.files(), &args.parts)?;
    let mut out = output::stdout();
    merged.records.iter().try_for_each(|record| args.reports.show(&mut out, record))?;
    args.reports.finish(&mut out, &merged.suite, &merged.records, &|out| merged.write_json(out))
}
