//! Operations on scalars that depend on nothing else.

mod amdgpu;
mod approximate;
mod convert;
mod float;
mod integer;
mod uncertain;

use std::cell::Cell;
use std::sync::Arc;

pub(crate) use amdgpu::TargetOp;
pub(crate) use approximate::Elementary;
pub(crate) use convert::{OutOfRange, class_mask};
pub(crate) use float::{FloatOp, ToWhole};
pub(crate) use integer::{IntOp, Overflow, Relation};

use crate::types::Leaf;
use crate::value::{Floats, Format, Int, Rounding, Value};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        /// Zero is poison to a count of bits, and the least number to `abs`.
        const EDGE_IS_POISON = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        const REASSOC = 1 << 15;
        const FAST = 0x7f << 9;
        /// The error that `!fpmath` allows, in halves of an ulp.
        const ACCURACY = 0xffff << 16;
    }
}

impl Flags {
    /// By its spelling in IR or MIR.
    pub fn named(word: &str) -> Option<Self> {
        const WORDS: [&str; 16] = [
            "nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "", "nnan", "ninf", "nsz",
            "arcp", "contract", "afn", "reassoc",
        ];
        let single = WORDS.iter().position(|known| *known == word).map(|bit| Self::from_bits_retain(1 << bit));
        single.or((word == "fast").then_some(Self::FAST))
    }

    pub fn of_accuracy(ulps: f64) -> Self {
        Self::from_bits_retain(u32::from((2.0 * ulps).ceil() as u16) << 16)
    }

    fn ulps(self) -> f64 {
        match self.bits() >> 16 {
            0xffff => f64::INFINITY,
            halves => f64::from(halves) / 2.0,
        }
    }
}

/// What a function may do with denormals: in f32, and in the other formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Denormals {
    pub single: Flush,
    pub others: Flush,
}

impl Denormals {
    /// For a function that runs in its caller's mode.
    pub fn or(self, other: Self) -> Self {
        let either = |a, b| if a == b { a } else { Flush::Perhaps };
        Self { single: either(self.single, other.single), others: either(self.others, other.others) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flush {
    #[default]
    Never,
    /// The mode is not known, or differs between inputs and results.
    Perhaps,
    /// Any operation may flush, and `canonicalize` must.
    KeepingSign,
    ToPositive,
}

#[derive(Clone, Debug)]
pub(crate) enum Pure {
    Freeze,
    Select,
    Restrict(Arc<Restriction>),
    Int(IntOp),
    Float(FloatOp),
    Elementary(Elementary),
    Target(TargetOp),
    /// The relations for which it is true: equal, greater, less and unordered, from bit 0.
    CompareFloats(u8),
    /// A float, and a mask of classes.
    IsClass,
    IntToFloat {
        signed: bool,
    },
    FloatToInt {
        signed: bool,
        out_of_range: OutOfRange,
    },
    FloatToFloat(Rounding),
    /// The exponent of `frexp`.
    Exponent,
}

/// A promise about a value, which is poison if it is broken.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Restriction {
    /// Each is half open, and may wrap.
    Ranges(Vec<(Int, Int)>),
    NotOfClass(u32),
    Aligned(u64),
}

impl Restriction {
    /// Whether every member of the set keeps it.
    pub fn holds(&self, value: &Value, leaf: Leaf) -> bool {
        let width = leaf.width();
        match (self, leaf) {
            (Self::NotOfClass(classes), Leaf::Float(format)) => convert::classes(value, format) & classes == 0,
            (Self::NotOfClass(_), _) => true,
            _ if matches!(value, Value::Address(..)) => true,
            (Self::Aligned(alignment), _) => value.bits(width).most().low() & alignment.wrapping_sub(1) == 0,
            (Self::Ranges(ranges), _) => {
                let bits = value.bits(width);
                ranges.iter().any(|(from, to)| {
                    let (least, most) = ((&bits.known - from).wrap(width), (bits.most() - from).wrap(width));
                    least <= most && most < (to - from).wrap(width)
                })
            }
        }
    }
}

/// Why the operation has, or may have, undefined behaviour.
pub(crate) type Undefined = &'static str;

pub(crate) const MAX_OPERANDS: usize = 4;

pub(crate) struct Context<'a> {
    pub flags: Flags,
    pub denormals: Denormals,
    pub operands: [Leaf; MAX_OPERANDS],
    pub result: Leaf,
    /// Gives the plain IEEE result, where the IR would allow others too.
    pub is_nominal: bool,
    /// Set when a result is "any value" because nothing better is known.
    pub gave_up: &'a Cell<bool>,
}

impl Context<'_> {
    fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    fn give_up(&self) -> Value {
        self.gave_up.set(true);
        Value::any(self.result.width())
    }

    fn flush(&self, format: Format) -> Flush {
        match format {
            Format::Single => self.denormals.single,
            // It is computed in f32.
            Format::BFloat if self.denormals != Denormals::default() => Flush::Perhaps,
            _ => self.denormals.others,
        }
    }

    /// Of the first operand, or else of the result.
    fn format(&self) -> Format {
        let format = |leaf| if let Leaf::Float(format) = leaf { Some(format) } else { None };
        format(self.operands[0]).or(format(self.result)).unwrap_or(Format::Single)
    }

    /// Adds what the mode and the flags let an operation take for a member, or give for it.
    fn loosen(&self, set: Floats) -> Floats {
        let set = match self.flush(set.format) {
            _ if self.is_nominal => return set,
            Flush::Never => set,
            Flush::KeepingSign => set.flushed(true),
            Flush::Perhaps | Flush::ToPositive => set.flushed(true).flushed(false),
        };
        if self.has(Flags::NSZ) { set.with_either_zero() } else { set }
    }

    fn breaks_promise(&self, value: &Value, leaf: Leaf) -> bool {
        let Leaf::Float(format) = leaf else { return false };
        let set = value.floats(format);
        self.has(Flags::NNAN) && set.may_be_nan() || self.has(Flags::NINF) && set.may_be_infinite()
    }
}

impl Pure {
    pub fn arity(&self) -> usize {
        match self {
            Self::Select => 3,
            Self::CompareFloats(_) | Self::IsClass => 2,
            Self::Int(op) => op.arity(),
            Self::Float(op) => op.arity(),
            Self::Elementary(op) => op.arity(),
            Self::Target(op) => op.arity(),
            _ => 1,
        }
    }

    #[inline]
    pub fn apply(&self, cx: &Context<'_>, operands: &[&Value]) -> Result<Value, Undefined> {
        if let Self::Int(op) = self {
            return op.apply(cx, operands);
        }
        let promises = cx.has(Flags::NNAN | Flags::NINF);
        let is_broken = |(value, leaf): (&&Value, Leaf)| promises && cx.breaks_promise(value, leaf);
        let result = match self {
            Self::Freeze if operands[0].is_poison() => Value::any(cx.result.width()),
            Self::Select => select(cx, operands),
            _ if operands.iter().any(|value| value.is_poison()) => Value::Poison,
            _ if operands.iter().zip(cx.operands).any(is_broken) => Value::Poison,
            Self::Restrict(promise) if !cx.is_nominal && !promise.holds(operands[0], cx.result) => Value::Poison,
            Self::Freeze | Self::Restrict(_) | Self::Int(_) => operands[0].clone(),
            Self::Float(op) => op.apply(cx, operands),
            Self::Elementary(op) => op.apply(cx, operands),
            Self::Target(op) => op.apply(cx, operands),
            Self::CompareFloats(relations) => convert::compare(cx, *relations, operands),
            Self::IsClass => convert::is_class(cx, operands),
            Self::IntToFloat { signed } => convert::int_to_float(cx, *signed, operands[0]),
            Self::FloatToInt { signed, out_of_range } => convert::float_to_int(cx, *signed, *out_of_range, operands[0]),
            Self::FloatToFloat(rounding) => convert::float_to_float(cx, *rounding, operands[0]),
            Self::Exponent => convert::exponent(cx, operands[0]),
        };
        Ok(if is_broken((&&result, cx.result)) { Value::Poison } else { result })
    }
}

fn select(cx: &Context<'_>, operands: &[&Value]) -> Value {
    // A wider condition is MIR's, whose other bits mean nothing.
    let chosen = match operands[0].field(cx.operands[0].width(), 0, 1) {
        Value::Poison => Value::Poison,
        Value::Exact(condition) => operands[if condition.is_zero() { 2 } else { 1 }].clone(),
        _ => operands[1].join(operands[2], cx.result),
    };
    float::with_either_zero(cx, chosen)
}
