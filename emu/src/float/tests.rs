//! The definitions against `rustc_apfloat`, the host's expressions against the definitions, and the elementary
//! functions against the f64 ones of the host's library.

use std::f64::consts::TAU;
use std::fmt::Debug;

use half::{bf16, f16};
use quickcheck::{Arbitrary, Gen, QuickCheck, Testable};
use rustc_apfloat::{Float as Oracle, FloatConvert, Round, ieee};

use super::{Environment, Float, Format, Number, Overflow, Rounding, elementary};

const ROUNDINGS: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::TowardZero, Round::TowardZero),
];

/// A value that is likely to lead to a tie, a cancellation, a denormal, an overflow or a NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Awkward<T>(pub T);

impl<T: Float + 'static> Arbitrary for Awkward<T> {
    fn arbitrary(g: &mut Gen) -> Self {
        let (format, [x, y, z]) = (T::FORMAT, [(); 3].map(|()| u64::arbitrary(g)));
        let (bias, bit) = (format.bias as u64, |n: u64| 1 << (n % u64::from(format.fraction_bits)));
        let near = *g.choose(&[0, bias / 2, bias, bias, bias + bias / 2, 2 * bias, x % (2 * bias)]).unwrap();
        let fraction = *g.choose(&[0, !0, y, y, bit(y), bit(y) | bit(z), y & !(bit(z) - 1), !bit(y)]).unwrap();
        let exponent = (near + (z >> 8) % 4).saturating_sub(1) << format.fraction_bits & format.exponent_mask();
        Self(T::from_raw(exponent | fraction & format.fraction_mask()).with_sign(bool::arbitrary(g)))
    }
}

pub(crate) fn check(count: u64, property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(count).max_tests(count).quickcheck(property);
}

/// Which NaN comes out is the hardware's own affair.
fn assert_agrees<T: Float, O: Oracle>(ours: T, theirs: O) {
    assert!(if ours.is_nan() { theirs.is_nan() } else { u128::from(ours.to_raw()) == theirs.to_bits() }, "{theirs}");
}

fn arithmetic_agrees<T: Float, O: Oracle>(Awkward(a): Awkward<T>, Awkward(b): Awkward<T>, c: Awkward<T>, by: i16) {
    let theirs = |x: T| O::from_bits(x.to_raw().into());
    let by = i32::from(by) % (3 * T::FORMAT.bias);
    for (rounding, round) in ROUNDINGS {
        let env = Environment::IEEE.with_rounding(rounding);
        assert_agrees(env.add(a, b), theirs(a).add_r(theirs(b), round).value);
        assert_agrees(env.mul(a, b), theirs(a).mul_r(theirs(b), round).value);
        assert_agrees(env.scale(a, by), theirs(a).scalbn_r(by, round));
        for c in [c.0, -env.mul(a, b)] {
            assert_agrees(env.fma(a, b, c), theirs(a).mul_add_r(theirs(b), theirs(c), round).value);
        }
    }
}

#[test]
fn arithmetic_agrees_with_apfloat() {
    check(30_000, arithmetic_agrees::<f16, ieee::Half> as fn(_, _, _, _));
    check(30_000, arithmetic_agrees::<bf16, ieee::BFloat> as fn(_, _, _, _));
    check(30_000, arithmetic_agrees::<f32, ieee::Single> as fn(_, _, _, _));
    check(30_000, arithmetic_agrees::<f64, ieee::Double> as fn(_, _, _, _));
}

fn narrowing_agrees<T: Float, O: Oracle>(Awkward(x): Awkward<f64>, Awkward(near): Awkward<T>, integer: i32)
where
    ieee::Double: FloatConvert<O>,
{
    let in_range = f64::from_raw(near.to_double().to_raw() ^ (x.to_raw() & Format::F64.fraction_mask()));
    for (rounding, round) in ROUNDINGS {
        let env = Environment::IEEE.with_rounding(rounding);
        for x in [x, in_range] {
            let theirs: O = ieee::Double::from_bits(x.to_raw().into()).convert_r(round, &mut false).value;
            assert_agrees::<T, O>(env.convert(x), theirs);
            if rounding == Rounding::NearestEven {
                assert_agrees::<T, O>(T::nearest_to(x), theirs);
            }
        }
        assert_agrees::<T, O>(env.round(i64::from(integer).into()), O::from_i128_r(integer.into(), round).value);
    }
}

#[test]
fn conversions_agree_with_apfloat() {
    check(20_000, narrowing_agrees::<f16, ieee::Half> as fn(_, _, _));
    check(20_000, narrowing_agrees::<bf16, ieee::BFloat> as fn(_, _, _));
    check(20_000, narrowing_agrees::<f32, ieee::Single> as fn(_, _, _));
}

#[test]
fn every_f16_narrows_to_eight_bits_as_in_apfloat() {
    for bits in (0..=u16::MAX).filter(|bits| !f16::from_bits(*bits).is_nan()) {
        let ours = |format: Format| {
            u128::from(format.encode(Format::F16.decode(bits.into()), Rounding::NearestEven, Overflow::ToInfinity))
        };
        let theirs = ieee::Half::from_bits(bits.into());
        let fp8: ieee::Float8E4M3FN = theirs.convert(&mut false).value;
        let bf8: ieee::Float8E5M2 = theirs.convert(&mut false).value;
        assert_eq!((ours(Format::FP8), ours(Format::BF8)), (fp8.to_bits(), bf8.to_bits()), "{bits:#x}");
    }
}

/// From the tables of the CDNA3 and CDNA5 guides.
#[test]
fn small_formats_have_their_ranges_and_keep_their_codes() {
    for (format, least, largest) in [
        (Format::FP8, -9, 448.0),
        (Format::BF8, -16, 57344.0),
        (Format::FP8_FNUZ, -10, 240.0),
        (Format::BF8_FNUZ, -17, 57344.0),
        (Format::E5M3, -17, 114688.0),
        (Format::FP6, -3, 7.5),
        (Format::BF6, -4, 28.0),
        (Format::FP4, -1, 6.0),
    ] {
        assert_eq!((format.to_f64(1), format.to_f64(format.largest())), (f64::power_of_two(least), largest));
        for code in (0..1 << format.bits()).filter(|&code| !format.decode(code).is_nan()) {
            assert_eq!(format.encode(format.decode(code), Rounding::Up, Overflow::ToInfinity), code, "{format:?}");
        }
    }
    assert_eq!([0, 127, 254].map(|code| Format::E8M0.to_f64(code)), [-127, 0, 127].map(f64::power_of_two));
    assert!(Format::E8M0.decode(255).is_nan());
}

#[test]
fn stochastic_rounding_is_unbiased() {
    // 17 lies between 16 and 24 in fp4's precision, and 0.125 between 0 and the least denormal.
    for value in [17.0f64, 0.125] {
        let rounded = |random: u32| Format::FP4.round_stochastically(value.decode(), random << 24, 8);
        let sum: f64 = (0..256).map(|random| Environment::IEEE.round::<f64>(rounded(random))).sum();
        assert_eq!(sum / 256.0, value);
    }
}

fn host_agrees<T: Float + Debug>(Awkward(a): Awkward<T>, Awkward(b): Awkward<T>, Awkward(c): Awkward<T>) {
    let env = Environment::IEEE;
    let cancelling = -env.mul(a, b);
    for (host, defined) in [
        (a.host_add(b), env.add(a, b)),
        (a.host_mul(b), env.mul(a, b)),
        (a.host_fma(b, c), env.fma(a, b, c)),
        (a.host_fma(b, cancelling), env.fma(a, b, cancelling)),
    ] {
        assert!(host.is_doubtful() || host.to_raw() == defined.to_raw(), "{host:?} is not {defined:?}");
    }
}

#[test]
fn the_host_agrees_with_the_definitions() {
    check(100_000, host_agrees::<f16> as fn(_, _, _));
    check(100_000, host_agrees::<bf16> as fn(_, _, _));
    check(30_000, host_agrees::<f32> as fn(_, _, _));
    check(30_000, host_agrees::<f64> as fn(_, _, _));
}

#[test]
fn the_host_converts_sixteen_bit_floats_as_half_does() {
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    for high in 0..=u16::MAX {
        assert!(same(f16::from_bits(high).to_double(), f16::from_bits(high).to_f64()));
        for low in [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xefff, 0xf000] {
            let x = f32::from_bits(u32::from(high) << 16 | low);
            assert!(same(f16::from_double(x.into()).to_f64(), f16::from_f32(x).to_f64()), "{x}");
            assert!(same(bf16::from_double(x.into()).to_f64(), bf16::from_f32(x).to_f64()), "{x}");
        }
    }
}

#[test]
fn elementary_functions_are_within_their_bound() {
    // The library's sine takes radians, so it needs an argument that is already near zero to be accurate there.
    fn sine(turns: f64) -> f64 {
        let halves = (2.0 * turns).round();
        (TAU * (turns - halves / 2.0)).sin() * if halves % 2.0 == 0.0 { 1.0 } else { -1.0 }
    }
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function, Function); 6] = [
        ("exp2", elementary::exp2, f64::exp2),
        ("log2", elementary::log2, f64::log2),
        ("rsq", |x| elementary::reciprocal_root(x as f32).into(), |x| 1.0 / x.sqrt()),
        ("sin", elementary::sin_turns, sine),
        ("cos", elementary::cos_turns, |x| sine(x % 1.0 + 0.25)),
        ("tanh", elementary::tanh, f64::tanh),
    ];
    let near_one = (0..4096).map(|step| 1f32.to_bits() - 2048 + step);
    let specials = [1 << 31, f32::INFINITY.to_bits(), f32::NEG_INFINITY.to_bits()];
    for x in (0..=u32::MAX).step_by(12_289).chain(near_one).chain(specials).map(|bits| f32::from_bits(bits).flushed()) {
        for (name, ours, theirs) in functions {
            let (found, wanted) = (ours(x.into()) as f32, theirs(x.into()));
            let ulp = f64::power_of_two((wanted.exponent_field() - 1023).max(-126) - 23);
            let is_close = found == wanted as f32 || (f64::from(found) - wanted).abs() <= 0.501 * ulp;
            assert!(is_close || (found.is_nan() && wanted.is_nan()), "{name}({x:e}) is {wanted:e}, not {found:e}");
        }
    }
}

#[test]
fn a_flushed_result_is_judged_before_it_loses_precision() {
    let env = Environment { flushes_results: true, ..Environment::IEEE };
    // 2^-126 - 2^-150 has 24 bits, so it is tiny, though the nearest f32 is normal. 2^-126 - 2^-151 rounds up in full.
    let below_normal = |bits: i32| env.round::<f32>(Number::from((1 << bits) - 1).scaled(-126 - bits));
    assert_eq!([below_normal(24), below_normal(25)], [0.0, f32::MIN_POSITIVE]);
}
