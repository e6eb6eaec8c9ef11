//! Bytes to an instruction.

use crate::bits::Words;
use crate::form::{Accepts, Form};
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
        let words = Words::read(bytes);
        let need = |words: u8| {
            let (needed, available) = (4 * usize::from(words), bytes.len());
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
    pub(crate) fn from_words(
        target: Target,
        form: &'static Form,
        second: Option<&'static Form>,
        words: Words,
    ) -> Option<Self> {
        let mut literal_words = 0;
        for form in [form].into_iter().chain(second) {
            literal_words = literal_words.max(Self::new(target, form, None, words, 0).literal_words()?);
        }
        Some(Self::new(target, form, second, words, literal_words))
    }

    fn literal_words(&self) -> Option<u8> {
        let (form, words) = (self.form(), self.words());
        if !form.modifiers.iter().all(|slot| syntax::is_defined(self.target(), slot, words.get(slot.field))) {
            return None;
        }
        let mut literal_words = 0;
        for slot in &form.slots {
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
