//! Collects what checkers find, with one report for each cause.

use std::collections::HashSet;
use std::fmt::Display;

use wavetank_isa::Inst;

use super::Checks;
use crate::finding::Stop;
use crate::observer::Step;
use crate::{Finding, Kind, Place};

#[derive(Default)]
pub(crate) struct Findings {
    /// The address of each instruction that has run, and the instruction, by `Step::id`.
    instructions: Vec<(u64, Inst)>,
    causes: HashSet<(Kind, [u64; 2])>,
    pub(super) found: Vec<Finding>,
    overflowed: bool,
}

impl Findings {
    /// Calls `describe` unless the cause has been reported. A cause is any two numbers, such as two addresses.
    pub fn report(&mut self, kind: Kind, cause: [u64; 2], describe: impl FnOnce(&Self) -> Box<Finding>) {
        if self.causes.contains(&(kind, cause)) {
            return;
        }
        if self.found.len() < Checks::MAX_FINDINGS {
            self.causes.insert((kind, cause));
            self.found.push(*describe(self));
        } else {
            self.overflowed = true;
        }
    }

    /// Leaves the run unjudged. `what` is the subject of "is not modelled".
    pub fn give_up(&mut self, step: &Step<'_>, what: impl Display) {
        self.report(Kind::Unsupported, [0; 2], |_| Stop::unsupported(what).at(step.place()));
    }

    /// The address of the instruction that had this `Step::id`.
    pub fn address(&self, id: usize) -> u64 {
        self.instructions[id].0
    }

    /// The instruction that had this `Step::id`, as run by a wave of a workgroup.
    pub fn place(&self, id: usize, group: [u32; 3], wave: usize) -> Place {
        let (address, inst) = &self.instructions[id];
        Place { address: *address, instruction: Some(inst.to_string()), group, wave: wave as u32 }
    }

    pub(super) fn remember(&mut self, step: &Step<'_>) {
        self.instructions.push((step.address, step.inst.clone()));
    }

    pub(super) fn instructions(&self) -> usize {
        self.instructions.len()
    }

    pub(super) fn finish(self) -> (Vec<Finding>, bool) {
        (self.found, self.overflowed)
    }
}
