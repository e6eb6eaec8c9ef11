//! Float operations that AMDGPU does not round correctly, each with the error that is put up with.

use super::float::{FloatOp, is_moderate, over_corners};
use super::{Context, Flags};
use crate::value::{Floats, Format, Nans, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Elementary {
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Pow,
    /// With an integer exponent.
    Powi,
}

/// OpenCL's bound for exponentials and logarithms, which LLVM's expansions aim at.
const ULPS: f64 = 3.0;

impl Elementary {
    pub fn arity(self) -> usize {
        if matches!(self, Self::Pow | Self::Powi) { 2 } else { 1 }
    }

    fn on_numbers(self, x: f64, y: f64) -> f64 {
        match self {
            Self::Exp => libm::exp(x),
            Self::Exp2 => libm::exp2(x),
            Self::Exp10 => libm::exp10(x),
            Self::Log => libm::log(x),
            Self::Log2 => libm::log2(x),
            Self::Log10 => libm::log10(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::Pow | Self::Powi => libm::pow(x, y),
        }
    }

    pub(super) fn apply(self, cx: &Context<'_>, operands: &[&Value]) -> Value {
        let format = cx.format();
        let x = cx.loosen(operands[0].floats(format));
        let y = match (self, operands.get(1).and_then(|power| power.exact())) {
            (Self::Pow, _) => cx.loosen(operands[1].floats(format)),
            (Self::Powi, Some(power)) => Floats::of(format, (power.signed(cx.operands[1].width()).low() as i64) as f64),
            (Self::Powi, None) => return cx.give_up(),
            _ => Floats::of(format, 0.0),
        };
        // The bare instructions flush.
        let flushed = |set: Floats| if cx.has(Flags::AFN | Flags::ACCURACY) { set.flushed(true) } else { set };
        let x = if cx.is_nominal { x } else { flushed(x) };
        let plain =
            over_corners(format, [x, y, Floats::of(format, 0.0)], |[x, y, _]| format.nearest(self.on_numbers(x, y)));
        if cx.is_nominal {
            return plain.into();
        }
        let Some(mut result) = self.bounded(cx, x, y, plain) else { return cx.give_up() };
        result.nans = result.nans.max(x.nans).max(y.nans);
        cx.loosen(flushed(result)).into()
    }

    fn bounded(self, cx: &Context<'_>, x: Floats, y: Floats, plain: Floats) -> Option<Floats> {
        let (format, size) = (x.format, x.largest_magnitude());
        let ulps = ULPS.max(cx.flags.ulps());
        if x.numbers.is_none() && self.arity() == 1 {
            return Some(plain);
        }
        match self {
            // The error of the scaled argument is magnified.
            Self::Exp | Self::Exp10 if cx.has(Flags::AFN) => Some(plain.within_ulps(ulps + 8.0 * size.min(1100.0))),
            Self::Exp | Self::Exp2 | Self::Exp10 | Self::Log | Self::Log2 | Self::Log10 => {
                Some(plain.within_ulps(ulps))
            }
            // The argument is multiplied by 1/2π in its own format, with no reduction.
            Self::Sin | Self::Cos => {
                let spread = x.numbers.map_or(0.0, |(least, most)| most - least);
                let error = 4.0 * format.epsilon() * size.max(1.0) + spread;
                Some(if error < 1.0 { plain.widened(|_| error) } else { plain.with(-1.0).with(1.0) })
            }
            // It is `exp2(y * log2(x))`, which knows nothing of negative bases.
            Self::Pow | Self::Powi => {
                let (base, power) = (x.single()?, y.single()?);
                let is_ordinary = base > 0.0 && is_moderate(x) && is_moderate(plain) && !plain.meets(-0.0, 0.0);
                let error = (power * libm::log2(base)).abs() + if self == Self::Powi { power.abs() } else { 0.0 };
                (is_ordinary && power.is_finite()).then(|| plain.within_ulps(ulps + 8.0 * error))
            }
        }
    }
}

/// A division or a square root that `!fpmath` or a fast-math flag lets go through `rcp` or `rsq`.
pub(super) fn quotient_or_root(cx: &Context<'_>, op: FloatOp, [a, b, _]: [Floats; 3], exact: Floats) -> Option<Floats> {
    let format = exact.format;
    let ulps = cx.flags.ulps().max(if cx.has(Flags::AFN | Flags::ARCP) { ULPS } else { 1.0 });
    if !ulps.is_finite() {
        return None;
    }
    // The f64 instructions give about half of the digits.
    let ulps = if format == Format::Double && cx.has(Flags::AFN) { ulps + f64::from(1 << 30) } else { ulps };
    let flushed = |set: Floats| if cx.has(Flags::AFN) { set.flushed(true) } else { cx.loosen(set) };
    if op == FloatOp::Sqrt {
        return Some(exact.join(FloatOp::Sqrt.over(format, [flushed(a), b, b])).within_ulps(ulps));
    }
    let is_extreme = |set: Floats| !is_moderate(set) || set.meets(-0.0, 0.0);
    if format == Format::Double && cx.has(Flags::AFN) && (is_extreme(a) || is_extreme(b)) {
        // Newton's steps make a NaN of zero and infinity.
        return None;
    }
    let mut result = exact;
    // The 2.5 ulp of OpenCL are met by scaling, which flushes where the mode allows.
    if cx.has(Flags::AFN | Flags::ARCP) {
        let (one, zero) = (Floats::of(format, 1.0), Floats::of(format, 0.0));
        let reciprocal = flushed(FloatOp::Div.over(format, [one, flushed(b), zero]).within_ulps(1.0));
        result = result.join(FloatOp::Mul.over(format, [a, Floats { nans: Nans::None, ..reciprocal }, zero]));
    }
    Some(flushed(result.within_ulps(ulps)))
}
