//! Reads the text of LLVM IR, as LLVM 19 and later write it. A fault in one function does not hide the others.

mod attributes;
mod constant;
mod function;
mod index;
mod instruction;
mod parser;
mod token;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use attributes::{Attributes, FunctionAttributes};
pub(crate) use constant::float_bits;
pub(crate) use function::{Parameter, Signature};
use wavetank_isa::Target;

use self::index::Index;
use self::parser::Parser;
use self::token::Token;
use crate::ReadError;
use crate::builder::Built;
use crate::code::{Definition, Global, Program, Variable};
use crate::run::DYNAMIC_LDS_BYTES;
use crate::types::space;

#[derive(Debug)]
pub struct Module {
    pub(crate) program: Arc<Program>,
    functions: Vec<Defined>,
    /// For each global, those that it names.
    mentions: Vec<Vec<usize>>,
    /// Globals that variables or metadata name.
    roots: Vec<usize>,
    pub(crate) has_fixed_hidden_arguments: bool,
}

/// A function with a body.
#[derive(Debug)]
pub struct Defined {
    pub name: String,
    pub line: usize,
    /// Bytes of the text.
    span: Range<usize>,
    pub(crate) global: usize,
    pub(crate) signature: Result<Signature, ReadError>,
}

impl Module {
    /// `attributes` are those that a function has unless it says otherwise, as llc's flags can ask.
    pub fn read(text: &str, target: Target, attributes: &BTreeMap<String, String>) -> Result<Self, ReadError> {
        Self::read_from(text, 1, target, attributes, true)
    }

    pub(crate) fn read_from(
        text: &str,
        line: u32,
        target: Target,
        attributes: &BTreeMap<String, String>,
        with_bodies: bool,
    ) -> Built<Self> {
        let (index, defaults) = (Index::new(text, line)?, FunctionAttributes(attributes.clone()));
        let (mut globals, mut functions) = (Vec::new(), Vec::new());
        for (global, (name, tokens)) in index.globals.iter().enumerate() {
            let name = String::from_utf8_lossy(&token::unescape(name)).into_owned();
            let mut parser = Parser::new(&index, tokens.start, target);
            let no_body = parser.code.error(format!("`@{name}` has no definition"));
            let definition = match parser.peek() {
                Token::Word("declare") => Err(no_body),
                Token::Word(_) => {
                    let (line, signature) = (parser.code.line as usize, parser.signature(tokens.end, &defaults));
                    let read = |signature| if with_bodies { parser.body(signature, tokens.end) } else { Err(no_body) };
                    let body = signature.as_ref().map_err(Clone::clone).and_then(read);
                    functions.push(Defined { name: name.clone(), line, span: index.span(global), global, signature });
                    body.map(Definition::Function)
                }
                _ => parser.variable(no_body).map(Definition::Variable),
            };
            globals.push(Global { name, definition });
        }
        let mentions: Vec<Vec<_>> =
            index.globals.iter().map(|(_, tokens)| index.mentioned(tokens.clone()).collect()).collect();
        let ends = index
            .globals
            .iter()
            .enumerate()
            .filter(|(global, _)| index.is_definition(*global))
            .map(|(_, (_, tokens))| tokens);
        let (mut roots, mut from) = (Vec::new(), 0);
        for tokens in ends.chain([&(index.tokens.len()..index.tokens.len())]) {
            roots.extend(index.mentioned(from..tokens.start).filter(|&global| index.is_definition(global)));
            from = tokens.end;
        }
        let version = index.tokens.windows(4).find(|four| four[0].token == Token::Text("amdhsa_code_object_version"));
        let has_fixed_hidden_arguments = version.is_none_or(|four| four[3].token != Token::Word("400"));
        Ok(Self { program: Arc::new(Program { globals }), functions, mentions, roots, has_fixed_hidden_arguments })
    }

    pub fn functions(&self) -> &[Defined] {
        &self.functions
    }

    /// For each global, whether one of `from` leads to it.
    pub(crate) fn reachable(&self, from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let (mut seen, mut next) = (vec![false; self.mentions.len()], Vec::from_iter(from));
        while let Some(global) = next.pop() {
            if !std::mem::replace(&mut seen[global], true) {
                next.extend(&self.mentions[global]);
            }
        }
        seen
    }

    /// The module's own text, less the functions that those wanted do not need. Lines keep their numbers.
    pub fn only(&self, text: &str, wanted: &[&Defined]) -> String {
        let is_kept = self.reachable(wanted.iter().map(|function| function.global).chain(self.roots.iter().copied()));
        let (mut kept, mut from) = (String::new(), 0);
        for Defined { span, .. } in self.functions.iter().filter(|function| !is_kept[function.global]) {
            kept += &text[from..span.start];
            kept.extend(text[span.clone()].matches('\n'));
            from = span.end;
        }
        kept + &text[from..]
    }

    /// Why the function cannot be run, if that shows without running it.
    pub fn obstacle(&self, function: &Defined) -> Option<&ReadError> {
        let globals = &self.program.globals;
        // What nothing defines keeps the object from loading.
        let reached = globals.iter().zip(self.reachable([function.global])).filter(|(global, is_reached)| *is_reached && !global.name.starts_with("llvm."));
        [&globals[function.global]].into_iter().chain(reached.map(|(global, _)| global)).find_map(|global| global.definition.as_ref().err())
    }

    /// Whether only other functions can call it, so that it is judged as a part of them.
    pub fn is_helper(&self, function: &Defined) -> bool {
        let is_local = |signature: &Signature| {
            signature.result_attributes.words.iter().any(|word| ["internal", "private"].contains(&word.as_str()))
        };
        let is_called = || {
            self.mentions
                .iter()
                .enumerate()
                .any(|(caller, named)| caller != function.global && named.contains(&function.global))
        };
        function.signature.as_ref().is_ok_and(is_local) && is_called()
    }
}

impl Parser<'_> {
    fn variable(&mut self, undefined: ReadError) -> Built<Variable> {
        self.at += 2;
        let (mut space, mut words) = (0, Vec::new());
        let is_constant = loop {
            space = self.address_space()?.unwrap_or(space);
            match self.word()? {
                word @ ("global" | "constant") => break word == "constant",
                word @ ("alias" | "ifunc") => return Err(self.code.unmodelled(format!("this {word}"))),
                word => words.push(word),
            }
            self.skip_brackets();
        };
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let ty = self.ty()?;
        let (mut initial, is_external) = (BTreeMap::new(), has(&["external", "extern_weak"]));
        if is_external && space != space::LOCAL {
            return Err(undefined);
        }
        let is_zeroed = !is_external && !self.eat_word("undef") && !self.eat_word("poison");
        if is_zeroed {
            self.initializer(&ty, 0, &mut initial)?;
        }
        let (mut alignment, mut address) = (ty.alignment(), None);
        while self.eat_mark(',') {
            match self.take() {
                Token::Word("align") => alignment = self.count()?,
                Token::Metadata("absolute_symbol") => {
                    address = self.integers_of_node()?.first().map(|start| start.count().into())
                }
                Token::Metadata(_) => self.skip_node(),
                _ if matches!(self.peek(), Token::Text(_) | Token::Mark('(')) => self.skip(),
                _ => {}
            }
        }
        let is_dynamic = space == space::LOCAL && ty.size() == 0;
        let size = if is_dynamic { DYNAMIC_LDS_BYTES } else { ty.size() };
        let is_visible = space != space::LOCAL && !has(&["private", "internal"]);
        Ok(Variable { space, size, alignment, is_constant, is_visible, is_dynamic, initial, is_zeroed, address })
    }
}
