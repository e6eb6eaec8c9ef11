//! Starts LLVM's tools, and says how they ended.

use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

pub(crate) fn llvm_tool(program: &Path) -> Command {
    let mut command = Command::new(program);
    // A symbolised stack trace takes far longer than the run.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1").env("LLVM_DISABLE_CRASH_REPORT", "1");
    command
}

/// None if the child had to be killed.
pub(crate) fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

/// A predicate, such as "ends with signal: 11 (SIGSEGV) in SelectionDAG::Combine".
pub(crate) fn describe_crash(status: ExitStatus, errors: &str) -> String {
    let site = crash_site(errors).map(|site| format!(" in {site}")).unwrap_or_default();
    format!("ends with {}{site}", status.to_string().replace(" (core dumped)", ""))
}

/// The function of the input that a stack dump names.
pub(crate) fn crashed_function(errors: &str) -> Option<&str> {
    errors.lines().rev().find_map(|line| line.split_once("' on function '@")?.1.strip_suffix('\''))
}

/// The assertion that failed, or else the innermost function that LLVM's stack dump names.
fn crash_site(errors: &str) -> Option<&str> {
    let is_fatal = |line: &&str| ["Assertion `", "LLVM ERROR", "UNREACHABLE"].iter().any(|mark| line.contains(mark));
    let frames = errors.lines().skip_while(|line| !line.starts_with("Stack dump without"));
    let mut functions = frames.filter_map(|frame| frame.split_once(" llvm::")?.1.split('(').next());
    errors.lines().find(is_fatal).or_else(|| functions.find(|name| !name.starts_with("sys::")))
}
