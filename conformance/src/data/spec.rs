//! The little language of arguments and buffers, which the command line and case files share.

use std::path::PathBuf;
use std::str::FromStr;

use wavetank_emu::launch::Address;

use super::Element;

const FORMS: &str = "write buf:FILE, zeros:BYTES, null, bytes:HEX, @NAME[+BYTES], lds:BYTES or a value such as f32:2.5";

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spec {
    /// `buf:FILE`
    File(PathBuf),
    /// `zeros:BYTES`
    Zeros(u64),
    /// `null`, `bytes:HEX` or `TYPE:VALUE,...`
    Bytes(Vec<u8>, Option<Element>),
    /// `@NAME[+BYTES]`
    Address(Address),
    /// `lds:BYTES`
    Lds(u32),
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(address) = text.trim().strip_prefix('@') {
            return parse_address(address).map(Self::Address);
        }
        if text.trim().eq_ignore_ascii_case("null") {
            return Ok(Self::Bytes(vec![0; 8], None));
        }
        let (form, rest) = text.split_once(':').ok_or_else(|| format!("`{text}` has no type; {FORMS}"))?;
        match form.trim().to_ascii_lowercase().as_str() {
            "buf" => Ok(Self::File(rest.into())),
            "zeros" => parse_count(rest).map(Self::Zeros),
            "lds" => parse_count(rest).map(Self::Lds),
            "bytes" => parse_hex(rest).map(|bytes| Self::Bytes(bytes, None)),
            name => {
                let element: Element = name.parse().map_err(|error| format!("{error}; or {FORMS}"))?;
                let list = rest.trim_end();
                let values = list
                    .strip_suffix(',')
                    .unwrap_or(list)
                    .split(',')
                    .map(|value| element.parse(value))
                    .collect::<Result<Vec<_>, _>>()?;
                Ok(Self::Bytes(values.into_iter().flatten().collect(), Some(element)))
            }
        }
    }
}

/// Reads what follows an `@`.
pub(crate) fn parse_address(text: &str) -> Result<Address, String> {
    let (buffer, offset) = text.split_once('+').unwrap_or((text, "0"));
    Ok(Address { buffer: buffer.trim().to_owned(), offset: parse_count(offset)? })
}

/// Reads a size, an offset or a count: decimal or hexadecimal, with an optional `KiB`, `MiB` or `GiB`.
pub fn parse_count<T: TryFrom<u128>>(text: &str) -> Result<T, String> {
    let tidy = text.trim().replace('_', "").to_ascii_lowercase();
    let scaled = [("kib", 10), ("mib", 20), ("gib", 30)]
        .into_iter()
        .find_map(|(unit, shift)| Some((tidy.strip_suffix(unit)?.trim_end(), shift)));
    let (number, shift) = scaled.unwrap_or((&tidy, 0));
    let (digits, radix) = number.strip_prefix("0x").map_or((number, 10), |digits| (digits, 16));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(format!("`{text}` is not a whole number of 0 or more"));
    }
    let count = u64::from_str_radix(digits, radix).ok().and_then(|count| T::try_from(u128::from(count) << shift).ok());
    count.ok_or_else(|| format!("{} is too large", text.trim()))
}

fn parse_hex(text: &str) -> Result<Vec<u8>, String> {
    if text.trim_start().starts_with("0x") {
        return Err("bytes go in memory order, without `0x`; for a number write the likes of u32:0xff".to_owned());
    }
    let digit = |c: char| c.to_digit(16).ok_or_else(|| format!("`{c}` is not a hexadecimal digit"));
    let digits = text.chars().filter(|&c| !c.is_whitespace() && c != '_').map(digit).collect::<Result<Vec<_>, _>>()?;
    match digits.as_chunks() {
        (pairs, []) => Ok(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect()),
        _ => Err(format!("each byte needs two hexadecimal digits, and there are {}", digits.len())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read() {
        for (text, spec) in [
            ("buf:dir/a:b.bin", Spec::File("dir/a:b.bin".into())),
            ("zeros:4KiB", Spec::Zeros(4096)),
            ("NULL", Spec::Bytes(vec![0; 8], None)),
            ("bytes:01Ff 80", Spec::Bytes(vec![1, 0xff, 0x80], None)),
            ("@in+0x10", Spec::Address(Address { buffer: "in".into(), offset: 16 })),
            ("lds:64", Spec::Lds(64)),
            ("i16:-2, 3", Spec::Bytes(vec![0xfe, 0xff, 3, 0], "i16".parse().ok())),
        ] {
            assert_eq!(text.parse(), Ok(spec));
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, problem) in [
            ("42", "has no type"),
            ("u31:1", "is not a type"),
            ("zeros:-1", "not a whole number"),
            ("zeros:99999999999999999999999", "too large"),
            ("lds:4GiB", "too large"),
            ("bytes:abc", "two hexadecimal digits"),
            ("bytes:0x01", "memory order"),
            ("u8:1,,2", "`` is not a value of type u8"),
        ] {
            let error = text.parse::<Spec>().unwrap_err();
            assert!(error.contains(problem), "{text}: {error}");
        }
    }
}
