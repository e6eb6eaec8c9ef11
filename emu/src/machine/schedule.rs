//! Gives turns to the waves of a bounded set of resident clusters, on threads.
//!
//! Each thread starts with one cluster, which keeps its caches warm, and takes in more only when that one does not
//! end. So a wave that waits for a later workgroup makes progress with any number of threads. A thread that
//! runs out takes over half of another's.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::crew::{Crew, Member};
use super::rounds::{Round, is_favoured, random_turn, resident_limit};
use super::start::Starter;
use super::{Cluster, Dispatch, Wave, Worker};
use crate::lower::Program;
use crate::observer::Observer;
use crate::{Engine, Finding, Memory, Simd};

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub threads: usize,
    /// For each wave.
    pub max_steps: u64,
    /// Varies the order of waves and the length of their turns. Without one, waves run in order.
    pub seed: Option<u64>,
    /// Without a seed. Only tests choose another than `STEPS_PER_TURN`.
    pub steps_per_turn: u64,
    pub simd: Simd,
    pub engine: Engine,
}

#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// Instructions run, by all waves together.
    pub steps: u64,
    pub steps_in_lockstep: u64,
    /// The mnemonic and the error bound of each approximate operation that took part.
    pub approximate: BTreeMap<&'static str, &'static str>,
    pub finding: Option<Box<Finding>>,
}

pub(crate) fn execute(
    dispatch: &Dispatch,
    memory: &Memory<'_>,
    options: &Options,
    observer: Option<&mut dyn Observer>,
) -> Summary {
    let program = if observer.is_some() { Program::new } else { Program::resumed }(dispatch, memory, options.simd);
    let clusters = usize::try_from(dispatch.cluster_count()).unwrap_or(usize::MAX);
    let threads = if observer.is_some() { 1 } else { options.threads.clamp(1, clusters) };
    let shared = Shared { room: AtomicU64::new(resident_limit(dispatch).max(threads) as u64), ..Shared::default() };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the host refuses a thread, the others do its share.
            let run = || Scheduler::new(&program, options, &shared, None).run();
            if std::thread::Builder::new().spawn_scoped(scope, run).is_err() {
                break;
            }
        }
        Scheduler::new(&program, options, &shared, observer).run();
    });
    let finding = shared.finding.into_inner().expect("no thread panics");
    let (steps, steps_in_lockstep) = (shared.steps.into_inner(), shared.steps_in_lockstep.into_inner());
    Summary { steps, steps_in_lockstep, approximate: program.approximations(), finding }
}

#[derive(Default)]
struct Shared {
    next_cluster: AtomicU64,
    /// How many more clusters may become resident.
    room: AtomicU64,
    steps: AtomicU64,
    steps_in_lockstep: AtomicU64,
    stopped: AtomicBool,
    finding: Mutex<Option<Box<Finding>>>,
    crew: Crew<Resident>,
}

impl Shared {
    /// Keeps the finding of the earliest workgroup, so that threads vary the report as little as they can.
    fn report(&self, finding: Box<Finding>) {
        let order = |finding: &Finding| (finding.place.group[2], finding.place.group[1], finding.place.group[0]);
        let mut first = self.finding.lock().expect("no thread panics");
        if first.as_deref().is_none_or(|first| order(&finding) < order(first)) {
            *first = Some(finding);
        }
        self.stopped.store(true, SeqCst);
    }
}

struct Resident {
    cluster: Cluster,
    waves: Vec<Wave>,
}

struct Scheduler<'a, 'o> {
    worker: Worker<'a, 'o>,
    shared: &'a Shared,
    random: Option<Xoshiro256PlusPlus>,
    steps_per_turn: u64,
    /// Oldest first.
    residents: Vec<Resident>,
    starter: Starter,
}

impl<'a, 'o> Scheduler<'a, 'o> {
    fn new(
        program: &'a Program<'a>,
        options: &Options,
        shared: &'a Shared,
        observer: Option<&'o mut dyn Observer>,
    ) -> Self {
        let worker = Worker::new(program, options.engine, options.max_steps, observer);
        let (random, steps_per_turn) = (options.seed.map(SeedableRng::seed_from_u64), options.steps_per_turn);
        Self { worker, shared, random, steps_per_turn, residents: Vec::new(), starter: Starter::default() }
    }

    fn run(mut self) {
        let mut member = self.shared.crew.join();
        if let Err(finding) = self.run_rounds(&mut member) {
            self.shared.report(finding);
        }
        self.shared.steps_in_lockstep.fetch_add(self.worker.steps_in_lockstep(), SeqCst);
    }

    fn run_rounds(&mut self, member: &mut Member<'_, Resident>) -> Result<(), Box<Finding>> {
        let (program, mut steps_with_none_ending) = (self.worker.program, 0);
        let stopped = &self.shared.stopped;
        // A wave may be waiting for one that has just faulted on another thread. The fault is then the finding.
        let is_no_impasse = || stopped.load(SeqCst) || program.dispatch.host.as_ref().is_some_and(|host| host.wait());
        while !stopped.load(SeqCst) {
            if self.residents.is_empty() && !self.admit(1) {
                let Some(share) = member.await_share() else { break };
                self.residents = share;
            }
            let mut round = self.round()?;
            self.shared.steps.fetch_add(round.steps, SeqCst);
            steps_with_none_ending += round.steps;
            if self.retire() {
                steps_with_none_ending = 0;
            } else if round.calls_for_more(steps_with_none_ending) {
                round.progressed |= self.admit(self.residents.len());
                steps_with_none_ending = 0;
            }
            if round.progressed {
                member.progressed(&mut self.residents);
            } else if member.stalled(is_no_impasse) {
                let Resident { cluster, waves } = &self.residents[0];
                return Err(program.endless_wait(cluster, waves, self.shared.next_cluster.load(SeqCst)));
            } else {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
        Ok(())
    }

    fn call_host(&self) -> Result<bool, Box<Finding>> {
        let Some(host) = &self.worker.program.dispatch.host else { return Ok(false) };
        let Resident { cluster, waves } = &self.residents[0];
        host.attend(self.worker.program.memory).map_err(|stop| self.worker.program.finding(stop, &waves[0], cluster))
    }

    /// Takes in up to `count` clusters, and tells whether there was one.
    fn admit(&mut self, count: usize) -> bool {
        let (dispatch, before) = (self.worker.program.dispatch, self.residents.len());
        for _ in 0..count {
            if self.shared.room.fetch_update(SeqCst, SeqCst, |room| room.checked_sub(1)).is_err() {
                break;
            }
            let next = |number| (number < dispatch.cluster_count()).then(|| number + 1);
            let Ok(number) = self.shared.next_cluster.fetch_update(SeqCst, SeqCst, next) else { break };
            let mut cluster = Cluster::new(dispatch, number);
            let mut waves = self.starter.waves(dispatch, self.worker.program.memory, &cluster);
            dispatch.preset.iter().for_each(|preset| preset.apply(dispatch, &mut cluster, &mut waves));
            self.worker.observer.iter_mut().for_each(|observer| observer.start(&cluster, &waves));
            self.residents.push(Resident { cluster, waves });
        }
        self.residents.len() > before
    }

    /// Drops the clusters that have ended, and tells whether there was one.
    fn retire(&mut self) -> bool {
        let before = self.residents.len();
        for ended in self.residents.extract_if(.., |resident| resident.cluster.barrier.members == 0) {
            self.worker.observer.iter_mut().for_each(|observer| observer.end(&ended.cluster));
            self.starter.spare = Some(ended.waves);
        }
        let ended = before - self.residents.len();
        self.shared.room.fetch_add(ended as u64, SeqCst);
        ended > 0
    }

    /// Gives every wave a turn. The oldest cluster then gets as long as the others had together, so that an endless
    /// loop reaches the step limit soon however many are resident.
    fn round(&mut self) -> Result<Round, Box<Finding>> {
        let mut round = Round::default();
        for resident in 1..self.residents.len() {
            round.add(self.cluster_rounds(resident)?);
        }
        let end = 2 * round.steps;
        loop {
            let oldest = self.cluster_rounds(0)?;
            round.add(oldest);
            if round.steps >= end || !oldest.worked {
                return Ok(round);
            }
        }
    }

    fn cluster_rounds(&mut self, resident: usize) -> Result<Round, Box<Finding>> {
        let mut rounds = Round::default();
        loop {
            let round = self.cluster_round(resident)?;
            rounds.add(round);
            let has_ended = self.residents[resident].cluster.barrier.members == 0;
            if has_ended || !round.repeats(rounds.steps) {
                rounds.progressed |= self.call_host()?;
                return Ok(rounds);
            }
        }
    }

    /// Gives each wave of a cluster a turn, and perhaps one of them a second.
    fn cluster_round(&mut self, resident: usize) -> Result<Round, Box<Finding>> {
        let Resident { cluster, waves } = &mut self.residents[resident];
        if let Some(random) = &mut self.random {
            waves.shuffle(random);
        }
        let (mut round, mut favoured, mut index) = (Round::default(), None, 0);
        while index < waves.len() {
            let length = self.random.as_mut().map_or(self.steps_per_turn, random_turn);
            if self.random.is_none()
                && let (count @ 1.., turns) = self.worker.announce(&mut waves[index..], cluster, length)?
            {
                round.add(turns);
                index += count;
                continue;
            }
            let (before, wave) = (waves[index].steps, &mut waves[index]);
            let turn = self.worker.turn(wave, cluster, length)?;
            round.add(Round::of_turn(turn, wave, wave.steps - before));
            if is_favoured(wave) {
                favoured.get_or_insert(index);
            }
            index += 1;
        }
        if let Some(wave) = favoured.map(|index| &mut waves[index]) {
            round.steps += second_turn(&mut self.worker, wave, cluster, round.steps)?;
        }
        if round.progressed || round.waited || cluster.barrier.members == 0 {
            Ok(round)
        } else {
            Err(self.worker.program.deadlock(cluster, waves))
        }
    }
}

/// Gives the steps that the wave ran.
#[cold]
fn second_turn(
    worker: &mut Worker<'_, '_>,
    wave: &mut Wave,
    cluster: &mut Cluster,
    length: u64,
) -> Result<u64, Box<Finding>> {
    let before = wave.steps;
    worker.turn(wave, cluster, length).map(|_| wave.steps - before)
}
