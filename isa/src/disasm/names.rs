//! Names from an object, as the assembler can read them back. No name can end its line or pass for a directive.

use std::collections::{HashMap, HashSet};

use crate::expr::{continues_name, starts_name};

/// Plain, or in quotes. `None` if quotes cannot hold it either.
pub(super) fn spelled(name: &str) -> Option<String> {
    if name.bytes().next().is_some_and(starts_name) && name.bytes().all(continues_name) {
        return Some(name.to_owned());
    }
    let quotable = !name.is_empty() && name.bytes().all(is_quotable);
    quotable.then(|| format!("\"{name}\""))
}

fn is_quotable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')
}

/// The names that a file has used.
#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
}

impl Names {
    /// `wanted`, or a name like it that is free and means nothing special to the assembler.
    pub fn claim(&mut self, wanted: &str) -> String {
        let special = wanted == "." || wanted.starts_with(".L") || wanted.starts_with(".amdgcn.");
        let prefix = if special || wanted.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
        let safe = prefix.chars().chain(wanted.bytes().map(|byte| if is_quotable(byte) { byte.into() } else { '_' }));
        let safe: String = safe.collect();
        let mut name = safe.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(safe.clone()).or_default();
            *suffix += 1;
            let stem = safe.strip_suffix(".kd").unwrap_or(&safe);
            name = format!("{stem}.{suffix}{}", &safe[stem.len()..]);
        }
        spelled(&name).unwrap_or_else(|| "_".to_owned())
    }

    /// For an undefined symbol, which is the same one in every object that uses it.
    pub fn share(&mut self, wanted: &str) -> String {
        spelled(wanted).filter(|_| self.taken.contains(wanted)).unwrap_or_else(|| self.claim(wanted))
    }
}
