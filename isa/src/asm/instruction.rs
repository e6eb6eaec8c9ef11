//! An instruction's line: what the instruction parser needs from the file, and what the file learns from it.

use super::cursor::Cursor;
use super::fixups::{Field, Fixup};
use super::symbols::Operands;
use super::{Assembler, Error, Result};
use crate::expr::continues_name;
use crate::{Generation, Inst, ParseError, Reg, RegFile, Target};

type Parsed = std::result::Result<(Inst, Option<Gap>), ParseError>;

struct Gap {
    span: std::ops::Range<usize>,
    kind: FixupKind,
}

enum FixupKind {
    Branch,
    Literal32,
    Literal64,
}

fn parse_with(target: Target, text: &str, _symbols: &mut dyn crate::expr::Symbols) -> Parsed {
    Inst::parse(target, text).map(|inst| (inst, None))
}

impl Assembler<'_> {
    pub(super) fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let parsed = self.parse(cursor.text);
        let (inst, gap) =
            parsed.map_err(|error| Error { fix: error.fix, ..cursor.error(error.span, error.message) })?;
        let (section, start, here) = (self.sections.current, self.sections.offset(), self.sections.here());
        inst.encode(self.sections.room_for(inst.size() as u64, cursor.whole)?);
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

    /// If the line does not parse as it most likely should, tries the other ways, but reports the first failure.
    fn parse(&mut self, text: &str) -> Parsed {
        let mut target = self.target.with_wave_size(self.wave).unwrap_or(self.target);
        let either_spelling = !self.options.strict && target.generation() >= Generation::Gfx11;
        if either_spelling {
            target = target.with_true16(names_a_half(text));
        }
        self.symbols.consulted = false;
        self.parse_as(target, text, false).or_else(|error| {
            let measured = self.symbols.consulted.then_some((target, true));
            let respelled = either_spelling.then_some((target.with_true16(!target.true16()), false));
            let mut others = measured.into_iter().chain(respelled);
            others.find_map(|(target, measures_labels)| self.parse_as(target, text, measures_labels).ok()).ok_or(error)
        })
    }

    fn parse_as(&mut self, target: Target, text: &str, measures_labels: bool) -> Parsed {
        parse_with(
            target,
            text,
            &mut Operands { table: &mut self.symbols, here: self.sections.here(), measures_labels },
        )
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

/// Whether the text has an operand such as `v1.l` or `v[n].h`.
fn names_a_half(text: &str) -> bool {
    text.match_indices('.').any(|(at, _)| match text.as_bytes()[at + 1..] {
        [b'l' | b'h' | b'L' | b'H'] => true,
        [b'l' | b'h' | b'L' | b'H', next, ..] => !continues_name(next),
        _ => false,
    })
}
