//! Takes a wave from block to block, by compiled code or by the interpreter.

use std::ops::Range;

use super::{Cluster, Machine, Status, Wave};
use crate::finding::Stop;
use crate::jit::{Admits, Compiler, Progress, Stray};
use crate::lower::{Block, BlockCache, Cached, Key, Outcome, Program};
use crate::observer::{Observer, Step};
use crate::{Engine, Kind, ops};

/// One thread's blocks and traces, of one program.
pub(crate) struct Runner {
    pub cache: BlockCache,
    pub compiler: Option<Compiler>,
    /// For each wave.
    pub max_steps: u64,
}

impl Runner {
    pub fn new(program: &Program<'_>, engine: Engine, max_steps: u64) -> Self {
        Self { cache: BlockCache::default(), compiler: Compiler::new(engine, program), max_steps }
    }

    /// Starts blocks while the wave is running and has not run `end` steps.
    #[inline(always)]
    pub fn run_until(&mut self, program: &Program<'_>, machine: &mut Machine<'_>, end: u64) -> Result<(), Stop> {
        if self.compiler.is_none() {
            return self.interpret_until(program, machine, end);
        }
        while goes_on(machine, end) {
            self.advance(program, machine, end, None)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn interpret_until(&mut self, program: &Program<'_>, machine: &mut Machine<'_>, end: u64) -> Result<(), Stop> {
        while goes_on(machine, end) {
            interpret(self.cache.block(program, machine.wave), machine, self.max_steps)?;
        }
        Ok(())
    }

    /// Runs one block, or more if they all start before the wave has run `end` steps, and `admits` has them all.
    #[inline(always)]
    pub fn advance(
        &mut self,
        program: &Program<'_>,
        machine: &mut Machine<'_>,
        end: u64,
        admits: Admits<'_>,
    ) -> Result<(), Stop> {
        let (Cached { block, heads, .. }, max_steps) = (self.cache.entry(program, machine.wave), self.max_steps);
        let budget = end.min(max_steps) - machine.wave.steps;
        let progress = match &mut self.compiler {
            Some(compiler) => compiler.run(program, (block, heads), machine, budget, admits),
            None => Progress::Resume(block, 0),
        };
        match progress {
            Progress::Record => self.record(program, machine, end, admits),
            progress => follow(progress, machine, max_steps),
        }
    }

    /// As `Compiler::relay`, for turns of `length` steps. The first wave waits at the workgroup's barrier.
    #[inline(never)]
    pub fn relay(
        &mut self,
        program: &Program<'_>,
        waves: &mut [Wave],
        cluster: &mut Cluster,
        length: u64,
    ) -> (usize, u64, Option<Stray>) {
        match (&mut self.compiler, self.cache.known_mut(program.key_of(&waves[0]))) {
            (Some(compiler), Some(Cached { heads: [_, full], .. })) => {
                compiler.relay(program, full, (waves, cluster), (length, self.max_steps))
            }
            _ => (0, 0, None),
        }
    }

    /// Takes a wave that has strayed from a relay to the end of its block. `key` is where it began.
    #[cold]
    pub fn land(
        &mut self,
        program: &Program<'_>,
        key: Key,
        machine: &mut Machine<'_>,
        stray: Stray,
    ) -> Result<(), Stop> {
        let (compiler, cached) = self.compiler.as_mut().zip(self.cache.known_mut(key)).expect("there was a relay");
        machine.had_effect = stray.had_effect;
        follow(compiler.land(program, &mut cached.heads[1], machine, stray.returned), machine, self.max_steps)
    }

    #[cold]
    fn record(
        &self,
        program: &Program<'_>,
        machine: &mut Machine<'_>,
        end: u64,
        admits: Admits<'_>,
    ) -> Result<(), Stop> {
        let compiler = self.compiler.as_ref().expect("only a compiler asks for a record");
        compiler.record(program, machine, end, admits, |block, machine, show| {
            run_block(block, machine, self.max_steps, |count, machine| {
                (0..count).try_for_each(|index| {
                    show(index, machine.wave);
                    block.ops[index].run(machine).map_err(|stop| (index, stop))
                })
            })
        })
    }

    /// Interprets one block.
    #[inline(never)]
    pub fn step(
        &mut self,
        program: &Program<'_>,
        machine: &mut Machine<'_>,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Stop> {
        let block = self.cache.block(program, machine.wave);
        match observer {
            None => resume(block, 0, machine, self.max_steps),
            Some(observer) => {
                run_block(block, machine, self.max_steps, |count, machine| observe(block, count, machine, observer))
            }
        }
    }
}

/// Does what compiled code has left to do.
#[inline(always)]
fn follow(progress: Progress<'_>, machine: &mut Machine<'_>, max_steps: u64) -> Result<(), Stop> {
    match progress {
        Progress::Done | Progress::Record => Ok(()),
        Progress::AtBarrier => {
            ops::meet_workgroup(machine);
            Ok(())
        }
        Progress::Resume(block, first) => resume(block, first, machine, max_steps),
        Progress::Stopped(block, index, stop) => run_block(block, machine, max_steps, |_, _| Err((index, stop))),
    }
}

#[inline(always)]
pub(crate) fn goes_on(machine: &Machine<'_>, end: u64) -> bool {
    machine.wave.status == Status::Running && machine.wave.steps < end
}

/// Runs the block that the wave is at. After an error, the wave is at the instruction that stopped.
#[inline(always)]
pub(crate) fn interpret(block: &Block, machine: &mut Machine<'_>, max_steps: u64) -> Result<(), Stop> {
    run_block(
        block,
        machine,
        max_steps,
        #[inline(always)]
        |count, machine| block.run(0..count, machine),
    )
}

/// The same from an operation on. It counts the steps before that too.
#[inline(never)]
fn resume(block: &Block, first: usize, machine: &mut Machine<'_>, max_steps: u64) -> Result<(), Stop> {
    run_block(block, machine, max_steps, |count, machine| block.run(first..count, machine))
}

/// Counts a block's steps, and has `run` run as many of its operations as the limit allows.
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
        machine.wave.steps -= (allowed - index) as u64;
        return Err(stop);
    }
    machine.wave.previous_pc = block.last;
    Ok(())
}

#[cold]
pub(crate) fn step_limit(max_steps: u64) -> Stop {
    Stop::new(Kind::Limit, format!("the wave did not end within {max_steps} steps"))
        .with_help("if the loop is meant to be this long, raise --max-steps")
}

#[inline(never)]
fn observe(block: &Block, count: usize, machine: &mut Machine<'_>, observer: &mut dyn Observer) -> Outcome {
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
