//! A definition: its signature, and its blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use wavetank_isa::Target;

use super::attributes::{Attributes, FunctionAttributes};
use super::parser::Parser;
use super::token::Token;
use crate::ReadError;
use crate::builder::Built;
use crate::code::{Exit, Function, Local, Op, Operand, Phi, Source};
use crate::eval::{Flags, Pure};
use crate::types::{Leaf, Type};
use crate::value::Int;

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    /// With the function's own wave size.
    pub target: Target,
    pub result: Type,
    /// With the linkage and the calling convention among its words.
    pub result_attributes: Attributes,
    pub parameters: Vec<Parameter>,
    pub attributes: FunctionAttributes,
    pub required_block: Option<[u32; 3]>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub ty: Type,
    pub attributes: Attributes,
    pub is_used: bool,
}

/// Gives values and blocks that have no name their numbers.
#[derive(Default)]
struct Numbering(u64);

impl Numbering {
    fn name(&mut self, given: Option<&str>) -> String {
        let name = given.map_or_else(|| self.0.to_string(), str::to_owned);
        self.0 = name.parse().map_or(self.0, |number: u64| number.saturating_add(1));
        name
    }
}

struct Body<'p, 'a> {
    parser: &'p mut Parser<'a>,
    numbering: Numbering,
    /// Each with whether it has been defined.
    blocks: FxHashMap<String, (usize, bool)>,
    used: FxHashSet<&'a str>,
}

impl<'a> Parser<'a> {
    /// From `define` to the opening brace. `end` is the token after the function.
    pub fn signature(&mut self, end: usize, defaults: &FunctionAttributes) -> Built<Signature> {
        self.at += 1;
        let result_attributes = self.attributes(true)?;
        let result = self.ty()?;
        self.take();
        self.mark('(')?;
        let mut numbering = Numbering::default();
        let mut parameters = self.list(')', |parser| {
            if parser.peek() == Token::Word("...") {
                return Err(parser.code.unmodelled("a function with a variable number of arguments"));
            }
            let (ty, attributes) = (parser.ty()?, parser.attributes(false)?);
            let name = if let Token::Local(name) = parser.peek() { Some(name) } else { None };
            parser.at += usize::from(name.is_some());
            Ok(Parameter { name: numbering.name(name), ty, attributes, is_used: false })
        })?;
        let (mut attributes, mut required_block) = (defaults.clone(), None);
        while !self.eat_mark('{') {
            self.function_attributes(&mut attributes)?;
            match self.peek() {
                Token::Mark('{') => {}
                Token::End => return self.expected("a body"),
                Token::Metadata(kind) if self.take() != Token::End && kind == "reqd_work_group_size" => {
                    required_block =
                        self.integers_of_node()?.first_chunk().map(|sizes: &[Int; 3]| sizes.each_ref().map(Int::count));
                }
                Token::Metadata(_) => self.skip_node(),
                _ => self.skip(),
            }
        }
        if attributes
            .get("amdgpu-32bit-address-high-bits")
            .is_some_and(|bits| !bits.trim_start_matches(['0', 'x']).is_empty())
        {
            return Err(self.code.unmodelled("the attribute `amdgpu-32bit-address-high-bits`"));
        }
        let used = self.used(end);
        parameters.iter_mut().for_each(|parameter| parameter.is_used = used.contains(parameter.name.as_str()));
        let features = attributes
            .get("target-features")
            .unwrap_or_default()
            .split(',')
            .filter(|feature| feature.starts_with("+wavefrontsize"));
        let target =
            features.fold(self.code.target, |target, feature| target.with_attributes(feature).unwrap_or(target));
        Ok(Signature { target, result, result_attributes, parameters, attributes, required_block })
    }

    fn used(&self, end: usize) -> FxHashSet<&'a str> {
        let pairs = self.index.tokens[self.at.min(end)..=end].windows(2);
        pairs
            .filter_map(|pair| {
                if let Token::Local(name) = pair[0].token {
                    (pair[1].token != Token::Mark('=')).then_some(name)
                } else {
                    None
                }
            })
            .collect()
    }

    /// From after the opening brace.
    pub fn body(mut self, signature: &Signature, end: usize) -> Built<Function> {
        (self.code.target, self.implied) = (signature.target, signature.attributes.float_flags());
        self.code.function.denormals = signature.attributes.denormals();
        let mut body = Body {
            used: self.used(end),
            parser: &mut self,
            numbering: Numbering::default(),
            blocks: FxHashMap::default(),
        };
        signature.parameters.iter().try_for_each(|parameter| body.parameter(parameter))?;
        while !body.parser.eat_mark('}') {
            body.block(signature)?;
        }
        if let Some((name, _)) = body.blocks.iter().filter(|(_, (_, is_defined))| !is_defined).min() {
            return Err(body.parser.code.error(format!("there is no block `%{name}`")));
        }
        match self.locals.iter().filter_map(|(name, (_, used))| Some(((*used)?, name))).min() {
            Some((line, name)) => Err(ReadError::new(line as usize, format!("`%{name}` is not defined"))),
            None => Ok(self.code.finish()),
        }
    }
}

impl Body<'_, '_> {
    fn parameter(&mut self, parameter: &Parameter) -> Built<()> {
        let code = &mut self.parser.code;
        let local = code.local(parameter.ty.clone())?;
        code.function.parameters.push(local.clone());
        let mut value = parameter.attributes.apply(self.parser, local.into())?;
        if let Some(ty) = &parameter.attributes.by_value {
            let (code, size) = (&mut self.parser.code, Operand::int(Leaf::I64, ty.size() as i64));
            let copy =
                code.each(Op::Allocate { alignment: ty.alignment() }, parameter.ty.clone(), vec![size.clone()])?;
            code.effect(Op::CopyBytes { may_overlap: true, alignments: [1, 1] }, vec![copy.clone(), value, size])?;
            value = copy;
        }
        self.define(Some(&parameter.name), value)
    }

    fn define(&mut self, name: Option<&str>, value: Operand) -> Built<()> {
        let name = self.numbering.name(name);
        match self.parser.locals.get_mut(&name) {
            None => drop(self.parser.locals.insert(name, (value, None))),
            Some((Operand { ty, source: Source::Slot(slot) }, used @ Some(_))) if *ty == value.ty => {
                *used = None;
                self.parser.code.assign(&Local { ty: ty.clone(), slot: *slot }, value)?;
            }
            Some(_) => return Err(self.parser.code.error(format!("`%{name}` is defined twice, or with another type"))),
        }
        Ok(())
    }

    fn block_named(&mut self, name: &str) -> Built<&mut (usize, bool)> {
        if !self.blocks.contains_key(name) {
            // The entry has the builder's first block.
            let index = if self.blocks.is_empty() { 0 } else { self.parser.code.new_block()? };
            self.blocks.insert(name.to_owned(), (index, false));
        }
        self.blocks.get_mut(name).ok_or_else(|| self.parser.code.misfit())
    }

    fn label(&mut self) -> Built<usize> {
        self.parser.eat_word("label");
        let Token::Local(name) = self.parser.peek() else { return self.parser.expected("a block") };
        self.parser.at += 1;
        self.block_named(name).map(|block| block.0)
    }

    fn block(&mut self, signature: &Signature) -> Built<()> {
        let label = if let Token::Label(name) = self.parser.peek() { Some(name) } else { None };
        self.parser.at += usize::from(label.is_some());
        let name = self.numbering.name(label);
        let block = self.block_named(&name)?;
        block.1 = true;
        self.parser.code.block = block.0;
        loop {
            let parser = &mut *self.parser;
            parser.code.line = parser.index.tokens[parser.at].line;
            let name = match (parser.peek(), parser.ahead(1)) {
                (Token::Group(_), _) => {
                    parser.at += 1;
                    parser.skip_brackets();
                    continue;
                }
                (Token::Local(name), Token::Mark('=')) => Some(name),
                _ => None,
            };
            parser.at += 2 * usize::from(name.is_some());
            let Token::Word(opcode) = parser.peek() else { return parser.expected("an instruction") };
            parser.at += 1;
            let value = match opcode {
                "ret" | "br" | "switch" | "unreachable" => {
                    let exit = self.exit(opcode, signature)?;
                    self.parser.code.exit(exit);
                    return self.parser.trailer().map(drop);
                }
                "phi" => self.phi()?,
                _ => parser.instruction(opcode, name.is_none_or(|name| self.used.contains(name)))?,
            };
            if name.is_some() || value.ty != Type::Void {
                self.define(name, value)?;
            }
        }
    }

    fn phi(&mut self) -> Built {
        let (flags, ty) = (self.parser.flags(), self.parser.ty()?);
        let (result, mut incoming) = (self.parser.code.local(ty.clone())?, Vec::new());
        while self.parser.eat_mark('[') {
            let value = self.parser.operand(&ty)?;
            self.parser.mark(',')?;
            incoming.push((self.label()?, value));
            self.parser.mark(']')?;
            self.parser.at +=
                usize::from(self.parser.peek() == Token::Mark(',') && self.parser.ahead(1) == Token::Mark('['));
        }
        self.parser.trailer()?;
        let code = &mut self.parser.code;
        code.function.blocks[code.block].phis.push(Phi { result: result.clone(), incoming });
        let value = Operand::from(result);
        if flags == Flags::empty() {
            Ok(value)
        } else {
            code.pure(Pure::Select, flags, ty, &[Operand::int(Leaf::BOOL, 1), value.clone(), value])
        }
    }

    fn exit(&mut self, opcode: &str, signature: &Signature) -> Built<Exit> {
        if opcode == "unreachable" {
            return Ok(Exit::Unreachable);
        }
        if opcode == "br" && self.parser.peek() == Token::Word("label") {
            return self.label().map(Exit::Jump);
        }
        if opcode == "ret" && self.parser.eat_word("void") {
            return Ok(Exit::Return(None));
        }
        let on = self.parser.typed()?;
        if opcode == "ret" {
            self.parser.code.require(on.ty == signature.result)?;
            return Ok(Exit::Return(Some(signature.result_attributes.apply(self.parser, on)?)));
        }
        self.parser.code.require(matches!(on.ty, Type::Leaf(Leaf::Int(_))))?;
        let first = self.parser.mark(',').and_then(|()| self.label())?;
        if opcode == "br" {
            return Ok(Exit::branch(on, first, self.parser.mark(',').and_then(|()| self.label())?));
        }
        let mut cases = Vec::new();
        self.parser.mark('[')?;
        while !self.parser.eat_mark(']') {
            let value = self.parser.typed_constant()?.values().and_then(|values| values.first()?.exact().cloned());
            cases.push((
                value.ok_or_else(|| self.parser.code.misfit())?,
                self.parser.mark(',').and_then(|()| self.label())?,
            ));
        }
        Ok(Exit::Switch { on, cases, default: first })
    }
}
