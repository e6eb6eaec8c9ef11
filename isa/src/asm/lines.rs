//! `.file` and `.loc`, which become a DWARF 5 line table.

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::fixups::{Field, Fixup, leb128};
use super::source::Position;
use super::symbols::{Definition, Expr};
use super::{Assembler, Result};
use crate::object::relocation::RelocationKind;

const MAX_FILE_NUMBER: i64 = 0xffff;

const COPY: u8 = 1;
const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const NEGATE_STATEMENT: u8 = 6;
const SET_PROLOGUE_END: u8 = 10;
const SET_ADDRESS: [u8; 3] = [0, 9, 2];
const END_SEQUENCE: [u8; 3] = [0, 1, 1];

/// Version 5, with 8-byte addresses and no segments.
const FORMAT: [u8; 4] = [5, 0, 8, 0];
/// Instruction size, operations in each, rows are statements, line base and range, and each standard opcode's operands.
const PARAMETERS: [u8; 18] = [1, 1, 1, -5i8 as u8, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
/// A directory is a path, as a string.
const DIRECTORY_FORMAT: [u8; 3] = [1, 1, 0x08];
/// A file is a path, as a string, and a directory's number.
const FILE_FORMAT: [u8; 5] = [2, 1, 0x08, 2, 0x0f];

#[derive(Clone, Copy)]
struct Row {
    offset: u64,
    file: i64,
    line: i64,
    column: i64,
    is_statement: bool,
    ends_prologue: bool,
}

const FIRST_ROW: Row = Row { offset: 0, file: 1, line: 1, column: 0, is_statement: true, ends_prologue: false };

#[derive(Default)]
pub(super) struct LineTable {
    /// Each one's directory and name.
    files: BTreeMap<i64, (Vec<u8>, Vec<u8>)>,
    /// By section.
    rows: BTreeMap<usize, Vec<Row>>,
    /// `is_stmt` holds until the next `.loc` that gives it.
    outside_statement: bool,
}

impl LineTable {
    fn header(&self) -> Vec<u8> {
        // DWARF 4 has no file 0, and numbers may be skipped.
        let count = self.files.keys().next_back().map_or(0, |last| last + 1);
        let unnamed = (Vec::new(), b"?".to_vec());
        let file = |number| self.files.get(&number).or(self.files.get(&1).filter(|_| number == 0)).unwrap_or(&unnamed);
        let mut header = [&PARAMETERS[..], &DIRECTORY_FORMAT, &leb128(count, false, 1)].concat();
        (0..count).for_each(|number| header.extend(file(number).0.iter().chain(&[0])));
        header.extend([&FILE_FORMAT[..], &leb128(count, false, 1)].concat());
        (0..count).for_each(|number| header.extend([&file(number).1[..], &[0], &leb128(number, false, 1)].concat()));
        header
    }
}

fn encode_sequence(rows: &[Row], end: u64, out: &mut Vec<u8>) {
    let mut last = FIRST_ROW;
    for row in rows {
        for (opcode, operand, unchanged) in [
            (ADVANCE_PC, (row.offset - last.offset) as i64, 0),
            (ADVANCE_LINE, row.line - last.line, 0),
            (SET_FILE, row.file, last.file),
            (SET_COLUMN, row.column, last.column),
        ] {
            if operand != unchanged {
                out.push(opcode);
                out.extend(leb128(operand, opcode == ADVANCE_LINE, 1));
            }
        }
        out.extend((row.is_statement != last.is_statement).then_some(NEGATE_STATEMENT));
        out.extend(row.ends_prologue.then_some(SET_PROLOGUE_END));
        out.push(COPY);
        last = *row;
    }
    out.extend([&[ADVANCE_PC][..], &leb128((end - last.offset) as i64, false, 1), &END_SEQUENCE].concat());
}

impl Assembler<'_> {
    /// `.file "NAME"`, or `.file NUMBER ["DIRECTORY"] "NAME"` with a checksum or source text that is not kept.
    pub(super) fn declare_file(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        if cursor.rest().starts_with('"') {
            return cursor.string().map(drop);
        }
        let number = self.number_in(cursor, 0..=MAX_FILE_NUMBER, "a file number")?;
        let first = cursor.string()?;
        let file = if cursor.rest().starts_with('"') { (first, cursor.string()?) } else { (Vec::new(), first) };
        self.lines.files.insert(number, file);
        cursor.take_rest();
        Ok(())
    }

    /// `.loc FILE LINE [COLUMN] [OPTION]...`
    pub(super) fn declare_line(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let file = self.number(cursor)?;
        if !self.lines.files.contains_key(&file) {
            return Err(cursor.error_from(start, format!("no `.file` has declared file {file}")));
        }
        let [line, column] = [(); 2].map(|()| match cursor.rest().starts_with(|first: char| first.is_ascii_digit()) {
            true => self.number_in(cursor, 0..=u32::MAX.into(), "a line or column"),
            false => Ok(0),
        });
        let mut row = Row { offset: self.sections.offset(), file, line: line?, column: column?, ..FIRST_ROW };
        while !cursor.is_done() {
            let start = cursor.at;
            match cursor.word() {
                "prologue_end" => row.ends_prologue = true,
                "basic_block" | "epilogue_begin" => {}
                "is_stmt" => self.lines.outside_statement = self.number_in(cursor, 0..=1, "a flag")? == 0,
                "isa" | "discriminator" => _ = self.number(cursor)?,
                _ => return Err(cursor.error_from(start, "unknown option of `.loc`")),
            }
        }
        row.is_statement = !self.lines.outside_statement;
        self.lines.rows.entry(self.sections.current).or_default().push(row);
        Ok(())
    }

    pub(super) fn write_line_table(&mut self) -> Result<()> {
        if self.lines.files.is_empty() {
            return Ok(());
        }
        let (at, header) = (Position::default(), self.lines.header());
        let section = self.sections.named(".debug_line", at)?;
        let mut table = [&[0; 4], &FORMAT, &(header.len() as u32).to_le_bytes(), &header[..]].concat();
        for (&code, rows) in &self.lines.rows {
            table.extend(SET_ADDRESS);
            let start = self.symbols.add_nameless(String::new(), Definition::Label { section: code, offset: 0 });
            let (offset, value) = (self.sections.all[section].size() + table.len() as u64, Expr::address(start, 0, at));
            self.fixups.push(Fixup { section, offset, field: Field::Relocation(RelocationKind::Abs64), value, at });
            table.extend([0; 8]);
            encode_sequence(rows, self.sections.all[code].size(), &mut table);
        }
        let length = table.len() as u32 - 4;
        table[..4].copy_from_slice(&length.to_le_bytes());
        self.sections.within(section, |sections| sections.append(&table, at))
    }
}
