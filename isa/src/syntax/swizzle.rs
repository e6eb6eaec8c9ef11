//! The lane patterns of `ds_swizzle_b32`: `offset:swizzle(SWAP,1)`.

use std::ops::RangeInclusive;

use crate::parse::{Cursor, Result};
use crate::text::push_decimal;
use crate::{Generation, Target};

const QUAD_PERM: u32 = 0x8000;
const ROTATE: u32 = 0xc000;
const FFT: u32 = 0xe000;
const MODES: [&str; 7] = ["QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE"];

fn has_rotate_and_fft(target: Target) -> bool {
    target.generation() >= Generation::Gfx9
}

/// A lane reads from `(lane & and | or) ^ xor`.
fn bitmask(and: i64, or: i64, xor: i64) -> i64 {
    and | or << 5 | xor << 10
}

pub(super) fn print(out: &mut String, target: Target, value: u32) {
    let mut call = |mode, arguments: &[u32]| {
        out.extend(["swizzle(", mode]);
        for &argument in arguments {
            out.push(',');
            push_decimal(out, argument);
        }
        out.push(')');
    };
    let (and, or, xor) = (value & 31, value >> 5 & 31, value >> 10 & 31);
    match value {
        FFT.. if has_rotate_and_fft(target) => call("FFT", &[and]),
        ROTATE.. if has_rotate_and_fft(target) => call("ROTATE", &[xor & 1, or]),
        QUAD_PERM..0x8100 => call("QUAD_PERM", &[0, 2, 4, 6].map(|shift| value >> shift & 3)),
        0x8100.. => push_decimal(out, value),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => call("SWAP", &[xor]),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => call("REVERSE", &[xor + 1]),
        _ if and < 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
            call("BROADCAST", &[32 - and, or])
        }
        _ => {
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| ['0', 'p', 'i', '1'][((from_zero >> bit & 1) << 1 | from_one >> bit & 1) as usize];
            out.push_str("swizzle(BITMASK_PERM,\"");
            out.extend((0..5).rev().map(letter));
            out.push_str("\")");
        }
    }
}

fn argument(cursor: &mut Cursor<'_>, range: RangeInclusive<i64>, what: &str) -> Result<i64> {
    cursor.expect(b',')?;
    cursor.integer_in(range, what)
}

fn group_size(cursor: &mut Cursor<'_>, range: RangeInclusive<i64>) -> Result<i64> {
    let start = cursor.here() + 1;
    let size = argument(cursor, range, "a group's size")?;
    if size.count_ones() == 1 {
        Ok(size)
    } else {
        Err(cursor.since(start).error("a group's size must be a power of two"))
    }
}

fn parse_bitmask(cursor: &mut Cursor<'_>) -> Result<i64> {
    cursor.expect(b',')?;
    cursor.expect(b'"')?;
    let (letters, span) = cursor.word();
    if letters.len() != 5 || !letters.bytes().all(|letter| b"01pi".contains(&letter)) {
        return Err(span.error("a mask is five of the characters 0, 1, p and i"));
    }
    cursor.expect(b'"')?;
    let bits_of =
        |wanted: &[u8]| letters.bytes().fold(0, |bits, letter| bits << 1 | i64::from(wanted.contains(&letter)));
    Ok(bitmask(bits_of(b"pi"), bits_of(b"1"), bits_of(b"i")))
}

/// After `swizzle(`.
pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<i64> {
    let value = match MODES[cursor.one_of(&MODES, "a swizzle mode")?] {
        "QUAD_PERM" => {
            let lane = |value, lane: i64| argument(cursor, 0..=3, "a lane").map(|from| value | from << (2 * lane));
            (0..4).try_fold(i64::from(QUAD_PERM), lane)?
        }
        "BITMASK_PERM" => parse_bitmask(cursor)?,
        "BROADCAST" => {
            let size = group_size(cursor, 2..=32)?;
            bitmask(32 - size, argument(cursor, 0..=size - 1, "a lane")?, 0)
        }
        "SWAP" => bitmask(31, 0, group_size(cursor, 1..=16)?),
        "REVERSE" => bitmask(31, 0, group_size(cursor, 2..=32)? - 1),
        mode if !has_rotate_and_fft(cursor.target) => {
            return Err(cursor.behind(mode.len()).error(format!("`{mode}` starts with gfx9")));
        }
        "FFT" => i64::from(FFT) | argument(cursor, 0..=31, "an FFT pattern")?,
        _ => {
            i64::from(ROTATE)
                | argument(cursor, 0..=1, "a direction")? << 10
                | argument(cursor, 0..=31, "a distance")? << 5
        }
    };
    cursor.expect(b')')?;
    Ok(value)
}
