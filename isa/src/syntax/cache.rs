//! Temporal hints: `th:TH_LOAD_NT`.

use crate::form::Form;
use crate::parse::{Cursor, Result, Span};
use crate::table::Flag;
use crate::text::push_hex;
use crate::{Inst, Modifier};

const DEVICE_SCOPE: i64 = 2;
const SYSTEM_SCOPE: i64 = 3;
/// What this hint means depends on the scope.
const BYPASS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
    Atomic,
}

/// The first name that fits is the one printed.
#[rustfmt::skip]
const HINTS: &[(&str, Kind, u32)] = {
    use Kind::*;
    &[
        ("TH_DEFAULT", Load, 0), ("TH_LOAD_RT", Load, 0), ("TH_STORE_RT", Store, 0), ("TH_ATOMIC_RT", Atomic, 0),
        ("TH_LOAD_NT", Load, 1), ("TH_LOAD_HT", Load, 2), ("TH_LOAD_LU", Load, 3), ("TH_LOAD_BYPASS", Load, 3),
        ("TH_LOAD_NT_RT", Load, 4), ("TH_LOAD_RT_NT", Load, 5), ("TH_LOAD_NT_HT", Load, 6),
        ("TH_STORE_NT", Store, 1), ("TH_STORE_HT", Store, 2), ("TH_STORE_WB", Store, 3), ("TH_STORE_BYPASS", Store, 3),
        ("TH_STORE_NT_RT", Store, 4), ("TH_STORE_RT_NT", Store, 5), ("TH_STORE_NT_HT", Store, 6),
        ("TH_STORE_NT_WB", Store, 7),
        ("TH_ATOMIC_RETURN", Atomic, 1), ("TH_ATOMIC_RT_RETURN", Atomic, 1), ("TH_ATOMIC_NT", Atomic, 2),
        ("TH_ATOMIC_NT_RETURN", Atomic, 3), ("TH_ATOMIC_CASCADE_RT", Atomic, 4), ("TH_ATOMIC_CASCADE_NT", Atomic, 6),
    ]
};

fn kind(form: &Form) -> Kind {
    let is_store = form.has(Flag::Store) && (!form.has(Flag::Load) || form.operation.contains("store"));
    match (form.has(Flag::Atomic), is_store) {
        (true, _) => Kind::Atomic,
        (false, true) => Kind::Store,
        (false, false) => Kind::Load,
    }
}

fn fits_scope(&(name, kind, value): &(&str, Kind, u32), scope: i64) -> bool {
    kind == Kind::Atomic || value != BYPASS || name.ends_with("BYPASS") == (scope == SYSTEM_SCOPE)
}

pub(super) fn print_hint(out: &mut String, inst: &Inst, value: u32) {
    let (kind, scope) = (kind(inst.form()), inst.modifier(Modifier::Scope));
    let cannot_cascade = kind == Kind::Atomic && value >= 4 && scope < DEVICE_SCOPE;
    match HINTS.iter().find(|hint| (hint.1, hint.2) == (kind, value) && fits_scope(hint, scope)) {
        Some(hint) if !cannot_cascade => out.push_str(hint.0),
        _ => push_hex(out, value),
    }
}

/// The hint's value, with its row of `HINTS` above the low byte for `check_hint`.
pub(super) fn parse_hint(cursor: &mut Cursor<'_>) -> Result<i64> {
    let (name, span) = cursor.expect_name("a hint such as `TH_LOAD_NT`")?;
    let row = HINTS.iter().position(|hint| hint.0 == name);
    let row = row.ok_or_else(|| span.error("unknown temporal hint").suggest(name, HINTS.iter().map(|hint| hint.0)))?;
    Ok((row as i64) << 8 | i64::from(HINTS[row].2))
}

/// Whether a hint, as it was spelled, suits the instruction and its scope.
pub(crate) fn check_hint(inst: &Inst, parsed: i64, span: Span) -> Result<()> {
    let hint = &HINTS[(parsed >> 8) as usize];
    let wanted = kind(inst.form());
    if hint.2 != 0 && hint.1 != wanted {
        let prefix = ["TH_LOAD_", "TH_STORE_", "TH_ATOMIC_"][wanted as usize];
        return Err(span.error(format!("the hints of this instruction start with `{prefix}`")));
    }
    if hint.2 == BYPASS && hint.0.ends_with("BYPASS") != (inst.modifier(Modifier::Scope) == SYSTEM_SCOPE) {
        let needs = if hint.0.ends_with("BYPASS") { "needs" } else { "cannot have" };
        return Err(span.error(format!("`{}` {needs} `scope:SCOPE_SYS`", hint.0)));
    }
    Ok(())
}
