//! Comparisons. A predicate is the set of orderings for which it holds, so one loop serves each type.

use std::convert::identity;

use half::f16;

use super::lane::{Lane, Operation, Shareable, binary};
use crate::float::Narrow;
use crate::lower::Lowering;

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

/// The orderings for which a predicate holds.
pub(crate) fn predicate(name: &str) -> Option<u32> {
    const BY_ORDERINGS: [&str; 16] =
        ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];
    let name = match name {
        "ne" => "lg",
        "tru" => "t",
        name => name,
    };
    BY_ORDERINGS.iter().position(|&other| other == name).map(|orderings| orderings as u32)
}

#[inline(always)]
pub(crate) fn holds<T: PartialOrd>(predicate: u32, a: T, b: T) -> bool {
    let ordered = u32::from(a < b) * LESS + u32::from(a == b) * EQUAL + u32::from(a > b) * GREATER;
    predicate & if ordered == 0 { UNORDERED } else { ordered } != 0
}

pub(super) fn define(_: &Lowering<'_>, name: &str) -> Option<Operation> {
    let (test, ty) = name.strip_prefix("v_cmp_").or_else(|| name.strip_prefix("v_cmpx_"))?.split_once('_')?;
    if test == "class" {
        return Some(match ty {
            "f16" => binary(|x: u16, classes: u16| is_in_classes::<5, 10>(x.into(), classes.into())),
            "f32" => binary(|x: u32, classes: u32| is_in_classes::<8, 23>(x.into(), classes)),
            _ => binary(is_in_classes::<11, 52>),
        });
    }
    let predicate = predicate(test)?;
    Some(match ty {
        "u16" => compare(predicate, identity::<u16>),
        "i16" => compare(predicate, identity::<i16>),
        "u32" => compare(predicate, identity::<u32>),
        "i32" => compare(predicate, identity::<i32>),
        "u64" => compare(predicate, identity::<u64>),
        "i64" => compare(predicate, identity::<i64>),
        "f16" => compare(predicate, f16::to_single),
        "f32" => compare(predicate, identity::<f32>),
        "f64" => compare(predicate, identity::<f64>),
        _ => return None,
    })
}

/// `value` gives a type that the host compares without branches.
fn compare<T: Lane, V: PartialOrd>(predicate: u32, value: impl Fn(T) -> V + Shareable) -> Operation {
    let [less, equal, greater, unordered] = [LESS, EQUAL, GREATER, UNORDERED].map(|ordering| predicate & ordering != 0);
    // Each ordering that differs from `unordered` turns the answer round.
    let (less, equal, greater) = (less != unordered, equal != unordered, greater != unordered);
    binary(
        #[inline(always)]
        move |a: T, b: T| {
            let (a, b) = (value(a), value(b));
            ((a < b) & less | (a == b) & equal | (a > b) & greater) != unordered
        },
    )
}

/// It takes bits, since a denormal is one whatever the mode.
#[inline(always)]
fn is_in_classes<const EXPONENT: u32, const FRACTION: u32>(bits: u64, classes: u32) -> bool {
    let (sign, smallest_normal) = (1 << (EXPONENT + FRACTION), 1 << FRACTION);
    let (magnitude, infinity) = (bits & (sign - 1), sign - smallest_normal);
    // From zero outwards: zero, denormal, normal, infinite.
    let size = u32::from(magnitude > 0) + u32::from(magnitude >= smallest_normal) + u32::from(magnitude == infinity);
    let class = match (magnitude > infinity, bits & sign != 0) {
        (true, _) => u32::from(magnitude & smallest_normal >> 1 != 0),
        (false, true) => 5 - size,
        (false, false) => 6 + size,
    };
    classes >> class & 1 != 0
}
