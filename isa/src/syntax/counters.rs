//! Immediates made of named fields: `vmcnt(0)`, `depctr_va_vdst(0)`, `instid0(VALU_DEP_1)`.

use crate::bits::{Field, Words, bit, bits};
use crate::parse::{Cursor, Result};
use crate::text::{push_decimal, push_hex};
use crate::{Family, Generation, Target};

type Counters<'a> = &'a [(&'static str, Field)];

fn waitcnt_fields(target: Target) -> [(&'static str, Field); 3] {
    let (vm, exp, lgkm) = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => (bits(0, 4), bits(4, 3), bits(8, 4)),
        Generation::Gfx9 => (bits(0, 4).then(14, 2), bits(4, 3), bits(8, 4)),
        Generation::Gfx10 => (bits(0, 4).then(14, 2), bits(4, 3), bits(8, 6)),
        Generation::Gfx11 | Generation::Gfx12 => (bits(10, 6), bits(0, 3), bits(4, 6)),
    };
    [("vmcnt", vm), ("expcnt", exp), ("lgkmcnt", lgkm)]
}

fn depctr_fields(target: Target) -> Counters<'static> {
    const FIELDS: Counters<'static> = &[
        ("depctr_hold_cnt", bit(7)),
        ("depctr_sa_sdst", bit(0)),
        ("depctr_va_vdst", bits(12, 4)),
        ("depctr_va_sdst", bits(9, 3)),
        ("depctr_va_ssrc", bit(8)),
        ("depctr_va_vcc", bit(1)),
        ("depctr_vm_vsrc", bits(2, 3)),
    ];
    &FIELDS[usize::from(target.family() < Family::Gfx1030)..]
}

/// Every counter at its maximum, which waits for nothing.
fn no_wait(counters: Counters<'_>) -> Words {
    let mut words = Words::default();
    counters.iter().for_each(|&(_, field)| words.set(field, u32::MAX));
    words
}

fn word(value: u32) -> Words {
    Words::read(&value.to_le_bytes())
}

/// Prints the counters that wait, or all of them if none does.
fn print_counters(out: &mut String, counters: Counters<'_>, value: u32) {
    let words = word(value);
    let waits = |field: Field| words.get(field) != field.max();
    let all = !counters.iter().any(|&(_, field)| waits(field));
    for (index, &(name, field)) in counters.iter().filter(|&&(_, field)| all || waits(field)).enumerate() {
        out.extend([if index == 0 { "" } else { " " }, name, "("]);
        push_decimal(out, words.get(field));
        out.push(')');
    }
}

pub(super) fn print_waitcnt(out: &mut String, target: Target, value: u32) {
    print_counters(out, &waitcnt_fields(target), value);
}

pub(super) fn print_depctr(out: &mut String, target: Target, value: u32) {
    let counters = depctr_fields(target);
    if value & !no_wait(counters).0[0] == 0 { print_counters(out, counters, value) } else { push_hex(out, value) }
}

/// `lenient` is for `s_waitcnt`, where a counter may be repeated, and saturates if its name ends in `_sat`.
fn parse_counters(cursor: &mut Cursor<'_>, counters: Counters<'_>, lenient: bool) -> Result<i64> {
    let (mut words, mut seen) = (no_wait(counters), Words::default());
    loop {
        let (name, span) = cursor.expect_name("a counter")?;
        let plain = name.strip_suffix("_sat").filter(|_| lenient).unwrap_or(name);
        let Some(&(_, field)) = counters.iter().find(|(known, _)| *known == plain) else {
            let error = span.error(format!("{} has no counter `{name}`", cursor.target));
            return Err(error.suggest(name, counters.iter().map(|counter| counter.0)));
        };
        if seen.get(field) != 0 && !lenient {
            return Err(span.error(format!("`{name}` is given twice")));
        }
        cursor.expect(b'(')?;
        let max = i64::from(field.max());
        let count = if plain == name { cursor.integer_in(0..=max, name)? } else { cursor.integer()?.0 };
        cursor.expect(b')')?;
        words.set(field, if (0..=max).contains(&count) { count as u32 } else { u32::MAX });
        seen.set(field, 1);
        if !(cursor.eat(b'&') || cursor.eat(b',')) && cursor.is_at_end() {
            return Ok(words.0[0].into());
        }
    }
}

pub(super) fn parse_waitcnt(cursor: &mut Cursor<'_>) -> Result<i64> {
    parse_counters(cursor, &waitcnt_fields(cursor.target), true)
}

pub(super) fn parse_depctr(cursor: &mut Cursor<'_>) -> Result<i64> {
    parse_counters(cursor, depctr_fields(cursor.target), false)
}

#[rustfmt::skip]
const DEPENDENCES: &[&str] = &[
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];
const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
const DELAY_FIELDS: [(&str, Field, &[&str]); 3] =
    [("instid0", bits(0, 4), DEPENDENCES), ("instskip", bits(4, 3), SKIPS), ("instid1", bits(7, 4), DEPENDENCES)];

pub(super) fn print_delay(out: &mut String, value: u32) {
    let parts = DELAY_FIELDS.map(|(name, field, values)| (name, word(value).get(field) as usize, values));
    if parts.iter().any(|(_, index, values)| *index >= values.len()) {
        return push_hex(out, value);
    }
    let start = out.len();
    for (name, index, values) in parts.into_iter().filter(|part| part.1 != 0) {
        out.extend([if out.len() == start { "" } else { " | " }, name, "(", values[index], ")"]);
    }
    if out.len() == start {
        out.push('0');
    }
}

pub(super) fn parse_delay(cursor: &mut Cursor<'_>) -> Result<i64> {
    let mut words = Words::default();
    loop {
        let (_, field, values) =
            DELAY_FIELDS[cursor.one_of(&DELAY_FIELDS.map(|field| field.0), "a field of a delay")?];
        cursor.expect(b'(')?;
        words.set(field, words.get(field) | cursor.one_of(values, "a value of this field")? as u32);
        cursor.expect(b')')?;
        if !cursor.eat(b'|') {
            return Ok(words.0[0].into());
        }
    }
}
