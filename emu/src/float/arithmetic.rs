//! Sums, products and conversions in every rounding mode, with the hardware's NaNs.

use super::{Exact, Float, Number, Overflow, Rounding};

/// All that decides a result besides the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Environment {
    pub rounding: Rounding,
    pub overflow: Overflow,
    pub flushes_results: bool,
    /// Whether a signalling NaN comes out quiet.
    pub quiets: bool,
}

impl Environment {
    /// The defaults of IEEE 754.
    pub const IEEE: Self =
        Self { rounding: Rounding::NearestEven, overflow: Overflow::ToInfinity, flushes_results: false, quiets: true };

    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Whether the host rounds in the same way.
    pub fn suits_host(self) -> bool {
        self.rounding == Rounding::NearestEven && self.overflow == Overflow::ToInfinity
    }

    /// A result is flushed if it would be below the normal range after rounding to full precision, as AMD's rocjitsu
    /// found on gfx1100 and gfx1201. Doubling it gives that precision.
    pub fn round<T: Float>(self, number: Number) -> T {
        let encode = |number| T::from_raw(T::FORMAT.encode(number, self.rounding, self.overflow));
        let result = encode(number);
        let is_tiny = || result.exponent_field() < 2 && encode(number.scaled(1)).exponent_field() < 2;
        if self.flushes_results && is_tiny() { T::ZERO.with_sign(result.is_negative()) } else { result }
    }

    /// An operand as a result.
    #[inline(always)]
    pub fn pass<T: Float>(self, operand: T) -> T {
        if self.quiets & operand.is_nan() { operand.quieted() } else { operand }
    }

    /// The result of an operation that has a NaN among these operands: the first, signalling or not.
    #[inline]
    pub fn first_nan<T: Float, const N: usize>(self, operands: [T; N]) -> Option<T> {
        operands.into_iter().find(|operand| operand.is_nan()).map(|nan| self.pass(nan))
    }

    pub fn add<T: Float>(self, a: T, b: T) -> T {
        self.first_nan([a, b]).unwrap_or_else(|| self.round(sum(a.decode(), b.decode(), self.rounding)))
    }

    pub fn mul<T: Float>(self, a: T, b: T) -> T {
        self.first_nan([a, b]).unwrap_or_else(|| self.round(product(a.decode(), b.decode())))
    }

    pub fn fma<T: Float>(self, a: T, b: T, c: T) -> T {
        self.scaled_fma(a, b, c, 0)
    }

    /// `(a × b + c) × 2^scale`, rounded once. An invalid product comes before a NaN in `c`.
    pub fn scaled_fma<T: Float>(self, a: T, b: T, c: T, scale: i32) -> T {
        self.first_nan([a, b]).unwrap_or_else(|| match product(a.decode(), b.decode()) {
            Number::INVALID => self.round(Number::INVALID),
            _ if c.is_nan() => self.pass(c),
            product => self.round(sum(product, c.decode(), self.rounding).scaled(scale)),
        })
    }

    /// `x × 2^by`.
    pub fn scale<T: Float>(self, x: T, by: i32) -> T {
        self.first_nan([x]).unwrap_or_else(|| self.round(x.decode().scaled(by)))
    }

    /// Narrowing quiets a NaN in any case, since its payload might vanish.
    pub fn convert<S: Float, T: Float>(self, x: S) -> T {
        let result: T = self.round(x.decode());
        let stays_signalling = !self.quiets && x.is_signalling() && T::FORMAT.bits() > S::FORMAT.bits();
        T::from_raw(result.to_raw() ^ u64::from(stays_signalling) << (T::FORMAT.fraction_bits - 1))
    }
}

/// The exact product of two values of a format, neither of them NaN.
#[inline]
fn product(a: Number, b: Number) -> Number {
    let negative = a.is_negative() != b.is_negative();
    match (a, b) {
        (Number::Finite(a), Number::Finite(b)) => Number::Finite(Exact {
            negative,
            significand: a.significand * b.significand,
            exponent: a.exponent + b.exponent,
        }),
        _ if a.is_zero() || b.is_zero() => Number::INVALID,
        _ => Number::Infinite { negative },
    }
}

/// A value that rounds as the sum does, for terms of up to 106 bits that are not NaN.
#[inline]
fn sum(a: Number, b: Number, rounding: Rounding) -> Number {
    match (a, b) {
        (Number::Finite(a), Number::Finite(b)) => Number::Finite(finite_sum(a, b, rounding)),
        (Number::Finite(_), infinite) | (infinite, Number::Finite(_)) => infinite,
        _ if a == b => a,
        _ => Number::INVALID,
    }
}

#[inline]
fn finite_sum(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    // The larger term reaches bit 125. What the smaller one has below bit 0 only makes it odd.
    let exponent = a.magnitude().max(b.magnitude()).unwrap_or(0) - 125;
    let aligned = |term: Exact| {
        let inexact = term.significand != 0 && term.exponent + (term.significand.trailing_zeros() as i32) < exponent;
        let units = (term.in_units(exponent, Rounding::TowardZero) | u128::from(inexact)) as i128;
        if term.negative { -units } else { units }
    };
    let total = aligned(a) + aligned(b);
    let negative = match total {
        0 if a.negative != b.negative => rounding == Rounding::Down,
        0 => a.negative,
        _ => total < 0,
    };
    Exact { negative, significand: total.unsigned_abs(), exponent }
}
