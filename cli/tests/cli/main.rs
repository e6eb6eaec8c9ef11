//! Runs the command as its users do.

mod bad_input;
mod cases;
mod coverage;
mod docs;
mod run;
mod support;
