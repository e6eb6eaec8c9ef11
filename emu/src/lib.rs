//! Loads and executes AMDGPU kernels on a CPU.

mod check;
pub mod coverage;
pub mod device;
mod finding;
mod float;
mod jit;
mod lanes;
pub mod launch;
pub mod lint;
mod lower;
mod machine;
mod memory;
mod observer;
mod ops;
#[doc(hidden)]
pub mod properties;
mod rig;
mod simd;
#[doc(hidden)]
pub mod stepping;
#[cfg(test)]
mod testing;
mod trace;

pub use check::{Checks, UnknownCheck};
pub use finding::{Finding, Kind, Place};
pub use jit::Engine;
pub use lanes::Lanes;
pub use memory::{MapError, Memory, Region};
pub use simd::Simd;
