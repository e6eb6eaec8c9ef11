//! Integers in every base, floats, character constants, and references to numeric labels.

use super::{Name, Problem};

pub(super) enum Number {
    Int(u64),
    Float(f64),
    Label(Name<'static>),
}

type Lexed = Result<(Number, usize), Problem>;

/// The number that starts `text` and its length, or `None` if something else starts it.
pub(super) fn lex(text: &[u8]) -> Option<Lexed> {
    Some(match text {
        [b'0', b'x' | b'X', ..] => hexadecimal(text),
        [b'0', b'b' | b'B', b'0'..=b'9', ..] => integer(text, 2..digits_end(text, 2, 10), 2, "binary"),
        [b'0'..=b'9', ..] => decimal(text),
        // A name such as `.2byte` starts like a float.
        [b'.', b'0'..=b'9', ..] if !super::continues_name(byte_at(text, float_end(text))) => float(text),
        [b'\'', ..] => character(text),
        _ => return None,
    })
}

fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

fn digits_end(text: &[u8], start: usize, radix: u32) -> usize {
    start + text[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
}

fn magnitude(digits: &[u8], radix: u32, kind: &'static str) -> Result<u64, Problem> {
    if digits.is_empty() {
        return Err(Problem::BadNumber(kind));
    }
    digits.iter().try_fold(0u64, |value, &byte| {
        let digit = char::from(byte).to_digit(radix).ok_or(Problem::BadNumber(kind))?;
        value.checked_mul(radix.into()).and_then(|value| value.checked_add(digit.into())).ok_or(Problem::TooLarge)
    })
}

/// C's suffixes `U`, `L` and `LL` are accepted and mean nothing.
fn integer(text: &[u8], digits: std::ops::Range<usize>, radix: u32, kind: &'static str) -> Lexed {
    let mut end = digits.end;
    for suffix in [b'u', b'l', b'l'] {
        end += usize::from(byte_at(text, end).to_ascii_lowercase() == suffix);
    }
    Ok((Number::Int(magnitude(&text[digits], radix, kind)?), end))
}

fn decimal(text: &[u8]) -> Lexed {
    let end = digits_end(text, 0, 10);
    let label =
        |name: fn(u64) -> Name<'static>| Ok((Number::Label(name(magnitude(&text[..end], 10, "decimal")?)), end + 1));
    match byte_at(text, end) {
        b'.' | b'e' | b'E' => float(text),
        b'b' if !super::continues_name(byte_at(text, end + 1)) => label(Name::Backward),
        b'f' if !super::continues_name(byte_at(text, end + 1)) => label(Name::Forward),
        _ if text[0] == b'0' => integer(text, 0..end, 8, "valid octal"),
        _ => integer(text, 0..end, 10, "decimal"),
    }
}

fn exponent_end(text: &[u8], after_letter: usize) -> usize {
    digits_end(text, after_letter + usize::from(matches!(byte_at(text, after_letter), b'+' | b'-')), 10)
}

fn float_end(text: &[u8]) -> usize {
    let mut end = digits_end(text, 0, 10);
    if byte_at(text, end) == b'.' {
        end = digits_end(text, end + 1, 10);
    }
    if matches!(byte_at(text, end), b'e' | b'E') { exponent_end(text, end + 1) } else { end }
}

fn float(text: &[u8]) -> Lexed {
    let end = float_end(text);
    let value = str::from_utf8(&text[..end]).ok().and_then(|digits| digits.parse().ok());
    Ok((Number::Float(value.ok_or(Problem::BadNumber("floating-point"))?), end))
}

fn hexadecimal(text: &[u8]) -> Lexed {
    let whole_end = digits_end(text, 2, 16);
    match byte_at(text, whole_end) {
        b'.' => hexadecimal_float(text, whole_end, whole_end + 1..digits_end(text, whole_end + 1, 16)),
        b'p' | b'P' => hexadecimal_float(text, whole_end, whole_end..whole_end),
        _ => integer(text, 2..whole_end, 16, "hexadecimal"),
    }
}

fn hexadecimal_float(text: &[u8], whole_end: usize, fraction: std::ops::Range<usize>) -> Lexed {
    use rustc_apfloat::{Float, ieee::Double};
    let bad = Problem::BadNumber("hexadecimal floating-point");
    if !matches!(byte_at(text, fraction.end), b'p' | b'P') || (whole_end == 2 && fraction.is_empty()) {
        return Err(bad);
    }
    let end = exponent_end(text, fraction.end + 1);
    let value: Double = str::from_utf8(&text[..end]).ok().and_then(|digits| digits.parse().ok()).ok_or(bad)?;
    Ok((Number::Float(f64::from_bits(value.to_bits() as u64)), end))
}

fn character(text: &[u8]) -> Lexed {
    match *text {
        [_, b'\\', letter, b'\'', ..] if letter.is_ascii() => {
            Ok((Number::Int(escape(letter).unwrap_or(letter).into()), 4))
        }
        [_, letter, b'\'', ..] if letter.is_ascii() && letter != b'\\' => Ok((Number::Int(letter.into()), 3)),
        _ => Err(Problem::BadCharacter),
    }
}

/// The byte that a backslash and this letter stand for.
pub(crate) fn escape(letter: u8) -> Option<u8> {
    Some(match letter {
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'"' | b'\'' | b'\\' => letter,
        _ => return None,
    })
}
