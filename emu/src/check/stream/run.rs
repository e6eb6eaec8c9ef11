//! Steps the models along the path of each wave of a run.

use wavetank_isa::Setting;

use super::memo::{Manner, Memo, Trail};
use super::{SiteId, Sites, Violation, hwreg};
use crate::check::hazard::Rules;
use crate::check::waitcnt::LdsInFlight;
use crate::check::{Checker, Checks, Findings, State, registers};
use crate::machine::{Cluster, Dispatch, Phase, Sreg, Wave};
use crate::observer::Step;
use crate::{Kind, Place};

pub(in crate::check) struct Stream<'a> {
    dispatch: &'a Dispatch,
    kinds: Vec<Kind>,
    sites: Sites,
    memo: Memo,
    /// What the present step has found.
    found: Vec<Violation>,
}

#[derive(Default)]
pub(in crate::check) struct WaveState {
    trail: Trail,
    passed: Option<Phase>,
}

pub(in crate::check) struct Stretch {
    plans: Box<[Plan]>,
    /// Those that may finish a transfer of LDS.
    waits: Box<[SiteId]>,
    /// The latest ways through it, newest first: from a past, in expert mode or not, to another.
    crossings: [Option<((u32, bool), u32)>; 4],
}

#[derive(Clone, Copy)]
pub(in crate::check) struct Plan {
    site: SiteId,
    is_skipped: bool,
}

impl<'a> Stream<'a> {
    const KINDS: [Kind; 3] = [Kind::Registers, Kind::Waitcnt, Kind::Hazard];

    /// None if `checks` has none of these.
    pub fn new(checks: Checks, dispatch: &'a Dispatch) -> Option<Self> {
        let kinds: Vec<_> = checks.kinds().filter(|kind| Self::KINDS.contains(kind)).collect();
        let rules = Rules::new(dispatch.target, dispatch.target.xnack() == Setting::On);
        let sites = Sites::new(dispatch.target, dispatch.descriptor.accum_offset(), rules);
        (!kinds.is_empty()).then_some(Self { dispatch, kinds, sites, memo: Memo::default(), found: Vec::new() })
    }

    #[cold]
    fn report(&mut self, step: &Step<'_>, id: SiteId, findings: &mut Findings) {
        let active = Some(step.wave.exec()).filter(|&lanes| lanes != 0 && self.sites[id].facts.is_vector());
        let locate = |site: SiteId, wave: Option<(usize, usize)>| {
            let ((group, wave), site) = (wave.unwrap_or((step.wave.group, step.wave.index)), &self.sites[site]);
            let instruction = Some(site.facts.inst.to_string());
            Place { address: site.address, instruction, group: step.cluster.groups[group].id, wave: wave as u32 }
        };
        for violation in self.found.drain(..) {
            let (check, cause) = match violation.kind {
                Kind::Unsupported => (Kind::Hazard, 0),
                // Every read of the same bytes has the same cause.
                kind => (
                    kind,
                    violation
                        .earlier
                        .iter()
                        .find(|earlier| earlier.wave.is_some())
                        .map_or(step.address, |earlier| self.sites[earlier.site].address),
                ),
            };
            if self.kinds.contains(&check) {
                let violation = Violation { lanes: violation.lanes.or(active), ..violation };
                findings.report(violation.kind, [cause, 0], |_| violation.into_finding(step.place(), locate));
            }
        }
    }
}

/// An instruction that changes this ends its block.
#[inline]
fn is_expert(wave: &Wave) -> bool {
    wave[Sreg::SCHED_MODE] >> hwreg::EXPERT_BIT & 1 != 0
}

impl Checker for Stream<'_> {
    type Plan = Plan;
    type Wave = WaveState;
    type Cluster = LdsInFlight;
    type Stretch = Stretch;

    fn plan(&mut self, step: &Step<'_>) -> Plan {
        let id = self.sites.add(step.address, step.inst.clone());
        let facts = &self.sites[id].facts;
        self.found.extend(Violation::unless_modelled(facts));
        self.found.extend(registers::check(facts, &self.dispatch.descriptor));
        Plan {
            site: id,
            is_skipped: facts.is_vector() && step.wave.mode.skips_vector_instructions(self.sites.target()),
        }
    }

    fn plan_stretch(&self, _: usize, plans: &[Plan]) -> Stretch {
        let waits = plans.iter().map(|plan| plan.site).filter(|&id| LdsInFlight::heeds(&self.sites[id])).collect();
        Stretch { plans: plans.into(), waits, crossings: [None; 4] }
    }

    /// A step that has been taken before has been reported.
    #[inline]
    fn can_cross(&mut self, Stretch { plans, crossings, .. }: &mut Stretch, wave: &Wave, state: &WaveState) -> bool {
        let (Trail::Numbered(from), is_expert) = (&state.trail, is_expert(wave)) else { return false };
        match crossings.iter().position(|known| known.is_some_and(|(arrival, _)| arrival == (*from, is_expert))) {
            Some(index) => crossings.swap(0, index),
            None => {
                let steps = plans.iter().map(|plan| (plan.site, Manner { is_expert, is_skipped: plan.is_skipped }));
                let Some(to) = self.memo.recall(*from, steps) else { return false };
                crossings.rotate_right(1);
                crossings[0] = Some(((*from, is_expert), to));
            }
        }
        true
    }

    #[inline]
    fn cross(&mut self, stretch: &Stretch, wave: &Wave, state: &mut WaveState, cluster: &mut LdsInFlight) {
        state.trail = Trail::Numbered(stretch.crossings[0].expect("`can_cross` has found it").1);
        stretch.waits.iter().for_each(|&id| cluster.pass(&self.sites, id, (wave.group, wave.index)));
    }

    fn start_cluster(&mut self, _: &Cluster) -> LdsInFlight {
        LdsInFlight::default()
    }

    fn start_wave(&mut self, _: &Wave, _: &Cluster) -> WaveState {
        WaveState::default()
    }

    fn before(&mut self, step: &Step<'_>, State { plan, wave, .. }: State<'_, Self>, findings: &mut Findings) {
        let manner = Manner { is_expert: is_expert(step.wave), is_skipped: plan.is_skipped };
        self.memo.step(&mut wave.trail, &self.sites, plan.site, manner, &mut self.found);
        if !self.found.is_empty() {
            self.report(step, plan.site, findings);
        }
    }

    fn after(&mut self, step: &Step<'_>, State { plan, wave, cluster }: State<'_, Self>, findings: &mut Findings) {
        cluster.step(&self.sites, plan.site, step, wave.passed, &mut self.found);
        if !self.found.is_empty() {
            self.report(step, plan.site, findings);
        }
    }

    fn pass_barrier(&mut self, phase: Phase, wave: &mut WaveState, _: &mut LdsInFlight) {
        wave.passed = Some(phase);
    }
}
