//! What the documents show a command printing is what it prints.

use std::process::Command;

use crate::support::{Ended, WAVETANK};

/// Runs each `$ wavetank` or `$ cargo run --` line of the `console` blocks from the repository's root.
fn check(document: &str) {
    let blocks = document.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut checked = 0;
    for session in blocks.flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ ")) {
        let (line, shown) = session.split_once('\n').unwrap_or((session, ""));
        if let Some(arguments) = line.strip_prefix("wavetank ").or(line.strip_prefix("cargo run -- ")) {
            let output = Command::new(WAVETANK).args(arguments.split(' ')).current_dir("..").output().unwrap();
            let Ended { stdout, stderr, .. } = output.into();
            assert_eq!((stderr + &stdout).trim_end(), shown.trim_end(), "{line}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn readme() {
    check(include_str!("../../../README.md"));
}

#[test]
fn run_page() {
    check(include_str!("../../../docs/run.md"));
}

#[test]
fn checks_page() {
    check(include_str!("../../../docs/checks.md"));
}

#[test]
fn cases_page() {
    check(include_str!("../../../docs/cases.md"));
}

#[test]
fn ci_page() {
    check(include_str!("../../../docs/ci.md"));
}
