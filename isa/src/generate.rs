//! Valid instructions, built field by field from the table: a plain one of each form, and arbitrary ones.

use arbitrary::{Arbitrary, Unstructured};

use crate::bits::Words;
use crate::form::{self, Accepts, Form, ModifierSlot, Slot, Width};
use crate::syntax::{self, Syntax};
use crate::table::{Flag, Table};
use crate::target::Feature;
use crate::{Family, Inst, Modifier, OperandType, RegFile, Target, WaveSize, constant, parse, source};

const IDENTITY_QUAD_PERM: u32 = 0xe4;
const ROW_SHARE_0: u32 = 0x150;
const PLAIN_LITERAL: u32 = 0x1234;
/// Arbitrary operands can break a rule that relates them, such as the constant bus limit.
const ATTEMPTS: u32 = 8;

impl Inst {
    /// A valid instruction with plain, distinct registers for each operation, encoding, extension and addressing mode.
    /// Each half of a pair comes beside a `v_dual_mov_b32`.
    pub fn samples(target: Target) -> impl Iterator<Item = Self> {
        let is_move = |form: &&Form| form.operation == "v_mov_b32";
        Table::of(target).forms().filter_map(move |form| {
            let mut partners = partners(target, form);
            plain(target, form, partners.find(is_move))
        })
    }

    /// Any instruction that the assembler accepts for the target.
    pub fn arbitrary_for(target: Target, input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let table = Table::of(target);
        let first = input.choose_index(table.rows())?;
        for row in (first..table.rows()).chain(0..first) {
            let Ok(form) = input.choose(table.forms_of(row as u16)) else { continue };
            let partner = input.choose(&partners(target, form).collect::<Vec<_>>()).ok().copied();
            let random = (0..ATTEMPTS).find_map(|_| Generator::new(target, Some(&mut *input), 0).build(form, partner));
            if let Some(inst) = random.or_else(|| plain(target, form, partner)) {
                return Ok(inst);
            }
        }
        Err(arbitrary::Error::EmptyChoose)
    }
}

/// Any processor, in any wave size that it has, with or without true16.
impl Arbitrary<'_> for Target {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let family = *input.choose(&Family::ALL)?;
        let target = *input.choose(&Self::all().filter(|target| target.family() == family).collect::<Vec<_>>())?;
        let wave = *input.choose(&[WaveSize::Wave32, WaveSize::Wave64])?;
        Ok(target.with_wave_size(wave).unwrap_or(target).with_true16(input.arbitrary()?))
    }
}

impl Arbitrary<'_> for Inst {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Self::arbitrary_for(input.arbitrary()?, input)
    }
}

/// The halves that can be paired with a form.
fn partners(target: Target, form: &'static Form) -> impl Iterator<Item = &'static Form> {
    let halves = form.is_half().then(|| Table::of(target).halves()).into_iter().flatten();
    halves.filter(|other| form.partner() == Some(other.format) || other.partner() == Some(form.format))
}

/// `None` for a form that is only another spelling, and so is never decoded.
fn plain(target: Target, form: &'static Form, partner: Option<&'static Form>) -> Option<Inst> {
    (0..ATTEMPTS).find_map(|attempt| Generator::new(target, None, attempt).build(form, partner))
}

struct Generator<'a, 'b> {
    target: Target,
    /// Without it, every choice is the plain one.
    input: Option<&'a mut Unstructured<'b>>,
    /// Varies the plain choices that can be invalid: an image's dimension, and the banks of a pair.
    attempt: u32,
    words: Words,
    next_vector: u32,
    next_scalar: u32,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(target: Target, input: Option<&'a mut Unstructured<'b>>, attempt: u32) -> Self {
        Self { target, input, attempt, words: Words::default(), next_vector: 0, next_scalar: 0 }
    }

    /// A number up to `max`, or `plain`.
    fn choose(&mut self, max: u32, plain: u32) -> u32 {
        self.input.as_mut().and_then(|input| input.int_in_range(0..=max).ok()).unwrap_or(plain)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.choose(count - 1, 0) == count - 1
    }

    fn inst(&self, form: &'static Form) -> Inst {
        Inst::new(self.target, form, None, self.words, 0)
    }

    fn build(mut self, form: &'static Form, partner: Option<&'static Form>) -> Option<Inst> {
        let (form, second) = match partner {
            Some(partner) if form.is_second_half() => (partner, Some(form)),
            _ => (form, partner),
        };
        let forms = [form].into_iter().chain(second);
        self.words = forms.clone().fold(Words::default(), |words, form| words.union(&form.blank));
        let is_long = form.slots.iter().any(|slot| slot.code(&form.blank) == source::LITERAL64);
        let literal = if is_long || self.one_in(4) { source::LITERAL64 } else { source::LITERAL };
        for form in forms.clone() {
            form.modifiers.iter().for_each(|slot| self.modifier(form, slot));
            self.words = form.pattern.applied_to(&self.words);
            self.forget_unwritable_modifiers(form);
            // A hidden operand shares its field with one that is shown.
            let shown =
                |&(place, slot): &(usize, &Slot)| !form.slots[..place].iter().any(|other| other.field == slot.field);
            form.slots.iter().enumerate().filter(shown).for_each(|(_, slot)| self.operand(form, slot, literal));
            self.next_vector += self.attempt;
        }
        self.literal(forms, form.words.into());
        let inst = Inst::from_words(self.target, form, second, self.words)?;
        let is_decoded =
            Inst::decode(self.target, &inst.bytes().collect::<Vec<_>>()).is_ok_and(|decoded| decoded.form().is(form));
        (is_decoded && form::lists_each_address(&inst) && parse::is_valid(&inst)).then_some(inst)
    }

    fn modifier(&mut self, form: &Form, slot: &ModifierSlot) {
        let plain = match slot.keyword.modifier {
            Modifier::DppCtrl if form.is_double_rate_dpp() && self.target.has(Feature::Dpp64) => ROW_SHARE_0,
            Modifier::DppCtrl => IDENTITY_QUAD_PERM,
            Modifier::Dmask if form.has(Flag::CompareSwap) => 3,
            Modifier::Dmask => 1,
            Modifier::Dim => self.attempt,
            _ => slot.default,
        };
        let max = if slot.min < 0 { slot.field.max() } else { slot.max as u32 };
        let mut value = if slot.positional || self.one_in(2) { self.choose(max, plain) } else { plain };
        if slot.keyword.syntax == Syntax::List {
            value = value & u32::from(slot.allowed) | slot.default & !u32::from(slot.allowed);
        }
        self.words.set(slot.field, if syntax::is_defined(self.target, slot, value) { value } else { plain });
    }

    /// Some values, such as a wait count with stray bits, have no text that gives them back.
    fn forget_unwritable_modifiers(&mut self, form: &'static Form) {
        for slot in &form.modifiers {
            if !syntax::is_writable(&self.inst(form), slot) {
                self.words.set(slot.field, form.pattern.applied_to(&form.blank).get(slot.field));
            }
        }
    }

    fn operand(&mut self, form: &'static Form, slot: &Slot, literal: u16) {
        if let (Width::Enabled(field), false) = (slot.width, self.one_in(4)) {
            self.words.set(field, u32::MAX);
        }
        let dwords = self.inst(form).dwords(slot);
        if dwords == 0 || !slot.field.exists() {
            return;
        }
        let takes_literal = slot.accepts.contains(Accepts::LITERAL)
            && form.has_room_for(self.target, slot, 1 + u8::from(literal == source::LITERAL64));
        let unusual = match self.choose(7, 0) {
            4 => self.scalar(slot, dwords),
            5 => self.special(slot, dwords),
            6 => self.inline(slot),
            7 => takes_literal.then_some(literal),
            _ => None,
        };
        let code = unusual.or_else(|| self.vector(slot, dwords)).or_else(|| self.scalar(slot, dwords));
        let code = code.or_else(|| (0..source::FIRST_VECTOR).find(|&code| self.is_special(slot, code, dwords)));
        // The low bit of a pair's second destination is not its own.
        self.words.set(slot.field, u32::from(code.unwrap_or(0) ^ slot.flip) >> slot.shift);
        let is_vector = slot.code(&self.words) >= source::FIRST_VECTOR;
        let flags =
            [(slot.neg, true), (slot.abs, true), (slot.sext, true), (slot.half, is_vector), (slot.agpr, is_vector)];
        for (field, _) in flags.into_iter().filter(|&(field, applies)| applies && field.exists()) {
            let is_set = self.one_in(4);
            self.words.set(field, is_set.into());
        }
    }

    fn vector(&mut self, slot: &Slot, dwords: u32) -> Option<u16> {
        slot.accepts.intersects(Accepts::VECTOR).then_some(())?;
        let alignment = dwords.min(2);
        let plain = self.next_vector.next_multiple_of(alignment);
        self.next_vector = plain + dwords;
        let index = self.choose(if slot.low128 { 127 } else { 256 - dwords }, plain);
        let index = if self.target.has(Feature::AlignedVgprs) { index - index % alignment } else { index };
        Some(source::FIRST_VECTOR + index as u16)
    }

    fn scalar(&mut self, slot: &Slot, dwords: u32) -> Option<u16> {
        slot.accepts.contains(Accepts::SGPR).then_some(())?;
        let (alignment, (_, count)) =
            (source::scalar_alignment(dwords), source::scalar_file(self.target, RegFile::Sgpr)?);
        let plain = self.next_scalar.next_multiple_of(alignment);
        // Before gfx10 the constant bus cannot carry two.
        let shares_bus = self.attempt > 0 && slot.read && !slot.written && slot.ty != OperandType::Mask;
        self.next_scalar = if shares_bus { plain } else { plain + dwords };
        let index = self.choose(u32::from(count) - dwords, plain);
        Some((index - index % alignment) as u16)
    }

    fn is_special(&self, slot: &Slot, code: u16, dwords: u32) -> bool {
        let reg = source::scalar_reg(self.target, code, dwords).filter(|&reg| slot.takes(reg));
        let is_read_only = code > source::EXEC + 1;
        reg.and_then(|reg| source::scalar_code(self.target, reg)) == Some(code)
            && slot.field_value(code).is_some()
            && !(is_read_only && slot.written)
    }

    fn special(&mut self, slot: &Slot, dwords: u32) -> Option<u16> {
        let first = 100 + self.choose(154, 0) as u16;
        (first..source::LITERAL).find(|&code| self.is_special(slot, code, dwords))
    }

    fn inline(&mut self, slot: &Slot) -> Option<u16> {
        let code = if self.one_in(2) { 240 + self.choose(8, 0) } else { 128 + self.choose(80, 0) } as u16;
        (slot.accepts.contains(Accepts::INLINE) && constant::is_inline(self.target, code)).then_some(code)
    }

    /// Fills the words after the instruction with a literal that every operand that reads it can spell.
    fn literal(&mut self, forms: impl Iterator<Item = &'static Form> + Clone, at: usize) {
        let words = self.words;
        let readers = forms.flat_map(|form| &form.slots).filter(|slot| slot.code(&words) == source::LITERAL);
        let (mut min, mut max) = (0, u32::MAX);
        for reading in readers.clone().map(|slot| slot.written_as) {
            if reading.is_16_bit() {
                max = max.min(0xffff);
            } else if reading.is_64_bit() && self.target.family() == Family::Gfx1250 {
                // Other integers are assembled as 64-bit literals.
                (min, max) = (65, max.min(i32::MAX as u32));
            }
        }
        let mut literal = [self.choose(max, PLAIN_LITERAL).max(min), self.choose(u32::MAX, PLAIN_LITERAL)];
        // The text cannot keep a literal from becoming an inline constant inside `neg`, `abs` or `sext`.
        let is_modified =
            |slot: &&Slot| [slot.neg, slot.abs].into_iter().any(|field| words.is_set(field)) || words.is_set(slot.sext);
        let looks_inline = |slot: &Slot| {
            let readings = [slot.written_as.literal_bits(literal[0]), literal[0].into()];
            readings.into_iter().any(|bits| slot.written_as.inline_code(self.target, bits).is_some())
        };
        if readers.filter(is_modified).any(looks_inline) {
            literal[0] = PLAIN_LITERAL;
        }
        self.words.0.iter_mut().skip(at).zip(literal).for_each(|(word, value)| *word = value);
    }
}
