//! `wavetank exec`: a HIP program, with wavetank in place of the GPU and its runtime.

use std::ffi::OsString;
use std::path::PathBuf;

use wavetank_conformance::data::parse_count;
use wavetank_isa::Target;

use crate::launch::SettingsArgs;

const STATUSES: &str = "\
The exit status is 1 after a finding, 2 if the program or its kernels cannot be loaded, and 3 if it used something
that is not provided or not modelled. Otherwise it is the program's own.";

#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub(crate) struct Args {
    /// The processor that the device has [default: the one that the program was built for]
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<Target>,
    /// The device's memory. Only what is written takes up the host's
    #[arg(long, value_name = "BYTES", default_value = "16GiB", value_parser = parse_count::<u64>)]
    memory: u64,
    /// Leaves out the reviewed findings that a file lists
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    /// A program that is linked against libamdhip64, or one that starts such programs, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARG"], num_args = 1..)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn run(_: &Args) -> crate::outcome::Outcome {
    Err(wavetank_report::Diagnostic::error("`exec` runs only on Linux").into())
}

#[cfg(target_os = "linux")]
pub(crate) use linux::run;

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{self, Command};

    use wavetank_emu::launch::Settings;
    use wavetank_hip::{Options, exec};
    use wavetank_isa::{Target, object};
    use wavetank_report::{Diagnostic, Severity, Suppressions, Verdict};

    use super::Args;
    use crate::outcome::{Outcome, Refusal};
    use crate::{files, output};

    const SIGSEGV: i32 = 11;

    pub(crate) fn run(args: &Args) -> Outcome {
        let program = Path::new(&args.command[0]);
        let suppressions = match &args.suppress {
            Some(path) => Suppressions::parse(path.display(), &files::read(path)?)?,
            None => Suppressions::default(),
        };
        let target = args.mcpu.map_or_else(|| only_target(program), Ok)?;
        let settings = args.settings.over(Settings::default());
        let mut command = Command::new(program);
        command.args(&args.command[1..]);
        let options = Options { target, settings, suppressions, memory: args.memory, report: output::report };
        let (status, record) = exec(command, options)?;
        if let Some(caveat) = record.caveat() {
            output::report(&Diagnostic::new(Severity::Note, caveat));
        }
        if status.code().is_none() {
            let ending = Diagnostic::new(Severity::Note, format!("{} ended with {status}", program.display()));
            let help = "the host can dereference pinned and managed pointers, but not those of hipMalloc";
            output::report(&if status.signal() == Some(SIGSEGV) { ending.help(help) } else { ending });
        }
        if record.verdict != Verdict::Passed {
            return Ok(record.verdict.into());
        }
        // As a shell reports a signal.
        process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }

    fn only_target(program: &Path) -> Result<Target, Refusal> {
        let targets = std::fs::read(program).ok().and_then(|bytes| object::targets_in(&bytes).ok()).unwrap_or_default();
        let problem = match &targets[..] {
            [only] => return Ok(*only),
            [] => "is not the path of a program with kernels".to_owned(),
            _ => {
                format!("holds code for {}", targets.iter().map(|target| target.name()).collect::<Vec<_>>().join(", "))
            }
        };
        Err(Diagnostic::error(format!("{} {problem}", program.display())).help("name the target with --mcpu").into())
    }
}
