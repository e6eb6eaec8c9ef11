//! Puts what `lint` returns into words.

use wavetank_emu::Finding;
use wavetank_emu::lint::Linted;

use crate::run::{excerpt, verdict};
use crate::site::Site;
use crate::{Diagnostic, Record};

impl Record {
    pub fn of_lint(name: impl ToString, linted: &Linted<'_>) -> Self {
        Self {
            target: Some(linted.object().target().to_string()),
            kernel: Some(linted.name.clone()),
            diagnostics: linted.findings.iter().map(|finding| describe(linted, finding)).collect(),
            ..Self::new(name, verdict(&linted.findings))
        }
    }
}

fn describe(linted: &Linted<'_>, finding: &Finding) -> Diagnostic {
    let mut diagnostic = Diagnostic::finding(finding.kind, &finding.message)
        .through(linted.source_at(finding.place.address).iter().enumerate().map(excerpt))
        .site(Site::in_code(linted, &finding.place));
    for (how, place) in &finding.related {
        diagnostic = diagnostic.note(format!("{how}, {}", Site::in_code(linted, place).instruction()));
    }
    finding.help.iter().fold(diagnostic, Diagnostic::help)
}
