//! Values and their types. A value in registers or memory is read only when its bits are needed.

use std::fmt;
use std::rc::Rc;

use wavetank_emu::stepping::{Location, Scalar, Span};

/// What a pointer's address counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Window {
    Flat,
    Lds,
    Private,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Pointee {
    Known(Rc<Type>),
    /// An entry of the debug information, and its name. It is followed only when needed, since types may form cycles.
    Entry(usize, Rc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// Empty for a base class, and for a struct or union without a name.
    pub name: String,
    pub bit: u64,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub name: String,
    pub bytes: u64,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// A pointer to it counts in bytes, and leads to a dword.
    Void,
    Scalar(Scalar),
    Pointer(Pointee, Window),
    Array(Rc<Type>, u64),
    Record(Rc<Record>),
}

impl Type {
    pub const INTEGER: Self = Self::Scalar(Scalar::Signed(64));
    pub const DWORD: Self = Self::Scalar(Scalar::Bits(32));

    pub fn pointer(self, window: Window) -> Self {
        Self::Pointer(Pointee::Known(Rc::new(self)), window)
    }

    /// As many elements as fit, or one alone.
    pub fn filling(element: Scalar, bits: u64) -> Self {
        match bits / u64::from(element.bits()) {
            1 => Self::Scalar(element),
            count => Self::Array(Rc::new(Self::Scalar(element)), count),
        }
    }

    /// Bits that have no type: one number if they fit one, or else dwords.
    pub fn raw(bits: u64) -> Self {
        let width = if bits <= 64 {
            bits as u32
        } else if bits.is_multiple_of(32) {
            32
        } else {
            8
        };
        Self::filling(Scalar::Bits(width.max(1)), bits)
    }

    pub fn bits(&self) -> u64 {
        match self {
            Self::Void => 8,
            Self::Scalar(scalar) => scalar.bits().into(),
            Self::Pointer(_, Window::Flat) => 64,
            Self::Pointer(..) => 32,
            Self::Array(element, count) => element.bits().saturating_mul(*count),
            Self::Record(record) => record.bytes.saturating_mul(8),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Pointer(Pointee::Known(to), _) => write!(f, "{to} *"),
            Self::Pointer(Pointee::Entry(_, name), _) => write!(f, "{name} *"),
            Self::Array(element, count) => write!(f, "{element} [{count}]"),
            Self::Record(record) => f.write_str(&record.name),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Bits(u64),
    /// In registers or memory.
    Stored(Location),
    /// None for a byte that the compiler has not kept.
    Bytes(Rc<[Option<u8>]>),
    /// With why.
    Unavailable(&'static str),
}

pub(crate) const OPTIMIZED_OUT: &str = "optimized out";

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub ty: Type,
    pub content: Content,
    /// Where it starts in the content. Less than 8 if that is stored.
    pub bit: u64,
}

impl Value {
    pub fn new(ty: Type, content: Content) -> Self {
        Self { ty, content, bit: 0 }
    }

    pub fn of_bits(ty: Type, bits: u64) -> Self {
        Self::new(ty, Content::Bits(bits))
    }

    pub fn integer(value: i64) -> Self {
        Self::of_bits(Type::INTEGER, value as u64)
    }

    pub fn of_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self::new(ty, Content::Bytes(bytes.iter().copied().map(Some).collect()))
    }

    /// What lies so many bits further on.
    pub fn part(&self, ty: Type, bits: i64) -> Self {
        let bit = (self.bit as i64).wrapping_add(bits);
        match self.content {
            Content::Stored(location) => {
                Self { ty, content: Content::Stored(location.after((bit >> 3) as u64)), bit: bit as u64 & 7 }
            }
            _ => Self { ty, content: self.content.clone(), bit: bit as u64 },
        }
    }

    /// The bytes that hold it, if it is stored.
    pub fn span(&self) -> Option<Span> {
        let Content::Stored(location) = self.content else { return None };
        Some(location.span(self.bit.saturating_add(self.ty.bits()).div_ceil(8)))
    }

    /// The elements of an array, or the members of a struct with their names.
    pub fn child(&self, index: u64) -> Option<(Option<&str>, Self)> {
        match &self.ty {
            Type::Array(element, count) if index < *count => {
                Some((None, self.part((**element).clone(), index.wrapping_mul(element.bits()) as i64)))
            }
            Type::Record(record) => {
                let member = record.members.get(usize::try_from(index).ok()?)?;
                Some((Some(&member.name), self.part(member.ty.clone(), member.bit as i64)))
            }
            _ => None,
        }
    }

    pub fn children(&self) -> u64 {
        match &self.ty {
            Type::Array(_, count) => *count,
            Type::Record(record) => record.members.len() as u64,
            _ => 0,
        }
    }
}

pub(crate) fn low_bits(bits: u64, width: u32) -> u64 {
    bits & u64::MAX.unbounded_shr(64 - width.min(64))
}

pub(crate) fn sign_extended(bits: u64, width: u32) -> i64 {
    let spare = 64 - width.clamp(1, 64);
    (bits << spare) as i64 >> spare
}
