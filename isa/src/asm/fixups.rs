//! The end of a file: values that were waiting are stored, or become relocations, and symbols go in the table.

use std::collections::HashMap;

use object::elf;

use super::source::Position;
use super::symbols::{Definition, Expr, Table, undefined};
use super::{Error, Result};
use crate::expr::{Address, SymbolId, Term};
use crate::object::module::{Place, Section, Symbol};
use crate::object::relocation::{Relocation, RelocationKind};

/// The bytes that a LEB128 number is padded to when its value comes later: enough for any.
const DEFERRED_LEB_SIZE: usize = 10;

/// Where a value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// Of this many bytes.
    Data(usize),
    /// An instruction's literal, of this many bytes. As in llvm-mc, a bare label here counts from the literal.
    Literal(usize),
    Branch,
    Leb128 {
        signed: bool,
    },
    /// Of `.reloc`, or a descriptor's entry point.
    Relocation(RelocationKind),
}

impl Field {
    /// The field's bytes for a number. A `deferred` one has the size that was kept for it.
    pub fn encode(self, value: i64, deferred: bool, at: Position) -> Result<Vec<u8>> {
        let size = match self {
            Self::Data(size) | Self::Literal(size) => size,
            Self::Branch => 2,
            Self::Relocation(kind) => kind.size(),
            Self::Leb128 { signed } => return Ok(leb128(value, signed, if deferred { DEFERRED_LEB_SIZE } else { 1 })),
        };
        if size < 8 && !(-1 << (8 * size - 1)..1 << (8 * size)).contains(&value) {
            return Err(Error::new(at, format!("{value} does not fit in {} bits", 8 * size)));
        }
        Ok(value.to_le_bytes()[..size].to_vec())
    }

    /// The relocation for an address with no specifier.
    fn relocation(self, from_here: bool) -> Option<RelocationKind> {
        Some(match (self, from_here) {
            (Self::Data(4), false) => RelocationKind::Abs32,
            (Self::Data(8), false) => RelocationKind::Abs64,
            (Self::Data(4), true) | (Self::Literal(4), _) => RelocationKind::Rel32,
            (Self::Data(8), true) | (Self::Literal(8), _) => RelocationKind::Rel64,
            (Self::Branch, false) => RelocationKind::Rel16,
            (Self::Relocation(kind), false) => kind,
            _ => return None,
        })
    }
}

/// In at least `least` bytes.
pub(super) fn leb128(value: i64, signed: bool, least: usize) -> Vec<u8> {
    let value = if signed { i128::from(value) } else { i128::from(value as u64) };
    let bits = u32::from(signed) + 128 - if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    let count = (bits.div_ceil(7) as usize).max(least);
    (0..count).map(|index| (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < count) << 7).collect()
}

pub(super) struct Fixup {
    pub section: usize,
    pub offset: u64,
    pub field: Field,
    pub value: Expr,
    pub at: Position,
}

/// Builds the object's symbols and relocations.
pub(super) struct Finisher<'a> {
    table: &'a Table,
    sections: &'a mut [Section],
    /// Whether no other object can supply a symbol, unless `.globl` promises it at load time.
    linking: bool,
    pub symbols: Vec<Symbol>,
    by_id: HashMap<SymbolId, usize>,
    by_section: HashMap<usize, usize>,
}

impl<'a> Finisher<'a> {
    pub fn new(table: &'a Table, sections: &'a mut [Section], linking: bool) -> Self {
        Self { table, sections, linking, symbols: Vec::new(), by_id: HashMap::new(), by_section: HashMap::new() }
    }

    /// Lists the symbols that were defined or declared, and those that name groups.
    pub fn list_symbols(&mut self, errors: &mut Vec<Error>) {
        for id in self.table.ids() {
            let entry = self.table.get(id);
            if !entry.is_temporary() && (entry.is_defined() || entry.binding.is_some()) {
                errors.extend(self.symbol(id).err());
            }
        }
        for index in 0..self.sections.len() {
            self.sections[index].group = self.sections[index].group.and_then(|id| self.symbol(id as SymbolId).ok());
        }
    }

    fn symbol(&mut self, id: SymbolId) -> Result<usize> {
        if let Some(&index) = self.by_id.get(&id) {
            return Ok(index);
        }
        let entry = self.table.get(id);
        let (mut original, mut addend) = (entry, 0);
        if let Definition::Value(Term::Address(Address { symbol, minus: None, specifier: None, addend: offset })) =
            entry.definition
        {
            (original, addend) = (self.table.get(symbol), offset);
        }
        let (place, address) = match original.definition {
            Definition::Label { section, offset } => (Place::Section(section), offset.wrapping_add_signed(addend)),
            Definition::Value(Term::Int(value)) => (Place::Absolute, value as u64),
            Definition::Lds { alignment } => (Place::Lds, alignment),
            _ => (Place::Undefined, 0),
        };
        let shared = matches!(place, Place::Undefined | Place::Lds);
        let size = entry.size.as_ref().or(original.size.as_ref()).map_or(Ok(0), |size| self.table.number(size));
        self.by_id.insert(id, self.symbols.len());
        self.symbols.push(Symbol {
            name: entry.name.to_string(),
            address,
            size: *size.as_ref().unwrap_or(&0) as u64,
            place,
            kind: if entry.kind == elf::STT_NOTYPE { original.kind } else { entry.kind },
            binding: entry.binding.unwrap_or(if shared { elf::STB_GLOBAL } else { elf::STB_LOCAL }),
            visibility: entry.visibility,
        });
        size.map(|_| self.symbols.len() - 1)
    }

    fn section_symbol(&mut self, section: usize) -> usize {
        *self.by_section.entry(section).or_insert_with(|| {
            self.symbols.push(Symbol { place: Place::Section(section), kind: elf::STT_SECTION, ..Symbol::default() });
            self.symbols.len() - 1
        })
    }

    pub fn resolve(&mut self, fixup: &Fixup) -> Result<()> {
        let term = match &fixup.value {
            Expr::Known(value) => Term::Int(*value),
            Expr::Later(deferred) => self.table.evaluate(deferred)?,
        };
        match (term, fixup.field) {
            (Term::Address(address), _) => self.resolve_address(fixup, address),
            (Term::Int(addend), Field::Relocation(kind)) => self.relocate(fixup, kind, None, addend),
            (Term::Int(value), field) => self.store(fixup, &field.encode(value, true, fixup.at)?),
            (Term::Unknown, _) => Err(Error::new(fixup.at, "this has no value")),
        }
    }

    fn store(&mut self, fixup: &Fixup, bytes: &[u8]) -> Result<()> {
        self.sections[fixup.section].bytes[fixup.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn resolve_address(&mut self, fixup: &Fixup, address: Address) -> Result<()> {
        let (kind, addend) = self.choose_relocation(fixup, address)?;
        let (entry, place) = (self.table.get(address.symbol), self.table.place(address.symbol));
        let local = entry.binding.is_none_or(|binding| binding == elf::STB_LOCAL);
        let plain = address.specifier.is_none() && !matches!(fixup.field, Field::Relocation(_));
        match place {
            Some((section, _))
                if self.linking && self.sections[fixup.section].is_loaded() && !self.sections[section].is_memory() =>
            {
                let (name, home) = (&entry.name, &self.sections[section].name);
                let message = format!("`{name}` has no address, since section `{home}` is not loaded");
                Err(Error { fix: Some(format!(".section {home},\"a\",@progbits")), ..Error::new(fixup.at, message) })
            }
            Some((section, offset)) if section == fixup.section && plain && kind.is_pc_relative() => {
                let mut bytes = vec![0; kind.size()];
                let distance = offset.wrapping_sub(fixup.offset).wrapping_add_signed(addend);
                kind.store(distance, &mut bytes).ok_or_else(|| out_of_reach(fixup, distance as i64))?;
                self.store(fixup, &bytes)
            }
            Some((section, offset)) if local && kind.without_got().is_none() => {
                let symbol = self.section_symbol(section);
                self.relocate(fixup, kind, Some(symbol), addend.wrapping_add_unsigned(offset))
            }
            _ => {
                let at_load_time = !local && (!kind.is_pc_relative() || kind.without_got().is_some());
                let may_be_missing = at_load_time || !self.linking || entry.binding == Some(elf::STB_WEAK);
                if !entry.is_defined() && (entry.is_temporary() || !may_be_missing) {
                    return Err(undefined(fixup.at, entry));
                }
                let symbol = self.symbol(address.symbol)?;
                self.relocate(fixup, kind, Some(symbol), addend)
            }
        }
    }

    /// A label that is subtracted must be in the field's own section, and makes the relocation count from the field.
    fn choose_relocation(&self, fixup: &Fixup, address: Address) -> Result<(RelocationKind, i64)> {
        let impossible = |why: &str| {
            let mut entries = [address.symbol].into_iter().chain(address.minus).map(|id| self.table.get(id));
            entries
                .find(|entry| !entry.is_defined())
                .map_or_else(|| Error::new(fixup.at, why), |entry| undefined(fixup.at, entry))
        };
        let mut addend = address.addend;
        if let Some(minus) = address.minus {
            let place = self.table.place(minus).filter(|place| place.0 == fixup.section && address.specifier.is_none());
            let (_, offset) = place.ok_or_else(|| impossible("the distance between two sections is not known here"))?;
            addend = addend.wrapping_add(fixup.offset as i64 - offset as i64);
        }
        let kind = match (address.specifier, fixup.field) {
            (Some(kind), Field::Data(size) | Field::Literal(size)) => Some(kind).filter(|kind| kind.size() <= size),
            (Some(_), _) => None,
            (None, field) => field.relocation(address.minus.is_some()),
        };
        Ok((kind.ok_or_else(|| impossible("this field cannot hold such an address"))?, addend))
    }

    fn relocate(&mut self, fixup: &Fixup, kind: RelocationKind, symbol: Option<usize>, addend: i64) -> Result<()> {
        let section = &mut self.sections[fixup.section];
        if fixup.offset.saturating_add(kind.size() as u64) > section.bytes.len() as u64 {
            return Err(Error::new(fixup.at, "this relocation is outside its section"));
        }
        section.relocations.push(Relocation { offset: fixup.offset, kind, symbol, addend });
        Ok(())
    }
}

fn out_of_reach(fixup: &Fixup, distance: i64) -> Error {
    let reach = match fixup.field {
        Field::Branch if distance % 4 != 0 => "a branch goes a whole number of dwords",
        Field::Branch => "a branch reaches 128 KiB each way",
        _ => "the field has 32 bits",
    };
    Error::new(fixup.at, format!("this is {distance} bytes away, but {reach}"))
}
