//! The instruction table, and its index for one target.
//!
//! The table is text, compiled in as it stands. Indexing a target reads only the first three columns, and a row's
//! forms are built when first asked for, so a run pays for the instructions that it meets.

mod flags;
mod layout;
mod row;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub(crate) use flags::{Flag, Flags};
pub(crate) use layout::{Format, Layout, opcodes};
pub(crate) use row::{Row, Spec};

use crate::Target;
use crate::bits::Words;
use crate::form::{self, Form};

const FILES: [&str; 18] = [
    include_str!("../../table/sop1.txt"),
    include_str!("../../table/sop2.txt"),
    include_str!("../../table/sopc.txt"),
    include_str!("../../table/sopk.txt"),
    include_str!("../../table/sopp.txt"),
    include_str!("../../table/smem.txt"),
    include_str!("../../table/vop1.txt"),
    include_str!("../../table/vop2.txt"),
    include_str!("../../table/vopc.txt"),
    include_str!("../../table/vop3.txt"),
    include_str!("../../table/vop3p.txt"),
    include_str!("../../table/vopd.txt"),
    include_str!("../../table/matrix.txt"),
    include_str!("../../table/ds.txt"),
    include_str!("../../table/flat.txt"),
    include_str!("../../table/buffer.txt"),
    include_str!("../../table/image.txt"),
    include_str!("../../table/graphics.txt"),
];
const ALIASES: &str = include_str!("../../table/aliases.txt");

fn lines(file: &'static str) -> impl Iterator<Item = &'static str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn rows() -> impl Iterator<Item = &'static str> {
    FILES.into_iter().flat_map(lines)
}

/// A row that the target's family has.
struct Entry {
    line: &'static str,
    mnemonic: &'static str,
    opcode: u16,
    forms: OnceLock<Box<[Form]>>,
}

pub(crate) struct Table {
    target: Target,
    entries: Vec<Entry>,
    /// The layout of an instruction, by the top nine bits of its first word.
    layouts: [Option<Layout>; 512],
    /// Entries, sorted by format and opcode.
    by_opcode: Vec<(u16, u16)>,
    by_mnemonic: OnceLock<FxHashMap<&'static str, Vec<u16>>>,
}

fn key(format: Format, opcode: u32) -> u16 {
    (format as u16) << 10 | opcode as u16
}

impl Table {
    pub fn of(target: Target) -> &'static Self {
        static TABLES: [OnceLock<Box<Table>>; Target::DIALECTS] = [const { OnceLock::new() }; Target::DIALECTS];
        TABLES[target.dialect()].get_or_init(|| Box::new(Self::new(target)))
    }

    fn new(target: Target) -> Self {
        let (mut entries, mut by_opcode) = (Vec::new(), Vec::new());
        for line in rows() {
            let Some(place) = row::place(line, target.family()) else { continue };
            for (format, opcode) in layout::opcodes(place.encoding, place.opcode, target) {
                by_opcode.push((key(format, opcode.into()), entries.len() as u16));
            }
            entries.push(Entry { line, mnemonic: place.mnemonic, opcode: place.opcode, forms: OnceLock::new() });
        }
        by_opcode.sort_unstable();
        Self { target, entries, layouts: Layout::by_prefix(target), by_opcode, by_mnemonic: OnceLock::new() }
    }

    pub fn rows(&self) -> usize {
        self.entries.len()
    }

    pub fn forms_of(&self, entry: u16) -> &[Form] {
        let entry = &self.entries[usize::from(entry)];
        entry.forms.get_or_init(|| form::build(self.target, &Row::parse(entry.line), entry.mnemonic, entry.opcode))
    }

    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        (0..self.entries.len() as u16).flat_map(|entry| self.forms_of(entry))
    }

    /// The forms of VOPD and VOPD3.
    pub fn halves(&self) -> impl Iterator<Item = &Form> {
        let keys = self
            .by_opcode
            .iter()
            .filter(|(key, _)| [Format::VopdX as u16, Format::Vopd3X as u16].contains(&(key >> 10)));
        keys.flat_map(|&(_, entry)| self.forms_of(entry))
    }

    pub fn layout(&self, words: &Words) -> Option<Layout> {
        self.layouts[(words.0[0] >> 23) as usize]
    }

    /// Of the forms that fit `words`, the one that decides most bits.
    pub fn find(&self, layout: Layout, words: &Words) -> Option<&Form> {
        let key = key(layout.format, words.get(layout.opcode));
        let first = self.by_opcode.partition_point(|&(other, _)| other < key);
        let mut best: Option<&Form> = None;
        for &(_, entry) in self.by_opcode[first..].iter().take_while(|&&(other, _)| other == key) {
            for form in self.forms_of(entry) {
                if best.is_none_or(|best| form.decided_bits > best.decided_bits)
                    && form.format == layout.format
                    && form.pattern.matches(words)
                {
                    best = Some(form);
                }
            }
        }
        best
    }

    /// The forms of a mnemonic or an alias, shortest encoding first.
    pub fn named(&self, mnemonic: &str) -> impl Iterator<Item = &Form> + Clone + use<'_> {
        let entries = self.mnemonics().get(mnemonic).map_or(&[][..], Vec::as_slice);
        entries.iter().flat_map(|&entry| self.forms_of(entry))
    }

    /// Mnemonics and aliases, with their entries.
    pub fn mnemonics(&self) -> &FxHashMap<&'static str, Vec<u16>> {
        self.by_mnemonic.get_or_init(|| {
            let mut names = FxHashMap::<_, Vec<u16>>::default();
            for (index, entry) in self.entries.iter().enumerate() {
                names.entry(entry.mnemonic).or_default().push(index as u16);
            }
            for (alias, mnemonic) in lines(ALIASES).filter_map(|line| row::alias(line, self.target.family())) {
                names.insert(alias, names[mnemonic].clone());
            }
            names
        })
    }
}
