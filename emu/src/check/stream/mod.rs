//! The checks that follow from the stream of instructions alone: `waitcnt`, `hazard` and `registers`.
//!
//! Each is a small model that steps over [`Site`]s. A run steps it along the path that a wave takes, and `lint` along
//! every path.

mod facts;
mod memo;
mod run;
#[cfg(test)]
pub(super) mod tests;

use std::ops::Index;

use wavetank_isa::{Inst, Target};

pub(crate) use self::facts::{Depctr, Facts, Footprint, Use, hwreg};
pub(super) use self::run::Stream;
use super::hazard::{History, Roles, Rules};
use super::waitcnt::{Effect, InFlight, WaveId};
use crate::finding::Stop;
use crate::{Finding, Kind, Place};

/// An instruction at its address, with all that the models need to know of it.
pub(crate) struct Site {
    pub address: u64,
    pub facts: Facts,
    pub(super) effect: Effect,
    pub(super) roles: Roles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(u32);

/// The instructions of one kernel or function.
pub(crate) struct Sites {
    target: Target,
    /// Where a0 is among the vector registers.
    first_agpr: u32,
    rules: Rules,
    sites: Vec<Site>,
}

impl Sites {
    pub fn new(target: Target, accum_offset: Option<u32>, rules: Rules) -> Self {
        Self { target, first_agpr: accum_offset.unwrap_or(256), rules, sites: Vec::new() }
    }

    /// The instruction's VGPRs must be in their true banks.
    pub fn add(&mut self, address: u64, inst: Inst) -> SiteId {
        let facts = Facts::new(inst, self.first_agpr);
        let (effect, roles) = (Effect::of(&facts), Roles::of(&facts, &self.rules));
        self.sites.push(Site { address, facts, effect, roles });
        SiteId(self.sites.len() as u32 - 1)
    }

    pub fn len(&self) -> usize {
        self.sites.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter()
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.rules
    }
}

impl Index<SiteId> for Sites {
    type Output = Site;

    #[inline]
    fn index(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }
}

/// All that the models remember of the instructions on a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Past {
    pub in_flight: InFlight,
    pub history: History,
}

impl Past {
    pub fn step(&mut self, sites: &Sites, id: SiteId, is_expert: bool, found: &mut Vec<Violation>) {
        self.in_flight.step(sites, id, is_expert, found);
        self.history.step(sites, id, found);
    }

    /// Adds another path, and tells whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        self.in_flight.join(&other.in_flight) | self.history.join(&other.history)
    }

    /// One more than the instructions that it remembers. The cost of a step is in proportion.
    pub fn size(&self) -> usize {
        1 + self.in_flight.len() + self.history.len()
    }
}

/// What a model finds at the instruction that it steps over.
#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub kind: Kind,
    message: String,
    help: Option<String>,
    lanes: Option<u64>,
    earlier: Vec<Earlier>,
}

#[derive(Clone, Debug)]
struct Earlier {
    site: SiteId,
    /// None for the wave at fault.
    wave: Option<WaveId>,
    label: String,
}

impl Violation {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None, lanes: None, earlier: Vec::new() }
    }

    /// Says that a check has no answer here, if it has none.
    pub fn unless_modelled(facts: &Facts) -> Option<Self> {
        let target = facts.inst.target();
        let subject = match (Rules::cover(target), Rules::cover_instruction(facts)) {
            (false, _) => target.to_string(),
            (_, false) => format!("`{}`", facts.inst.mnemonic()),
            _ => return None,
        };
        Some(Self::new(Kind::Unsupported, format!("the hazards of {subject} are not modelled")))
    }

    pub fn after(mut self, site: SiteId, label: impl Into<String>) -> Self {
        self.earlier.push(Earlier { site, wave: None, label: label.into() });
        self
    }

    pub fn after_in(mut self, wave: WaveId, site: SiteId, label: &str) -> Self {
        self.earlier.push(Earlier { site, wave: Some(wave), label: label.into() });
        self
    }

    pub fn in_lanes(self, lanes: Option<u64>) -> Self {
        Self { lanes, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names what to put just before the instruction.
    pub fn needs(self, fix: String) -> Self {
        self.help(format!("needs {fix} here"))
    }

    /// `locate` gives the place of an earlier instruction, in another wave if one is named.
    pub fn into_finding(self, place: Place, locate: impl Fn(SiteId, Option<WaveId>) -> Place) -> Box<Finding> {
        let mut finding = Stop::new(self.kind, self.message).at(place);
        (finding.help, finding.lanes) = (self.help, self.lanes);
        finding
            .related
            .extend(self.earlier.into_iter().map(|earlier| (earlier.label, locate(earlier.site, earlier.wave))));
        finding
    }
}
