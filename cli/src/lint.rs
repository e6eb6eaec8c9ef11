//! `wavetank lint`: the checks that need no run, over every path.

use std::io::Write;
use std::path::{Path, PathBuf};

use wavetank_emu::launch::{Program, ProgramError};
use wavetank_emu::lint::lint;
use wavetank_isa::Target;
use wavetank_isa::object::ObjectError;
use wavetank_report::{Diagnostic, Diagnostics, Record, Verdict};

use crate::files;
use crate::outcome::{Outcome, Refusal};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, assembly text, offload bundles, or host binaries that hold bundles
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The target, where a file names none. Of a file that has several, all are checked unless one is given
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<Target>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let mut records = Vec::new();
    for path in &args.files {
        let more = lint_file(path, args.mcpu)
            .unwrap_or_else(|Refusal(why)| vec![Record::invalid(path.display(), Diagnostics(why))]);
        more.iter().flat_map(|record| &record.diagnostics).for_each(output::report);
        records.extend(more);
    }
    let mut out = output::stdout();
    if args.format == Format::Json {
        wavetank_report::write_json(&mut out, &records)?;
    }
    out.flush()?;
    Ok(Verdict::of(&records).into())
}

fn lint_file(path: &Path, target: Option<Target>) -> Result<Vec<Record>, Refusal> {
    let bytes = files::read(path)?;
    let read = |target| Program::read(path, &bytes, target);
    match read(target) {
        Err(ProgramError::Object(ObjectError::SeveralTargets(targets))) => {
            let each = targets.into_iter().map(|target| lint_program(path, read(Some(target))));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        }
        program => lint_program(path, program),
    }
}

fn lint_program(path: &Path, program: Result<Program, ProgramError>) -> Result<Vec<Record>, Refusal> {
    let refuse = |error| Diagnostics::of_program(path, &error);
    let program = program.map_err(refuse)?;
    let linted = lint(&program).map_err(|error| refuse(error.into()))?;
    if linted.is_empty() {
        return Err(Diagnostic::error(format!("{}: the file holds no instructions", path.display())).into());
    }
    Ok(linted.iter().map(|linted| Record::of_lint(path.display(), linted)).collect())
}
