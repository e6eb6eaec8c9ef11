//! Symbols and their values, and expressions that must wait for them.
//!
//! `.set` may give a name one value after another. An expression that waits remembers what each of its names meant
//! when it was read, so a later `.set` does not change it.

use std::collections::HashMap;

use object::elf;

use super::cursor::Cursor;
use super::source::Position;
use super::{Error, Result};
use crate::expr::{Address, Name, Reader, SymbolId, Symbols, Term};
use crate::{Reg, RegFile, Target};

/// The first two symbols of every table.
const NEXT_FREE: [(RegFile, &str); 2] =
    [(RegFile::Vgpr, ".amdgcn.next_free_vgpr"), (RegFile::Sgpr, ".amdgcn.next_free_sgpr")];

/// An expression to be read again when more symbols have values.
#[derive(Clone, Debug)]
pub(super) struct Deferred {
    pub at: Position,
    text: Box<str>,
    /// For each name in the text, in order: its value if that was a number, or else its symbol.
    names: Box<[Term]>,
}

#[derive(Clone, Debug)]
pub(super) enum Expr {
    Known(i64),
    Later(Deferred),
}

#[derive(Clone, Debug, Default)]
pub(super) enum Definition {
    #[default]
    Undefined,
    Label {
        section: usize,
        offset: u64,
    },
    Value(Term),
    Later(Deferred),
    Lds {
        alignment: u64,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    /// Empty for `.`.
    pub name: Box<str>,
    pub definition: Definition,
    pub kind: elf::SymbolType,
    pub binding: Option<elf::SymbolBind>,
    pub visibility: elf::SymbolVisibility,
    pub size: Option<Expr>,
    /// Whether no name leads here any more, or ever did.
    pub nameless: bool,
    /// Whether a waiting expression refers to it.
    awaited: bool,
    /// Whether its value is being worked out.
    in_progress: bool,
}

impl Entry {
    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::Undefined)
    }

    /// Whether it is left out of the object's symbol table.
    pub fn is_temporary(&self) -> bool {
        self.nameless || (self.name.starts_with(".L") || self.name.starts_with(".amdgcn.")) && self.binding.is_none()
    }
}

/// The last definition of a label such as `1:`, and the next one if `1f` has asked for it.
#[derive(Default)]
struct NumericLabel {
    last: Option<SymbolId>,
    next: Option<SymbolId>,
}

pub(super) struct Table {
    target: Target,
    entries: Vec<Entry>,
    by_name: HashMap<Box<str>, SymbolId>,
    numeric: HashMap<u64, NumericLabel>,
    /// Whether the file has ended, so that a symbol with no definition is another object's.
    closed: bool,
    /// Bytes of expressions that were read again to no avail since this was last taken.
    pub wasted_work: usize,
    /// Whether an instruction has looked a name up since this was last cleared.
    pub consulted: bool,
}

impl Table {
    /// With the symbols that llvm-mc defines, and the user's.
    pub fn predefined(target: Target, given: &[(String, i64)]) -> Self {
        let (entries, by_name, numeric) = Default::default();
        let mut table = Self { target, entries, by_name, numeric, closed: false, wasted_work: 0, consulted: false };
        let [major, minor, stepping] = isa_version(target);
        let own = [
            (NEXT_FREE[0].1, 0),
            (NEXT_FREE[1].1, 0),
            (".amdgcn.gfx_generation_number", major),
            (".amdgcn.gfx_generation_minor", minor),
            (".amdgcn.gfx_generation_stepping", stepping),
        ];
        for (name, value) in own.into_iter().chain(given.iter().map(|(name, value)| (&**name, *value))) {
            let id = table.intern(name);
            table.get_mut(id).definition = Definition::Value(Term::Int(value));
        }
        table
    }

    /// Raises `.amdgcn.next_free_vgpr` or `.amdgcn.next_free_sgpr` past a register that an instruction names.
    pub fn note_register(&mut self, register: Reg) {
        let Some(kind) = NEXT_FREE.iter().position(|row| row.0 == register.file()) else { return };
        if let Definition::Value(Term::Int(next)) = &mut self.entries[kind].definition {
            *next = (*next).max((register.index() + register.dwords()).into());
        }
    }

    /// A symbol whose value is a number.
    pub fn constant(&self, name: &str) -> Option<(SymbolId, i64)> {
        let id = *self.by_name.get(name)?;
        if let Term::Int(value) = self.term(id) { Some((id, value)) } else { None }
    }

    pub fn ids(&self) -> std::ops::Range<SymbolId> {
        0..self.entries.len() as SymbolId
    }

    pub fn get(&self, id: SymbolId) -> &Entry {
        &self.entries[id as usize]
    }

    pub fn get_mut(&mut self, id: SymbolId) -> &mut Entry {
        &mut self.entries[id as usize]
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.by_name.get(name).map(|&id| self.get(id))
    }

    pub fn intern(&mut self, name: &str) -> SymbolId {
        self.by_name.get(name).copied().unwrap_or_else(|| self.bind(Entry { name: name.into(), ..Entry::default() }))
    }

    fn bind(&mut self, entry: Entry) -> SymbolId {
        let id = self.ids().end;
        self.by_name.insert(entry.name.clone(), id);
        self.entries.push(entry);
        id
    }

    pub fn add_nameless(&mut self, shown_as: String, definition: Definition) -> SymbolId {
        self.entries.push(Entry { name: shown_as.into(), definition, nameless: true, ..Entry::default() });
        self.ids().end - 1
    }

    /// Gives a symbol its first and only definition.
    pub fn define(&mut self, name: &str, definition: Definition, at: Position) -> Result<SymbolId> {
        let id = self.intern(name);
        if self.get(id).is_defined() {
            return Err(Error::new(at, format!("symbol `{name}` is already defined")));
        }
        self.get_mut(id).definition = definition;
        Ok(id)
    }

    /// Lets a section's name stand for its start, unless a symbol has taken that name.
    pub fn define_section(&mut self, name: &str, section: usize) {
        let entry = self.by_name.get(name).map(|&id| &mut self.entries[id as usize]);
        if let Some(entry) = entry.filter(|entry| !entry.is_defined() && entry.binding.is_none()) {
            (entry.definition, entry.nameless) = (Definition::Label { section, offset: 0 }, true);
        }
    }

    pub fn define_numeric(&mut self, number: u64, definition: Definition) {
        let id = self.id_of(Name::Forward(number), &Definition::Undefined);
        self.get_mut(id).definition = definition;
        self.numeric.insert(number, NumericLabel { last: Some(id), next: None });
    }

    pub fn assign(&mut self, name: &str, value: Expr, at: Position) -> Result<()> {
        let definition = match value {
            Expr::Known(value) => Definition::Value(Term::Int(value)),
            Expr::Later(deferred) => Definition::Later(deferred),
        };
        let id = self.intern(name);
        let entry = self.get_mut(id);
        match entry.definition {
            Definition::Label { .. } | Definition::Lds { .. } => {
                return Err(Error::new(at, format!("`{name}` is a label, so it cannot be given a value")));
            }
            Definition::Value(_) | Definition::Later(_) if entry.awaited => {
                let successor = Entry { definition, awaited: false, ..entry.clone() };
                entry.nameless = true;
                self.bind(successor);
            }
            _ => entry.definition = definition,
        }
        Ok(())
    }

    fn id_of(&mut self, name: Name<'_>, here: &Definition) -> SymbolId {
        let known = |number| self.numeric.get(&number);
        match name {
            Name::Symbol(name) => self.intern(name),
            Name::Here => self.add_nameless(".".to_owned(), here.clone()),
            Name::Backward(number) => match known(number).and_then(|label| label.last) {
                Some(id) => id,
                None => self.add_nameless(format!("{number}b"), Definition::Undefined),
            },
            Name::Forward(number) => known(number).and_then(|label| label.next).unwrap_or_else(|| {
                let id = self.add_nameless(format!("{number}f"), Definition::Undefined);
                *self.numeric.entry(number).or_default().next.insert(id)
            }),
        }
    }

    fn term(&self, id: SymbolId) -> Term {
        match self.get(id).definition {
            Definition::Value(term) => term,
            Definition::Undefined if !self.closed => Term::Unknown,
            Definition::Later(_) => Term::Unknown,
            _ => Term::Address(Address::of(id)),
        }
    }

    /// A label's section and offset.
    pub fn place(&self, id: SymbolId) -> Option<(usize, u64)> {
        match self.get(id).definition {
            Definition::Label { section, offset } => Some((section, offset)),
            _ => None,
        }
    }

    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        let (from, to) = (self.place(from)?, self.place(to)?);
        (from.0 == to.0).then(|| to.1 as i64 - from.1 as i64)
    }

    /// Reads an expression at `here`. With `urgent`, symbols that were waiting are worked out if they now can be.
    pub fn read(&mut self, cursor: &mut Cursor<'_>, here: Definition, urgent: bool) -> Result<(Term, Expr)> {
        let (start, target) = (cursor.skip_blanks(), self.target);
        let mut scope = Recorder { table: self, here, urgent, names: Vec::new() };
        let mut reader = Reader::new(cursor.text, start, target, &mut scope);
        let term = reader.expression().map_err(|error| cursor.error(error.span.clone(), error))?;
        cursor.at = reader.end();
        if let Term::Int(value) = term {
            return Ok((term, Expr::Known(value)));
        }
        let deferred =
            Deferred { at: cursor.since(start), text: cursor.text[start..cursor.at].into(), names: scope.names.into() };
        deferred.symbols().for_each(|id| self.get_mut(id).awaited = true);
        Ok((term, Expr::Later(deferred)))
    }

    /// The first symbol in an expression that is not a number yet.
    pub fn culprit(&self, deferred: &Deferred) -> Option<&Entry> {
        let entries = || deferred.symbols().map(|id| self.get(id));
        entries().find(|entry| !entry.is_defined()).or_else(|| entries().next())
    }

    pub fn evaluate(&self, deferred: &Deferred) -> Result<Term> {
        let mut scope = Replay { table: self, names: deferred.names.iter() };
        let term = Reader::new(&deferred.text, 0, self.target, &mut scope).expression();
        term.map_err(|error| match self.culprit(deferred).filter(|entry| !entry.is_defined()) {
            Some(entry) => undefined(deferred.at, entry),
            None => Error::new(deferred.at.part(error.span.clone()), error),
        })
    }

    /// The value of an expression that must be a number once the file has ended.
    pub fn number(&self, expr: &Expr) -> Result<i64> {
        match expr {
            Expr::Known(value) => Ok(*value),
            Expr::Later(deferred) => match self.evaluate(deferred)? {
                Term::Int(value) => Ok(value),
                _ => Err(self.not_a_number(deferred)),
            },
        }
    }

    pub fn not_a_number(&self, deferred: &Deferred) -> Error {
        let problem = match self.culprit(deferred) {
            Some(entry) if !entry.is_defined() && self.closed => return undefined(deferred.at, entry),
            Some(entry) if !entry.is_defined() => format!("`{}` is not defined before this line", entry.name),
            Some(Entry { name, definition: Definition::Later(_), .. }) => format!("`{name}` has no value yet"),
            _ => "this is an address".to_owned(),
        };
        Error::new(deferred.at, format!("expected a number, but {problem}"))
    }

    /// Works out a waiting symbol, after those that it waits for. Chains can be long, so this keeps its own stack.
    fn settle(&mut self, root: SymbolId, errors: &mut Vec<Error>) {
        let mut stack = vec![(root, 0)];
        while let Some(&(id, next)) = stack.last() {
            self.get_mut(id).in_progress = true;
            let Definition::Later(deferred) = &self.get(id).definition else {
                self.get_mut(id).in_progress = false;
                stack.pop();
                continue;
            };
            if let Some(name) = deferred.names.get(next) {
                *stack.last_mut().expect("it was just read") = (id, next + 1);
                stack.extend(symbol_of(name).filter(|&needed| !self.get(needed).in_progress).map(|needed| (needed, 0)));
                continue;
            }
            let value = match self.evaluate(deferred) {
                Ok(term @ (Term::Int(_) | Term::Address(_))) => term,
                _ if !self.closed => {
                    self.wasted_work += deferred.text.len() + stack.iter().map(|&(_, done)| 16 * done).sum::<usize>();
                    return stack.iter().for_each(|&(id, _)| self.get_mut(id).in_progress = false);
                }
                failure => {
                    let circular =
                        || Error::new(deferred.at, format!("`{}` is defined in terms of itself", self.get(id).name));
                    errors.push(failure.err().unwrap_or_else(circular));
                    Term::Int(0)
                }
            };
            self.get_mut(id).definition = Definition::Value(value);
        }
    }

    /// Ends the file, and works out every symbol that was waiting.
    pub fn close(&mut self) -> Vec<Error> {
        self.closed = true;
        let mut errors = Vec::new();
        self.ids().for_each(|id| self.settle(id, &mut errors));
        errors
    }

    fn urgent_term(&mut self, id: SymbolId) -> Term {
        if matches!(self.get(id).definition, Definition::Later(_)) {
            self.settle(id, &mut Vec::new());
        }
        self.term(id)
    }
}

/// The three numbers in a name such as `gfx90a`, `gfx1250` or `gfx10-3-generic`.
fn isa_version(target: Target) -> [i64; 3] {
    let digits = &target.name()["gfx".len()..];
    let parts = match digits.strip_suffix("-generic") {
        Some(numbers) => numbers.split_once('-').map_or([numbers, "0", "0"], |(major, minor)| [major, minor, "0"]),
        None => {
            let (major, rest) = digits.split_at(digits.len() - 2);
            [major, &rest[..1], &rest[1..]]
        }
    };
    [(parts[0], 10), (parts[1], 16), (parts[2], 16)].map(|(part, radix)| i64::from_str_radix(part, radix).unwrap_or(0))
}

pub(super) fn undefined(at: Position, entry: &Entry) -> Error {
    Error::new(at, format!("symbol `{}` is not defined", entry.name))
}

fn symbol_of(name: &Term) -> Option<SymbolId> {
    match name {
        Term::Address(address) => Some(address.symbol),
        _ => None,
    }
}

impl Expr {
    /// `symbol + addend`, for a value that no line spells out.
    pub fn address(symbol: SymbolId, addend: usize, at: Position) -> Self {
        Self::Later(Deferred {
            at,
            text: format!("symbol+{addend}").into(),
            names: [Term::Address(Address::of(symbol))].into(),
        })
    }
}

impl Deferred {
    fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.names.iter().filter_map(symbol_of)
    }
}

/// Notes what each name means, for [`Replay`].
struct Recorder<'a> {
    table: &'a mut Table,
    here: Definition,
    urgent: bool,
    names: Vec<Term>,
}

impl Symbols for Recorder<'_> {
    fn value(&mut self, name: Name<'_>) -> Term {
        let id = self.table.id_of(name, &self.here);
        let term = if self.urgent { self.table.urgent_term(id) } else { self.table.term(id) };
        self.names.push(if let Term::Int(_) = term { term } else { Term::Address(Address::of(id)) });
        term
    }

    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        self.table.distance(from, to)
    }
}

struct Replay<'a> {
    table: &'a Table,
    names: std::slice::Iter<'a, Term>,
}

impl Symbols for Replay<'_> {
    fn value(&mut self, _: Name<'_>) -> Term {
        let name = self.names.next().copied().unwrap_or(Term::Unknown);
        symbol_of(&name).map_or(name, |id| self.table.term(id))
    }

    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        self.table.distance(from, to)
    }
}

/// The symbols that an instruction sees.
pub(super) struct Operands<'a> {
    pub table: &'a mut Table,
    pub here: Definition,
    /// Whether the distance between two labels is a number. If not, it takes a literal, as in llvm-mc.
    pub measures_labels: bool,
}

impl Symbols for Operands<'_> {
    fn value(&mut self, name: Name<'_>) -> Term {
        self.table.consulted = true;
        let id = self.table.id_of(name, &self.here);
        match self.table.urgent_term(id) {
            Term::Address(_) if !self.measures_labels => Term::Unknown,
            term => term,
        }
    }

    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        self.table.distance(from, to)
    }
}
