//! An emulator and verification harness for the AMDGPU ISA.

mod asm;
mod campaign;
mod compiler;
mod conform;
mod coverage;
mod debug;
mod disasm;
mod exec;
mod files;
mod findings;
mod launch;
mod lint;
mod manual;
mod mc;
mod merge;
mod outcome;
mod output;
mod reduce;
mod run;
mod sched;
mod verify;

use std::process::ExitCode;

use clap::Parser;

use crate::outcome::Outcome;

const STATUSES: &str = "\
Exit status:
  0  ran, and nothing was found
  1  a finding, or a line or word was rejected
  2  bad usage or unreadable input
  3  not judged: something is not modelled";

/// Runs AMDGPU machine code on a CPU, and judges the tools that made it.
#[derive(Parser)]
#[command(name = "wavetank", version, after_help = STATUSES)]
enum Command {
    /// Runs a kernel
    Run(Box<run::Args>),
    /// Steps through a kernel, forwards and backwards
    Debug(Box<debug::Args>),
    /// Serves the Debug Adapter Protocol on standard input and output
    Dap,
    /// Assembles and disassembles with llvm-mc's flags
    Mc(mc::Args),
    /// Compares what llc makes of IR or MIR with what it means, or two builds of a kernel with each other
    Verify(Box<verify::Args>),
    /// Checks waits, hazards and registers on every path, without running anything
    Lint(lint::Args),
    /// Checks that a schedule breaks no dependence, and has the order that the kernel asked for
    Sched(Box<sched::Args>),
    /// Runs case files, and judges what they produce
    Conform(Box<conform::Args>),
    /// Generates kernels, and collects the bugs that an llc shows on them
    Campaign(Box<campaign::Args>),
    /// Makes an IR file smaller while it still shows a fault
    Reduce(Box<reduce::Args>),
    /// Joins the results of shards
    Merge(merge::Args),
    /// Assembles a file, and links it into a code object
    Asm(asm::Args),
    /// Shows a code object, a bundle or a host binary as text that assembles again
    Disasm(disasm::Args),
    /// Lists operations as exact, approximate or unsupported, with the evidence for each
    Coverage(coverage::Args),
    /// Runs a HIP program, with wavetank in place of the GPU and its runtime
    Exec(Box<exec::Args>),
    /// Prints completions for a shell
    Completions(manual::Shell),
    /// Prints the manual page, or writes one for each command
    Man(manual::Pages),
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run(args) => run::run(&args),
            Self::Debug(args) => debug::run(&args),
            Self::Dap => debug::serve(),
            Self::Mc(args) => mc::run(args),
            Self::Verify(args) => verify::run(&args),
            Self::Lint(args) => lint::run(&args),
            Self::Sched(args) => sched::run(&args),
            Self::Conform(args) => conform::run(&args),
            Self::Campaign(args) => campaign::run(&args),
            Self::Reduce(args) => reduce::run(&args),
            Self::Merge(args) => merge::run(&args),
            Self::Asm(args) => asm::run(args),
            Self::Disasm(args) => disasm::run(&args),
            Self::Coverage(args) => coverage::run(&args),
            Self::Exec(args) => exec::run(&args),
            Self::Completions(args) => manual::completions(&args),
            Self::Man(args) => manual::pages(&args),
        }
    }
}

fn main() -> ExitCode {
    outcome::exit_code(Command::parse_from(debug::with_gdb_options(std::env::args_os())).run())
}
