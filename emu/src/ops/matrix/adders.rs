//! How each generation adds a few products to a running sum. `docs/matrices.md` gives the source of each.
//!
//! Every f64 operation here is exact, except where it is the rounding that is being modelled. Infinities need no care,
//! since f64 treats them as the hardware does.

use super::element::{Codec, Factor, Integer, TINY, binade, larger, power_of_two, smaller};
use crate::float::Format;

/// What an invalid operation gives.
const INVALID: f64 = f64::from_bits(0xfff8 << 48);
const LEAST_SINGLE: f64 = power_of_two(-126);

/// One step of a dot product, over `K` products.
pub(crate) trait Adder<const K: usize>: Copy + Send + Sync + 'static {
    /// Has no branch, so that it vectorises. Any NaN only means that `rare_sum` has the answer.
    fn sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64;

    #[inline(always)]
    fn rare_sum(self, _c: f64, _a: &[Factor; K], _b: &[Factor; K]) -> f64 {
        INVALID
    }

    #[inline(always)]
    fn add(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let sum = self.sum(c, a, b);
        if sum.is_nan() { self.rare_sum(c, a, b) } else { sum }
    }
}

/// Of a power of two.
#[inline(always)]
fn reciprocal(unit: f64) -> f64 {
    f64::from_bits(2 * 1f64.to_bits() - unit.to_bits())
}

/// Rounds down to a whole number of units, each a power of two.
#[inline(always)]
fn floor_to(x: f64, unit: f64) -> f64 {
    (x * reciprocal(unit)).floor() * unit
}

/// The binade to which some products are aligned. It follows the factors' exponents, not the products' values.
#[inline(always)]
fn top_binade<const K: usize>(a: &[Factor; K], b: &[Factor; K], first: usize, count: usize, stride: usize) -> f64 {
    let mut top = TINY;
    for index in 0..count {
        let k = first + index * stride;
        top = larger(top, a[k].binade * b[k].binade);
    }
    top
}

/// Sums in f64, and leaves the one rounding to whoever stores the result. It is exact for integers.
#[derive(Clone, Copy)]
pub(crate) struct Wide;

impl<const K: usize> Adder<K> for Wide {
    #[inline(always)]
    fn sum(self, mut c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        for k in 0..K {
            c = a[k].value.mul_add(b[k].value, c);
        }
        c
    }
}

/// RDNA's integer adder under `clamp`.
#[derive(Clone, Copy)]
pub(super) struct Saturating;

impl<const K: usize> Adder<K> for Saturating {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        Integer::saturate(Wide.sum(c, a, b))
    }
}

#[derive(Clone, Copy)]
pub(super) struct FusedDouble;

impl Adder<1> for FusedDouble {
    #[inline(always)]
    fn sum(self, c: f64, [a]: &[Factor; 1], [b]: &[Factor; 1]) -> f64 {
        a.value.mul_add(b.value, c)
    }
}

#[derive(Clone, Copy)]
pub(super) struct FusedSingle {
    pub flushes: bool,
}

impl Adder<1> for FusedSingle {
    #[inline(always)]
    fn sum(self, c: f64, [a]: &[Factor; 1], [b]: &[Factor; 1]) -> f64 {
        let sum = (a.value as f32).mul_add(b.value as f32, c as f32);
        if self.flushes { flush(sum) } else { sum }.into()
    }
}

#[inline(always)]
fn flush(x: f32) -> f32 {
    if x.abs() < f32::MIN_POSITIVE { 0f32.copysign(x) } else { x }
}

/// The exact sum, rounded once to f32.
#[derive(Clone, Copy)]
pub(super) struct Cdna1;

impl<const K: usize> Adder<K> for Cdna1 {
    #[inline(always)]
    fn sum(self, mut c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let mut lost = 0.0;
        for k in 0..K {
            let (sum, error) = two_sum(c, a[k].value * b[k].value);
            (c, lost) = (sum, lost + error.abs());
        }
        if lost == 0.0 { (c as f32).into() } else { INVALID }
    }

    fn rare_sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let rough = Wide.sum(c, a, b);
        if !rough.is_finite() {
            return if rough.is_nan() { INVALID } else { rough };
        }
        // Shewchuk's expansion: `top` and the parts add up to the sum, and no two of them overlap.
        let (mut top, mut parts) = (c, [0.0; K]);
        for k in 0..K {
            let mut carried = a[k].value * b[k].value;
            for part in &mut parts[..k] {
                (carried, *part) = two_sum(carried, *part);
            }
            (top, parts[k]) = two_sum(carried, top);
        }
        let mut rest = 0.0;
        for &part in parts.iter().rev() {
            if rest == 0.0 {
                (top, rest) = two_sum(top, part);
            }
        }
        // Rounding to odd keeps the second rounding right.
        if rest != 0.0 && top.to_bits() & 1 == 0 {
            top = if rest > 0.0 { top.next_up() } else { top.next_down() };
        }
        (top as f32).into()
    }
}

/// The rounded sum, and what rounding took from it.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// A tree of f32 operations over two or four products, each of which flushes denormals.
#[derive(Clone, Copy)]
pub(super) struct Cdna2;

impl<const K: usize> Adder<K> for Cdna2 {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let mut sums = [0.0; K];
        for k in 0..K {
            sums[k] = flush((a[k].value * b[k].value + 0.0) as f32);
        }
        let low = flush(sums[0] + sums[1]);
        let all = if K == 2 { low } else { flush(low + flush(sums[K - 2] + sums[K - 1])) };
        flush(c as f32 + all).into()
    }
}

/// Products are cut toward zero at 24 bits below the largest, and their sum meets C in an adder that rounds down.
/// Sixteen products are 8-bit ones, of which the even and the odd are summed apart.
#[derive(Clone, Copy)]
pub(super) struct Cdna3 {
    pub result: Codec,
}

impl Cdna3 {
    /// The sum of every `stride`th product, and the binade to which they were aligned.
    #[inline(always)]
    fn group<const K: usize>(a: &[Factor; K], b: &[Factor; K], first: usize, stride: usize) -> (f64, f64) {
        // A product of 2^128 or more is infinite. Scaled by this much, it is so in an f64 too.
        const TO_F64_RANGE: f64 = power_of_two(1024 - 128);
        let top = smaller(top_binade(a, b, first, K / stride, stride), power_of_two(127));
        let to_units = reciprocal(top) * (power_of_two(24) / TO_F64_RANGE);
        let mut units = 0.0;
        for index in 0..K / stride {
            let k = first + index * stride;
            units += (a[k].value * TO_F64_RANGE * b[k].value * to_units).trunc();
        }
        (units * (top * power_of_two(-24)), top)
    }
}

impl<const K: usize> Adder<K> for Cdna3 {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let (products, top) = if K == 16 {
            let ((even, even_top), (odd, odd_top)) = (Self::group(a, b, 0, 2), Self::group(a, b, 1, 2));
            let top = larger(even_top, odd_top);
            (floor_to(even, top * power_of_two(-24)) + floor_to(odd, top * power_of_two(-24)), top)
        } else {
            Self::group(a, b, 0, 1)
        };
        let c_binade = binade(c, LEAST_SINGLE);
        let top = larger(top, c_binade);
        let c = if K == 16 && c_binade < top * power_of_two(-25) { 0.0 } else { c };
        let sum = floor_to(products, top * power_of_two(-32)) + floor_to(c, top * power_of_two(-24));
        let normalised = floor_to(sum, binade(sum, LEAST_SINGLE) * power_of_two(-31));
        self.result.round(normalised).copysign(normalised + 0.0)
    }
}

/// What RDNA3 and RDNA4 share: the rounding after each step, and the choice of NaN.
#[derive(Clone, Copy)]
pub(crate) struct RdnaResult {
    codec: Codec,
    /// A bf16 is the upper half of the f32 result.
    kept_bits: u32,
    factor_nan: f64,
    invalid: f64,
}

impl RdnaResult {
    fn new(format: Format, flushes: bool, fp16_overflow: bool) -> Self {
        let codec = match format {
            Format::F16 => Codec::new(format).saturating(fp16_overflow),
            _ => Codec::new(Format::F32).flushing(flushes),
        };
        let kept_bits = if format == Format::BF16 { !0xffff } else { !0 };
        Self { codec, kept_bits, factor_nan: Codec::new(format).nan(0xa3d), invalid: INVALID }
    }

    #[inline(always)]
    fn round(self, sum: f64) -> f64 {
        f32::from_bits((self.codec.round(sum) as f32).to_bits() & self.kept_bits).into()
    }

    #[inline(always)]
    fn nan<const K: usize>(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let mut has_nan_factor = false;
        for k in 0..K {
            has_nan_factor |= a[k].value.is_nan() | b[k].value.is_nan();
        }
        let otherwise = if c.is_nan() & !Wide.sum(0.0, a, b).is_nan() { c } else { self.invalid };
        if has_nan_factor { self.factor_nan } else { otherwise }
    }
}

/// Magnitudes are cut toward zero, and a term whose sign is not C's is added as its ones' complement, even a zero.
#[derive(Clone, Copy)]
pub(crate) struct Rdna3(RdnaResult);

impl Rdna3 {
    /// Denormal inputs must be flushed already, unless they are f16.
    pub fn new(result: Format, fp16_overflow: bool) -> Self {
        Self(RdnaResult::new(result, true, fp16_overflow))
    }
}

impl Adder<2> for Rdna3 {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; 2], b: &[Factor; 2]) -> f64 {
        let c_binade = if c == 0.0 && self.0.codec.least_normal == LEAST_SINGLE {
            TINY
        } else {
            binade(c, self.0.codec.least_normal)
        };
        let unit = larger(top_binade(a, b, 0, 2, 1) * 4.0, c_binade) * power_of_two(-26);
        let to_units = reciprocal(unit).copysign(c);
        let mut units = (c * to_units).trunc();
        for k in 0..2 {
            let term = a[k].value * b[k].value * to_units;
            units += term.trunc() - if term.is_sign_negative() { 1.0 } else { 0.0 };
        }
        self.0.round(units * unit.copysign(c))
    }

    #[inline(always)]
    fn rare_sum(self, c: f64, a: &[Factor; 2], b: &[Factor; 2]) -> f64 {
        self.0.nan(c, a, b)
    }
}

/// Products are summed in groups of `GROUP`, and then the groups with C. Each alignment rounds down.
#[derive(Clone, Copy)]
pub(crate) struct Rdna4<const GROUP: usize>(RdnaResult);

impl<const GROUP: usize> Rdna4<GROUP> {
    pub fn new(result: Format, fp16_overflow: bool) -> Self {
        let result = RdnaResult::new(result, false, fp16_overflow);
        // Groups of four are of 8-bit factors, which have only the one NaN.
        Self(if GROUP == 4 { RdnaResult { invalid: result.factor_nan, ..result } } else { result })
    }
}

impl<const K: usize, const GROUP: usize> Adder<K> for Rdna4<GROUP> {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        let c_binade = binade(c, self.0.codec.least_normal);
        let unit = larger(top_binade(a, b, 0, K, 1) * 4.0, c_binade) * power_of_two(-26);
        let mut sum = if c_binade < unit { 0.0 } else { floor_to(c, unit) };
        for group in 0..K / GROUP {
            let group_unit = top_binade(a, b, group * GROUP, GROUP, 1) * power_of_two(-24);
            let mut units = 0.0;
            for k in group * GROUP..(group + 1) * GROUP {
                units += (a[k].value * b[k].value * reciprocal(group_unit)).floor();
            }
            sum += floor_to(units * group_unit, unit);
        }
        self.0.round(sum)
    }

    #[inline(always)]
    fn rare_sum(self, c: f64, a: &[Factor; K], b: &[Factor; K]) -> f64 {
        self.0.nan(c, a, b)
    }
}

#[cfg(test)]
mod tests;
