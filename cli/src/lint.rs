//! `wavetank lint`: the checks that need no run, over every path.

use std::path::{Path, PathBuf};

use wavetank_emu::launch::{Program, ProgramError};
use wavetank_emu::lint::lint;
use wavetank_isa::Target;
use wavetank_isa::object::ObjectError;
use wavetank_report::{Diagnostic, Diagnostics, Record, Suppressions, Verdict};

use crate::findings::FindingsArgs;
use crate::outcome::{Outcome, Refusal};
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, assembly text, offload bundles, or host binaries that hold bundles
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The target, where a file names none. Of a file that has several, all are checked unless one is given
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<Target>,
    #[command(flatten)]
    findings: FindingsArgs,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let mut records = Vec::new();
    let mut add = |path: &Path, result: Result<Vec<Record>, Refusal>| {
        let more = result.unwrap_or_else(|Refusal(why)| vec![Record::invalid(path.display(), Diagnostics(why))]);
        more.iter().flat_map(|record| &record.diagnostics).for_each(output::report);
        records.extend(more);
    };
    match args.findings.suppressions() {
        Ok(reviewed) => args.files.iter().for_each(|path| add(path, lint_file(path, args.mcpu, &reviewed))),
        Err(why) => add(&args.findings.suppress.clone().unwrap_or_default(), Err(why)),
    }
    args.findings.write(output::stdout(), &records)?;
    Ok(Verdict::of(&records).into())
}

fn lint_file(path: &Path, target: Option<Target>, reviewed: &Suppressions) -> Result<Vec<Record>, Refusal> {
    let bytes = files::read(path)?;
    let read = |target| Program::read(path, &bytes, target);
    match read(target) {
        Err(ProgramError::Object(ObjectError::SeveralTargets(targets))) => {
            let each = targets.into_iter().map(|target| lint_program(path, read(Some(target)), reviewed));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        }
        program => lint_program(path, program, reviewed),
    }
}

fn lint_program(
    path: &Path,
    program: Result<Program, ProgramError>,
    reviewed: &Suppressions,
) -> Result<Vec<Record>, Refusal> {
    let refuse = |error| Diagnostics::of_program(path, &error);
    let program = program.map_err(refuse)?;
    let linted = lint(&program).map_err(|error| refuse(error.into()))?;
    if linted.is_empty() {
        return Err(Diagnostic::error(format!("{}: the file holds no instructions", path.display())).into());
    }
    let records = linted.into_iter().map(|mut linted| {
        let suppressed = reviewed.apply_to_lint(&mut linted);
        let mut record = Record::of_lint(path.display(), &linted);
        record.suppressed = suppressed;
        record
    });
    Ok(records.collect())
}
