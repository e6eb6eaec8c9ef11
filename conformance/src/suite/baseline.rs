//! The tests that are known not to pass, so that only a change fails a job. `docs/ci.md` gives the format.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Excerpt, Record, Verdict, printable};

use super::Pattern;
use crate::data;

const VERSION: &str = "version 1";

#[derive(Clone, Debug)]
struct Entry {
    name: Pattern,
    target: Option<Target>,
    place: Excerpt,
}

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    entries: Vec<Entry>,
    /// The entries that some test has matched.
    used: HashSet<usize>,
}

/// `./a.toml` and `a.toml` are one test.
fn plain(name: &str) -> &str {
    name.trim_start_matches("./")
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let not_text = |_| Diagnostic::error(format!("{} is not UTF-8 text", path.display()));
        let text = String::from_utf8(data::read_file(path)?).map_err(not_text)?;
        let mut entries = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..) {
            let place = Excerpt::on_line(path.display(), number, line, 0..line.len());
            let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
            let (name, target) = match &words[..] {
                [] => continue,
                [first, _]
                    if first.eq_ignore_ascii_case("version") && words.join(" ").eq_ignore_ascii_case(VERSION) =>
                {
                    continue;
                }
                [first, number] if first.eq_ignore_ascii_case("version") && number.parse::<u32>().is_ok() => {
                    return Err(Diagnostic::error(format!("this wavetank reads only {VERSION}")).at(place));
                }
                [name @ .., on, target]
                    if on.eq_ignore_ascii_case("on") && target.to_lowercase().starts_with("gfx") =>
                {
                    (name, Some(target.parse().map_err(|error| Diagnostic::error(error).at(place.clone()))?))
                }
                name => (name, None),
            };
            let Ok(name) = plain(&name.join(" ")).parse();
            entries.push(Entry { name, target, place });
        }
        Ok(Self { entries, used: HashSet::new() })
    }

    /// A listed test that does not pass becomes known, and one that passes fails. Bad input is never excused.
    pub fn apply(&mut self, record: &mut Record) {
        let name = plain(&printable(&record.name)).split_whitespace().collect::<Vec<_>>().join(" ");
        let on_target =
            |entry: &Entry| entry.target.is_none_or(|target| record.target.as_deref() == Some(target.name()));
        let matching = |&index: &usize| on_target(&self.entries[index]) && self.entries[index].name.matches(&name);
        let found: Vec<_> = (0..self.entries.len()).filter(matching).collect();
        let Some(&first) = found.first() else { return };
        self.used.extend(found);
        match record.verdict {
            Verdict::Failed | Verdict::NotJudged => record.verdict = Verdict::Known,
            Verdict::Passed => {
                let message = format!("{} passes, but is listed as a known failure", record.title());
                let unexpected = Diagnostic::finding("baseline", message).at(self.entries[first].place.clone());
                record.diagnostics.push(unexpected.help("take it out of the baseline"));
                record.verdict = Verdict::Failed;
            }
            _ => {}
        }
    }

    /// The lines that no test has matched.
    pub fn unused(&self) -> impl Iterator<Item = &Excerpt> {
        self.entries.iter().enumerate().filter(|(index, _)| !self.used.contains(index)).map(|(_, entry)| &entry.place)
    }

    /// The baseline under which these results would pass.
    pub fn write(mut out: impl Write, records: &[Record]) -> io::Result<()> {
        writeln!(out, "{VERSION}")?;
        for record in records {
            let passed_after_all = record.diagnostics.iter().any(|one| one.kind() == Some("baseline"));
            if matches!(record.verdict, Verdict::Failed | Verdict::NotJudged | Verdict::Known) && !passed_after_all {
                // The `./` keeps a name that starts with `#` from being a comment.
                let title = printable(plain(&record.title())).replace(" #", " *");
                writeln!(out, "{}{title}", if title.starts_with('#') { "./" } else { "" })?;
            }
        }
        Ok(())
    }
}
