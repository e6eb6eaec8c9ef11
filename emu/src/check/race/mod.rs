//! `race`: two waves touch the same bytes of LDS or global memory, one writes, and nothing orders them.
//!
//! **Idea.** Happens-before, with the edges that the machine gives. A wave's own accesses are in order, whatever their
//! lanes. A barrier orders what came before its signals with what follows its waits. A wave that reads a flag learns
//! what its writer knew. Between workgroups that is not enough for data: the store must have been complete and out of
//! the writer's caches, and the load must not be served by a stale one.
//!
//! **State.** One clock counts memory instructions. For each dword, `cells` keeps three earlier accesses with their
//! waves and times. Each wave knows, for other waves, the time before which their accesses are ordered (`clock`), and
//! so does each barrier and each flag. `progress` tells which stores are complete.
//!
//! **Each step.** An access is compared with those of its cells. A pair that conflicts and is unordered is a race,
//! unless it is how the waves synchronise: machine code marks few atomic loads and stores, so `site` tells them by their
//! scope bits and `idiom` by the code around them.
//!
//! **Not promised.** Only this run's order is judged, and a flag may have ordered by luck what it does not in another.
//! To bound its memory it forgets accesses and merges clocks, which can hide a race but never invents one.

mod cells;
mod clock;
mod idiom;
mod judge;
mod progress;
mod report;
mod site;
mod spare;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::cells::{Event, Shadow, What};
use self::clock::{Clock, Flags, Knowledge, Time, Times};
use self::judge::Judge;
use self::progress::Progress;
use self::site::{Effect, Site};
use self::spare::Spare;
use super::{Checker, Findings, State};
use crate::lower::Program;
use crate::machine::{BarrierId, Cluster, Dispatch, Phase, Wave};
use crate::observer::{Access, AccessKind, Reach, Space, Step};
use crate::{Memory, Simd};

pub(super) struct Races<'a> {
    code: Program<'a>,
    /// By `Step::id`, since a cell refers to instructions other than the running one.
    sites: Vec<Site>,
    now: Time,
    global: Tracked,
}

/// Global memory, or the LDS of one workgroup.
#[derive(Default)]
struct Tracked {
    shadow: Shadow,
    flags: Flags,
}

pub(super) struct WaveState {
    /// In the order of dispatch.
    number: u32,
    knows: Knowledge,
}

pub(super) struct ClusterState {
    /// The numbers of its waves.
    waves: Range<u32>,
    progress: Vec<Progress>,
    spares: Vec<Spare>,
    groups: Vec<GroupState>,
    /// By workgroup, which is 0 for the cluster's own.
    barriers: FxHashMap<(usize, BarrierId), Arrivals>,
}

#[derive(Default)]
struct GroupState {
    lds: Tracked,
    /// The stores of other workgroups that its caches were invalidated after.
    fresh: Clock,
}

/// What the waves that signalled a barrier knew, in its latest phase and in the one before.
#[derive(Default)]
struct Arrivals {
    phase: u64,
    latest: Knowledge,
    previous: Knowledge,
}

impl ClusterState {
    fn arrivals(&mut self, wave: &WaveState, barrier: BarrierId) -> &mut Arrivals {
        let group = if barrier == BarrierId::Cluster { 0 } else { self.group_of(wave.number) };
        self.barriers.entry((group, barrier)).or_default()
    }

    fn waves_per_group(&self) -> u32 {
        (self.waves.len() / self.groups.len()) as u32
    }

    fn group_of(&self, wave: u32) -> usize {
        ((wave - self.waves.start) / self.waves_per_group()) as usize
    }

    /// The numbers of the waves in a workgroup.
    fn members(&self, group: usize) -> Range<u32> {
        let first = self.waves.start + group as u32 * self.waves_per_group();
        first..first + self.waves_per_group()
    }

    fn arrive(&mut self, wave: &mut WaveState, phase: Phase, now: Time) {
        wave.knows.near[(wave.number - self.waves.start) as usize] = now + 1;
        let arrivals = self.arrivals(wave, phase.barrier);
        if arrivals.phase != phase.number {
            arrivals.phase = phase.number;
            std::mem::swap(&mut arrivals.latest, &mut arrivals.previous);
            arrivals.latest.clear();
        }
        arrivals.latest.join(&wave.knows);
    }

    /// What a wave that reads a flag learns from the wave that writes it now.
    fn release(&self, wave: &WaveState, site: &Site, now: Time) -> Clock {
        let members = self.members(self.group_of(wave.number));
        let progress = |number: u32| &self.progress[(number - self.waves.start) as usize];
        let written_back = members.clone().map(|number| progress(number).written_back()).max().unwrap_or(0);
        let times = |(number, &known): (u32, &Time)| {
            let issued = if number == wave.number { now + 1 } else { known };
            let is_overtaken = number == wave.number || !site.follows_workgroup;
            let complete = if is_overtaken { issued.min(progress(number).complete_before(now)) } else { issued };
            (issued > 0).then_some((number, Times { issued, complete, written_back: issued.min(written_back) }))
        };
        wave.knows.far.joined(&Clock::of(self.waves.clone().zip(&wave.knows.near).filter_map(times)))
    }
}

/// Numbers repeat after four billion waves, which is far beyond any checked run.
fn wave_numbers(cluster: &Cluster) -> Range<u32> {
    let count = cluster.scratch.len() as u32;
    let first = (cluster.number % u64::from(u32::MAX / count)) as u32 * count;
    first..first + count
}

impl<'a> Races<'a> {
    pub fn new(dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        Self {
            code: Program::new(dispatch, memory, Simd::default()),
            sites: Vec::new(),
            now: 0,
            global: Tracked::default(),
        }
    }

    /// Follows all of an instruction but its accesses and its signal.
    fn tick(&mut self, id: usize, group: usize, wave: &WaveState, cluster: &mut ClusterState) {
        self.now += 1;
        let site = &self.sites[id];
        let progress = &mut cluster.progress[(wave.number - cluster.waves.start) as usize];
        progress.follow(site, self.now);
        if let Effect::Cache { invalidates: true, .. } = site.effect {
            let fresh = &mut cluster.groups[group].fresh;
            *fresh = fresh.joined(&wave.knows.far);
        }
    }

    #[inline(never)]
    fn follow(&mut self, step: &Step<'_>, wave: &mut WaveState, cluster: &mut ClusterState, findings: &mut Findings) {
        self.tick(step.id, step.wave.group, wave, cluster);
        if !step.accesses.is_empty() {
            self.access(step, wave, cluster, findings);
        }
        if let Some(phase) = step.signalled {
            cluster.arrive(wave, phase, self.now);
        }
    }

    fn access(&mut self, step: &Step<'_>, wave: &mut WaveState, cluster: &mut ClusterState, findings: &mut Findings) {
        let site = &self.sites[step.id];
        let is_shared =
            |access: &&Access| access.reach == Reach::Inside && !matches!(access.space, Space::Scratch { .. });
        for access in
            [step.accesses.iter().find(is_shared), step.accesses.iter().rfind(is_shared)].into_iter().flatten()
        {
            cluster.spares[(wave.number - cluster.waves.start) as usize].follow(step.id, access, findings);
        }
        let is_at_start = |access: &Access| access.is_uniform() && access.address == step.accesses[0].address;
        let is_lone = site.can_be_flag && step.accesses.iter().all(is_at_start);
        let writes_flag = step.accesses.last().is_some_and(|last| What::of(last, is_lone).is_flag());
        let release = writes_flag.then(|| cluster.release(wave, site, self.now));
        let (members, cluster_waves) = (cluster.members(step.wave.group), cluster.waves.clone());
        let GroupState { lds, fresh } = &mut cluster.groups[step.wave.group];
        let judge = Judge { code: &self.code, sites: &self.sites, wave, members, cluster: cluster_waves, fresh };
        let (mut learned, mut previous) = (Clock::default(), None);
        for access in step.accesses.iter().filter(is_shared) {
            // Lanes that read one address are common, and the first speaks for all.
            let key = Some((access.space, access.address, access.len));
            if access.kind == AccessKind::Load && std::mem::replace(&mut previous, key) == key {
                continue;
            }
            let Tracked { shadow, flags } = if access.space == Space::Global { &mut self.global } else { &mut *lds };
            let event = Event::new(wave.number, self.now, step.id, What::of(access, is_lone));
            shadow.visit(access, site, event.what().is_flag(), |cell, event_bytes, address, staleness| {
                let event = event.on(event_bytes);
                if !judge.is_plain(cell, event) {
                    judge.compare(cell, event, (access, address), staleness, step, (findings, &mut cluster.spares));
                    judge.synchronise(cell, event, access.space, (flags, address), release.as_ref(), &mut learned);
                }
                cell.record(event, |earlier| judge.precedes(earlier), &judge.members);
            });
        }
        let members = judge.members;
        if !learned.is_empty() {
            wave.knows.acquire(&learned, members, cluster.waves.start);
        }
    }
}

impl Checker for Races<'_> {
    /// Whether the instruction concerns this checker.
    type Plan = bool;
    type Wave = WaveState;
    type Cluster = ClusterState;
    /// The ids of the instructions that concern it.
    type Stretch = Box<[usize]>;

    fn plan(&mut self, step: &Step<'_>) -> bool {
        let site = Site::of(step);
        let matters = site.effect != Effect::None;
        self.sites.push(site);
        matters
    }

    fn plan_stretch(&self, first_id: usize, plans: &[bool]) -> Box<[usize]> {
        (first_id..).zip(plans).filter_map(|(id, &matters)| matters.then_some(id)).collect()
    }

    #[inline]
    fn cross(&mut self, ids: &Box<[usize]>, wave: &Wave, state: &mut WaveState, cluster: &mut ClusterState) {
        ids.iter().for_each(|&id| self.tick(id, wave.group, state, cluster));
    }

    fn start_cluster(&mut self, cluster: &Cluster) -> ClusterState {
        ClusterState {
            waves: wave_numbers(cluster),
            progress: vec![Progress::default(); wave_numbers(cluster).len()],
            spares: vec![Spare::default(); wave_numbers(cluster).len()],
            groups: cluster.groups.iter().map(|_| GroupState::default()).collect(),
            barriers: FxHashMap::default(),
        }
    }

    fn start_wave(&mut self, wave: &Wave, cluster: &Cluster) -> WaveState {
        let numbers = wave_numbers(cluster);
        let number = numbers.start + (wave.group * self.code.dispatch.waves_per_group() + wave.index) as u32;
        WaveState { number, knows: Knowledge::new(numbers.len()) }
    }

    #[inline]
    fn before(&mut self, step: &Step<'_>, State { plan, wave, cluster }: State<'_, Self>, _: &mut Findings) {
        // A wave that ends counts as having come to every later barrier.
        if *plan && self.sites[step.id].effect == Effect::End {
            let number = step.cluster.groups[step.wave.group].barriers.workgroup.completions;
            cluster.arrive(wave, Phase { barrier: BarrierId::Workgroup, number }, self.now);
            cluster.arrive(
                wave,
                Phase { barrier: BarrierId::Cluster, number: step.cluster.barrier.completions },
                self.now,
            );
        }
    }

    #[inline]
    fn after(&mut self, step: &Step<'_>, State { plan, wave, cluster }: State<'_, Self>, findings: &mut Findings) {
        if *plan {
            self.follow(step, wave, cluster, findings);
        }
    }

    fn pass_barrier(&mut self, phase: Phase, wave: &mut WaveState, cluster: &mut ClusterState) {
        let arrivals = cluster.arrivals(wave, phase.barrier);
        wave.knows.join(if arrivals.phase <= phase.number { &arrivals.latest } else { &arrivals.previous });
    }
}
