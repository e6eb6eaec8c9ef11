//! The hot expressions once more, for the compiler. All that surrounds an expression comes from the steps.
//!
//! A float formula need only be right where it raises no doubt, as the interpreter's quick expressions are.

use std::sync::Arc;

use half::f16;
use wavetank_isa::Modifier;

use super::compare::predicate;
use super::float_modes::environment;
use crate::float::Environment;
use crate::jit::Binary::*;
use crate::jit::holds::{EQUAL, GREATER, LESS};
use crate::jit::{Binary, Fused, Order, Term, Unary, Wide};
use crate::lower::Lowering;

/// From three inputs to a result and a carry. An input that is absent is zero, and a mask is a low dword.
pub(crate) type Formula = Arc<dyn for<'b> Fn([Wide<'b>; 3]) -> (Wide<'b>, Term<'b>) + Send + Sync>;

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();
const LEAST_NORMAL: u32 = f32::MIN_POSITIVE.to_bits();

pub(super) fn dwords(f: impl for<'b> Fn([Term<'b>; 3]) -> Term<'b> + Send + Sync + 'static) -> Formula {
    carrying(move |inputs| [f(inputs); 2])
}

fn carrying(f: impl for<'b> Fn([Term<'b>; 3]) -> [Term<'b>; 2] + Send + Sync + 'static) -> Formula {
    Arc::new(move |inputs| {
        let [value, carry] = f(inputs.map(|[low, _]| low));
        ([value; 2], carry)
    })
}

pub(super) fn pairs(f: impl for<'b> Fn([Wide<'b>; 3]) -> Wide<'b> + Send + Sync + 'static) -> Formula {
    Arc::new(move |inputs| (f(inputs), inputs[0][0]))
}

pub(super) fn of(cx: &Lowering<'_>, name: &str) -> Option<Formula> {
    let name = name.strip_prefix("v_s_").or_else(|| name.strip_prefix("v_"))?;
    let saturates = cx.flag(Modifier::Clamp);
    (comparison(name).or_else(|| conversion(cx, name)))
        .or_else(|| single(environment::<f32>(cx), name.strip_suffix("_f32")?))
        .or_else(|| double(environment::<f64>(cx), name.strip_suffix("_f64")?))
        .or_else(|| (!saturates).then(|| bits(cx, name).or_else(|| arithmetic(name))).flatten())
}

/// The steps cut 16-bit inputs and results to size.
fn bits(cx: &Lowering<'_>, name: &str) -> Option<Formula> {
    let table = cx.field(Modifier::Bitop3);
    Some(match name {
        "mov_b32" | "mov_b16" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => dwords(|[a, ..]| a),
        "mov_b64" => pairs(|[a, ..]| a),
        "cndmask_b32" | "cndmask_b16" => dwords(|[a, b, second]| second.select(b, a)),
        "not_b32" => dwords(|[a, ..]| !a),
        "and_b32" | "and_b16" => dwords(|[a, b, _]| a & b),
        "or_b32" | "or_b16" | "or3_b32" => dwords(|[a, b, c]| a | b | c),
        "xor_b32" | "xor_b16" | "xor3_b32" => dwords(|[a, b, c]| a ^ b ^ c),
        "xnor_b32" => dwords(|[a, b, _]| !(a ^ b)),
        "and_or_b32" => dwords(|[a, b, c]| a & b | c),
        "bfi_b32" => dwords(|[mask, a, b]| (a ^ b) & mask ^ b),
        "bitop3_b32" | "bitop2_b32" => dwords(move |inputs| truth_table(table, &inputs)),
        "lshlrev_b16" => dwords(|[by, x, _]| x << (by & 15)),
        "lshrrev_b16" => dwords(|[by, x, _]| x >> (by & 15)),
        "lshlrev_b32" => dwords(|[by, x, _]| x << (by & 31)),
        "lshrrev_b32" => dwords(|[by, x, _]| x >> (by & 31)),
        "ashrrev_i32" => dwords(|[by, x, _]| x.sar(by & 31)),
        "lshlrev_b64" => pairs(|[[by, _], x, _]| shift_left(x, by & 63)),
        "lshrrev_b64" => pairs(|[[by, _], [low, high], _]| {
            let by = by & 63;
            [low >> by | high << (by.constant(32) - by) | high >> (by - 32), high >> by]
        }),
        "lshl_or_b32" => dwords(|[x, by, c]| x << (by & 31) | c),
        "alignbit_b32" => dwords(|[high, low, by]| low >> (by & 31) | high << (by.constant(32) - (by & 31))),
        "bfe_u32" => dwords(|[x, offset, width]| x >> (offset & 31) & ((x.constant(1) << (width & 31)) - 1)),
        "bfe_i32" => dwords(|[x, offset, width]| {
            let unused = x.constant(32) - (width & 31);
            (x.sar(offset & 31) << unused).sar(unused)
        }),
        _ => return None,
    })
}

fn arithmetic(name: &str) -> Option<Formula> {
    Some(match name {
        "add_nc_u32" | "add_nc_i32" | "add_nc_u16" | "add_u16" | "add3_u32" => dwords(|[a, b, c]| a + b + c),
        "sub_nc_u32" | "sub_nc_i32" | "sub_nc_u16" | "sub_u16" => dwords(|[a, b, _]| a - b),
        "subrev_nc_u32" => dwords(|[a, b, _]| b - a),
        "add_nc_u64" => pairs(|[a, b, _]| add(a, b).0),
        "add_co_u32" => carrying(|[a, b, _]| [a + b, (a + b).is(LESS, a)]),
        "sub_co_u32" => carrying(|[a, b, _]| [a - b, a.is(LESS, b)]),
        "subrev_co_u32" => carrying(|[a, b, _]| [b - a, b.is(LESS, a)]),
        "add_co_ci_u32" => carrying(|[a, b, carry]| add_with(a, b, carry)),
        "sub_co_ci_u32" => carrying(|[a, b, borrow]| subtract_with(a, b, borrow)),
        "subrev_co_ci_u32" => carrying(|[a, b, borrow]| subtract_with(b, a, borrow)),
        "xad_u32" => dwords(|[a, b, c]| (a ^ b) + c),
        "add_lshl_u32" => dwords(|[a, b, by]| (a + b) << (by & 31)),
        "lshl_add_u32" => dwords(|[a, by, c]| (a << (by & 31)) + c),
        "lshl_add_u64" => pairs(|[a, [by, _], c]| {
            let is_valid = ((by & 7) - 5).sar(31);
            add(shift_left(a, by & 7 & is_valid), c).0
        }),
        "mul_lo_u32" | "mul_lo_u16" | "mad_u32" => dwords(|[a, b, c]| a * b + c),
        "mul_u32_u24" | "mad_u32_u24" => dwords(|[a, b, c]| (a & 0xff_ffff) * (b & 0xff_ffff) + c),
        "mul_i32_i24" | "mad_i32_i24" => dwords(|[a, b, c]| (a << 8).sar(8) * (b << 8).sar(8) + c),
        "mul_hi_u32" => dwords(|[a, b, _]| product(MulWide, a, b)[1]),
        "mul_hi_i32" => dwords(|[a, b, _]| product(MulWideSigned, a, b)[1]),
        "mad_co_u64_u32" | "mad_nc_u64_u32" => Arc::new(|[[a, _], [b, _], c]| add(product(MulWide, a, b), c)),
        "mad_co_i64_i32" | "mad_nc_i64_i32" => Arc::new(|[[a, _], [b, _], c]| {
            let product = product(MulWideSigned, a, b);
            let (sum, _) = add(product, c);
            (sum, (product[1] & c[1] | (product[1] | c[1]) & sum[1]).compare(Order::Signed, LESS, 0))
        }),
        _ => return integer_extreme(name),
    })
}

fn integer_extreme(name: &str) -> Option<Formula> {
    let (operation, [min, max]) = match name.split_once('_')? {
        (operation, "u32") => (operation, [MinUnsigned, MaxUnsigned]),
        (operation, "i32") => (operation, [MinSigned, MaxSigned]),
        _ => return None,
    };
    extreme(operation, move |is_max, a, b| a.with(if is_max { max } else { min }, b))
}

/// `pick` gives the greater or the lesser of two values.
fn extreme(
    operation: &str,
    pick: impl for<'b> Fn(bool, Term<'b>, Term<'b>) -> Term<'b> + Copy + Send + Sync + 'static,
) -> Option<Formula> {
    let of_three = |first, second| dwords(move |[a, b, c]| pick(second, pick(first, a, b), c));
    Some(match operation {
        "min" | "minimum" => dwords(move |[a, b, _]| pick(false, a, b)),
        "max" | "maximum" => dwords(move |[a, b, _]| pick(true, a, b)),
        "min3" | "minimum3" => of_three(false, false),
        "max3" | "maximum3" => of_three(true, true),
        "minmax" | "minimummaximum" => of_three(false, true),
        "maxmin" | "maximumminimum" => of_three(true, false),
        "med3" => dwords(move |[a, b, c]| pick(true, pick(false, a, b), pick(false, pick(true, a, b), c))),
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<Formula> {
    let (test, ty) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpx_"))?.split_once('_')?;
    let order = if ty.starts_with('u') { Order::Unsigned } else { Order::Signed };
    let (any, ordered) = (predicate(test)?, predicate(test)? & (LESS | EQUAL | GREATER));
    Some(match ty {
        "f32" => dwords(move |[a, b, _]| a.compare(Order::Float, any, b)),
        "u16" | "u32" | "i32" => dwords(move |[a, b, _]| a.compare(order, ordered, b)),
        "u64" | "i64" => pairs(move |[a, b, _]| {
            [a[1].compare(order, ordered & !EQUAL, b[1]) | a[1].is(EQUAL, b[1]) & a[0].is(ordered, b[0]); 2]
        }),
        _ => return None,
    })
}

fn conversion(cx: &Lowering<'_>, name: &str) -> Option<Formula> {
    let rounds_as_host = environment::<f32>(cx).suits_host();
    let byte = |index: u32| dwords(move |[x, ..]| (x >> (8 * index) & 0xff).map(Unary::FromSigned));
    Some(match name.strip_prefix("cvt_")? {
        "f32_i32" if rounds_as_host => dwords(|[x, ..]| x.map(Unary::FromSigned)),
        "f32_u32" if rounds_as_host => dwords(|[x, ..]| {
            let [high, low] = [x >> 16, x & 0xffff].map(|half| half.map(Unary::FromSigned));
            high.fused(Fused::Single, 65536f32.to_bits(), low)
        }),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(1),
        "f32_ubyte2" => byte(2),
        "f32_ubyte3" => byte(3),
        "i32_f32" => dwords(|[x, ..]| {
            x.map(Unary::ToSigned).is(EQUAL, SIGN).doubt();
            x.map(Unary::ToSigned)
        }),
        "u32_f32" => dwords(|[x, ..]| {
            x.map(Unary::ToSigned).compare(Order::Signed, LESS, 0).doubt();
            x.map(Unary::ToSigned)
        }),
        "f32_f16" => dwords(|[x, ..]| {
            (x & 0x7fff).compare(Order::Signed, GREATER, 0x7c00).doubt();
            from_half(x)
        }),
        "f16_f32" if Some(environment::<f16>(cx)).is_some_and(|env| env.suits_host() && !env.flushes_results) => {
            dwords(|[x, ..]| to_half(x.doubt_nan(&[])))
        }
        _ => return None,
    })
}

fn single(env: Environment, name: &str) -> Option<Formula> {
    let rounded = |operands: usize, f: for<'b> fn([Term<'b>; 3]) -> Term<'b>| {
        env.suits_host().then(|| {
            dwords(move |inputs| {
                let result = f(inputs).doubt_nan(&inputs[..operands]);
                if env.flushes_results {
                    (result & !SIGN).is(EQUAL, LEAST_NORMAL).doubt();
                }
                result
            })
        })
    };
    let whole = |direction| dwords(move |[x, ..]| x.map(Unary::Round(direction)).doubt_nan(&[x]));
    match name {
        "add" => rounded(2, |[a, b, _]| a.with(AddSingle, b)),
        "sub" => rounded(2, |[a, b, _]| a.with(SubSingle, b)),
        "subrev" => rounded(2, |[a, b, _]| b.with(SubSingle, a)),
        "mul" => rounded(2, |[a, b, _]| a.with(MulSingle, b)),
        "fma" | "fmac" | "fmaak" | "fmamk" => rounded(3, |[a, b, c]| a.fused(Fused::Single, b, c)),
        "rndne" => Some(whole(0)),
        "floor" => Some(whole(1)),
        "ceil" => Some(whole(2)),
        "trunc" => Some(whole(3)),
        "rcp" | "rcp_iflag" => {
            rounded(1, |[x, ..]| flushed(x.constant(1f32.to_bits().into()).with(DivSingle, flushed(x))))
        }
        "sqrt" => rounded(1, |[x, ..]| flushed(x).map(Unary::Sqrt)),
        "rsq" if env.suits_host() => Some(dwords(|[x, ..]| reciprocal_root(x))),
        "ldexp" => rounded(1, |[x, by, _]| {
            (by + 126).is(GREATER, 253).doubt();
            x.with(MulSingle, (by + 127) << 23)
        }),
        "frexp_mant" => Some(dwords(|[x, ..]| is_zero_or_else_normal(x).select(x, x & !INFINITY | 0.5f32.to_bits()))),
        "frexp_exp_i32" => Some(dwords(|[x, ..]| is_zero_or_else_normal(x).select(0, (x >> 23 & 0xff) - 126))),
        _ => extreme(name.strip_suffix("_num").unwrap_or(name), |is_max, a, b| {
            // Where the two are equal, the host gives the second. So both orders together decide the sign of a zero.
            let (op, zeros) = if is_max { (MaxSingle, And) } else { (MinSingle, Or) };
            a.doubt_nan(&[]).with(op, b.doubt_nan(&[])).with(zeros, b.with(op, a))
        }),
    }
}

/// The mask of the zeros. Any other value is doubted unless it is normal.
fn is_zero_or_else_normal(x: Term<'_>) -> Term<'_> {
    let (magnitude, is_zero) = (x & !SIGN, (x & !SIGN).is(EQUAL, 0));
    (!is_zero & (magnitude - LEAST_NORMAL).is(GREATER, INFINITY - LEAST_NORMAL - 1)).doubt();
    is_zero
}

fn double(env: Environment, name: &str) -> Option<Formula> {
    let (operands, f): (usize, for<'b> fn([Term<'b>; 3]) -> Term<'b>) = match name {
        "add" => (2, |[a, b, _]| a.with(AddDouble, b)),
        "mul" => (2, |[a, b, _]| a.with(MulDouble, b)),
        "fma" | "fmac" | "fmaak" | "fmamk" => (3, |[a, b, c]| a.fused(Fused::Double, b, c)),
        _ => return None,
    };
    (env.suits_host() && !env.flushes_results).then(|| {
        pairs(move |inputs| {
            let [low, high] = by_pairs(inputs, f);
            [low, high.doubt_double_nan(&inputs.map(|[_, high]| high)[..operands])]
        })
    })
}

/// Applies an operation on 64-bit values.
fn by_pairs<'b, const N: usize>(inputs: [Wide<'b>; N], f: impl Fn([Term<'b>; N]) -> Term<'b>) -> Wide<'b> {
    let [first, second] = [FirstPairs, SecondPairs].map(|half| f(inputs.map(|[low, high]| low.with(half, high))));
    [first.with(Lows, second), first.with(Highs, second)]
}

fn product<'b>(op: Binary, a: Term<'b>, b: Term<'b>) -> Wide<'b> {
    by_pairs([[a; 2], [b; 2]], |[a, b]| a.with(op, b))
}

fn add_with<'b>(a: Term<'b>, b: Term<'b>, carry: Term<'b>) -> [Term<'b>; 2] {
    let sum = carry.select(a + b + 1, a + b);
    [sum, sum.is(LESS, a) | carry & sum.is(EQUAL, a)]
}

fn subtract_with<'b>(a: Term<'b>, b: Term<'b>, borrow: Term<'b>) -> [Term<'b>; 2] {
    [borrow.select(a - b - 1, a - b), a.is(LESS, b) | borrow & a.is(EQUAL, b)]
}

fn add<'b>(a: Wide<'b>, b: Wide<'b>) -> (Wide<'b>, Term<'b>) {
    let low = a[0] + b[0];
    let [high, carry] = add_with(a[1], b[1], low.is(LESS, a[0]));
    ([low, high], carry)
}

/// A count that is negative shifts every bit out.
fn shift_left<'b>([low, high]: Wide<'b>, by: Term<'b>) -> Wide<'b> {
    [low << by, high << by | low >> (by.constant(32) - by) | low << (by - 32)]
}

/// The first input chooses between the halves of the table, and so on.
fn truth_table<'b>(table: u32, inputs: &[Term<'b>]) -> Term<'b> {
    let half = 1 << (inputs.len() - 1);
    let [clear, set] = [table, table >> half].map(|table| match inputs {
        [only] => only.constant(0u64.wrapping_sub((table & 1).into())),
        _ => truth_table(table, &inputs[1..]),
    });
    (set ^ clear) & inputs[0] ^ clear
}

pub(super) fn flushed(x: Term<'_>) -> Term<'_> {
    (x & INFINITY).is(EQUAL, 0).select(x & SIGN, x)
}

/// As `elementary::reciprocal_root`.
fn reciprocal_root(x: Term<'_>) -> Term<'_> {
    (x + LEAST_NORMAL).compare(Order::Signed, LESS, 2 * LEAST_NORMAL).doubt();
    let mut y = x.constant(0x5f37_5a86) - (x >> 1);
    for _ in 0..2 {
        let less_half = y.with(MulSingle, (-0.5f32).to_bits());
        y = y.with(MulSingle, x.with(MulSingle, y).fused(Fused::Single, less_half, 1.5f32.to_bits()));
    }
    let root = x.with(MulSingle, y);
    let rough = root.fused(Fused::NegatedProduct, y, 1f32.to_bits());
    let residual = x.fused(Fused::NegatedAddend, y, root).fused(Fused::NegatedProduct, y, rough);
    residual.fused(Fused::Single, y.with(MulSingle, 0.5f32.to_bits()), y)
}

/// The difference between the exponent fields of an f32 and an f16 of the same value, in an f32's bits.
const REBIAS: u32 = (127 - 15) << 23;

fn from_half(x: Term<'_>) -> Term<'_> {
    let magnitude = x & 0x7fff;
    let denormal = magnitude.map(Unary::FromSigned).with(MulSingle, (127 - 24) << 23);
    let other = magnitude.is(EQUAL, 0x7c00).select(INFINITY, (magnitude << 13) + REBIAS);
    (x & 0x8000) << 16 | magnitude.compare(Order::Signed, LESS, 0x400).select(denormal, other)
}

fn to_half(x: Term<'_>) -> Term<'_> {
    let magnitude = x & !SIGN;
    let denormal = magnitude.with(AddSingle, 0.5f32.to_bits()) & 0x7ff;
    let normal = ((magnitude - (REBIAS - 0xfff) + (magnitude >> 13 & 1)) >> 13).with(MinUnsigned, 0x7c00);
    x >> 16 & 0x8000 | magnitude.compare(Order::Signed, LESS, (127 - 14) << 23).select(denormal, normal)
}
