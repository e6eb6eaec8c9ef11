//! `wavetank reduce`: makes an IR file smaller while it still shows a fault.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wavetank_conformance::campaign::{Reduced, reduce_failure, reduce_while};
use wavetank_conformance::data::parse_count;
use wavetank_isa::{Family, Target};
use wavetank_report::{Diagnostic, Severity};

use crate::compiler::CompilerArgs;
use crate::conform::parse_seconds;
use crate::outcome::{Outcome, Status};
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// LLVM IR as text, or - for standard input
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,
    /// Where the result goes [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The target. With --test it says only which wave size the IR must stay well defined for [default: gfx942]
    #[arg(long, value_name = "TARGET", required_unless_present = "test")]
    mcpu: Option<Target>,
    /// In place of --llc: a program that gets a candidate's path last, and exits with 0 if it is still of interest
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["llc", "llc_flags", "seed"])]
    test: Option<PathBuf>,
    /// An argument for that program
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "test")]
    test_arg: Vec<String>,
    /// How long one run of that program may take
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "60", requires = "test")]
    test_timeout: Duration,
    /// Stops after this long, with the smallest so far
    #[arg(long, value_name = "N", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Chooses the inputs, as for `verify`
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>, default_value = "0")]
    seed: u64,
    #[command(flatten)]
    compiler: CompilerArgs,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let name = args.file.display().to_string();
    let not_text = |_| Diagnostic::error(format!("{name} is not UTF-8 text")).help("llvm-dis turns bitcode into text");
    let text = String::from_utf8(files::read(&args.file)?).map_err(not_text)?;
    files::check_outputs(&Vec::from_iter(args.output.as_deref()), std::slice::from_ref(&args.file))?;
    let target = args.mcpu.unwrap_or(Family::Gfx942.target());
    let Reduced { text, instructions: [before, after], is_well_defined, .. } = match &args.test {
        Some(program) => {
            let mut holds = |text: &str| args.is_of_interest(program, text);
            if !holds(&text)? {
                let error = Diagnostic::error(format!("{} does not accept {name} itself", program.display()));
                return Err(error.help("it must exit with 0 on a file that shows the fault").into());
            }
            reduce_while(&text, target, args.seconds, &mut holds)?
        }
        None => {
            let (reduced, record) = reduce_failure(&name, &text, &args.compiler.llc(target)?, args.seed, args.seconds)?;
            record.diagnostics.iter().for_each(output::report);
            reduced
        }
    };
    match &args.output {
        Some(path) => files::write(path, text.as_bytes())?,
        None => {
            let mut out = output::stdout();
            out.write_all(text.as_bytes())?;
            out.flush()?;
        }
    }
    if !is_well_defined {
        let warning = format!("{name} could not be shown to be well defined, so the result may not be either");
        output::report(&Diagnostic::new(Severity::Warning, warning));
    }
    output::report(&Diagnostic::new(Severity::Note, format!("{after} of {before} instructions are left")));
    Ok(Status::Clean)
}

impl Args {
    fn is_of_interest(&self, program: &Path, text: &str) -> Result<bool, Diagnostic> {
        let attempt = || -> std::io::Result<bool> {
            let mut candidate = tempfile::Builder::new().prefix("candidate").suffix(".ll").tempfile()?;
            candidate.write_all(text.as_bytes())?;
            let mut command = Command::new(program);
            command.args(&self.test_arg).arg(candidate.path()).stdin(Stdio::null());
            let (mut child, start) = (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, Instant::now());
            while start.elapsed() < self.test_timeout {
                if let Some(status) = child.try_wait()? {
                    return Ok(status.success());
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            child.kill().and_then(|()| child.wait()).map(|_| false)
        };
        attempt().map_err(|error| Diagnostic::error(format!("cannot run {}: {error}", program.display())))
    }
}
