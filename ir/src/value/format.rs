//! The float formats. Each number of each is an `f64`, so that is how they are computed.

use super::Int;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

impl Format {
    /// MIR's `s16` is never a bfloat.
    pub fn of_width(width: u32) -> Option<Self> {
        [Self::Half, Self::Single, Self::Double].into_iter().find(|format| format.width() == width)
    }

    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double"][self as usize]
    }

    pub fn width(self) -> u32 {
        [16, 16, 32, 64][self as usize]
    }

    pub fn fraction_bits(self) -> u32 {
        [10, 7, 23, 52][self as usize]
    }

    pub fn bias(self) -> i32 {
        [15, 127, 127, 1023][self as usize]
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    pub fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign_bit() - 1)
    }

    pub fn least(self) -> f64 {
        self.decode(1)
    }

    pub fn least_normal(self) -> f64 {
        libm::scalbn(1.0, 1 - self.bias())
    }

    pub fn greatest(self) -> f64 {
        self.decode(self.infinity() - 1)
    }

    /// The distance from 1 to the next number.
    pub fn epsilon(self) -> f64 {
        libm::scalbn(1.0, -(self.fraction_bits() as i32))
    }

    pub fn is_denormal(self, x: f64) -> bool {
        x != 0.0 && x.abs() < self.least_normal()
    }

    /// The power of two of a number's last place.
    fn last_place(self, x: f64) -> i32 {
        let exponent = if x == 0.0 { i32::MIN } else { libm::ilogb(x) };
        exponent.clamp(1 - self.bias(), self.bias()) - self.fraction_bits() as i32
    }

    pub fn ulp(self, x: f64) -> f64 {
        libm::scalbn(1.0, self.last_place(x))
    }

    /// A NaN loses its payload.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::BFloat => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
                let magnitude = match exponent {
                    0 => libm::scalbn(fraction, -24),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    _ => libm::scalbn(1024.0 + fraction, exponent - 25),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    /// `x` is a number of this format, or a NaN.
    #[inline]
    pub fn encode(self, x: f64) -> u64 {
        match self {
            _ if x.is_nan() => self.infinity() | self.quiet_bit(),
            Self::Double => x.to_bits(),
            Self::Single => (x as f32).to_bits().into(),
            Self::BFloat => ((x as f32).to_bits() >> 16).into(),
            Self::Half => {
                let place = self.last_place(x);
                let finite = || (((place + 24) as u64) << 10) + libm::scalbn(x.abs(), -place) as u64;
                u64::from(x.is_sign_negative()) << 15 | if x.is_infinite() { self.infinity() } else { finite() }
            }
        }
    }

    #[inline]
    pub fn nearest(self, x: f64) -> f64 {
        match self {
            Self::Double => x,
            Self::Single => (x as f32).into(),
            _ => self.round(x, Rounding::Nearest),
        }
    }

    pub fn round(self, x: f64, rounding: Rounding) -> f64 {
        if !x.is_finite() || self == Self::Double {
            return x;
        }
        let place = self.last_place(x);
        let scaled = libm::scalbn(x, -place);
        // Far below the last place, scaling may have lost the number.
        let scaled = if scaled == 0.0 && x != 0.0 { 0.25f64.copysign(x) } else { scaled };
        let (whole, may_overflow) = match rounding {
            Rounding::Nearest => (libm::roundeven(scaled), true),
            Rounding::Up => (scaled.ceil(), x > 0.0),
            Rounding::Down => (scaled.floor(), x < 0.0),
            Rounding::TowardZero => (scaled.trunc(), false),
        };
        match libm::scalbn(whole, place) {
            rounded if rounded.abs() <= self.greatest() => rounded,
            _ => if may_overflow { f64::INFINITY } else { self.greatest() }.copysign(x),
        }
    }

    /// `value` times two to the `exponent`, rounded once.
    pub fn of_scaled(self, value: &Int, exponent: i32) -> f64 {
        let magnitude = value.abs();
        let least_place = 1 - self.bias() - self.fraction_bits() as i32;
        let excess = magnitude.bit_length() as i32 - self.fraction_bits() as i32 - 1;
        let dropped = excess.max(least_place.saturating_sub(exponent)).max(0) as u32;
        let kept = (&magnitude >> dropped).low();
        let is_half = dropped > 0 && magnitude.bit(dropped - 1);
        let up = is_half && (kept & 1 == 1 || magnitude.trailing_zeros() != Some(dropped - 1));
        let rounded =
            self.nearest(libm::scalbn((kept + u64::from(up)) as f64, exponent.saturating_add(dropped as i32)));
        if value.is_negative() { -rounded } else { rounded }
    }

    /// `a * b + c` times two to the `scale`, rounded once.
    pub fn fused(self, a: f64, b: f64, c: f64, scale: i32) -> f64 {
        if self == Self::Double && scale == 0 || a == 0.0 || b == 0.0 || ![a, b, c].iter().all(|x| x.is_finite()) {
            return self.nearest(libm::scalbn(libm::fma(a, b, c), scale));
        }
        if self != Self::Double {
            // The product is exact. Rounding the sum to odd makes the second rounding harmless.
            let (product, sum) = (a * b, a * b + c);
            let error = (product - (sum - (sum - product))) + (c - (sum - product));
            let odd = if error > 0.0 { sum.next_up() } else { sum.next_down() };
            return self.nearest(libm::scalbn(if error == 0.0 || sum.to_bits() & 1 == 1 { sum } else { odd }, scale));
        }
        let ((a, a_exponent), (b, b_exponent), (c, c_exponent)) = (split(a), split(b), split(c));
        let exponent = c_exponent.min(a_exponent + b_exponent);
        let sum = ((a * b) << (a_exponent + b_exponent - exponent) as u32) + (c << (c_exponent - exponent) as u32);
        self.of_scaled(&sum, exponent + scale)
    }
}

/// A finite number as an integer and a power of two.
fn split(x: f64) -> (Int, i32) {
    let (fraction, exponent) = libm::frexp(x);
    ((libm::scalbn(fraction, 53) as i64).into(), exponent - 53)
}

/// Of a finite number, toward zero.
pub(crate) fn whole_part(x: f64) -> Int {
    match split(x.trunc()) {
        (value, exponent @ 0..) => value << exponent as u32,
        (value, exponent) => value >> exponent.unsigned_abs(),
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::QuickCheck;
    use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
    use rustc_apfloat::{Float, FloatConvert, Round};

    use super::*;

    fn agrees_with_apfloat<F: Float>(format: Format, [a, b, c]: [u64; 3]) -> bool
    where
        Double: FloatConvert<F>,
    {
        let read = |bits: u64| F::from_bits(u128::from(bits & (u64::MAX >> (64 - format.width()))));
        let same =
            |ours: f64, theirs: F| theirs.is_nan() && ours.is_nan() || format.encode(ours) == theirs.to_bits() as u64;
        // Near the format's range, where rounding has most to do.
        let wide = f64::from_bits(format.decode(a).to_bits() ^ b >> 30);
        let narrowed = |round| Double::from_bits(wide.to_bits().into()).convert_r(round, &mut false).value;
        let modes = [
            (Rounding::Nearest, Round::NearestTiesToEven),
            (Rounding::Up, Round::TowardPositive),
            (Rounding::Down, Round::TowardNegative),
            (Rounding::TowardZero, Round::TowardZero),
        ];
        let whole = i128::from(a as i64) >> (b % 64) << (c % 64);
        same(
            format.fused(format.decode(a), format.decode(b), format.decode(c), 0),
            read(a).mul_add(read(b), read(c)).value,
        ) && same(format.of_scaled(&Int::Small(whole), 0), F::from_i128(whole).value)
            && modes.into_iter().all(|(ours, theirs)| same(format.round(wide, ours), narrowed(theirs)))
    }

    #[test]
    fn rounding_is_that_of_llvms_own_floats() {
        fn property(a: u64, b: u64, c: u64) -> bool {
            agrees_with_apfloat::<Half>(Format::Half, [a, b, c])
                && agrees_with_apfloat::<BFloat>(Format::BFloat, [a, b, c])
                && agrees_with_apfloat::<Single>(Format::Single, [a, b, c])
                && agrees_with_apfloat::<Double>(Format::Double, [a, b, c])
        }
        let random = quickcheck::Gen::from_size_and_seed(100, 1);
        QuickCheck::new().rng(random).tests(20_000).max_tests(20_000).quickcheck(property as fn(u64, u64, u64) -> bool);
    }
}
