//! Matrix elements as f64, which holds each of them, and each product of two that are not f64, exactly.
//!
//! These are `Format`'s conversions without a branch, so that loops over them vectorise.

use crate::float::{Format, Number};

pub(crate) const SIGN: u64 = Format::F64.sign_mask();
const EXPONENT: u64 = Format::F64.exponent_mask();
const QUIET: u64 = 1 << 51;
const BIAS: u64 = 1023;

/// Below every product that is not zero, and far from where an f64 loses bits.
pub(super) const TINY: f64 = power_of_two(-600);
/// Above every sum that is finite.
const HUGE: f64 = power_of_two(600);

pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + BIAS as i32) as u64) << 52)
}

// These are one instruction each, unlike `f64::max` and `f64::min`.

#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(super) fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The power of two at or below a value's magnitude, but at least `lowest`, and finite.
#[inline(always)]
pub(super) fn binade(x: f64, lowest: f64) -> f64 {
    smaller(larger(f64::from_bits(x.to_bits() & EXPONENT), lowest), HUGE)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Factor {
    /// A NaN is quiet and keeps its sign and payload.
    pub value: f64,
    /// The power of two that the exponent field stands for, by which adders align products. Zero for a zero.
    pub binade: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Codec {
    fraction_bits: u64,
    sign_mask: u64,
    magnitude_mask: u64,
    /// The f64 exponent field less this format's.
    rebias: u64,
    /// The lowest exponent field of a normal value.
    lowest_field: u64,
    /// Smaller magnitudes are zero.
    least_code: u64,
    largest_code: u64,
    /// This and the next are no code at all in a format that lacks them.
    infinity_code: u64,
    unsigned_nan_code: u64,
    /// What a finite value that is too large becomes.
    overflow_code: u64,
    pub least_normal: f64,
    largest: f64,
}

impl Codec {
    pub fn new(format: Format) -> Self {
        let code_if = |is_special, code| if is_special { code } else { u64::MAX };
        let infinity = format.exponent_mask();
        Self {
            fraction_bits: format.fraction_bits.into(),
            sign_mask: format.sign_mask(),
            magnitude_mask: format.exponent_mask() | format.fraction_mask(),
            rebias: BIAS - format.bias as u64,
            lowest_field: (format.fraction_bits > 0).into(),
            least_code: 0,
            largest_code: format.largest(),
            infinity_code: code_if(matches!(format.decode(infinity), Number::Infinite { .. }), infinity),
            unsigned_nan_code: code_if(format.decode(format.sign_mask()).is_nan(), format.sign_mask()),
            overflow_code: infinity,
            least_normal: power_of_two(format.min_exponent()),
            largest: format.to_f64(format.largest()),
        }
    }

    /// Denormals are zero to `decode` and `round`.
    pub fn flushing(self, flushes: bool) -> Self {
        Self { least_code: u64::from(flushes) << self.fraction_bits, ..self }
    }

    /// Finite values stay finite in `round` and `encode`.
    pub fn saturating(self, saturates: bool) -> Self {
        Self { overflow_code: if saturates { self.largest_code } else { self.infinity_code }, ..self }
    }

    pub fn unsigned(self) -> Self {
        Self { sign_mask: 0, ..self }
    }

    /// The NaN with its sign set and as much of `payload` as fits below the quiet bit.
    pub fn nan(self, payload: u64) -> f64 {
        f64::from_bits(SIGN | EXPONENT | QUIET | (payload << (52 - self.fraction_bits) & (QUIET - 1)))
    }

    /// Bits beyond the format's width are ignored.
    #[inline(always)]
    pub fn decode(self, code: u64) -> Factor {
        let stored = code & self.magnitude_mask;
        let magnitude = if stored < self.least_code { 0 } else { stored };
        let field = magnitude >> self.fraction_bits;
        let fraction = magnitude << (52 - self.fraction_bits) & !(SIGN | EXPONENT);
        let binade = f64::from_bits((field.max(self.lowest_field) + self.rebias) << 52);
        let finite = f64::from_bits(binade.to_bits() | fraction) - if field < self.lowest_field { binade } else { 0.0 };
        let special = if magnitude == self.infinity_code { EXPONENT } else { EXPONENT | QUIET | fraction };
        let is_special =
            (magnitude > self.largest_code) | (code & (self.sign_mask | self.magnitude_mask) == self.unsigned_nan_code);
        let sign = if code & self.sign_mask == 0 { 0 } else { SIGN };
        Factor {
            value: f64::from_bits(sign | if is_special { special } else { finite.to_bits() }),
            binade: if finite == 0.0 { 0.0 } else { binade },
        }
    }

    /// To the nearest value of an IEEE format, ties to even, with +0 for any zero. Flushing follows a rounding to
    /// full precision.
    #[inline(always)]
    pub fn round(self, x: f64) -> f64 {
        let (lowest, least) = if self.least_code == 0 { (self.least_normal, 0.0) } else { (TINY, self.least_normal) };
        let shifter = binade(x, lowest) * (1.5 * power_of_two(52 - self.fraction_bits as i32));
        let rounded = x + shifter - shifter;
        let overflow = if self.overflow_code == self.largest_code { self.largest } else { f64::INFINITY };
        let overflows = (rounded.abs() > self.largest) & (x.abs() < f64::INFINITY);
        let rounded = if overflows { overflow.copysign(x) } else { rounded };
        if rounded.abs() < least { 0.0 } else { rounded }
    }

    /// The nearest code of an IEEE format, ties to even.
    #[inline(always)]
    pub fn encode(self, x: f64) -> u64 {
        let binade = binade(x, self.least_normal);
        let shifter = binade * power_of_two(52 - self.fraction_bits as i32);
        let units = (x.abs() + shifter).to_bits().wrapping_sub(shifter.to_bits());
        // The leading bit adds one to the exponent field, and so does a carry out of the fraction.
        let below = (binade.to_bits() - self.least_normal.to_bits()) >> (52 - self.fraction_bits);
        let finite = below.wrapping_add(units).min(self.overflow_code);
        let special = self.infinity_code | (x.to_bits() & !(SIGN | EXPONENT)) >> (52 - self.fraction_bits);
        let sign = if x.is_sign_negative() { self.sign_mask } else { 0 };
        sign | if x.abs() < f64::INFINITY { finite } else { special }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Integer {
    pub bits: u32,
    pub signed: bool,
    pub saturates: bool,
}

impl Integer {
    /// Adding it leaves a whole number's two's complement in the low bits.
    const SHIFTER: f64 = 1.5 * power_of_two(52);

    #[inline(always)]
    pub fn decode(self, code: u64) -> f64 {
        let sign = u64::from(self.signed) << (self.bits - 1);
        let biased = code & ((1 << self.bits) - 1) ^ sign;
        f64::from_bits(Self::SHIFTER.to_bits() + biased - sign) - Self::SHIFTER
    }

    /// Only the low 32 bits count.
    #[inline(always)]
    pub fn encode(self, x: f64) -> u64 {
        (if self.saturates { Self::saturate(x) } else { x } + Self::SHIFTER).to_bits()
    }

    #[inline(always)]
    pub fn saturate(x: f64) -> f64 {
        smaller(larger(x, i32::MIN.into()), i32::MAX.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Element {
    Float(Codec),
    /// A faster f32, that neither flushes nor saturates.
    Single,
    Double,
    Integer(Integer),
}

// A conversion need not keep a NaN's bits, so these move them themselves.

#[inline(always)]
pub(super) fn decode_single(code: u64) -> f64 {
    let x = f32::from_bits(code as u32);
    let nan = code << 32 & SIGN | EXPONENT | QUIET | code << 29 & (QUIET - 1);
    f64::from_bits(if x.is_nan() { nan } else { f64::from(x).to_bits() })
}

#[inline(always)]
pub(super) fn encode_single(x: f64) -> u64 {
    let nan = (x.to_bits() & SIGN) >> 32 | x.to_bits() >> 29 & 0x7fff_ffff;
    if x.is_nan() { nan } else { (x as f32).to_bits().into() }
}

#[cfg(test)]
mod tests {
    use quickcheck::quickcheck;

    use super::*;
    use crate::float::{Overflow, Rounding};

    fn decodes_as_its_format(format: Format, code: u64) -> bool {
        let (fast, plain) = (Codec::new(format).decode(code).value, format.to_f64(code));
        let keeps_payload = format.bits() >= 16;
        fast.to_bits() == plain.to_bits() || (fast.is_nan() && plain.is_nan() && !keeps_payload)
    }

    #[test]
    fn every_narrow_code_decodes_as_its_format_says() {
        use Format as F;
        let bytes = [F::FP8, F::BF8, F::FP8_FNUZ, F::BF8_FNUZ, F::FP6, F::BF6, F::FP4, F::E5M3, F::E8M0];
        for format in bytes.into_iter().chain([F::F16, F::BF16, F::XF32]) {
            for code in 0..2 << format.bits() {
                assert!(decodes_as_its_format(format, code), "{format:?} {code:#x}");
            }
        }
    }

    quickcheck! {
        fn singles_decode_as_their_format_says(code: u32) -> bool {
            [code, code | 0x7f80_0000, code & 0x807f_ffff].map(u64::from).into_iter().all(|code| {
                let plain = Format::F32.to_f64(code);
                decodes_as_its_format(Format::F32, code) && decode_single(code).to_bits() == plain.to_bits()
            })
        }

        fn singles_encode_as_any_format_does(x: f64, payload: u32) -> bool {
            let nan = decode_single(u64::from(payload) | 0x7fc0_0000);
            let x = if x.is_nan() { nan } else { x };
            [x, nan, x % 4.0].into_iter().all(|x| encode_single(x) == Codec::new(Format::F32).encode(x))
        }

        fn rounding_agrees_with_the_format(code: u32, tail: u8, saturates: bool) -> bool {
            let overflow = if saturates { Overflow::Saturate } else { Overflow::ToInfinity };
            [Format::F32, Format::F16, Format::BF16].into_iter().all(|format| {
                // Quarters of a unit beyond a code, so that ties and overflows are common.
                let near = format.to_f64(code.into());
                let unit = binade(near, power_of_two(format.min_exponent())) / f64::from(4 << format.fraction_bits);
                let x = if near.is_finite() { near + unit * f64::from(tail % 5) } else { near };
                let plain = format.encode(Format::F64.decode(x.to_bits()), Rounding::NearestEven, overflow);
                let codec = Codec::new(format).saturating(saturates);
                codec.encode(x) == plain && (x.is_nan() || codec.round(x) == format.to_f64(plain))
            })
        }
    }
}
