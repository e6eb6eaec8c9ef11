//! Runs a HIP program on wavetank.
//!
//! The program loads a stub in place of `libamdhip64`. The stub passes each call over a socket in a private folder, and
//! this crate answers it. Each process that connects gets a device of its own. Each call is complete before the next
//! starts, which is one of the orders that streams allow.
#![cfg(target_os = "linux")]
#![doc(hidden)]

mod code;
mod copy;
mod device;
mod error;
mod exec;
mod image;
mod launch;
mod log;
mod memory;
mod process;
mod protocol;
mod runtime;
mod shared;
mod stream;

pub use exec::{Options, exec};
