//! What each atomic operation makes of the old value. One table serves LDS, flat, global, buffer and scalar atomics.

use std::cmp::Ordering;

use half::{bf16, f16};
use wavetank_isa::{Encoding, Family, Generation};

use super::Name;
use crate::finding::Stop;
use crate::float::{Environment, Float, Format};
use crate::lower::Lowering;
use crate::machine::FloatMode;

/// Gives the new value from the old one and two operands. Bits beyond the value's width are ignored.
pub(super) type Change = Box<dyn Fn(u64, [u64; 2]) -> u64 + Send + Sync>;

/// The bytes that an atomic changes.
pub(super) fn width(cx: &Lowering<'_>) -> u32 {
    if Name(cx.name).has_any(&["b64", "u64", "i64", "f64", "x2"]) { 8 } else { 4 }
}

/// The operation, for a value that is in LDS or not.
pub(super) fn change(cx: &Lowering<'_>, in_lds: bool) -> Result<Change, Stop> {
    const NOISE: &[&str] = &["buffer", "atomic", "rtn", "src2", "2addr", "stride64", "num", "x2", "pk"];
    const TYPES: &[&str] = &["b32", "b64", "u32", "u64", "i32", "i64", "f16", "bf16", "f32", "f64"];
    let name = Name(cx.name);
    let words: Vec<_> = name.words().skip(1).filter(|word| !NOISE.contains(word) && !TYPES.contains(word)).collect();
    let change = match name.words().find(|word| ["f16", "bf16", "f32", "f64", "fcmpswap"].contains(word)) {
        Some("f16") => float::<f16>(&words, cx, in_lds),
        Some("bf16") => float::<bf16>(&words, cx, in_lds),
        Some("f32") => float::<f32>(&words, cx, in_lds),
        Some(_) => float::<f64>(&words, cx, in_lds),
        None => integer(&words, name.has_any(&["i32", "i64"]), 64 - 8 * width(cx)),
    };
    change.ok_or_else(|| cx.unsupported())
}

fn integer(words: &[&str], is_signed: bool, unused_bits: u32) -> Option<Change> {
    let signed = move |value: &u64| (value << unused_bits) as i64;
    Some(match (words, is_signed) {
        (["swap" | "storexchg" | "write"], _) => Box::new(|_, [data, _]| data),
        (["add"], _) => Box::new(|old, [data, _]| old.wrapping_add(data)),
        (["sub"], _) => Box::new(|old, [data, _]| old.wrapping_sub(data)),
        (["rsub"], _) => Box::new(|old, [data, _]| data.wrapping_sub(old)),
        (["sub", "clamp"], _) => Box::new(|old, [data, _]| old.saturating_sub(data)),
        (["cond", "sub"], _) => Box::new(|old, [data, _]| old.checked_sub(data).unwrap_or(old)),
        (["wrap"], _) => Box::new(|old, [less, more]| old.checked_sub(less).unwrap_or(old + more)),
        (["inc"], _) => Box::new(|old, [limit, _]| if old >= limit { 0 } else { old + 1 }),
        (["dec"], _) => Box::new(|old, [limit, _]| if old == 0 || old > limit { limit } else { old - 1 }),
        (["smin"], _) | (["min"], true) => Box::new(move |old, [data, _]| std::cmp::min_by_key(old, data, signed)),
        (["smax"], _) | (["max"], true) => Box::new(move |old, [data, _]| std::cmp::max_by_key(old, data, signed)),
        (["umin" | "min"], _) => Box::new(|old, [data, _]| old.min(data)),
        (["umax" | "max"], _) => Box::new(|old, [data, _]| old.max(data)),
        (["and"], _) => Box::new(|old, [data, _]| old & data),
        (["or"], _) => Box::new(|old, [data, _]| old | data),
        (["xor"], _) => Box::new(|old, [data, _]| old ^ data),
        (["mskor"], _) => Box::new(|old, [clear, set]| old & !clear | set),
        (["cmpswap" | "cmpstore"], _) => Box::new(|old, [new, expected]| if old == expected { new } else { old }),
        (["cmpst"], _) => Box::new(|old, [expected, new]| if old == expected { new } else { old }),
        (["condxchg32"], _) => Box::new(|old, [data, _]| exchange_flagged(old, data)),
        (["ordered", "add"], _) => Box::new(|old, [data, _]| ordered_add(old, data)),
        (["barrier", "arrive"], _) => Box::new(|old, [count, _]| arrive(old, count as u32)),
        (["async", "barrier", "arrive"], _) => Box::new(|old, _| arrive(old, 1)),
        _ => return None,
    })
}

/// Replaces each dword whose new value has its top bit set, and clears that bit.
fn exchange_flagged(old: u64, data: u64) -> u64 {
    const FLAGS: u64 = 1 << 63 | 1 << 31;
    let replaced = ((data & FLAGS) >> 31) * u64::from(u32::MAX);
    old & !replaced | data & !FLAGS & replaced
}

/// The low dword says whose turn it is to add to the high one.
fn ordered_add(old: u64, data: u64) -> u64 {
    /// The driver's setting, which Mesa takes to be this.
    const LAST_ID: u64 = 0xfff;
    if old as u32 == data as u32 {
        (old >> 32).wrapping_add(data >> 32) << 32 | old.wrapping_add(1) & LAST_ID
    } else {
        old
    }
}

/// An LDS barrier has its pending count, then its phase, and in bits 47:32 the count that it starts from. A count that
/// goes negative borrows from the phase (CDNA5 guide, 11.2.2).
pub(super) fn arrive(barrier: u64, arrivals: u32) -> u64 {
    /// The driver's setting, which Triton takes to be this.
    const COUNT_BITS: u32 = 29;
    let mut state = (barrier as u32).wrapping_sub(arrivals);
    if state >> (COUNT_BITS - 1) & 1 != 0 {
        state = state >> COUNT_BITS << COUNT_BITS | u32::from((barrier >> 32) as u16);
    }
    barrier >> 32 << 32 | u64::from(state)
}

fn float<T: Float + 'static>(words: &[&str], cx: &Lowering<'_>, in_lds: bool) -> Option<Change> {
    let rules = FloatRules::of(cx, T::FORMAT, in_lds);
    let change: fn(FloatRules, T, [T; 2]) -> T = match words {
        ["add"] => |rules, old, [data, _]| rules.add(old, data),
        ["min"] => |rules, old, [data, _]| rules.extreme(old, data, Ordering::Less),
        ["max"] => |rules, old, [data, _]| rules.extreme(old, data, Ordering::Greater),
        ["cmpswap" | "fcmpswap" | "cmpstore"] => |rules, old, [new, expected]| rules.swap(old, expected, new),
        ["cmpst"] => |rules, old, [expected, new]| rules.swap(old, expected, new),
        _ => return None,
    };
    let one = move |old, operands: [u64; 2]| change(rules, T::from_raw(old), operands.map(T::from_raw)).to_raw();
    Some(match T::FORMAT.bits() {
        16 => Box::new(move |old, [data, _]| one(old >> 16, [data >> 16, 0]) << 16 | one(old, [data, 0])),
        _ => Box::new(one),
    })
}

/// From the guides' chapters on float atomics. Sums always round to nearest.
#[derive(Clone, Copy)]
struct FloatRules {
    flushes_inputs: bool,
    flushes_sums: bool,
    /// From gfx12, min and max prefer a number to any NaN, and give the input as it was flushed.
    is_recent: bool,
}

impl FloatRules {
    fn of(cx: &Lowering<'_>, format: Format, in_lds: bool) -> Self {
        let FloatMode { flushes_inputs, flushes_results, .. } =
            if format == Format::F32 { cx.mode.single() } else { cx.mode.half_and_double() };
        let (generation, adds) = (cx.target.generation(), Name(cx.name).has("add"));
        let follows_mode = match generation {
            _ if adds && format == Format::F64 => false,
            Generation::Gfx12 => cx.inst.encoding() == Encoding::Ds,
            Generation::Gfx9 => in_lds,
            _ => in_lds || !adds,
        };
        // The guides to gfx942 and gfx11 say that they flush too, but LLVM uses them where denormals must be kept.
        let always = !in_lds && format == Format::F32 && matches!(cx.target.family(), Family::Gfx908 | Family::Gfx90a);
        Self {
            flushes_inputs: always || (follows_mode && flushes_inputs),
            flushes_sums: always || (follows_mode && flushes_results),
            is_recent: generation == Generation::Gfx12,
        }
    }

    fn input<T: Float>(self, value: T) -> T {
        if self.flushes_inputs { value.flushed() } else { value }
    }

    fn add<T: Float>(self, old: T, data: T) -> T {
        let (old, data) = (self.input(old), self.input(data));
        match old.host_add(data) {
            sum if sum.is_normal() => sum,
            _ => Environment { flushes_results: self.flushes_sums, ..Environment::IEEE }.add(old, data),
        }
    }

    fn extreme<T: Float>(self, old: T, data: T, wanted: Ordering) -> T {
        let [a, b] = [old, data].map(|value| self.input(value).to_double());
        let chosen = match (old.is_nan(), data.is_nan()) {
            _ if old.is_signalling() && !self.is_recent => old.quieted(),
            _ if data.is_signalling() && !self.is_recent => data.quieted(),
            (true, true) => old.quieted(),
            (true, false) => data,
            (false, false) if b.total_cmp(&a) == wanted => data,
            (false, _) => old,
        };
        if self.is_recent { self.input(chosen) } else { chosen }
    }

    fn swap<T: Float>(self, old: T, expected: T, new: T) -> T {
        self.input(if self.input(old) == self.input(expected) { new } else { old })
    }
}
