//! Attributes and metadata, as far as they change what a program may do or how it is entered.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::instruction::is_opcode;
use super::parser::Parser;
use super::token::Token;
use crate::builder::Built;
use crate::code::{Op, Operand};
use crate::eval::{Denormals, Flags, Flush, Restriction, class_mask};
use crate::types::{Leaf, Type};
use crate::value::{Int, Value};

/// Of a parameter, an argument, a result, or a loaded value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    pub is_in_register: bool,
    /// Whether it is signed, if the value is extended.
    pub extension: Option<bool>,
    pub by_value: Option<Type>,
    pub by_reference: Option<Type>,
    pub alignment: Option<u64>,
    pub dereferenceable: u64,
    pub is_defined: bool,
    pub restrictions: Vec<Arc<Restriction>>,
    /// All that has no meaning here, such as a linkage or a calling convention.
    pub words: Vec<String>,
}

/// What follows an instruction.
#[derive(Default)]
pub(crate) struct Trailer {
    pub alignment: Option<u64>,
    pub space: Option<u32>,
    pub accuracy: Flags,
    pub is_invariant: bool,
    pub value: Attributes,
}

/// Of a function, by name. The words within brackets are the value of a keyword.
#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionAttributes(pub BTreeMap<String, String>);

impl FunctionAttributes {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn float_flags(&self) -> Flags {
        let algebra = Flags::NSZ | Flags::ARCP | Flags::CONTRACT | Flags::AFN | Flags::REASSOC;
        let all = [
            ("no-nans-fp-math", Flags::NNAN),
            ("no-infs-fp-math", Flags::NINF),
            ("no-signed-zeros-fp-math", Flags::NSZ),
            ("approx-func-fp-math", Flags::AFN),
            ("unsafe-fp-math", algebra),
            ("fp-contract", Flags::CONTRACT),
        ];
        all.into_iter()
            .filter(|(name, _)| matches!(self.get(name), Some("true" | "fast")))
            .map(|(_, flags)| flags)
            .collect()
    }

    pub fn denormals(&self) -> Denormals {
        let flush = |modes: &str| {
            let modes = modes.replace('-', "");
            let all_are = |wanted| modes.split([',', '|', ' ']).all(|mode| mode.is_empty() || mode == wanted);
            let kinds =
                [("ieee", Flush::Never), ("preservesign", Flush::KeepingSign), ("positivezero", Flush::ToPositive)];
            kinds.into_iter().find(|(name, _)| all_are(*name)).map_or(Flush::Perhaps, |(_, flush)| flush)
        };
        let (others, single) = match self.get("denormal_fpenv") {
            Some(modes) => modes.split_once("float").map_or((modes, None), |(others, single)| (others, Some(single))),
            None => (self.get("denormal-fp-math").unwrap_or(""), self.get("denormal-fp-math-f32")),
        };
        Denormals { single: flush(single.unwrap_or(others)), others: flush(others) }
    }
}

impl Attributes {
    /// The value, or poison where it breaks them.
    pub fn apply(&self, parser: &mut Parser<'_>, value: Operand) -> Built {
        let value =
            self.restrictions.iter().try_fold(value, |value, restriction| parser.code.restrict(value, restriction))?;
        if self.is_defined {
            parser.code.emit(Op::RequireDefined, Type::Void, vec![value.clone()])?;
        }
        Ok(value)
    }

    fn restrict(&mut self, restriction: Restriction) {
        self.restrictions.push(Arc::new(restriction));
    }
}

fn not_null() -> Restriction {
    Restriction::Ranges(vec![(Int::ONE, Int::ZERO)])
}

impl<'a> Parser<'a> {
    /// Up to a type, or to a value if the type has been read.
    pub fn attributes(&mut self, are_before_type: bool) -> Built<Attributes> {
        const VALUES: [&str; 12] = [
            "true",
            "false",
            "null",
            "none",
            "undef",
            "poison",
            "zeroinitializer",
            "splat",
            "c",
            "blockaddress",
            "dso_local_equivalent",
            "no_cfi",
        ];
        let mut all = Attributes::default();
        loop {
            match self.peek() {
                _ if are_before_type && self.is_at_type() => return Ok(all),
                Token::Text(_) => drop(self.string_attribute()?),
                Token::Metadata(_) if are_before_type => self.skip(),
                Token::Word(word) if word.starts_with(|c: char| c.is_ascii_alphabetic()) && !word.contains("0x") => {
                    if VALUES.contains(&word) || is_opcode(word) {
                        return Ok(all);
                    }
                    self.at += 1;
                    self.attribute(word, &mut all)?;
                }
                _ => return Ok(all),
            }
        }
    }

    fn attribute(&mut self, word: &str, all: &mut Attributes) -> Built<()> {
        match word {
            "inreg" => all.is_in_register = true,
            "zeroext" | "signext" => all.extension = Some(word == "signext"),
            "byval" => all.by_value = Some(self.in_brackets(Self::ty)?),
            "byref" => all.by_reference = Some(self.in_brackets(Self::ty)?),
            "noundef" => all.is_defined = true,
            "nonnull" => all.restrict(not_null()),
            "dereferenceable" | "dereferenceable_or_null" => all.dereferenceable = self.in_brackets(Self::count)?,
            "cc" => all.words.push(format!("cc{}", self.count()?)),
            "align" => {
                let alignment =
                    if self.peek() == Token::Mark('(') { self.in_brackets(Self::count)? } else { self.count()? };
                all.alignment = Some(alignment);
                all.restrict(Restriction::Aligned(alignment));
            }
            "range" => all.restrict(self.in_brackets(|parser| {
                let (_, from) = (parser.ty()?, parser.integer()?);
                parser.mark(',')?;
                Ok(Restriction::Ranges(vec![(from, parser.integer()?)]))
            })?),
            "nofpclass" => {
                let mut classes = 0;
                self.mark('(')?;
                while !self.eat_mark(')') {
                    let word = self.word()?;
                    classes |= class_mask(word)
                        .or(word.parse().ok())
                        .ok_or_else(|| self.code.error(format!("`{word}` is no class")))?;
                }
                all.restrict(Restriction::NotOfClass(classes));
            }
            _ => {
                all.words.push(word.to_owned());
                self.skip_brackets();
            }
        }
        Ok(())
    }

    fn string_attribute(&mut self) -> Built<(String, String)> {
        let name = self.text()?;
        Ok((name.to_owned(), if self.eat_mark('=') { self.text()? } else { "" }.to_owned()))
    }

    /// After the brackets of a definition or a call.
    pub fn function_attributes(&mut self, into: &mut FunctionAttributes) -> Built<()> {
        loop {
            match self.peek() {
                Token::Text(_) => into.0.extend([self.string_attribute()?]),
                token @ Token::Group(name) if !name.starts_with("dbg_") => {
                    self.at += 1;
                    if self.index.named.contains_key(&token) {
                        self.elsewhere(token, |parser| {
                            parser.mark('{').and_then(|()| parser.function_attributes(into))
                        })?;
                    }
                }
                Token::Word(word) if !is_opcode(word) => {
                    self.at += 1;
                    let start = self.at;
                    self.skip_brackets();
                    let words = self.index.tokens[start..self.at].iter().filter_map(|placed| match placed.token {
                        Token::Word(word) | Token::Label(word) => Some(word),
                        _ => None,
                    });
                    into.0.insert(word.to_owned(), words.collect::<Vec<_>>().join(" "));
                }
                Token::Mark('=') => self.at += 1,
                _ => return Ok(()),
            }
        }
    }

    /// The constants of a node.
    pub fn node(&mut self) -> Built<Vec<Operand>> {
        self.eat_word("distinct");
        match self.take() {
            Token::Metadata("") => self.mark('{').and_then(|()| self.list('}', Self::typed_constant)),
            token => self.elsewhere(token, Self::node),
        }
    }

    pub fn skip_node(&mut self) {
        let opens = if self.take() == Token::Metadata("") { true } else { self.peek() == Token::Mark('(') };
        if opens {
            self.skip();
        }
    }

    pub fn integers_of_node(&mut self) -> Built<Vec<Int>> {
        Ok(self
            .node()?
            .iter()
            .filter_map(|operand| operand.values()?.first().and_then(Value::exact).cloned())
            .collect())
    }

    pub fn trailer(&mut self) -> Built<Trailer> {
        let mut trailer = Trailer::default();
        while self.eat_mark(',') {
            if let Some(space) = self.address_space()? {
                trailer.space = Some(space);
                continue;
            }
            match self.take() {
                Token::Word("align") => trailer.alignment = Some(self.count()?),
                Token::Metadata("range") => {
                    let bounds = self.integers_of_node()?;
                    trailer.value.restrict(Restriction::Ranges(
                        bounds.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect(),
                    ));
                }
                Token::Metadata(kind @ ("nofpclass" | "align")) => {
                    let number = self.integers_of_node()?.first().map_or(0, Int::count);
                    trailer.value.restrict(if kind == "align" {
                        Restriction::Aligned(number.into())
                    } else {
                        Restriction::NotOfClass(number)
                    });
                }
                Token::Metadata("fpmath") => {
                    if let Some(ulps @ Operand { ty: Type::Leaf(Leaf::Float(format)), .. }) = self.node()?.first() {
                        trailer.accuracy = Flags::of_accuracy(format.decode(ulps.immediate().unwrap_or(0)));
                    }
                }
                Token::Metadata(kind) => {
                    trailer.is_invariant |= kind == "invariant.load";
                    trailer.value.is_defined |= kind == "noundef";
                    trailer.value.restrictions.extend((kind == "nonnull").then(|| Arc::new(not_null())));
                    self.skip_node();
                }
                other => return Err(self.code.error(format!("{other} cannot follow an instruction"))),
            }
        }
        Ok(trailer)
    }
}
