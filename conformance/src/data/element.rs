//! Scalar types: how their values are read, shown and compared.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Signed,
    Unsigned,
    /// Unsigned, and shown in hexadecimal.
    Bits,
    Float,
    BrainFloat,
}

/// A scalar type, such as `u32` or `bf16`. Its values travel as their bits in a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    name: &'static str,
    pub(super) number: Number,
    size: usize,
}

#[rustfmt::skip]
pub(super) const ELEMENTS: &[Element] = {
    use Number::*;
    const fn of(name: &'static str, number: Number, size: usize) -> Element {
        Element { name, number, size }
    }
    &[
        of("i8", Signed, 1), of("i16", Signed, 2), of("i32", Signed, 4), of("i64", Signed, 8),
        of("u8", Unsigned, 1), of("u16", Unsigned, 2), of("u32", Unsigned, 4), of("u64", Unsigned, 8),
        of("b8", Bits, 1), of("b16", Bits, 2), of("b32", Bits, 4), of("b64", Bits, 8),
        of("f16", Float, 2), of("bf16", BrainFloat, 2), of("f32", Float, 4), of("f64", Float, 8),
    ]
};

/// How far a float may be from the one expected. All zero asks for the same bits, or for any NaN in place of a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tolerance {
    pub(crate) absolute: f64,
    pub(crate) relative: f64,
    pub(crate) ulps: u64,
}

impl Element {
    /// The widest untyped element, up to a dword, that divides a buffer of this many bytes.
    pub fn untyped(bytes: usize) -> Self {
        let size = 1 << bytes.trailing_zeros().min(2);
        *ELEMENTS.iter().find(|e| e.number == Number::Bits && e.size == size).expect("b8, b16 and b32 are listed")
    }

    /// In bytes.
    pub fn size(self) -> usize {
        self.size
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.number, Number::Float | Number::BrainFloat)
    }

    /// The whole elements in `bytes`.
    pub fn values(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> + Clone {
        bytes.chunks_exact(self.size).map(|chunk| chunk.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The little-endian bytes of a value. Hexadecimal gives the bits themselves, for floats too.
    pub(crate) fn parse(self, text: &str) -> Result<impl Iterator<Item = u8> + use<>, String> {
        let tidy = text.trim().replace('_', "").to_ascii_lowercase();
        let bits = match tidy.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= self.mask()),
            None if self.is_float() => self.parse_float(&tidy),
            None => self.parse_integer(&tidy),
        };
        let bits = bits.ok_or_else(|| format!("`{}` is not a value of type {self}", text.trim()))?;
        Ok(bits.to_le_bytes().into_iter().take(self.size))
    }

    fn parse_integer(self, text: &str) -> Option<u64> {
        let value = match text.strip_prefix("-0x") {
            Some(digits) => -i128::from(u64::from_str_radix(digits, 16).ok()?),
            None => text.parse().ok()?,
        };
        let bits = value as u64 & self.mask();
        (self.integer(bits) == value).then_some(bits)
    }

    fn parse_float(self, text: &str) -> Option<u64> {
        let double = Double::from_bits(text.parse::<f64>().ok()?.to_bits().into());
        let bits = match (self.number, self.size) {
            (Number::BrainFloat, _) => BFloat::to_bits(double.convert(&mut false).value) as u64,
            (_, 2) => Half::to_bits(double.convert(&mut false).value) as u64,
            (_, 4) => text.parse::<f32>().ok()?.to_bits().into(),
            _ => double.to_bits() as u64,
        };
        let overflowed = self.float(bits).is_infinite() && !text.contains("inf");
        (!overflowed).then_some(bits)
    }

    pub fn show(self, bits: u64) -> String {
        match self.number {
            Number::Signed | Number::Unsigned => self.integer(bits).to_string(),
            Number::Bits => format!("{bits:#0width$x}", width = 2 + 2 * self.size),
            Number::Float if self.size == 8 => format!("{:?}", self.float(bits)),
            Number::Float | Number::BrainFloat => format!("{:?}", self.float(bits) as f32),
        }
    }

    /// With the bits too, where the value alone may hide them.
    pub(crate) fn show_exactly(self, bits: u64) -> String {
        if self.number == Number::Bits { self.show(bits) } else { format!("{} ({bits:#x})", self.show(bits)) }
    }

    pub(crate) fn matches(self, got: u64, expected: u64, tolerance: Tolerance) -> bool {
        if got == expected || !self.is_float() {
            return got == expected;
        }
        let (a, b) = (self.float(got), self.float(expected));
        if !a.is_finite() || !b.is_finite() {
            return a.is_nan() && b.is_nan();
        }
        tolerance != Tolerance::default()
            && ((a - b).abs() <= tolerance.absolute + tolerance.relative * b.abs()
                || self.rank(got).abs_diff(self.rank(expected)) <= tolerance.ulps)
    }

    /// Neighbouring floats have neighbouring ranks.
    fn rank(self, bits: u64) -> i64 {
        let magnitude = bits & self.mask() >> 1;
        if magnitude == bits { magnitude as i64 } else { -(magnitude as i64) }
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size)
    }

    fn integer(self, bits: u64) -> i128 {
        let negative = self.number == Number::Signed && bits > self.mask() >> 1;
        if negative { i128::from((bits | !self.mask()) as i64) } else { bits.into() }
    }

    fn float(self, bits: u64) -> f64 {
        match (self.number, self.size) {
            (Number::BrainFloat, _) => bf16::from_bits(bits as u16).into(),
            (_, 2) => f16::from_bits(bits as u16).into(),
            (_, 4) => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

impl FromStr for Element {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        ELEMENTS.iter().copied().find(|element| element.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<_> = ELEMENTS.iter().map(|element| element.name).collect();
            format!("`{name}` is not a type; the types are {}", names.join(" "))
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits(element: &str, text: &str) -> Option<u64> {
        let element: Element = element.parse().unwrap();
        let bytes: Vec<u8> = element.parse(text).ok()?.collect();
        element.values(&bytes).next()
    }

    #[test]
    fn values_have_their_ieee_and_twos_complement_bits() {
        for (element, text, expected) in [
            ("i8", "-128", 0x80),
            ("i16", "-0x2", 0xfffe),
            ("i32", "0xFFFFFFFF", 0xffff_ffff),
            ("u64", "18446744073709551615", u64::MAX),
            ("u32", " 1_000 ", 1000),
            ("f16", "65504", 0x7bff),
            ("bf16", "1", 0x3f80),
            ("f32", "-inf", 0xff80_0000),
            ("f32", "-0.0", 0x8000_0000),
            ("f32", "nan", 0x7fc0_0000),
            ("f32", "0x7f800001", 0x7f80_0001),
            ("f64", "2.5", 0x4004 << 48),
            // Just above a tie, which rounding through f32 would lose.
            ("f16", "1.000488281250001", 0x3c01),
        ] {
            assert_eq!(bits(element, text), Some(expected), "{element}:{text}");
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        for (element, text) in [
            ("u8", "256"),
            ("u32", "-1"),
            ("i8", "128"),
            ("u16", "0x10000"),
            ("i32", "1.5"),
            ("f16", "1e5"),
            ("f32", ""),
        ] {
            assert_eq!(bits(element, text), None, "{element}:{text}");
        }
    }

    #[test]
    fn floats_match_within_their_tolerance() {
        let exact = Tolerance::default();
        let (one, nan, infinity) = (0x3f80_0000, 0x7fc0_0000, 0x7f80_0000);
        for (got, expected, tolerance, matches) in [
            (one + 1, one, exact, false),
            (0x8000_0000, 0, exact, false),
            (0xffc0_0001, nan, exact, true),
            (one + 2, one, Tolerance { ulps: 2, ..exact }, true),
            (one + 3, one, Tolerance { ulps: 2, ..exact }, false),
            (0x8000_0001, 1, Tolerance { ulps: 2, ..exact }, true),
            (infinity, infinity - 1, Tolerance { ulps: 2, ..exact }, false),
            (one, nan, Tolerance { absolute: 1e30, ..exact }, false),
            (0x3fc0_0000, one, Tolerance { relative: 0.5, ..exact }, true),
            (0x3fc0_0000, one, Tolerance { absolute: 0.4, ..exact }, false),
        ] {
            let f32: Element = "f32".parse().unwrap();
            assert_eq!(f32.matches(got, expected, tolerance), matches, "{got:#x} for {expected:#x}, {tolerance:?}");
        }
    }
}
