//! Writes the tables of `docs/fidelity.md` from what `wavetank coverage` reports.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use wavetank_emu::coverage::{Coverage, Entry, Evidence, Fidelity};

use crate::Result;

const TARGETS: [&str; 10] =
    ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
const MARKER: &str = "<!-- `cargo xtask fidelity` writes the rest of this page. -->\n";

fn path() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", "docs", "fidelity.md"].iter().collect()
}

pub(crate) fn run() -> Result {
    Ok(std::fs::write(path(), page()?)?)
}

fn page() -> Result<String> {
    let old = std::fs::read_to_string(path())?;
    let mut page = old.split_once(MARKER).ok_or("docs/fidelity.md has lost its marker")?.0.to_owned() + MARKER;
    let mut targets = Vec::new();
    for name in TARGETS {
        targets.push((name, Coverage::of_target(name.parse()?).entries().collect::<Vec<_>>()));
    }

    page += "\n## Operations by target\n\n";
    page +=
        "| Target | Exact | Approximate | Unsupported | Hardware dump | Published model | Compiled code | Manual |\n";
    page += "|---|--:|--:|--:|--:|--:|--:|--:|\n";
    for (name, entries) in &targets {
        let count = |is: &dyn Fn(&Entry) -> bool| entries.iter().filter(|entry| is(entry)).count();
        write!(page, "| {name} | {} ", count(&|entry| entry.fidelity == Fidelity::Exact))?;
        write!(page, "| {} ", count(&|entry| entry.fidelity.bound().is_some()))?;
        write!(page, "| {} ", count(&|entry| entry.fidelity == Fidelity::Unsupported))?;
        for evidence in [Evidence::HardwareDump, Evidence::PublishedModel, Evidence::CompiledCode, Evidence::Manual] {
            write!(page, "| {} ", count(&|entry| entry.evidence == Some(evidence)))?;
        }
        page += "|\n";
    }

    page += "\n## Approximate operations\n\n| Bound | Targets | Operations |\n|---|---|---|\n";
    let mut by_bound: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for (name, entries) in &targets {
        for (bound, entry) in entries.iter().filter_map(|entry| Some((entry.fidelity.bound()?, entry))) {
            let (names, mnemonics) = by_bound.entry(bound).or_default();
            names.push(*name);
            mnemonics.push(entry.mnemonic);
        }
    }
    for (bound, (mut names, mnemonics)) in by_bound {
        names.dedup();
        writeln!(page, "| {} | {} | {} |", bound.replace('|', "\\|"), names.join(", "), abridged(mnemonics))?;
    }

    let all = targets.iter().flat_map(|(_, entries)| entries);
    let unsupported = all.filter(|entry| entry.fidelity == Fidelity::Unsupported).map(|entry| entry.mnemonic);
    writeln!(page, "\n## Unsupported operations\n\n{}", abridged(unsupported.collect()))?;
    Ok(page)
}

/// Lists mnemonics, with a count in place of a long run that starts alike.
fn abridged(mut mnemonics: Vec<&str>) -> String {
    const LONGEST_RUN: usize = 4;
    fn start(mnemonic: &str) -> &str {
        let words = if mnemonic.starts_with("image_") { 1 } else { 2 };
        mnemonic.match_indices('_').nth(words - 1).map_or(mnemonic, |(end, _)| &mnemonic[..=end])
    }
    mnemonics.sort_unstable();
    mnemonics.dedup();
    let runs = mnemonics.chunk_by(|a, b| start(a) == start(b)).map(|run| match run.len() {
        ..=LONGEST_RUN => format!("`{}`", run.join("`, `")),
        count => format!("{count} of `{}*`", start(run[0])),
    });
    runs.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_page_is_up_to_date() {
    assert!(page().unwrap() == std::fs::read_to_string(path()).unwrap(), "run `cargo xtask fidelity`");
}
