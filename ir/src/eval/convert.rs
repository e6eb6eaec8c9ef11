//! Conversions, comparisons and classes of floats.

use super::float::over_corners;
use super::{Context, Flags};
use crate::types::Leaf;
use crate::value::{Bits, Floats, Format, Int, Nans, Rounding, Value, whole_part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutOfRange {
    Poison,
    Unspecified,
    /// And a NaN gives zero.
    Saturate,
}

const SIGNALLING: u32 = 1;
const QUIET: u32 = 2;

/// The bits of `llvm.is.fpclass` for a word of `nofpclass`.
pub(crate) fn class_mask(word: &str) -> Option<u32> {
    const SINGLE: [&str; 10] = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    let single = |word: &str| SINGLE.iter().position(|known| *known == word).map(|bit| 1 << bit);
    match word {
        "all" => Some(1023),
        "nan" => Some(SIGNALLING | QUIET),
        _ => single(word).or_else(|| Some(single(&format!("n{word}"))? | single(&format!("p{word}"))?)),
    }
}

/// Those that the value may be of.
pub(super) fn classes(value: &Value, format: Format) -> u32 {
    let set = value.floats(format);
    let normal = format.least_normal();
    let spans =
        [(0.0, 0.0), (format.least(), normal.next_down()), (normal, format.greatest()), (f64::INFINITY, f64::INFINITY)];
    let numbers = spans.into_iter().enumerate().fold(0, |classes, (index, (from, to))| {
        classes | u32::from(set.meets(from, to)) << (6 + index) | u32::from(set.meets(-to, -from)) << (5 - index)
    });
    numbers
        | match set.nans {
            Nans::None => 0,
            Nans::Quiet => QUIET,
            Nans::All if value.exact().is_some() => SIGNALLING,
            Nans::All => SIGNALLING | QUIET,
        }
}

fn truth(possible: u32, wanted: u32) -> Value {
    match (possible & wanted != 0, possible & !wanted != 0) {
        (true, true) => Value::any(1),
        (holds, _) => Value::of(holds),
    }
}

/// A target's comparison may give a wider result than one bit.
fn widened(cx: &Context<'_>, truth: Value) -> Value {
    if cx.result == Leaf::BOOL { truth } else { truth.bits(1).into() }
}

pub(super) fn is_class(cx: &Context<'_>, operands: &[&Value]) -> Value {
    let Some(mask) = operands[1].exact() else { return cx.give_up() };
    widened(cx, truth(classes(operands[0], cx.format()), mask.low() as u32))
}

pub(super) fn compare(cx: &Context<'_>, relations: u8, operands: &[&Value]) -> Value {
    let [a, b] = [0, 1].map(|index| cx.loosen(operands[index].floats(cx.format())));
    let ordered = a.numbers.zip(b.numbers).map_or(0, |((a_least, a_most), (b_least, b_most))| {
        u32::from(a_least <= b_most && b_least <= a_most)
            | u32::from(a_most > b_least) << 1
            | u32::from(a_least < b_most) << 2
    });
    widened(cx, truth(ordered | u32::from(a.may_be_nan() || b.may_be_nan()) << 3, relations.into()))
}

pub(super) fn int_to_float(cx: &Context<'_>, signed: bool, operand: &Value) -> Value {
    let (format, width) = (cx.format(), cx.operands[0].width());
    let bits = operand.bits(width);
    if cx.has(Flags::NNEG) && bits.most().bit(width - 1) {
        return Value::Poison;
    }
    let sign = if signed { &bits.free & Int::power_of_two(width - 1) } else { Int::ZERO };
    let number = |bits: Int| format.of_scaled(&bits.extended(width, signed), 0);
    Floats::of(format, number(&bits.known | &sign)).with(number(bits.most() ^ sign)).into()
}

pub(super) fn float_to_int(cx: &Context<'_>, signed: bool, out_of_range: OutOfRange, operand: &Value) -> Value {
    let (set, width) = (operand.floats(cx.format()), cx.result.width());
    let whole = |x: f64| match x {
        _ if x.is_finite() => whole_part(x),
        _ if x.is_nan() => Int::ZERO,
        _ => Int::from(x.signum() as i64) << width,
    };
    let fits = set.corners().all(|x| !x.is_nan() && whole(x).fits(width, signed));
    match out_of_range {
        OutOfRange::Poison if !fits => Value::Poison,
        OutOfRange::Unspecified if !fits => Value::any(width),
        _ => {
            let results = set.corners().map(|x| whole(x).saturated(width, signed).wrap(width));
            results
                .clone()
                .min()
                .zip(results.max())
                .map_or(Value::Poison, |(least, most)| Bits::between(&least, &most).into())
        }
    }
}

pub(super) fn float_to_float(cx: &Context<'_>, rounding: Rounding, operand: &Value) -> Value {
    let (from, Leaf::Float(to)) = (cx.loosen(operand.floats(cx.format())), cx.result) else { return cx.give_up() };
    let zero = Floats::of(to, 0.0);
    let mut result = over_corners(to, [from, zero, zero], |[x, ..]| to.round(x, rounding));
    if !cx.is_nominal {
        result.nans = from.nans;
        // It may round twice, or be merged with the operation before it.
        if cx.has(Flags::AFN | Flags::CONTRACT) && to.width() < from.format.width() {
            result = result.within_ulps(1.0);
        }
    }
    cx.loosen(result).into()
}

pub(super) fn exponent(cx: &Context<'_>, operand: &Value) -> Value {
    match cx.loosen(operand.floats(cx.format())).single() {
        Some(x) if x.is_finite() => Value::Exact(Int::from(i64::from(libm::frexp(x).1)).wrap(cx.result.width())),
        _ => Value::any(cx.result.width()),
    }
}
