//! Runs the command as its users do.

mod assembler;
mod bad_input;
mod cases;
mod checks;
mod ci;
mod coverage;
mod docs;
#[cfg(unix)]
mod other_assembler;
mod pair;
mod run;
mod support;
