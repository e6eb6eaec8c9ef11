//! Operations that stand for one AMDGPU instruction, as AMD's guides describe it.

use std::f64::consts::TAU;

use super::Context;
use super::float::{is_moderate, over_corners};
use crate::value::{Floats, Format, Int, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TargetOp {
    /// A value, an offset and a width, of which five bits count.
    BitField {
        signed: bool,
    },
    /// Each gives -1 if it finds no bit.
    FirstBitHigh {
        signed: bool,
    },
    FirstBitLow,
    Mul24 {
        signed: bool,
        high: bool,
    },
    Permute,
    AlignByte,
    Lerp,
    /// A sum of absolute differences of elements of so many bits.
    Differences(u32),
    Rcp,
    Rsq,
    Sqrt,
    Exp2,
    Log2,
    /// Of whole turns.
    Sin,
    Cos,
    Fract,
    /// Zero times anything is zero.
    MulLegacy,
    Median,
    Clamp,
    /// A numerator, a denominator, and whether the numerator is wanted.
    DivScale,
    DivScaleFlag,
    DivFmas,
    DivFixup,
}

impl TargetOp {
    pub fn arity(self) -> usize {
        match self {
            Self::DivFmas => 4,
            Self::BitField { .. } | Self::Permute | Self::AlignByte | Self::Lerp | Self::Differences(_) => 3,
            Self::Median | Self::DivScale | Self::DivScaleFlag | Self::DivFixup => 3,
            Self::Mul24 { .. } | Self::MulLegacy => 2,
            _ => 1,
        }
    }

    pub(super) fn apply(self, cx: &Context<'_>, operands: &[&Value]) -> Value {
        let known: Option<Vec<_>> = operands.iter().map(|value| value.exact().map(Int::low)).collect();
        let result = match self {
            Self::Rcp | Self::Rsq | Self::Sqrt | Self::Exp2 | Self::Log2 | Self::Sin | Self::Cos => {
                self.estimate(cx, operands[0]).map(Value::from)
            }
            Self::Fract | Self::MulLegacy | Self::Median | Self::Clamp => self.on_sets(cx, operands).map(Value::from),
            Self::DivScale | Self::DivScaleFlag | Self::DivFmas | Self::DivFixup => {
                // The guides do not describe the edges well enough to hold hardware to them.
                let is_ordinary = |value: &&Value| {
                    Some(value.floats(cx.format())).is_some_and(|set| is_moderate(set) && !set.meets(-0.0, 0.0))
                };
                let floats = &operands[..if matches!(self, Self::DivFmas | Self::DivFixup) { 3 } else { 2 }];
                known
                    .filter(|_| cx.is_nominal || floats.iter().all(is_ordinary))
                    .map(|known| self.divide(cx.format(), &known))
            }
            _ => {
                known.and_then(|known| self.on_bits(cx, &known)).map(|bits| Value::Exact(bits.wrap(cx.result.width())))
            }
        };
        result.unwrap_or_else(|| cx.give_up())
    }

    fn on_bits(self, cx: &Context<'_>, known: &[u64]) -> Option<Int> {
        let width = cx.operands[0].width();
        let [a, b, c] = [0, 1, 2].map(|index| known.get(index).copied().unwrap_or(0));
        let part = |x: u64, bits: u32, index: u32| x >> (bits * index) & ((1 << bits) - 1);
        let bytes = |byte: &dyn Fn(u32) -> u64| Int::from((0..4).map(|index| byte(index) << (8 * index)).sum::<u64>());
        let position = |found: Option<u32>| found.map_or(Int::Small(-1), Int::from);
        Some(match self {
            Self::BitField { signed } if width == 32 => {
                (Int::from(a).extended(32, signed) >> (b as u32 & 31)).extended(c as u32 & 31, signed)
            }
            Self::FirstBitHigh { signed } => {
                let value = Int::from(a).extended(width, signed);
                let length = if value.is_negative() { !&value } else { value }.bit_length();
                position((length > 0).then(|| width - length))
            }
            Self::FirstBitLow => position(Int::from(a).trailing_zeros()),
            Self::Mul24 { signed, high } => {
                (Int::from(a).extended(24, signed) * Int::from(b).extended(24, signed)) >> if high { 32 } else { 0 }
            }
            Self::Permute => bytes(&|index| match part(c, 8, index) as u32 {
                choice @ 0..8 => part(a << 32 | b, 8, choice),
                choice @ 8..12 => 255 * part(a << 32 | b, 1, 16 * (choice - 8) + 15),
                12 => 0,
                _ => 255,
            }),
            // Generations differ on larger shifts.
            Self::AlignByte if c < 4 => Int::from((a << 32 | b) >> (8 * c)),
            Self::Lerp => bytes(&|index| (part(a, 8, index) + part(b, 8, index) + part(c, 1, 8 * index)) / 2),
            Self::Differences(bits) => {
                Int::from((0..32 / bits).map(|index| part(a, bits, index).abs_diff(part(b, bits, index))).sum::<u64>())
                    + Int::from(c)
            }
            _ => return None,
        })
    }

    fn estimate(self, cx: &Context<'_>, operand: &Value) -> Option<Floats> {
        let format = cx.format();
        let is_periodic = matches!(self, Self::Sin | Self::Cos);
        let flush = |x: f64| {
            if format == Format::Single && !is_periodic && format.is_denormal(x) { 0f64.copysign(x) } else { x }
        };
        let function = |x: f64| match self {
            Self::Rcp => 1.0 / x,
            Self::Rsq => 1.0 / x.sqrt(),
            Self::Sqrt => x.sqrt(),
            Self::Exp2 => libm::exp2(x),
            Self::Log2 => libm::log2(x),
            Self::Sin => libm::sin(TAU * libm::fmod(x, 1.0)),
            _ => libm::cos(TAU * libm::fmod(x, 1.0)),
        };
        let (x, zero) = (cx.loosen(operand.floats(format)), Floats::of(format, 0.0));
        let flushed = over_corners(format, [x, zero, zero], |[x, ..]| flush(format.nearest(function(flush(x)))));
        if cx.is_nominal {
            return Some(flushed);
        }
        // LLVM folds a constant without flushing.
        let plain = flushed.join(over_corners(format, [x, zero, zero], |[x, ..]| format.nearest(function(x))));
        let wide = match format {
            // Before gfx10 the domain ends at 256 turns.
            _ if is_periodic => {
                x.single().filter(|x| x.abs() <= 256.0).map(|_| plain.widened(|_| 4.0 * format.epsilon()))?
            }
            Format::Double => plain.within_ulps(f64::from(1 << 29)),
            _ => plain.within_ulps(1.0),
        };
        let wide = if format == Format::Single { wide.flushed(true) } else { wide };
        Some(cx.loosen(Floats { nans: wide.nans.max(x.nans), ..wide }))
    }

    fn on_sets(self, cx: &Context<'_>, operands: &[&Value]) -> Option<Floats> {
        let format = cx.format();
        let read = |index| {
            operands.get(index).map_or(Floats::of(format, 0.0), |value: &&Value| cx.loosen(value.floats(format)))
        };
        let sets = [0, 1, 2].map(read);
        let mut result = over_corners(format, sets, |[a, b, c]| match self {
            Self::Fract if a.is_finite() => format.nearest(a - libm::floor(a)).min(1.0 - format.epsilon() / 2.0),
            Self::Fract => f64::NAN,
            Self::MulLegacy if a == 0.0 || b == 0.0 => 0.0,
            Self::MulLegacy => format.nearest(a * b),
            Self::Clamp if a > 0.0 => a.min(1.0),
            Self::Clamp => 0.0,
            _ if a.is_nan() || b.is_nan() || c.is_nan() => a.min(b).min(c),
            _ => a.min(b).max(a.max(b).min(c)),
        });
        if cx.is_nominal {
            return Some(result);
        }
        match self {
            Self::Fract if sets[0].numbers.is_some_and(|(least, most)| libm::floor(least) != libm::floor(most)) => {
                return None;
            }
            // It depends on the mode and the generation.
            Self::Median | Self::Clamp if sets.iter().any(|set| set.may_be_nan()) => return None,
            Self::Median | Self::Clamp => result = result.with_either_zero(),
            _ if result.may_be_nan() => result.nans = result.nans.max(sets[0].nans).max(sets[1].nans),
            _ => {}
        }
        Some(cx.loosen(result))
    }

    /// The steps around Newton's iteration that keep it clear of denormals.
    fn divide(self, format: Format, known: &[u64]) -> Value {
        let [a, b, c] = [0, 1, 2].map(|index| format.decode(known[index]));
        let field = |index: usize| (format.magnitude(known[index]) >> format.fraction_bits()) as i32;
        let (step, extreme, tiny) = if format == Format::Double { (128, 768, 53) } else { (64, 96, 24) };
        let gap = field(0) - field(1);
        let number = match self {
            Self::DivScaleFlag => return Value::of(gap.abs() >= extreme),
            Self::DivScale if a == 0.0 || b == 0.0 => f64::NAN,
            Self::DivScale => {
                let (mut numerator, mut denominator) = (0, 0);
                if gap >= extreme {
                    denominator = step;
                } else if field(1) >= 2 * format.bias() - 1 {
                    (numerator, denominator) = (if gap <= -extreme { 0 } else { -step }, -step);
                } else if gap <= -extreme {
                    numerator = step;
                } else if field(1) == 0 || field(0) <= tiny {
                    (numerator, denominator) = (step, step);
                }
                if known[2] & 1 == 1 { libm::scalbn(a, numerator) } else { libm::scalbn(b, denominator) }
            }
            Self::DivFmas if known[3] & 1 == 0 => format.fused(a, b, c, 0),
            Self::DivFmas => format.fused(a, b, c, if field(2) > format.bias() { step } else { -step }),
            _ => {
                let is_special = |x: f64| x == 0.0 || !x.is_finite();
                let vanishes =
                    format != Format::Half && field(1) - field(2) > format.bias() + format.fraction_bits() as i32;
                match c / b {
                    quotient if is_special(b) || is_special(c) => quotient,
                    quotient if vanishes => 0f64.copysign(quotient),
                    quotient => if a.is_nan() { f64::INFINITY } else { a }.copysign(quotient),
                }
            }
        };
        Floats::of(format, format.nearest(number)).into()
    }
}
