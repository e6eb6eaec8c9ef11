//! `wavetank verify`: compares what llc makes of IR or MIR with its meaning, or one build of a kernel with another.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use wavetank_conformance::data::{Spec, parse_count};
use wavetank_conformance::verify::{self, Judgement, Options, Tolerance};
use wavetank_conformance::{Destination, Setup, read_program};
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Record, Severity, Verdict, printable};

use crate::compiler::CompilerArgs;
use crate::files::{self, Draft};
use crate::launch::{parse_pair, parse_size};
use crate::outcome::{Outcome, Refusal, Status};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// LLVM IR, or MIR if its name ends in .mir. With OTHER: a code object or assembly text
    file: PathBuf,
    /// Another build of the kernel in FILE, to compare with it
    other: Option<PathBuf>,
    /// The targets to compile for. With --run-lines: only those lines
    #[arg(long, value_delimiter = ',', value_name = "TARGET,...")]
    mcpu: Vec<Target>,
    /// Only this function or kernel
    #[arg(long, visible_alias = "kernel", value_name = "NAME")]
    function: Vec<String>,
    /// For MIR: compares each function before and after this pass [default: with its machine code]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["other", "stages"])]
    pass: Option<String>,
    /// Also runs the MIR after each pass of GlobalISel, and names the first after which it is wrong
    #[arg(long, conflicts_with = "other")]
    stages: bool,
    /// Takes targets, flags and passes from the file's RUN lines
    #[arg(long, conflicts_with = "other")]
    run_lines: bool,
    /// Also writes a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    compiler: CompilerArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Inputs")]
struct InputArgs {
    /// Workgroups in the grid [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    groups: Option<[u32; 3]>,
    /// Work-items in each workgroup [default: 64]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    block: Option<[u32; 3]>,
    /// The size of each buffer [default: 4096, and more if the function reaches further]
    #[arg(long, value_name = "BYTES", value_parser = parse_count::<u64>)]
    bytes: Option<u64>,
    /// Chooses other inputs
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_count::<u64>)]
    seed: u64,
    /// Launches of each function [default: as many as a fixed amount of work allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// Tries only this input, as a finding gave it
    #[arg(long, value_name = "PLACE=0xBYTES ...", conflicts_with = "other")]
    input: Option<String>,
    /// Host threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// With OTHER: the next argument, as for `run`. A buffer of zeros is also tried with chosen values
    #[arg(long = "arg", value_name = "SPEC", requires = "other")]
    arguments: Vec<Spec>,
    /// With OTHER: a buffer that @NAME points to
    #[arg(long = "buffer", value_name = "NAME=SPEC", requires = "other", value_parser = parse_pair::<String, Spec>)]
    buffers: Vec<(String, Spec)>,
    /// With OTHER: a value among the arguments or in a buffer, as for `run`
    #[arg(long, value_name = "PLACE=SPEC", requires = "other", value_parser = parse_pair::<Destination, Spec>)]
    set: Vec<(Destination, Spec)>,
    /// With OTHER: dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", requires = "other", value_parser = parse_count::<u32>)]
    lds: Option<u32>,
    /// With OTHER: reads results as TYPE, and lets them differ by ERROR plus that share of the first
    #[arg(long, value_name = "TYPE:ERROR", requires = "other")]
    within: Option<Tolerance>,
}

impl Args {
    fn options(&self) -> Options {
        let (inputs, mut options) = (&self.inputs, Options::default());
        (options.groups, options.block, options.bytes, options.seed) =
            (inputs.groups, inputs.block, inputs.bytes, inputs.seed);
        (options.trials, options.input, options.threads) = (inputs.trials, inputs.input.clone(), inputs.threads);
        (options.shrink, options.stages, options.functions) = (true, self.stages, self.function.clone());
        options
    }
}

pub(crate) fn run(args: &Args) -> Outcome {
    let inputs: Vec<_> = [&args.file].into_iter().chain(&args.other).cloned().collect();
    files::check_outputs(&args.junit.iter().map(PathBuf::as_path).collect::<Vec<_>>(), &inputs)?;
    let (mut out, mut records) = (output::stdout(), Vec::new());
    let mut show = |mut judgement: Judgement| {
        judgement.record.diagnostics.iter().for_each(output::report);
        if args.format == Format::Text {
            output::verdict(&mut out, &judgement.record)?;
            let counts = format!(
                "{} launches compared, {} discarded for undefined behaviour",
                judgement.compared, judgement.discarded
            );
            let details = (judgement.compared + judgement.discarded > 0)
                .then_some(counts)
                .into_iter()
                .chain(judgement.blame.clone());
            details.into_iter().try_for_each(|line| writeln!(out, "{:<10} {}", "", printable(&line)))?;
        }
        judgement.record.diagnostics.extend(judgement.blame.map(|line| Diagnostic::new(Severity::Note, line)));
        records.push(judgement.record);
        Ok(())
    };
    match &args.other {
        Some(other) => show(compare(args, other)?)?,
        None => compile(args, &mut show)?,
    }
    if let Some(path) = &args.junit {
        Draft::new(path, |file| wavetank_report::write_junit(file, "verify", &records))?.commit()?;
    }
    match args.format {
        Format::Json => wavetank_report::write_json(&mut out, &records)?,
        Format::Text if records.len() > 1 => writeln!(out, "{}", summary(&records))?,
        Format::Text => {}
    }
    out.flush()?;
    Ok(if records.is_empty() { Status::NotJudged } else { Verdict::of(&records).into() })
}

fn summary(records: &[Record]) -> String {
    let count = |verdict: Verdict| {
        format!("{} {}", records.iter().filter(|record| record.verdict == verdict).count(), verdict.name())
    };
    [Verdict::Passed, Verdict::Failed, Verdict::NotJudged].map(count).join(", ")
}

fn compile(args: &Args, show: &mut dyn FnMut(Judgement) -> Result<(), Refusal>) -> Result<(), Refusal> {
    let (bytes, name) = (files::read(&args.file)?, args.file.display().to_string());
    if bytes.contains(&0) {
        let help = "for bitcode, run llvm-dis; to compare two code objects, name both";
        return Err(Diagnostic::error(format!("{name} is not IR or MIR in UTF-8, since it has NUL bytes"))
            .help(help)
            .into());
    }
    let text = String::from_utf8_lossy(&bytes);
    let is_mir =
        args.pass.is_some() || args.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mir"));
    if is_mir && args.stages {
        return Err(Diagnostic::error("--stages starts from IR").help("for MIR, name one pass with --pass").into());
    }
    let mut runs = Vec::new();
    if !args.run_lines {
        if args.mcpu.is_empty() {
            return Err(Diagnostic::error("no target is given")
                .help("name one, as in `--mcpu gfx942`, or add --run-lines")
                .into());
        }
        for &target in &args.mcpu {
            runs.push((args.compiler.llc(target)?, args.pass.clone(), String::new()));
        }
    }
    for (number, line) in verify::run_lines(&text).into_iter().filter(|_| args.run_lines) {
        match line {
            Ok(line) if args.mcpu.is_empty() || args.mcpu.contains(&line.target) => {
                let mut llc = args.compiler.llc(line.target)?;
                llc.flags.splice(..0, line.flags);
                runs.push((llc, args.pass.clone().or(line.pass), format!(" (RUN line {number})")));
            }
            Ok(_) => {}
            Err(why) => output::report(&Diagnostic::new(
                Severity::Warning,
                format!("{name}:{number}: this RUN line is left out: {why}"),
            )),
        }
    }
    if runs.is_empty() {
        output::report(&Diagnostic::error(format!("{name} has no RUN line that can be followed")));
    }
    for (llc, pass, suffix) in runs {
        let options = args.options();
        let judgements = if is_mir {
            verify::mir(&name, &text, &llc, pass.as_deref(), &options)?
        } else {
            verify::ir(&name, &text, &llc, &options)?
        };
        for mut judgement in judgements {
            judgement.record.name += &suffix;
            show(judgement)?;
        }
    }
    Ok(())
}

fn compare(args: &Args, other: &Path) -> Result<Judgement, Refusal> {
    if args.mcpu.len() > 1 || args.function.len() > 1 || args.compiler.llc.is_some() {
        return Err(Diagnostic::error("two files are compared as they are, on one kernel and one target")
            .help("to verify IR, name one file")
            .into());
    }
    let (inputs, mut setup) = (&args.inputs, Setup::default());
    (setup.kernel, setup.dynamic_lds) = (args.function.first().cloned(), inputs.lds.unwrap_or(0));
    (setup.groups, setup.block) = (inputs.groups.unwrap_or([1; 3]), inputs.block.unwrap_or([64, 1, 1]));
    (setup.buffers, setup.arguments, setup.set) =
        (inputs.buffers.clone(), inputs.arguments.clone(), inputs.set.clone());
    let target = args.mcpu.first().copied();
    let (programs, names) = (
        [read_program(&args.file, target)?, read_program(other, target)?],
        [&args.file, other].map(|path| path.display().to_string()),
    );
    let required = programs[0]
        .objects()
        .iter()
        .flat_map(|object| object.kernels())
        .filter(|kernel| setup.kernel.as_ref().is_none_or(|name| *name == kernel.name));
    setup.block = inputs
        .block
        .or(required.filter_map(|kernel| kernel.metadata.as_ref()?.required_block).next())
        .unwrap_or(setup.block);
    Ok(verify::pair([(&names[0], &programs[0]), (&names[1], &programs[1])], &setup, inputs.within, &args.options())?)
}
