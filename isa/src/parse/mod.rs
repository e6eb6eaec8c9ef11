//! Assembly text to an instruction.

mod cursor;
mod error;

pub(crate) use cursor::Cursor;
pub use error::ParseError;
pub(crate) use error::{Result, Span};

use crate::{Inst, Target};

impl Inst {
    /// Reads one line that names no symbols.
    pub fn parse(target: Target, text: &str) -> std::result::Result<Self, ParseError> {
        Err(ParseError { message: format!("not an instruction of {target}"), span: 0..text.len(), fix: None })
    }

    /// A valid instruction with plain, distinct registers for each operation, encoding and extension.
    pub fn samples(_target: Target) -> impl Iterator<Item = Self> {
        std::iter::empty()
    }
}
