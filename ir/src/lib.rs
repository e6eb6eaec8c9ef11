//! Reads, interprets and generates LLVM IR and generic MIR. It shares no operation's code with the emulator.

mod builder;
mod code;
mod convention;
mod error;
mod eval;
pub mod generate;
mod generic;
mod inputs;
mod intrinsics;
#[doc(hidden)]
pub mod mir;
mod operations;
#[doc(hidden)]
pub mod oracle;
#[doc(hidden)]
pub mod properties;
pub mod reduce;
mod run;
mod search;
mod subject;
mod text;
mod trial;
mod types;
mod value;

pub use error::ReadError;
