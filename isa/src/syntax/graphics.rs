//! Attributes, interpolation parameters, export targets and image dimensions.

use super::Families;
use crate::Family::*;
use crate::Target;
use crate::form::DIMENSIONS;
use crate::parse::{Cursor, Result};
use crate::text::push_decimal;

const CHANNELS: [&str; 4] = [".x", ".y", ".z", ".w"];
const LAST_ATTRIBUTE: u8 = 32;
const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];

/// A name, its first value, the numbers that follow the name if any do, and where it exists.
type ExportTarget = (&'static str, u32, Option<(u32, u32)>, Families);

const TARGETS: [ExportTarget; 8] = [
    ("mrtz", 8, None, Families(Gfx600, Gfx1250)),
    ("mrt", 0, Some((0, 7)), Families(Gfx600, Gfx1250)),
    ("null", 9, None, Families(Gfx600, Gfx1030)),
    ("pos", 12, Some((0, 3)), Families(Gfx600, Gfx1250)),
    ("pos", 12, Some((4, 4)), Families(Gfx1010, Gfx1250)),
    ("prim", 20, None, Families(Gfx1010, Gfx1250)),
    ("dual_src_blend", 21, Some((0, 1)), Families(Gfx1100, Gfx1250)),
    ("param", 32, Some((0, 31)), Families(Gfx600, Gfx1030)),
];

pub(super) fn print_attribute(out: &mut String, value: u32) {
    out.push_str("attr");
    push_decimal(out, value >> 2);
    out.push_str(CHANNELS[value as usize & 3]);
}

pub(super) fn parse_attribute(cursor: &mut Cursor<'_>) -> Result<i64> {
    let (name, span) = cursor.expect_name("an attribute such as `attr0.x`")?;
    let parts = CHANNELS.iter().zip(0..).find_map(|(suffix, channel)| {
        Some((name.strip_prefix("attr")?.strip_suffix(suffix)?.parse::<u8>().ok()?, channel))
    });
    match parts {
        Some((number @ ..=LAST_ATTRIBUTE, channel)) => Ok(i64::from(number) << 2 | channel),
        Some(_) => Err(span.error(format!("attributes run from 0 to {LAST_ATTRIBUTE}"))),
        None => Err(span.error("expected an attribute such as `attr0.x`, with a channel from x, y, z and w")),
    }
}

pub(super) fn print_parameter(out: &mut String, value: u32) {
    match PARAMETERS.get(value as usize) {
        Some(name) => out.push_str(name),
        None => {
            out.push_str("invalid_param_");
            push_decimal(out, value);
        }
    }
}

pub(super) fn parse_parameter(cursor: &mut Cursor<'_>) -> Result<i64> {
    Ok(cursor.one_of(&PARAMETERS, "an interpolation parameter")? as i64)
}

pub(super) fn print_target(out: &mut String, target: Target, value: u32) {
    let holds = |base, (first, last): (u32, u32)| (base + first..=base + last).contains(&value);
    let found = TARGETS.iter().find(|row| row.3.include(target) && holds(row.1, row.2.unwrap_or((0, 0))));
    let (name, number) = found.map_or(("invalid_target_", Some(value)), |row| (row.0, row.2.map(|_| value - row.1)));
    out.push_str(name);
    number.into_iter().for_each(|number| push_decimal(out, number));
}

pub(super) fn parse_target(cursor: &mut Cursor<'_>) -> Result<i64> {
    let (name, span) = cursor.expect_name("an export target such as `mrt0`")?;
    let found = TARGETS.iter().find_map(|&(prefix, base, numbers, families)| {
        let digits = name.strip_prefix(prefix)?;
        let number = match numbers {
            None => digits.is_empty().then_some(0)?,
            Some(_) if digits.len() > 1 && digits.starts_with('0') => return None,
            Some((first, last)) => digits.parse().ok().filter(|number| (first..=last).contains(number))?,
        };
        Some((base + number, families))
    });
    match found {
        Some((value, families)) if families.include(cursor.target) => Ok(value.into()),
        Some(_) => Err(span.error(format!("{} cannot export to `{name}`", cursor.target))),
        None => Err(span.error("unknown export target")),
    }
}

pub(super) fn parse_dimension(cursor: &mut Cursor<'_>) -> Result<i64> {
    let (word, span) = cursor.word();
    let name = word.strip_prefix("SQ_RSRC_IMG_").unwrap_or(word);
    let found = DIMENSIONS.iter().position(|dimension| dimension.name == name);
    let unknown = || span.error("unknown image dimension").suggest(name, DIMENSIONS.iter().map(|known| known.name));
    found.map(|value| value as i64).ok_or_else(unknown)
}
