//! Reads, interprets and generates LLVM IR and generic MIR. It shares no operation's code with the emulator.

mod error;
pub mod generate;
#[doc(hidden)]
pub mod mir;
pub mod reduce;

pub use error::ReadError;
