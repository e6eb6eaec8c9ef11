//! Gives one wave a turn.

use super::lockstep::Lockstep;
use super::polling::{Look, polls};
use super::rounds::Round;
use super::runner::{Runner, goes_on};
use super::{BarrierKind, Cluster, Machine, Status, Wave};
use crate::finding::Stop;
use crate::jit::Stray;
use crate::lower::{Key, Program};
use crate::observer::Observer;
use crate::{Engine, Finding};

/// Room for the log of most instructions.
const LOGGED_ACCESSES: usize = 16;

/// How a wave's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    /// It used all of its steps.
    Busy,
    /// It slept, came to a barrier or ended.
    Paused,
    /// It is in a loop that only another wave's store can end.
    Polling,
    /// It could not run.
    Idle,
}

pub(crate) struct Worker<'a, 'o> {
    pub program: &'a Program<'a>,
    runner: Runner,
    lockstep: Lockstep,
    pub observer: Option<&'o mut dyn Observer>,
}

impl<'a, 'o> Worker<'a, 'o> {
    /// One that is observed interprets.
    pub fn new(
        program: &'a Program<'a>,
        engine: Engine,
        max_steps: u64,
        observer: Option<&'o mut dyn Observer>,
    ) -> Self {
        let runner = Runner::new(program, if observer.is_some() { Engine::Interpret } else { engine }, max_steps);
        Self { program, runner, lockstep: Lockstep::default(), observer }
    }

    pub fn compiled_steps(&self) -> u64 {
        self.runner.compiler.as_ref().map_or(0, |compiler| compiler.steps)
    }

    pub fn steps_in_lockstep(&self) -> u64 {
        self.lockstep.steps
    }

    /// Says that these waves have the next turns, each of so many steps. Gives how many of them have had theirs now,
    /// and what those came to.
    #[inline(always)]
    pub fn announce(
        &mut self,
        waves: &mut [Wave],
        cluster: &mut Cluster,
        steps: u64,
    ) -> Result<(usize, Round), Box<Finding>> {
        if self.runner.compiler.is_none() {
            if self.lockstep.is_due() && self.observer.is_none() {
                self.lockstep.run_ahead(&self.runner, self.program, waves, cluster, steps);
            }
        } else if waves[0].status == Status::Waiting(BarrierKind::Workgroup) {
            let key = self.program.key_of(&waves[0]);
            let (count, relayed, stray) = self.runner.relay(self.program, waves, cluster, steps);
            let mut round = Round { steps: relayed, progressed: count > 0, waited: false, worked: count > 0 };
            let Some(stray) = stray else { return Ok((count, round)) };
            round.add(self.finish_turn(&mut waves[count], cluster, steps, key, stray)?);
            return Ok((count + 1, round));
        }
        Ok((0, Round::default()))
    }

    #[cold]
    fn finish_turn(
        &mut self,
        wave: &mut Wave,
        cluster: &mut Cluster,
        steps: u64,
        key: Key,
        stray: Stray,
    ) -> Result<Round, Box<Finding>> {
        let (before, mut machine) = (wave.steps, Machine::new(wave, cluster, self.program));
        let landed = self.runner.land(self.program, key, &mut machine, stray);
        let turn = landed.and_then(|()| self.run(&mut machine, false, before.saturating_add(steps)));
        self.end_turn(turn, machine).map(|turn| Round::of_turn(turn, wave, wave.steps - before))
    }

    /// Runs at least one block, and no more of them once `steps` are used up.
    #[inline(always)]
    pub fn turn(&mut self, wave: &mut Wave, cluster: &mut Cluster, steps: u64) -> Result<Turn, Box<Finding>> {
        let (end, mut may_poll) = (wave.steps.saturating_add(steps), false);
        let waited_at = match wave.status {
            Status::Waiting(kind) if cluster.groups[wave.group].barriers.passes(wave, kind) => Some(kind),
            Status::Waiting(_) | Status::Ended => return Ok(Turn::Idle),
            Status::Running | Status::Sleeping => {
                may_poll = Look::is_due(wave);
                None
            }
        };
        wave.status = Status::Running;
        if let Some(observer) = &mut self.observer {
            observer.resume(cluster, wave, waited_at.map(|kind| cluster.completed_phase(wave, kind)));
        } else if waited_at.is_none() && self.lockstep.catch_up(wave) {
            may_poll = false;
        }
        let mut machine = Machine::new(wave, cluster, self.program);
        let turn = self.run(&mut machine, may_poll, end);
        self.end_turn(turn, machine)
    }

    #[inline(always)]
    fn end_turn(&mut self, turn: Result<Turn, Stop>, machine: Machine<'_>) -> Result<Turn, Box<Finding>> {
        let turn = turn.map_err(|stop| self.program.finding(stop, machine.wave, machine.cluster))?;
        machine.wave.busy_turns = if turn == Turn::Busy { machine.wave.busy_turns.wrapping_add(1) } else { 0 };
        self.lockstep.end_turn(turn == Turn::Busy, machine.had_effect);
        Ok(turn)
    }

    #[inline(always)]
    fn run(&mut self, machine: &mut Machine<'_>, may_poll: bool, end: u64) -> Result<Turn, Stop> {
        let Self { program, runner, observer, .. } = self;
        if observer.is_some() {
            machine.accesses = Some(Vec::with_capacity(LOGGED_ACCESSES));
        }
        if may_poll && polls(machine, |machine| runner.step(program, machine, observer.as_deref_mut()))? {
            return Ok(Turn::Polling);
        }
        match observer {
            None => runner.run_until(program, machine, end)?,
            Some(observer) => {
                while goes_on(machine, end) {
                    runner.step(program, machine, Some(&mut **observer))?;
                }
            }
        }
        Ok(if machine.wave.status == Status::Running { Turn::Busy } else { Turn::Paused })
    }
}
