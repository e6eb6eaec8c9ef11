//! Runs one wave for a turn, block by block.

use std::ops::Range;

use super::{Cluster, Dispatch, Machine, Status, Wave};
use crate::finding::Stop;
use crate::jit::{Compiler, Progress};
use crate::lower::{Block, BlockCache, Cached, Program};
use crate::observer::{Observer, Step};
use crate::ops::Op;
use crate::{Engine, Finding, Kind, Memory, Place};

/// The longest polling loop that is recognised as one, in blocks.
const POLL_BLOCKS: usize = 64;
/// Room for the log of most instructions.
const LOGGED_ACCESSES: usize = 16;
/// A busy wave is seldom polling. On its other turns, a loop that has changed a register is taken to be at work.
const TURNS_PER_THOROUGH_LOOK: u32 = 32;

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
    compiler: Option<Compiler>,
    max_steps: u64,
    pub observer: Option<&'o mut dyn Observer>,
}

impl<'a, 'o> Worker<'a, 'o> {
    pub fn new(program: &'a Program<'a>, max_steps: u64, observer: Option<&'o mut dyn Observer>) -> Self {
        let (dispatch, memory) = (program.dispatch, program.memory);
        Self { dispatch, memory, program, cache: BlockCache::default(), compiler: None, max_steps, observer }
    }

    /// A new worker interprets, and so does one that is observed.
    pub fn with_engine(self, engine: Engine) -> Self {
        Self { compiler: Compiler::new(engine, self.program).filter(|_| self.observer.is_none()), ..self }
    }

    pub fn compiled_steps(&self) -> u64 {
        self.compiler.as_ref().map_or(0, |compiler| compiler.steps)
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
        let accesses = self.observer.is_some().then(|| Vec::with_capacity(LOGGED_ACCESSES));
        let (memory, dispatch) = (self.memory, self.dispatch);
        let mut machine = Machine { wave, cluster, memory, dispatch, accesses, signalled: None, had_effect: false };
        if may_poll && self.polls(&mut machine)? {
            machine.wave.busy_turns = 0;
            return Ok(Turn::Polling);
        }
        let outcome = match (&self.observer, &self.compiler) {
            (None, None) => self.interpret_until(&mut machine, end),
            (None, Some(_)) => self.compile_until(&mut machine, end),
            (Some(_), _) => until(&mut machine, end, |machine| self.interpret(machine)),
        };
        outcome.map_err(|stop| self.finding(stop, machine.wave, machine.cluster))?;
        let is_busy = machine.wave.status == Status::Running;
        machine.wave.busy_turns = if is_busy { machine.wave.busy_turns.wrapping_add(1) } else { 0 };
        Ok(if is_busy { Turn::Busy } else { Turn::Paused })
    }

    #[inline(never)]
    fn interpret_until(&mut self, machine: &mut Machine<'_>, end: u64) -> Result<(), Stop> {
        let (program, max_steps) = (self.program, self.max_steps);
        until(machine, end, |machine| {
            let block = self.cache.block(program, machine.wave);
            run_block(block, machine, max_steps, |count, machine| run_ops(block, 0..count, machine))
        })
    }

    #[inline(always)]
    fn compile_until(&mut self, machine: &mut Machine<'_>, end: u64) -> Result<(), Stop> {
        until(
            machine,
            end,
            #[inline(always)]
            |machine| self.advance(machine, end),
        )
    }

    /// Runs on for a little, and tells whether the wave came back to the same state with no effect on others.
    #[inline(never)]
    fn polls(&mut self, machine: &mut Machine<'_>) -> Result<bool, Box<Finding>> {
        let is_thorough = machine.wave.busy_turns.is_multiple_of(TURNS_PER_THOROUGH_LOOK);
        // The first time round, the loop may read a new value that still does not end it.
        for _ in 0..2 {
            let start = machine.wave.clone();
            for _ in 0..POLL_BLOCKS {
                machine.wave.status = Status::Running;
                self.interpret(machine).map_err(|stop| self.finding(stop, machine.wave, machine.cluster))?;
                if machine.had_effect || !matches!(machine.wave.status, Status::Running | Status::Sleeping) {
                    return Ok(false);
                }
                if machine.wave.has_state_of(&start) {
                    return Ok(true);
                }
                if machine.wave.pc == start.pc && !is_thorough {
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Runs one block, or more if they all start before the wave has run `end` steps.
    #[inline(always)]
    fn advance(&mut self, machine: &mut Machine<'_>, end: u64) -> Result<(), Stop> {
        let (program, max_steps) = (self.program, self.max_steps);
        let Some(compiler) = &mut self.compiler else { return self.interpret(machine) };
        let Cached { block, heads, .. } = self.cache.entry(program, machine.wave);
        match compiler.run(program, (block, heads), machine, end.min(max_steps) - machine.wave.steps) {
            Progress::Done => Ok(()),
            Progress::Resume(block, first) => {
                run_block(block, machine, max_steps, |count, machine| run_ops(block, first..count, machine))
            }
            Progress::Stopped(block, index, stop) => run_block(block, machine, max_steps, |_, _| Err((index, stop))),
            Progress::Record => compiler.record(program, machine, end, |block, machine, show| {
                run_block(block, machine, max_steps, |count, machine| {
                    (0..count).try_for_each(|index| {
                        show(index, machine.wave);
                        block.ops[index].run(machine).map_err(|stop| (index, stop))
                    })
                })
            }),
        }
    }

    #[inline(never)]
    fn interpret(&mut self, machine: &mut Machine<'_>) -> Result<(), Stop> {
        let block = self.cache.block(self.program, machine.wave);
        run_block(block, machine, self.max_steps, |count, machine| match self.observer.as_deref_mut() {
            None => run_ops(block, 0..count, machine),
            Some(observer) => run_observed(block, count, machine, observer),
        })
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

#[inline(always)]
fn until(
    machine: &mut Machine<'_>,
    end: u64,
    mut advance: impl FnMut(&mut Machine<'_>) -> Result<(), Stop>,
) -> Result<(), Stop> {
    while machine.wave.status == Status::Running && machine.wave.steps < end {
        advance(machine)?;
    }
    Ok(())
}

/// An error has the index of the instruction that stopped.
type Outcome = Result<(), (usize, Stop)>;

/// Counts a block's steps, and has `run` run as many of its operations as the limit allows. After an error, the wave is
/// at the instruction that stopped.
#[inline(always)]
fn run_block(
    block: &Block,
    machine: &mut Machine<'_>,
    max_steps: u64,
    run: impl FnOnce(usize, &mut Machine<'_>) -> Outcome,
) -> Result<(), Stop> {
    let allowed = usize::try_from(max_steps - machine.wave.steps).unwrap_or(usize::MAX).min(block.ops.len());
    machine.wave.reserve(block.registers_end);
    machine.wave.steps += allowed as u64;
    machine.wave.pc = block.end;
    let mut outcome = run(allowed, machine);
    if outcome.is_ok() && allowed < block.ops.len() {
        outcome = Err((allowed, step_limit(max_steps)));
    }
    if let Err((index, stop)) = outcome {
        machine.wave.pc = block.address(index);
        return Err(stop);
    }
    machine.wave.previous_pc = block.last;
    Ok(())
}

#[cold]
fn step_limit(max_steps: u64) -> Stop {
    Stop::new(Kind::Limit, format!("the wave did not end within {max_steps} steps"))
        .with_help("if the loop is meant to be this long, raise --max-steps")
}

#[inline(always)]
fn run_ops(block: &Block, indices: Range<usize>, machine: &mut Machine<'_>) -> Outcome {
    if indices.len() < block.ops.len() {
        return indices.into_iter().try_for_each(|index| block.ops[index].run(machine).map_err(|stop| (index, stop)));
    }
    for stretch in &block.stretches {
        stretch.run(machine.wave);
        if let Some(Op::Machine(run)) = block.ops.get(stretch.ops.end) {
            run(machine).map_err(|stop| (stretch.ops.end, stop))?;
        }
    }
    Ok(())
}

#[inline(never)]
fn run_observed(block: &Block, count: usize, machine: &mut Machine<'_>, observer: &mut dyn Observer) -> Outcome {
    fn step<'a>(block: &'a Block, index: usize, machine: &'a Machine<'_>) -> Option<Step<'a>> {
        let (id, op, &(address, ref inst)) = (block.first_id + index, &block.ops[index], block.insts.get(index)?);
        let (accesses, signalled) = (machine.accesses.as_deref().unwrap_or_default(), machine.signalled);
        Some(Step { id, address, inst, op, wave: machine.wave, cluster: machine.cluster, accesses, signalled })
    }
    for stretch in &block.stretches {
        let Range { start: mut first, end } = stretch.ops;
        if first < end && end <= count && observer.settle(block.first_id + first..block.first_id + end, machine.wave) {
            stretch.run(machine.wave);
            first = end;
        }
        for index in first..count.min(end + 1) {
            machine.signalled = None;
            machine.accesses.iter_mut().for_each(Vec::clear);
            step(block, index, machine).inspect(|step| observer.before(step));
            block.ops[index].run(machine).map_err(|stop| (index, stop))?;
            step(block, index, machine).inspect(|step| observer.after(step));
        }
    }
    Ok(())
}
