//! Checkers find what emulation in program order hides. Each watches the run, and keeps state of its own beside it.

mod bounds;
mod findings;
mod hazard;
mod race;
pub(crate) mod registers;
mod selection;
mod stream;
#[cfg(test)]
mod tests;
mod uninit;
mod waitcnt;

use std::collections::HashMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

pub(crate) use self::findings::Findings;
pub(crate) use self::hazard::{History, Rules};
pub use self::selection::{Checks, UnknownCheck};
pub(crate) use self::stream::{Facts, Past, SiteId, Sites, Violation, hwreg};
pub(crate) use self::waitcnt::{InFlight, ledger};
use crate::machine::{Cluster, Dispatch, Phase, Wave};
use crate::observer::{Observer, Step};
use crate::{Finding, Kind, Memory};

pub(crate) trait Checker: Sized {
    /// What is worked out once for each lowered instruction.
    type Plan;
    /// What is kept for each resident wave.
    type Wave;
    /// What the waves of a resident cluster share.
    type Cluster;
    /// What is worked out once for a stretch: consecutive instructions that work on the wave alone.
    type Stretch;

    /// Called when an instruction first runs. The wave then has the MODE that it has whenever this plan is used.
    fn plan(&mut self, step: &Step<'_>) -> Self::Plan;

    fn start_cluster(&mut self, cluster: &Cluster) -> Self::Cluster;

    fn start_wave(&mut self, wave: &Wave, cluster: &Cluster) -> Self::Wave;

    fn before(&mut self, _step: &Step<'_>, _state: State<'_, Self>, _findings: &mut Findings) {}

    /// Not called for an instruction that stops the run.
    fn after(&mut self, _step: &Step<'_>, _state: State<'_, Self>, _findings: &mut Findings) {}

    /// `plans` are those of the instructions from `first_id` on.
    fn plan_stretch(&self, first_id: usize, plans: &[Self::Plan]) -> Self::Stretch;

    /// Whether there is surely nothing to find in a stretch, if the wave runs it now.
    fn can_cross(&mut self, _stretch: &mut Self::Stretch, _wave: &Wave, _state: &Self::Wave) -> bool {
        true
    }

    /// Does what `before` and `after` would do for each of its instructions. It follows a `can_cross` that said yes.
    fn cross(&mut self, _stretch: &Self::Stretch, _wave: &Wave, _state: &mut Self::Wave, _cluster: &mut Self::Cluster) {
    }

    /// A wave goes on, since the phase of the barrier that it waited at is complete.
    fn pass_barrier(&mut self, _phase: Phase, _wave: &mut Self::Wave, _cluster: &mut Self::Cluster) {}
}

/// What a checker keeps for the instruction, the wave and the cluster of one step.
pub(crate) struct State<'a, C: Checker> {
    pub plan: &'a C::Plan,
    pub wave: &'a mut C::Wave,
    pub cluster: &'a mut C::Cluster,
}

/// A checker and its state.
struct Watch<C: Checker> {
    checker: C,
    /// By `Step::id`.
    plans: Vec<C::Plan>,
    stretches: Vec<C::Stretch>,
    /// By their numbers, all but the running one.
    resting: HashMap<u64, Resident<C>>,
    running: Option<Resident<C>>,
    /// The running wave's number in its cluster.
    wave: usize,
}

struct Resident<C: Checker> {
    number: u64,
    cluster: C::Cluster,
    waves: Vec<C::Wave>,
}

impl<C: Checker> Watch<C> {
    fn new(checker: C) -> Self {
        Self { checker, plans: Vec::new(), stretches: Vec::new(), resting: HashMap::new(), running: None, wave: 0 }
    }

    #[inline]
    fn state(&mut self, step: &Step<'_>) -> (&mut C, State<'_, C>) {
        let Resident { cluster, waves, .. } = self.running.as_mut().expect("a turn has begun");
        (&mut self.checker, State { plan: &self.plans[step.id], wave: &mut waves[self.wave], cluster })
    }
}

/// A [`Watch`] of any checker.
trait AnyWatch {
    fn start(&mut self, cluster: &Cluster, waves: &[Wave]);
    fn resume(&mut self, cluster: u64, wave: usize, passed: Option<Phase>);
    fn plan(&mut self, step: &Step<'_>);
    fn before(&mut self, step: &Step<'_>, findings: &mut Findings);
    fn after(&mut self, step: &Step<'_>, findings: &mut Findings);
    fn plan_stretch(&mut self, ids: Range<usize>);
    fn can_cross(&mut self, stretch: usize, wave: &Wave) -> bool;
    fn cross(&mut self, stretch: usize, wave: &Wave);
    fn end(&mut self, cluster: u64);
}

impl<C: Checker> AnyWatch for Watch<C> {
    fn start(&mut self, cluster: &Cluster, waves: &[Wave]) {
        let shared = self.checker.start_cluster(cluster);
        let waves = waves.iter().map(|wave| self.checker.start_wave(wave, cluster)).collect();
        self.resting.insert(cluster.number, Resident { number: cluster.number, cluster: shared, waves });
    }

    fn resume(&mut self, cluster: u64, wave: usize, passed: Option<Phase>) {
        self.resting.extend(self.running.take_if(|other| other.number != cluster).map(|other| (other.number, other)));
        let running = self.running.get_or_insert_with(|| self.resting.remove(&cluster).expect("it has started"));
        self.wave = wave;
        if let Some(phase) = passed {
            self.checker.pass_barrier(phase, &mut running.waves[wave], &mut running.cluster);
        }
    }

    fn plan(&mut self, step: &Step<'_>) {
        self.plans.push(self.checker.plan(step));
    }

    #[inline(always)]
    fn before(&mut self, step: &Step<'_>, findings: &mut Findings) {
        let (checker, state) = self.state(step);
        checker.before(step, state, findings);
    }

    #[inline(always)]
    fn after(&mut self, step: &Step<'_>, findings: &mut Findings) {
        let (checker, state) = self.state(step);
        checker.after(step, state, findings);
    }

    fn plan_stretch(&mut self, ids: Range<usize>) {
        self.stretches.push(self.checker.plan_stretch(ids.start, &self.plans[ids]));
    }

    #[inline(always)]
    fn can_cross(&mut self, stretch: usize, wave: &Wave) -> bool {
        let running = self.running.as_ref().expect("a turn has begun");
        self.checker.can_cross(&mut self.stretches[stretch], wave, &running.waves[self.wave])
    }

    #[inline(always)]
    fn cross(&mut self, stretch: usize, wave: &Wave) {
        let Resident { cluster, waves, .. } = self.running.as_mut().expect("a turn has begun");
        self.checker.cross(&self.stretches[stretch], wave, &mut waves[self.wave], cluster);
    }

    fn end(&mut self, cluster: u64) {
        self.running.take_if(|running| running.number == cluster);
        self.resting.remove(&cluster);
    }
}

/// A field for each, since a call through a pointer would cost more than most checkers do for most instructions.
#[derive(Default)]
struct Watches<'a> {
    stream: Option<Watch<stream::Stream<'a>>>,
    bounds: Option<Watch<bounds::LdsBounds>>,
    race: Option<Watch<race::Races<'a>>>,
    uninit: Option<Watch<uninit::Uninit<'a>>>,
}

impl Watches<'_> {
    #[inline(always)]
    fn each(&mut self, mut visit: impl FnMut(&mut dyn AnyWatch)) {
        if let Some(watch) = &mut self.stream {
            visit(watch);
        }
        if let Some(watch) = &mut self.bounds {
            visit(watch);
        }
        if let Some(watch) = &mut self.race {
            visit(watch);
        }
        if let Some(watch) = &mut self.uninit {
            visit(watch);
        }
    }
}

/// The checkers of one run.
pub(crate) struct Checkers<'a> {
    watches: Watches<'a>,
    findings: Findings,
    waves_per_group: usize,
    /// By the id of its first instruction, the number of each stretch that has been planned.
    stretches: FxHashMap<usize, usize>,
}

impl<'a> Checkers<'a> {
    /// Code that runs under ever new modes must not fill the host's memory with plans.
    const MAX_PLANS: usize = 1 << 20;

    pub fn new(checks: Checks, dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        let has = |kind| checks.kinds().any(|chosen| chosen == kind);
        let watches = Watches {
            stream: stream::Stream::new(checks, dispatch).map(Watch::new),
            bounds: has(Kind::Bounds).then(|| Watch::new(bounds::LdsBounds)),
            race: has(Kind::Race).then(|| Watch::new(race::Races::new(dispatch, memory))),
            uninit: has(Kind::Uninit).then(|| Watch::new(uninit::Uninit::new(dispatch, memory))),
        };
        let waves_per_group = dispatch.waves_per_group();
        Self { watches, findings: Findings::default(), waves_per_group, stretches: FxHashMap::default() }
    }

    /// What has been found so far.
    pub fn found(&self) -> &[Finding] {
        &self.findings.found
    }

    /// What was found, in order, and whether there was more than a run reports.
    pub fn finish(self) -> (Vec<Finding>, bool) {
        self.findings.finish()
    }

    #[cold]
    fn plan(&mut self, step: &Step<'_>) {
        if step.id < Self::MAX_PLANS {
            self.findings.remember(step);
            self.watches.each(|watch| watch.plan(step));
        } else if step.id == Self::MAX_PLANS {
            self.watches = Watches::default();
            self.findings.give_up(step, format_args!("checking more than {} instructions", Self::MAX_PLANS));
        }
    }
}

impl Observer for Checkers<'_> {
    fn start(&mut self, cluster: &Cluster, waves: &[Wave]) {
        self.watches.each(|watch| watch.start(cluster, waves));
    }

    fn resume(&mut self, cluster: &Cluster, wave: &Wave, passed: Option<Phase>) {
        let number = wave.group * self.waves_per_group + wave.index;
        self.watches.each(|watch| watch.resume(cluster.number, number, passed));
    }

    fn settle(&mut self, ids: Range<usize>, wave: &Wave) -> bool {
        if ids.end > self.findings.instructions() {
            return false;
        }
        let count = self.stretches.len();
        let stretch = *self.stretches.entry(ids.start).or_insert_with(|| {
            self.watches.each(|watch| watch.plan_stretch(ids.clone()));
            count
        });
        let mut is_clear = true;
        self.watches.each(
            #[inline(always)]
            |watch| is_clear = is_clear && watch.can_cross(stretch, wave),
        );
        if is_clear {
            self.watches.each(
                #[inline(always)]
                |watch| watch.cross(stretch, wave),
            );
        }
        is_clear
    }

    fn before(&mut self, step: &Step<'_>) {
        if step.id >= self.findings.instructions() {
            self.plan(step);
        }
        self.watches.each(
            #[inline(always)]
            |watch| watch.before(step, &mut self.findings),
        );
    }

    fn after(&mut self, step: &Step<'_>) {
        self.watches.each(
            #[inline(always)]
            |watch| watch.after(step, &mut self.findings),
        );
    }

    fn end(&mut self, cluster: &Cluster) {
        self.watches.each(|watch| watch.end(cluster.number));
    }
}
