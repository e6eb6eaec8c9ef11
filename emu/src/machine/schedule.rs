//! Gives turns to the waves of a bounded set of resident clusters, on threads.
//!
//! Each thread starts with one cluster, which keeps its caches warm, and takes in more only when that one does not
//! end. So a wave that waits for a later workgroup makes progress with any number of threads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::start::Starter;
use super::worker::{Turn, Worker};
use super::{Cluster, Dispatch, Status, Wave};
use crate::finding::Stop;
use crate::lower::Program;
use crate::observer::Observer;
use crate::{Engine, Finding, Kind, Memory, Simd};

const STEPS_PER_TURN: u64 = 1 << 14;
/// Waves that meet at barriers have short turns. They go round for this long before the threads compare notes, and the
/// host is attended as often.
const STEPS_PER_ROUND: u64 = 1 << 12;
/// How long the resident clusters may run, with none ending, before more are taken in.
const PATIENCE: u64 = 1 << 22;
/// More waves than any GPU holds at once.
const MAX_RESIDENT_WAVES: usize = 1 << 14;
const MAX_RESIDENT_BYTES: usize = 2 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub threads: usize,
    /// For each wave.
    pub max_steps: u64,
    /// Varies the order of waves and the length of their turns. Without one, waves run in order.
    pub seed: Option<u64>,
    pub simd: Simd,
    pub engine: Engine,
}

#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// Instructions run, by all waves together.
    pub steps: u64,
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
    Summary { steps: shared.steps.into_inner(), approximate: program.into_approximations(), finding }
}

/// How many clusters may be resident at once, on all threads together.
fn resident_limit(dispatch: &Dispatch) -> usize {
    let waves = dispatch.groups_per_cluster() * dispatch.waves_per_group();
    let lane_bytes = 4 * dispatch.descriptor.vgpr_count() as usize + dispatch.scratch_bytes as usize;
    let bytes = waves * dispatch.target.wave_size().lanes() * lane_bytes
        + dispatch.groups_per_cluster() * dispatch.lds_bytes as usize;
    (MAX_RESIDENT_WAVES / waves).min(MAX_RESIDENT_BYTES / bytes)
}

#[derive(Default)]
struct Shared {
    next_cluster: AtomicU64,
    /// How many more clusters may become resident.
    room: AtomicU64,
    steps: AtomicU64,
    stopped: AtomicBool,
    finding: Mutex<Option<Box<Finding>>>,
    activity: Mutex<Activity>,
}

/// Tells when every thread is stuck. A thread counts as stuck only until any thread makes progress.
#[derive(Default)]
struct Activity {
    threads: usize,
    stuck: usize,
    /// Counts the rounds, on all threads, in which something happened.
    epoch: u64,
}

impl Shared {
    fn activity(&self) -> std::sync::MutexGuard<'_, Activity> {
        self.activity.lock().expect("no thread panics")
    }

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

/// What some turns came to.
#[derive(Clone, Copy, Default)]
struct Round {
    steps: u64,
    progressed: bool,
    /// A wave polled or slept, so it may be waiting for a workgroup that has not started.
    waited: bool,
    /// A wave used all of its turn, or passed a barrier.
    worked: bool,
}

impl Round {
    fn add(&mut self, other: Self) {
        self.steps += other.steps;
        self.progressed |= other.progressed;
        self.waited |= other.waited;
        self.worked |= other.worked;
    }
}

struct Scheduler<'a, 'o> {
    worker: Worker<'a, 'o>,
    shared: &'a Shared,
    random: Option<Xoshiro256PlusPlus>,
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
        let worker = Worker::new(program, options.max_steps, observer).with_engine(options.engine);
        let random = options.seed.map(SeedableRng::seed_from_u64);
        Self { worker, shared, random, residents: Vec::new(), starter: Starter::default() }
    }

    fn run(mut self) {
        self.shared.activity().threads += 1;
        if let Err(finding) = self.run_rounds() {
            self.shared.report(finding);
        }
        self.shared.activity().threads -= 1;
    }

    fn run_rounds(&mut self) -> Result<(), Box<Finding>> {
        let (mut steps_with_none_ending, mut stuck_in, mut epoch) = (0, None, 0);
        while !self.shared.stopped.load(SeqCst) && (!self.residents.is_empty() || self.admit(1)) {
            let mut round = self.round()?;
            self.shared.steps.fetch_add(round.steps, SeqCst);
            steps_with_none_ending += round.steps;
            if self.retire() {
                steps_with_none_ending = 0;
            } else if (round.waited && !round.worked) || steps_with_none_ending > PATIENCE {
                round.progressed |= self.admit(self.residents.len());
                steps_with_none_ending = 0;
            }
            let mut activity = self.shared.activity();
            if round.progressed {
                (activity.epoch, activity.stuck) = (activity.epoch + 1, 0);
            } else if activity.epoch == epoch && stuck_in.replace(epoch) != Some(epoch) {
                activity.stuck += 1;
            }
            if activity.stuck == activity.threads {
                if !self.worker.dispatch.host.as_ref().is_some_and(|host| host.wait()) {
                    return Err(self.endless_wait());
                }
                (activity.epoch, activity.stuck) = (activity.epoch + 1, 0);
            }
            epoch = activity.epoch;
            drop(activity);
            if !round.progressed {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
        Ok(())
    }

    fn call_host(&self) -> Result<bool, Box<Finding>> {
        let Some(host) = &self.worker.dispatch.host else { return Ok(false) };
        let Resident { cluster, waves } = &self.residents[0];
        host.attend(self.worker.memory).map_err(|stop| self.worker.finding(stop, &waves[0], cluster))
    }

    /// Takes in up to `count` clusters, and tells whether there was one.
    fn admit(&mut self, count: usize) -> bool {
        let (dispatch, before) = (self.worker.dispatch, self.residents.len());
        for _ in 0..count {
            if self.shared.room.fetch_update(SeqCst, SeqCst, |room| room.checked_sub(1)).is_err() {
                break;
            }
            let next = |number| (number < dispatch.cluster_count()).then(|| number + 1);
            let Ok(number) = self.shared.next_cluster.fetch_update(SeqCst, SeqCst, next) else { break };
            let mut cluster = Cluster::new(dispatch, number);
            let mut waves = self.starter.waves(dispatch, self.worker.memory, &cluster);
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
            if rounds.steps >= STEPS_PER_ROUND || !round.worked || round.waited || has_ended {
                rounds.progressed |= self.call_host()?;
                return Ok(rounds);
            }
        }
    }

    /// Gives each wave of a cluster a turn, and favours the first busy one as `round` does the oldest cluster.
    fn cluster_round(&mut self, resident: usize) -> Result<Round, Box<Finding>> {
        let Resident { cluster, waves } = &mut self.residents[resident];
        if let Some(random) = &mut self.random {
            waves.shuffle(random);
        }
        let (mut round, mut first_busy) = (Round::default(), None);
        for (index, wave) in waves.iter_mut().enumerate() {
            let length = self.random.as_mut().map_or(STEPS_PER_TURN, |random| 1 << random.random_range(0..14));
            let before = wave.steps;
            let turn = self.worker.turn(wave, cluster, length)?;
            let waited = turn == Turn::Polling || wave.status == Status::Sleeping;
            let progressed = matches!(turn, Turn::Busy | Turn::Paused);
            round.add(Round { steps: wave.steps - before, progressed, waited, worked: progressed && !waited });
            first_busy = first_busy.or((turn == Turn::Busy).then_some(index));
        }
        if let Some(wave) = first_busy.map(|index| &mut waves[index]) {
            let before = wave.steps;
            self.worker.turn(wave, cluster, round.steps)?;
            round.steps += wave.steps - before;
        }
        if round.progressed || round.waited || cluster.barrier.members == 0 {
            Ok(round)
        } else {
            Err(deadlock(&self.worker, cluster, waves))
        }
    }

    fn endless_wait(&self) -> Box<Finding> {
        let Resident { cluster, waves } = &self.residents[0];
        let polling = waves.iter().find(|wave| matches!(wave.status, Status::Running | Status::Sleeping));
        let started = self.shared.next_cluster.load(SeqCst);
        let mut stop = Stop::new(
            Kind::Limit,
            "the wave would run past any step limit: its loop changes nothing, and no other wave can end it",
        );
        if started < self.worker.dispatch.cluster_count() {
            stop = stop.with_help("not all workgroups fit at once; one that waits for a later one hangs a GPU too");
        }
        self.worker.finding(stop, polling.unwrap_or(&waves[0]), cluster)
    }
}

/// Every wave of the cluster has ended or waits at a barrier. Only they could signal it.
fn deadlock(worker: &Worker<'_, '_>, cluster: &Cluster, waves: &[Wave]) -> Box<Finding> {
    let mut waiting: Vec<_> = (waves.iter())
        .filter_map(|wave| match wave.status {
            Status::Waiting(kind) => {
                Some((cluster.describe_barrier(wave, kind), worker.place(wave.previous_pc, wave, cluster)))
            }
            _ => None,
        })
        .collect();
    waiting.sort_by_key(|(_, place)| (place.address, place.group, place.wave));
    waiting.dedup_by_key(|(_, place)| place.address);
    let (barrier, place) = waiting.remove(0);
    let mut finding = Stop::new(Kind::Deadlock, format!("no wave is left to signal {barrier}")).at(place);
    let others = waiting.into_iter().map(|(barrier, place)| (format!("another wave waits at {barrier}"), place));
    finding.related.extend(others);
    finding
}
