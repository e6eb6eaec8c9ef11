//! Fits a line's operands and modifiers to one form, and so encodes it.

use arrayvec::ArrayVec;

use super::mismatch::{Mismatch, Problem, Stage};
use super::number::Encoder;
use super::operands::{Item, Operands, Wrapper, Written, WrittenModifier};
use super::{Fixup, FixupKind, Span, Tolerance};
use crate::bits::{Field, Pattern, Words};
use crate::expr::Immediate;
use crate::form::{self, Accepts, Arg, Form, ModifierSlot, Slot, Width};
use crate::inst::{Echo, Spelling};
use crate::syntax::{self, Syntax};
use crate::table::Flag;
use crate::{Encoding, Family, Generation, Half, Inst, Modifier, Reg, RegFile, Role, Target, Value, source};

type Outcome<T = ()> = Result<T, Mismatch>;

/// An operand that has found its slot.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub slot: &'static Slot,
    /// `None` for `off`, and for an address that the list stops short of.
    pub value: Option<Value>,
    pub span: Span,
    pub in_second_half: bool,
}

impl Bound {
    pub fn reg(&self) -> Option<Reg> {
        if let Some(Value::Reg(reg)) = self.value { Some(reg) } else { None }
    }
}

/// An attempt to encode a line. One serves for all the forms that are tried.
pub(super) struct Binding {
    target: Target,
    is_tolerant: bool,
    /// The bits that the text has set. Operands that share a bit must agree on it.
    given: Pattern,
    literal: Option<Value>,
    spelling: Spelling,
    pub fixup: Option<Fixup>,
    pub operands: ArrayVec<Bound, 16>,
}

impl Binding {
    pub fn new(target: Target, tolerance: Tolerance) -> Self {
        let spelling = Spelling { from_text: true, ..Spelling::default() };
        Self {
            target,
            is_tolerant: tolerance == Tolerance::LikeLlvm,
            given: Pattern::default(),
            literal: None,
            spelling,
            fixup: None,
            operands: ArrayVec::new(),
        }
    }

    fn reset(&mut self) {
        (self.given, self.literal, self.fixup) = (Pattern::default(), None, None);
        self.spelling = Spelling { from_text: true, ..Spelling::default() };
        self.operands.clear();
    }

    pub fn bind(&mut self, form: &'static Form, operands: &Operands) -> Outcome<Inst> {
        self.reset();
        self.fill(form, operands)?;
        let inst = self.encode(form, None, form.blank);
        let may_return_nothing = self.is_tolerant
            && form.has(Flag::Atomic)
            && self.target.generation() == Generation::Gfx12
            && form.slot(Role::Dst).is_none();
        if !(form.pattern.matches(inst.words()) || may_return_nothing) {
            return Err(contradiction(form, &inst, operands));
        }
        if form.encoding == Encoding::Vinterp && operands.modifier(Modifier::OpSel).is_none_or(|list| list.value == 0) {
            // Here LLVM does not repeat the operands' halves in `op_sel`.
            self.spelling.echo.get_or_insert(Echo::Value(Modifier::OpSel, 0));
        }
        self.check_widths(inst)
    }

    pub fn bind_pair(&mut self, x: (&'static Form, &Operands), y: (&'static Form, &Operands)) -> Outcome<Inst> {
        self.reset();
        self.fill(x.0, x.1)?;
        self.fill(y.0, y.1).map_err(Mismatch::in_second_half)?;
        Ok(self.encode(x.0, Some(y.0), x.0.blank.union(&y.0.blank)).spelled(self.spelling))
    }

    fn encode(&self, form: &'static Form, second: Option<&'static Form>, blank: Words) -> Inst {
        let mut words = self.given.applied_to(&blank);
        let literal: &[u32] = match self.literal {
            Some(Value::Literal(bits)) => &[bits],
            Some(Value::Literal64(bits)) => &[bits as u32, (bits >> 32) as u32],
            _ => &[],
        };
        words.0[form.words.into()..][..literal.len()].copy_from_slice(literal);
        Inst::new(self.target, form, second, words, literal.len() as u8)
    }

    /// Says whether the field could take the value.
    fn set(&mut self, field: Field, value: impl Into<u32>) -> bool {
        self.given.set(field, value.into())
    }

    fn fill(&mut self, form: &'static Form, operands: &Operands) -> Outcome {
        let places = place_modifiers(form, operands)?;
        self.arguments(form, operands)?;
        let mut previous: Option<(usize, &WrittenModifier)> = None;
        for (&place, written) in places.iter().zip(&operands.modifiers) {
            let fail = |problem| Mismatch::new(form, Stage::Modifiers, 0, written.span, problem);
            if let Some((earlier, other)) = previous
                && place < earlier
                && !(written.keyword.is_cache_policy() && other.keyword.is_cache_policy())
            {
                return Err(fail(Problem::Order(written.keyword, other.keyword)));
            }
            previous = Some((place, written));
            self.modifier(&form.modifiers[place], written.value).map_err(fail)?;
        }
        Ok(())
    }

    fn arguments(&mut self, form: &'static Form, operands: &Operands) -> Outcome {
        let omits_vcc = operands.items.len() < form.args.len() && form.may_omit_vcc;
        let mut items = operands.items.iter();
        for (position, &arg) in form.args.iter().enumerate() {
            if let (Arg::Vcc(place), true) = (arg, omits_vcc) {
                let vcc = Reg::first(RegFile::Vcc, self.target.wave_size().lanes() as u8 / 32);
                self.record(form, place, Some(Value::Reg(vcc)), operands.span);
                continue;
            }
            let Some(written) = items.next() else {
                if form.is_optional(arg) {
                    break;
                }
                return Err(Mismatch::new(form, Stage::Operands, position, operands.span, Problem::TooFewOperands));
            };
            let fail = |problem| Mismatch::new(form, Stage::Operands, position, written.span, problem);
            self.argument(form, arg, written, operands).map_err(fail)?;
        }
        let extra = |extra: &Written| {
            Mismatch::new(form, Stage::Operands, form.args.len(), extra.span, Problem::TooManyOperands)
        };
        items.next().map(extra).map_or(Ok(()), Err)
    }

    fn argument(
        &mut self,
        form: &'static Form,
        arg: Arg,
        written: &Written,
        operands: &Operands,
    ) -> Result<(), Problem> {
        let is_plain = !(written.neg || written.abs || written.sext);
        match (arg, written.item) {
            (Arg::Operand(place) | Arg::Vcc(place), _) => self.operand(form, place, written),
            _ if !is_plain => Err(Problem::NoSourceModifier),
            (Arg::Off | Arg::Repeat(_), Item::Off) => Ok(()),
            (Arg::Repeat(_), Item::Reg(reg)) if Reg::new(RegFile::Vgpr, reg.index(), 1) == Ok(reg) => Ok(()),
            (Arg::Repeat(place), _) => Err(Problem::Kind(&form.slots[usize::from(place)])),
            (Arg::Off, _) => Err(Problem::NotOff),
            (Arg::Immediate(place), Item::Number(number)) => {
                self.immediate(&form.modifiers[usize::from(place)], number, written)
            }
            (Arg::Immediate(_), _) => Err(Problem::NotInteger),
            (Arg::Addresses(first), Item::Reg(reg)) if self.target.generation() == Generation::Gfx12 => {
                self.addresses(form, first, &[(reg, written.span)], written.span)
            }
            (Arg::Addresses(first), Item::Addresses) => self.addresses(form, first, &operands.list, written.span),
            (Arg::Addresses(_), _) => Err(Problem::NotList),
        }
    }

    fn addresses(&mut self, form: &'static Form, first: u8, list: &[(Reg, Span)], span: Span) -> Result<(), Problem> {
        let slots = form.slots[first.into()..].iter().take_while(|slot| slot.is_address());
        let (most, fixed) = (slots.clone().count(), slots.filter(|slot| matches!(slot.width, Width::Fixed(_))).count());
        // gfx10 has a form for each number of extra words.
        let fewest = if self.target.generation() == Generation::Gfx10 { most.saturating_sub(3) } else { 1 };
        if !(fewest.max(fixed)..=most).contains(&list.len()) {
            return Err(Problem::AddressCount);
        }
        for (index, place) in (first..).take(most).enumerate() {
            match list.get(index) {
                Some(&(reg, span)) => self.operand(form, place, &Written::plain(Item::Reg(reg), span))?,
                None => self.record(form, place, None, span),
            }
        }
        Ok(())
    }

    fn record(&mut self, form: &'static Form, place: u8, value: Option<Value>, span: Span) {
        self.operands.push(Bound {
            slot: &form.slots[usize::from(place)],
            value,
            span,
            in_second_half: form.is_second_half(),
        });
    }

    fn operand(&mut self, form: &'static Form, place: u8, written: &Written) -> Result<(), Problem> {
        let slot = &form.slots[usize::from(place)];
        let value = match written.item {
            Item::Reg(reg) => Some(Value::Reg(self.register(place, slot, reg)?)),
            Item::Number(number) if slot.accepts.intersects(Accepts::INLINE | Accepts::LITERAL) => {
                Some(self.number(form, place, number, written)?)
            }
            Item::Off if matches!(slot.width, Width::BufferAddress | Width::Enabled(_)) => None,
            _ => return Err(Problem::Kind(slot)),
        };
        let is_folded = slot.folds_sign && matches!(written.item, Item::Number(_));
        let drops_abs = self.is_tolerant
            && written.abs
            && slot.neg.exists()
            && !slot.abs.exists()
            && !form.is_half()
            && self.target.generation() >= Generation::Gfx11;
        if drops_abs {
            self.spelling.echo = Some(Echo::Abs(place));
        }
        for (is_given, field) in [
            (written.neg && !is_folded, slot.neg),
            (written.abs && !is_folded && !drops_abs, slot.abs),
            (written.sext, slot.sext),
        ] {
            if is_given && !(field.exists() && self.set(field, true)) {
                return Err(Problem::NoSourceModifier);
            }
        }
        self.record(form, place, value, written.span);
        Ok(())
    }

    fn register(&mut self, place: u8, slot: &'static Slot, mut reg: Reg) -> Result<Reg, Problem> {
        let is_vector = reg.file().is_vector();
        if !slot.takes(reg) {
            return Err(Problem::Kind(slot));
        }
        if let Width::Fixed(dwords) = slot.width {
            reg = reg.widened(dwords).ok_or(Problem::Width(reg, dwords.into()))?;
        }
        if is_vector && reg.half().is_some() != slot.half.exists() {
            return Err(Problem::Half(reg));
        }
        if is_vector && slot.low128 && reg.index() >= 128 {
            return Err(Problem::NotLow128);
        }
        let is_high = reg.half() == Some(Half::High);
        let code = match source::scalar_code(self.target, reg) {
            Some(code) => code,
            None => source::FIRST_VECTOR + reg.index() as u16 + 128 * u16::from(is_high && slot.low128),
        };
        let field_value = match slot.field_value(code) {
            Some(value) => value,
            None if slot.field.width() == 7 && slot.shift == 0 && !self.is_tolerant => {
                return Err(Problem::PastField(reg));
            }
            None if slot.field.width() == 7 && slot.shift == 0 => {
                self.spelling.echo = Some(Echo::Reg(place, reg));
                u32::from(code) & slot.field.max()
            }
            None => return Err(Problem::Kind(slot)),
        };
        if !self.set(slot.field, field_value) {
            return Err(Problem::SameParity);
        }
        if is_vector && !(self.set(slot.agpr, reg.file() == RegFile::Agpr) && self.set(slot.half, is_high)) {
            return Err(Problem::MixedFiles);
        }
        if let Width::Enabled(field) = slot.width {
            self.set(field, field.max());
        }
        Ok(reg)
    }

    fn number(
        &mut self,
        form: &'static Form,
        place: u8,
        number: Immediate,
        written: &Written,
    ) -> Result<Value, Problem> {
        let slot = &form.slots[usize::from(place)];
        let is_narrowed = written.wrapper == Wrapper::Lit64 && self.target.family() != Family::Gfx1250;
        // LLVM minds only where the operand could have `neg`.
        if is_narrowed && (!self.is_tolerant || slot.folds_sign || slot.neg.exists()) {
            return Err(Problem::NoLiteral64);
        }
        let value = Encoder { target: self.target, form, slot, written }.encode(number)?;
        let (code, kind) = match value {
            Value::Inline(code) => (code.into(), None),
            Value::Literal64(_) => (source::LITERAL64, Some(FixupKind::Literal64)),
            _ => (source::LITERAL, Some(FixupKind::Literal32)),
        };
        self.set(slot.field, slot.field_value(code).ok_or(Problem::Kind(slot))?);
        let Some(kind) = kind else { return Ok(value) };
        let (is_deferred, has_literal) = (number == Immediate::Deferred, self.literal.is_some());
        if *self.literal.get_or_insert(value) != value || (has_literal && (is_deferred || self.fixup.is_some())) {
            return Err(Problem::SecondLiteral);
        }
        if is_deferred {
            self.spelling.echo = Some(Echo::Symbol(Spelling::mark(form, place)));
            self.fixup = Some(Fixup { span: written.span.range(), kind });
        }
        let mark = if slot.is_plain_constant() { 0 } else { Spelling::mark(form, place) };
        self.spelling.lit |= mark * u16::from(written.wrapper == Wrapper::Lit);
        self.spelling.lit64 |= mark * u16::from(written.wrapper == Wrapper::Lit64);
        Ok(value)
    }

    fn immediate(&mut self, slot: &'static ModifierSlot, number: Immediate, written: &Written) -> Result<(), Problem> {
        let syntax = slot.keyword.syntax;
        let is_plain_number = matches!(syntax, Syntax::ScalarOffset | Syntax::Imm | Syntax::Simm16 | Syntax::Uimm16);
        match number {
            _ if written.wrapper != Wrapper::None && !is_plain_number => Err(Problem::NotInteger),
            Immediate::Int(value) => {
                if value < 0 && matches!(syntax, Syntax::Imm | Syntax::Label) {
                    self.spelling.echo = Some(Echo::Value(Modifier::Imm, value as i32));
                }
                self.modifier(slot, value)
            }
            Immediate::Float(value) if value.to_bits() == 0 => self.modifier(slot, 0),
            Immediate::Deferred if syntax == Syntax::Label => {
                self.spelling.echo = Some(Echo::Symbol(0));
                self.fixup = Some(Fixup { span: written.span.range(), kind: FixupKind::Branch });
                Ok(())
            }
            _ => Err(Problem::NotInteger),
        }
    }

    fn modifier(&mut self, slot: &'static ModifierSlot, value: i64) -> Result<(), Problem> {
        let value = match slot.keyword.syntax {
            Syntax::List => return self.list(slot, value),
            Syntax::Hint => value & 0xff,
            _ => value,
        };
        if !(slot.min..=slot.max).contains(&value) {
            if !slot.field.exists() && !self.is_tolerant {
                return Err(Problem::NoField(slot.keyword));
            }
            let echo = i32::try_from(value).ok().filter(|_| self.is_tolerant && is_cut_by_llvm(slot, value));
            self.spelling.echo = Some(Echo::Value(slot.keyword.modifier, echo.ok_or(Problem::Range(slot))?));
        }
        self.set(slot.field, value as u32 & slot.field.max());
        Ok(())
    }

    /// LLVM drops entries past those that the form has, and takes all zeros to leave true16 halves as they are.
    fn list(&mut self, slot: &'static ModifierSlot, entries: i64) -> Result<(), Problem> {
        let spread = syntax::set_bits(slot.listed)
            .zip(0..)
            .fold(0, |bits, (bit, entry)| bits | (entries as u8 >> entry & 1) << bit);
        if spread != slot.shown(spread) {
            return Err(Problem::Entry(slot));
        }
        let value = u32::from(spread) | slot.default & !u32::from(slot.listed);
        let agrees = |binding: &mut Self, bit: u8| binding.set(slot.field.bit(bit), value >> bit & 1);
        if value == slot.default || syntax::set_bits(slot.allowed).all(|bit| agrees(self, bit)) {
            Ok(())
        } else {
            Err(Problem::HalfConflict)
        }
    }

    /// Widths that depend on modifiers can be judged only now.
    fn check_widths(&mut self, inst: Inst) -> Outcome<Inst> {
        for bound in self.operands.iter().filter(|bound| !matches!(bound.slot.width, Width::Fixed(_))) {
            let (given, wanted) = (bound.reg().map_or(0, Reg::dwords), inst.dwords(bound.slot));
            if bound.slot.width == Width::ImageAddress && form::takes_address_tuple(&inst, given) {
                self.spelling.address_dwords = given as u8;
            } else if given != wanted {
                let problem = Problem::DependentWidth { width: bound.slot.width, reg: bound.reg(), wanted };
                return Err(Mismatch::new(inst.form(), Stage::Widths, 0, bound.span, problem));
            }
        }
        if inst.encoding() == Encoding::Image
            && let Some(last) = self.operands.iter().rfind(|bound| bound.slot.is_address())
            && !form::lists_each_address(&inst)
        {
            let problem = Problem::DependentWidth { width: last.slot.width, reg: None, wanted: 0 };
            return Err(Mismatch::new(inst.form(), Stage::Widths, 0, last.span, problem));
        }
        Ok(inst.spelled(self.spelling))
    }
}

/// Whether LLVM keeps the low bits of a value that is out of range, and says nothing.
fn is_cut_by_llvm(slot: &ModifierSlot, value: i64) -> bool {
    match slot.keyword.modifier {
        Modifier::Dmask | Modifier::RowMask | Modifier::BankMask => true,
        Modifier::Offset => slot.wraps && (0..=0xffff).contains(&value),
        _ => slot.keyword.syntax == Syntax::Imm || !slot.field.exists(),
    }
}

/// The slot of each modifier that was written. Doing this first passes quickly over forms with the wrong extension.
fn place_modifiers(form: &'static Form, operands: &Operands) -> Outcome<ArrayVec<usize, 16>> {
    let mut places = ArrayVec::new();
    for written in &operands.modifiers {
        let place = form.modifiers.iter().position(|slot| !slot.positional && slot.keyword.is_set_by(written.keyword));
        let lacks =
            || Mismatch::new(form, Stage::Keywords, places.len(), written.span, Problem::NoModifier(written.keyword));
        places.push(place.ok_or_else(lacks)?);
    }
    match form.required_modifier {
        Some(place) if !places.contains(&place.into()) => {
            let problem = Problem::Missing(form.modifiers[usize::from(place)].keyword);
            Err(Mismatch::new(form, Stage::Keywords, places.len(), operands.span, problem))
        }
        _ => Ok(places),
    }
}

/// Finds what set a bit against the form's pattern: `glc` on an atomic with no result, say.
fn contradiction(form: &'static Form, inst: &Inst, operands: &Operands) -> Mismatch {
    let slot = form.modifiers.iter().find(|slot| !form.pattern.allows(slot.field, inst.words().get(slot.field)));
    let written = slot.and_then(|slot| operands.modifier(slot.keyword.modifier));
    let problem = match slot {
        Some(slot) if form.pattern.value.get(slot.field) != 0 => Problem::Missing(slot.keyword),
        Some(slot) => Problem::Forbidden(slot.keyword),
        None => Problem::TooManyOperands,
    };
    Mismatch::new(form, Stage::Pattern, 0, written.map_or(operands.span, |written| written.span), problem)
}
