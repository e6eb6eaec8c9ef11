//! Loads and executes AMDGPU kernels on a CPU.

mod finding;
mod float;
mod lower;
mod machine;
mod memory;
mod observer;
mod ops;
mod simd;

pub use finding::{Finding, Kind, Place};
pub use memory::{MapError, Memory, Region};
pub use simd::Simd;
