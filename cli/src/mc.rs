//! `wavetank mc`: assembles and disassembles with llvm-mc's flags, input and output.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use wavetank_isa::asm::{self, AsmError, Options, Os};
use wavetank_isa::{Inst, Target, mc};
use wavetank_report::{Diagnostic, Excerpt, Severity};

use crate::outcome::{Outcome, Refusal, Status};
use crate::{asm as whole_file, files, output};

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
    /// A relocatable object
    Obj,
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
    #[arg(long, visible_alias = "arch", value_parser = system, default_value = "amdgcn")]
    triple: Os,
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
    /// The version of an object, unless the text names one
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(4..=6), value_name = "4|5|6")]
    amdhsa_code_object_version: u8,
    #[command(flatten)]
    text: whole_file::TextArgs,
}

fn system(triple: &str) -> Result<Os, &'static str> {
    let is_amdgcn = triple.starts_with("amdgcn") || triple.starts_with("amdgpu");
    let os = Os::named(triple.split('-').nth(2).unwrap_or_default());
    if is_amdgcn { Ok(os) } else { Err("wavetank assembles only for amdgcn") }
}

impl Flags {
    fn read(args: Vec<OsString>) -> Self {
        let mut follows_mattr = false;
        let with_two_dashes = args.into_iter().map(|arg| {
            let text = arg.to_str().unwrap_or_default();
            let is_short = ["--", "-o=", "-I"].iter().any(|start| text.starts_with(start));
            let is_long = text.len() > 2 && text.starts_with('-') && !is_short;
            let is_value = std::mem::replace(&mut follows_mattr, text.trim_start_matches('-') == "mattr");
            if is_long && !is_value { format!("-{text}").into() } else { arg }
        });
        Self::parse_from([OsString::new()].into_iter().chain(with_two_dashes))
    }

    fn target(&self) -> Result<Target, Refusal> {
        Ok(mc::with_llvm_defaults(self.mcpu).with_attributes(&self.mattr.join(",")).map_err(Diagnostic::error)?)
    }

    fn options(&self, target: Target) -> Options {
        let mut options = self.text.options();
        (options.target, options.os) = (Some(target), self.triple);
        options.code_object_version = self.amdhsa_code_object_version;
        (options.relocatable, options.like_llvm) = (true, true);
        options
    }

    fn input_name(&self) -> String {
        if self.input == *"-" { "<stdin>".into() } else { self.input.to_string_lossy().into() }
    }
}

/// The output so far, and the verdict.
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

    fn report(&mut self, warnings: &[AsmError], errors: &[AsmError]) {
        whole_file::report(Severity::Warning, warnings);
        if !errors.is_empty() {
            self.status = whole_file::reject(errors);
        }
    }

    /// Bare instructions need no symbols or sections, so they are listed as they come, which is much faster.
    fn assemble(&mut self, target: Target, source: &str) -> Result<(), Refusal> {
        // A lone one ends a line too.
        if source.contains('\r') {
            return self.assemble_file(target, source, 0, 1);
        }
        let lines = source.lines().zip(1..).filter(|(line, _)| !mc::is_blank(target, line));
        for (listed, (line, number)) in lines.enumerate() {
            let error = match Inst::parse(target, line) {
                Ok(inst) => {
                    self.add(&inst)?;
                    continue;
                }
                Err(error) => error,
            };
            let Some((inst, warning)) = mc::parse_lossily(target, line, &error) else {
                return self.assemble_file(target, source, listed, number);
            };
            let excerpt = Excerpt::on_line(self.flags.input_name(), number, line, error.span);
            output::report(&Diagnostic::new(Severity::Warning, warning).at(excerpt));
            self.add(&inst)?;
        }
        Ok(())
    }

    /// Goes on from line `number`, when `listed` instructions are done with.
    fn assemble_file(&mut self, target: Target, source: &str, listed: usize, number: usize) -> Result<(), Refusal> {
        let flags = self.flags;
        let mut file =
            asm::list(&flags.input_name(), source.as_bytes(), target, &flags.options(target), flags.show_encoding);
        files::keep_inputs(&flags.output, &file.included)?;
        file.warnings.retain(|warning| warning.locations.last().is_none_or(|outermost| outermost.line >= number));
        self.report(&file.warnings, &file.errors);
        if flags.filetype == FileType::Asm {
            self.text.extend(file.text.split_inclusive('\n').skip(listed));
        }
        Ok(())
    }

    fn disassemble(&mut self, target: Target, source: &str) -> Result<(), Refusal> {
        let (mut number, mut line_start) = (1, 0);
        for result in mc::Disassembly::new(target, source) {
            match result {
                Ok(inst) => self.add(&inst)?,
                Err(error) => {
                    let passed = source.get(line_start..error.span.start).unwrap_or_default();
                    number += passed.bytes().filter(|&byte| byte == b'\n').count();
                    line_start += passed.rfind('\n').map_or(0, |newline| newline + 1);
                    let line = source[line_start..].lines().next().unwrap_or_default();
                    let span = error.span.start.saturating_sub(line_start)..error.span.end.saturating_sub(line_start);
                    let excerpt = Excerpt::on_line(self.flags.input_name(), number, line, span);
                    output::report(&Diagnostic::error(error.message).at(excerpt));
                    self.status = Status::Found;
                }
            }
        }
        Ok(())
    }

    fn object(mut self, target: Target, source: &[u8]) -> Outcome {
        match asm::assemble(&self.flags.input_name(), source, &self.flags.options(target)) {
            Ok(assembly) => {
                files::keep_inputs(&self.flags.output, assembly.included())?;
                self.report(assembly.warnings(), &[]);
                self.finish(assembly.bytes())
            }
            Err(errors) => Ok(whole_file::reject(&errors)),
        }
    }

    /// A file is written only if every line was taken.
    fn finish(mut self, rest: &[u8]) -> Outcome {
        if self.flags.output == *"-" {
            self.stdout.write_all(rest)?;
            self.stdout.flush()?;
        } else if matches!(self.status, Status::Clean) {
            files::write(&self.flags.output, rest)?;
        }
        Ok(self.status)
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let flags = Flags::read(args.flags);
    let target = flags.target()?;
    files::keep_inputs(&flags.output, &[&flags.input])?;
    let bytes = files::read(&flags.input)?;
    let mut listing = Listing { flags: &flags, stdout: output::stdout(), text: String::new(), status: Status::Clean };
    if flags.filetype == FileType::Obj && !flags.disassemble {
        return listing.object(target, &bytes);
    }
    // The lossy conversion alone would take a twentieth of the whole run.
    let source = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    let source = source.trim_start_matches('\u{feff}');
    if flags.disassemble { listing.disassemble(target, source) } else { listing.assemble(target, source) }?;
    let rest = std::mem::take(&mut listing.text);
    listing.finish(rest.as_bytes())
}
