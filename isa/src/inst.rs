//! An instruction, as every reader of the table sees it.

use std::fmt;
use std::ops::Range;

use crate::{Access, Encoding, Extension, Modifier, Operand, Role, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("the instruction needs {needed} bytes, but only {available} are left")]
    Truncated { needed: usize, available: usize },
    #[error("{word:#010x} is not an instruction of {target}")]
    Unknown { word: u32, target: Target },
}

/// Why a line is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ParseError {
    pub message: String,
    /// Bytes of the text that was parsed.
    pub span: Range<usize>,
    /// What to write in its place.
    pub fix: Option<String>,
}

/// A kind of instruction, as in LLVM's TSFlags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    Salu,
    Valu,
    Trans,
    Dot,
    Mfma,
    Wmma,
    Swmmac,
    Load,
    Store,
    Atomic,
    Branch,
}

/// What counts an instruction while it is in flight. Before gfx12, `Load`, `Sample` and `Bvh` are vmcnt, `Store` is
/// vscnt (vmcnt before gfx10), and `Ds` and `Km` are lgkmcnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Exp,
    Async,
    Tensor,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {}

/// One instruction of one target. `Display` gives LLVM's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    target: Target,
    form: &'static Form,
}

impl Inst {
    /// Reads the instruction at the start of `bytes` as hardware does: unused bits are ignored, and the assembler's
    /// rules are not applied.
    pub fn decode(target: Target, bytes: &[u8]) -> Result<Self, DecodeError> {
        match bytes.first_chunk() {
            Some(&word) => Err(DecodeError::Unknown { word: u32::from_le_bytes(word), target }),
            None => Err(DecodeError::Truncated { needed: 4, available: bytes.len() }),
        }
    }

    /// Reads one line that names no symbols.
    pub fn parse(target: Target, text: &str) -> Result<Self, ParseError> {
        Err(ParseError { message: format!("not an instruction of {target}"), span: 0..text.len(), fix: None })
    }

    /// A valid instruction with plain, distinct registers for each operation, encoding and extension.
    pub fn samples(_target: Target) -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    /// Appends the instruction's bytes: for a decoded one, those that it came from.
    pub fn encode(&self, _out: &mut Vec<u8>) {
        match *self.form {}
    }

    /// Whether assembling the instruction's text gives the same bytes.
    pub fn is_canonical(&self) -> bool {
        match *self.form {}
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        match *self.form {}
    }

    /// The target's spelling, without `_e32` or another such suffix.
    pub fn mnemonic(&self) -> &'static str {
        match *self.form {}
    }

    /// One name for the operation on all targets and in all encodings: its mnemonic in the newest family that has it.
    pub fn operation(&self) -> &'static str {
        match *self.form {}
    }

    pub fn encoding(&self) -> Encoding {
        match *self.form {}
    }

    pub fn extension(&self) -> Option<Extension> {
        match *self.form {}
    }

    pub fn is(&self, _class: Class) -> bool {
        match *self.form {}
    }

    /// The counters that the instruction raises until it completes.
    pub fn counters(&self) -> impl Iterator<Item = Counter> {
        std::iter::empty()
    }

    pub fn operand(&self, _role: Role) -> Option<Operand> {
        match *self.form {}
    }

    /// Every operand, implicit ones included.
    pub fn accesses(&self) -> impl Iterator<Item = Access> {
        std::iter::empty()
    }

    /// 0 where the instruction has no such field.
    pub fn modifier(&self, _modifier: Modifier) -> i64 {
        match *self.form {}
    }

    /// Whether the instruction has such a field, whatever its value.
    pub fn has_modifier(&self, _modifier: Modifier) -> bool {
        match *self.form {}
    }

    /// The X and Y instructions of a VOPD or VOPD3 pair. Each has the pair's size.
    pub fn halves(&self) -> Option<[Self; 2]> {
        match *self.form {}
    }

    /// The instruction as it runs after `s_set_vgpr_msb imm`, so that its operands are v0 to v1023.
    pub fn with_banks(&self, _imm: u8) -> Self {
        match *self.form {}
    }
}

impl fmt::Display for Inst {
    fn fmt(&self, _f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.form {}
    }
}
