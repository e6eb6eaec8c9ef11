//! The instruction table, and its index for one target.
//!
//! The table is text, compiled in as it stands. Indexing a target reads only the first three columns, and a row's
//! forms are built when first asked for, so a run pays for the instructions that it meets.

mod flags;
mod layout;
pub(crate) mod names;
mod row;

use std::cmp::Reverse;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub(crate) use flags::{Flag, Flags};
pub(crate) use layout::{Format, Layout, opcodes};
pub(crate) use row::{Row, Spec};

use names::Names;

use crate::bits::{Pattern, Words};
use crate::form::{self, Choice, Form, Suffix};
use crate::{Generation, Target};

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

pub(crate) fn rows() -> impl Iterator<Item = &'static str> {
    FILES.into_iter().flat_map(lines)
}

/// A row that the target's family has.
struct Entry {
    line: &'static str,
    mnemonic: &'static str,
    opcode: u16,
    forms: OnceLock<Box<[Form]>>,
}

/// Forms with their patterns, so that a search reads little else.
type Candidates = Box<[(Pattern, &'static Form)]>;

/// The entries of a mnemonic or an alias.
#[derive(Clone, Default)]
struct Named {
    entries: Vec<u16>,
    forms: OnceLock<Box<[Choice]>>,
}

pub(crate) struct Table {
    target: Target,
    entries: Vec<Entry>,
    /// The layout of an instruction, by the top nine bits of its first word.
    layouts: [Option<Layout>; 512],
    /// Entries, sorted by format and opcode.
    by_opcode: Vec<(u16, u16)>,
    /// For each format, the forms of each opcode.
    candidates: [OnceLock<Box<[OnceLock<Candidates>]>>; Format::COUNT],
    by_mnemonic: OnceLock<FxHashMap<&'static str, Named>>,
    pub names: Names,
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
        Self {
            target,
            entries,
            layouts: Layout::by_prefix(target),
            by_opcode,
            candidates: [const { OnceLock::new() }; _],
            by_mnemonic: OnceLock::new(),
            names: Names::new(),
        }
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
    pub fn find(&'static self, layout: Layout, words: &Words) -> Option<&'static Form> {
        let opcodes = self.candidates[layout.format as usize]
            .get_or_init(|| (0..=layout.opcode.max()).map(|_| OnceLock::new()).collect());
        let opcode = words.get(layout.opcode);
        let candidates = opcodes[opcode as usize].get_or_init(|| self.with_opcode(layout.format, opcode));
        candidates.iter().find(|(pattern, _)| pattern.matches(words)).map(|&(_, form)| form)
    }

    fn with_opcode(&'static self, format: Format, opcode: u32) -> Candidates {
        let key = key(format, opcode);
        let first = self.by_opcode.partition_point(|&(other, _)| other < key);
        let entries = self.by_opcode[first..].iter().take_while(|&&(other, _)| other == key);
        let forms = entries.flat_map(|&(_, entry)| self.forms_of(entry)).filter(|form| form.format == format);
        let mut candidates: Candidates = forms.map(|form| (form.pattern, form)).collect();
        candidates.sort_by_key(|(pattern, _)| Reverse(pattern.decided_bits()));
        candidates
    }

    /// The forms of a mnemonic or an alias, shortest encoding first.
    pub fn choices(&'static self, mnemonic: &str) -> &'static [Choice] {
        let Some(named) = self.by_mnemonic().get(mnemonic) else { return &[] };
        let forms = named.entries.iter().flat_map(|&entry| self.forms_of(entry));
        named.forms.get_or_init(|| forms.map(Choice::of).filter(|choice| self.has_alias(mnemonic, choice)).collect())
    }

    /// gfx6 and gfx7 take the later names of `v_add_i32` and its like, but only for the long encoding.
    fn has_alias(&self, name: &str, choice: &Choice) -> bool {
        self.target.generation() > Generation::Gfx7 || !name.ends_with("_co_u32") || choice.suffix == Suffix::E64
    }

    pub fn named(&'static self, mnemonic: &str) -> impl Iterator<Item = &'static Form> + use<> {
        self.choices(mnemonic).iter().map(|choice| choice.form)
    }

    /// With the aliases.
    pub fn mnemonics(&self) -> impl Iterator<Item = &'static str> {
        self.by_mnemonic().keys().copied()
    }

    fn by_mnemonic(&self) -> &FxHashMap<&'static str, Named> {
        self.by_mnemonic.get_or_init(|| {
            let mut names = FxHashMap::<_, Named>::default();
            for (index, entry) in self.entries.iter().enumerate() {
                names.entry(entry.mnemonic).or_default().entries.push(index as u16);
            }
            for (alias, mnemonic) in lines(ALIASES).filter_map(|line| row::alias(line, self.target.family())) {
                names.insert(alias, names[mnemonic].clone());
            }
            names
        })
    }
}
