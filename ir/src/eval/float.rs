//! Float arithmetic that IEEE 754 defines, and the freedom that fast-math flags and denormal modes add to it.

use super::{Context, Flags, Flush, approximate};
use crate::types::Leaf;
use crate::value::{Bits, Floats, Format, Int, Nans, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Neg,
    Abs,
    CopySign,
    Canonicalize,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Sqrt,
    Fma,
    /// Fused or not.
    MulAdd,
    Whole(ToWhole),
    /// `ldexp`.
    Scale,
    /// The fraction of `frexp`.
    Mantissa,
    /// `minnum` and `maxnum`, whose handling of signalling NaNs and of zeros has changed between releases.
    Num {
        max: bool,
    },
    /// MIR's `_IEEE` forms: a signalling NaN gives a NaN.
    NumIeee {
        max: bool,
    },
    /// `minimumnum` and `maximumnum`.
    Number {
        max: bool,
    },
    /// `minimum` and `maximum`.
    Extreme {
        max: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToWhole {
    Floor,
    Ceil,
    Trunc,
    Even,
    Away,
}

impl FloatOp {
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Abs | Self::Canonicalize | Self::Sqrt | Self::Whole(_) | Self::Mantissa => 1,
            Self::Fma | Self::MulAdd => 3,
            _ => 2,
        }
    }

    /// Rounding first to f64 changes no result of a narrower format, since it has over twice the digits.
    #[inline]
    fn on_numbers(self, format: Format, [a, b, c]: [f64; 3]) -> f64 {
        let ordered = |max| if a.total_cmp(&b).is_gt() == max { a } else { b };
        format.nearest(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem => libm::fmod(a, b),
            Self::Sqrt => a.sqrt(),
            Self::Fma | Self::MulAdd => format.fused(a, b, c, 0),
            Self::Whole(ToWhole::Floor) => libm::floor(a),
            Self::Whole(ToWhole::Ceil) => libm::ceil(a),
            Self::Whole(ToWhole::Trunc) => libm::trunc(a),
            Self::Whole(ToWhole::Even) => libm::roundeven(a),
            Self::Whole(ToWhole::Away) => libm::round(a),
            Self::Scale => libm::scalbn(a, b as i32),
            Self::Mantissa => libm::frexp(a).0,
            Self::Extreme { .. } if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Num { max } | Self::NumIeee { max } | Self::Number { max } | Self::Extreme { max } => {
                match (a.is_nan(), b.is_nan()) {
                    (true, _) => b,
                    (_, true) => a,
                    _ => ordered(max),
                }
            }
            Self::Neg | Self::Abs | Self::CopySign | Self::Canonicalize => a,
        })
    }

    pub(super) fn apply(self, cx: &Context<'_>, operands: &[&Value]) -> Value {
        let format = cx.format();
        if matches!(self, Self::Neg | Self::Abs | Self::CopySign) {
            return with_either_zero(cx, self.on_sign(cx, operands));
        }
        if let Some(result) = self.plainly(cx, operands) {
            return result;
        }
        let mut sets = [Floats::of(format, 0.0); 3];
        for ((set, value), leaf) in sets.iter_mut().zip(operands).zip(cx.operands) {
            *set = match (leaf, value) {
                (Leaf::Float(_), _) => cx.loosen(value.floats(format)),
                (_, Value::Exact(power)) => {
                    Floats::of(Format::Double, (power.signed(leaf.width()).saturated(16, true).low() as i64) as f64)
                }
                _ => return cx.give_up(),
            };
        }
        let signals = sets.iter().any(|set| set.nans == Nans::All);
        let is_a_range = |set: &Floats| set.numbers.is_some_and(|(least, most)| least != most);
        let mut result = self.over(format, sets);
        match self {
            Self::Rem | Self::Mantissa if sets.iter().any(is_a_range) => return cx.give_up(),
            Self::Canonicalize => result = canonical(cx, operands[0].floats(format), result),
            Self::NumIeee { .. } if signals && cx.is_nominal => result = Floats::of(format, f64::NAN),
            Self::Num { .. } | Self::NumIeee { .. } if signals && !cx.is_nominal => result = result.with(f64::NAN),
            _ => {}
        }
        if cx.is_nominal {
            return result.into();
        }
        if matches!(self, Self::Num { .. }) && sets[..2].iter().all(|set| set.meets(-0.0, 0.0)) {
            result = result.join(if sets[0].join(sets[1]).holds(-0.0) { Floats::of(format, -0.0) } else { result });
            result = result.join(if sets[0].join(sets[1]).holds(0.0) { Floats::of(format, 0.0) } else { result });
        }
        // A NaN may pass through unchanged.
        if signals && result.may_be_nan() && self != Self::Canonicalize {
            result.nans = Nans::All;
        }
        self.relaxed(cx, sets, result).map_or_else(|| cx.give_up(), |result| cx.loosen(result).into())
    }

    /// The one result of known operands, where nothing allows another.
    #[inline]
    fn plainly(self, cx: &Context<'_>, operands: &[&Value]) -> Option<Value> {
        let format = cx.format();
        let is_plain = matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Fma | Self::Whole(_));
        (is_plain && cx.flags.is_empty() && cx.flush(format) == Flush::Never).then_some(())?;
        let mut numbers = [0.0; 3];
        for (number, value) in numbers.iter_mut().zip(operands) {
            *number = format.decode(value.exact()?.low());
        }
        Some(self.on_numbers(format, numbers)).filter(|x| !x.is_nan()).map(|x| Value::of(format.encode(x)))
    }

    pub(super) fn over(self, format: Format, sets: [Floats; 3]) -> Floats {
        over_corners(format, sets, |numbers| self.on_numbers(format, numbers))
    }

    /// Adds the results of the rewrites that the flags allow. None if there is no useful bound.
    fn relaxed(self, cx: &Context<'_>, sets: [Floats; 3], mut result: Floats) -> Option<Floats> {
        let (format, [a, b, c]) = (cx.format(), sets);
        if self == Self::MulAdd {
            result = result.join(Self::Add.over(format, [cx.loosen(Self::Mul.over(format, sets)), c, c]));
        }
        // The sum that a product is fused into sees it unrounded.
        if self == Self::Mul && cx.has(Flags::CONTRACT) {
            let is_exact =
                |(a, b): (f64, f64)| result.single().is_some_and(|x| x.abs() > 1e-200 && libm::fma(a, b, -x) == 0.0);
            let is_zero = |set: Floats| set.largest_magnitude() == 0.0;
            if !a.single().zip(b.single()).is_some_and(is_exact) && !is_zero(a) && !is_zero(b) {
                result = result.within_ulps(1.0);
            }
            result = result.with_either_zero();
        }
        // LLVM also contracts (x + 1) * y to x * y + y.
        let is_one = |set: Floats| set.single().is_some_and(|x| x.abs() == 1.0);
        if matches!(self, Self::Add | Self::Sub) && cx.has(Flags::CONTRACT) && (is_one(a) || is_one(b)) {
            result = result.within_ulps(1.0);
        }
        if matches!(self, Self::Div | Self::Sqrt)
            && cx.has(Flags::ACCURACY | Flags::ARCP | Flags::AFN | Flags::CONTRACT)
        {
            result = approximate::quotient_or_root(cx, self, sets, result)?;
        }
        if cx.has(Flags::REASSOC)
            && matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Fma | Self::MulAdd)
        {
            // Another order may overflow or cancel where this one does not, unless all is of moderate size.
            sets.iter().chain([&result]).all(|set| is_moderate(*set)).then_some(())?;
            let size = match self {
                Self::Add | Self::Sub => a.largest_magnitude() + b.largest_magnitude(),
                Self::Mul | Self::Div => result.largest_magnitude(),
                _ => a.largest_magnitude() * b.largest_magnitude() + c.largest_magnitude(),
            };
            result = result.widened(|_| 8.0 * format.epsilon() * size).with_either_zero();
        }
        Some(result)
    }

    fn on_sign(self, cx: &Context<'_>, operands: &[&Value]) -> Value {
        let sign_width = cx.operands[1].width();
        let sign =
            match self {
                Self::CopySign => with_either_zero(&Context { result: cx.operands[1], ..*cx }, operands[1].clone())
                    .field(sign_width, sign_width - 1, 1),
                _ => Value::of(false),
            };
        let (format, width) = (cx.format(), cx.format().width());
        match (self, operands[0]) {
            (Self::Neg, Value::Floats(set)) if set.format == format => set.negated().into(),
            (Self::Neg, value) => {
                let Bits { known, free } = value.bits(width);
                Bits { known: known ^ Int::from(format.sign_bit()), free }.into()
            }
            (_, Value::Floats(set)) if set.format == format && set.numbers.is_some() => match sign.exact() {
                Some(sign) if sign.is_zero() => set.magnitudes(),
                Some(_) => set.magnitudes().negated(),
                None => set.magnitudes().join(set.magnitudes().negated()),
            }
            .into(),
            (_, value) => Value::concatenate([(value.field(width, 0, width - 1), width - 1), (sign, 1)]),
        }
    }
}

/// The hull of an operation's results at the corners of its operands.
pub(super) fn over_corners(format: Format, [a, b, c]: [Floats; 3], operation: impl Fn([f64; 3]) -> f64) -> Floats {
    let mut result = Floats::empty(format);
    for a in a.corners() {
        for b in b.corners() {
            result = c.corners().fold(result, |result, c| result.with(operation([a, b, c])));
        }
    }
    result
}

pub(super) fn is_moderate(set: Floats) -> bool {
    let limit = libm::scalbn(1.0, set.format.bias() / 3);
    let is_clear_of_zero = !set.meets(-1.0 / limit, 1.0 / limit);
    !set.may_be_nan() && set.largest_magnitude() <= limit && (is_clear_of_zero || set.meets(-0.0, 0.0))
}

fn canonical(cx: &Context<'_>, operand: Floats, loose: Floats) -> Floats {
    match operand.single().filter(|x| operand.format.is_denormal(*x)) {
        Some(x) if cx.flush(operand.format) == Flush::KeepingSign => Floats::of(operand.format, 0f64.copysign(x)),
        _ => loose,
    }
}

/// For operations that only move bits, and so never flush.
pub(super) fn with_either_zero(cx: &Context<'_>, value: Value) -> Value {
    match cx.result {
        Leaf::Float(format) if cx.has(Flags::NSZ) && !cx.is_nominal && !value.is_poison() => {
            let set = value.floats(format);
            if set.meets(-0.0, 0.0) { set.with_either_zero().into() } else { value }
        }
        _ => value,
    }
}
