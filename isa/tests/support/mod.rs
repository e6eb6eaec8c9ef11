//! The rows of `lines.txt`.

use wavetank_isa::{Target, mc};

pub struct Row {
    pub target: Target,
    pub line: String,
    pub bytes: Vec<u8>,
    pub text: String,
    /// The twin that must be refused, and words of the message.
    pub twin: Option<(String, &'static str)>,
}

pub fn rows() -> Vec<Row> {
    let rows = include_str!("../lines.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| read(row).unwrap_or_else(|| panic!("cannot read {row}"))).collect()
}

fn read(row: &'static str) -> Option<Row> {
    let (target, rest) = row.split_once(": ")?;
    let (line, result) = rest.split_once(" => ")?;
    let (result, message) = result.split_once("; ").unwrap_or((result, ""));
    let (line, twin) = match line.split_once('{') {
        None => (line.to_owned(), None),
        Some((before, rest)) => {
            let (choices, after) = rest.split_once('}')?;
            let (good, bad) = choices.split_once('|')?;
            ([before, good, after].concat(), Some(([before, bad, after].concat(), message)))
        }
    };
    let (hex, text) = result.split_once(" as ").unwrap_or((result, &line));
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).ok());
    let target = mc::with_llvm_defaults(target.parse().ok()?);
    Some(Row { target, bytes: bytes.collect::<Option<_>>()?, text: text.to_owned(), line, twin })
}
