//! Binary floating point, with no knowledge of instructions and nothing left to the host.

mod format;
mod number;

pub(crate) use format::{Format, Overflow};
pub(crate) use number::{Exact, Number, Rounding};
