//! `conform --suite assembler`, on an assembler with planted faults: wavetank's own, behind a script.

use crate::support::{Ended, Folder, WAVETANK};

/// `script` has the input in the file `$in`, and runs the sound assembler as `mc "$@"`.
fn judge(script: &str) -> Ended {
    let head = format!("in=input.$$\ncat > $in\nmc() {{ '{WAVETANK}' mc \"$@\" < $in; }}\n");
    let folder = Folder::new().with_script("tool", &(head + script));
    folder.run("conform --suite table --llvm-mc ./tool --mcpu gfx803")
}

#[test]
fn a_sound_assembler_passes() {
    assert_eq!(judge("mc \"$@\"").succeeds(), "passed     no disagreement on gfx803\n1 passed, 0 failed\n");
}

#[test]
fn a_crash_is_traced_to_its_line() {
    let ended = judge("grep -q '^s_sethalt' $in && kill -ABRT $$\nmc \"$@\"");
    ended.exits(1, &["error[mismatch]: tool crashes: assembling", "SIGABRT", "input: s_sethalt\n"]);
}

#[test]
fn text_that_does_not_assemble_is_one_finding() {
    let script = "case \"$*\" in *disassemble*) mc \"$@\" | sed 's/ds_add_/ds_plus_/';; *) mc \"$@\";; esac";
    let ended = judge(script).exits(1, &["tool prints text that does not assemble", "it reads `ds_plus_"]);
    assert!(ended.stderr.contains("of ds_add_f32, ds_add_rtn_f32"), "{}", ended.stderr);
}

#[test]
fn other_bytes_are_a_finding() {
    let ended = judge("mc \"$@\" | sed '/s_sleep/s/0x8e,0xbf/0x8f,0xbf/'");
    ended.exits(1, &["tool gives other bytes than wavetank: the mnemonic", "input: s_sleep 0"]);
}

#[test]
fn a_tool_that_cannot_be_judged_is_no_pass() {
    judge("echo 'unknown processor' >&2").exits(3, &["cannot be judged: unknown processor"]);
    Folder::new().run("conform --suite assembler --llvm-mc ./missing").exits(2, &["cannot run ./missing"]);
    Folder::new().run("conform --suite assembler").exits(2, &["--llvm-mc"]);
}
