//! The text of modifiers and special immediates. Each file prints and parses one notation.

mod cache;
mod counters;
mod dpp;
mod format;
mod graphics;
mod hwreg;
mod keyword;
mod message;
mod scalar;
mod swizzle;

pub(crate) use cache::check_hint;
pub(crate) use dpp::is_row_share;
pub(crate) use keyword::{Keyword, Syntax};

use crate::form::{DIMENSIONS, ModifierSlot};
use crate::parse::{Cursor, Result, Span};
use crate::text::{push_decimal, push_hex, push_list};
use crate::{Family, Inst, Target};

/// The families from the first to the second.
#[derive(Clone, Copy)]
struct Families(Family, Family);

impl Families {
    fn include(self, target: Target) -> bool {
        (self.0..=self.1).contains(&target.family())
    }
}

/// Whether hardware gives the value a meaning.
pub(crate) fn is_defined(target: Target, slot: &ModifierSlot, value: u32) -> bool {
    match slot.keyword.syntax {
        Syntax::Dpp => dpp::is_defined(target, value),
        Syntax::Named(names) => (value as usize) < names.len(),
        _ => true,
    }
}

/// Whether a modifier's value has a text that gives it back.
pub(crate) fn is_writable(inst: &Inst, slot: &ModifierSlot) -> bool {
    use Syntax::*;
    let (syntax, value) = (slot.keyword.syntax, slot.value(inst.words()));
    if value == 0
        || !matches!(syntax, Hint | Swizzle | Message | Waitcnt | Delay | Attribute | Parameter | ExportTarget)
    {
        return true;
    }
    let mut text = String::from(if slot.positional { "" } else { ":" });
    print_value(&mut text, inst, slot, value);
    let mut symbols = ();
    let mut cursor = Cursor::new(&text, 0, inst.target(), &mut symbols);
    let read = match syntax {
        Swizzle => parse_swizzle(&mut cursor),
        Hint => parse_modifier(&mut cursor, slot.keyword),
        _ => parse_special(&mut cursor, syntax).transpose().unwrap_or_else(|| Ok(cursor.integer()?.0)),
    };
    read.is_ok_and(|read| if syntax == Hint { check_hint(inst, read, Span::default()).is_ok() } else { read == value })
}

/// The bits of `mask`, lowest first.
pub(crate) fn set_bits(mask: u8) -> impl Iterator<Item = u8> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as u8)
}

/// Prints a space, and a modifier that follows the operands.
#[inline]
pub(crate) fn print_modifier(out: &mut String, inst: &Inst, slot: &ModifierSlot, value: i64) {
    match slot.keyword.syntax {
        Syntax::Flag => slot.keyword.push_label(out),
        Syntax::Omod => out.push_str(&[" mul:1", " mul:2", " mul:4", " div:2"][value as usize & 3][..6]),
        Syntax::Dpp => dpp::print(out, inst.target(), value as u32),
        _ => {
            slot.keyword.push_label(out);
            out.push(':');
            print_value(out, inst, slot, value);
        }
    }
}

/// Prints an immediate, or what follows a modifier's colon.
pub(crate) fn print_value(out: &mut String, inst: &Inst, slot: &ModifierSlot, value: i64) {
    let (target, bits) = (inst.target(), value as u32);
    match slot.keyword.syntax {
        Syntax::Hex | Syntax::ScalarOffset if value < 0 => {
            out.push('-');
            push_hex(out, value.unsigned_abs());
        }
        Syntax::Hex | Syntax::ScalarOffset | Syntax::Simm16 | Syntax::Uimm16 => push_hex(out, bits),
        Syntax::Imm if !(-16..=64).contains(&value) => push_hex(out, bits),
        Syntax::TruthTable if value > 10 => push_hex(out, bits),
        Syntax::Named(names) => out.push_str(names[bits as usize]),
        Syntax::List => push_list(out, set_bits(slot.listed).map(|bit| u32::from(slot.shown(bits as u8) >> bit & 1))),
        Syntax::Dpp8 => push_list(out, (0..8).map(|lane| bits >> (3 * lane) & 7)),
        Syntax::Dim => out.extend(["SQ_RSRC_IMG_", DIMENSIONS[bits as usize].name]),
        Syntax::Hint => cache::print_hint(out, inst, bits),
        Syntax::Format => format::print(out, target, bits),
        Syntax::Swizzle => swizzle::print(out, target, bits),
        Syntax::Version => scalar::print_version(out, inst, bits),
        Syntax::GprIndex => scalar::print_gpr_index(out, bits),
        Syntax::Hwreg => hwreg::print(out, target, bits),
        Syntax::Message => message::print(out, target, bits),
        Syntax::Waitcnt => counters::print_waitcnt(out, target, bits),
        Syntax::Depctr => counters::print_depctr(out, target, bits),
        Syntax::Delay => counters::print_delay(out, bits),
        Syntax::Attribute => graphics::print_attribute(out, bits),
        Syntax::Parameter => graphics::print_parameter(out, bits),
        Syntax::ExportTarget => graphics::print_target(out, target, bits),
        _ => push_decimal(out, value),
    }
}

/// Reads what follows a modifier's name.
pub(crate) fn parse_modifier(cursor: &mut Cursor<'_>, keyword: &Keyword) -> Result<i64> {
    if keyword.syntax == Syntax::Dpp {
        return dpp::parse(cursor, keyword.name);
    }
    cursor.expect(b':')?;
    match keyword.syntax {
        Syntax::Omod => {
            let (scale, span) = cursor.integer()?;
            match (keyword.name, scale) {
                (_, 1) => Ok(0),
                ("mul", 2 | 4) => Ok(scale / 2),
                ("div", 2) => Ok(3),
                _ => Err(span.error("a result can be scaled only by `mul:2`, `mul:4` or `div:2`")),
            }
        }
        Syntax::Named(names) => named(cursor, keyword, names),
        Syntax::List => cursor.list(1..=4, 1),
        Syntax::Dpp8 => cursor.list(8..=8, 3),
        Syntax::BoundCtrl => dpp::parse_bound_ctrl(cursor),
        Syntax::Dim => graphics::parse_dimension(cursor),
        Syntax::Hint => cache::parse_hint(cursor),
        Syntax::Format => format::parse(cursor, keyword.name),
        _ => Ok(cursor.integer()?.0),
    }
}

/// Reads what follows the `offset` of `ds_swizzle_b32`.
pub(crate) fn parse_swizzle(cursor: &mut Cursor<'_>) -> Result<i64> {
    cursor.expect(b':')?;
    if cursor.eat_call("swizzle") { swizzle::parse(cursor) } else { Ok(cursor.integer()?.0) }
}

fn named(cursor: &mut Cursor<'_>, keyword: &Keyword, names: &[&str]) -> Result<i64> {
    let Some((name, span)) = cursor.name() else { return cursor.integer_in(0..=names.len() as i64 - 1, keyword.name) };
    let found = names.iter().position(|known| *known == name);
    found.map(|value| value as i64).ok_or_else(|| {
        span.error(format!("`{}` must be one of {}", keyword.name, names.join(", ")))
            .suggest(name, names.iter().copied())
    })
}

/// Reads an immediate that has a notation of its own, if that notation is what comes next.
pub(crate) fn parse_special(cursor: &mut Cursor<'_>, syntax: Syntax) -> Result<Option<i64>> {
    let value = match syntax {
        Syntax::Hwreg if cursor.eat_call("hwreg") => hwreg::parse_call(cursor),
        Syntax::Hwreg if cursor.eat(b'{') => hwreg::parse_fields(cursor),
        Syntax::Message if cursor.eat_call("sendmsg") => message::parse(cursor),
        Syntax::GprIndex if cursor.eat_call("gpr_idx") => scalar::parse_gpr_index(cursor),
        Syntax::Waitcnt if cursor.is_at_call() => counters::parse_waitcnt(cursor),
        Syntax::Depctr if cursor.is_at_call() => counters::parse_depctr(cursor),
        Syntax::Delay if cursor.is_at_call() => counters::parse_delay(cursor),
        Syntax::Version => scalar::parse_version(cursor),
        Syntax::Attribute => graphics::parse_attribute(cursor),
        Syntax::Parameter => graphics::parse_parameter(cursor),
        Syntax::ExportTarget => graphics::parse_target(cursor),
        _ => return Ok(None),
    };
    value.map(Some)
}
