//! Runs the command as its users do.

mod assembler;
mod bad_input;
mod cases;
mod checks;
mod coverage;
mod debug;
mod docs;
#[cfg(unix)]
mod other_assembler;
mod run;
mod support;
