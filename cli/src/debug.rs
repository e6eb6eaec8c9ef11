//! `wavetank debug` and `wavetank dap`.

mod judge;

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use clap::Parser;
use wavetank_conformance::{Case, is_case, read_program};
use wavetank_debug::{Console, Debugger, Reply, Subject, dap, prompt, tui};
use wavetank_emu::launch::Settings;
use wavetank_report::{Diagnostic, Diagnostics, Suppressions, Verdict};

use self::judge::Outputs;
use crate::launch::SPECS;
use crate::outcome::{Outcome, Refusal, Status};
use crate::run::Kernel;
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = SPECS)]
pub(crate) struct Args {
    /// Runs a command first. It may be written -ex, as in gdb
    #[arg(long = "eval-command", visible_alias = "ex", value_name = "COMMAND", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// Runs the commands of a file, before those of -ex, up to the first that fails
    #[arg(short = 'x', long = "command", value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Ends after those commands
    #[arg(long, conflicts_with = "tui")]
    batch: bool,
    /// Shows code, waves, EXEC and registers above the prompt
    #[arg(long)]
    tui: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

/// What `launch` takes too.
#[derive(Parser)]
#[command(name = "launch", no_binary_name = true, disable_help_flag = true)]
struct SubjectArgs {
    /// Leaves out the reviewed findings that a file lists
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    #[command(flatten)]
    kernel: Kernel,
}

/// The command line, with gdb's long options of one dash given two.
pub(crate) fn with_gdb_options(arguments: impl Iterator<Item = std::ffi::OsString>) -> Vec<std::ffi::OsString> {
    let mut arguments: Vec<_> = arguments.collect();
    if arguments.get(1).is_some_and(|command| command == "debug") {
        for argument in &mut arguments[2..] {
            let name = argument.to_str().and_then(|text| text.split('=').next());
            if matches!(name, Some("-ex" | "-batch" | "-tui" | "-eval-command" | "-command")) {
                *argument = format!("-{}", argument.display()).into();
            }
        }
    }
    arguments
}

pub(crate) fn run(args: &Args) -> Outcome {
    if args.tui && !tui::is_available() {
        return Err(Diagnostic::error("--tui needs a terminal").help("for a script, use --batch and -ex").into());
    }
    let read = |path: &PathBuf| files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).replace('\r', "\n"));
    let scripts = args.scripts.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    match open(&args.subject, |debugger| session(args, &scripts, Console::new(debugger)))? {
        Ok(status) => Ok(status?),
        Err((diagnostic, verdict)) => {
            output::report(&diagnostic);
            Ok(verdict.into())
        }
    }
}

fn session(args: &Args, scripts: &[String], mut console: Console<'_>) -> io::Result<Status> {
    prompt::catch_interrupts(&console)?;
    let (mut replies, mut has_failed) = (Vec::new(), false);
    let mut show = |reply: Reply| {
        if !args.tui {
            return prompt::show(&reply);
        }
        replies.push(reply);
        Ok(())
    };
    show(console.greet())?;
    let commands = args.commands.iter().map(|command| vec![command.as_str()]);
    for lines in scripts.iter().map(|script| script.lines().collect()).chain(commands) {
        for line in lines {
            if console.has_quit() {
                break;
            }
            let reply = console.execute(line);
            has_failed = reply.has_failed;
            show(reply)?;
            if has_failed {
                break;
            }
        }
    }
    match (args.batch, args.tui) {
        (true, _) => Ok(if has_failed { Status::BadInput } else { console.verdict().into() }),
        (_, true) => tui::run(console, &replies).map(|()| Status::Clean),
        _ => prompt::interact(console).map(|()| Status::Clean),
    }
}

/// The inner error is why a launch that was read cannot start.
fn open<T>(
    args: &SubjectArgs,
    session: impl FnOnce(Debugger<'_>) -> T,
) -> Result<Result<T, (Diagnostic, Verdict)>, Refusal> {
    let kernel = &args.kernel;
    let case = is_case(&kernel.code).then(|| kernel.case(true)).transpose()?;
    let (program, setup, settings, mut inputs) = match &case {
        Some((case, targets)) => (
            case.program(targets[0])?,
            case.setup().clone(),
            case.settings(Settings::default()),
            case.files(targets[0]),
        ),
        None => {
            let (program, setup) = (read_program(&kernel.code, kernel.mcpu)?, kernel.launch.setup()?);
            let inputs = setup.files().chain([kernel.code.as_path()]).map(Path::to_owned).collect();
            (program, setup, Settings::default(), inputs)
        }
    };
    inputs.extend(args.suppress.clone());
    let read = |path: &PathBuf| Ok::<_, Refusal>(Suppressions::parse(path.display(), &files::read(path)?)?);
    let suppressions = args.suppress.as_ref().map(read).transpose()?.unwrap_or_default();
    let prepared = kernel.prepare(&program, &setup, settings, &inputs)?;
    let case: Option<&Case> = case.as_ref().map(|(case, _)| case);
    let (mut judge, launch, elements) = Outputs::split(kernel, case, prepared);
    Ok(Subject { launch, elements, suppressions, judge: &mut judge }.debug(session))
}

pub(crate) fn serve() -> Outcome {
    let mut launcher = |launch: dap::Launch, session: &mut dyn FnMut(Debugger<'_>)| {
        if let Some(folder) = &launch.folder {
            std::env::set_current_dir(folder).map_err(|error| format!("cannot enter {}: {error}", folder.display()))?;
        }
        let args = SubjectArgs::try_parse_from(&launch.arguments).map_err(|error| error.to_string())?;
        let opened = open(&args, session).map_err(|Refusal(why)| Diagnostics(why));
        let why = match opened {
            Ok(Ok(())) => return Ok(()),
            Ok(Err((diagnostic, _))) => vec![diagnostic],
            Err(Diagnostics(why)) => why,
        };
        Err(why.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    };
    let served = dap::serve(Box::new(BufReader::new(io::stdin())), Box::new(output::stdout()), &mut launcher);
    served.map(|()| Status::Clean).map_err(|error| Diagnostic::error(error).into())
}
