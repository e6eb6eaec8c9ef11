//! The variables of a frame.

use std::rc::Rc;

use addr2line::gimli;
use wavetank_emu::stepping::{Location, Space};

use super::Symbols;
use super::locate::Locator;
use super::types::Types;
use crate::expr::Context;
use crate::frames::Frame;
use crate::value::{Content, OPTIMIZED_OUT, Pointee, Type, Value};

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: Rc<str>,
    pub is_parameter: bool,
    entry: usize,
}

impl Symbols<'_> {
    /// Those of inner blocks first.
    pub fn variables(&self, frame: &Frame) -> Vec<Variable> {
        let dwarf = &self.dwarf;
        let mut nesting = dwarf.nesting(frame.address).skip_while(|&index| index != frame.scope.id);
        let is_block = |&index: &usize| {
            dwarf.entries[index].tag() == gimli::DW_TAG_lexical_block || dwarf.is_body_of(index, frame.scope.id)
        };
        let scopes: Vec<_> = nesting.next().into_iter().chain(nesting.take_while(is_block)).collect();
        let mut variables = Vec::<Variable>::new();
        // What has been optimised away may be only in the abstract copy of a function.
        let children =
            scopes.iter().rev().flat_map(|&scope| dwarf.with_origins(scope)).flat_map(|entry| &entry.children);
        for variable in children.filter_map(|&child| self.variable(child)) {
            if variables.iter().all(|other| other.name != variable.name) {
                variables.push(variable);
            }
        }
        variables.sort_by_key(|variable| {
            variable.is_parameter.then(|| dwarf.entries[variable.entry].origin.unwrap_or(variable.entry))
        });
        variables
    }

    fn variable(&self, entry: usize) -> Option<Variable> {
        let is_parameter = match self.dwarf.entries[entry].tag() {
            gimli::DW_TAG_formal_parameter => true,
            gimli::DW_TAG_variable => false,
            _ => return None,
        };
        Some(Variable { name: self.dwarf.name(entry)?.clone(), is_parameter, entry })
    }

    pub fn find_variable(&self, frame: &Frame, name: &str) -> Option<Variable> {
        let globals = self.dwarf.globals.iter().filter_map(|&entry| self.variable(entry));
        self.variables(frame).into_iter().chain(globals).find(|variable| &*variable.name == name)
    }

    /// Whether any function has a variable of this name.
    pub fn has_variable(&self, name: &str) -> bool {
        let all = || (0..self.dwarf.entries.len()).filter_map(|entry| Some(self.variable(entry)?.name)).collect();
        self.variable_names.get_or_init(all).contains(name)
    }

    pub fn value_of(&self, variable: &Variable, frame: &Frame, cx: &Context<'_, '_>) -> Value {
        let dwarf = &self.dwarf;
        let ty = self.ty(dwarf.with_origins(variable.entry).find_map(|entry| entry.ty));
        let function = dwarf.nesting(frame.address).next().map(|function| &dwarf.entries[function]);
        let frame_base = function.and_then(|function| function.location_at(frame.address));
        let locator = Locator { cx, frame, frame_base, static_lds: self.static_lds };
        let steps = dwarf.with_origins(variable.entry).find_map(|entry| entry.location_at(frame.address));
        let content = steps.map_or(Content::Unavailable(OPTIMIZED_OUT), |steps| locator.locate(steps, &ty));
        let is_early = self.after_prologue(frame.address).is_some_and(|end| frame.address < end);
        match content {
            Content::Stored(Location { space: Space::Private(..), .. }) if is_early => {
                Value::new(ty, Content::Unavailable("not set up yet"))
            }
            _ => Value::new(ty, content),
        }
    }

    pub fn pointee(&self, pointee: &Pointee) -> Type {
        match pointee {
            Pointee::Known(ty) => (**ty).clone(),
            Pointee::Entry(entry, _) => self.ty(Some(*entry)),
        }
    }

    fn ty(&self, entry: Option<usize>) -> Type {
        Types { dwarf: &self.dwarf, known: &mut self.types.borrow_mut() }.get(entry, 0)
    }
}
