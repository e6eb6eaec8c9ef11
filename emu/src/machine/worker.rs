//! Runs one wave for a turn, block by block.

use super::{Cluster, Dispatch, Machine, Status, Wave};
use crate::finding::Stop;
use crate::lower::{Block, BlockCache, Program};
use crate::observer::{Observer, Step};
use crate::{Finding, Kind, Memory, Place};

/// The longest polling loop that is recognised as one, in blocks.
const POLL_BLOCKS: usize = 64;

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
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory<'a>,
    program: &'a Program<'a>,
    cache: BlockCache,
    max_steps: u64,
    pub observer: Option<&'o mut dyn Observer>,
}

impl<'a, 'o> Worker<'a, 'o> {
    pub fn new(program: &'a Program<'a>, max_steps: u64, observer: Option<&'o mut dyn Observer>) -> Self {
        let (dispatch, memory) = (program.dispatch, program.memory);
        Self { dispatch, memory, program, cache: BlockCache::default(), max_steps, observer }
    }

    /// Runs at least one block, and no more of them once `steps` are used up.
    pub fn turn(&mut self, wave: &mut Wave, cluster: &mut Cluster, steps: u64) -> Result<Turn, Box<Finding>> {
        // Only a wave that did not stop of its own accord last time can be in a loop.
        let may_poll = wave.steps > 0 && matches!(wave.status, Status::Running | Status::Sleeping);
        let waited_at = match wave.status {
            Status::Ended => return Ok(Turn::Idle),
            Status::Waiting(kind) if !cluster.groups[wave.group].barriers.passes(wave, kind) => return Ok(Turn::Idle),
            Status::Waiting(kind) => Some(kind),
            _ => None,
        };
        wave.status = Status::Running;
        if let Some(observer) = &mut self.observer {
            observer.resume(cluster, wave, waited_at.map(|kind| cluster.completed_phase(wave, kind)));
        }
        let end = wave.steps.saturating_add(steps);
        let accesses = self.observer.is_some().then(Vec::new);
        let (memory, dispatch) = (self.memory, self.dispatch);
        let mut machine = Machine { wave, cluster, memory, dispatch, accesses, signalled: None, had_effect: false };
        if may_poll && self.polls(&mut machine)? {
            return Ok(Turn::Polling);
        }
        while machine.wave.status == Status::Running {
            if machine.wave.steps >= end {
                return Ok(Turn::Busy);
            }
            self.run_block(&mut machine)?;
        }
        Ok(Turn::Paused)
    }

    /// Runs on for a little, and tells whether the wave came back to the same state with no effect on others.
    fn polls(&mut self, machine: &mut Machine<'_>) -> Result<bool, Box<Finding>> {
        // The first time round, the loop may read a new value that still does not end it.
        for _ in 0..2 {
            let start = machine.wave.clone();
            for _ in 0..POLL_BLOCKS {
                machine.wave.status = Status::Running;
                self.run_block(machine)?;
                if machine.had_effect || !matches!(machine.wave.status, Status::Running | Status::Sleeping) {
                    return Ok(false);
                }
                if machine.wave.has_state_of(&start) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    #[inline]
    fn run_block(&mut self, machine: &mut Machine<'_>) -> Result<(), Box<Finding>> {
        let block = self.cache.block(self.program, machine.wave);
        let allowed = usize::try_from(self.max_steps - machine.wave.steps).unwrap_or(usize::MAX).min(block.ops.len());
        machine.wave.reserve(block.registers_end);
        machine.wave.steps += allowed as u64;
        machine.wave.pc = block.end;
        let mut outcome = match self.observer.as_deref_mut() {
            None => run_ops(block, allowed, machine),
            Some(observer) => run_observed(block, allowed, machine, observer),
        };
        if outcome.is_ok() && allowed < block.ops.len() {
            let stop = Stop::new(Kind::Limit, format!("the wave did not end within {} steps", self.max_steps));
            outcome = Err((allowed, stop.with_help("if the loop is meant to be this long, raise --max-steps")));
        }
        if let Err((index, stop)) = outcome {
            machine.wave.pc = block.address(index);
            return Err(self.finding(stop, machine.wave, machine.cluster));
        }
        machine.wave.previous_pc = block.last;
        Ok(())
    }

    /// A finding at the instruction that the wave would run next.
    #[cold]
    pub fn finding(&self, stop: Stop, wave: &Wave, cluster: &Cluster) -> Box<Finding> {
        let mut finding = stop.at(self.place(wave.pc, wave, cluster));
        if finding.place.instruction.is_none() && wave.steps > 1 {
            finding.related.push(("the wave came from here".to_owned(), self.place(wave.previous_pc, wave, cluster)));
        }
        finding
    }

    pub fn place(&self, address: u64, wave: &Wave, cluster: &Cluster) -> Place {
        let instruction = self.program.decode(address, wave.mode).ok().map(|inst| inst.to_string());
        Place { address, instruction, group: cluster.groups[wave.group].id, wave: wave.index as u32 }
    }
}

/// An error has the index of the instruction that stopped.
#[inline]
fn run_ops(block: &Block, count: usize, machine: &mut Machine<'_>) -> Result<(), (usize, Stop)> {
    for index in block.effective.iter().map(|&index| usize::from(index)) {
        let Some(op) = block.ops[..count].get(index) else { break };
        op.run(machine).map_err(|stop| (index, stop))?;
    }
    Ok(())
}

#[inline(never)]
fn run_observed(
    block: &Block,
    count: usize,
    machine: &mut Machine<'_>,
    observer: &mut dyn Observer,
) -> Result<(), (usize, Stop)> {
    fn step<'a>(block: &'a Block, index: usize, machine: &'a Machine<'_>) -> Option<Step<'a>> {
        let (id, op, &(address, ref inst)) = (block.first_id + index, &block.ops[index], block.insts.get(index)?);
        let (accesses, signalled) = (machine.accesses.as_deref().unwrap_or_default(), machine.signalled);
        Some(Step { id, address, inst, op, wave: machine.wave, cluster: machine.cluster, accesses, signalled })
    }
    for (index, op) in block.ops[..count].iter().enumerate() {
        machine.signalled = None;
        machine.accesses.iter_mut().for_each(Vec::clear);
        step(block, index, machine).inspect(|step| observer.before(step));
        op.run(machine).map_err(|stop| (index, stop))?;
        step(block, index, machine).inspect(|step| observer.after(step));
    }
    Ok(())
}
