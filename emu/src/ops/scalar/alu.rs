//! Scalar integer and bit operations.

use std::ops::{BitAnd, BitOr, Not};

use wavetank_isa::{Encoding, Modifier, Role};

use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Sreg, Wave};
use crate::ops::vector::{Lane, holds, leading_sign_bits, leading_zeros, predicate, trailing_zeros};
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    arithmetic(cx).or_else(|| comparison(cx)).or_else(|| bits(cx))
}

fn arithmetic(cx: &Lowering<'_>) -> Option<Lowered> {
    Some(match cx.name {
        "s_add_co_u32" => flagged(cx, |a: u32, b: u32, _| a.overflowing_add(b)),
        "s_sub_co_u32" => flagged(cx, |a: u32, b: u32, _| a.overflowing_sub(b)),
        "s_add_co_i32" | "s_addk_co_i32" => flagged(cx, |a: i32, b: i32, _| a.overflowing_add(b)),
        "s_sub_co_i32" => flagged(cx, |a: i32, b: i32, _| a.overflowing_sub(b)),
        "s_add_co_ci_u32" => flagged(cx, u32::carrying_add),
        "s_sub_co_ci_u32" => flagged(cx, u32::borrowing_sub),
        "s_add_nc_u64" => plain(cx, u64::wrapping_add),
        "s_sub_nc_u64" => plain(cx, u64::wrapping_sub),
        "s_lshl1_add_u32" | "s_lshl2_add_u32" | "s_lshl3_add_u32" | "s_lshl4_add_u32" => {
            let by = cx.name.as_bytes()["s_lshl".len()] - b'0';
            flagged(cx, move |a: u32, b: u32, _| {
                let sum = (u64::from(a) << by) + u64::from(b);
                (sum as u32, sum >> 32 != 0)
            })
        }
        "s_mul_i32" | "s_mulk_i32" => plain(cx, u32::wrapping_mul),
        "s_mul_u64" => plain(cx, u64::wrapping_mul),
        "s_mul_hi_u32" => plain(cx, |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "s_mul_hi_i32" => plain(cx, |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "s_min_u32" => flagged(cx, |a: u32, b: u32, _| (a.min(b), a < b)),
        "s_min_i32" => flagged(cx, |a: i32, b: i32, _| (a.min(b), a < b)),
        "s_max_u32" => flagged(cx, |a: u32, b: u32, _| (a.max(b), a >= b)),
        "s_max_i32" => flagged(cx, |a: i32, b: i32, _| (a.max(b), a >= b)),
        "s_abs_i32" => nonzero(cx, |a: i32, ()| a.wrapping_abs()),
        "s_absdiff_i32" => nonzero(cx, |a: i32, b: i32| a.wrapping_sub(b).wrapping_abs()),
        "s_sext_i32_i8" => plain(cx, |a: u32, ()| i32::from(a as i8)),
        "s_sext_i32_i16" => plain(cx, |a: i16, ()| i32::from(a)),
        "s_movk_i32" => plain(cx, |_: u32, constant: u32| constant),
        "s_cmovk_i32" => flagged(cx, |old: u32, constant: u32, scc| (if scc { constant } else { old }, scc)),
        "s_pack_ll_b32_b16" => plain(cx, |a: u32, b: u32| a & 0xffff | b << 16),
        "s_pack_lh_b32_b16" => plain(cx, |a: u32, b: u32| a & 0xffff | b & !0xffff),
        "s_pack_hl_b32_b16" => plain(cx, |a: u32, b: u32| a >> 16 | b << 16),
        "s_pack_hh_b32_b16" => plain(cx, |a: u32, b: u32| a >> 16 | b & !0xffff),
        "s_bitreplicate_b64_b32" => {
            plain(cx, |a: u32, ()| (0..32).map(|bit| (u64::from(a >> bit & 1) * 3) << (2 * bit)).sum::<u64>())
        }
        _ => return None,
    })
}

fn comparison(cx: &Lowering<'_>) -> Option<Lowered> {
    let (test, ty) = cx.name.strip_prefix("s_cmp_").or_else(|| cx.name.strip_prefix("s_cmpk_"))?.split_once('_')?;
    let predicate = predicate(test)?;
    Some(match ty {
        "u32" => flagged(cx, move |a: u32, b: u32, _| ((), holds(predicate, a, b))),
        "i32" => flagged(cx, move |a: i32, b: i32, _| ((), holds(predicate, a, b))),
        _ => flagged(cx, move |a: u64, b: u64, _| ((), holds(predicate, a, b))),
    })
}

/// Operations that come in 32 and 64 bits. They work on 64, of which a narrow destination takes the low half.
fn bits(cx: &Lowering<'_>) -> Option<Lowered> {
    let (operation, ty) = cx.name.strip_prefix("s_")?.rsplit_once('_')?;
    let width: u32 = ty.get(1..)?.parse().ok().filter(|width| matches!(width, 32 | 64))?;
    let (last, all, signed) = (width - 1, u64::MAX >> (64 - width), ty.starts_with('i'));
    let extended = move |x: u64| ((x << (64 - width)) as i64) >> (64 - width);
    if let Some(logic) =
        if width == 32 { common_logic::<u32>(cx, operation) } else { common_logic::<u64>(cx, operation) }
    {
        return Some(logic);
    }
    if let Some(table) = truth_table(operation) {
        return Some(nonzero(cx, move |a: u64, b: u64| table.apply(a, b) & all));
    }
    if let Some((operation, effect @ ("saveexec" | "wrexec"))) = operation.rsplit_once('_') {
        return Some(update_exec(cx, truth_table(operation)?, all, effect == "saveexec"));
    }
    Some(match operation {
        "mov" => plain(cx, |a: u64, ()| a),
        "cmov" => with_old(cx, |new, old, scc| if scc { new } else { old }),
        "cselect" => flagged(cx, |a: u64, b: u64, scc| (if scc { a } else { b }, scc)),
        "lshl" => nonzero(cx, move |a: u64, by: u32| a << (by & last) & all),
        "lshr" => nonzero(cx, move |a: u64, by: u32| (a & all) >> (by & last)),
        "ashr" => nonzero(cx, move |a: u64, by: u32| extended(a) >> (by & last)),
        "bfm" => plain(cx, move |size: u32, offset: u32| ((1u64 << (size & last)) - 1) << (offset & last)),
        "bfe" => nonzero(cx, move |a: u64, field: u32| {
            let (offset, unused) = (field & last, 64u32.saturating_sub(field >> 16 & 0x7f));
            match (unused, signed) {
                (64, _) => 0,
                (_, true) => (extended(a) >> offset << unused >> unused) as u64,
                (_, false) => (a & all) >> offset << unused >> unused,
            }
        }),
        "brev" => plain(cx, move |a: u64, ()| a.reverse_bits() >> (64 - width)),
        "bitset0" => with_old(cx, move |bit, old, _| old & !(1 << (bit as u32 & last))),
        "bitset1" => with_old(cx, move |bit, old, _| old | 1 << (bit as u32 & last)),
        "bitcmp0" => flagged(cx, move |a: u64, bit: u32, _| ((), a >> (bit & last) & 1 == 0)),
        "bitcmp1" => flagged(cx, move |a: u64, bit: u32, _| ((), a >> (bit & last) & 1 == 1)),
        "bcnt0_i32" => nonzero(cx, move |a: u64, ()| (!a & all).count_ones()),
        "bcnt1_i32" => nonzero(cx, move |a: u64, ()| (a & all).count_ones()),
        "ff0_i32" => plain(cx, move |a: u64, ()| trailing_zeros(!a & all)),
        "ctz_i32" => plain(cx, move |a: u64, ()| trailing_zeros(a & all)),
        "clz_i32" => plain(cx, move |a: u64, ()| leading_zeros(a << (64 - width))),
        "cls" | "cls_i32" => plain(cx, move |a: u64, ()| leading_sign_bits(extended(a), width)),
        "wqm" => nonzero(cx, move |a: u64, ()| busy_quads(a & all).map(|quad| 15 << (4 * quad)).sum::<u64>()),
        "quadmask" => nonzero(cx, move |a: u64, ()| busy_quads(a & all).map(|quad| 1 << quad).sum::<u64>()),
        _ => return None,
    })
}

/// Divergent code is full of these, so they do not go by a table.
fn common_logic<T>(cx: &Lowering<'_>, operation: &str) -> Option<Lowered>
where
    T: Lane + BitAnd<Output = T> + BitOr<Output = T> + Not<Output = T>,
{
    Some(match operation {
        "and" => nonzero(cx, T::bitand),
        "or" => nonzero(cx, T::bitor),
        "and_not1" => nonzero(cx, |a: T, b: T| a & !b),
        _ => return None,
    })
}

fn busy_quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| mask >> (4 * quad) & 15 != 0)
}

/// A function of two bits, as the terms that are combined by exclusive or: 1, a, b, and a and b.
#[derive(Clone, Copy)]
struct Logic([u64; 4]);

impl Logic {
    #[inline]
    fn apply(self, a: u64, b: u64) -> u64 {
        let [one, only_a, only_b, both] = self.0;
        one ^ a & only_a ^ b & only_b ^ a & b & both
    }
}

fn truth_table(operation: &str) -> Option<Logic> {
    let f: fn(u64, u64) -> u64 = match operation {
        "not" => |a, _| !a,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "and_not0" => |a, b| !a & b,
        "and_not1" => |a, b| a & !b,
        "or_not0" => |a, b| !a | b,
        "or_not1" => |a, b| a | !b,
        _ => return None,
    };
    let (neither, a, b, both) = (f(0, 0), f(!0, 0), f(0, !0), f(!0, !0));
    Some(Logic([neither, neither ^ a, neither ^ b, neither ^ a ^ b ^ both]))
}

/// Combines the source with EXEC. The destination gets the old EXEC if `saves`, or else the new one.
fn update_exec(cx: &Lowering<'_>, logic: Logic, all: u64, saves: bool) -> Lowered {
    let (source, destination) = (cx.scalar(Role::Src0)?, Destination::of(cx)?);
    let exec = Destination::new(Sreg::EXEC, all.count_ones() / 32);
    Ok(Op::wave(move |wave| {
        let old = Scalar::pair(Sreg::EXEC).read(wave);
        let new = logic.apply(source.read(wave), old) & all;
        exec.write(wave, [new as u32, (new >> 32) as u32]);
        destination.write(wave, if saves { old } else { new }.to_dwords());
        wave.set_scc(new != 0);
    }))
}

/// One or two registers.
#[derive(Clone, Copy)]
pub(super) struct Destination([Sreg; 2]);

impl Destination {
    fn new(first: Sreg, dwords: u32) -> Self {
        Self([first, if dwords > 1 { first + 1 } else { Sreg::DISCARD }])
    }

    pub fn of(cx: &Lowering<'_>) -> Result<Self, Stop> {
        Ok(Self::new(cx.scalar_destination(Role::Dst)?, cx.dwords(Role::Dst)))
    }

    #[inline]
    pub fn write(self, wave: &mut Wave, [low, high]: [u32; 2]) {
        wave[self.0[0]] = low;
        wave[self.0[1]] = high;
    }
}

/// The two sources. Those of SOPK are its register and its constant.
pub(super) fn sources(cx: &Lowering<'_>) -> Result<[Scalar; 2], Stop> {
    if cx.inst.encoding() != Encoding::Sopk {
        return Ok([cx.scalar(Role::Src0)?, cx.scalar(Role::Src1)?]);
    }
    let bits = cx.field(Modifier::Imm) as u16;
    let constant = if cx.name.ends_with("u32") { bits.into() } else { bits as i16 as u32 };
    Ok([cx.scalar(if cx.has(Role::Src0) { Role::Src0 } else { Role::Dst })?, Scalar::constant(constant.into())])
}

/// `f` takes SCC, and gives a result and the new SCC.
fn compute<A: Lane, B: Lane, R: Lane>(
    cx: &Lowering<'_>,
    [a, b]: [Scalar; 2],
    f: impl Fn(A, B, bool) -> (R, bool) + Send + Sync + 'static,
) -> Lowered {
    fn read<T: Lane>(scalar: Scalar, wave: &Wave) -> T {
        T::from_dwords(scalar.dword_at(0).read(wave), scalar.dword_at(1).read(wave))
    }
    let destination = if size_of::<R>() == 0 { Destination::new(Sreg::DISCARD, 1) } else { Destination::of(cx)? };
    Ok(Op::wave(move |wave| {
        let (result, scc) = f(read(a, wave), read(b, wave), wave.scc());
        if size_of::<R>() > 0 {
            destination.write(wave, result.to_dwords());
        }
        wave.set_scc(scc);
    }))
}

fn flagged<A: Lane, B: Lane, R: Lane>(
    cx: &Lowering<'_>,
    f: impl Fn(A, B, bool) -> (R, bool) + Send + Sync + 'static,
) -> Lowered {
    compute(cx, sources(cx)?, f)
}

/// Leaves SCC alone.
fn plain<A: Lane, B: Lane, R: Lane>(cx: &Lowering<'_>, f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Lowered {
    flagged(cx, move |a, b, scc| (f(a, b), scc))
}

/// Sets SCC if the result is not zero.
fn nonzero<A: Lane, B: Lane, R: Lane>(cx: &Lowering<'_>, f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Lowered {
    flagged(cx, move |a, b, _| {
        let result = f(a, b);
        (result, result.to_dwords() != [0, 0])
    })
}

/// `f` takes the source, the destination's old value, and SCC, which it leaves alone.
fn with_old(cx: &Lowering<'_>, f: impl Fn(u64, u64, bool) -> u64 + Send + Sync + 'static) -> Lowered {
    compute(cx, [cx.scalar(Role::Src0)?, cx.scalar(Role::Dst)?], move |new, old, scc| (f(new, old, scc), scc))
}
