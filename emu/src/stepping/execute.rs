//! Runs some instructions of one block, and shows them to the checkers.

use std::ops::Range;
use std::rc::Rc;

use super::Stepper;
use super::code::{Block, Instruction, Transfer};
use super::world::{Call, Next, Resident, Seat, Track};
use crate::Finding;
use crate::check::ledger::Issue;
use crate::check::{Checkers, hwreg};
use crate::finding::Stop;
use crate::machine::runner::step_limit;
use crate::machine::{Machine, Sreg, Wave};
use crate::observer::{AccessKind, Observer, Reach, Space, Step};

/// Deeper than any stack has room for. Code that uses calls as jumps loses its oldest ones.
const MAX_CALLS: usize = 1 << 16;

/// Checkers cannot go back. They see each instruction once, and wait at the furthest point that the run has reached.
pub(super) struct Checking<'a> {
    pub time: u64,
    checkers: Checkers<'a>,
    /// Tells this set of checkers from earlier ones.
    serial: u64,
    instructions: usize,
    /// The cluster and the wave that ran last.
    running: Option<(u64, usize)>,
    /// How many of their findings have been taken.
    taken: usize,
}

impl<'a> Checking<'a> {
    pub fn new(checkers: Checkers<'a>, serial: u64) -> Self {
        Self { time: 0, checkers, serial, instructions: 0, running: None, taken: 0 }
    }

    fn enter(&mut self, resident: &Resident, index: usize) {
        if !resident.has_run {
            self.checkers.start(&resident.cluster, &resident.waves);
        }
        let (running, passed) = (Some((resident.cluster.number, index)), resident.tracks[index].passed);
        if std::mem::replace(&mut self.running, running) != running || passed.is_some() {
            self.checkers.resume(&resident.cluster, &resident.waves[index], passed);
        }
    }

    fn run(&mut self, instruction: &Instruction, machine: &mut Machine<'_>) -> Result<(), Stop> {
        fn step<'a>(instruction: &'a Instruction, machine: &'a Machine<'_>) -> Option<Step<'a>> {
            let (address, op) = (instruction.address, instruction.op());
            let (id, inst) = (instruction.checked_as.get().1, instruction.inst.as_ref()?);
            let (accesses, signalled) = (machine.accesses.as_deref().unwrap_or_default(), machine.signalled);
            Some(Step { id, address, inst, op, wave: machine.wave, cluster: machine.cluster, accesses, signalled })
        }
        if instruction.checked_as.get().0 != self.serial && instruction.inst.is_some() {
            instruction.checked_as.set((self.serial, self.instructions));
            self.instructions += 1;
        }
        self.time += 1;
        machine.signalled = None;
        step(instruction, machine).inspect(|step| self.checkers.before(step));
        instruction.op().run(machine)?;
        step(instruction, machine).inspect(|step| self.checkers.after(step));
        if machine.cluster.barrier.members == 0 {
            self.checkers.end(machine.cluster);
        }
        Ok(())
    }
}

pub(super) fn is_expert(wave: &Wave) -> bool {
    wave[Sreg::SCHED_MODE] >> hwreg::EXPERT_BIT & 1 != 0
}

impl Stepper<'_> {
    /// Stops early after an instruction in which a checker finds something. With `logs`, `accesses` is left with those
    /// of the last one. After an error, the state is of no use: the instruction may have done part of its work.
    #[inline]
    pub(super) fn execute(
        &mut self,
        seat: Seat,
        block: &Rc<Block>,
        range: Range<usize>,
        logs: bool,
    ) -> Result<(), Stop> {
        let max_steps = self.loaded.settings.max_steps;
        self.world.last = self.world.wave_id(seat);
        let resident = Rc::make_mut(&mut self.world.residents[seat.resident]);
        let mut checking = self.checking.as_mut().filter(|checking| checking.time == self.world.time);
        checking.iter_mut().for_each(|checking| checking.enter(resident, seat.wave));
        let (wave, track) = (&mut resident.waves[seat.wave], &mut resident.tracks[seat.wave]);
        (resident.has_run, track.passed) = (true, None);
        wave.reserve(block.lowered.registers_end);
        let mut machine = Machine::new(wave, &mut resident.cluster, &self.code.program);
        let (logs, mut index) = (logs || checking.is_some(), range.start);
        let logs_stores = self.pages.needs_touches();
        while let Some(instruction) = block.instructions[..range.end].get(index) {
            if machine.wave.steps >= max_steps {
                return Err(step_limit(max_steps));
            }
            (machine.wave.pc, machine.wave.previous_pc) = (instruction.next, instruction.address);
            machine.wave.steps += 1;
            let mut has_found = false;
            if logs || (logs_stores && instruction.may_write_global) {
                self.accesses.clear();
                machine.accesses = Some(std::mem::take(&mut self.accesses));
                let outcome = match &mut checking {
                    Some(checking) => checking.run(instruction, &mut machine),
                    None => instruction.op().run(&mut machine),
                };
                self.accesses = machine.accesses.take().unwrap_or_default();
                let writes = self.accesses.iter().filter(|access| access.kind != AccessKind::Load);
                for write in writes.filter(|access| (access.space, access.reach) == (Space::Global, Reach::Inside)) {
                    self.pages.touch(write.address, write.len.into());
                }
                if let Some(Checking { checkers, taken, .. }) = &mut checking {
                    let new = &checkers.found()[std::mem::replace(taken, checkers.found().len())..];
                    self.findings.extend(new.iter().map(|finding| (self.world.time, finding.clone())));
                    has_found = !new.is_empty();
                }
                outcome?;
            } else {
                instruction.op().run(&mut machine)?;
            }
            track.follow(instruction, machine.wave);
            (self.world.time, index) = (self.world.time + 1, index + 1);
            if has_found {
                break;
            }
        }
        self.world.order.had_effect |= machine.had_effect;
        track.idle_since = self.world.time;
        if index < block.instructions.len() {
            track.cursor = Some((block.clone(), index));
        } else {
            track.cursor = None;
            self.world.end_block(seat, self.loaded, &self.scale);
        }
        Ok(())
    }

    /// A finding at the instruction that a wave would run next.
    pub(super) fn finding(&self, stop: Stop, seat: Seat) -> Box<Finding> {
        let Resident { cluster, waves, .. } = &*self.world.residents[seat.resident];
        self.code.program.finding(stop, &waves[seat.wave], cluster)
    }

    /// Why no wave can run, if some have not ended.
    pub(super) fn impasse(&self) -> Option<Box<Finding>> {
        let (program, residents) = (&self.code.program, &self.world.residents);
        match self.world.next {
            Next::Wave(_) | Next::Finished => None,
            Next::Deadlock(index) => Some(program.deadlock(&residents[index].cluster, &residents[index].waves)),
            Next::EndlessWait => {
                Some(program.endless_wait(&residents[0].cluster, &residents[0].waves, self.world.admitted))
            }
        }
    }
}

impl Track {
    #[inline]
    fn follow(&mut self, instruction: &Instruction, wave: &Wave) {
        if let Some(marks) = &instruction.marks {
            let issue = Issue { address: instruction.address, mode: instruction.context.mode, step: wave.steps };
            self.ledger.step(marks, issue, is_expert(wave));
        }
        self.follow_transfer(instruction, wave);
    }

    #[inline]
    pub(super) fn follow_transfer(&mut self, instruction: &Instruction, wave: &Wave) {
        let &Instruction { address, next, .. } = instruction;
        match instruction.transfer {
            Transfer::None => {}
            Transfer::Call => {
                if self.calls.len() == MAX_CALLS {
                    self.calls.drain(..MAX_CALLS / 2);
                }
                self.calls.push(Call {
                    address,
                    return_address: next,
                    stack_pointers: [32, 33].map(|s| wave[Sreg(s)]),
                });
            }
            Transfer::Indirect => {
                self.calls.pop_if(|call| call.return_address == wave.pc);
            }
        }
    }
}
