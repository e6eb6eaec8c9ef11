//! Puts what `lint` returns into words.

use wavetank_emu::lint::Linted;

use crate::Record;
use crate::run::verdict;
use crate::site::Subject;

impl Record {
    pub fn of_lint(name: impl ToString, linted: &Linted<'_>) -> Self {
        let mut record = Self {
            target: Some(linted.object().target().to_string()),
            kernel: Some(linted.name.clone()),
            ..Self::new(name, verdict(&linted.findings))
        };
        let origin = format!("in `{}` of {}", linted.name, record.title());
        let describe = |finding| Subject::Lint(linted).describe(finding).note(&origin);
        record.diagnostics.extend(linted.findings.iter().map(describe));
        record
    }
}
