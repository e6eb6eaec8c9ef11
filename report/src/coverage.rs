//! The list of operations and their fidelity.

use std::io::{self, Write};

use serde_json::json;
use wavetank_emu::coverage::{Coverage, Entry, Fidelity};

const JSON_VERSION: u32 = 1;

/// A line for each operation, then the totals.
pub fn write_coverage(mut out: impl Write, coverage: &Coverage) -> io::Result<()> {
    let width = coverage.entries().map(|entry| entry.mnemonic.len()).max().unwrap_or(0);
    for Entry { mnemonic, fidelity, evidence, .. } in coverage.entries() {
        let evidence = evidence.map(|evidence| evidence.to_string()).unwrap_or_default();
        let line = format!("{mnemonic:width$}  {fidelity:11}  {evidence:15}  {}", fidelity.bound().unwrap_or_default());
        writeln!(out, "{}", line.trim_end())?;
    }
    let count = |is: fn(Fidelity) -> bool| coverage.entries().filter(|entry| is(entry.fidelity)).count();
    let (exact, approximate) = (count(|it| it == Fidelity::Exact), count(|it| it.bound().is_some()));
    // A script that searches the list for what is unsupported must not find the total.
    match count(|it| it == Fidelity::Unsupported) {
        0 => writeln!(out, "{exact} exact, {approximate} approximate"),
        others => writeln!(out, "{exact} exact, {approximate} approximate, {others} not modelled"),
    }
}

pub fn write_coverage_json(mut out: impl Write, coverage: &Coverage) -> io::Result<()> {
    let operations = coverage.entries().map(|entry| {
        json!({
            "mnemonic": entry.mnemonic,
            "fidelity": entry.fidelity.to_string(),
            "bound": entry.fidelity.bound(),
            "evidence": entry.evidence.map(|evidence| evidence.to_string()),
        })
    });
    let document = json!({ "version": JSON_VERSION, "operations": operations.collect::<Vec<_>>() });
    writeln!(out, "{document:#}")
}
