//! Messages: `sendmsg(MSG_GS, GS_OP_EMIT, 0)`.

use super::Families;
use crate::Family::{self, *};
use crate::parse::{Cursor, Result, Span};
use crate::text::push_decimal;
use crate::{Generation, Target};

const GS: u32 = 2;
const GS_DONE: u32 = 3;
const SYSMSG: u32 = 15;

type Names = &'static [(u32, &'static str, Family, Family)];

const MESSAGES: Names = &[
    (1, "MSG_INTERRUPT", Gfx600, Gfx1250),
    (GS, "MSG_GS", Gfx600, Gfx1030),
    (2, "MSG_HS_TESSFACTOR", Gfx1100, Gfx1250),
    (GS_DONE, "MSG_GS_DONE", Gfx600, Gfx1030),
    (3, "MSG_DEALLOC_VGPRS", Gfx1100, Gfx1250),
    (4, "MSG_SAVEWAVE", Gfx803, Gfx1030),
    (5, "MSG_STALL_WAVE_GEN", Gfx900, Gfx1151),
    (6, "MSG_HALT_WAVES", Gfx900, Gfx1151),
    (7, "MSG_ORDERED_PS_DONE", Gfx900, Gfx1030),
    (8, "MSG_EARLY_PRIM_DEALLOC", Gfx900, Gfx1030),
    (9, "MSG_GS_ALLOC_REQ", Gfx900, Gfx1250),
    (10, "MSG_GET_DOORBELL", Gfx900, Gfx1030),
    (10, "MSG_SAVEWAVE_HAS_TDM", Gfx1250, Gfx1250),
    (11, "MSG_GET_DDID", Gfx1010, Gfx1030),
    (SYSMSG, "MSG_SYSMSG", Gfx600, Gfx1250),
    (128, "MSG_RTN_GET_DOORBELL", Gfx1100, Gfx1250),
    (129, "MSG_RTN_GET_DDID", Gfx1100, Gfx1250),
    (130, "MSG_RTN_GET_TMA", Gfx1100, Gfx1250),
    (131, "MSG_RTN_GET_REALTIME", Gfx1100, Gfx1250),
    (132, "MSG_RTN_SAVE_WAVE", Gfx1100, Gfx1250),
    (133, "MSG_RTN_GET_TBA", Gfx1100, Gfx1250),
    (134, "MSG_RTN_GET_TBA_TO_PC", Gfx1100, Gfx1250),
    (135, "MSG_RTN_GET_SE_AID_ID", Gfx1201, Gfx1250),
    (136, "MSG_RTN_GET_CLUSTER_BARRIER_STATE", Gfx1250, Gfx1250),
];
const GS_OPERATIONS: Names = &[
    (0, "GS_OP_NOP", Gfx600, Gfx1250),
    (1, "GS_OP_CUT", Gfx600, Gfx1250),
    (2, "GS_OP_EMIT", Gfx600, Gfx1250),
    (3, "GS_OP_EMIT_CUT", Gfx600, Gfx1250),
];
const SYSTEM_OPERATIONS: Names = &[
    (1, "SYSMSG_OP_ECC_ERR_INTERRUPT", Gfx600, Gfx1250),
    (2, "SYSMSG_OP_REG_RD", Gfx600, Gfx1250),
    (3, "SYSMSG_OP_HOST_TRAP_ACK", Gfx600, Gfx803),
    (4, "SYSMSG_OP_TTRACE_PC", Gfx600, Gfx1250),
];

fn name_of(names: Names, target: Target, value: u32) -> Option<&'static str> {
    names.iter().find(|row| row.0 == value && Families(row.2, row.3).include(target)).map(|row| row.1)
}

fn operations(id: u32) -> Names {
    match id {
        GS | GS_DONE => GS_OPERATIONS,
        SYSMSG => SYSTEM_OPERATIONS,
        _ => &[],
    }
}

/// From gfx11 the whole low byte is the message.
fn has_wide_id(target: Target) -> bool {
    target.generation() >= Generation::Gfx11
}

fn is_geometry(target: Target, id: u32) -> bool {
    matches!(id, GS | GS_DONE) && !has_wide_id(target)
}

fn needs_operation(target: Target, id: u32) -> bool {
    id == SYSMSG || is_geometry(target, id)
}

fn operation_name(target: Target, id: u32, operation: u32) -> Option<&'static str> {
    name_of(operations(id), target, operation).filter(|_| needs_operation(target, id) && (id, operation) != (GS, 0))
}

pub(super) fn print(out: &mut String, target: Target, value: u32) {
    let [id, operation, stream] =
        if has_wide_id(target) { [value & 0xff, 0, 0] } else { [value & 15, value >> 4 & 7, value >> 8 & 3] };
    let (operation_name, has_stream) =
        (operation_name(target, id, operation), is_geometry(target, id) && operation != 0);
    let is_valid = if needs_operation(target, id) { operation_name.is_some() } else { operation == 0 };
    if let Some(name) = name_of(MESSAGES, target, id).filter(|_| is_valid && (has_stream || stream == 0)) {
        out.extend(["sendmsg(", name]);
        out.extend(operation_name.into_iter().flat_map(|name| [", ", name]));
        if has_stream {
            out.push_str(", ");
            push_decimal(out, stream);
        }
    } else if id | operation << 4 | stream << 8 == value {
        for (before, part) in [("sendmsg(", id), (", ", operation), (", ", stream)] {
            out.push_str(before);
            push_decimal(out, part);
        }
    } else {
        return push_decimal(out, value);
    }
    out.push(')');
}

/// A name or a number, and whether it was a name.
fn part(cursor: &mut Cursor<'_>, names: Names, max: i64, what: &str) -> Result<(u32, bool, Span)> {
    let (start, name) = (cursor.here(), cursor.peek_name());
    let Some(row) = names.iter().find(|row| row.1 == name) else {
        return Ok((cursor.integer_in(0..=max, what)? as u32, false, cursor.since(start)));
    };
    cursor.name();
    if Families(row.2, row.3).include(cursor.target) {
        Ok((row.0, true, cursor.since(start)))
    } else {
        Err(cursor.since(start).error(format!("{} has no `{name}`", cursor.target)))
    }
}

/// After `sendmsg(`. A message that is given by name must also make sense.
pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<i64> {
    let target = cursor.target;
    let (id, is_named, id_span) = part(cursor, MESSAGES, if has_wide_id(target) { 255 } else { 15 }, "a message")?;
    let operation = cursor.eat(b',').then(|| part(cursor, operations(id), 7, "an operation")).transpose()?;
    let stream = cursor.eat(b',').then(|| part(cursor, &[], 3, "a stream")).transpose()?;
    cursor.expect(b')')?;
    match (is_named, operation, stream) {
        (true, None, _) if needs_operation(target, id) => Err(id_span.error("this message needs an operation")),
        (true, Some((operation, _, span)), _) if operation_name(target, id, operation).is_none() => {
            Err(span.error("this message has no such operation"))
        }
        (true, Some((operation, ..)), Some((.., span))) if !is_geometry(target, id) || operation == 0 => {
            Err(span.error("this operation has no stream"))
        }
        _ => Ok((id | operation.map_or(0, |part| part.0) << 4 | stream.map_or(0, |part| part.0) << 8).into()),
    }
}
