//! A run that goes one instruction at a time, and backwards too. It has one thread.
//!
//! Time counts the instructions of all waves together. The order of waves follows from the launch and the user's
//! edits, so any time is reached again by restoring an earlier snapshot and running forwards.

mod cause;
mod code;
mod edit;
mod execute;
mod history;
mod location;
mod matrix;
mod order;
mod pages;
mod scalar;
mod sprint;
mod view;
mod weight;
mod world;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use self::cause::{Executed, Input, Source, Touch, Write};
use self::code::Code;
pub use self::code::Instruction;
use self::edit::Edit;
pub use self::edit::EditError;
use self::execute::Checking;
pub use self::history::Limits;
use self::history::{History, Snapshot};
pub use self::location::{Location, Space, Span};
pub use self::matrix::{Cell, MatrixOperand};
use self::pages::{Pages, Version};
pub use self::scalar::{FloatType, Scalar};
pub use self::view::{Pending, WaveState, WaveView};
use self::weight::Scale;
pub use self::world::Call;
use self::world::{Next, Resident, Seat, World};
use crate::check::Checkers;
use crate::finding::Stop;
pub use crate::launch::loaded::Loaded;
use crate::machine::Sreg;
use crate::observer::Access;
use crate::{Checks, Finding};

/// A wave's place in the order of dispatch, from 0.
pub type WaveId = u64;

/// Looks at some instructions of a run, and may stop it. The others run at full speed.
pub trait Probe<'a> {
    /// Whether it sees all instructions of a wave.
    fn follows(&self, _wave: WaveId) -> bool {
        false
    }

    /// Whether it sees this instruction in all waves. A run asks once.
    fn wants(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// The run starts here, or an edit has been replayed.
    fn refresh(&mut self, _now: &Stepper<'a>) {}

    /// Tells whether to stop.
    fn before(&mut self, _now: &Stepper<'a>, _wave: WaveId, _instruction: &Instruction) -> bool {
        false
    }

    /// Tells whether to stop.
    fn after(&mut self, _now: &Stepper<'a>, _executed: &Executed<'_>) -> bool {
        false
    }

    /// Whether what a check finds stops the run.
    fn minds(&self, _finding: &Finding) -> bool {
        false
    }
}

impl Probe<'_> for () {}

/// Why a run stands still.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    Reached,
    Probe,
    Interrupted,
    /// Checks found this in the next instruction. The run can go on.
    Found(Vec<Finding>),
    /// The next instruction cannot run, or no wave can.
    Fault(Box<Finding>),
    Finished,
}

pub struct Stepper<'a> {
    loaded: &'a Loaded<'a>,
    code: Code<'a>,
    world: World,
    pages: Pages<'a>,
    /// Memory before any edit.
    pristine: Version,
    history: History,
    limits: Limits,
    scale: Scale,
    /// How long a replay from the last snapshot would take.
    replay_cost: Duration,
    /// What taking that snapshot cost.
    snapshot_cost: Duration,
    /// In order of time, as are the findings.
    edits: Vec<(u64, Edit)>,
    findings: Vec<(u64, Finding)>,
    /// The time whose findings have just been reported.
    reported: Option<u64>,
    /// None if there are no checks, or they must start again.
    checking: Option<Checking<'a>>,
    /// Numbers the runs, and the sets of checkers, from 1.
    serial: u64,
    accesses: Vec<Access>,
    /// The cluster that was last looked at before it had started.
    preview: RefCell<Option<Rc<Resident>>>,
}

impl<'a> Stepper<'a> {
    /// Stands at the first instruction. The error says what is not modelled.
    pub fn new(loaded: &'a Loaded<'a>, limits: Limits) -> Result<Self, Box<Finding>> {
        loaded.refusal().map_or(Ok(()), Err)?;
        let scale = Scale::default();
        let mut pages = Pages::new(&loaded.memory, limits.compared_bytes, &scale);
        let mut stepper = Self {
            loaded,
            code: Code::new(loaded),
            pristine: pages.commit(),
            pages,
            world: World::new(loaded, &scale),
            history: History::default(),
            limits,
            scale,
            replay_cost: Duration::ZERO,
            snapshot_cost: Duration::ZERO,
            edits: Vec::new(),
            findings: Vec::new(),
            reported: None,
            checking: None,
            serial: 0,
            accesses: Vec::new(),
            preview: RefCell::default(),
        };
        stepper.take_snapshot();
        Ok(stepper)
    }

    pub fn time(&self) -> u64 {
        self.world.time
    }

    /// How many snapshots there are, and the bytes that they hold.
    pub fn snapshots(&self) -> (usize, usize) {
        (self.history.len(), self.scale.total())
    }

    /// The time of the last snapshot at or before another.
    pub fn snapshot_time(&self, time: u64) -> u64 {
        self.history.at(time).world.time
    }

    /// Goes to a time, or as near to it as the run gets.
    pub fn seek(&mut self, time: u64) {
        self.reported.take_if(|reported| *reported != time);
        if !(self.snapshot_time(time)..=time).contains(&self.time()) {
            self.restore(time);
        }
        self.replay(time, &mut (), &AtomicBool::new(false));
    }

    /// Goes to the start, and forgets the user's edits.
    pub fn restart(&mut self) {
        if let Some(&(first, _)) = self.edits.first() {
            self.history.forget_from(first);
            (self.edits, self.findings, self.checking) = (Vec::new(), Vec::new(), None);
            if first == 0 {
                self.pages.restore(&self.pristine);
                self.world = World::new(self.loaded, &self.scale);
                self.take_snapshot();
            }
        }
        self.restore(0);
        self.reported = None;
    }

    /// Runs forwards, up to a time. If it stops at a finding or a fault, the instruction has done nothing.
    pub fn run(&mut self, until: u64, probe: &mut dyn Probe<'a>, interrupt: &AtomicBool) -> Halt {
        let Loaded { settings, dispatch, memory, .. } = self.loaded;
        let is_behind = self.checking.as_ref().is_none_or(|checking| checking.time < self.time());
        if settings.checks != Checks::NONE && is_behind {
            self.serial += 1;
            self.checking = Some(Checking::new(Checkers::new(settings.checks, dispatch, memory), self.serial));
            self.findings.clear();
            let now = self.time();
            self.restore(0);
            self.replay(now, &mut (), &AtomicBool::new(false));
        }
        self.replay(until, probe, interrupt)
    }

    /// As `run`, up to a time that it has reached before, so that there is nothing new to check.
    pub fn replay(&mut self, until: u64, probe: &mut dyn Probe<'a>, interrupt: &AtomicBool) -> Halt {
        self.serial += 1;
        let serial = self.serial;
        probe.refresh(self);
        loop {
            let (start, clock) = (self.time(), Instant::now());
            let edit = self.edits.get(self.edits.partition_point(|(time, _)| *time <= start)).map(|(time, _)| *time);
            let limit = until.min(edit.unwrap_or(u64::MAX));
            let halt = self.stride((limit.min(start + self.limits.stride), limit), probe, serial);
            if halt.is_none() || halt == Some(Halt::Probe) {
                if Some(self.time()) == edit {
                    self.replay_edits();
                    probe.refresh(self);
                }
                self.pay(start, clock.elapsed());
            }
            match halt {
                Some(halt) => return halt,
                None if self.time() >= until => return Halt::Reached,
                None if interrupt.load(Ordering::Relaxed) => return Halt::Interrupted,
                None => {}
            }
        }
    }

    /// Runs up to `end`, or to the end of a block that is under way then, but never past `limit`.
    fn stride(&mut self, (end, limit): (u64, u64), probe: &mut dyn Probe<'a>, serial: u64) -> Option<Halt> {
        while self.time() < end {
            let Next::Wave(seat) = self.world.next else {
                return Some(self.impasse().map_or(Halt::Finished, Halt::Fault));
            };
            match self.sprint(seat, (end, limit), probe, serial) {
                Some(Ok(())) => continue,
                Some(fault) => return self.undo(fault, seat, probe),
                None => {}
            }
            let resident = &self.world.residents[seat.resident];
            let (wave, id, now) = (&resident.waves[seat.wave], self.world.wave_id(seat), self.time());
            let (exec, m0) = (wave.exec(), wave[Sreg::M0]);
            let (block, index) =
                resident.tracks[seat.wave].cursor.clone().unwrap_or_else(|| (self.code.block(wave), 0));
            let instruction = &block.instructions[index];
            let unwanted = if probe.follows(id) { 0 } else { (block.wanted(probe, serial) >> index).trailing_zeros() };
            if unwanted == 0 && probe.before(self, id, instruction) {
                return Some(Halt::Probe);
            }
            let mut count = (block.instructions.len() - index).min(unwanted.max(1) as usize).min((end - now) as usize);
            if !self.findings.is_empty() {
                if let Some(found) = self.report(now, probe) {
                    return Some(found);
                }
                let later = self.findings.get(self.findings.partition_point(|(time, _)| *time <= now));
                count = later.map_or(count, |(time, _)| count.min((time - now) as usize));
            }
            // The checkers must not miss the instruction that they wait at.
            if let Some(checking) = self.checking.as_ref().filter(|checking| checking.time > now) {
                count = count.min((checking.time - now) as usize);
            }
            let known = self.findings.len();
            let outcome = self.execute(seat, &block, index..index + count, unwanted == 0);
            if (outcome.is_err() || self.findings.len() > known)
                && let Some(halt) = self.undo(outcome, seat, probe)
            {
                return Some(halt);
            }
            if unwanted == 0
                && probe.after(self, &Executed { wave: id, instruction, exec, m0, accesses: &self.accesses })
            {
                return Some(Halt::Probe);
            }
        }
        None
    }

    /// Goes back to just before an instruction that faulted, or in which a check found something that matters.
    #[cold]
    fn undo(&mut self, outcome: Result<(), Stop>, seat: Seat, probe: &dyn Probe<'a>) -> Option<Halt> {
        let time = self.time() - u64::from(outcome.is_ok());
        let found = self.report(time, probe);
        if found.is_some() || outcome.is_err() {
            self.restore(time);
            self.replay(time, &mut (), &AtomicBool::new(false));
        }
        found.or_else(|| outcome.err().map(|stop| Halt::Fault(self.finding(stop, seat))))
    }

    fn report(&mut self, time: u64, probe: &dyn Probe<'a>) -> Option<Halt> {
        let from = self.findings.partition_point(|(other, _)| *other < time);
        let found = self.findings[from..].iter().take_while(|(other, _)| *other == time).map(|(_, finding)| finding);
        let found: Vec<_> = found.filter(|finding| probe.minds(finding)).cloned().collect();
        (!found.is_empty() && self.reported.replace(time) != Some(time)).then_some(Halt::Found(found))
    }

    /// Takes a snapshot once a replay would take too long without it.
    fn pay(&mut self, since: u64, spent: Duration) {
        /// The run has this much more time than its snapshots.
        const SHARE: u32 = 3;
        let latest = self.snapshot_time(self.time());
        self.replay_cost = if latest > since { Duration::ZERO } else { self.replay_cost + spent };
        let due = if self.limits.interval.is_zero() {
            Duration::ZERO
        } else {
            self.limits.interval.max(SHARE * self.snapshot_cost)
        };
        if self.replay_cost >= due && latest < self.time() {
            self.take_snapshot();
        }
    }

    fn take_snapshot(&mut self) {
        let clock = Instant::now();
        let live = self.world.weigh(&self.scale);
        let snapshot = Snapshot { world: self.world.clone(), memory: self.pages.commit() };
        self.history.add(snapshot, &self.scale, self.limits.bytes + self.pages.least_bytes() + live);
        (self.replay_cost, self.snapshot_cost) = (Duration::ZERO, clock.elapsed().min(2 * self.limits.interval));
    }

    fn restore(&mut self, time: u64) {
        let Snapshot { world, memory } = self.history.at(time);
        self.pages.restore(memory);
        (self.world, self.replay_cost) = (world.clone(), Duration::ZERO);
    }
}
