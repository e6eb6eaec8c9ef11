//! Sums and products. With `clamp`, the exact result saturates in place of wrapping.

use wavetank_isa::Modifier;

use super::bits::shifted_left;
use crate::lower::Lowering;
use crate::ops::vector::lane::{Halves, Operation, binary, rare, ternary};

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    cx.flag(Modifier::Clamp).then(|| saturating(name)).flatten().or_else(|| wrapping(name))
}

fn wrapping(name: &str) -> Option<Operation> {
    Some(match name {
        "v_add_nc_u16" | "v_add_u16" | "v_add_nc_i16" => binary(u16::wrapping_add),
        "v_sub_nc_u16" | "v_sub_u16" | "v_sub_nc_i16" => binary(u16::wrapping_sub),
        "v_subrev_u16" => binary(|a: u16, b: u16| b.wrapping_sub(a)),
        "v_add_nc_u32" | "v_add_nc_i32" => binary(u32::wrapping_add),
        "v_sub_nc_u32" | "v_sub_nc_i32" => binary(u32::wrapping_sub),
        "v_subrev_nc_u32" => binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "v_add_nc_u64" => binary(sum),
        "v_sub_nc_u64" => binary(u64::wrapping_sub),
        "v_add_co_u32" => binary(|a, b| add(a, b, false)),
        "v_sub_co_u32" => binary(|a, b| subtract(a, b, false)),
        "v_subrev_co_u32" => binary(|a, b| subtract(b, a, false)),
        "v_add_co_ci_u32" => ternary(add),
        "v_sub_co_ci_u32" => ternary(subtract),
        "v_subrev_co_ci_u32" => ternary(|a, b, borrow| subtract(b, a, borrow)),
        "v_add3_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "v_xad_u32" => ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "v_add_lshl_u32" => ternary(|a: u32, b: u32, by: u32| a.wrapping_add(b) << (by & 31)),
        "v_lshl_add_u32" => ternary(|a: u32, by: u32, c: u32| (a << (by & 31)).wrapping_add(c)),
        // The guides say that a count above 4 is taken as 0.
        "v_lshl_add_u64" => ternary(|a, by: u32, c| sum(shifted_left(a, if by & 7 > 4 { 0 } else { by & 7 }), c)),

        "v_mul_lo_u16" => binary(u16::wrapping_mul),
        "v_mul_lo_u32" | "v_mul_lo_i32" => binary(u32::wrapping_mul),
        "v_mul_u64" => binary(u64::wrapping_mul),
        "v_mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "v_mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "v_mul_u32_u24" => binary(|a: u32, b: u32| u24(a).wrapping_mul(u24(b))),
        "v_mul_i32_i24" => binary(|a: i32, b: i32| i24(a).wrapping_mul(i24(b))),
        "v_mul_hi_u32_u24" => binary(|a: u32, b: u32| (mad_u24(a, b, 0) >> 32) as u32),
        "v_mul_hi_i32_i24" => binary(|a: i32, b: i32| (mad_i24(a, b, 0) >> 32) as i32),
        "v_mad_u16" | "v_mad_i16" | "v_mad_legacy_u16" | "v_mad_legacy_i16" => {
            ternary(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "v_mad_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        "v_mad_u32_u16" => ternary(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "v_mad_i32_i16" => ternary(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "v_mad_u32_u24" => ternary(|a: u32, b: u32, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        "v_mad_i32_i24" => ternary(|a: i32, b: i32, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        "v_mad_nc_u64_u32" => ternary(|a, b, c| mad_u64(a, b, c).0),
        "v_mad_nc_i64_i32" => ternary(|a, b, c| mad_i64(a, b, c).0),
        "v_mad_co_u64_u32" => ternary(mad_u64),
        "v_mad_co_i64_i32" => ternary(mad_i64),
        _ => return None,
    })
}

fn saturating(name: &str) -> Option<Operation> {
    let at_most_max = |(sum, carry): (u32, bool)| (if carry { u32::MAX } else { sum }, carry);
    let at_least_zero = |(difference, borrow): (u32, bool)| (if borrow { 0 } else { difference }, borrow);
    let to_u32 = |exact: u64| exact.min(u32::MAX.into()) as u32;
    let to_i32 = |exact: i64| exact.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let to_u64 = |(sum, carry): (u64, bool)| if carry { u64::MAX } else { sum };
    let to_i64 = |a: i32, b: i32, c: i64| (i64::from(a) * i64::from(b)).saturating_add(c);
    Some(match name {
        "v_add_nc_u16" | "v_add_u16" => rare::binary(u16::saturating_add),
        "v_add_nc_i16" => rare::binary(i16::saturating_add),
        "v_sub_nc_u16" | "v_sub_u16" => rare::binary(u16::saturating_sub),
        "v_sub_nc_i16" => rare::binary(i16::saturating_sub),
        "v_subrev_u16" => rare::binary(|a: u16, b: u16| b.saturating_sub(a)),
        "v_add_nc_u32" => binary(u32::saturating_add),
        "v_add_nc_i32" => binary(i32::saturating_add),
        "v_sub_nc_u32" => binary(u32::saturating_sub),
        "v_sub_nc_i32" => binary(i32::saturating_sub),
        "v_subrev_nc_u32" => rare::binary(|a: u32, b: u32| b.saturating_sub(a)),
        "v_add_nc_u64" => rare::binary(u64::saturating_add),
        "v_sub_nc_u64" => rare::binary(u64::saturating_sub),
        "v_add_co_u32" => rare::binary(move |a, b| at_most_max(add(a, b, false))),
        "v_sub_co_u32" => rare::binary(move |a, b| at_least_zero(subtract(a, b, false))),
        "v_subrev_co_u32" => rare::binary(move |a, b| at_least_zero(subtract(b, a, false))),
        "v_add_co_ci_u32" => rare::ternary(move |a, b, carry| at_most_max(add(a, b, carry))),
        "v_sub_co_ci_u32" => rare::ternary(move |a, b, borrow| at_least_zero(subtract(a, b, borrow))),
        "v_subrev_co_ci_u32" => rare::ternary(move |a, b, borrow| at_least_zero(subtract(b, a, borrow))),
        "v_mul_u32_u24" => rare::binary(move |a, b| to_u32(mad_u24(a, b, 0))),
        "v_mul_i32_i24" => rare::binary(move |a, b| to_i32(mad_i24(a, b, 0))),
        "v_mad_u32_u24" => rare::ternary(move |a, b, c| to_u32(mad_u24(a, b, c))),
        "v_mad_i32_i24" => rare::ternary(move |a, b, c| to_i32(mad_i24(a, b, c))),
        "v_mad_u16" | "v_mad_legacy_u16" => {
            rare::ternary(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c))
        }
        "v_mad_i16" | "v_mad_legacy_i16" => rare::ternary(|a: i16, b: i16, c: i16| {
            mad_i24(a.into(), b.into(), c.into()).clamp(i16::MIN.into(), i16::MAX.into()) as i16
        }),
        "v_mad_u32_u16" => rare::ternary(move |a: u16, b: u16, c| to_u32(mad_u24(a.into(), b.into(), c))),
        "v_mad_i32_i16" => rare::ternary(move |a: i16, b: i16, c| to_i32(mad_i24(a.into(), b.into(), c))),
        "v_mad_nc_u64_u32" => rare::ternary(move |a, b, c| to_u64(mad_u64(a, b, c))),
        "v_mad_nc_i64_i32" => rare::ternary(to_i64),
        "v_mad_co_u64_u32" => rare::ternary(move |a, b, c| (to_u64(mad_u64(a, b, c)), mad_u64(a, b, c).1)),
        "v_mad_co_i64_i32" => rare::ternary(move |a, b, c| (to_i64(a, b, c), mad_i64(a, b, c).1)),
        _ => return None,
    })
}

// Carries come from the top bits, since the compiler does not vectorise `overflowing_add`.

#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (a & b | (a | b) & !sum) >> 31 != 0)
}

#[inline(always)]
fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add(a, !b, !borrow);
    (difference, !carry)
}

#[inline(always)]
fn u24(x: u32) -> u32 {
    x & 0xff_ffff
}

#[inline(always)]
fn i24(x: i32) -> i32 {
    x << 8 >> 8
}

#[inline(always)]
fn mad_u24(a: u32, b: u32, c: u32) -> u64 {
    u64::from(u24(a)) * u64::from(u24(b)) + u64::from(c)
}

#[inline(always)]
fn mad_i24(a: i32, b: i32, c: i32) -> i64 {
    i64::from(i24(a)) * i64::from(i24(b)) + i64::from(c)
}

#[inline(always)]
fn mad_u64(a: u32, b: u32, c: u64) -> (u64, bool) {
    let product = u64::from(a) * u64::from(b);
    let sum = product.wrapping_add(c);
    (sum, (product & c | (product | c) & !sum) >> 63 != 0)
}

/// The flag is bit 64 of the exact sum: its sign.
#[inline(always)]
fn mad_i64(a: i32, b: i32, c: i64) -> (i64, bool) {
    let product = i64::from(a) * i64::from(b);
    let sum = product.wrapping_add(c);
    (sum, (product & c | (product | c) & sum) < 0)
}

#[inline(always)]
fn sum(a: Halves, b: Halves) -> Halves {
    let low = a[0].wrapping_add(b[0]);
    [low, a[1].wrapping_add(b[1]).wrapping_add((low < a[0]).into())]
}
