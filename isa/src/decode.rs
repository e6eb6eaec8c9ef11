//! Bytes to an instruction.

use crate::bits::Words;
use crate::form::{Accepts, Form, ModifierSlot};
use crate::table::{Layout, Table};
use crate::{Generation, Inst, RegFile, Target, Value, source, syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("the instruction needs {needed} bytes, but only {available} are left")]
    Truncated { needed: usize, available: usize },
    #[error("{word:#010x} is not an instruction of {target}")]
    Unknown { word: u32, target: Target },
}

impl Inst {
    /// Reads the instruction at the start of `bytes` as hardware does: unused bits are ignored, and the assembler's
    /// rules, such as the constant bus limit, are not applied.
    pub fn decode(target: Target, bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::decode_words(target, Words::read(bytes), bytes.len())
    }

    /// `available` bytes of `words` are real, and the rest are zero.
    #[inline(always)]
    pub(crate) fn decode_words(target: Target, words: Words, available: usize) -> Result<Self, DecodeError> {
        let need = |words: u8| {
            let needed = 4 * usize::from(words);
            if needed <= available { Ok(()) } else { Err(DecodeError::Truncated { needed, available }) }
        };
        let unknown = DecodeError::Unknown { word: words.0[0], target };
        let table = Table::of(target);
        need(1)?;
        let layout = table.layout(&words).ok_or(unknown)?;
        let form = table.find(layout, &words).ok_or(unknown)?;
        let second = |format| Layout::of(format, target).and_then(|layout| table.find(layout, &words)).ok_or(unknown);
        let second = form.partner().map(second).transpose()?;
        need(form.words)?;
        let inst = Self::from_words(target, form, second, words).ok_or(unknown)?;
        need(inst.word_count())?;
        Ok(inst)
    }

    /// The instruction that `words` make in a form, if hardware gives each of its fields a meaning.
    #[inline]
    pub(crate) fn from_words(
        target: Target,
        form: &'static Form,
        second: Option<&'static Form>,
        words: Words,
    ) -> Option<Self> {
        let mut inst = Self::new(target, form, second, words, 0);
        let mut literal_words = inst.literal_words(form)?;
        if let Some(second) = second {
            literal_words = literal_words.max(inst.literal_words(second)?);
        }
        inst.set_literal_words(literal_words);
        Some(inst)
    }

    /// The widths in a pair's halves are fixed, so `self` need not be the half that has `form`.
    #[inline]
    fn literal_words(&self, form: &Form) -> Option<u8> {
        let words = self.words();
        let is_defined = |slot: &ModifierSlot| syntax::is_defined(self.target(), slot, words.get(slot.field));
        if form.has_undefined_values && !form.modifiers.iter().all(is_defined) {
            return None;
        }
        let mut literal_words = 0;
        for slot in form.slots.iter().filter(|slot| !slot.is_ordinary(words)) {
            let dwords = self.dwords(slot);
            if dwords == 0 {
                continue;
            }
            let fits = match self.value(slot, dwords)? {
                Value::Reg(reg) if reg.file().is_vector() => slot.accepts.intersects(Accepts::VECTOR),
                Value::Reg(reg) if reg.file() == RegFile::LdsDirect => {
                    !slot.written && (form.is_half() || self.target().generation() <= Generation::Gfx10)
                }
                Value::Reg(reg)
                    if reg.file().is_inline_value() && (slot.can_be_inline() || reg.file() == RegFile::Null) =>
                {
                    true
                }
                Value::Reg(_) => dwords <= 2 || !slot.accepts.intersects(Accepts::VECTOR),
                Value::Inline(_) => !slot.written && (slot.accepts.intersects(Accepts::INLINE) || form.is_valu()),
                Value::Literal(_) | Value::Literal64(_) => {
                    literal_words = literal_words.max(if slot.code(words) == source::LITERAL { 1 } else { 2 });
                    form.has_room_for(self.target(), slot, literal_words)
                }
            };
            fits.then_some(())?;
        }
        Some(literal_words)
    }
}
