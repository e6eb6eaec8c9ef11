//! An instruction as LLVM's text.

use std::fmt;

use crate::constant::{self, Reading};
use crate::form::{Accepts, Arg, ModifierSlot, Slot};
use crate::inst::{Echo, Spelling};
use crate::syntax::{self, Syntax};
use crate::table::Table;
use crate::table::names::Names;
use crate::text::{push_hex, push_padded};
use crate::{Inst, Value};

/// Stands for an operand that waits for a symbol.
pub(crate) const SYMBOL: char = '?';

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(128);
        self.print(&mut text);
        f.pad(&text)
    }
}

impl Inst {
    pub(crate) fn print(&self, out: &mut String) {
        match self.halves() {
            None => self.print_one(out),
            Some([x, y]) => {
                x.print_one(out);
                out.push_str(" :: ");
                y.print_one(out);
            }
        }
    }

    fn print_one(&self, out: &mut String) {
        let form = self.form();
        let names = &Table::of(self.target()).names;
        form.head.push_to(out);
        let mut has_comma = false;
        for &arg in &form.args {
            let start = out.len();
            push_padded::<2>(out, if has_comma { ", " } else { "  " }, 1 + usize::from(has_comma));
            has_comma = true;
            match arg {
                Arg::Operand(place) | Arg::Vcc(place) | Arg::Repeat(place) => self.print_operand(out, names, place),
                Arg::Off => out.push_str("off"),
                Arg::Addresses(first) => self.print_addresses(out, names, first),
                Arg::Immediate(_) if self.spelling().echo == Some(Echo::Symbol(0)) => out.push(SYMBOL),
                Arg::Immediate(place) => {
                    let slot = &form.modifiers[usize::from(place)];
                    match (slot.keyword.syntax, self.written_value(slot)) {
                        (Syntax::Optional, 0) => out.truncate(start),
                        (_, value) => syntax::print_value(out, self, slot, value),
                    }
                    has_comma = !matches!(slot.keyword.syntax, Syntax::ExportTarget);
                }
            }
        }
        // Which modifiers are shown is hard to foresee, so it is worked out without branches.
        let is_shown = |slot: &ModifierSlot| !slot.positional & !slot.is_quiet(self.written_value(slot));
        let mut shown = form.modifiers.iter().rev().fold(0u32, |shown, slot| shown << 1 | u32::from(is_shown(slot)));
        while shown != 0 {
            let slot = &form.modifiers[shown.trailing_zeros() as usize];
            syntax::print_modifier(out, self, slot, self.written_value(slot));
            shown &= shown - 1;
        }
    }

    #[inline]
    fn written_value(&self, slot: &ModifierSlot) -> i64 {
        match self.spelling().echo {
            Some(Echo::Value(modifier, value)) if modifier == slot.keyword.modifier => value.into(),
            _ => slot.value(self.words()),
        }
    }

    fn print_addresses(&self, out: &mut String, names: &Names, first: u8) {
        let is_present = |slot: &&Slot| slot.is_address() && self.dwords(slot) != 0;
        let count = self.form().slots[first.into()..].iter().take_while(is_present).count() as u8;
        out.extend((count > 1).then_some('['));
        for place in first..first + count {
            out.extend((place > first).then_some(", "));
            self.print_operand(out, names, place);
        }
        out.extend((count > 1).then_some(']'));
    }

    #[inline(always)]
    fn print_operand(&self, out: &mut String, names: &Names, place: u8) {
        let (slot, words) = (&self.form().slots[usize::from(place)], self.words());
        let is_bare = !(words.is_set(slot.neg) | words.is_set(slot.abs) | words.is_set(slot.sext));
        if !(is_bare
            && self.prints_plainly()
            && names.push(out, self.target(), slot.name_code(words), self.dwords(slot)))
        {
            self.print_any_operand(out, place);
        }
    }

    pub(crate) fn print_any_operand(&self, out: &mut String, place: u8) {
        let slot = &self.form().slots[usize::from(place)];
        let echo = self.spelling().echo;
        if let Some(Echo::Reg(_, reg)) = echo.filter(|echo| matches!(echo, Echo::Reg(at, _) if *at == place)) {
            return reg.print(out);
        }
        if echo == Some(Echo::Symbol(Spelling::mark(self.form(), place))) {
            return out.push(SYMBOL);
        }
        let Some(value) = self.value(slot, self.dwords(slot)) else {
            return out.push_str("off");
        };
        let wrapper = self.literal_wrapper(place, slot, value);
        let words = self.words();
        // `-1` would be another constant, and not the negation of this one.
        let is_number = !matches!(value, Value::Reg(_));
        let (before, after) = match (words.is_set(slot.neg), words.is_set(slot.abs) || echo == Some(Echo::Abs(place))) {
            (false, false) if words.is_set(slot.sext) => ("sext(", ")"),
            (false, false) => return self.print_value(out, slot, value, wrapper),
            (true, false) if is_number => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
        };
        out.push_str(before);
        self.print_value(out, slot, value, wrapper);
        out.push_str(after);
    }

    /// `lit(` or `lit64(`, where the text had one, or where the bare number would be assembled another way.
    fn literal_wrapper(&self, place: u8, slot: &Slot, value: Value) -> Option<&'static str> {
        let (spelling, reading) = (self.spelling(), slot.written_as);
        let mark = Spelling::mark(self.form(), place);
        let could_be_inline = |bits| slot.can_be_inline() && reading.inline_code(self.target(), bits).is_some();
        let (lit, lit64) = match value {
            Value::Reg(_) | Value::Inline(_) => return None,
            _ if spelling.from_text => (spelling.lit & mark != 0, spelling.lit64 & mark != 0),
            // LLVM prints a small high half bare, and then reads it as an inline integer.
            Value::Literal(bits) if reading == Reading::F64 => {
                (could_be_inline(reading.literal_bits(bits)) || could_be_inline(bits.into()), false)
            }
            Value::Literal(bits) => (could_be_inline(bits.into()), false),
            Value::Literal64(bits) => {
                // The assembler takes an integer that fits a dword as the high half of a float.
                let has_constant = self.form().slots.iter().any(|slot| slot.accepts == Accepts::LITERAL);
                let is_shortened = bits as u32 == 0 && (!has_constant || could_be_inline(bits >> 32));
                let is_misread = is_shortened || i32::try_from(bits as i64).is_ok();
                (false, bits >> 32 == 0 || (reading == Reading::F64 && is_misread) || could_be_inline(bits))
            }
        };
        lit64.then_some("lit64(").or(lit.then_some("lit("))
    }

    fn print_value(&self, out: &mut String, slot: &Slot, value: Value, wrapper: Option<&str>) {
        let reading = slot.written_as;
        out.extend(wrapper);
        match value {
            Value::Reg(reg) => {
                reg.print(out);
                let banked = self.banked(slot, reg);
                if banked != reg {
                    out.push_str(" /*");
                    banked.print(out);
                    out.push_str("*/");
                }
            }
            // The assembler reads `1.0` as the low half alone here.
            Value::Inline(code)
                if reading == Reading::SplatF16 && !constant::is_integer(code) && !self.spelling().from_text =>
            {
                push_hex(out, reading.inline_bits(code))
            }
            Value::Inline(code) => reading.print_inline(out, code),
            // The constant of `s_setreg_imm32_b32` is printed as if it could be inline.
            Value::Literal(bits) if slot.is_plain_constant() && wrapper.is_none() => {
                match reading.inline_code(self.target(), bits.into()) {
                    Some(code) => reading.print_inline(out, code),
                    None => push_hex(out, bits),
                }
            }
            Value::Literal(bits) if reading.is_16_bit() && wrapper.is_none() => push_hex(out, bits as u16),
            Value::Literal(bits) => push_hex(out, bits),
            Value::Literal64(bits) if reading == Reading::F64 && bits as u32 == 0 && wrapper.is_none() => {
                push_hex(out, bits >> 32)
            }
            Value::Literal64(bits) => push_hex(out, bits),
        }
        out.extend(wrapper.map(|_| ')'));
    }
}
