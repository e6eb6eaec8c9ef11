//! Moves, logic, shifts and bit fields.

use wavetank_isa::Modifier;

use crate::lower::Lowering;
use crate::ops::vector::lane::{Halves, Operation, binary, rare, ternary, unary};

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    let table = cx.field(Modifier::Bitop3);
    Some(match name {
        "v_mov_b32" | "v_accvgpr_read_b32" | "v_accvgpr_write_b32" | "v_accvgpr_mov_b32" => unary(|x: u32| x),
        "v_mov_b16" => unary(|x: u16| x),
        "v_mov_b64" => unary(|x: u64| x),
        "v_cndmask_b32" => ternary(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "v_cndmask_b16" => ternary(|a: u16, b: u16, second: bool| if second { b } else { a }),

        "v_not_b32" => unary(|x: u32| !x),
        "v_not_b16" => unary(|x: u16| !x),
        "v_and_b32" => binary(|a: u32, b: u32| a & b),
        "v_and_b16" => binary(|a: u16, b: u16| a & b),
        "v_or_b32" => binary(|a: u32, b: u32| a | b),
        "v_or_b16" => binary(|a: u16, b: u16| a | b),
        "v_xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "v_xor_b16" => binary(|a: u16, b: u16| a ^ b),
        "v_xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "v_or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "v_xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "v_and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "v_bfi_b32" => ternary(select_bits),
        // The dual form has no third source, which reads as zero.
        "v_bitop3_b32" | "v_bitop2_b32" => ternary(move |a: u32, b: u32, c: u32| truth_table(table, a, b, c)),
        "v_bitop3_b16" => {
            ternary(move |a: u16, b: u16, c: u16| truth_table(table, a.into(), b.into(), c.into()) as u16)
        }

        "v_lshlrev_b16" => binary(|by: u16, x: u16| x << (by & 15)),
        "v_lshrrev_b16" => binary(|by: u16, x: u16| x >> (by & 15)),
        "v_ashrrev_i16" => binary(|by: u16, x: i16| x >> (by & 15)),
        "v_lshlrev_b32" => binary(|by: u32, x: u32| x << (by & 31)),
        "v_lshrrev_b32" => binary(|by: u32, x: u32| x >> (by & 31)),
        "v_ashrrev_i32" => binary(|by: u32, x: i32| x >> (by & 31)),
        "v_lshlrev_b64" => binary(|by: u32, x| shifted_left(x, by & 63)),
        "v_lshrrev_b64" => binary(|by: u32, x: u64| x >> (by & 63)),
        "v_ashrrev_i64" => binary(|by: u32, x: i64| x >> (by & 63)),
        "v_lshl_or_b32" => ternary(|x: u32, by: u32, c: u32| x << (by & 31) | c),
        "v_alignbit_b32" => ternary(|high: u32, low: u32, by: u16| funnel(high, low, u32::from(by & 31))),
        "v_alignbyte_b32" => ternary(|high: u32, low: u32, by: u16| funnel(high, low, 8 * u32::from(by & 3))),

        "v_bfm_b32" => binary(|width: u32, offset: u32| low_bits(width) << (offset & 31)),
        "v_bfe_u32" => ternary(|x: u32, offset: u32, width: u32| x >> (offset & 31) & low_bits(width)),
        "v_bfe_i32" => ternary(|x: i32, offset: u32, width: u32| {
            let unused = width.wrapping_neg() & 31;
            if width & 31 == 0 { 0 } else { x >> (offset & 31) << unused >> unused }
        }),
        "v_bfrev_b32" => unary(u32::reverse_bits),
        "v_bcnt_u32_b32" => binary(|x: u32, base: u32| x.count_ones().wrapping_add(base)),
        "v_clz_i32_u32" => unary(|x: u32| leading_zeros(u64::from(x) << 32)),
        "v_ctz_i32_b32" => unary(|x: u32| trailing_zeros(x.into())),
        "v_cls_i32" => unary(|x: i32| leading_sign_bits(x.into(), 32)),
        "v_cvt_i32_i16" => unary(|x: i16| i32::from(x)),
        "v_cvt_u32_u16" => unary(|x: u16| u32::from(x)),
        "v_prng_b32" => rare::unary(next_random),
        _ => return None,
    })
}

#[inline(always)]
fn select_bits(mask: u32, ones: u32, zeros: u32) -> u32 {
    mask & ones | !mask & zeros
}

/// Bit `4a + 2b + c` of the table, for each bit of the inputs.
#[inline(always)]
fn truth_table(table: u32, a: u32, b: u32, c: u32) -> u32 {
    let entry = |index: u32| (table >> index & 1).wrapping_neg();
    let by_c = |index| select_bits(c, entry(index + 1), entry(index));
    select_bits(a, select_bits(b, by_c(6), by_c(4)), select_bits(b, by_c(2), by_c(0)))
}

#[inline(always)]
fn funnel(high: u32, low: u32, by: u32) -> u32 {
    low >> by | high << 1 << (31 - by)
}

#[inline(always)]
fn low_bits(width: u32) -> u32 {
    (1 << (width & 31)) - 1
}

/// One step of a shift register with feedback.
pub(crate) fn next_random(x: u32) -> u32 {
    x << 1 ^ ((x >> 31) * 197)
}

// The three counts are all ones when there is no bit to stop at.

#[inline(always)]
pub(crate) fn leading_zeros(x: u64) -> u32 {
    if x == 0 { u32::MAX } else { x.leading_zeros() }
}

#[inline(always)]
pub(crate) fn trailing_zeros(x: u64) -> u32 {
    if x == 0 { u32::MAX } else { x.trailing_zeros() }
}

#[inline(always)]
pub(crate) fn leading_sign_bits(x: i64, bits: u32) -> u32 {
    leading_zeros(((x ^ x >> 63) as u64) << (64 - bits))
}

/// By less than 64.
#[inline(always)]
pub(super) fn shifted_left([low, high]: Halves, by: u32) -> Halves {
    let carried = low.unbounded_shr(32u32.wrapping_sub(by)) | low.unbounded_shl(by.wrapping_sub(32));
    [low.unbounded_shl(by), high.unbounded_shl(by) | carried]
}
