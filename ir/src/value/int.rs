//! Integers without bounds, so that an operation is written once, as mathematics, for every width.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};
use std::sync::Arc;

use num_bigint::{BigInt, Sign};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Int {
    Small(i128),
    /// Only what does not fit the other.
    Big(Arc<BigInt>),
}

impl Int {
    pub const ZERO: Self = Self::Small(0);
    pub const ONE: Self = Self::Small(1);

    #[inline]
    pub fn power_of_two(exponent: u32) -> Self {
        Self::ONE << exponent
    }

    #[inline]
    pub fn mask(width: u32) -> Self {
        if width < 127 { Self::Small((1 << width) - 1) } else { Self::power_of_two(width) - Self::ONE }
    }

    pub fn parse(text: &str, radix: u32) -> Option<Self> {
        BigInt::parse_bytes(text.as_bytes(), radix).map(Self::from)
    }

    pub fn from_le_bytes(bytes: &[u8]) -> Self {
        match bytes.len() {
            0..16 => Self::Small(bytes.iter().rfold(0, |value, &byte| value << 8 | i128::from(byte))),
            _ => BigInt::from_bytes_le(Sign::Plus, bytes).into(),
        }
    }

    fn big(&self) -> BigInt {
        match self {
            Self::Small(value) => (*value).into(),
            Self::Big(value) => BigInt::clone(value),
        }
    }

    #[inline]
    fn combine(&self, other: &Self, small: impl Fn(i128, i128) -> Option<i128>, big: BigOperation) -> Self {
        #[cold]
        fn slowly(a: &Int, b: &Int, big: BigOperation) -> Int {
            big(a.big(), b.big()).into()
        }
        match (self, other) {
            (&Self::Small(a), &Self::Small(b)) => small(a, b).map_or_else(|| slowly(self, other, big), Self::Small),
            _ => slowly(self, other, big),
        }
    }

    /// The low bits, as an unsigned number.
    #[inline]
    pub fn wrap(&self, width: u32) -> Self {
        self & Self::mask(width)
    }

    /// The low bits, as a signed number.
    #[inline]
    pub fn signed(&self, width: u32) -> Self {
        match self {
            Self::Small(value) if (1..=128).contains(&width) => Self::Small(value << (128 - width) >> (128 - width)),
            _ if width > 0 && self.bit(width - 1) => self.wrap(width) - Self::power_of_two(width),
            _ => self.wrap(width),
        }
    }

    pub fn extended(&self, width: u32, signed: bool) -> Self {
        if signed { self.signed(width) } else { self.wrap(width) }
    }

    pub fn fits(&self, width: u32, signed: bool) -> bool {
        self.extended(width, signed) == *self
    }

    /// The nearest number that fits.
    pub fn saturated(&self, width: u32, signed: bool) -> Self {
        let most = Self::mask(width - u32::from(signed));
        self.clone().clamp(if signed { !&most } else { Self::ZERO }, most)
    }

    #[inline]
    pub fn field(&self, from: u32, width: u32) -> Self {
        (self >> from).wrap(width)
    }

    pub fn bit(&self, index: u32) -> bool {
        match self {
            Self::Small(value) => value >> index.min(127) & 1 == 1,
            Self::Big(value) => value.bit(index.into()),
        }
    }

    pub fn byte(&self, index: u32) -> u8 {
        (self >> (8 * index)).low() as u8
    }

    #[inline]
    pub fn low(&self) -> u64 {
        match self {
            Self::Small(value) => *value as u64,
            Self::Big(_) => self.wrap(64).low(),
        }
    }

    /// For a count or an index: what is out of range becomes the largest.
    pub fn count(&self) -> u32 {
        if self.fits(32, false) { self.low() as u32 } else { u32::MAX }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Small(0))
    }

    pub fn is_negative(&self) -> bool {
        *self < Self::ZERO
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// Of the magnitude.
    pub fn bit_length(&self) -> u32 {
        match self {
            Self::Small(value) => 128 - value.unsigned_abs().leading_zeros(),
            Self::Big(value) => value.bits() as u32,
        }
    }

    pub fn trailing_zeros(&self) -> Option<u32> {
        match self {
            Self::Small(value) => (*value != 0).then(|| value.trailing_zeros()),
            Self::Big(value) => value.trailing_zeros().map(|count| count as u32),
        }
    }

    /// Of the magnitude.
    pub fn count_ones(&self) -> u32 {
        match self {
            Self::Small(value) => value.unsigned_abs().count_ones(),
            Self::Big(value) => value.magnitude().count_ones() as u32,
        }
    }

    /// The quotient, rounded toward zero, and the remainder.
    pub fn divide(&self, divisor: &Self) -> Option<(Self, Self)> {
        let both = || {
            (
                self.combine(divisor, i128::checked_div, |a, b| a / b),
                self.combine(divisor, i128::checked_rem, |a, b| a % b),
            )
        };
        (!divisor.is_zero()).then(both)
    }
}

type BigOperation = fn(BigInt, BigInt) -> BigInt;

macro_rules! binary {
    ($name:ident, $method:ident, $small:expr) => {
        impl<T: std::borrow::Borrow<Int>> $name<T> for &Int {
            type Output = Int;

            #[inline]
            fn $method(self, other: T) -> Int {
                self.combine(other.borrow(), $small, BigInt::$method)
            }
        }

        impl<T: std::borrow::Borrow<Int>> $name<T> for Int {
            type Output = Int;

            #[inline]
            fn $method(self, other: T) -> Int {
                (&self).$method(other)
            }
        }
    };
}

binary!(Add, add, i128::checked_add);
binary!(Sub, sub, i128::checked_sub);
binary!(Mul, mul, i128::checked_mul);
binary!(BitAnd, bitand, |a, b| Some(a & b));
binary!(BitOr, bitor, |a, b| Some(a | b));
binary!(BitXor, bitxor, |a, b| Some(a ^ b));

impl Shl<u32> for &Int {
    type Output = Int;

    #[inline]
    fn shl(self, by: u32) -> Int {
        match *self {
            Int::Small(value) if by < 128 && value << by >> by == value => Int::Small(value << by),
            _ => (self.big() << by).into(),
        }
    }
}

/// Rounds down.
impl Shr<u32> for &Int {
    type Output = Int;

    #[inline]
    fn shr(self, by: u32) -> Int {
        match self {
            Int::Small(value) => Int::Small(value >> by.min(127)),
            Int::Big(value) => (&**value >> by).into(),
        }
    }
}

impl Shl<u32> for Int {
    type Output = Int;

    #[inline]
    fn shl(self, by: u32) -> Int {
        &self << by
    }
}

impl Shr<u32> for Int {
    type Output = Int;

    #[inline]
    fn shr(self, by: u32) -> Int {
        &self >> by
    }
}

impl Neg for &Int {
    type Output = Int;

    fn neg(self) -> Int {
        Int::ZERO - self
    }
}

impl Not for &Int {
    type Output = Int;

    fn not(self) -> Int {
        self ^ Int::Small(-1)
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<BigInt> for Int {
    fn from(value: BigInt) -> Self {
        i128::try_from(&value).map_or_else(|_| Self::Big(Arc::new(value)), Self::Small)
    }
}

impl From<u64> for Int {
    fn from(value: u64) -> Self {
        Self::Small(value.into())
    }
}

impl From<i64> for Int {
    fn from(value: i64) -> Self {
        Self::Small(value.into())
    }
}

impl From<u32> for Int {
    fn from(value: u32) -> Self {
        Self::Small(value.into())
    }
}

impl From<bool> for Int {
    fn from(value: bool) -> Self {
        Self::Small(value.into())
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.big().fmt(f)
    }
}

impl fmt::LowerHex for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::LowerHex::fmt(&self.big(), f)
    }
}
