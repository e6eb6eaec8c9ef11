//! Completions and manual pages cover every command, and `exec` needs nothing beside the binary.

use std::process::Command;

fn output(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_wavetank")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn each_shell_completes_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let (status, script) = output(&["completions", shell]);
        assert!(status == Some(0) && script.contains("disasm") && script.contains("max-steps"), "{shell}");
    }
}

#[test]
fn there_is_a_page_for_the_whole_and_for_each_command() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(output(&["man", "--out", folder.path().to_str().unwrap()]).0, Some(0));
    let page = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(page("wavetank.1"), output(&["man"]).1);
    assert!(page("wavetank.1").contains(r"wavetank\-exec(1)") && page("wavetank-run.1").contains("zeros:BYTES"));
}

#[test]
#[cfg(target_os = "linux")]
fn exec_preloads_both_libraries_and_passes_on_the_status() {
    let (status, maps) = output(&["exec", "--mcpu", "gfx942", "sh", "-c", "cat /proc/self/maps; exit 7"]);
    assert!(status == Some(7) && maps.contains("libamdhip64.so.6") && maps.contains("libamdhip64.so.7"), "{maps}");
}
