//! `wavetank mc`: assembles and disassembles with llvm-mc's flags, input and output.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use wavetank_isa::mc::{self, Line};
use wavetank_isa::{Inst, ParseError, Target};
use wavetank_report::{Diagnostic, Excerpt, Severity};

use crate::outcome::{Outcome, Refusal, Status};
use crate::{files, output};

/// How much of the listing gathers before it is written.
const CHUNK: usize = 1 << 16;

/// llvm-mc's flags have one dash, which clap cannot read, so they are taken whole and parsed as `Flags`.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    flags: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FileType {
    /// The listing
    Asm,
    /// Nothing but errors
    Null,
}

/// Assembles and disassembles with llvm-mc's flags, input and output. A flag may have one dash or two.
#[derive(Parser)]
#[command(bin_name = "wavetank mc", args_override_self = true)]
struct Flags {
    /// The input, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The output, or - for standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,
    /// Any triple of amdgcn
    #[arg(long, visible_alias = "arch", value_parser = amdgcn)]
    triple: Option<String>,
    /// The processor
    #[arg(long, default_value = "generic", value_name = "PROCESSOR")]
    mcpu: Target,
    /// Features, such as +wavefrontsize64,-real-true16,+xnack
    #[arg(long, allow_hyphen_values = true, value_name = "FEATURES")]
    mattr: Vec<String>,
    /// Prints each instruction's bytes after it
    #[arg(long)]
    show_encoding: bool,
    /// Reads bytes, such as 0x00,0x00,0x80,0xbf
    #[arg(long, overrides_with = "assemble")]
    disassemble: bool,
    /// Reads assembly, which is the default
    #[arg(long)]
    assemble: bool,
    /// What to write
    #[arg(long, default_value = "asm")]
    filetype: FileType,
}

fn amdgcn(triple: &str) -> Result<String, &'static str> {
    let is_amdgcn = triple.starts_with("amdgcn") || triple.starts_with("amdgpu");
    if is_amdgcn { Ok(triple.to_owned()) } else { Err("wavetank assembles only for amdgcn") }
}

impl Flags {
    fn read(args: Vec<OsString>) -> Self {
        let mut follows_mattr = false;
        let with_two_dashes = args.into_iter().map(|arg| {
            let text = arg.to_str().unwrap_or_default();
            let is_long =
                text.len() > 2 && text.starts_with('-') && !text.starts_with("--") && !text.starts_with("-o=");
            let is_value = std::mem::replace(&mut follows_mattr, text.trim_start_matches('-') == "mattr");
            if is_long && !is_value { format!("-{text}").into() } else { arg }
        });
        Self::parse_from([OsString::new()].into_iter().chain(with_two_dashes))
    }

    fn target(&self) -> Result<Target, Refusal> {
        Ok(mc::with_llvm_defaults(self.mcpu).with_attributes(&self.mattr.join(",")).map_err(Diagnostic::error)?)
    }
}

/// The listing so far, and the verdict.
struct Listing<'a> {
    flags: &'a Flags,
    stdout: output::Buffered,
    text: String,
    status: Status,
}

impl Listing<'_> {
    fn add(&mut self, inst: &Inst) -> Result<(), Refusal> {
        if self.flags.filetype == FileType::Asm {
            mc::list(inst, self.flags.show_encoding, &mut self.text);
        }
        if self.text.len() >= CHUNK && self.flags.output == *"-" {
            self.stdout.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }

    /// The error's span counts from the start of `line`.
    fn diagnostic(&self, severity: Severity, number: usize, line: &str, error: ParseError) -> Diagnostic {
        let file = if self.flags.input == *"-" { "<stdin>".into() } else { self.flags.input.to_string_lossy() };
        let mut excerpt = Excerpt::on_line(file, number, line, error.span);
        if let Some(fix) = error.fix {
            excerpt = excerpt.label(if fix.is_empty() { "remove this".into() } else { format!("try {fix}") });
        }
        Diagnostic::new(severity, error.message).at(excerpt)
    }

    fn reject(&mut self, number: usize, line: &str, error: ParseError) {
        output::report(&self.diagnostic(Severity::Error, number, line, error));
        self.status = Status::Found;
    }

    fn assemble(&mut self, target: Target, source: &str) -> Result<(), Refusal> {
        for (index, line) in source.lines().enumerate() {
            match mc::assemble_line(target, line) {
                Line::Empty => {}
                Line::Inst(inst) => self.add(&inst)?,
                Line::Lossy(inst, error) => {
                    let warning = self.diagnostic(Severity::Warning, index + 1, line, error);
                    output::report(
                        &warning
                            .note("llvm-mc accepts this in silence, so these are its bytes; `wavetank asm` refuses it"),
                    );
                    self.add(&inst)?;
                }
                Line::Rejected(error) => self.reject(index + 1, line, error),
            }
        }
        Ok(())
    }

    fn disassemble(&mut self, target: Target, source: &str) -> Result<(), Refusal> {
        let mut lines = source.split_inclusive('\n').zip(1..).peekable();
        let mut line_start = 0;
        for result in mc::Disassembly::new(target, source) {
            match result {
                Ok(inst) => self.add(&inst)?,
                Err(mut error) => {
                    while let Some((line, _)) = lines.next_if(|(line, _)| line_start + line.len() <= error.span.start) {
                        line_start += line.len();
                    }
                    let (line, number) = lines.peek().copied().unwrap_or_default();
                    error.span = error.span.start.saturating_sub(line_start)..error.span.end.saturating_sub(line_start);
                    self.reject(number, line, error);
                }
            }
        }
        Ok(())
    }

    /// A file is written only if every line was taken.
    fn finish(mut self) -> Outcome {
        if self.flags.output == *"-" {
            self.stdout.write_all(self.text.as_bytes())?;
            self.stdout.flush()?;
        } else if matches!(self.status, Status::Clean) {
            files::write(&self.flags.output, self.text.as_bytes())?;
        }
        Ok(self.status)
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let flags = Flags::read(args.flags);
    let target = flags.target()?;
    files::keep_inputs(&flags.output, &[&flags.input])?;
    let bytes = files::read(&flags.input)?;
    let source = String::from_utf8_lossy(&bytes);
    let source = source.trim_start_matches('\u{feff}');
    let mut listing = Listing { flags: &flags, stdout: output::stdout(), text: String::new(), status: Status::Clean };
    if flags.disassemble { listing.disassemble(target, source) } else { listing.assemble(target, source) }?;
    listing.finish()
}
