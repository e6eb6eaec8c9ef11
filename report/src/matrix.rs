//! A page that crosses opcodes with types, and leads to each failure.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::escape::escape;

use crate::{Record, Verdict};

const HEAD: &str = "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Legalizer conformance</title>\n<style>\
body{font:14px system-ui,sans-serif;margin:2em}table{border-collapse:collapse}td,th{border:1px solid #ccc;padding:2px 5px;text-align:center}\
th{background:#fff;position:sticky;top:0;left:0}th[scope=row]{text-align:left}pre{background:#f4f4f4;padding:1em;overflow:auto}\
.passed{background:#cdeccd}.failed,.invalid{background:#f5b5b5}.known{background:#f8dcc0}.not.judged{background:#f5eab0}.skipped{color:#888}\
</style>\n<h1>Legalizer conformance</h1>\n\
<p>A cell counts the cases that passed, out of those that were judged. ✗ leads to a failure, and ? to a case that was not judged. \
A dash marks cases that llc refuses; point at a cell for the reasons.</p>\n";

/// A record's name is `OPCODE.TYPE.MORE`. `source` gives the file that its findings speak of.
pub fn write_matrix(
    mut out: impl Write,
    records: &[Record],
    source: &dyn Fn(&Record) -> Option<String>,
) -> io::Result<()> {
    let mut tables = BTreeMap::<_, BTreeMap<_, BTreeMap<_, Vec<_>>>>::new();
    for (number, record) in records.iter().enumerate() {
        let mut parts = record.name.split('.');
        let (opcode, ty) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let table = tables.entry(record.target.as_deref().unwrap_or_default()).or_default();
        table.entry(opcode).or_default().entry(order(ty)).or_default().push((number, record));
    }
    out.write_all(HEAD.as_bytes())?;
    for (target, rows) in &tables {
        let columns: std::collections::BTreeSet<_> = rows.values().flat_map(BTreeMap::keys).collect();
        write!(out, "<h2>{}</h2>\n<table><tr><td>", escape(*target))?;
        columns.iter().try_for_each(|column| write!(out, "<th scope=\"col\">{}", escape(column.2)))?;
        for (opcode, cells) in rows {
            write!(out, "\n<tr><th scope=\"row\">{}", escape(*opcode))?;
            columns.iter().try_for_each(|column| cell(&mut out, cells.get(column).map_or(&[], Vec::as_slice)))?;
        }
        writeln!(out, "</table>")?;
    }
    for (number, record) in records.iter().enumerate().filter(|(_, record)| has_section(record)) {
        writeln!(out, "<h3 id=\"case{number}\">{}: {}</h3>", escape(record.title()), record.verdict.name())?;
        record
            .diagnostics
            .iter()
            .try_for_each(|diagnostic| writeln!(out, "<pre>{}</pre>", escape(diagnostic.to_string())))?;
        source(record)
            .into_iter()
            .try_for_each(|text| writeln!(out, "<p>{}.mir:</p><pre>{}</pre>", escape(&record.name), escape(text)))?;
    }
    out.flush()
}

fn has_section(record: &Record) -> bool {
    !matches!(record.verdict, Verdict::Passed | Verdict::Skipped)
}

/// Scalars, then pointers, then vectors, each by its numbers from the last.
fn order(ty: &str) -> (Option<usize>, Vec<u32>, &str) {
    let numbers = ty.rsplit(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
    (['s', 'p', 'v'].iter().position(|letter| ty.starts_with(*letter)), numbers, ty)
}

fn cell(out: &mut impl Write, cases: &[(usize, &Record)]) -> io::Result<()> {
    let Some(worst) = cases.iter().map(|(_, record)| record.verdict).max() else { return write!(out, "<td>") };
    let with = |verdict| cases.iter().filter(move |(_, record)| record.verdict == verdict);
    let reason = |(_, record): &(usize, &Record)| {
        format!("{}: {}", record.name, record.diagnostics.first().map_or("", |why| why.message()))
    };
    let reasons: Vec<_> = with(Verdict::Skipped).map(reason).collect();
    write!(out, "<td class=\"{}\" title=\"{}\">", worst.name(), escape(reasons.join("\n")))?;
    match cases.len() - reasons.len() {
        0 => write!(out, "–")?,
        judged => write!(out, "{}/{judged}", with(Verdict::Passed).count())?,
    }
    cases.iter().filter(|(_, record)| has_section(record)).try_for_each(|(number, record)| {
        let mark = if record.verdict == Verdict::NotJudged { '?' } else { '✗' };
        write!(out, " <a href=\"#case{number}\" title=\"{}\">{mark}</a>", escape(&record.name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Diagnostic;

    #[test]
    fn a_failure_is_linked_and_its_text_stays_text() {
        let mut failed = Record::new("G_ADD.v2s16.uniform", Verdict::Failed);
        failed.diagnostics.push(Diagnostic::finding("mismatch", "<script>"));
        let records = [
            Record::new("G_ADD.v2s16.divergent", Verdict::Passed),
            failed,
            Record::new("G_ADD.s8.uniform", Verdict::Skipped),
        ];
        let mut page = Vec::new();
        write_matrix(&mut page, &records, &|_| Some("%0:_(<2 x s16>)".to_owned())).unwrap();
        let page = String::from_utf8(page).unwrap();
        assert!(page.contains("1/2 <a href=\"#case1\"") && page.contains("id=\"case1\""), "{page}");
        assert!(
            page.contains("&lt;script&gt;") && page.contains("&lt;2 x s16&gt;") && !page.contains("<script"),
            "{page}"
        );
        assert!(page.find(">s8") < page.find(">v2s16"), "{page}");
    }
}
