//! Minimum, maximum and median.

use wavetank_isa::Modifier;

use crate::lower::Lowering;
use crate::ops::vector::lane::{Lane, Operation, binary, rare, ternary};

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    let (operation, ty) = name.rsplit_once('_')?;
    // On these alone, `clamp` keeps the result from being negative (CDNA5 guide, 7.7).
    let relu =
        cx.flag(Modifier::Clamp) && ["v_add_m", "v_pk_add_m", "v_pk_m"].iter().any(|start| cx.name.starts_with(start));
    match ty {
        "u16" => of_type(operation, u16::saturating_add, 0),
        "i16" => of_type(operation, i16::saturating_add, if relu { 0 } else { i16::MIN }),
        "u32" => of_type(operation, u32::saturating_add, 0),
        "i32" => of_type(operation, i32::saturating_add, if relu { 0 } else { i32::MIN }),
        "u64" => of_two::<u64>(operation),
        "i64" => of_two::<i64>(operation),
        _ => None,
    }
}

fn of_two<T: Lane + Ord>(operation: &str) -> Option<Operation> {
    match operation {
        "v_min" => Some(binary(T::min)),
        "v_max" => Some(binary(T::max)),
        _ => None,
    }
}

fn of_type<T: Lane + Ord>(operation: &str, add: fn(T, T) -> T, floor: T) -> Option<Operation> {
    Some(match operation {
        "v_min3" => ternary(move |a: T, b: T, c: T| a.min(b).min(c).max(floor)),
        "v_max3" => ternary(move |a: T, b: T, c: T| a.max(b).max(c).max(floor)),
        "v_med3" => ternary(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "v_minmax" if const { T::KIND.bits() == 32 } => ternary(|a: T, b: T, c: T| a.min(b).max(c)),
        "v_maxmin" if const { T::KIND.bits() == 32 } => ternary(|a: T, b: T, c: T| a.max(b).min(c)),
        "v_add_min" => rare::ternary(move |a: T, b: T, c: T| add(a, b).min(c).max(floor)),
        "v_add_max" => rare::ternary(move |a: T, b: T, c: T| add(a, b).max(c).max(floor)),
        _ => return of_two::<T>(operation),
    })
}
