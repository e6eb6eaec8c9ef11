//! `wavetank asm`: assembles and links.

use std::path::PathBuf;

use wavetank_isa::asm::{self, AsmError, Options};
use wavetank_isa::{Target, object};
use wavetank_report::{Diagnostic, Severity};

use crate::outcome::{Outcome, Status};
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Assembly text, or `-` for standard input
    file: PathBuf,
    /// The code object to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The processor, if the text has no `.amdgcn_target`
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<Target>,
    /// Write a relocatable object, without linking
    #[arg(short = 'c', long)]
    relocatable: bool,
    #[command(flatten)]
    text: TextArgs,
}

/// The flags that `asm` and `mc` share.
#[derive(clap::Args)]
pub(crate) struct TextArgs {
    /// Look for included files here too
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Give a symbol a value before the first line
    #[arg(long, value_name = "NAME=VALUE", value_parser = symbol)]
    defsym: Vec<(String, i64)>,
}

impl TextArgs {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        (options.include_folders, options.symbols) = (Some(self.include.clone()), self.defsym.clone());
        options
    }
}

/// Reads `NAME=VALUE`, where the value is decimal or hexadecimal.
fn symbol(text: &str) -> Result<(String, i64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    let value = match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(|bits| bits as i64),
        None => value.parse(),
    };
    Ok((name.to_owned(), value.map_err(|error| error.to_string())?))
}

pub(crate) fn run(args: Args) -> Outcome {
    let text = files::read(&args.file)?;
    if object::is_binary(&text) {
        let error = Diagnostic::error(format!("{} is a binary, not assembly text", args.file.display()));
        return Err(error.help("`wavetank disasm` turns it into text").into());
    }
    let mut options = args.text.options();
    (options.target, options.relocatable) = (args.mcpu, args.relocatable);
    match asm::assemble(&args.file.to_string_lossy(), &text, &options) {
        Ok(assembly) => {
            report(Severity::Warning, assembly.warnings());
            files::keep_inputs(&args.output, &[assembly.included(), &[args.file]].concat())?;
            files::write(&args.output, assembly.bytes())?;
            Ok(Status::Clean)
        }
        Err(errors) => Ok(reject(&errors)),
    }
}

pub(crate) fn report(severity: Severity, problems: &[AsmError]) {
    problems.iter().for_each(|problem| output::report(&Diagnostic::of_assembly(severity, problem)));
}

pub(crate) fn reject(errors: &[AsmError]) -> Status {
    report(Severity::Error, errors);
    if errors.iter().any(|error| !error.locations.is_empty()) { Status::Found } else { Status::BadInput }
}
