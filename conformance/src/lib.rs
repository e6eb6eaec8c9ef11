//! Judges kernels against case files, and other tools against wavetank.

pub mod assembler;
mod case;
pub mod data;
pub mod llc;
mod process;
#[doc(hidden)]
pub mod properties;
pub mod schedule;
mod setup;
mod suite;

pub use case::Case;
pub use setup::{Destination, Prepared, Setup, read_program, three_axes};
pub use suite::{Shard, find_cases, is_case};
