//! The list of findings that someone has reviewed, and that are no longer to be reported.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Component, Path, PathBuf};

use wavetank_emu::launch::{Launch, Run};
use wavetank_emu::lint::Linted;
use wavetank_emu::{Finding, Kind};

use crate::site::Subject;
use crate::{Diagnostic, Diagnostics, Excerpt};

const HEADER: [&str; 2] = ["wavetank-suppressions", "1"];
/// The others can stop a run, or say that it was not judged.
const KINDS: [Kind; 5] = [Kind::Waitcnt, Kind::Hazard, Kind::Registers, Kind::Race, Kind::Uninit];
const MAX_ERRORS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Scope {
    /// A kernel or function, and an offset in it unless all of it is meant.
    Symbol(String, Option<u64>),
    /// The end of a source file's path, and a line.
    Line(PathBuf, usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Suppressions(HashSet<(Kind, Scope)>);

impl Suppressions {
    /// `file` is for messages.
    pub fn parse(file: impl Display, bytes: &[u8]) -> Result<Self, Diagnostics> {
        let not_text = || Diagnostic::error(format!("{file} is not UTF-8 text")).help("save it as UTF-8");
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(not_text)?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut lines = (1..).zip(text.split(['\n', '\r'])).filter(|(_, line)| !content(line).is_empty());
        let at = |(number, line): (usize, &str), error: Diagnostic| {
            let start = line.len() - line.trim_start().len();
            error.at(Excerpt::on_line(&file, number, line, start..start + content(line).len()))
        };
        let header = lines.next().unwrap_or((1, ""));
        check_header(content(header.1)).map_err(|error| at(header, error))?;
        let entries = lines.map(|line| entry(content(line.1)).map_err(|error| at(line, error)));
        let errors: Vec<_> = entries.clone().filter_map(Result::err).take(MAX_ERRORS).collect();
        if errors.is_empty() { Ok(Self(entries.flatten().collect())) } else { Err(Diagnostics(errors)) }
    }

    /// Removes the findings that are listed, and tells how many there were.
    pub fn apply_to_run(&self, launch: &Launch<'_>, run: &mut Run) -> usize {
        run.findings.extract_if(.., |finding| self.lists(Subject::Run(launch), finding)).count()
    }

    /// Removes the findings that are listed, and tells how many there were.
    pub fn apply_to_lint(&self, linted: &mut Linted<'_>) -> usize {
        let mut findings = std::mem::take(&mut linted.findings);
        let count = findings.extract_if(.., |finding| self.lists(Subject::Lint(linted), finding)).count();
        linted.findings = findings;
        count
    }

    fn lists(&self, subject: Subject<'_>, finding: &Finding) -> bool {
        let has = |scope| self.0.contains(&(finding.kind, scope));
        let has_address = || match symbol(&subject.name_address(&finding.place)) {
            Some((name, offset)) => has(Scope::Symbol(name.into(), offset)) || has(Scope::Symbol(name.into(), None)),
            None => false,
        };
        let has_line = |Excerpt { file, line, .. }| {
            let path = plain_path(&file);
            (0..path.iter().count()).any(|skipped| has(Scope::Line(path.iter().skip(skipped).collect(), line)))
        };
        !self.0.is_empty() && (has_address() || subject.source(&finding.place).any(has_line))
    }
}

/// A line without its comment, and the spaces around.
fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

fn check_header(line: &str) -> Result<(), Diagnostic> {
    let [name, version] = HEADER;
    match line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [first, second] if [first, second] == HEADER => Ok(()),
        [first, other] if first == name => {
            Err(Diagnostic::error(format!("the file has version {other}, and this wavetank reads version {version}")))
        }
        _ => Err(Diagnostic::error(format!("a list of suppressions starts with the line `{name} {version}`"))),
    }
}

fn entry(line: &str) -> Result<(Kind, Scope), Diagnostic> {
    let (name, place) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let kind = Kind::named(name).filter(|kind| KINDS.contains(kind)).ok_or_else(|| {
        Diagnostic::error(format!("`{name}` is no kind of finding that can be suppressed"))
            .help(format!("choose one of {}", KINDS.map(|kind| kind.to_string()).join(", ")))
    })?;
    let scope = source_line(place.trim()).or_else(|| {
        let (name, offset) = symbol(place).filter(|(name, _)| !name.is_empty() && !name.contains([' ', '\t', ':']))?;
        Some(Scope::Symbol(name.into(), offset))
    });
    let no_place = || {
        Diagnostic::error("expected a place after the kind, and nothing more")
            .help("write SYMBOL+0xOFFSET, SYMBOL or FILE:LINE, and start a comment with `#`")
    };
    Ok((kind, scope.ok_or_else(no_place)?))
}

/// `FILE:LINE`. A column after it, as a report gives, is ignored.
fn source_line(place: &str) -> Option<Scope> {
    fn numbered(text: &str) -> Option<(&str, usize)> {
        text.rsplit_once(':').and_then(|(rest, number)| Some((rest.trim(), number.trim().parse().ok()?)))
    }
    let (file, line) = numbered(place).map(|last| numbered(last.0).unwrap_or(last))?;
    (!file.is_empty()).then(|| Scope::Line(plain_path(file), line))
}

fn plain_path(path: &str) -> PathBuf {
    Path::new(&path.replace('\\', "/")).components().filter(|&part| part != Component::CurDir).collect()
}

/// `SYMBOL` or `SYMBOL+0xOFFSET`.
fn symbol(place: &str) -> Option<(&str, Option<u64>)> {
    let Some((name, offset)) = place.rsplit_once('+') else { return Some((place.trim(), None)) };
    let offset = u64::from_str_radix(offset.trim().to_lowercase().strip_prefix("0x")?, 16).ok()?;
    Some((name.trim(), Some(offset)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(text: &[u8]) -> Vec<String> {
        let errors = Suppressions::parse("f", text).unwrap_err().0;
        errors.iter().map(|error| error.to_string().lines().next().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        let expected = Suppressions(HashSet::from([
            (Kind::Hazard, Scope::Symbol("k".into(), Some(0x1c))),
            (Kind::Race, Scope::Symbol("k".into(), None)),
            (Kind::Uninit, Scope::Line("my dir/k.s".into(), 7)),
        ]));
        for text in [
            "wavetank-suppressions 1\nhazard k+0x1c\nrace k\nuninit my dir/k.s:7\n",
            "\u{feff}# why\r\n Wavetank-Suppressions\t1 \r\n\r\nHAZARD  k + 0X001C # ok\r\nRace\tk\runinit .\\my dir\\k.s:7:3",
        ] {
            assert_eq!(Suppressions::parse("f", text.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn each_bad_line_is_named() {
        let no_place = |line| format!("f:{line}:1: error: expected a place after the kind, and nothing more");
        assert_eq!(
            errors(
                b"wavetank-suppressions 1\r\n trap k\r\nrace\r\nrace k+12\r\nrace k\r\nrace k it is fine\r\nrace k.s:x"
            ),
            [
                vec!["f:2:2: error: `trap` is no kind of finding that can be suppressed".into()],
                [3, 4, 6, 7].map(no_place).into()
            ]
            .concat()
        );
    }

    #[test]
    fn another_format_is_refused() {
        let no_header = ["f:1:1: error: a list of suppressions starts with the line `wavetank-suppressions 1`"];
        assert_eq!(errors(b""), no_header);
        assert_eq!(errors(b"race k"), no_header);
        assert!(errors(b"wavetank-suppressions 2")[0].ends_with("has version 2, and this wavetank reads version 1"));
        assert_eq!(errors(b"\xff\xfew\0"), ["error: f is not UTF-8 text"]);
    }
}
