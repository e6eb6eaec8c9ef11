//! The assembler suite finds the known faults of llvm-mc 22 by itself.

use std::process::Command;

#[test]
fn finds_a_crash_unreadable_text_and_a_dropped_literal() {
    let arguments = "conform --suite assembler --llvm-mc llvm-mc-22 --mcpu gfx950 --count 1500";
    let output = Command::new(env!("CARGO_BIN_EXE_wavetank")).args(arguments.split(' ')).output().unwrap();
    let verdicts = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1), "{verdicts}");
    for fault in ["crashes: disassembling", "prints text that does not assemble", "drops a literal"] {
        assert!(verdicts.contains(fault), "{verdicts}");
    }
}
