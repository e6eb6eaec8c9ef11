//! Decides what to compile and when to think again, and keeps the traces.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::{FxHashMap, FxHashSet};
use wavetank_isa::Role;

use super::Engine;
use super::burst::Burst;
use super::frame::{Frame, Slots};
use super::ir::Unit;
use super::native::Returned;
use super::trace::Trace;
use super::translate::{Bet, Path, Seen, can_pass, translate, with_lowering};
use crate::finding::Stop;
use crate::lower::{Block, Key, Program};
use crate::machine::{BarrierKind, Cluster, Machine, Status, Wave};

/// After this many runs, a block has cost about as much as compiling it does.
const HOT: u32 = 400;
const MAX_PATH_STEPS: usize = 1024;
/// Entering and leaving a trace costs as much as interpreting this many operations.
const LEAST_COMPILED: usize = 4;
/// A bet is given up once it has failed this often, and more than once in so many steps.
const FAILURES: u64 = 32;
const STEPS_PER_FAILURE: u64 = 256;
/// A loop is worth a burst once it has run so many steps in all, and for as long as each run has so many trips.
const STEPS_BEFORE_BURST: u64 = 1 << 20;
const LONG_TRIPS: u64 = 32;
/// Code that runs under ever new modes must not fill the host's memory.
const MAX_CODE_BYTES: usize = 256 << 20;
const MAX_TRACES: usize = 1 << 14;

/// How often a block has run, with a partial and with a full EXEC. Threads may lose each other's counts.
#[derive(Default)]
pub(crate) struct Heat([AtomicU32; 2]);

/// The traces of one image, which all threads and launches share.
#[derive(Default)]
pub(crate) struct Traces(Mutex<Store>);

#[derive(Default)]
struct Store {
    /// By the first block, and whether EXEC is full there. None where compiling does not pay.
    traces: FxHashMap<(Key, bool), Option<Arc<Trace>>>,
    lost: FxHashSet<Bet>,
    slots: Slots,
    bytes: usize,
}

impl Traces {
    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().expect("no thread panics")
    }

    #[cold]
    fn compile_burst(&self, burst: &Burst, trace: &Trace, program: &Program<'_>) {
        let store = &mut *self.lock();
        store.bytes += burst.compile(program, &store.lost, &trace.native);
    }

    #[cfg(test)]
    pub(super) fn has_burst(&self) -> bool {
        self.lock().traces.values().flatten().any(|trace| trace.burst.as_ref().is_some_and(Burst::is_compiled))
    }
}

/// What one thread knows of the trace that starts at a block.
#[derive(Default)]
pub(crate) struct Head {
    trace: Option<Arc<Trace>>,
    is_refused: bool,
    /// How many of its blocks the launch knows to have run.
    noted: usize,
    steps: u64,
    failures: u64,
    /// Its last run was of a long loop.
    is_long: bool,
    /// Too many of its bets have failed.
    lost: Vec<Bet>,
}

/// What is left for the interpreter to do.
pub(crate) enum Progress<'a> {
    /// The wave is at the start of another block.
    Done,
    /// The same, but it has yet to signal the workgroup's barrier and wait at it.
    AtBarrier,
    /// To run this block from an index on, and count all of its steps.
    Resume(&'a Block, usize),
    /// To count the block's steps, and report that the operation at an index stopped the run.
    Stopped(&'a Block, usize, Stop),
    /// To lend itself to `Compiler::record`.
    Record,
}

/// A wave that has left a relay's trace early.
pub(crate) struct Stray {
    pub returned: Returned,
    pub had_effect: bool,
}

/// Which blocks a wave may enter without the caller's seeing it, unless all.
pub(crate) type Admits<'a> = Option<&'a dyn Fn(&Block) -> bool>;

/// One thread's way to compiled code.
pub(crate) struct Compiler {
    unit: Unit,
    is_eager: bool,
    frame: Option<Box<Frame>>,
    /// Those that compiled code has run.
    pub steps: u64,
}

impl Compiler {
    /// None if everything is to be interpreted.
    pub fn new(engine: Engine, program: &Program<'_>) -> Option<Self> {
        let unit = program.simd.unit().filter(|_| engine != Engine::Interpret && cfg!(unix))?;
        Some(Self { unit, is_eager: engine == Engine::Eager, frame: None, steps: 0 })
    }

    /// Runs the trace that starts at the wave's block, if there is one and it takes no more than `budget` steps.
    #[inline(always)]
    pub fn run<'a>(
        &mut self,
        program: &Program<'_>,
        (block, heads): (&'a Block, &'a mut [Head; 2]),
        machine: &mut Machine<'_>,
        budget: u64,
        admits: Admits<'_>,
    ) -> Progress<'a> {
        let is_full = is_full(machine.wave);
        let head = &mut heads[usize::from(is_full)];
        if !head.is_refused && (head.trace.is_none() || !head.lost.is_empty()) {
            let heat = &block.heat.0[usize::from(is_full)];
            if heat.load(Relaxed) < HOT && !self.is_eager && head.lost.is_empty() {
                heat.store(heat.load(Relaxed) + 1, Relaxed);
            } else if !head.look_up(&mut program.traces().lock(), (block.key(), is_full), machine) {
                return Progress::Record;
            }
        }
        let is_admitted = |trace: &Trace| admits.is_none_or(|admits| trace.blocks.iter().all(|block| admits(block)));
        let Some(trace) = head.trace.as_ref().filter(|trace| trace.steps() <= budget && is_admitted(trace)) else {
            return Progress::Resume(block, 0);
        };
        let frame = self.frame.get_or_insert_with(bytemuck::zeroed_box);
        let burst = trace.burst.as_ref().filter(|_| head.is_long || self.is_eager);
        let early = burst.map_or(0, |burst| {
            if !burst.is_compiled() {
                program.traces().compile_burst(burst, trace, program);
            }
            burst.run(machine, frame, budget - trace.steps())
        });
        let mut returned = trace.run(machine, frame, budget - early);
        returned.earlier_steps += early;
        self.land(program, head, machine, returned)
    }

    /// Takes waves from the workgroup's barrier to the next, for as long as each is where the first is, and takes the
    /// same trace to its end. A turn by the general way would cost more than most such traces do.
    ///
    /// Gives how many waves it took, and their steps. The next wave may have left the trace early, and is then to `land`.
    #[inline(always)]
    pub fn relay(
        &mut self,
        program: &Program<'_>,
        head: &mut Head,
        (waves, cluster): (&mut [Wave], &mut Cluster),
        (length, max_steps): (u64, u64),
    ) -> (usize, u64, Option<Stray>) {
        let is_ready =
            |trace: &&Trace| head.noted == trace.blocks.len() && head.lost.is_empty() && trace.steps() <= length;
        let (Some(trace), Some(frame)) = (head.trace.as_deref().filter(is_ready), &mut self.frame) else {
            return (0, 0, None);
        };
        let (Some(barrier_exit), Some(last)) = (trace.barrier_exit, trace.blocks.last()) else { return (0, 0, None) };
        let place = (waves[0].pc, waves[0].mode, Status::Waiting(BarrierKind::Workgroup));
        let (steps, mut count, mut stray, mut waves) = (trace.steps(), 0, None, waves.iter_mut());
        let (end, last, Some(first)) = (last.end, last.last, waves.next()) else { return (0, 0, None) };
        let mut machine = Machine::new(first, cluster, program);
        loop {
            let wave = &mut *machine.wave;
            if (wave.pc, wave.mode, wave.status) != place
                || !is_full(wave)
                || max_steps - wave.steps < steps
                || !machine.cluster.groups[wave.group].barriers.passes(wave, BarrierKind::Workgroup)
            {
                break;
            }
            (wave.status, machine.had_effect) = (Status::Running, false);
            let returned = trace.run(&mut machine, frame, steps);
            if returned.exit != barrier_exit {
                stray = Some(Stray { returned, had_effect: machine.had_effect });
                break;
            }
            let wave = &mut *machine.wave;
            (wave.steps, wave.pc, wave.previous_pc, wave.status) = (wave.steps + steps, end, last, place.2);
            machine.cluster.groups[wave.group].barriers.signal_workgroup();
            count += 1;
            let Some(next) = waves.next() else { break };
            machine.wave = next;
        }
        let steps = steps * count as u64;
        (head.steps, self.steps) = (head.steps + steps, self.steps + steps);
        (count, steps, stray)
    }

    /// Finishes a run of the head's trace.
    #[inline(always)]
    pub fn land<'a>(
        &mut self,
        program: &Program<'_>,
        head: &'a mut Head,
        machine: &mut Machine<'_>,
        returned: Returned,
    ) -> Progress<'a> {
        let (trace, frame) = head.trace.as_ref().zip(self.frame.as_mut()).expect("the trace has run");
        let before = machine.wave.steps;
        let leaving = trace.land(machine, frame, returned);
        let steps = machine.wave.steps - before + leaving.unfinished.map_or(0, |(_, index)| index as u64);
        (head.steps, self.steps) = (head.steps + steps, self.steps + steps);
        head.is_long = head.steps >= STEPS_BEFORE_BURST && steps >= LONG_TRIPS * trace.steps();
        if leaving.entered > head.noted {
            trace.blocks[head.noted..leaving.entered].iter().for_each(|block| program.note(block));
            head.noted = leaving.entered;
        }
        if let Some(&exit) = leaving.failure {
            head.failures += 1;
            if head.failures >= FAILURES && head.failures * STEPS_PER_FAILURE > head.steps {
                head.lost = trace.bets(exit);
            }
        }
        match (leaving.unfinished, leaving.stop) {
            (None, _) if leaving.is_at_barrier => Progress::AtBarrier,
            (None, _) => Progress::Done,
            (Some((block, index)), None) => Progress::Resume(block, index),
            (Some((block, index)), Some(stop)) => Progress::Stopped(block, index, stop),
        }
    }

    /// Interprets at least one block, and no more once the wave has run `end` steps, and compiles the path.
    ///
    /// `interpret` runs a block, and shows the wave to its last argument before each operation.
    #[cold]
    pub fn record<E>(
        &self,
        program: &Program<'_>,
        machine: &mut Machine<'_>,
        end: u64,
        admits: Admits<'_>,
        mut interpret: impl FnMut(&Block, &mut Machine<'_>, &mut dyn FnMut(usize, &Wave)) -> Result<(), E>,
    ) -> Result<(), E> {
        let (dispatch, mut path) = (program.dispatch, Path::default());
        let key_of = |wave: &Wave| (program.key_of(wave), is_full(wave));
        let head = key_of(machine.wave);
        loop {
            let block = program.block(key_of(machine.wave).0);
            if !path.blocks.is_empty() && admits.is_some_and(|admits| !admits(&block)) {
                break;
            }
            interpret(&block, machine, &mut |index, wave| path.seen.push(see(&block, index, program, wave)))?;
            path.blocks.push(block.clone());
            path.next = machine.wave.pc;
            let next = key_of(machine.wave);
            if !can_pass(&block, dispatch) {
                break;
            }
            path.is_loop = next.0 == head.0;
            let starts_loop = || program.traces().lock().traces.get(&next).iter().copied().flatten().any(|t| t.is_loop);
            if path.blocks.iter().any(|block| block.key() == next.0)
                || path.seen.len() > MAX_PATH_STEPS
                || starts_loop()
            {
                break;
            }
            if machine.wave.steps >= end {
                path.blocks[0].heat.0[usize::from(head.1)].store(HOT - HOT / 8, Relaxed);
                return Ok(());
            }
        }
        self.compile(program, head, path);
        Ok(())
    }

    fn compile(&self, program: &Program<'_>, head: (Key, bool), path: Path) {
        // The later blocks are as hot as the first, but will now be reached far less often.
        let mut position = 0;
        let Store { traces, lost, slots, bytes } = &mut *program.traces().lock();
        for block in &path.blocks {
            let is_full = path.seen[position].is_full;
            if position > 0 && !traces.contains_key(&(block.key(), is_full)) {
                block.heat.0[usize::from(is_full)].store(0, Relaxed);
            }
            position += block.ops.len();
        }
        let is_indexed = |block: &Arc<Block>| block.context().mode.indexes_vgprs(program.dispatch.target);
        let first_slots = slots.clone();
        let translation = (!path.blocks.iter().any(is_indexed))
            .then(|| translate(&path, program, self.unit, lost, slots))
            .filter(|translation| self.is_eager || path.is_loop || translation.compiled >= LEAST_COMPILED);
        let trace = translation.and_then(|translation| {
            let trace = Trace::new(&path, &translation, program.dispatch.lds_bytes)?;
            Some(trace.with_burst(Burst::new(path, &translation.listing, first_slots, self.is_eager)))
        });
        *bytes += trace.as_ref().map_or(0, |trace| trace.native.len());
        traces.insert(head, trace.map(Arc::new));
    }
}

impl Head {
    /// Takes up what the store has, and tells whether that settles it.
    #[cold]
    fn look_up(&mut self, store: &mut Store, key: (Key, bool), machine: &Machine<'_>) -> bool {
        let Self { trace: old, lost, .. } = std::mem::take(self);
        store.lost.extend(lost);
        let is_stale =
            |trace: &Arc<Trace>| old.as_ref().is_some_and(|old| Arc::ptr_eq(old, trace)) || !trace.suits(machine);
        match store.traces.get(&key) {
            Some(None) => self.is_refused = true,
            Some(Some(trace)) if !is_stale(trace) => self.trace = Some(trace.clone()),
            _ if store.bytes > MAX_CODE_BYTES || store.traces.len() > MAX_TRACES => self.is_refused = true,
            _ => {
                store.traces.remove(&key);
                return false;
            }
        }
        true
    }
}

#[inline]
fn is_full(wave: &Wave) -> bool {
    wave.exec() == wave.all_lanes
}

fn see(block: &Block, index: usize, program: &Program<'_>, wave: &Wave) -> Seen {
    let has_address = block.insts.get(index).is_some_and(|(_, inst)| inst.operand(Role::Addr).is_some());
    let addresses = has_address.then(|| {
        with_lowering(block, index, program.dispatch, |cx| {
            cx.vector(Role::Addr).map(|first| wave.tuple(first, cx.dwords(Role::Addr)).to_vec()).unwrap_or_default()
        })
    });
    Seen { is_full: is_full(wave), addresses: addresses.unwrap_or_default() }
}
