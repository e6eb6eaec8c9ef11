//! An instruction's line: what the instruction parser needs from the file, and what the file learns from it.

use super::cursor::Cursor;
use super::fixups::{Field, Fixup};
use super::symbols::Operands;
use super::{Assembler, Error, Result, unused};
use crate::bits::Words;
use crate::expr::continues_name;
use crate::parse::{Fixup as Gap, FixupKind};
use crate::{Inst, ParseError, Reg, RegFile, mc};

type Parsed = std::result::Result<(Inst, Option<Gap>), ParseError>;

impl Assembler<'_> {
    pub(super) fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let parsed = self.parse(cursor.text).or_else(|error| self.parse_lossily(cursor, error));
        let (inst, gap) =
            parsed.map_err(|error| Error { fix: error.fix, ..cursor.error(error.span, error.message) })?;
        let (section, start, here) = (self.sections.current, self.sections.offset(), self.sections.here());
        let masks = Some(self.unused_bits.of(unused::mnemonic(cursor.text))).filter(|masks| *masks != Words::default());
        let flipped = masks.filter(|_| gap.is_none()).and_then(|masks| unused::flipped(&inst, &masks));
        flipped.as_ref().unwrap_or(&inst).encode(self.sections.room_for(inst.size() as u64, cursor.whole)?);
        if let Some(lister) = &mut self.lister {
            lister.instruction(flipped.as_ref().unwrap_or(&inst), gap.as_ref(), cursor.text);
        }
        if let Some(Gap { span, kind }) = gap {
            let (field, offset) = match kind {
                FixupKind::Branch => (Field::Branch, start),
                FixupKind::Literal32 => (Field::Literal(4), self.sections.offset() - 4),
                FixupKind::Literal64 => (Field::Literal(8), self.sections.offset() - 8),
            };
            let mut operand = Cursor { text: &cursor.text[..span.end], at: span.start, ..*cursor };
            let value = self.symbols.read(&mut operand, here, false)?.1;
            self.fixups.push(Fixup { section, offset, field, value, at: cursor.whole.part(span) });
        }
        if std::mem::take(&mut self.symbols.consulted) {
            self.note_register_names(cursor.text, start);
        }
        inst.accesses().filter_map(|access| access.operand.reg()).for_each(|reg| self.symbols.note_register(reg));
        Ok(())
    }

    fn parse(&mut self, text: &str) -> Parsed {
        // True16 takes the plain spelling of 16-bit operands too.
        let target = self.target.with_true16(self.target.true16() || !self.options.like_llvm);
        let target = target.with_wave_size(self.wave).unwrap_or(target);
        self.symbols.consulted = false;
        let mut operands = Operands { table: &mut self.symbols, here: self.sections.here(), measures_labels: false };
        Inst::parse_with(target, text, &mut operands).or_else(|error| {
            // Where no literal can go, the distance between two earlier labels may still be a number.
            operands.measures_labels = true;
            if operands.table.consulted {
                Inst::parse_with(target, text, &mut operands).or(Err(error))
            } else {
                Err(error)
            }
        })
    }

    fn parse_lossily(&mut self, cursor: &Cursor<'_>, error: ParseError) -> Parsed {
        let lossy = self.options.like_llvm.then(|| mc::parse_lossily(self.target, cursor.text, &error));
        let Some((inst, warning)) = lossy.flatten() else { return Err(error) };
        self.warn(cursor.whole.part(error.span), &warning);
        Ok((inst, None))
    }

    /// Finds each `v[NAME`, `s[NAME` and `a[NAME`.
    fn note_register_names(&mut self, text: &str, offset: u64) {
        for (bracket, _) in text.match_indices('[') {
            let before = text[..bracket].trim_end();
            let prefix =
                &before[before.len() - before.bytes().rev().take_while(|&byte| continues_name(byte)).count()..];
            let file = match prefix {
                "v" | "V" => RegFile::Vgpr,
                "s" | "S" => RegFile::Sgpr,
                "a" | "A" | "acc" => RegFile::Agpr,
                _ => continue,
            };
            let name = Cursor { text, at: bracket + 1, whole: Default::default() }.word();
            if let Some((symbol, index)) = self.symbols.constant(name)
                && let Some(register) = index.try_into().ok().and_then(|index| Reg::new(file, index, 1).ok())
            {
                self.record.note_name(symbol, name, register, self.sections.current, offset);
            }
        }
    }
}
