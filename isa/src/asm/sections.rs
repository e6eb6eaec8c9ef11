//! Sections, and the directives that choose the current one.

use std::collections::HashMap;

use object::elf;

use super::cursor::Cursor;
use super::source::Position;
use super::symbols::Definition;
use super::{Assembler, Error, Result};
use crate::object::MAX_IMAGE_SIZE;
use crate::object::module::Section;
use crate::object::write::MAX_SECTIONS;

/// A section's name, its COMDAT group and its `unique` number.
type Key = (String, Option<usize>, Option<i64>);

/// The letters of `.section`, and the words that may stand for them after `#`.
pub(crate) const FLAGS: [(char, &str, elf::SectionFlags); 8] = [
    ('a', "alloc", elf::SHF_ALLOC),
    ('w', "write", elf::SHF_WRITE),
    ('x', "execinstr", elf::SHF_EXECINSTR),
    ('M', "merge", elf::SHF_MERGE),
    ('S', "strings", elf::SHF_STRINGS),
    ('T', "tls", elf::SHF_TLS),
    ('e', "exclude", elf::SHF_EXCLUDE),
    ('R', "retain", elf::SHF_GNU_RETAIN),
];

pub(crate) const KINDS: [(&str, elf::SectionType); 5] = [
    ("progbits", elf::SHT_PROGBITS),
    ("nobits", elf::SHT_NOBITS),
    ("note", elf::SHT_NOTE),
    ("init_array", elf::SHT_INIT_ARRAY),
    ("fini_array", elf::SHT_FINI_ARRAY),
];

pub(super) struct Sections {
    /// A section's `group` is a [`crate::expr::SymbolId`] until the file ends.
    pub all: Vec<Section>,
    pub current: usize,
    previous: usize,
    saved: Vec<(usize, usize)>,
    by_key: HashMap<Key, usize>,
    stored_bytes: u64,
    max_bytes: u64,
}

/// A section with the type and flags that its name implies.
fn by_convention(name: &str) -> Section {
    let is = |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let variables = elf::SHF_ALLOC | elf::SHF_WRITE;
    let (kind, flags) = match name {
        _ if is(".text") => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
        _ if is(".rodata") => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
        _ if is(".data") => (elf::SHT_PROGBITS, variables),
        _ if is(".bss") => (elf::SHT_NOBITS, variables),
        _ if is(".init_array") => (elf::SHT_INIT_ARRAY, variables),
        _ if is(".fini_array") => (elf::SHT_FINI_ARRAY, variables),
        _ if is(".note") => (elf::SHT_NOTE, elf::SectionFlags::default()),
        _ => (elf::SHT_PROGBITS, elf::SectionFlags::default()),
    };
    Section::new(name, kind, flags, if name == ".text" { 4 } else { 1 })
}

impl Sections {
    pub fn new(max_bytes: u64) -> Self {
        let by_key = HashMap::from([((".text".to_owned(), None, None), 0)]);
        Self {
            all: vec![by_convention(".text")],
            current: 0,
            previous: 0,
            saved: Vec::new(),
            by_key,
            stored_bytes: 0,
            max_bytes,
        }
    }

    pub fn offset(&self) -> u64 {
        self.all[self.current].size()
    }

    pub fn here(&self) -> Definition {
        Definition::Label { section: self.current, offset: self.offset() }
    }

    pub fn current(&mut self) -> &mut Section {
        &mut self.all[self.current]
    }

    /// The section of `wanted`'s name and group, which is added if there is none.
    pub fn find_or_add(&mut self, wanted: Section, unique: Option<i64>, at: Position) -> Result<usize> {
        let key = (wanted.name.clone(), wanted.group, unique);
        if !self.by_key.contains_key(&key) && self.all.len() == MAX_SECTIONS {
            return Err(Error::fatal(at, format!("a file may have at most {MAX_SECTIONS} sections")));
        }
        Ok(*self.by_key.entry(key).or_insert_with(|| {
            self.all.push(wanted);
            self.all.len() - 1
        }))
    }

    pub fn named(&mut self, name: &str, at: Position) -> Result<usize> {
        self.find_or_add(by_convention(name), None, at)
    }

    pub fn switch_to(&mut self, index: usize) {
        (self.previous, self.current) = (self.current, index);
    }

    pub fn switch_back(&mut self) {
        self.switch_to(self.previous);
    }

    pub fn push(&mut self) {
        self.saved.push((self.previous, self.current));
    }

    pub fn pop(&mut self, at: Position) -> Result<()> {
        (self.previous, self.current) =
            self.saved.pop().ok_or_else(|| Error::new(at, "this has no `.pushsection` before it"))?;
        Ok(())
    }

    /// The current section's bytes, for appending `count` more.
    pub fn room_for(&mut self, count: u64, at: Position) -> Result<&mut Vec<u8>> {
        if self.all[self.current].kind == elf::SHT_NOBITS {
            return Err(Error::new(at, format!("section `{}` can hold only zeros", self.all[self.current].name)));
        }
        self.stored_bytes = self.stored_bytes.saturating_add(count);
        if self.stored_bytes > self.max_bytes {
            return Err(Error::fatal(
                at,
                format!("the output is larger than the limit of {} MiB", self.max_bytes >> 20),
            ));
        }
        Ok(&mut self.current().bytes)
    }

    /// Appends `pattern` `count` times.
    pub fn fill(&mut self, pattern: &[u8], count: u64, at: Position) -> Result<()> {
        let size = count.saturating_mul(pattern.len() as u64);
        if self.current().kind == elf::SHT_NOBITS && (size == 0 || pattern.iter().all(|&byte| byte == 0)) {
            let total = self.current().zeros.checked_add(size).filter(|&total| total <= MAX_IMAGE_SIZE);
            let too_large =
                || Error::new(at, format!("the section is larger than the limit of {} MiB", MAX_IMAGE_SIZE >> 20));
            self.current().zeros = total.ok_or_else(too_large)?;
        } else {
            let bytes = self.room_for(size, at)?;
            if count == 1 { bytes.extend_from_slice(pattern) } else { bytes.extend(pattern.repeat(count as usize)) }
        }
        Ok(())
    }

    pub fn append(&mut self, bytes: &[u8], at: Position) -> Result<()> {
        self.fill(bytes, 1, at)
    }

    /// Runs `write` with another section as the current one.
    pub fn within<T>(&mut self, section: usize, write: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.current, section);
        let result = write(self);
        self.current = current;
        result
    }

    /// Raises the current section's alignment, and returns the bytes from its end to the next multiple.
    pub fn padding_to(&mut self, alignment: u64) -> u64 {
        self.current().alignment = self.current().alignment.max(alignment);
        self.offset().next_multiple_of(alignment) - self.offset()
    }
}

impl Assembler<'_> {
    /// `.section NAME[, FLAGS[, @TYPE[, ENTRY SIZE][, GROUP, comdat][, unique, N]]]`
    pub(super) fn section(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let quoted = cursor.rest().starts_with('"');
        let name = if quoted { cursor.raw_string()? } else { cursor.take_while(|byte| !b", \t".contains(&byte)) };
        if name.is_empty() {
            return Err(cursor.error_here("expected the name of a section"));
        }
        let mut section = by_convention(name);
        let described = cursor.eat(',');
        let unique = if described { self.describe_section(&mut section, cursor)? } else { None };
        let flags = section.flags;
        let index = self.sections.find_or_add(section, unique, cursor.whole)?;
        self.sections.switch_to(index);
        if described && self.sections.current().flags != flags {
            return Err(Error::new(cursor.whole, format!("section `{name}` was given other flags before")));
        }
        Ok(())
    }

    fn describe_section(&mut self, section: &mut Section, cursor: &mut Cursor<'_>) -> Result<Option<i64>> {
        let grouped = read_flags(&mut section.flags, cursor)?;
        if !cursor.eat(',') {
            return Ok(None);
        }
        let start = cursor.skip_blanks();
        let kind = cursor.take_while(|byte| !b", \t".contains(&byte)).trim_matches(['@', '%', '"']);
        let known = KINDS.iter().find(|row| row.0 == kind);
        section.kind =
            known.ok_or_else(|| cursor.error_from(start, "expected a type such as `@progbits` or `@nobits`"))?.1;
        if section.flags.contains(elf::SHF_MERGE) {
            cursor.expect(',')?;
            section.entry_size = self.number_in(cursor, 0..=i64::MAX, "an entry size")? as u64;
        }
        if grouped {
            cursor.expect(',')?;
            section.group = Some(self.symbols.intern(cursor.name()?) as usize);
        }
        while cursor.eat(',') {
            let start = cursor.skip_blanks();
            match cursor.word() {
                "comdat" if grouped => {}
                "unique" => return cursor.expect(',').and_then(|()| self.number(cursor)).map(Some),
                _ => return Err(cursor.error_from(start, "expected `comdat` or `unique`")),
            }
        }
        Ok(None)
    }
}

/// Reads `"awx"` or `#alloc,#write`, and says whether the section is in a group.
fn read_flags(flags: &mut elf::SectionFlags, cursor: &mut Cursor<'_>) -> Result<bool> {
    let start = cursor.skip_blanks();
    if !cursor.rest().starts_with('#') {
        let letters = cursor.raw_string()?;
        for letter in letters.chars().filter(|&letter| letter != 'G') {
            let known = FLAGS.iter().find(|row| row.0 == letter);
            *flags |= known.ok_or_else(|| cursor.error_from(start, format!("`{letter}` is not a section flag")))?.2;
        }
        return Ok(letters.contains('G'));
    }
    while cursor.eat('#') {
        let word = cursor.word();
        let known = FLAGS.iter().find(|row| row.1 == word);
        *flags |= known.ok_or_else(|| cursor.error_from(start, format!("`#{word}` is not a section flag")))?.2;
        cursor.eat(',');
    }
    Ok(false)
}
