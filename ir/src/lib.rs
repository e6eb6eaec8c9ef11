//! Reads, interprets and generates LLVM IR and generic MIR. It shares no operation's code with the emulator.

mod error;
#[doc(hidden)]
pub mod mir;

pub use error::ReadError;
