//! As much of IR's spelling as editing it needs. What is not understood is kept as it is.

use std::ops::Range;

/// The characters outside quotation marks, each with its offset and how many brackets are open around it.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut quoted, mut depth) = (false, 0i32);
    text.char_indices().filter_map(move |(at, c)| {
        quoted ^= c == '"';
        if quoted || c == '"' {
            return None;
        }
        depth = depth.saturating_sub(")]}>".contains(c).into());
        let outside = depth;
        depth = depth.saturating_add("([{<".contains(c).into());
        Some((at, c, outside))
    })
}

pub(super) fn without_comment(line: &str) -> &str {
    unquoted(line).find(|found| found.1 == ';').map_or(line, |found| &line[..found.0]).trim()
}

/// How many more brackets the text opens than it closes.
pub(super) fn open_brackets(text: &str) -> i32 {
    unquoted(text).last().map_or(0, |(_, c, depth)| depth + i32::from("([{<".contains(c)))
}

/// Splits at a character that is in no brackets.
pub(super) fn split(text: &str, separator: char) -> Vec<&str> {
    let ends = unquoted(text).filter(|&(_, c, depth)| c == separator && depth == 0).map(|found| found.0);
    let mut start = 0;
    let parts = ends.chain([text.len()]).map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim());
    parts.filter(|part| !part.is_empty()).collect()
}

/// The length of the name that `text` starts with.
pub(super) fn name_length(text: &str) -> usize {
    match text.strip_prefix('"') {
        Some(rest) => rest.find('"').map_or(0, |end| end + 2),
        None => text.find(|c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c)).unwrap_or(text.len()),
    }
}

/// Where `%locals`, `@globals`, `!metadata` and `#attributes` are named.
fn name_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let starts = unquoted(text).filter(|found| "%@!#".contains(found.1));
    starts.map(|(at, ..)| at..at + 1 + name_length(&text[at + 1..])).filter(|span| span.len() > 1)
}

pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    name_spans(text).map(|span| &text[span])
}

pub(super) fn rename(text: &str, new: impl Fn(&str) -> Option<String>) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for span in name_spans(text) {
        if let Some(new) = new(&text[span.clone()]) {
            result += &text[done..span.start];
            result += &new;
            done = span.end;
        }
    }
    result + &text[done..]
}

/// What the first round brackets after a function's name hold, and what follows them.
pub(super) fn arguments(text: &str) -> Option<(&str, &str)> {
    let callee =
        name_spans(text).find(|span| text[span.end..].starts_with('(') && !text[span.start..].starts_with('!'))?;
    let rest = &text[callee.end..];
    let close = unquoted(rest).find(|&(_, c, depth)| c == ')' && depth == 0)?.0;
    Some((&rest[1..close], &rest[close + 1..]))
}

fn is_type(word: &str) -> bool {
    let is_integer = word.strip_prefix('i').is_some_and(|width| width.parse::<u32>().is_ok());
    is_integer
        || word.starts_with(['<', '[', '{', '%'])
        || ["half", "bfloat", "float", "double", "ptr", "void"].contains(&word)
}

/// The first type in the text.
pub(super) fn first_type(text: &str) -> Option<String> {
    let mut words = split(text, ' ').into_iter().skip_while(|word| !is_type(word));
    Some(match (words.next()?, words.next()) {
        ("ptr", Some(space)) if space.starts_with("addrspace(") => format!("ptr {space}"),
        (word, _) => word.to_owned(),
    })
}

/// The count and the element of a vector type.
pub(super) fn vector(ty: &str) -> Option<(&str, &str)> {
    ty.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")
}

pub(super) fn integer_width(ty: &str) -> Option<u32> {
    ty.strip_prefix('i')?.parse().ok()
}

/// Of an instruction without its `%result =`.
pub(super) fn opcode(instruction: &str) -> &str {
    let mut words = instruction.split(|c: char| c.is_whitespace() || c == '(');
    words.find(|word| !["tail", "musttail", "notail"].contains(word)).unwrap_or_default()
}

pub(super) fn result_type(instruction: &str) -> Option<String> {
    let parts = split(instruction, ',');
    let part = |index: usize| first_type(parts.get(index)?);
    let shaped = |like: String, element: &str| match vector(&like) {
        Some((count, _)) => format!("<{count} x {element}>"),
        None => element.to_owned(),
    };
    match opcode(instruction) {
        "icmp" | "fcmp" => Some(shaped(part(0)?, "i1")),
        "select" | "getelementptr" | "atomicrmw" => part(1),
        "extractelement" => Some(vector(&part(0)?)?.1.to_owned()),
        "shufflevector" => Some(shaped(part(2)?, vector(&part(0)?)?.1)),
        "extractvalue" if parts.len() == 2 => {
            let structure = part(0)?;
            let fields = split(structure.strip_prefix('{')?.strip_suffix('}')?, ',');
            Some((*fields.get(parts[1].parse::<usize>().ok()?)?).to_owned())
        }
        "extractvalue" | "alloca" | "cmpxchg" | "va_arg" => None,
        _ => match parts.first()?.rsplit_once(" to ").filter(|(_, to)| open_brackets(to) == 0) {
            Some((_, to)) => first_type(to),
            None => part(0),
        },
    }
}

/// Zero, and for numbers also one.
pub(super) fn constants(ty: &str) -> &'static [&'static str] {
    match ty {
        "i1" => &["false", "true"],
        "half" | "bfloat" | "float" | "double" => &["0.0", "1.0"],
        _ if integer_width(ty).is_some() => &["0", "1"],
        _ if ty.starts_with("ptr") => &["null"],
        _ => &["zeroinitializer"],
    }
}
