//! Buffers, and the values that point to them.

use std::fmt;

use super::error::LaunchError;
use super::placement::MAX_BUFFER_BYTES;

/// Global memory that a kernel may read and write. Its address is a multiple of 256.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// Addresses and findings use it.
    pub name: String,
    pub bytes: Vec<u8>,
    /// Where it must lie: below 2^40, or from 2^45 to 2^47. If not given, it lies far from all else.
    pub address: Option<u64>,
}

impl Buffer {
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes, address: None }
    }

    /// Fails, where `vec!` would abort, if the host has no room. Pages cost nothing until they are written.
    pub fn zeroed(name: impl Into<String>, size: u64) -> Result<Self, LaunchError> {
        let name = name.into();
        let length = usize::try_from(size).ok().filter(|_| size <= MAX_BUFFER_BYTES);
        match length.map(bytemuck::allocation::try_zeroed_vec) {
            Some(Ok(bytes)) => Ok(Self::new(name, bytes)),
            _ => Err(LaunchError::new(format!("there is not enough memory for the {size} bytes of buffer `{name}`"))),
        }
    }
}

/// A place in a buffer, which may be its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub buffer: String,
    pub offset: u64,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}+{}", self.buffer, self.offset)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A scalar, a struct or a null pointer, in memory order.
    Bytes(Vec<u8>),
    Address(Address),
    /// The 32-bit address of this many more bytes of dynamic LDS, for an OpenCL `local` pointer.
    Lds(u32),
}

impl Value {
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Address(_) => 8,
            Self::Lds(_) => 4,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Bytes(bytes) => format!("a value of {} bytes", bytes.len()),
            Self::Address(_) => "an address of 8 bytes".to_owned(),
            Self::Lds(_) => "an LDS address of 4 bytes".to_owned(),
        }
    }
}

/// A place among a kernel's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slot {
    /// In bytes. It may lie inside an argument, such as a struct.
    Offset(u32),
    /// An argument's name in the metadata, or the kind of a hidden one, such as `hidden_global_offset_x`.
    Name(String),
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => write!(f, "offset {offset}"),
            Self::Name(name) => f.write_str(name),
        }
    }
}
