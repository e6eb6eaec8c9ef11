//! Lets the interpreter run several waves at once, so that they share the cost of each step's dispatch.
//!
//! The order of waves must not change. So copies of the waves start their coming turns early, and go only as far as
//! no other wave could notice. When its turn comes, a wave takes over from its copy. If the copies have read memory and
//! a turn in between has an effect, they are dropped.

use std::collections::VecDeque;

use super::polling::{Look, polls};
use super::runner::{Runner, interpret};
use super::{Cluster, Machine, Status, Vreg, Wave};
use crate::lower::{Block, Contact, Program};
use crate::ops::Op;

/// The registers of more would not fit the host's first cache.
const MAX_WAVES: usize = 8;

#[derive(Default)]
pub(super) struct Lockstep {
    /// In the order of their turns.
    copies: VecDeque<Wave>,
    have_loaded: bool,
    /// The last turn was a whole one with no effect, so the next ones may be too.
    is_promising: bool,
    /// Those that waves have taken over.
    pub steps: u64,
}

impl Lockstep {
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.is_promising && self.copies.is_empty()
    }

    /// `waves` have the next turns, each of `length` steps.
    #[inline(never)]
    pub fn run_ahead(
        &mut self,
        runner: &Runner,
        program: &Program<'_>,
        waves: &[Wave],
        cluster: &mut Cluster,
        length: u64,
    ) {
        let running = waves.iter().filter(|wave| wave.status == Status::Running).take(MAX_WAVES);
        if running.clone().count() < 2 {
            return;
        }
        let (mut pack, mut room) = (Pack { runner, program, cluster, has_loaded: false }, length);
        for wave in running {
            if let Some(copy) = pack.after_look(wave) {
                room = room.min(wave.steps.saturating_add(length).min(runner.max_steps).saturating_sub(copy.steps));
                self.copies.push_back(copy);
            }
        }
        // A wave that faults must do so in its own turn.
        if pack.run(self.copies.iter_mut().collect(), room).is_none() {
            self.copies.clear();
        }
        self.have_loaded = pack.has_loaded;
    }

    /// Starts a turn, and tells whether the wave had a copy. If so, it does not poll.
    #[inline(always)]
    pub fn catch_up(&mut self, wave: &mut Wave) -> bool {
        let has_copy = self.copies.front().is_some_and(|copy| (copy.group, copy.index) == (wave.group, wave.index));
        if has_copy {
            self.take_over(wave);
        }
        has_copy
    }

    #[inline(never)]
    fn take_over(&mut self, wave: &mut Wave) {
        let copy = self.copies.pop_front().expect("the wave has a copy");
        self.steps += copy.steps - wave.steps;
        *wave = copy;
    }

    #[inline(always)]
    pub fn end_turn(&mut self, was_busy: bool, had_effect: bool) {
        self.is_promising = was_busy && !had_effect;
        if !self.copies.is_empty() && had_effect && self.have_loaded {
            self.copies.clear();
        }
    }
}

struct Pack<'a> {
    runner: &'a Runner,
    program: &'a Program<'a>,
    cluster: &'a mut Cluster,
    has_loaded: bool,
}

impl<'a> Pack<'a> {
    /// The wave's next block, if it may run early. A new one may not, since that it has run would show in the report.
    #[inline(always)]
    fn block_of(runner: &'a Runner, program: &Program<'_>, wave: &Wave) -> Option<&'a Block> {
        runner.cache.known(program.key_of(wave)).filter(|block| block.contact != Contact::Any)
    }

    /// A copy of a wave that has been found not to poll.
    fn after_look(&mut self, wave: &Wave) -> Option<Wave> {
        let Self { runner, program, cluster, has_loaded } = self;
        Self::block_of(runner, program, wave)?;
        let mut copy = wave.clone();
        let run_block = |machine: &mut Machine<'_>| {
            let block = Self::block_of(runner, program, machine.wave).ok_or(())?;
            *has_loaded |= block.contact == Contact::Loads;
            interpret(block, machine, runner.max_steps).map_err(drop)
        };
        let machine = &mut Machine::new(&mut copy, cluster, program);
        (!Look::is_due(wave) || polls(machine, run_block) == Ok(false)).then_some(copy)
    }

    /// Runs the first wave, and with it those that are at the same block. The others wait for it to come by.
    /// No wave runs more than `room` steps. None after a fault.
    fn run(&mut self, mut waves: Vec<&mut Wave>, mut room: u64) -> Option<()> {
        let mut reserved = Vreg::default();
        while let [first, _, ..] = &waves[..] {
            let Some(block) = Self::block_of(self.runner, self.program, first) else {
                waves.swap_remove(0);
                continue;
            };
            let (place, steps, end, last) = ((first.pc, first.mode), block.ops.len() as u64, block.end, block.last);
            let Some(left) = room.checked_sub(steps) else { break };
            if reserved < block.registers_end {
                reserved = block.registers_end;
                waves.iter_mut().for_each(|wave| wave.reserve(reserved));
            }
            let leading = waves.iter().take_while(|wave| (wave.pc, wave.mode) == place).count();
            let mut count = leading;
            for index in leading..waves.len() {
                if (waves[index].pc, waves[index].mode) == place {
                    waves.swap(index, count);
                    count += 1;
                }
            }
            for wave in &mut waves[..count] {
                (wave.steps, wave.pc, wave.previous_pc) = (wave.steps + steps, end, last);
            }
            self.run_block(block, &mut waves[..count])?;
            room = left;
        }
        Some(())
    }

    #[inline(always)]
    fn run_block(&mut self, block: &Block, waves: &mut [&mut Wave]) -> Option<()> {
        for stretch in &block.stretches {
            stretch.steps.iter().for_each(|step| step.run_each(waves));
            if let Some(Op::Machine(load)) = block.ops.get(stretch.ops.end) {
                self.has_loaded = true;
                for wave in &mut *waves {
                    load(&mut Machine::new(wave, self.cluster, self.program)).ok()?;
                }
            }
        }
        Some(())
    }
}
