//! Turns DWARF's types into the debugger's.

use std::collections::HashMap;
use std::rc::Rc;

use addr2line::gimli;
use wavetank_emu::stepping::Scalar;

use super::dwarf::{Dwarf, Entry};
use crate::value::{Member, Pointee, Record, Type, Window};

const MAX_DEPTH: usize = 64;

pub(super) struct Types<'a> {
    pub dwarf: &'a Dwarf,
    pub known: &'a mut HashMap<usize, Type>,
}

/// By DWARF's address spaces for AMDGPU.
pub(super) fn window(space: u64) -> Window {
    match space {
        3 => Window::Lds,
        5 => Window::Private,
        _ => Window::Flat,
    }
}

impl Types<'_> {
    pub fn get(&mut self, index: Option<usize>, depth: usize) -> Type {
        let Some(index) = index.filter(|_| depth < MAX_DEPTH) else { return Type::Void };
        if let Some(ty) = self.known.get(&index) {
            return ty.clone();
        }
        // A type that holds itself, as only a damaged file has, finds this.
        self.known.insert(index, Type::Void);
        let ty = self.make(&self.dwarf.entries[index], depth + 1);
        self.known.insert(index, ty.clone());
        ty
    }

    fn make(&mut self, entry: &Entry, depth: usize) -> Type {
        let bytes = entry.number(gimli::DW_AT_byte_size).unwrap_or(0);
        let children = entry.children.iter().map(|&child| &self.dwarf.entries[child]);
        match entry.tag() {
            gimli::DW_TAG_base_type => base(entry, bytes),
            gimli::DW_TAG_enumeration_type if entry.ty.is_none() => Type::raw(8 * bytes.min(8)),
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                let window = window(entry.number(gimli::DW_AT_address_class).unwrap_or(0));
                entry
                    .ty
                    .map_or(Type::Void.pointer(window), |to| Type::Pointer(Pointee::Entry(to, self.name(to)), window))
            }
            gimli::DW_TAG_array_type => {
                let count = |range: &Entry| {
                    let last = range.number(gimli::DW_AT_upper_bound);
                    range.number(gimli::DW_AT_count).or(last.map(|last| last.wrapping_add(1))).unwrap_or(0)
                };
                let element = self.get(entry.ty, depth);
                children
                    .take(MAX_DEPTH)
                    .rev()
                    .fold(element, |element, range| Type::Array(Rc::new(element), count(range)))
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let fields =
                    children.filter(|child| matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance));
                let members = fields.filter_map(|field| self.member(field, depth)).collect();
                Type::Record(Rc::new(Record { name: entry.name.as_deref().unwrap_or("struct").into(), bytes, members }))
            }
            _ => self.get(entry.ty, depth),
        }
    }

    /// None for a static one.
    fn member(&mut self, field: &Entry, depth: usize) -> Option<Member> {
        let bytes = field.number(gimli::DW_AT_data_member_location);
        let bit = field.number(gimli::DW_AT_data_bit_offset).or(bytes.map(|bytes| bytes.wrapping_mul(8)))?;
        let ty = match (self.get(field.ty, depth), field.number(gimli::DW_AT_bit_size)) {
            (Type::Scalar(Scalar::Signed(_)), Some(bits @ 1..=64)) => Type::Scalar(Scalar::Signed(bits as u32)),
            (_, Some(bits @ 1..=64)) => Type::Scalar(Scalar::Unsigned(bits as u32)),
            (ty, _) => ty,
        };
        Some(Member { name: field.name.as_deref().unwrap_or_default().into(), bit, ty })
    }

    fn name(&self, index: usize) -> Rc<str> {
        let inner = |entry: &&Entry| entry.ty.map(|ty| &self.dwarf.entries[ty]);
        let mut stars = String::new();
        for entry in std::iter::successors(Some(&self.dwarf.entries[index]), inner).take(MAX_DEPTH) {
            if let Some(name) = &entry.name {
                return format!("{name}{stars}").into();
            }
            stars.extend((entry.tag() == gimli::DW_TAG_pointer_type).then_some(" *"));
        }
        format!("void{stars}").into()
    }
}

fn base(entry: &Entry, bytes: u64) -> Type {
    let encoding = gimli::DwAte(entry.number(gimli::DW_AT_encoding).unwrap_or(0) as u8);
    Type::Scalar(match (encoding, bytes) {
        (gimli::DW_ATE_float, 2) if entry.name.as_ref().is_some_and(|name| name.contains("bf")) => Scalar::BF16,
        (gimli::DW_ATE_float, 2) => Scalar::F16,
        (gimli::DW_ATE_float, 4) => Scalar::F32,
        (gimli::DW_ATE_float, 8) => Scalar::F64,
        (gimli::DW_ATE_signed | gimli::DW_ATE_signed_char, 1..=8) => Scalar::Signed(8 * bytes as u32),
        (_, 1..=8) => Scalar::Unsigned(8 * bytes as u32),
        _ => return Type::raw(bytes.saturating_mul(8)),
    })
}
