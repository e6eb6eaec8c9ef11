//! A folder to run the command in, and checks on what it printed.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const WAVETANK: &str = env!("CARGO_BIN_EXE_wavetank");

pub struct Folder(TempDir);

impl Folder {
    /// Holds `kernel.inc`, the frame of the project's own cases.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("kernel.inc", include_str!("../../../conformance/cases/kernel.inc"))
    }

    /// Also holds `k.s`, a kernel for gfx942 whose `body` starts on line 4.
    pub fn with_kernel(body: &str) -> Self {
        Self::new().with("k.s", format!(".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n{}", kernel(body)))
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    #[cfg(unix)]
    pub fn with_script(self, name: &str, body: &str) -> Self {
        let folder = self.with(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(folder.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `arguments` are split at spaces. On Linux, the command has 8 GB of address space.
    pub fn command(&self, arguments: &str) -> Command {
        let limit = if cfg!(target_os = "linux") { "ulimit -v 8000000 && " } else { "" };
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{limit}exec \"$@\""), "sh", WAVETANK]).args(arguments.split_whitespace());
        command.current_dir(&self.0);
        command
    }

    pub fn run(&self, arguments: &str) -> Ended {
        Ended::from(self.command(arguments).output().unwrap())
    }
}

/// A kernel named `test` with one pointer, in s[8:9]. v0 is the work-item's id, and v1 four times that.
pub fn kernel(body: &str) -> String {
    format!(".include \"kernel.inc\"\nbegin_kernel\n{body}\nend_kernel\n")
}

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self {
            status: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }
}

impl Ended {
    /// Checks that it ended with 0 and nothing on standard error, and gives its standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.status == Some(0) && self.stderr.is_empty(), "{self:#?}");
        self.stdout
    }

    /// Checks the exit status, and that standard error has each of `parts`.
    #[track_caller]
    pub fn exits(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "`{part}` is not in:\n{}", self.stderr);
        }
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
