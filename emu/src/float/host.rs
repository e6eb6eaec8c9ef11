//! The four types that the ALUs compute in, and the host's arithmetic on them. It rounds to nearest, keeps denormals,
//! and has no branches, so that it vectorises. Which NaN it gives is left open.

use std::ops::Neg;

use half::{bf16, f16};

use super::{Format, Number};

pub(crate) trait Float: Copy + PartialOrd + Neg<Output = Self> {
    const FORMAT: Format;
    const ZERO: Self;
    const ONE: Self;
    /// Stands for a result that the host cannot give.
    const UNKNOWN: Self;

    fn to_raw(self) -> u64;
    fn from_raw(bits: u64) -> Self;
    fn to_double(self) -> f64;
    /// The 16-bit types round to an f32 first.
    fn from_double(value: f64) -> Self;
    fn host_add(self, other: Self) -> Self;
    fn host_mul(self, other: Self) -> Self;
    fn host_fma(self, factor: Self, addend: Self) -> Self;

    /// Whether a result of the host's may not be the hardware's. Those are the NaNs, and the smallest normal value,
    /// which may have been rounded up from one that is flushed.
    #[inline(always)]
    fn is_doubtful(self) -> bool {
        self.is_nan() | (self.magnitude() == 1 << Self::FORMAT.fraction_bits)
    }

    /// As `from_double`, but rounded once: the f32 in between is odd if it is inexact.
    #[inline(always)]
    fn nearest_to(value: f64) -> Self {
        let single = value as f32;
        let (is_too_large, is_inexact) = (f64::from(single).abs() > value.abs(), f64::from(single) != value);
        let odd = to_odd(single, is_too_large, is_inexact);
        Self::from_double(if Self::FORMAT.bits() == 16 { odd.into() } else { value })
    }

    #[inline]
    fn decode(self) -> Number {
        Self::FORMAT.decode(self.to_raw())
    }

    /// The bits below the sign.
    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.to_raw() & (Self::FORMAT.sign_mask() - 1)
    }

    #[inline(always)]
    fn exponent_field(self) -> i32 {
        (self.magnitude() >> Self::FORMAT.fraction_bits) as i32
    }

    #[inline(always)]
    fn is_negative(self) -> bool {
        self.to_raw() & Self::FORMAT.sign_mask() != 0
    }

    #[inline(always)]
    fn is_normal(self) -> bool {
        (self.exponent_field() > 0) & (self.exponent_field() <= 2 * Self::FORMAT.bias)
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.magnitude() > Self::FORMAT.exponent_mask()
    }

    #[inline(always)]
    fn is_infinite(self) -> bool {
        self.magnitude() == Self::FORMAT.exponent_mask()
    }

    #[inline(always)]
    fn is_signalling(self) -> bool {
        self.is_nan() && self.to_raw() != self.quieted().to_raw()
    }

    /// A NaN with its quiet bit set.
    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_raw(self.to_raw() | 1 << (Self::FORMAT.fraction_bits - 1))
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        Self::from_raw(Self::FORMAT.flush(self.to_raw()))
    }

    #[inline(always)]
    fn with_sign(self, negative: bool) -> Self {
        Self::from_raw(self.magnitude() | if negative { Self::FORMAT.sign_mask() } else { 0 })
    }

    /// The exponent must be that of a normal value.
    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::from_raw(((exponent + Self::FORMAT.bias) as u64) << Self::FORMAT.fraction_bits)
    }
}

impl Float for f64 {
    const FORMAT: Format = Format::F64;
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const UNKNOWN: Self = Self::NAN;

    #[inline(always)]
    fn to_raw(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn to_double(self) -> f64 {
        self
    }

    #[inline(always)]
    fn from_double(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn host_add(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn host_mul(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn host_fma(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

/// A type whose values an f32 holds. A sum or a product that is rounded to an f32 first comes out the same.
pub(crate) trait Narrow: Copy + PartialOrd + Neg<Output = Self> {
    const LAYOUT: Format;
    /// Zero, one and a NaN.
    const CONSTANTS: [Self; 3];

    fn to_word(self) -> u32;
    fn from_word(bits: u32) -> Self;
    fn to_single(self) -> f32;
    fn from_single(value: f32) -> Self;

    /// `a × b + c` as an f32 that rounds to this type as the exact result does: if inexact, it is odd.
    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32) -> f32 {
        let product = a * b;
        let sum = product + c;
        let from_addend = sum - product;
        let error = (product - (sum - from_addend)) + (c - from_addend);
        let too_large = (error != 0.0) & ((error < 0.0) != (sum < 0.0));
        let odd = to_odd(sum, too_large, error != 0.0);
        let product_is_exact = (product.abs() >= f32::power_of_two(-110)) | (a == 0.0) | (b == 0.0);
        if product_is_exact & (sum.abs() < f32::power_of_two(126)) { odd } else { f32::UNKNOWN }
    }
}

impl<T: Narrow> Float for T {
    const FORMAT: Format = T::LAYOUT;
    const ZERO: Self = T::CONSTANTS[0];
    const ONE: Self = T::CONSTANTS[1];
    const UNKNOWN: Self = T::CONSTANTS[2];

    #[inline(always)]
    fn to_raw(self) -> u64 {
        self.to_word().into()
    }

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        Self::from_word(bits as u32)
    }

    #[inline(always)]
    fn to_double(self) -> f64 {
        self.to_single().into()
    }

    #[inline(always)]
    fn from_double(value: f64) -> Self {
        Self::from_single(value as f32)
    }

    #[inline(always)]
    fn host_add(self, other: Self) -> Self {
        Self::from_single(self.to_single() + other.to_single())
    }

    #[inline(always)]
    fn host_mul(self, other: Self) -> Self {
        Self::from_single(self.to_single() * other.to_single())
    }

    #[inline(always)]
    fn host_fma(self, factor: Self, addend: Self) -> Self {
        Self::from_single(Self::fused(self.to_single(), factor.to_single(), addend.to_single()))
    }
}

impl Narrow for f32 {
    const LAYOUT: Format = Format::F32;
    const CONSTANTS: [Self; 3] = [0.0, 1.0, Self::NAN];

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_word(bits: u32) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn to_single(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_single(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }
}

/// The difference between the exponent fields of an f32 and an f16 of the same value, in an f32's bits.
const REBIAS: u32 = (127 - 15) << 23;

// The conversions of `half` look for F16C each time, which keeps a loop from vectorising.
impl Narrow for f16 {
    const LAYOUT: Format = Format::F16;
    const CONSTANTS: [Self; 3] = [Self::ZERO, Self::ONE, Self::NAN];

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn from_word(bits: u32) -> Self {
        Self::from_bits(bits as u16)
    }

    #[inline(always)]
    fn to_single(self) -> f32 {
        let (sign, magnitude) = (self.to_word() & 0x8000, self.to_word() & 0x7fff);
        let denormal = magnitude as i32 as f32 * f32::power_of_two(-24);
        let other = (magnitude << 13) + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
        f32::from_bits(sign << 16 | if magnitude < 0x400 { denormal.to_bits() } else { other })
    }

    #[inline(always)]
    fn from_single(value: f32) -> Self {
        let magnitude = value.abs();
        // The last place of one half is that of a denormal f16, so the sum does the rounding.
        let denormal = (magnitude + 0.5).to_bits() & 0x7ff;
        let normal = drop_bits(magnitude.to_bits().wrapping_sub(REBIAS), 13).min(0x7c00);
        let number = if magnitude < f32::power_of_two(-14) { denormal } else { normal };
        Self::from_word(value.to_bits() >> 16 & 0x8000 | if value.is_nan() { 0x7e00 } else { number })
    }
}

impl Narrow for bf16 {
    const LAYOUT: Format = Format::BF16;
    const CONSTANTS: [Self; 3] = [Self::ZERO, Self::ONE, Self::NAN];

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn from_word(bits: u32) -> Self {
        Self::from_bits(bits as u16)
    }

    #[inline(always)]
    fn to_single(self) -> f32 {
        f32::from_bits(self.to_word() << 16)
    }

    #[inline(always)]
    fn from_single(value: f32) -> Self {
        Self::from_word(if value.is_nan() { 0x7fc0 } else { drop_bits(value.to_bits(), 16) })
    }
}

/// Shifts right, rounding to nearest even.
#[inline(always)]
fn drop_bits(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

/// Turns a value that was rounded to nearest into one rounded to odd, which can be rounded again to fewer bits.
#[inline(always)]
fn to_odd(nearest: f32, is_too_large: bool, is_inexact: bool) -> f32 {
    f32::from_bits(nearest.to_bits().wrapping_sub(is_too_large.into()) | u32::from(is_inexact))
}
