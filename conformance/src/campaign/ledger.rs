//! What a campaign has found. The sum of its entries does not depend on their order, so shards merge to one run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::plan::{BATCH, batch_of};

/// How many of a group's kernels are listed, and how many reduced forms are kept to recognise it by.
const LISTED: usize = 10;
const FORMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Class {
    WrongCode,
    /// One of the emulator's checks, such as a missing wait.
    Checker,
    Crash,
    Hang,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::WrongCode, Self::Checker, Self::Crash, Self::Hang];

    pub fn name(self) -> &'static str {
        match self {
            Self::WrongCode => "wrong-code",
            Self::Checker => "checker",
            Self::Crash => "crash",
            Self::Hang => "hang",
        }
    }
}

/// What the failures of a group have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    pub class: Class,
    pub title: String,
}

impl Cause {
    /// The name of its folder: some words of the title, and a hash of all of it.
    pub fn id(&self) -> String {
        let words = self.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut id = self.class.name().to_owned();
        for word in words.take(7) {
            if id.len() + word.len() < 56 {
                id = format!("{id}-{}", word.to_ascii_lowercase());
            }
        }
        // FNV-1a, since it must be the same in every build.
        let hash =
            self.title.bytes().fold(0x811c_9dc5u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        format!("{id}-{:06x}", hash >> 8)
    }
}

/// What a kernel must have to be like a reduced one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Form {
    pub global_isel: bool,
    pub operations: BTreeSet<String>,
    pub opcodes: BTreeSet<String>,
}

impl Form {
    pub fn is_within(&self, other: &Self) -> bool {
        self.global_isel == other.global_isel
            && self.operations.is_subset(&other.operations)
            && self.opcodes.is_subset(&other.opcodes)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Reproducer {
    pub text: String,
    /// Those of the kernel's flags that it still needs.
    pub flags: Vec<String>,
    pub input: Option<String>,
    /// What `verify` says of it.
    pub message: String,
    pub form: Form,
    pub instructions: usize,
    /// llc's limit of time in seconds, or of memory in bytes, that a hang or a crash was seen under.
    pub limits: (u64, u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    pub index: u64,
    pub cause: Cause,
    /// None if the group has one already that will do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproducer: Option<Reproducer>,
}

/// One line of the journal: the results of a batch, or of the rest of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub first: u64,
    pub count: u64,
    /// How many kernels got no verdict, for each reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unjudged: BTreeMap<String, u64>,
    /// The journal has only those that no line before has.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub opcodes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub count: u64,
    /// The lowest indices.
    pub indices: BTreeSet<u64>,
    /// With its kernel's index.
    pub best: Option<(u64, Reproducer)>,
    pub forms: BTreeSet<Form>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// How many kernels of each batch are done, by its first index.
    done: BTreeMap<u64, u64>,
    pub kernels: u64,
    pub unjudged: BTreeMap<String, u64>,
    pub opcodes: BTreeSet<String>,
    pub groups: BTreeMap<Cause, Group>,
}

impl Ledger {
    /// The first index of its batch that is still to do.
    pub fn next_in_batch(&self, index: u64) -> u64 {
        let first = batch_of(index).start;
        first + self.done.get(&first).unwrap_or(&0)
    }

    /// Leaves in an entry what is new. Kernels that are done already are not counted again, but may bring a reproducer.
    pub fn trim(&self, entry: &mut Entry) {
        entry.opcodes.retain(|opcode| !self.opcodes.contains(opcode));
        let done = self.next_in_batch(entry.first).saturating_sub(entry.first);
        if done >= entry.count {
            (entry.count, entry.unjudged) = (0, BTreeMap::new());
        } else {
            (entry.first, entry.count) = (entry.first + done, entry.count - done);
        }
        let counted = entry.first..entry.first.saturating_add(entry.count);
        entry.failures.retain(|failure| {
            counted.contains(&failure.index)
                || failure.reproducer.as_ref().is_some_and(|new| self.improves(failure, new))
        });
    }

    fn improves(&self, failure: &Failure, new: &Reproducer) -> bool {
        // Where the cause is known before a reduction, only the lowest index is sure to be reduced in every run.
        let rank = |index: u64, one: &Reproducer| {
            (if failure.cause.class == Class::WrongCode { one.instructions } else { 0 }, index)
        };
        let best = self.groups.get(&failure.cause).and_then(|group| group.best.as_ref());
        best.is_none_or(|(index, best)| rank(failure.index, new) < rank(*index, best))
    }

    /// Gives the causes that have a new reproducer.
    pub fn add(&mut self, entry: Entry) -> Vec<Cause> {
        let done = self.done.entry(batch_of(entry.first).start).or_default();
        *done = done.saturating_add(entry.count).min(BATCH);
        self.kernels = self.kernels.saturating_add(entry.count);
        for (reason, count) in entry.unjudged {
            let total = self.unjudged.entry(reason).or_default();
            *total = total.saturating_add(count);
        }
        self.opcodes.extend(entry.opcodes);
        let mut changed = Vec::new();
        for failure in entry.failures {
            let is_best = failure.reproducer.as_ref().is_some_and(|new| self.improves(&failure, new));
            let group = self.groups.entry(failure.cause.clone()).or_default();
            group.count += u64::from(
                group.count == 0 || failure.index.checked_sub(entry.first).is_some_and(|at| at < entry.count),
            );
            group.indices.insert(failure.index);
            if group.indices.len() > LISTED {
                group.indices.pop_last();
            }
            let Some(reproducer) = failure.reproducer else { continue };
            if group.forms.len() < FORMS {
                group.forms.insert(reproducer.form.clone());
            }
            if is_best {
                group.best = Some((failure.index, reproducer));
                changed.push(failure.cause);
            }
        }
        changed
    }

    pub fn summary(&self) -> Summary {
        let finding = |(cause, group): (&Cause, &Group)| {
            let (index, best) = group.best.as_ref()?;
            let (kernels, indices) = (group.count, group.indices.iter().copied().collect());
            Some(Finding {
                id: cause.id(),
                cause: cause.clone(),
                kernels,
                indices,
                index: *index,
                instructions: best.instructions,
            })
        };
        Summary {
            version: super::plan::VERSION,
            kernels: self.kernels,
            judged: self.unjudged.values().fold(self.kernels, |left, count| left.saturating_sub(*count)),
            unjudged: self.unjudged.clone(),
            opcodes: self.opcodes.clone(),
            findings: self.groups.iter().filter_map(finding).collect(),
        }
    }
}

/// A campaign's results. They hold no times, so the same kernels give the same summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Of this format.
    pub version: u32,
    pub kernels: u64,
    pub judged: u64,
    /// How many kernels got no verdict, for each reason.
    pub unjudged: BTreeMap<String, u64>,
    /// The machine instructions that the compiled kernels hold.
    pub opcodes: BTreeSet<String>,
    pub findings: Vec<Finding>,
}

/// A group of failures with one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its folder's name.
    pub id: String,
    #[serde(flatten)]
    pub cause: Cause,
    pub kernels: u64,
    /// Of the first few.
    pub indices: Vec<u64>,
    /// Of the kernel that `reduced.ll` comes from.
    pub index: u64,
    /// In `reduced.ll`.
    pub instructions: usize,
}

impl Summary {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("its keys are strings") + "\n"
    }
}
