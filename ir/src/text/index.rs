//! Finds where each thing at the top of a module starts, so that each can be read alone and in any order.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::token::{self, Placed, Token};
use crate::ReadError;
use crate::types::Type;

const MAX_BYTES: usize = 256 << 20;

pub(crate) struct Index<'a> {
    pub tokens: Vec<Placed<'a>>,
    /// The token after the `=` of each type, group of attributes and metadata node.
    pub named: FxHashMap<Token<'a>, usize>,
    /// Functions, variables and aliases, each with its tokens.
    pub globals: Vec<(&'a str, Range<usize>)>,
    pub numbers: FxHashMap<&'a str, u32>,
    pub types: RefCell<FxHashMap<&'a str, Type>>,
}

impl<'a> Index<'a> {
    pub fn new(text: &'a str, first_line: u32) -> Result<Self, ReadError> {
        if text.len() > MAX_BYTES {
            return Err(ReadError::new(1, format!("a module may have {} MiB", MAX_BYTES >> 20)));
        }
        let tokens = token::split(text, first_line)?;
        let (mut starts, mut depth) = (Vec::new(), 0usize);
        for (at, pair) in tokens.windows(2).enumerate() {
            match (pair[0].token, pair[1].token) {
                (Token::Mark('{' | '(' | '['), _) => depth += 1,
                (Token::Mark('}' | ')' | ']'), _) => depth = depth.saturating_sub(1),
                _ if depth > 0 => {}
                (Token::Word("define" | "declare" | "target" | "module" | "source_filename" | "uselistorder"), _)
                | (Token::Local(_) | Token::Global(_) | Token::Metadata(_) | Token::Group(_), Token::Mark('=')) => {
                    starts.push(at)
                }
                _ => {}
            }
        }
        let (mut named, mut globals, mut numbers) = (FxHashMap::default(), Vec::new(), FxHashMap::default());
        for (&start, &end) in starts.iter().zip(starts.iter().skip(1).chain([&(tokens.len() - 1)])) {
            let name = tokens[start..end]
                .iter()
                .find_map(|placed| if let Token::Global(name) = placed.token { Some(name) } else { None });
            match (tokens[start].token, name) {
                (Token::Word("define" | "declare") | Token::Global(_), Some(name)) => {
                    numbers.insert(name, globals.len() as u32);
                    globals.push((name, start..end));
                }
                (token, _) => drop(named.insert(token, start + 2)),
            }
        }
        Ok(Self { tokens, named, globals, numbers, types: RefCell::default() })
    }

    pub fn is_definition(&self, global: usize) -> bool {
        self.tokens[self.globals[global].1.start].token == Token::Word("define")
    }

    /// The other globals that some tokens name.
    pub fn mentioned(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        self.tokens[tokens].iter().filter_map(|placed| match placed.token {
            Token::Global(name) => self.numbers.get(name).map(|&number| number as usize),
            _ => None,
        })
    }

    /// The bytes of a definition, up to its closing brace.
    pub fn span(&self, global: usize) -> Range<usize> {
        let tokens = &self.tokens[self.globals[global].1.clone()];
        let last = tokens.iter().rfind(|placed| placed.token == Token::Mark('}')).unwrap_or(&tokens[0]);
        tokens[0].span.0..last.span.1
    }
}
