//! Binary floating point, with no knowledge of instructions and nothing left to the host.
//!
//! `Environment` is the one definition of each rounded operation, in integer arithmetic. `Float` has the host's own
//! operations, which give the same bits much faster wherever `Float::is_doubtful` does not say otherwise.

mod arithmetic;
pub(crate) mod elementary;
mod format;
mod host;
mod number;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use arithmetic::Environment;
pub(crate) use format::{Format, Overflow};
pub(crate) use host::{Float, Narrow};
pub(crate) use number::{Exact, Number, Rounding};
