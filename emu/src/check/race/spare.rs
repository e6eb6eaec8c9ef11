//! Waves that only repeat the loads of others. Triton makes them when a block is smaller than its workgroup.
//!
//! Such a load races with the other wave's store to the same place, but nothing comes of it unless the spare wave
//! writes something. So the report waits for that.

use rustc_hash::FxHashMap;

use super::report::Cause;
use crate::check::Findings;
use crate::observer::{Access, AccessKind, Space};
use crate::{Finding, Kind};

#[derive(Clone, Default)]
pub(super) struct Spare {
    has_written: bool,
    /// Where each load from global memory began when it first ran, by `Step::id`.
    first_loads: FxHashMap<usize, u64>,
    held: Vec<(Cause, Box<Finding>)>,
}

impl Spare {
    /// Takes the first and then the last of an instruction's accesses to LDS or global memory.
    #[inline]
    pub fn follow(&mut self, id: usize, access: &Access, findings: &mut Findings) {
        if access.kind != AccessKind::Load {
            self.has_written = true;
            while let Some((cause, finding)) = self.held.pop() {
                findings.report(Kind::Race, cause, |_| finding);
            }
        } else if access.space == Space::Global {
            self.first_loads.entry(id).or_insert(access.address);
        }
    }

    /// Whether this wave has written nothing, and a load of its own is one that another wave has made too.
    pub fn only_repeats(&self, load: usize, other: &Self) -> bool {
        !self.has_written && self.first_loads.get(&load).is_some_and(|own| other.first_loads.get(&load) == Some(own))
    }

    pub fn hold(&mut self, cause: Cause, describe: impl FnOnce() -> Box<Finding>) {
        if self.held.iter().all(|(other, _)| *other != cause) {
            self.held.insert(0, (cause, describe()));
        }
    }
}
