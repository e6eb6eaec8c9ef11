//! Splits LLVM IR into tokens.

use crate::ReadError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Token<'a> {
    /// A keyword, a type or a number.
    Word(&'a str),
    Local(&'a str),
    Global(&'a str),
    Metadata(&'a str),
    /// After a `#`: a group of attributes, or a debug record.
    Group(&'a str),
    /// Still escaped.
    Text(&'a str),
    Label(&'a str),
    Mark(char),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed<'a> {
    pub token: Token<'a>,
    pub line: u32,
    /// Of its first byte, and of the one after its last.
    pub span: (usize, usize),
}

impl std::fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Word(word) => write!(f, "`{word}`"),
            Self::Local(name) => write!(f, "`%{name}`"),
            Self::Global(name) => write!(f, "`@{name}`"),
            Self::Metadata(name) => write!(f, "`!{name}`"),
            Self::Group(name) => write!(f, "`#{name}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::Label(name) => write!(f, "`{name}:`"),
            Self::Mark(mark) => write!(f, "`{mark}`"),
            Self::End => f.write_str("the end"),
        }
    }
}

/// The last token is `End`.
pub(crate) fn split(text: &str, first_line: u32) -> Result<Vec<Placed<'_>>, ReadError> {
    let (mut tokens, mut line, mut rest) = (Vec::new(), first_line, text);
    while let Some(first) = rest.chars().next() {
        let unclosed = |what: &str| ReadError::new(line as usize, format!("this {what} has no end"));
        let (token, after) = match first {
            ';' => (None, rest.find('\n').map_or("", |end| &rest[end..])),
            '/' if rest.starts_with("/*") => (None, rest[2..].split_once("*/").ok_or_else(|| unclosed("comment"))?.1),
            _ if first.is_whitespace() || first == '\u{feff}' => (None, &rest[first.len_utf8()..]),
            '%' | '@' => {
                let (name, after) = name(&rest[1..]).ok_or_else(|| unclosed("name"))?;
                (Some(if first == '%' { Token::Local(name) } else { Token::Global(name) }), after)
            }
            '!' | '#' => {
                let (name, after) = word(&rest[1..]);
                (Some(if first == '!' { Token::Metadata(name) } else { Token::Group(name) }), after)
            }
            _ if first == '"' || is_in_word(first) => match name(rest).ok_or_else(|| unclosed("string"))? {
                (name, after) if after.starts_with(':') => (Some(Token::Label(name)), &after[1..]),
                (name, after) => (Some(if first == '"' { Token::Text(name) } else { Token::Word(name) }), after),
            },
            _ => (Some(Token::Mark(first)), &rest[first.len_utf8()..]),
        };
        let span = (text.len() - rest.len(), text.len() - after.len());
        tokens.extend(token.map(|token| Placed { token, line, span }));
        line += text[span.0..span.1].bytes().filter(|&byte| byte == b'\n').count() as u32;
        rest = after;
    }
    tokens.push(Placed { token: Token::End, line, span: (text.len(), text.len()) });
    Ok(tokens)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '-' | '+' | '\\')
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()))
}

fn name(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix('"').map_or_else(|| Some(word(text)), |quoted| quoted.split_once('"'))
}

pub(crate) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let escaped = after.get(..2).and_then(|digits| u8::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok());
        let (byte, used) = match (first, escaped) {
            (b'\\', _) if after.starts_with(b"\\") => (first, 1),
            (b'\\', Some(byte)) => (byte, 2),
            _ => (first, 0),
        };
        bytes.push(byte);
        rest = &after[used..];
    }
    bytes
}
