//! Starts the program with the stub in place, and serves it until it ends.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;
use wavetank_emu::launch::Settings;
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Record, Suppressions};

use crate::log::Log;
use crate::protocol::{FOLDER_VARIABLE, SOCKET};
use crate::runtime;

const LIBRARIES: [(&str, &[u8]); 2] = [
    ("libamdhip64.so.7", include_bytes!(concat!(env!("OUT_DIR"), "/libamdhip64.so.7"))),
    ("libamdhip64.so.6", include_bytes!(concat!(env!("OUT_DIR"), "/libamdhip64.so.6"))),
];

pub struct Options {
    pub target: Target,
    pub settings: Settings,
    pub suppressions: Suppressions,
    /// How much each process may allocate on its device.
    pub memory: u64,
    /// Gets each finding and warning at once.
    pub report: fn(&Diagnostic),
}

/// Gives how the program ended, and the verdict on all that it did with the device. The signals that ask this process
/// to end go to the program.
pub fn exec(mut command: Command, options: Options) -> Result<(ExitStatus, Record), Diagnostic> {
    let cannot = |what: String| move |error| Diagnostic::error(format!("cannot {what}: {error}"));
    let name = command.get_program().display().to_string();
    let (folder, listener) = prepare().map_err(cannot(format!("make a folder in {}", env::temp_dir().display())))?;
    if folder.path().as_os_str().as_bytes().iter().any(|byte| b" :;".contains(byte)) {
        let error = Diagnostic::error(format!("the dynamic linker cannot load from {}", folder.path().display()));
        return Err(error.help("set TMPDIR to a folder with no space, colon or semicolon in its path"));
    }
    // Preloading wins over a program's RPATH, and the search path serves `dlopen`.
    let libraries = LIBRARIES.map(|(name, _)| folder.path().join(name).into_os_string());
    command.env("LD_PRELOAD", list(env::var_os("LD_PRELOAD").into_iter().chain(libraries)));
    command.env("LD_LIBRARY_PATH", list([folder.path().into()].into_iter().chain(env::var_os("LD_LIBRARY_PATH"))));
    // GCC's AddressSanitizer refuses to start behind any preloaded library.
    command
        .env("ASAN_OPTIONS", list(["verify_asan_link_order=0".into()].into_iter().chain(env::var_os("ASAN_OPTIONS"))));
    command.env(FOLDER_VARIABLE, folder.path());

    let log = Arc::new(Log::new(&name, options));
    let signals = catch_signals().map_err(cannot("catch signals".into()))?;
    let served = log.clone();
    thread::Builder::new().spawn(move || accept(&listener, &served)).map_err(cannot("start a thread".into()))?;
    let child = command.spawn().map_err(cannot(format!("run {name}")))?;
    let status = wait(child, signals).map_err(cannot(format!("wait for {name}")))?;
    Ok((status, log.record()))
}

fn prepare() -> io::Result<(TempDir, UnixListener)> {
    let mut builder = tempfile::Builder::new();
    let folder = builder.prefix("wavetank-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    LIBRARIES.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes))?;
    symlink(LIBRARIES[0].0, folder.path().join("libamdhip64.so"))?;
    // The folder's own path may be too long for a socket's address.
    let opened = File::open(folder.path())?;
    let listener = UnixListener::bind(Path::new(&format!("/proc/self/fd/{}", opened.as_raw_fd())).join(SOCKET))?;
    Ok((folder, listener))
}

fn list(items: impl Iterator<Item = OsString>) -> OsString {
    items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}

fn accept(listener: &UnixListener, log: &Arc<Log>) {
    for stream in listener.incoming().map_while(Result::ok) {
        let log = log.clone();
        // A process whose connection is dropped says so itself.
        let _ = thread::Builder::new().spawn(move || runtime::serve(stream, &log));
    }
}

/// One that is ignored, as under `nohup`, is left so, and then the program ignores it too.
fn catch_signals() -> io::Result<Signals> {
    let status = fs::read_to_string("/proc/self/status")?;
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_heeded = |signal: &i32| mask.unwrap_or(0) >> (signal - 1) & 1 == 0;
    Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(is_heeded).chain([SIGCHLD]))
}

fn wait(mut child: Child, mut signals: Signals) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD).filter_map(Signal::from_named_raw) {
            kill_process(Pid::from_child(&child), signal)?;
        }
    }
}
