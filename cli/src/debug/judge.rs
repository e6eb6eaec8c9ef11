//! What becomes of the buffers when a kernel that is being debugged ends: a case's verdict, `--print` and `--save`.

use wavetank_conformance::{Case, Prepared};
use wavetank_debug::{Judge, Judgement, WrongElement};
use wavetank_emu::launch::{Launch, Run};
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

use crate::outcome::Refusal;
use crate::run::Kernel;

pub(super) struct Outputs<'a> {
    kernel: &'a Kernel,
    case: Option<&'a Case>,
    /// Its buffers are empty but while a run is judged.
    prepared: Prepared<'a>,
}

impl<'a> Outputs<'a> {
    /// Also gives the launch, which takes the buffers, and the names of their types.
    pub(super) fn split(
        kernel: &'a Kernel,
        case: Option<&'a Case>,
        mut prepared: Prepared<'a>,
    ) -> (Self, Launch<'a>, Vec<Option<String>>) {
        let own = |name: &str| Some(prepared.buffer(name).ok()?.1.element?.to_string());
        let mut elements: Vec<_> = prepared.launch.buffers.iter().map(|buffer| own(&buffer.name)).collect();
        for (key, element) in case.map(Case::expected_types).unwrap_or_default() {
            if let Some(index) = index_of(&prepared, key) {
                elements[index].get_or_insert(element.to_string());
            }
        }
        let contents: Vec<_> =
            prepared.launch.buffers.iter_mut().map(|buffer| std::mem::take(&mut buffer.bytes)).collect();
        let mut launch = prepared.launch.clone();
        launch.buffers.iter_mut().zip(contents).for_each(|(buffer, bytes)| buffer.bytes = bytes);
        (Self { kernel, case, prepared }, launch, elements)
    }

    fn conclude(&self, run: &Run) -> Result<Judgement, Refusal> {
        let Self { kernel, case, prepared } = self;
        let mut record = match case {
            Some(case) => case.judge(prepared, run)?,
            None => Record::of_run(kernel.code.display(), &prepared.launch, run),
        };
        let mut printed = Vec::new();
        kernel.deliver(prepared, run, &mut record, Some(&mut printed))?;
        // The case's own come after the run's findings, which have each been shown.
        let mut diagnostics: Vec<_> =
            record.diagnostics.iter().filter(|diagnostic| diagnostic.kind() == Some("mismatch")).cloned().collect();
        diagnostics.extend(record.caveat().map(|caveat| Diagnostic::new(Severity::Note, caveat)));
        let mismatch = case.and_then(|case| case.first_mismatch(prepared));
        let first_wrong = mismatch.and_then(|mismatch| {
            let buffer = index_of(prepared, &mismatch.buffer)?;
            Some(WrongElement { buffer, byte: mismatch.byte as u64, element: mismatch.element.to_string() })
        });
        Ok(Judgement {
            verdict: record.verdict,
            printed: String::from_utf8_lossy(&printed).into(),
            diagnostics,
            first_wrong,
        })
    }
}

fn index_of(prepared: &Prepared<'_>, key: &str) -> Option<usize> {
    prepared.launch.find_buffer(key.trim().trim_start_matches('@')).ok()
}

impl Judge for Outputs<'_> {
    fn has_expectations(&self) -> bool {
        self.case.is_some()
    }

    fn judge(&mut self, run: &Run, buffers: Vec<Vec<u8>>) -> Judgement {
        self.prepared.launch.buffers.iter_mut().zip(buffers).for_each(|(buffer, bytes)| buffer.bytes = bytes);
        let judgement = self.conclude(run);
        self.prepared.launch.buffers.iter_mut().for_each(|buffer| buffer.bytes = Vec::new());
        judgement.unwrap_or_else(|Refusal(diagnostics)| Judgement {
            verdict: Verdict::Invalid,
            printed: String::new(),
            diagnostics,
            first_wrong: None,
        })
    }
}
