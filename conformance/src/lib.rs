//! Judges kernels against case files, and other tools against wavetank.

pub mod assembler;
pub mod campaign;
mod case;
pub mod data;
pub mod legalizer;
pub mod llc;
mod parallel;
mod process;
#[doc(hidden)]
pub mod properties;
mod setup;
pub mod suite;
pub mod verify;

pub use case::Case;
pub use setup::{Destination, Prepared, Setup, read_program, three_axes};
pub use suite::{Shard, find_cases, is_case};
