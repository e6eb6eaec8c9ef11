//! Values apart from any format, and how they round.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// What a float's bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Finite(Exact),
    Infinite {
        negative: bool,
    },
    /// The payload is the fraction field, moved up so that bit 63 is the quiet bit.
    Nan {
        negative: bool,
        payload: u64,
    },
}

/// `±significand × 2^exponent`. The significand need not be normalised, and a zero keeps its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exact {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

impl Number {
    /// The result of an invalid operation: 0xffc00000 as an f32.
    pub const INVALID: Self = Self::Nan { negative: true, payload: 1 << 63 };

    pub fn is_nan(self) -> bool {
        matches!(self, Self::Nan { .. })
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Finite(Exact { significand: 0, .. }))
    }

    pub fn is_negative(self) -> bool {
        let (Self::Finite(Exact { negative, .. }) | Self::Infinite { negative } | Self::Nan { negative, .. }) = self;
        negative
    }

    /// The number times `2^by`.
    pub fn scaled(self, by: i32) -> Self {
        // Far beyond every format, and far from overflowing the exponent.
        const LIMIT: i32 = 1 << 16;
        match self {
            Self::Finite(exact) => Self::Finite(Exact { exponent: exact.exponent + by.clamp(-LIMIT, LIMIT), ..exact }),
            _ => self,
        }
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self::Finite(Exact { negative: integer < 0, significand: integer.unsigned_abs().into(), exponent: 0 })
    }
}

impl Exact {
    /// The exponent of the highest bit that is set. Zero has none.
    pub fn magnitude(self) -> Option<i32> {
        Some(self.exponent + self.significand.checked_ilog2()? as i32)
    }

    /// The absolute value in whole units of `2^unit`, which must fit.
    pub fn in_units(self, unit: i32, rounding: Rounding) -> u128 {
        let Ok(dropped @ 1..) = u32::try_from(unit - self.exponent) else {
            return self.significand.unbounded_shl((self.exponent - unit) as u32);
        };
        let units = self.significand.unbounded_shr(dropped);
        let rest = self.significand - units.unbounded_shl(dropped);
        let away = match rounding {
            Rounding::NearestEven => 1u128.checked_shl(dropped - 1).is_some_and(|half| rest + (units & 1) > half),
            _ => rest != 0 && rounding.is_away_from_zero(self.negative),
        };
        units + u128::from(away)
    }
}

impl Rounding {
    /// Whether a value of this sign can gain in magnitude.
    pub fn is_away_from_zero(self, negative: bool) -> bool {
        match self {
            Self::NearestEven => true,
            Self::Up => !negative,
            Self::Down => negative,
            Self::TowardZero => false,
        }
    }
}
