//! Each adder against a plain statement of its rules in integers, for finite inputs.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::float::{Exact, Number, Overflow, Rounding};

/// Lower than any exponent of a value.
const NONE: i32 = -2000;

/// `units * 2^exponent`.
#[derive(Clone, Copy, Debug)]
struct Term {
    units: i128,
    exponent: i32,
    negative: bool,
    /// The exponent by which it is aligned.
    binade: i32,
}

impl Term {
    fn of(format: Format, code: u64) -> Self {
        let Number::Finite(Exact { negative, significand, exponent }) = format.decode(code) else { unreachable!() };
        let units = if negative { -(significand as i128) } else { significand as i128 };
        Self { units, exponent, negative, binade: exponent + format.fraction_bits as i32 }
    }

    fn new(units: i128, exponent: i32) -> Self {
        Self {
            units,
            exponent,
            negative: units < 0,
            binade: exponent + 127 - units.unsigned_abs().leading_zeros() as i32,
        }
    }

    fn times(self, other: Self) -> Self {
        let (units, negative) = (self.units * other.units, self.negative != other.negative);
        let binade = if units == 0 { NONE } else { self.binade + other.binade };
        Self { units, exponent: self.exponent + other.exponent, negative, binade }
    }

    fn floor(self, unit: i32) -> i128 {
        match self.exponent - unit {
            _ if self.units == 0 => 0,
            up @ 0.. => self.units << up,
            down => self.units >> (-down).min(127),
        }
    }

    fn cut(self, unit: i32) -> i128 {
        Self { units: self.units.abs(), ..self }.floor(unit) * self.units.signum()
    }

    fn rounded(self, format: Format) -> u64 {
        let exact = Exact { negative: self.negative, significand: self.units.unsigned_abs(), exponent: self.exponent };
        format.encode(Number::Finite(exact), Rounding::NearestEven, Overflow::ToInfinity)
    }
}

fn top<'a>(terms: impl IntoIterator<Item = &'a Term>) -> i32 {
    terms.into_iter().map(|term| term.binade).max().unwrap()
}

/// Finite codes whose exponents are within `spread` of `centre` where they can be, with many zeros and round values.
fn code_near(rng: &mut Xoshiro256PlusPlus, format: Format, centre: i32, spread: i32) -> u64 {
    let field = (centre + format.bias + rng.random_range(-spread..=spread)).max(0) as u64;
    let fraction = rng.random::<u64>() << rng.random_range(0..=format.fraction_bits) & format.fraction_mask();
    let magnitude = if rng.random_ratio(1, 8) { 0 } else { field << format.fraction_bits | fraction };
    magnitude.min(format.largest()) | if rng.random() && magnitude > 0 { format.sign_mask() } else { 0 }
}

/// `flushes` is for inputs that are not f16.
fn agrees<const K: usize>(
    adder: impl Adder<K>,
    [factor, result]: [Format; 2],
    flushes: bool,
    plain: impl Fn(Term, [Term; K]) -> u64,
) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(K as u64);
    for _ in 0..20_000 {
        let (spread, reach) = (rng.random_range(0..16), factor.bias.min(70));
        let centre = rng.random_range(-reach..=reach.min(45));
        let [a, b] = [(); 2].map(|()| [(); K].map(|()| code_near(&mut rng, factor, centre, spread)));
        let c = code_near(&mut rng, result, 2 * centre, 2 * spread);
        let flushes = |format| flushes && format != Format::F16;
        let term = |format: Format, code| Term::of(format, if flushes(format) { format.flush(code) } else { code });
        let wanted = plain(term(result, c), std::array::from_fn(|k| term(factor, a[k]).times(term(factor, b[k]))));
        let decode = |format, code| Codec::new(format).flushing(flushes(format)).decode(code);
        let [left, right] = [a, b].map(|codes| codes.map(|code| decode(factor, code)));
        let found = Codec::new(result).encode(adder.add(decode(result, c).value, &left, &right));
        assert_eq!(found, wanted, "{a:x?} times {b:x?} plus {c:x}, in {factor:?}");
    }
}

#[test]
fn cdna1_rounds_the_exact_sum() {
    agrees::<4>(Cdna1, [Format::F16, Format::F32], false, |c, products| {
        let unit = if c.units == 0 { -48 } else { c.exponent.min(-48) };
        Term::new(products.iter().chain([&c]).map(|term| term.floor(unit)).sum(), unit).rounded(Format::F32)
    });
}

fn cdna3<const K: usize>(c: Term, products: [Term; K]) -> u64 {
    let stride = if K == 16 { 2 } else { 1 };
    let group = |first| {
        let members = products.iter().skip(first).step_by(stride);
        let unit = top(members.clone()) - 24;
        Term::new(members.map(|product| product.cut(unit)).sum(), unit)
    };
    let unit = top(&products) - 24;
    let sum = Term::new((0..stride).map(|first| group(first).floor(unit)).sum(), unit);
    let top = top(&products).max(c.binade);
    let c = if K == 16 && c.binade < top - 25 { 0 } else { c.floor(top - 24) << 8 };
    let total = Term::new(sum.floor(top - 32) + c, top - 32);
    let unit = total.binade.max(-126) - 31;
    Term::new(total.floor(unit), unit).rounded(Format::F32)
}

#[test]
fn cdna3_cuts_products_and_then_rounds_down() {
    let adder = Cdna3 { result: Codec::new(Format::F32) };
    agrees::<8>(adder, [Format::F16, Format::F32], false, cdna3);
    agrees::<8>(adder, [Format::BF16, Format::F32], false, cdna3);
    agrees::<4>(adder, [Format::XF32, Format::F32], false, cdna3);
    agrees::<16>(adder, [Format::FP8_FNUZ, Format::F32], false, cdna3);
    agrees::<16>(adder, [Format::BF8_FNUZ, Format::F32], false, cdna3);
}

const RDNA_FORMATS: [[Format; 2]; 4] =
    [[Format::F16, Format::F32], [Format::BF16, Format::F32], [Format::F16, Format::F16], [Format::BF16, Format::BF16]];

fn rdna_result(sum: Term, result: Format, flushes: bool) -> u64 {
    let format = if result == Format::F16 { result } else { Format::F32 };
    let doubled = Term { exponent: sum.exponent + 1, ..sum }.rounded(format) & !format.sign_mask();
    let is_flushed = flushes && format == Format::F32 && doubled < 2 << 23;
    let code = sum.rounded(format);
    if is_flushed || code == format.sign_mask() { 0 } else { code >> (format.bits() - result.bits()) }
}

#[test]
fn rdna3_adds_ones_complements() {
    for formats @ [_, result] in RDNA_FORMATS {
        agrees(Rdna3::new(result, false), formats, true, |c, products| {
            let c_binade = if c.units == 0 && result != Format::F16 { NONE } else { c.binade };
            let unit = (top(&products) - 24).max(c_binade - 26);
            let signed =
                |term: &Term| if term.negative == c.negative { term.cut(unit).abs() } else { !term.cut(unit).abs() };
            let units: i128 = products.iter().chain([&c]).map(signed).sum();
            rdna_result(Term::new(if c.negative { -units } else { units }, unit), result, true)
        });
    }
}

fn rdna4(c: Term, products: &[Term], group: usize, result: Format) -> u64 {
    let unit = (top(products) - 24).max(c.binade - 26);
    let groups = products.chunks(group).map(|members| {
        let own = top(members) - 24;
        Term::new(members.iter().map(|product| product.floor(own)).sum(), own).floor(unit)
    });
    let c = if c.binade < unit { 0 } else { c.floor(unit) };
    rdna_result(Term::new(c + groups.sum::<i128>(), unit), result, false)
}

#[test]
fn rdna4_rounds_each_group_down() {
    for formats @ [_, result] in RDNA_FORMATS {
        agrees::<4>(Rdna4::<2>::new(result, false), formats, false, |c, products| rdna4(c, &products, 2, result));
    }
    for factor in [Format::FP8, Format::BF8] {
        let adder = Rdna4::<4>::new(Format::F32, false);
        agrees::<8>(adder, [factor, Format::F32], false, |c, products| rdna4(c, &products, 4, Format::F32));
    }
}
