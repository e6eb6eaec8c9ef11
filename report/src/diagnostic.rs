//! A message about some input, laid out as a compiler would.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::site::{Related, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// A place in a source file, with its line where that is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(crate) column: Option<usize>,
    #[serde(skip)]
    quote: Option<(String, Range<usize>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
}

impl Excerpt {
    /// Quotes the line of `text` on which the bytes `span` start.
    pub fn in_text(file: impl fmt::Display, text: &str, span: Range<usize>) -> Self {
        let before = &text[..text.floor_char_boundary(span.start)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let number = before.matches('\n').count() + 1;
        let line = text[start..].lines().next().unwrap_or_default();
        Self::on_line(file, number, line, span.start - start..span.end.saturating_sub(start))
    }

    /// Quotes `line`, whose `number` counts from 1. The span is cut to fit it.
    pub fn on_line(file: impl fmt::Display, number: usize, line: &str, span: Range<usize>) -> Self {
        let line = line.trim_end_matches(['\r', '\n']);
        let start = line.floor_char_boundary(span.start);
        let end = line.ceil_char_boundary(span.end).max(start);
        let column = line[..start].chars().count() + 1;
        Self { quote: Some((line.to_owned(), start..end)), ..Self::unquoted(file, number, Some(column)) }
    }

    /// A place in a file that is not at hand.
    pub fn unquoted(file: impl fmt::Display, line: usize, column: Option<usize>) -> Self {
        Self { file: file.to_string(), line, column, quote: None, label: None }
    }

    /// Words to put under the span.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub(crate) fn place(&self) -> String {
        let column = self.column.map(|column| format!(":{column}")).unwrap_or_default();
        format!("{}:{}{column}", printable(&self.file), self.line)
    }

    fn elements(&self, kind: AnnotationKind, name_file: bool) -> Vec<Element<'_>> {
        let label = self.label.as_deref().map(printable);
        let Some((line, span)) = &self.quote else {
            let origin = name_file.then(|| Origin::path(self.place()).into());
            return origin.into_iter().chain(label.map(|label| Level::NOTE.message(label).into())).collect();
        };
        let snippet = Snippet::source(line).line_start(self.line).path(name_file.then(|| printable(&self.file)));
        vec![snippet.annotation(kind.span(span.clone()).label(label)).into()]
    }
}

/// Where, what and what next. `Display` gives the whole text, without a final newline.
///
/// The first line is `error[KIND]: ...` for a finding. For anything else that has a place it is
/// `FILE:LINE:COLUMN: error: ...`, which editors and LLVM's tests read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic(pub(crate) Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Parts {
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    message: String,
    /// The place itself, then those that lead to it.
    pub source: Vec<Excerpt>,
    #[serde(flatten)]
    pub site: Option<Site>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    notes: Vec<String>,
    help: Vec<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: impl fmt::Display) -> Self {
        let (kind, source, site, related, notes, help) = Default::default();
        Self(Box::new(Parts { severity, kind, message: message.to_string(), source, site, related, notes, help }))
    }

    pub fn error(message: impl fmt::Display) -> Self {
        Self::new(Severity::Error, message)
    }

    pub fn finding(kind: impl fmt::Display, message: impl fmt::Display) -> Self {
        let mut finding = Self::error(message);
        finding.0.kind = Some(kind.to_string());
        finding
    }

    /// The first call says where the problem is. Later ones add context, such as the macro calls that led there.
    #[must_use]
    pub fn at(mut self, excerpt: Excerpt) -> Self {
        self.0.source.push(excerpt);
        self
    }

    #[must_use]
    pub fn note(mut self, note: impl fmt::Display) -> Self {
        self.0.notes.push(note.to_string());
        self
    }

    #[must_use]
    pub fn help(mut self, help: impl fmt::Display) -> Self {
        self.0.help.push(help.to_string());
        self
    }

    pub(crate) fn site(mut self, site: Site, related: Vec<Related>) -> Self {
        (self.0.site, self.0.related) = (Some(site), related);
        self
    }

    pub fn kind(&self) -> Option<&str> {
        self.0.kind.as_deref()
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    fn all_notes(&self) -> impl Iterator<Item = String> {
        let Parts { site, related, notes, .. } = &*self.0;
        let related = site.iter().flat_map(|site| related.iter().map(|other| other.note(site)));
        site.iter().flat_map(Site::notes).chain(notes.iter().cloned()).chain(related)
    }

    /// The message, the notes and the help, a line each.
    pub(crate) fn plain_text(&self) -> String {
        let lines = [self.0.message.clone()].into_iter().chain(self.all_notes()).chain(self.0.help.iter().cloned());
        lines.map(|line| printable(&line).into_owned()).collect::<Vec<_>>().join("\n")
    }

    fn body(&self) -> Group<'_> {
        let excerpts = self.0.source.iter().enumerate().flat_map(|(index, excerpt)| match index {
            0 => excerpt.elements(AnnotationKind::Primary, self.0.kind.is_some()),
            _ => excerpt.elements(AnnotationKind::Context, true),
        });
        Group::with_level(Level::ERROR)
            .elements(excerpts)
            .elements(self.all_notes().map(|note| Level::NOTE.message(printable(&note).into_owned())))
            .elements(self.0.help.iter().map(|help| Level::HELP.message(printable(help))))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = self.0.severity.name();
        match (&self.0.kind, self.0.source.first()) {
            (Some(kind), _) => write!(f, "{severity}[{kind}]")?,
            (None, Some(excerpt)) => write!(f, "{}: {severity}", excerpt.place())?,
            (None, None) => f.write_str(severity)?,
        }
        write!(f, ": {}", printable(&self.0.message))?;
        let body = self.body();
        if body.is_empty() { Ok(()) } else { write!(f, "\n{}", Renderer::plain().render(&[body]).trim_end()) }
    }
}

/// Everything that is wrong with one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// Spells out control characters, so that a name taken from a file cannot drive the terminal or fake a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "start:\r\n  v_mov_b32 v256, 0\r\n";

    #[test]
    fn an_error_starts_with_its_place() {
        let excerpt = Excerpt::in_text("a.s", SOURCE, 20..24).label("here");
        let text = Diagnostic::error("no such register").at(excerpt).help("set a bank").to_string();
        let expected = "\
a.s:2:13: error: no such register
  |
2 |   v_mov_b32 v256, 0
  |             ^^^^ here
  |
  = help: set a bank";
        assert_eq!(text, expected);
    }

    #[test]
    fn a_finding_starts_with_its_kind() {
        let text = Diagnostic::finding("bounds", "too far").at(Excerpt::unquoted("k.cl", 7, Some(3))).to_string();
        assert_eq!(text, "error[bounds]: too far\n--> k.cl:7:3");
    }

    #[test]
    fn any_span_is_cut_to_its_line() {
        let text = "é\n\tü";
        for (start, end) in (0..9).flat_map(|start| (0..9).map(move |end| (start, end))) {
            let shown = Diagnostic::error("x").at(Excerpt::in_text("a.s", text, start..end)).to_string();
            assert!(shown.starts_with(if start < 3 { "a.s:1:" } else { "a.s:2:" }), "{shown}");
        }
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(Diagnostic::error("a\x1b[2J\nb").to_string(), r"error: a\u{1b}[2J\nb");
    }
}
