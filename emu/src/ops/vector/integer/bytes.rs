//! Operations on the bytes and nibbles of a register: permutes, sums of differences, and saturating packs.

use wavetank_isa::{Generation, Modifier, Role};

use crate::lower::Lowering;
use crate::ops::Lowered;
use crate::ops::vector::lane::{Operation, binary, rare, ternary};
use crate::ops::vector::wide::{Dwords, wide};

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    let sum = summing(cx);
    let clamp = cx.flag(Modifier::Clamp);
    Some(match name {
        "v_perm_b32" => ternary(
            #[inline(always)]
            |high: u32, low: u32, selectors: u32| {
                let byte = |shift: u32| select_byte(high, low, selectors >> shift & 0xff) << shift;
                byte(0) | byte(8) | byte(16) | byte(24)
            },
        ),
        "v_lerp_u8" => rare::ternary(|a: u32, b: u32, round: u32| {
            pack(8, (0..4).map(|index| (byte(a, index) + byte(b, index) + (byte(round, index) & 1)) / 2))
        }),
        "v_sad_u8" => rare::ternary(move |a: u32, b: u32, c: u32| sum(byte_differences(a, b, false), c)),
        "v_sad_hi_u8" => rare::ternary(move |a: u32, b: u32, c: u32| sum(byte_differences(a, b, false) << 16, c)),
        "v_msad_u8" => rare::ternary(move |a: u32, b: u32, c: u32| sum(byte_differences(a, b, true), c)),
        "v_sad_u16" => rare::ternary(move |a: u32, b: u32, c: u32| {
            sum((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16), c)
        }),
        "v_sad_u32" => rare::ternary(move |a: u32, b: u32, c: u32| sum(a.abs_diff(b), c)),
        "v_qsad_pk_u16_u8" | "v_mqsad_pk_u16_u8" => {
            let masked = name.starts_with("v_m");
            rare::ternary(move |bytes: u64, reference: u32, sums: u64| {
                let sum = |index: u32| {
                    let differences = byte_differences((bytes >> (8 * index)) as u32, reference, masked) as u16;
                    let base = (sums >> (16 * index)) as u16;
                    if clamp { base.saturating_add(differences) } else { base.wrapping_add(differences) }
                };
                (0..4).map(|index| u64::from(sum(index)) << (16 * index)).sum::<u64>()
            })
        }

        // The result was a whole register before there were halves.
        "v_sat_pk_u8_i16" if cx.target.generation() < Generation::Gfx11 => rare::unary(saturate_words),
        "v_sat_pk_u8_i16" => rare::unary(|x: u32| saturate_words(x) as u16),
        "v_sat_pk4_i4_i8" => {
            rare::unary(|x: u32| pack(4, (0..4).map(|index| (byte(x, index) as i8).clamp(-8, 7) as u32)) as u16)
        }
        "v_sat_pk4_u4_u8" => rare::unary(|x: u32| pack(4, (0..4).map(|index| byte(x, index).min(15))) as u16),
        "v_ashr_pk_i8_i32" => shift_and_pack(-128, 127),
        "v_ashr_pk_u8_i32" => shift_and_pack(0, 255),
        "v_cvt_pk_u16_u32" => binary(|low: u32, high: u32| low.min(0xffff) | high.min(0xffff) << 16),
        "v_cvt_pk_i16_i32" => {
            binary(|low: i32, high: i32| low.clamp(-0x8000, 0x7fff) & 0xffff | high.clamp(-0x8000, 0x7fff) << 16)
        }
        _ => return None,
    })
}

pub(in crate::ops::vector) fn lower_wide(cx: &Lowering<'_>) -> Option<Lowered> {
    let sum = summing(cx);
    Some(match cx.name {
        "v_mqsad_u32_u8" => wide(
            cx,
            Box::new(move |[bytes, reference, sums], result| {
                let bytes = u64::from(bytes[0]) | u64::from(bytes[1]) << 32;
                for index in 0..4 {
                    result[index] =
                        sum(byte_differences((bytes >> (8 * index)) as u32, reference[0], true), sums[index]);
                }
            }),
        ),
        "v_perm_pk16_b4_u4" => look_up(cx, 4),
        "v_perm_pk16_b6_u4" => look_up(cx, 6),
        "v_perm_pk16_b8_u4" => look_up(cx, 8),
        _ => return None,
    })
}

fn summing(cx: &Lowering<'_>) -> fn(u32, u32) -> u32 {
    if cx.flag(Modifier::Clamp) { u32::saturating_add } else { u32::wrapping_add }
}

fn byte(x: u32, index: u32) -> u32 {
    x >> (8 * index) & 0xff
}

/// Packs the low bits of each element, the first lowest.
fn pack(bits: u32, elements: impl Iterator<Item = u32>) -> u32 {
    elements.zip(0..).map(|(element, index)| (element & ((1 << bits) - 1)) << (bits * index)).sum()
}

#[inline(always)]
fn select_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = if selector & 4 == 0 { low } else { high } >> (8 * (selector & 3));
    let sign = (if selector & 2 == 0 { low } else { high } >> (15 + 16 * (selector & 1)) & 1).wrapping_neg();
    let constant = u32::from(selector > 12).wrapping_neg();
    let not_a_byte = if selector < 12 { sign } else { constant };
    (if selector < 8 { byte } else { not_a_byte }) & 0xff
}

/// If `masked`, the reference's zero bytes do not count.
fn byte_differences(x: u32, reference: u32, masked: bool) -> u32 {
    let counted = (0..4).filter(|&index| !masked || byte(reference, index) != 0);
    counted.map(|index| byte(x, index).abs_diff(byte(reference, index))).sum()
}

fn saturate_words(x: u32) -> u32 {
    pack(8, [x as i16, (x >> 16) as i16].into_iter().map(|word| word.clamp(0, 255) as u32))
}

fn shift_and_pack(min: i32, max: i32) -> Operation {
    rare::ternary(move |low: i32, high: i32, by: u32| {
        pack(8, [low, high].into_iter().map(|x| (x >> (by & 31)).clamp(min, max) as u32)) as u16
    })
}

/// Looks up sixteen nibbles in a table of sixteen entries, whose upper part is the first source.
fn look_up(cx: &Lowering<'_>, bits: u32) -> Lowered {
    let joined = |dwords: &Dwords| u128::from(dwords[0]) | u128::from(dwords[1]) << 32;
    let lower_bits = if bits == 4 { 32 } else { 64 };
    let dwords = cx.dwords(Role::Dst) as usize;
    let expression = move |[upper, lower, indices]: &[Dwords; 3], result: &mut Dwords| {
        let table = joined(upper) << lower_bits | joined(lower) & ((1 << lower_bits) - 1);
        let entry = |index: u32| table >> (bits * (joined(indices) >> (4 * index) & 15) as u32) & ((1 << bits) - 1);
        let entries: u128 = (0..16).map(|index| entry(index) << (bits * index)).sum();
        (0..dwords).for_each(|dword| result[dword] = (entries >> (32 * dword)) as u32);
    };
    wide(cx, Box::new(expression))
}
