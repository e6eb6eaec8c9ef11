//! The JSON document of one shard of a suite, and how several are joined.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Document, JSON_VERSION, Record, Verdict};
use crate::{Diagnostic, Excerpt, Severity};

/// Which shard a document is, and where each of its results belongs in the whole suite.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// From 1.
    pub index: usize,
    pub count: usize,
    pub positions: Vec<usize>,
}

pub fn write_suite_json(out: impl Write, suite: &str, shard: Option<Part>, records: &[Record]) -> io::Result<()> {
    let (verdict, suite) = (Verdict::of(records), Some(suite.to_owned()));
    Document { version: JSON_VERSION, verdict, suite, shard, results: records }.write(out)
}

/// What a JUnit report or a baseline needs of a result.
#[derive(Deserialize)]
struct Stored {
    name: String,
    target: Option<String>,
    verdict: Verdict,
    diagnostics: Vec<StoredDiagnostic>,
    approximate: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct StoredDiagnostic {
    severity: String,
    kind: Option<String>,
    message: String,
    source: Vec<StoredPlace>,
    notes: Vec<String>,
    help: Vec<String>,
}

#[derive(Deserialize)]
struct StoredPlace {
    file: String,
    line: usize,
    column: Option<usize>,
}

impl From<StoredDiagnostic> for Diagnostic {
    fn from(stored: StoredDiagnostic) -> Self {
        let severity = [Severity::Warning, Severity::Note].into_iter().find(|one| one.name() == stored.severity);
        let bare = match stored.kind {
            Some(kind) if severity.is_none() => Self::finding(kind, stored.message),
            _ => Self::new(severity.unwrap_or(Severity::Error), stored.message),
        };
        let places = stored.source.into_iter().map(|place| Excerpt::unquoted(place.file, place.line, place.column));
        stored.help.iter().fold(stored.notes.iter().fold(places.fold(bare, Self::at), Self::note), Self::help)
    }
}

/// The results of all shards of a suite, in the order of one run.
#[derive(Debug)]
pub struct Merged {
    pub suite: String,
    /// Without their times and source lines, which JSON does not hold.
    pub records: Vec<Record>,
    /// Each result as its shard wrote it.
    originals: Vec<Box<RawValue>>,
}

impl Merged {
    /// Takes the name and the text of each document. Every shard must be there once, or a failure could go unseen.
    pub fn read(documents: &[(String, String)]) -> Result<Self, Diagnostic> {
        let (mut results, mut shards, mut whole) = (Vec::new(), BTreeMap::new(), None);
        for (name, text) in documents {
            let unreadable = |why: &dyn std::fmt::Display| {
                let error = Diagnostic::error(format!("{name} is not a suite's results: {why}"));
                error.help("write them with `wavetank conform --json FILE`")
            };
            let document: Document<Vec<Box<RawValue>>> =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| unreadable(&error))?;
            if document.version != JSON_VERSION {
                return Err(unreadable(&format!("this wavetank reads only version {JSON_VERSION}")));
            }
            let suite = document.suite.ok_or_else(|| unreadable(&"it names no suite"))?;
            let part =
                document.shard.unwrap_or(Part { index: 1, count: 1, positions: vec![0; document.results.len()] });
            if part.positions.len() != document.results.len() || !(1..=part.count).contains(&part.index) {
                return Err(unreadable(&"its `shard` does not fit"));
            }
            let (first, first_suite, count) = whole.get_or_insert((name, suite.clone(), part.count));
            if (&*first_suite, *count) != (&suite, part.count) {
                let what = format!("{first} is one of {count} shards of `{first_suite}`");
                return Err(Diagnostic::error(format!("{what}, but {name} is one of {} of `{suite}`", part.count)));
            }
            if let Some(other) = shards.insert(part.index, name) {
                return Err(Diagnostic::error(format!("{other} and {name} are both shard {}/{count}", part.index)));
            }
            for (position, original) in part.positions.into_iter().zip(document.results) {
                let stored: Stored = serde_json::from_str(original.get()).map_err(|error| unreadable(&error))?;
                let diagnostics = stored.diagnostics.into_iter().map(Diagnostic::from).collect();
                let (target, approximate) = (stored.target, stored.approximate);
                let record = Record { target, diagnostics, approximate, ..Record::new(stored.name, stored.verdict) };
                results.push(((position, part.index), record, original));
            }
        }
        let (_, suite, count) = whole.ok_or_else(|| Diagnostic::error("there is nothing to merge"))?;
        if let Some(missing) = (1..=count).find(|index| !shards.contains_key(index)) {
            return Err(Diagnostic::error(format!("shard {missing}/{count} is missing")));
        }
        results.sort_by_key(|result| result.0);
        let (records, originals) = results.into_iter().map(|(_, record, original)| (record, original)).unzip();
        Ok(Self { suite, records, originals })
    }

    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let (verdict, suite) = (Verdict::of(&self.records), Some(self.suite.clone()));
        Document { version: JSON_VERSION, verdict, suite, shard: None, results: &self.originals }.write(out)
    }
}
