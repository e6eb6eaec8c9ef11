//! What all of a program's processes have found. Each cause is reported once, however many launches meet it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use wavetank_emu::Kind;
use wavetank_emu::launch::{Launch, Run};
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

use crate::Options;

/// A program that ignores errors may repeat one without end.
const MAX_WARNINGS: usize = 20;

pub(crate) struct Log {
    pub options: Options,
    entries: Mutex<Entries>,
}

struct Entries {
    record: Record,
    seen: HashSet<String>,
    warnings: usize,
}

impl Log {
    pub fn new(program: &str, options: Options) -> Self {
        let entries = Entries { record: Record::new(program, Verdict::Passed), seen: HashSet::new(), warnings: 0 };
        Self { options, entries: Mutex::new(entries) }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().expect("no thread panics")
    }

    /// The verdict so far, and the approximate operations that took part.
    pub fn record(&self) -> Record {
        self.entries().record.clone()
    }

    pub fn error(&self, verdict: Verdict, error: &Diagnostic) {
        let mut entries = self.entries();
        entries.record.verdict = entries.record.verdict.max(verdict);
        if entries.seen.insert(error.message().to_owned()) {
            (self.options.report)(error);
        }
    }

    /// It leaves the verdict alone, since a program may mean to get an error.
    pub fn warn(&self, message: String) {
        let mut entries = self.entries();
        if entries.warnings < MAX_WARNINGS && entries.seen.insert(message.clone()) {
            entries.warnings += 1;
            let warning = Diagnostic::new(Severity::Warning, message);
            let is_last = entries.warnings == MAX_WARNINGS;
            (self.options.report)(&if is_last { warning.note("later warnings are left out") } else { warning });
        }
    }

    pub fn run(&self, launch: &Launch<'_>, mut run: Run) {
        if run.is_clean() && run.approximate.is_empty() {
            return;
        }
        let mut entries = self.entries();
        self.options.suppressions.apply_to_run(launch, &mut run);
        let place = |address| format!("{} {}", launch.kernel().name, launch.name_address(address));
        run.findings
            .retain(|finding| entries.seen.insert(format!("{} {}", finding.kind, place(finding.place.address))));
        for finding in run.findings.iter_mut().filter(|finding| finding.help.is_none()) {
            finding.help = advice(finding.kind, &finding.message).map(str::to_owned);
        }
        let record = Record::of_run("", launch, &run);
        record.diagnostics.iter().for_each(self.options.report);
        entries.record.verdict = entries.record.verdict.max(record.verdict);
        entries.record.approximate.extend(record.approximate);
    }
}

fn advice(kind: Kind, message: &str) -> Option<&'static str> {
    match kind {
        Kind::Bounds if message.ends_with("far from every buffer") => {
            Some("a kernel reaches only memory that HIP allocated or registered, not the host's heap or stack")
        }
        Kind::Limit => Some("a launch must end before the next HIP call starts, so it cannot wait for one"),
        _ => None,
    }
}
