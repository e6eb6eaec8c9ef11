//! Fields of hardware registers: `hwreg(HW_REG_MODE, 4, 2)`.

use std::ops::RangeInclusive;

use super::Families;
use crate::Family::{self, *};
use crate::Target;
use crate::parse::{Cursor, Result};
use crate::text::push_decimal;

const PREFIX: &str = "HW_REG_";

/// The first name that a family has for a number is the one printed.
#[rustfmt::skip]
const REGISTERS: &[(u8, &str, Family, Family)] = &[
    (1, "WAVE_MODE", Gfx1201, Gfx1250), (1, "MODE", Gfx600, Gfx1250),
    (2, "WAVE_STATUS", Gfx1201, Gfx1250), (2, "STATUS", Gfx600, Gfx1250),
    (3, "TRAPSTS", Gfx600, Gfx1151),
    (4, "HW_ID", Gfx600, Gfx950), (4, "WAVE_STATE_PRIV", Gfx1201, Gfx1250), (4, "STATE_PRIV", Gfx1201, Gfx1250),
    (5, "WAVE_GPR_ALLOC", Gfx1201, Gfx1250), (5, "GPR_ALLOC", Gfx600, Gfx1250),
    (6, "WAVE_LDS_ALLOC", Gfx1201, Gfx1250), (6, "LDS_ALLOC", Gfx600, Gfx1250),
    (7, "IB_STS", Gfx600, Gfx1250),
    (10, "PERF_SNAPSHOT_DATA", Gfx1201, Gfx1250),
    (11, "PERF_SNAPSHOT_PC_LO", Gfx1201, Gfx1250),
    (12, "PERF_SNAPSHOT_PC_HI", Gfx1201, Gfx1250),
    (15, "SH_MEM_BASES", Gfx900, Gfx1151), (15, "PERF_SNAPSHOT_DATA1", Gfx1201, Gfx1250),
    (16, "TBA_LO", Gfx900, Gfx1030), (16, "PERF_SNAPSHOT_DATA2", Gfx1201, Gfx1250),
    (17, "TBA_HI", Gfx900, Gfx1030), (17, "WAVE_EXCP_FLAG_PRIV", Gfx1201, Gfx1250),
    (17, "EXCP_FLAG_PRIV", Gfx1201, Gfx1250),
    (18, "TMA_LO", Gfx900, Gfx1030), (18, "PERF_SNAPSHOT_PC_LO", Gfx1100, Gfx1151),
    (18, "WAVE_EXCP_FLAG_USER", Gfx1201, Gfx1250), (18, "EXCP_FLAG_USER", Gfx1201, Gfx1250),
    (19, "TMA_HI", Gfx900, Gfx1030), (19, "PERF_SNAPSHOT_PC_HI", Gfx1100, Gfx1151),
    (19, "WAVE_TRAP_CTRL", Gfx1201, Gfx1250), (19, "TRAP_CTRL", Gfx1201, Gfx1250),
    (20, "XCC_ID", Gfx942, Gfx950), (20, "FLAT_SCR_LO", Gfx1010, Gfx1151),
    (20, "WAVE_SCRATCH_BASE_LO", Gfx1201, Gfx1250), (20, "SCRATCH_BASE_LO", Gfx1201, Gfx1250),
    (21, "SQ_PERF_SNAPSHOT_DATA", Gfx942, Gfx950), (21, "FLAT_SCR_HI", Gfx1010, Gfx1151),
    (21, "WAVE_SCRATCH_BASE_HI", Gfx1201, Gfx1250), (21, "SCRATCH_BASE_HI", Gfx1201, Gfx1250),
    (22, "SQ_PERF_SNAPSHOT_DATA1", Gfx942, Gfx950), (22, "XNACK_MASK", Gfx1010, Gfx1010),
    (23, "SQ_PERF_SNAPSHOT_PC_LO", Gfx942, Gfx950), (23, "WAVE_HW_ID1", Gfx1201, Gfx1250),
    (23, "HW_ID1", Gfx1010, Gfx1250), (23, "HW_ID", Gfx1010, Gfx1030),
    (24, "SQ_PERF_SNAPSHOT_PC_HI", Gfx942, Gfx950), (24, "WAVE_HW_ID2", Gfx1201, Gfx1250),
    (24, "HW_ID2", Gfx1010, Gfx1250),
    (25, "POPS_PACKER", Gfx1010, Gfx1030),
    (26, "WAVE_SCHED_MODE", Gfx1201, Gfx1250),
    (27, "PERF_SNAPSHOT_DATA", Gfx1100, Gfx1151),
    (28, "IB_STS2", Gfx1250, Gfx1250),
    (29, "SHADER_CYCLES", Gfx1030, Gfx1151), (29, "SHADER_CYCLES_LO", Gfx1201, Gfx1250),
    (30, "SHADER_CYCLES_HI", Gfx1201, Gfx1250),
    (31, "WAVE_DVGPR_ALLOC_LO", Gfx1201, Gfx1250), (31, "DVGPR_ALLOC_LO", Gfx1201, Gfx1250),
    (32, "WAVE_DVGPR_ALLOC_HI", Gfx1201, Gfx1250), (32, "DVGPR_ALLOC_HI", Gfx1201, Gfx1250),
    (33, "XNACK_STATE_PRIV", Gfx1250, Gfx1250),
    (34, "XNACK_MASK", Gfx1250, Gfx1250),
];

const PARTS: [(&str, RangeInclusive<i64>); 3] = [("id", 0..=63), ("offset", 0..=31), ("size", 1..=32)];

fn registers(target: Target) -> impl Iterator<Item = (u8, &'static str)> {
    REGISTERS.iter().filter(move |row| Families(row.2, row.3).include(target)).map(|row| (row.0, row.1))
}

fn encode([id, offset, size]: [i64; 3]) -> i64 {
    id | offset << 6 | (size - 1) << 11
}

pub(super) fn print(out: &mut String, target: Target, value: u32) {
    let (id, offset, size) = (value & 63, value >> 6 & 31, (value >> 11) + 1);
    out.push_str("hwreg(");
    match registers(target).find(|&(known, _)| id == known.into()) {
        Some((_, name)) => out.extend([PREFIX, name]),
        None => push_decimal(out, id),
    }
    for part in [offset, size].into_iter().filter(|_| (offset, size) != (0, 32)) {
        out.push_str(", ");
        push_decimal(out, part);
    }
    out.push(')');
}

fn part(cursor: &mut Cursor<'_>, index: usize) -> Result<i64> {
    let (name, range) = PARTS[index].clone();
    cursor.integer_in(range, name)
}

/// After `hwreg(`.
pub(super) fn parse_call(cursor: &mut Cursor<'_>) -> Result<i64> {
    let target = cursor.target;
    let mut parts = [0, 0, 32];
    parts[0] = if cursor.peek_name().starts_with(PREFIX) {
        let (name, span) = cursor.expect_name("a hardware register")?;
        let found = registers(target).find(|&(_, known)| known == &name[PREFIX.len()..]);
        found.ok_or_else(|| span.error(format!("{target} has no such hardware register")))?.0.into()
    } else {
        part(cursor, 0)?
    };
    if cursor.eat(b',') {
        parts[1] = part(cursor, 1)?;
        cursor.expect(b',')?;
        parts[2] = part(cursor, 2)?;
    }
    cursor.expect(b')')?;
    Ok(encode(parts))
}

/// After the brace of `{id: 1, offset: 2, size: 3}`.
pub(super) fn parse_fields(cursor: &mut Cursor<'_>) -> Result<i64> {
    let mut parts = [None; 3];
    loop {
        let index = cursor.one_of(&PARTS.map(|part| part.0), "a field")?;
        if parts[index].is_some() {
            return Err(cursor.behind(PARTS[index].0.len()).error("this field is given twice"));
        }
        cursor.expect(b':')?;
        parts[index] = Some(part(cursor, index)?);
        if !cursor.eat(b',') {
            cursor.expect(b'}')?;
            return Ok(encode([parts[0].unwrap_or(0), parts[1].unwrap_or(0), parts[2].unwrap_or(32)]));
        }
    }
}
