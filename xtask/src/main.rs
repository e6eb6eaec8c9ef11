//! Development tasks for wavetank, run as `cargo xtask TASK`.

mod bench;
mod fidelity;
mod fuzz;
mod mutate;
mod shell;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::shell::cargo;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Development tasks for wavetank.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs every test, then rustfmt and clippy. Needs LLVM 22 and a C++ compiler
    Ci,
    /// Runs the tests that need LLVM: clang-22, ld.lld-22, LLVM 22's tools and llc-19
    TestLlvm,
    /// Lists how the instruction table differs from an llvm-mc's
    Audit {
        #[arg(long, default_value = "llvm-mc-22", value_name = "PATH")]
        llvm_mc: PathBuf,
        /// [default: one of each family]
        #[arg(long, value_name = "TARGET,...")]
        mcpu: Option<String>,
    },
    /// Measures a release build. Needs LLVM 22
    Bench(bench::Args),
    /// Runs fuzz targets, and reports their coverage. Needs cargo-fuzz, a C++ compiler and llc
    Fuzz(fuzz::Args),
    /// Writes the tables of docs/fidelity.md
    Fidelity,
    /// Weakens the waits of compiled code one at a time, and counts those that lint reports. Needs clang-22
    Mutate(mutate::Args),
}

fn test_llvm() -> Result {
    cargo("test --test llvm*")
}

fn audit(llvm_mc: &Path, mcpu: Option<String>) -> Result {
    let mut conform = shell::command(env!("CARGO"), "run --release --quiet -- conform --suite table --llvm-mc");
    shell::run(conform.arg(llvm_mc).args(mcpu.map(|targets| format!("--mcpu={targets}"))))
}

fn ci() -> Result {
    cargo("test")?;
    test_llvm()?;
    cargo("fmt --all --check")?;
    cargo("clippy --workspace --all-targets -- --deny warnings")?;
    // They have `test = false`, so that `cargo test` needs only Rust.
    cargo("clippy --workspace --test llvm* -- --deny warnings")
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Ci => ci(),
        Task::Audit { llvm_mc, mcpu } => audit(&llvm_mc, mcpu),
        Task::Fidelity => fidelity::run(),
        Task::TestLlvm => test_llvm(),
        Task::Bench(args) => bench::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Mutate(args) => mutate::mutate(&args),
    };
    result.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
