//! The formats of typed buffers: a data and a number format before gfx10, and one unified number since.

use crate::parse::{Cursor, Result};
use crate::text::push_decimal;
use crate::{Generation, Target};

const DEFAULT_DATA: usize = 1;

/// Each data format, with a bit for every number format that gfx10 pairs it with, and the same for gfx11.
#[rustfmt::skip]
const DATA: [(&str, u8, u8); 16] = [
    ("INVALID", 0, 0), ("8", 0x3f, 0x3f), ("16", 0xbf, 0xbf), ("8_8", 0x3f, 0x3f), ("32", 0xb0, 0xb0),
    ("16_16", 0xbf, 0xbf), ("10_11_11", 0xbf, 0x80), ("11_11_10", 0xbf, 0x80), ("10_10_10_2", 0x3f, 0x33),
    ("2_10_10_10", 0x3f, 0x3f), ("8_8_8_8", 0x3f, 0x3f), ("32_32", 0xb0, 0xb0), ("16_16_16_16", 0xbf, 0xbf),
    ("32_32_32", 0xb0, 0xb0), ("32_32_32_32", 0xb0, 0xb0), ("RESERVED_15", 0, 0),
];

fn number_formats(target: Target) -> [&'static str; 8] {
    let sixth = if target.generation() <= Generation::Gfx7 { "SNORM_OGL" } else { "RESERVED_6" };
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", sixth, "FLOAT"]
}

fn is_unified(target: Target) -> bool {
    target.generation() >= Generation::Gfx10
}

/// The data and number format of each unified format from 1.
fn unified(target: Target) -> impl Iterator<Item = (usize, usize)> {
    DATA.iter().enumerate().flat_map(move |(data, &(_, gfx10, gfx11))| {
        let numbers = if target.generation() == Generation::Gfx10 { gfx10 } else { gfx11 };
        super::set_bits(numbers).map(move |number| (data, number.into()))
    })
}

pub(super) fn print(out: &mut String, target: Target, value: u32) {
    let numbers = number_formats(target);
    if is_unified(target) {
        return match (value as usize).checked_sub(1).map(|index| unified(target).nth(index)) {
            None => out.push_str("[BUF_FMT_INVALID]"),
            Some(Some((data, number))) => out.extend(["[BUF_FMT_", DATA[data].0, "_", numbers[number], "]"]),
            Some(None) => push_decimal(out, value),
        };
    }
    match (value as usize & 15, value as usize >> 4) {
        (data, 0) => out.extend(["[BUF_DATA_FORMAT_", DATA[data].0, "]"]),
        (DEFAULT_DATA, number) => out.extend(["[BUF_NUM_FORMAT_", numbers[number], "]"]),
        (data, number) => out.extend(["[BUF_DATA_FORMAT_", DATA[data].0, ",BUF_NUM_FORMAT_", numbers[number], "]"]),
    }
}

pub(super) fn parse(cursor: &mut Cursor<'_>, keyword: &str) -> Result<i64> {
    if keyword != "format" {
        return parse_numeric_pair(cursor, keyword);
    }
    if !cursor.eat(b'[') {
        return cursor.integer_in(0..=127, "format");
    }
    let value = if cursor.peek_name().starts_with("BUF_FMT_") { parse_unified(cursor) } else { parse_pair(cursor) }?;
    cursor.expect(b']')?;
    Ok(value as i64)
}

/// `dfmt:N, nfmt:M` in either order, after the first colon.
fn parse_numeric_pair(cursor: &mut Cursor<'_>, first: &str) -> Result<i64> {
    if is_unified(cursor.target) {
        return Err(cursor.behind(first.len() + 1).error("`dfmt` and `nfmt` end with gfx9; write `format:[...]`"));
    }
    let (mut data, mut number, mut name) = (None, None, first);
    loop {
        match name {
            "dfmt" if data.is_none() => data = Some(cursor.integer_in(0..=15, name)?),
            "nfmt" if number.is_none() => number = Some(cursor.integer_in(0..=7, name)?),
            _ => return Err(cursor.behind(name.len() + 1).error(format!("`{name}` is given twice"))),
        }
        cursor.eat(b',');
        name = cursor.peek_name();
        if !matches!(name, "dfmt" | "nfmt") {
            return Ok(data.unwrap_or(DEFAULT_DATA as i64) | number.unwrap_or(0) << 4);
        }
        cursor.name();
        cursor.expect(b':')?;
    }
}

fn parse_unified(cursor: &mut Cursor<'_>) -> Result<usize> {
    let (target, numbers) = (cursor.target, number_formats(cursor.target));
    let (name, span) = cursor.expect_name("a format")?;
    if !is_unified(target) {
        return Err(span.error("unified formats start with gfx10; write `[BUF_DATA_FORMAT_...,BUF_NUM_FORMAT_...]`"));
    }
    let parts = name["BUF_FMT_".len()..].rsplit_once('_');
    let index = unified(target).position(|(data, number)| parts == Some((DATA[data].0, numbers[number])));
    let value = index.map(|index| index + 1).or((name == "BUF_FMT_INVALID").then_some(0));
    value.ok_or_else(|| span.error(format!("{target} has no such format")))
}

fn parse_pair(cursor: &mut Cursor<'_>) -> Result<usize> {
    let (target, start) = (cursor.target, cursor.here());
    let (mut data, mut number) = (None, None);
    loop {
        let (name, span) = cursor.expect_name("a format such as `BUF_DATA_FORMAT_32`")?;
        let find = |prefix, names: &[&str]| names.iter().position(|known| name.strip_prefix(prefix) == Some(known));
        let repeated =
            match (find("BUF_DATA_FORMAT_", &DATA.map(|d| d.0)), find("BUF_NUM_FORMAT_", &number_formats(target))) {
                (Some(found), _) => data.replace(found),
                (_, Some(found)) => number.replace(found),
                _ => return Err(span.error(format!("{target} has no such format"))),
            };
        if repeated.is_some() {
            return Err(span.error("a format has one data format and one number format"));
        }
        if !cursor.eat(b',') {
            break;
        }
    }
    let pair = (data.unwrap_or(DEFAULT_DATA), number.unwrap_or(0));
    if !is_unified(target) {
        return Ok(pair.0 | pair.1 << 4);
    }
    let value =
        unified(target).position(|known| known == pair).map(|index| index + 1).or((pair == (0, 0)).then_some(0));
    value.ok_or_else(|| cursor.since(start).error(format!("{target} has no format that combines these")))
}
