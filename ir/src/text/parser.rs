//! A place among the tokens, and the grammar of types.

use rustc_hash::FxHashMap;
use wavetank_isa::Target;

use super::index::Index;
use super::token::Token;
use crate::builder::{Builder, Built};
use crate::code::Operand;
use crate::eval::Flags;
use crate::types::{Leaf, MAX_WIDTH, Type};
use crate::value::{Format, Int};

/// Of types and constants.
const MAX_DEPTH: u32 = 100;
/// Enough for the widest integer.
const MAX_DIGITS: usize = 20_000;

pub(crate) struct Parser<'a> {
    pub index: &'a Index<'a>,
    pub at: usize,
    pub code: Builder,
    /// Each with the line of its first use, until it is defined.
    pub locals: FxHashMap<String, (Operand, Option<u32>)>,
    /// What the function's attributes allow of every float operation.
    pub implied: Flags,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(index: &'a Index<'a>, at: usize, target: Target) -> Self {
        let mut code = Builder::new(target);
        code.line = index.tokens[at].line;
        Self { index, at, code, locals: FxHashMap::default(), implied: Flags::empty(), depth: 0 }
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Token<'a> {
        self.index.tokens.get(self.at + by).map_or(Token::End, |placed| placed.token)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(token != Token::End);
        token
    }

    pub fn eat(&mut self, token: Token<'_>) -> bool {
        let is_there = self.peek() == token;
        self.at += usize::from(is_there);
        is_there
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.eat(Token::Word(word))
    }

    pub fn eat_mark(&mut self, mark: char) -> bool {
        self.eat(Token::Mark(mark))
    }

    pub fn expected<T>(&self, what: impl std::fmt::Display) -> Built<T> {
        Err(self.code.error(format!("expected {what}, and found {}", self.peek())))
    }

    pub fn expect(&mut self, token: Token<'_>) -> Built<()> {
        if self.eat(token) { Ok(()) } else { self.expected(token) }
    }

    pub fn mark(&mut self, mark: char) -> Built<()> {
        self.expect(Token::Mark(mark))
    }

    pub fn word(&mut self) -> Built<&'a str> {
        let Token::Word(word) = self.peek() else { return self.expected("a word") };
        self.at += 1;
        Ok(word)
    }

    pub fn text(&mut self) -> Built<&'a str> {
        let Token::Text(text) = self.peek() else { return self.expected("a string") };
        self.at += 1;
        Ok(text)
    }

    pub fn integer(&mut self) -> Built<Int> {
        let parsed = match self.peek() {
            Token::Word(word) if word.len() > MAX_DIGITS => None,
            Token::Word(word) => match word.split_once("0x") {
                Some(("u", digits)) => Int::parse(digits, 16),
                Some(("s", digits)) => Int::parse(digits, 16).map(|bits| bits.signed(bits.bit_length())),
                _ => Int::parse(word, 10),
            },
            _ => None,
        };
        let Some(value) = parsed else { return self.expected("an integer") };
        self.at += 1;
        Ok(value)
    }

    pub fn count(&mut self) -> Built<u64> {
        self.integer().map(|value| value.saturated(64, false).low())
    }

    pub fn in_brackets<T>(&mut self, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        self.mark('(')?;
        let value = read(self)?;
        self.mark(')').map(|()| value)
    }

    /// Items between commas, after the opening mark.
    pub fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Built<T>) -> Built<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat_mark(close) {
            if !items.is_empty() {
                self.mark(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// One token, or all up to the mark that closes it.
    pub fn skip(&mut self) {
        let mut depth = 0usize;
        loop {
            match self.take() {
                Token::Mark('(' | '{' | '[' | '<') => depth += 1,
                Token::Mark(')' | '}' | ']' | '>') => depth = depth.saturating_sub(1),
                Token::End => return,
                _ => {}
            }
            if depth == 0 {
                return;
            }
        }
    }

    pub fn skip_brackets(&mut self) {
        if self.peek() == Token::Mark('(') {
            self.skip();
        }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.code.error(format!("types and constants may nest {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads what a name stands for, and comes back.
    pub fn elsewhere<T>(&mut self, name: Token<'a>, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let start = *self.index.named.get(&name).ok_or_else(|| self.code.error(format!("{name} is not defined")))?;
        let here = std::mem::replace(&mut self.at, start);
        let value = self.nested(read);
        self.at = here;
        value
    }

    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while let Token::Word(word) = self.peek()
            && let Some(flag) = Flags::named(word)
        {
            (flags, self.at) = (flags | flag, self.at + 1);
        }
        flags
    }

    pub fn address_space(&mut self) -> Built<Option<u32>> {
        let number = |parser: &mut Self| match parser.peek() {
            Token::Text(letter) => parser.text().map(|_| if letter == "A" { 5 } else { u32::from(letter == "G") }),
            _ => parser.integer().map(|number| number.count()),
        };
        self.eat_word("addrspace").then(|| self.in_brackets(number)).transpose()
    }

    pub fn is_at_type(&self) -> bool {
        const WORDS: [&str; 13] = [
            "void",
            "half",
            "bfloat",
            "float",
            "double",
            "fp128",
            "x86_fp80",
            "ppc_fp128",
            "ptr",
            "label",
            "metadata",
            "token",
            "target",
        ];
        match self.peek() {
            Token::Word(word) => WORDS.contains(&word) || integer_width(word).is_some(),
            token => matches!(token, Token::Local(_) | Token::Mark('<' | '{' | '[')),
        }
    }

    pub fn ty(&mut self) -> Built<Type> {
        let mut ty = self.nested(Self::base_type)?;
        // LLVM still reads typed pointers.
        loop {
            let here = self.at;
            self.skip_brackets();
            let space = self.address_space()?;
            if !self.eat_mark('*') {
                self.at = here;
                return Ok(ty);
            }
            ty = Leaf::Pointer(space.unwrap_or(0)).into();
        }
    }

    fn base_type(&mut self) -> Built<Type> {
        if !self.is_at_type() {
            return self.expected("a type");
        }
        let sequence = |parser: &mut Self, close| {
            let length = parser.count()?;
            parser.expect(Token::Word("x"))?;
            let element = parser.ty()?;
            parser.mark(close).map(|()| (length, element))
        };
        Ok(match self.take() {
            Token::Word("void" | "label" | "metadata" | "token") => Type::Void,
            Token::Word("ptr") => Leaf::Pointer(self.address_space()?.unwrap_or(0)).into(),
            Token::Word(word) => {
                let float = [Format::Half, Format::BFloat, Format::Single, Format::Double]
                    .into_iter()
                    .find(|format| format.name() == word);
                let integer = integer_width(word).filter(|width| (1..=MAX_WIDTH).contains(width));
                float
                    .map(Leaf::Float)
                    .or(integer.map(Leaf::Int))
                    .ok_or_else(|| self.code.unmodelled(format!("the type `{word}`")))?
                    .into()
            }
            token @ Token::Local(name) => {
                if let Some(ty) = self.index.types.borrow().get(name) {
                    return Ok(ty.clone());
                }
                let ty = self.elsewhere(token, |parser| {
                    parser.expect(Token::Word("type"))?;
                    if parser.eat_word("opaque") { Ok(Type::Void) } else { parser.ty() }
                })?;
                self.index.types.borrow_mut().insert(name, ty.clone());
                ty
            }
            Token::Mark('{') => Type::structure(self.list('}', Self::ty)?, false),
            Token::Mark('[') => sequence(self, ']').map(|(length, element)| Type::array(length, element))?,
            _ if self.eat_mark('{') => {
                let fields = self.list('}', Self::ty)?;
                self.mark('>').map(|()| Type::structure(fields, true))?
            }
            _ => match sequence(self, '>')? {
                (length @ 1..=0x1_0000, Type::Leaf(leaf)) => Type::Vector(length as u32, leaf),
                _ => return Err(self.code.unmodelled("this vector type")),
            },
        })
    }
}

/// Newer LLVM has bytes, such as `b32`, which act as integers here.
fn integer_width(word: &str) -> Option<u32> {
    word.strip_prefix(['i', 'b'])?.parse().ok()
}
