//! Directives that store numbers, strings and padding.

use super::cursor::Cursor;
use super::fixups::{Field, Fixup};
use super::symbols::Expr;
use super::{Assembler, Error, Result};
use crate::expr::{Immediate, Reader, Term};
use crate::object::module::MAX_ALIGNMENT;

/// `s_nop 0`, on every target.
const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

impl Assembler<'_> {
    /// Runs `item` for each of a list that commas separate, and which may be empty.
    pub(super) fn each(
        &mut self,
        cursor: &mut Cursor<'_>,
        item: &dyn Fn(&mut Self, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut more = !cursor.is_done();
        while more {
            item(self, cursor)?;
            more = cursor.eat(',');
        }
        Ok(())
    }

    /// Stores each of a list of expressions in a `Data` or `Leb128` field.
    pub(super) fn integers(&mut self, field: Field, cursor: &mut Cursor<'_>) -> Result<()> {
        self.each(cursor, &|this, cursor| {
            let start = cursor.skip_blanks();
            let expr = this.symbols.read(cursor, this.sections.here(), matches!(field, Field::Leb128 { .. }))?.1;
            let (at, section, offset) = (cursor.since(start), this.sections.current, this.sections.offset());
            let Expr::Later(value) = expr else {
                let value = this.symbols.number(&expr)?;
                return this.sections.append(&field.encode(value, false, at)?, at);
            };
            let zeros = field.encode(0, true, at)?;
            this.sections.room_for(zeros.len() as u64, at)?.extend(zeros);
            this.fixups.push(Fixup { section, offset, field, value: Expr::Later(value), at });
            Ok(())
        })
    }

    pub(super) fn floats(&mut self, size: usize, cursor: &mut Cursor<'_>) -> Result<()> {
        self.each(cursor, &|this, cursor| {
            let start = cursor.skip_blanks();
            let text = cursor.take_while(|byte| byte != b',').trim_end();
            // Rust reads decimals, `inf` and `nan`, and rounds only once. The rest are expressions.
            let (single, double) = match (text.parse::<f32>(), text.parse::<f64>()) {
                (Ok(single), Ok(double)) => (single, double),
                _ => {
                    let mut no_symbols = ();
                    let mut reader = Reader::new(text, 0, this.target, &mut no_symbols);
                    match reader.immediate().ok().filter(|_| reader.end() == text.len()) {
                        Some(Immediate::Float(value)) => (value as f32, value),
                        Some(Immediate::Int(value)) => (value as f32, value as f64),
                        _ => return Err(cursor.error_from(start, "expected a floating-point number")),
                    }
                }
            };
            // llvm-mc's NaN has every bit of its payload set.
            let bits = match (size, double.is_nan()) {
                (4, nan) => u64::from(single.to_bits() | if nan { u32::MAX >> 1 } else { 0 }),
                (_, nan) => double.to_bits() | if nan { u64::MAX >> 1 } else { 0 },
            };
            this.sections.append(&bits.to_le_bytes()[..size], cursor.since(start))
        })
    }

    pub(super) fn strings(&mut self, terminated: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        self.each(cursor, &|this, cursor| {
            let mut bytes = cursor.string()?;
            while !terminated && cursor.rest().starts_with('"') {
                bytes.extend(cursor.string()?);
            }
            bytes.extend(terminated.then_some(0));
            this.sections.append(&bytes, cursor.whole)
        })
    }

    /// The number after the next comma, if there are both.
    pub(super) fn optional_number(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<i64>> {
        if cursor.eat(',') && !cursor.rest().starts_with(',') { self.number(cursor).map(Some) } else { Ok(None) }
    }

    /// `.space SIZE[, BYTE]`
    pub(super) fn space(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let count = self.number_in(cursor, 0..=i64::MAX, "a size")?;
        self.pad(count as u64, cursor)
    }

    fn pad(&mut self, count: u64, cursor: &mut Cursor<'_>) -> Result<()> {
        let byte = self.optional_number(cursor)?.unwrap_or(0);
        self.sections.fill(&[byte as u8], count, cursor.whole)
    }

    /// `.fill COUNT[, SIZE[, VALUE]]`. As in llvm-mc, the value has at most 32 bits.
    pub(super) fn fill(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let count = self.number_in(cursor, 0..=i64::MAX, "a count")?;
        let size = if cursor.eat(',') { self.number_in(cursor, 0..=8, "a size")? } else { 1 };
        let value = self.optional_number(cursor)?.unwrap_or(0);
        if size > 4 && u32::try_from(value).is_err() {
            self.warn(cursor.whole, "`.fill` keeps only the low 32 bits of its value");
        }
        self.sections.fill(&u64::from(value as u32).to_le_bytes()[..size as usize], count as u64, cursor.whole)
    }

    /// `.org OFFSET[, BYTE]`, and `. = OFFSET`.
    pub(super) fn origin(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let offset = match self.symbols.read(cursor, self.sections.here(), true)?.0 {
            Term::Int(offset) => u64::try_from(offset).ok(),
            Term::Address(address) if address.minus.is_none() => {
                let place = self.symbols.place(address.symbol).filter(|place| place.0 == self.sections.current);
                place.and_then(|(_, offset)| offset.checked_add_signed(address.addend))
            }
            _ => None,
        };
        let count = offset.and_then(|offset| offset.checked_sub(self.sections.offset()));
        self.pad(count.ok_or_else(|| cursor.error_from(start, "expected a place further on in this section"))?, cursor)
    }

    pub(super) fn alignment(&mut self, cursor: &mut Cursor<'_>) -> Result<u64> {
        let start = cursor.skip_blanks();
        let alignment = self.number_in(cursor, 0..=MAX_ALIGNMENT as i64, "an alignment")?.max(1) as u64;
        if alignment.is_power_of_two() {
            Ok(alignment)
        } else {
            Err(cursor.error_from(start, "an alignment is a power of two"))
        }
    }

    /// `.p2align` and `.balign`: `AMOUNT[, VALUE[, MOST]]`, where the value has `size` bytes.
    pub(super) fn align(&mut self, as_power: bool, size: usize, cursor: &mut Cursor<'_>) -> Result<()> {
        let powers = 0..=MAX_ALIGNMENT.ilog2().into();
        let alignment =
            if as_power { 1 << self.number_in(cursor, powers, "a power of two")? } else { self.alignment(cursor)? };
        let (value, most) = (self.optional_number(cursor)?, self.optional_number(cursor)?);
        let padding = self.sections.padding_to(alignment);
        if most.is_some_and(|most| most > 0 && padding > most as u64) {
            return Ok(());
        }
        if value.is_none() && self.sections.current().is_code() {
            self.sections.fill(&[0], padding % 4, cursor.whole)?;
            return self.sections.fill(&NOP, padding / 4, cursor.whole);
        }
        if !padding.is_multiple_of(size as u64) {
            return Err(Error::new(
                cursor.whole,
                format!("{padding} bytes cannot be filled with values of {size} bytes"),
            ));
        }
        self.sections.fill(&value.unwrap_or(0).to_le_bytes()[..size], padding / size as u64, cursor.whole)
    }
}
