//! Runs other programs.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use wait4::Wait4;

use crate::Result;

/// A path inside the repository.
pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// A command from a program and its first arguments, split at spaces.
pub(crate) fn command(program: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments.split_whitespace()).current_dir(project(""));
    command
}

pub(crate) fn cargo(arguments: &str) -> Result {
    eprintln!("$ cargo {arguments}");
    run(&mut command(env!("CARGO"), arguments))
}

pub(crate) fn run(command: &mut Command) -> Result {
    let status = spawn(command)?.wait()?;
    check(command, status)
}

/// What a whole process took.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

pub(crate) fn measure(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let ended = spawn(command)?.wait4()?;
    let wall = start.elapsed();
    check(command, ended.status)?;
    Ok(Cost { wall, cpu: ended.rusage.utime + ended.rusage.stime, peak_bytes: ended.rusage.maxrss })
}

pub(crate) fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|error| format!("cannot start {}: {error}", command.get_program().display()).into())
}

fn check(command: &Command, status: ExitStatus) -> Result {
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
