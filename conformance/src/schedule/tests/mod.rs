//! Small functions of MIR, written here.

mod aliases;
mod legality;
mod requests;
mod rules;
mod solver;

use wavetank_report::Verdict;

use super::code::{Dump, Function};
use super::legality::{Pass, Region};
use super::{Dumps, Options, Report, Source};

/// One instruction for each line or `;`-separated part of `body`.
fn mir(module: &str, body: &str) -> Source {
    let indented = |text: &str| text.split([';', '\n']).map(|line| format!("  {}\n", line.trim())).collect::<String>();
    let stack = "stack:\n  - { id: 0, type: spill-slot, size: 8 }\n  - { id: 1, size: 8 }\n\
 fixedStack:\n  - { id: 0, isImmutable: true }\n  - { id: 1, isImmutable: false }";
    let text =
        format!("--- |\n{}...\n---\nname: f\n{stack}\nbody: |\n  bb.0:\n{}...\n", indented(module), indented(body));
    Source { name: "f.mir".into(), text }
}

fn judge(module: &str, before: &str, after: &str) -> Report {
    let options = Options { apply: true, ..Options::default() };
    super::judge("f.mir", &Dumps::pair(mir(module, before), mir(module, after)), &options)
}

impl Report {
    fn verdict(&self) -> Verdict {
        Verdict::of(&self.records)
    }

    fn messages(&self) -> String {
        self.records.iter().flat_map(|record| &record.diagnostics).map(|it| format!("{it}\n")).collect()
    }

    /// An empty `finding` stands for none.
    #[track_caller]
    fn expect(&self, finding: &str, case: &str) {
        let verdict = if finding.is_empty() { Verdict::Passed } else { Verdict::Failed };
        assert!(self.verdict() == verdict && self.messages().contains(finding), "{case}\n{}", self.messages());
    }
}

/// Swaps the first two instructions.
#[track_caller]
fn check_swap(module: &str, body: &str, finding: &str) {
    let mut lines: Vec<_> = body.split(';').collect();
    lines.swap(0, 1);
    judge(module, body, &lines.join(";")).expect(finding, body);
}

fn with_region<T>(body: &str, look: impl FnOnce(&Region<'_>) -> T) -> T {
    let source = mir("", body);
    let dump = Dump::read(&source);
    let function = Function::read(&dump, &dump.file.functions[0]).unwrap();
    look(&Pass::judge(&function, &function).regions[0])
}
