//! The result of one run or case, and the documents that list such results.

mod shards;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::{Deserialize, Serialize};

pub use self::shards::{Merged, Part, write_suite_json};
use crate::{Diagnostic, Diagnostics};

/// Of the JSON document. Adding a key does not change it.
const JSON_VERSION: u32 = 1;

/// In order, so that the verdict on several runs is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The compiler refuses the case, which neither passes nor fails a suite.
    Skipped,
    /// It does not pass, as a baseline expects.
    Known,
    Passed,
    /// Something is not modelled.
    NotJudged,
    Failed,
    /// The input could not be read, or does not fit together.
    Invalid,
}

impl Verdict {
    /// No records at all are not a pass, and nor are only skipped ones.
    pub fn of(records: &[Record]) -> Self {
        match records.iter().map(|record| record.verdict).max() {
            None => Self::Invalid,
            Some(Self::Skipped) => Self::NotJudged,
            Some(Self::Known) => Self::Passed,
            Some(verdict) => verdict,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Known => "known",
            Self::Passed => "passed",
            Self::NotJudged => "not judged",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
        }
    }
}

/// Elements of a buffer. They are text, since JSON has no NaN and many of its readers lose 64-bit integers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Values {
    pub buffer: String,
    #[serde(rename = "type")]
    pub element: String,
    /// The index of the first.
    pub start: usize,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// The file that was run or judged.
    pub name: String,
    pub target: Option<String>,
    pub kernel: Option<String>,
    pub verdict: Verdict,
    pub diagnostics: Vec<Diagnostic>,
    /// How many findings were left out, as reviewed.
    pub suppressed: usize,
    /// The operations that took part and are not modelled bit for bit, each with its error bound.
    pub approximate: BTreeMap<String, String>,
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Values>,
    /// Left out of JSON, so that the same run gives the same document.
    #[serde(skip)]
    pub time: Duration,
}

impl Record {
    pub fn new(name: impl ToString, verdict: Verdict) -> Self {
        Self {
            name: name.to_string(),
            target: None,
            kernel: None,
            verdict,
            diagnostics: Vec::new(),
            suppressed: 0,
            approximate: BTreeMap::new(),
            seed: None,
            buffers: Vec::new(),
            time: Duration::ZERO,
        }
    }

    pub fn invalid(name: impl ToString, why: impl Into<Diagnostics>) -> Self {
        Self { diagnostics: why.into().0, ..Self::new(name, Verdict::Invalid) }
    }

    /// The name, with the target if there is one.
    pub fn title(&self) -> String {
        self.target.as_ref().map_or_else(|| self.name.clone(), |target| format!("{} on {target}", self.name))
    }

    /// Says that approximate operations took part, if any did.
    pub fn caveat(&self) -> Option<String> {
        let operations: Vec<_> = self.approximate.iter().map(|(name, bound)| format!("{name} ({bound})")).collect();
        (!operations.is_empty()).then(|| format!("approximate operations took part: {}", operations.join(", ")))
    }

    fn test_case(&self) -> TestCase {
        let mut status = match self.verdict {
            Verdict::Passed => TestCaseStatus::success(),
            Verdict::Skipped | Verdict::Known => TestCaseStatus::skipped(),
            Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            // Not "skipped", which CI systems count as a pass.
            Verdict::NotJudged | Verdict::Invalid => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        if let Some(first) = self.diagnostics.first() {
            let details: Vec<_> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
            status.set_type(self.verdict.name()).set_message(first.message()).set_description(details.join("\n"));
        }
        let mut case = TestCase::new(self.name.as_str(), status);
        case.set_classname(self.target.as_deref().unwrap_or("wavetank")).set_time(self.time);
        case.system_out = self.caveat().map(Into::into);
        case
    }
}

#[derive(Serialize, Deserialize)]
struct Document<R> {
    version: u32,
    verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suite: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shard: Option<Part>,
    results: R,
}

impl<R: Serialize> Document<R> {
    fn write(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out)
    }
}

pub fn write_json(out: impl Write, records: &[Record]) -> io::Result<()> {
    Document { version: JSON_VERSION, verdict: Verdict::of(records), suite: None, shard: None, results: records }
        .write(out)
}

pub fn write_junit(out: impl Write, suite: &str, records: &[Record]) -> io::Result<()> {
    let mut suite = TestSuite::new(suite);
    suite.add_test_cases(records.iter().map(Record::test_case));
    Report::new("wavetank").add_test_suite(suite).serialize(out).map_err(io::Error::other)
}
