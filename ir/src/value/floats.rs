//! A set of floats: an interval of numbers, and perhaps NaNs.

use super::{Bits, Format, Rounding};

/// In order: each holds the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nans {
    None,
    /// Of any sign and payload.
    Quiet,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Floats {
    pub format: Format,
    /// The least and the greatest, where -0 is less than +0.
    pub numbers: Option<(f64, f64)>,
    pub nans: Nans,
}

impl Floats {
    pub fn empty(format: Format) -> Self {
        Self { format, numbers: None, nans: Nans::None }
    }

    pub fn all(format: Format) -> Self {
        Self { format, numbers: Some((f64::NEG_INFINITY, f64::INFINITY)), nans: Nans::All }
    }

    pub fn of(format: Format, x: f64) -> Self {
        Self::empty(format).with(x)
    }

    /// Holds every float that has the known bits.
    pub fn of_bits(format: Format, known: u64, free: u64) -> Self {
        let (least, most) = (format.magnitude(known), format.magnitude(known | free));
        let nans = match most > format.infinity() {
            false => Nans::None,
            true if known & format.quiet_bit() != 0 => Nans::Quiet,
            true => Nans::All,
        };
        let (near, far) = (format.decode(least), format.decode(most.min(format.infinity())));
        let numbers = match (free & format.sign_bit(), known & format.sign_bit()) {
            (0, 0) => (near, far),
            (0, _) => (-far, -near),
            _ => (-far, far),
        };
        Self { format, numbers: (least <= format.infinity()).then_some(numbers), nans }
    }

    /// A NaN adds the quiet ones.
    #[must_use]
    pub fn with(mut self, x: f64) -> Self {
        if x.is_nan() {
            self.nans = self.nans.max(Nans::Quiet);
        } else {
            let (least, most) = self.numbers.unwrap_or((x, x));
            self.numbers =
                Some((std::cmp::min_by(least, x, f64::total_cmp), std::cmp::max_by(most, x, f64::total_cmp)));
        }
        self
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let joined = other.numbers.map_or(self, |(least, most)| self.with(least).with(most));
        Self { nans: self.nans.max(other.nans), ..joined }
    }

    pub fn may_be_nan(self) -> bool {
        self.nans != Nans::None
    }

    pub fn may_be_infinite(self) -> bool {
        self.holds(f64::INFINITY) || self.holds(f64::NEG_INFINITY)
    }

    pub fn holds(self, x: f64) -> bool {
        self.meets(x, x)
    }

    pub fn meets(self, from: f64, to: f64) -> bool {
        self.numbers.is_some_and(|(least, most)| least.total_cmp(&to).is_le() && from.total_cmp(&most).is_le())
    }

    pub fn admits(self, bits: u64) -> bool {
        match self.format.decode(bits) {
            x if !x.is_nan() => self.holds(x),
            _ => self.nans >= if bits & self.format.quiet_bit() != 0 { Nans::Quiet } else { Nans::All },
        }
    }

    /// The number, if it is the only member.
    pub fn single(self) -> Option<f64> {
        self.numbers.filter(|(least, most)| least.to_bits() == most.to_bits() && !self.may_be_nan()).map(|both| both.0)
    }

    pub fn largest_magnitude(self) -> f64 {
        self.numbers.map_or(0.0, |(least, most)| least.abs().max(most.abs()))
    }

    /// The members at which an operation that is monotonic on each side of zero takes its extremes.
    pub fn corners(self) -> impl Iterator<Item = f64> + Clone {
        let (least, most) = self.numbers.unzip();
        let inside =
            |x: f64| self.numbers.filter(|(a, b)| a.total_cmp(&x).is_lt() && x.total_cmp(b).is_lt()).map(|_| x);
        let most = most.filter(|most| Some(most.to_bits()) != least.map(f64::to_bits));
        [least, inside(-0.0), inside(0.0), most, self.may_be_nan().then_some(f64::NAN)].into_iter().flatten()
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self { numbers: self.numbers.map(|(least, most)| (-most, -least)), ..self }
    }

    #[must_use]
    pub fn magnitudes(self) -> Self {
        self.corners().fold(Self { numbers: None, ..self }, |set, x| set.with(x.abs()))
    }

    /// Adds the zeros that its denormals may become.
    #[must_use]
    pub fn flushed(self, keeps_sign: bool) -> Self {
        let (least, most) = (self.format.least(), self.format.least_normal().next_down());
        let positive = if self.meets(least, most) { self.with(0.0) } else { self };
        if self.meets(-most, -least) { positive.with(if keeps_sign { -0.0 } else { 0.0 }) } else { positive }
    }

    #[must_use]
    pub fn with_either_zero(self) -> Self {
        if self.meets(-0.0, 0.0) { self.with(-0.0).with(0.0) } else { self }
    }

    /// Widens by an error that depends on the value. A number near the largest may overflow, and one that has
    /// overflowed may not have.
    #[must_use]
    pub fn widened(self, error: impl Fn(f64) -> f64) -> Self {
        let Some((least, most)) = self.numbers else { return self };
        let greatest = self.format.greatest();
        let (least, most) = (least.min(greatest), most.max(-greatest));
        let moved = |x: f64, sign: f64| if x.is_finite() { x + sign * error(x) } else { x };
        self.with(self.format.round(moved(least, -1.0), Rounding::Down))
            .with(self.format.round(moved(most, 1.0), Rounding::Up))
    }

    /// No error changes a sign, or makes a zero of infinity.
    #[must_use]
    pub fn within_ulps(self, ulps: f64) -> Self {
        let mut wide = self.widened(|x| ulps * self.format.ulp(x));
        if let (Some((least, most)), Some((wide_least, wide_most))) = (self.numbers, &mut wide.numbers) {
            if least.is_sign_positive() && wide_least.is_sign_negative() {
                *wide_least = 0.0;
            }
            if most.is_sign_negative() && wide_most.is_sign_positive() {
                *wide_most = -0.0;
            }
        }
        wide
    }

    /// The bits that all members share.
    pub fn bits(self) -> Bits {
        let format = self.format;
        let numbers = self.numbers.map(|(least, most)| {
            if least.is_sign_negative() == most.is_sign_negative() {
                Bits::between(&format.encode(least).into(), &format.encode(most).into())
            } else {
                let magnitudes = Bits::between(&0u64.into(), &format.encode(self.largest_magnitude()).into());
                Bits { free: magnitudes.free | super::Int::from(format.sign_bit()), ..magnitudes }
            }
        });
        let known = format.infinity() | if self.nans == Nans::Quiet { format.quiet_bit() } else { 0 };
        let nans = Bits { known: known.into(), free: ((u64::MAX >> (64 - format.width())) ^ known).into() };
        match numbers {
            Some(numbers) if self.may_be_nan() => numbers.join(&nans),
            Some(numbers) => numbers,
            None => nans,
        }
    }
}
