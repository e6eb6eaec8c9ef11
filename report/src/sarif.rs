//! Findings in SARIF 2.1.0, which code hosts and editors show beside the source.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::site::Site;
use crate::{Diagnostic, Excerpt, Record, Verdict, printable};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// What is not a finding, such as a file that cannot be read, is a notification of the run.
pub fn write_sarif(mut out: impl Write, records: &[Record]) -> io::Result<()> {
    let all = records.iter().flat_map(|record| record.diagnostics.iter().map(move |diagnostic| (record, diagnostic)));
    let kinds: BTreeSet<_> = all.clone().filter_map(|(_, diagnostic)| diagnostic.kind()).collect();
    let entries = |are_findings: bool| {
        let chosen = all.clone().filter(|(_, diagnostic)| diagnostic.kind().is_some() == are_findings);
        chosen.map(|(record, diagnostic)| entry(record, diagnostic)).collect::<Vec<_>>()
    };
    let is_judged = |record: &Record| matches!(record.verdict, Verdict::Passed | Verdict::Failed);
    let run = json!({
        "tool": { "driver": {
            "name": "wavetank",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": kinds.iter().map(|kind| json!({ "id": kind })).collect::<Vec<_>>(),
        } },
        "invocations": [{
            "executionSuccessful": records.iter().all(is_judged),
            "toolExecutionNotifications": entries(false),
        }],
        "columnKind": "unicodeCodePoints",
        "results": entries(true),
    });
    writeln!(out, "{:#}", json!({ "version": "2.1.0", "runs": [run] }))
}

fn entry(record: &Record, diagnostic: &Diagnostic) -> Value {
    let parts = &diagnostic.0;
    let mut entry = json!({
        "level": parts.severity.name(),
        "message": message(&diagnostic.plain_text()),
        "locations": [location(record, &parts.source, parts.site.as_ref())],
        "properties": { "target": record.target },
    });
    if let Some(kind) = diagnostic.kind() {
        let related = parts.related.iter().enumerate().map(|(id, related)| {
            let mut location = location(record, &related.source, Some(&related.site));
            (location["id"], location["message"]) = (id.into(), message(&printable(&related.label)));
            location
        });
        (entry["ruleId"], entry["relatedLocations"]) = (kind.into(), related.collect());
    }
    entry
}

/// The source line if one is known, and otherwise the file that was judged.
fn location(record: &Record, source: &[Excerpt], site: Option<&Site>) -> Value {
    let path = source.first().map_or(&record.name, |excerpt| &excerpt.file);
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_PATHS));
    let mut location = json!({ "physicalLocation": { "artifactLocation": { "uri": uri } } });
    if let Some(Excerpt { line, column, .. }) = source.first() {
        location["physicalLocation"]["region"] = json!({ "startLine": line, "startColumn": column.unwrap_or(1) });
    }
    if let Some(Site { kernel, address, .. }) = site {
        location["logicalLocations"] = json!([{ "name": kernel, "fullyQualifiedName": address, "kind": "function" }]);
    }
    location
}

/// In SARIF, braces mark a placeholder and `[a](b)` is a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_a_file_stay_text() {
        let mut record = Record::new("/a b/c#.s", Verdict::Failed);
        record.diagnostics.push(Diagnostic::finding("hazard", "{0} [x](y)"));
        let result = entry(&record, &record.diagnostics[0]);
        assert_eq!(result["message"]["text"], "{{0}} [x] (y)");
        assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "file:///a%20b/c%23.s");
    }
}
