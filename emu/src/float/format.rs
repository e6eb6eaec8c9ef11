//! Binary float formats: what their bits mean, and how a value becomes bits.

use super::{Exact, Number, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    pub bias: i32,
    signed: bool,
    specials: Specials,
}

/// Which codes are not numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The highest exponent holds the infinities and the NaNs.
    Ieee,
    /// The highest magnitude is NaN.
    NanOnTop,
    /// The code of negative zero is NaN.
    NanForNegativeZero,
    None,
}

/// What becomes of a value that is too large for its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    /// As IEEE 754 says. A format with no infinity has NaN for it, or failing that its largest value.
    ToInfinity,
    /// A finite value becomes the largest one.
    Saturate,
    /// So does an infinity.
    SaturateInfinity,
}

impl Format {
    pub const F64: Self = Self::new(11, 52, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, Specials::Ieee);
    /// The upper 19 bits of an f32.
    pub const XF32: Self = Self::new(8, 10, Specials::Ieee);
    pub const F16: Self = Self::new(5, 10, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, Specials::Ieee);
    pub const FP8: Self = Self::new(4, 3, Specials::NanOnTop);
    pub const BF8: Self = Self::new(5, 2, Specials::Ieee);
    pub const FP8_FNUZ: Self = Self { bias: 8, ..Self::new(4, 3, Specials::NanForNegativeZero) };
    pub const BF8_FNUZ: Self = Self { bias: 16, ..Self::new(5, 2, Specials::NanForNegativeZero) };
    pub const FP6: Self = Self::new(2, 3, Specials::None);
    pub const BF6: Self = Self::new(3, 2, Specials::None);
    pub const FP4: Self = Self::new(2, 1, Specials::None);
    pub const E5M3: Self = Self { signed: false, ..Self::new(5, 3, Specials::NanOnTop) };
    /// Powers of two, with no zero. Nothing is encoded in it.
    pub const E8M0: Self = Self { signed: false, ..Self::new(8, 0, Specials::NanOnTop) };

    const fn new(exponent_bits: u32, fraction_bits: u32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, bias: (1 << (exponent_bits - 1)) - 1, signed: true, specials }
    }

    pub const fn bits(self) -> u32 {
        self.signed as u32 + self.exponent_bits + self.fraction_bits
    }

    pub const fn sign_mask(self) -> u64 {
        (self.signed as u64) << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn exponent_mask(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    pub const fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits) - 1
    }

    /// The exponent of the smallest normal value.
    pub const fn min_exponent(self) -> i32 {
        1 - self.bias
    }

    /// The bits of the largest finite value.
    pub const fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.exponent_mask() - 1,
            Specials::NanOnTop => self.exponent_mask() + self.fraction_mask() - 1,
            Specials::NanForNegativeZero | Specials::None => self.exponent_mask() + self.fraction_mask(),
        }
    }

    /// The bits with a denormal replaced by a zero of its sign.
    #[inline(always)]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.exponent_mask() == 0 { bits & self.sign_mask() } else { bits }
    }

    /// Bits beyond the format's width are ignored. A finite value's exponent is that of the fraction's lowest bit.
    #[inline]
    pub fn decode(self, bits: u64) -> Number {
        let negative = bits & self.sign_mask() != 0;
        let (field, fraction) = ((bits & self.exponent_mask()) >> self.fraction_bits, bits & self.fraction_mask());
        let magnitude = field << self.fraction_bits | fraction;
        match self.specials {
            Specials::Ieee if magnitude == self.exponent_mask() => Number::Infinite { negative },
            Specials::Ieee if magnitude > self.exponent_mask() => {
                Number::Nan { negative, payload: fraction << (64 - self.fraction_bits) }
            }
            Specials::NanOnTop if magnitude > self.largest() => Number::Nan { negative, payload: 1 << 63 },
            Specials::NanForNegativeZero if negative && magnitude == 0 => Number::INVALID,
            _ => {
                let normal = field != 0 || self.fraction_bits == 0;
                let significand = (u64::from(normal) << self.fraction_bits | fraction).into();
                let exponent = field as i32 + i32::from(!normal) - self.bias - self.fraction_bits as i32;
                Number::Finite(Exact { negative, significand, exponent })
            }
        }
    }

    /// Rounds once, to a denormal if need be. A NaN is made quiet and keeps the top of its payload. A format with no
    /// sign takes the absolute value.
    #[inline]
    pub fn encode(self, number: Number, rounding: Rounding, overflow: Overflow) -> u64 {
        let negative = number.is_negative();
        let magnitude = match number {
            Number::Nan { payload, .. } => self.nan(payload),
            Number::Infinite { .. } if overflow == Overflow::SaturateInfinity => self.largest(),
            Number::Infinite { .. } => self.infinity(),
            Number::Finite(exact) => match self.round(exact, rounding) {
                Some(0) if self.specials == Specials::NanForNegativeZero => return 0,
                Some(magnitude) => magnitude,
                None if overflow == Overflow::ToInfinity && rounding.is_away_from_zero(negative) => self.infinity(),
                None => self.largest(),
            },
        };
        if negative { magnitude | self.sign_mask() } else { magnitude }
    }

    /// A value of this format's precision: the top `width` bits of `random` are added below the last place, and the
    /// sum is truncated.
    pub fn round_stochastically(self, number: Number, random: u32, width: u32) -> Number {
        let Number::Finite(exact) = number else { return number };
        let exponent = exact.magnitude().unwrap_or(0).max(self.min_exponent()) - self.fraction_bits as i32;
        let sum = exact.in_units(exponent - width as i32, Rounding::TowardZero) + u128::from(random >> (32 - width));
        Number::Finite(Exact { significand: sum >> width, exponent, ..exact })
    }

    /// The bits of the absolute value, unless it overflows.
    #[inline]
    fn round(self, exact: Exact, rounding: Rounding) -> Option<u64> {
        let Some(exponent) = exact.magnitude() else { return Some(0) };
        let exponent = exponent.max(self.min_exponent());
        let significand = exact.in_units(exponent - self.fraction_bits as i32, rounding);
        // The leading bit adds one to the exponent field, and so does a carry out of the fraction.
        let magnitude = (((exponent - self.min_exponent()) as u128) << self.fraction_bits) + significand;
        (magnitude <= self.largest().into()).then_some(magnitude as u64)
    }

    fn infinity(self) -> u64 {
        if self.specials == Specials::Ieee { self.exponent_mask() } else { self.nan(0) }
    }

    fn nan(self, payload: u64) -> u64 {
        match self.specials {
            Specials::Ieee => self.exponent_mask() | (payload | 1 << 63) >> (64 - self.fraction_bits),
            Specials::NanOnTop => self.largest() + 1,
            Specials::NanForNegativeZero => self.sign_mask(),
            Specials::None => self.largest(),
        }
    }

    /// The value of some bits, which an f64 holds exactly.
    #[inline]
    pub fn to_f64(self, bits: u64) -> f64 {
        f64::from_bits(Self::F64.encode(self.decode(bits), Rounding::NearestEven, Overflow::ToInfinity))
    }
}
