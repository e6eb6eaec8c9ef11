//! `wavetank disasm`: a code object, a bundle or a host binary as assembly text.

use std::io::Write;
use std::path::PathBuf;

use wavetank_isa::disasm::disassemble;
use wavetank_isa::{Target, object};
use wavetank_report::Diagnostic;

use crate::outcome::{Outcome, Status};
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A code object, an offload bundle, or a host binary that holds bundles; `-` for standard input
    file: PathBuf,
    /// The processor whose code to show, if the file has code for several
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<Target>,
    /// Only list the processors that the file has code for
    #[arg(long, conflicts_with = "mcpu")]
    list_targets: bool,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let bytes = files::read(&args.file)?;
    let unreadable = |error| Diagnostic::error(format!("{}: {error}", args.file.display()));
    let mut out = output::stdout();
    if args.list_targets {
        object::targets_in(&bytes).map_err(unreadable)?.iter().try_for_each(|target| writeln!(out, "{target}"))?;
        out.flush()?;
        return Ok(Status::Clean);
    }
    let objects = object::read_for(&bytes, args.mcpu).map_err(unreadable)?;
    let summary = disassemble(&objects, &mut out)?;
    out.flush()?;
    let Some((index, address)) = summary.first_unknown else { return Ok(Status::Clean) };
    let (object, count) = (&objects[index], summary.unknown_words);
    let words = if count == 1 {
        "1 word is not an instruction".to_owned()
    } else {
        format!("{count} words are not instructions")
    };
    let symbol =
        object.symbol_at(address).map_or(String::new(), |(symbol, offset)| format!(", {}+{offset:#x}", symbol.name));
    let error = Diagnostic::error(format!("{}: {words} of {}", args.file.display(), object.target()));
    output::report(&error.note(format!("the first is at {address:#x}{symbol}")));
    Ok(Status::Found)
}
