//! A step debugger for AMDGPU kernels that can go backwards and say why.
//!
//! One [`Debugger`] serves three front ends: gdb's commands, a terminal view and the Debug Adapter Protocol. Only the
//! `wavetank` command uses this crate, and its interface may change with any release.
#![doc(hidden)]

mod breakpoints;
mod console;
pub mod dap;
mod debugger;
mod error;
mod expr;
mod format;
mod frames;
mod inventory;
mod matrix;
mod motion;
mod place;
pub mod prompt;
mod reverse;
mod sentry;
mod subject;
mod symbols;
pub mod tui;
mod value;
mod why;

pub use console::{Console, Reply, Stream};
pub use debugger::Debugger;
pub use subject::{Judge, Judgement, Subject, WrongElement};
