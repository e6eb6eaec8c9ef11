//! What the IR says about one scalar: the set of values that compiled code may give for it.
//!
//! A set may be too large, which can hide a bug. It is never too small, which would raise a false alarm.

mod floats;
mod format;
mod int;

use std::sync::Arc;

pub(crate) use floats::{Floats, Nans};
pub(crate) use format::{Format, Rounding, whole_part};
pub(crate) use int::Int;

use crate::types::Leaf;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// The bits, as an unsigned number.
    Exact(Int),
    Poison,
    Partial(Arc<Bits>),
    Floats(Arc<Floats>),
    /// A pointer whose bits the compiler or the loader chooses.
    Address(Object, i64),
}

/// Something in memory that has no known address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    /// An index into the module's globals.
    Global(u32),
    /// Numbered in the order of allocation.
    Stack(u32),
    /// A work-item's scratch, seen through a flat pointer.
    Private,
    Kernarg,
    Packet,
    /// Beyond the end of a buffer: it reads as zero, and keeps nothing.
    Nowhere,
    /// Registers are loaded and stored as memory is, at four bytes each.
    Sgprs,
    Vgprs,
    Agprs,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bits {
    /// Zero where free.
    pub known: Int,
    pub free: Int,
}

impl Bits {
    /// What two unsigned numbers, and all between them, have in common.
    pub fn between(a: &Int, b: &Int) -> Self {
        let free = Int::mask((a ^ b).bit_length());
        Self { known: a & !&free, free }
    }

    #[must_use]
    pub fn join(&self, other: &Self) -> Self {
        let free = &self.free | &other.free | (&self.known ^ &other.known);
        Self { known: &self.known & !&free, free }
    }

    pub fn most(&self) -> Int {
        &self.known | &self.free
    }

    /// For operations that only move or copy bits.
    #[must_use]
    pub fn map(&self, moved: impl Fn(&Int) -> Int) -> Self {
        Self { known: moved(&self.known), free: moved(&self.free) }
    }
}

impl From<Bits> for Value {
    fn from(Bits { known, free }: Bits) -> Self {
        if free.is_zero() { Self::Exact(known) } else { Self::Partial(Arc::new(Bits { known: known & !&free, free })) }
    }
}

impl From<Floats> for Value {
    fn from(set: Floats) -> Self {
        set.single().map_or_else(|| Self::Floats(Arc::new(set)), |x| Self::of(set.format.encode(x)))
    }
}

impl Value {
    pub fn of(bits: impl Into<Int>) -> Self {
        Self::Exact(bits.into())
    }

    /// Any bits: `undef`.
    pub fn any(width: u32) -> Self {
        Bits { known: Int::ZERO, free: Int::mask(width) }.into()
    }

    #[inline]
    pub fn exact(&self) -> Option<&Int> {
        match self {
            Self::Exact(bits) => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn is_poison(&self) -> bool {
        matches!(self, Self::Poison)
    }

    pub fn bits(&self, width: u32) -> Bits {
        match self {
            Self::Exact(bits) => Bits { known: bits.clone(), free: Int::ZERO },
            Self::Partial(bits) => Bits::clone(bits),
            Self::Floats(set) => set.bits(),
            Self::Poison | Self::Address(..) => Bits { known: Int::ZERO, free: Int::mask(width) },
        }
    }

    pub fn floats(&self, format: Format) -> Floats {
        match self {
            Self::Floats(set) if set.format == format => **set,
            _ => {
                let bits = self.bits(format.width());
                Floats::of_bits(format, bits.known.low(), bits.free.low())
            }
        }
    }

    /// One or the other.
    #[must_use]
    pub fn join(&self, other: &Self, leaf: Leaf) -> Self {
        match leaf {
            _ if self == other => self.clone(),
            _ if self.is_poison() || other.is_poison() => Self::Poison,
            Leaf::Float(format) => self.floats(format).join(other.floats(format)).into(),
            _ => self.bits(leaf.width()).join(&other.bits(leaf.width())).into(),
        }
    }

    /// Some of the bits of a value of `whole` bits.
    #[must_use]
    pub fn field(&self, whole: u32, from: u32, width: u32) -> Self {
        match self {
            _ if width == whole => self.clone(),
            Self::Exact(bits) => Self::Exact(bits.field(from, width)),
            Self::Poison => Self::Poison,
            _ => self.bits(whole).map(|bits| bits.field(from, width)).into(),
        }
    }

    /// Joins values end to end, the lowest first. Each comes with its width.
    pub fn concatenate(parts: impl IntoIterator<Item = (Self, u32)>) -> Self {
        let (mut known, mut free, mut at) = (Int::ZERO, Int::ZERO, 0);
        for (part, width) in parts {
            if part.is_poison() {
                return Self::Poison;
            }
            let bits = part.bits(width);
            (known, free, at) = (known | bits.known << at, free | bits.free << at, at + width);
        }
        Bits { known, free }.into()
    }

    pub fn admits(&self, bits: &Int) -> bool {
        match self {
            Self::Exact(exact) => exact == bits,
            Self::Partial(partial) => bits & !&partial.free == partial.known,
            Self::Floats(set) => set.admits(bits.wrap(set.format.width()).low()),
            Self::Poison | Self::Address(..) => true,
        }
    }

    /// Whether some bits would be wrong.
    pub fn constrains(&self, width: u32) -> bool {
        match self {
            Self::Floats(set) => **set != Floats::all(set.format),
            _ => self.bits(width).free != Int::mask(width),
        }
    }

    /// For a report, as in `0x3f800000 (1.0)`.
    pub fn describe(&self, leaf: Leaf) -> String {
        let hex = |bits: &Int| format!("0x{bits:0digits$x}", digits = leaf.width().div_ceil(4) as usize);
        let number =
            |format, x: f64| if format == Format::Double { format!("{x:?}") } else { format!("{:?}", x as f32) };
        let float = |format: Format, x| format!("{} ({})", hex(&format.encode(x).into()), number(format, x));
        match (self, leaf) {
            (Self::Exact(bits), Leaf::Float(format)) => {
                format!("{} ({})", hex(bits), number(format, format.decode(bits.low())))
            }
            (Self::Exact(bits), Leaf::Int(width @ 2..)) => format!("{} ({})", hex(bits), bits.signed(width)),
            (Self::Exact(bits), _) => hex(bits),
            (Self::Partial(bits), _) => format!("{} apart from the bits {}", hex(&bits.known), hex(&bits.free)),
            (Self::Floats(set), _) => {
                let numbers = set.numbers.map(|(least, most)| match least.total_cmp(&most).is_eq() {
                    true => float(set.format, least),
                    false => format!("from {} to {}", float(set.format, least), float(set.format, most)),
                });
                let nans = [None, Some("a quiet NaN"), Some("a NaN")][set.nans as usize].map(str::to_owned);
                numbers.into_iter().chain(nans).collect::<Vec<_>>().join(" or ")
            }
            (Self::Poison | Self::Address(..), _) => "any value".to_owned(),
        }
    }
}
