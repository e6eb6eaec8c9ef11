//! The lane patterns of DPP16: `quad_perm:[0,1,2,3]`, `row_shl:1`.

use super::Families;
use crate::Family::*;
use crate::parse::{Cursor, Result};
use crate::text::{push_decimal, push_list};
use crate::{Generation, Target};

const ROW_SHARE: u32 = 0x150;

/// `name:N` for N in `first..=last` is `code + N - first`. A pattern with no number has neither end.
struct Control {
    name: &'static str,
    code: u32,
    numbers: Option<(u32, u32)>,
    families: Families,
}

const fn control(name: &'static str, code: u32, numbers: Option<(u32, u32)>, families: Families) -> Control {
    Control { name, code, numbers, families }
}

const ALL: Families = Families(Gfx803, Gfx1250);
const OLD: Families = Families(Gfx803, Gfx950);
const NEW: Families = Families(Gfx1010, Gfx1250);

const CONTROLS: [Control; 14] = [
    control("row_shl", 0x101, Some((1, 15)), ALL),
    control("row_shr", 0x111, Some((1, 15)), ALL),
    control("row_ror", 0x121, Some((1, 15)), ALL),
    control("wave_shl", 0x130, Some((1, 1)), OLD),
    control("wave_rol", 0x134, Some((1, 1)), OLD),
    control("wave_shr", 0x138, Some((1, 1)), OLD),
    control("wave_ror", 0x13c, Some((1, 1)), OLD),
    control("row_mirror", 0x140, None, ALL),
    control("row_half_mirror", 0x141, None, ALL),
    control("row_bcast", 0x142, Some((15, 15)), OLD),
    control("row_bcast", 0x143, Some((31, 31)), OLD),
    control("row_newbcast", ROW_SHARE, Some((0, 15)), Families(Gfx90a, Gfx950)),
    control("row_share", ROW_SHARE, Some((0, 15)), NEW),
    control("row_xmask", 0x160, Some((0, 15)), NEW),
];

fn find(target: Target, value: u32) -> Option<&'static Control> {
    let count = |control: &Control| control.numbers.map_or(1, |(first, last)| last - first + 1);
    CONTROLS.iter().find(|c| c.families.include(target) && (c.code..c.code + count(c)).contains(&value))
}

pub(super) fn is_defined(target: Target, value: u32) -> bool {
    value <= 0xff || find(target, value).is_some()
}

/// `row_share` or `row_newbcast`, the one pattern that 64-bit operations have.
pub(crate) fn is_row_share(value: u32) -> bool {
    value & !15 == ROW_SHARE
}

pub(super) fn print(out: &mut String, target: Target, value: u32) {
    let Some(control) = (value > 0xff).then(|| find(target, value)).flatten() else {
        out.push_str(" quad_perm:");
        return push_list(out, (0..4).map(|lane| value >> (2 * lane) & 3));
    };
    out.push(' ');
    out.push_str(control.name);
    if let Some((first, _)) = control.numbers {
        out.push(':');
        push_decimal(out, value - control.code + first);
    }
}

pub(super) fn parse(cursor: &mut Cursor<'_>, name: &str) -> Result<i64> {
    if name == "quad_perm" {
        cursor.expect(b':')?;
        return cursor.list(4..=4, 2);
    }
    let target = cursor.target;
    let mut controls = CONTROLS.iter().filter(|control| control.name == name && control.families.include(target));
    let Some(control) = controls.clone().next() else {
        return Err(cursor.behind(name.len()).error(format!("{target} has no `{name}`")));
    };
    let Some((first, last)) = control.numbers else { return Ok(control.code.into()) };
    cursor.expect(b':')?;
    if name != "row_bcast" {
        return Ok(cursor.integer_in(first.into()..=last.into(), name)? + i64::from(control.code - first));
    }
    let (lane, span) = cursor.integer()?;
    let control = controls.find(|control| control.numbers.is_some_and(|(first, _)| lane == first.into()));
    control.map(|control| control.code.into()).ok_or_else(|| span.error("`row_bcast` must be 15 or 31"))
}

/// Before gfx11, `bound_ctrl:0` is an old spelling of `bound_ctrl:1`.
pub(super) fn parse_bound_ctrl(cursor: &mut Cursor<'_>) -> Result<i64> {
    Ok(cursor.integer_in(0..=1, "bound_ctrl")? | i64::from(cursor.target.generation() < Generation::Gfx11))
}
