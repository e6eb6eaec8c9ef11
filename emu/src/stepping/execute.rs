//! Runs some instructions of one block, and shows them to the checkers.

use std::ops::Range;
use std::rc::Rc;

use super::Stepper;
use super::code::{Block, Instruction, Transfer};
use super::world::{Call, Next, Resident, Seat, Track};
use crate::check::ledger::Issue;
use crate::check::{Checkers, hwreg};
use crate::finding::Stop;
use crate::machine::{Cluster, Machine, Sreg, Status, Wave};
use crate::observer::{AccessKind, Observer, Reach, Space, Step};
use crate::{Finding, Kind, Place};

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
            let Instruction { address, op, .. } = instruction;
            let (id, inst) = (instruction.checked_as.get().1, instruction.inst.as_ref()?);
            let (accesses, signalled) = (machine.accesses.as_deref().unwrap_or_default(), machine.signalled);
            Some(Step {
                id,
                address: *address,
                inst,
                op,
                wave: machine.wave,
                cluster: machine.cluster,
                accesses,
                signalled,
            })
        }
        if instruction.checked_as.get().0 != self.serial && instruction.inst.is_some() {
            instruction.checked_as.set((self.serial, self.instructions));
            self.instructions += 1;
        }
        self.time += 1;
        machine.signalled = None;
        step(instruction, machine).inspect(|step| self.checkers.before(step));
        instruction.op.run(machine)?;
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

/// Passes over what does nothing. Only a block's last instruction looks at the wave's address and steps.
#[inline(always)]
fn run_plainly(
    block: &Block,
    range: Range<usize>,
    machine: &mut Machine<'_>,
    track: &mut Track,
    time: &mut u64,
) -> Result<(), Stop> {
    let instructions = &block.instructions[range.clone()];
    let (Some(last), steps) = (instructions.last(), machine.wave.steps) else { return Ok(()) };
    (machine.wave.pc, machine.wave.previous_pc) = (last.next, last.address);
    machine.wave.steps += instructions.len() as u64;
    let first = block.effective.partition_point(|&(index, _)| usize::from(index) < range.start);
    for &(index, is_followed) in &block.effective[first..] {
        let offset = usize::from(index) - range.start;
        let Some(instruction) = instructions.get(offset) else { break };
        instruction.op.run(machine).inspect_err(|_| *time += offset as u64)?;
        if is_followed {
            track.follow(instruction, machine.wave, steps + offset as u64 + 1);
        }
    }
    *time += instructions.len() as u64;
    Ok(())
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
        let (dispatch, memory, max_steps) = (self.dispatch(), &self.loaded.memory, self.loaded.settings.max_steps);
        self.world.last = self.world.wave_id(seat);
        let resident = Rc::make_mut(&mut self.world.residents[seat.resident]);
        let mut checking = self.checking.as_mut().filter(|checking| checking.time == self.world.time);
        checking.iter_mut().for_each(|checking| checking.enter(resident, seat.wave));
        let (wave, track) = (&mut resident.waves[seat.wave], &mut resident.tracks[seat.wave]);
        (resident.has_run, track.passed) = (true, None);
        wave.reserve(block.registers_end);
        let cluster = &mut resident.cluster;
        let mut machine =
            Machine { wave, cluster, memory, dispatch, accesses: None, signalled: None, had_effect: false };
        let (logs, mut index) = (logs || checking.is_some(), range.start);
        let logs_stores = self.pages.needs_touches();
        let is_plain = !logs && !is_expert(machine.wave) && max_steps - machine.wave.steps >= range.len() as u64;
        if is_plain {
            // Up to the first instruction that needs more than to be run.
            let stores = if logs_stores { block.stores >> range.start } else { 0 };
            index = range.end.min(range.start + stores.trailing_zeros() as usize);
            run_plainly(block, range.start..index, &mut machine, track, &mut self.world.time)?;
        }
        while let Some(instruction) = block.instructions[..range.end].get(index) {
            if machine.wave.steps >= max_steps {
                let stop = Stop::new(Kind::Limit, format!("the wave did not end within {max_steps} steps"));
                return Err(stop.with_help("if the loop is meant to be this long, raise --max-steps"));
            }
            (machine.wave.pc, machine.wave.previous_pc) = (instruction.next, instruction.address);
            machine.wave.steps += 1;
            let mut has_found = false;
            if logs || (logs_stores && instruction.may_write_global) {
                self.accesses.clear();
                machine.accesses = Some(std::mem::take(&mut self.accesses));
                let outcome = match &mut checking {
                    Some(checking) => checking.run(instruction, &mut machine),
                    None => instruction.op.run(&mut machine),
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
                instruction.op.run(&mut machine)?;
            }
            track.follow(instruction, machine.wave, machine.wave.steps);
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
        let wave = &waves[seat.wave];
        let mut finding = stop.at(self.place(wave.pc, wave, cluster));
        if finding.place.instruction.is_none() && wave.steps > 0 {
            finding.related.push(("the wave came from here".to_owned(), self.place(wave.previous_pc, wave, cluster)));
        }
        finding
    }

    fn place(&self, address: u64, wave: &Wave, cluster: &Cluster) -> Place {
        let instruction = self.code.decode(address, wave.mode).ok().map(|inst| inst.to_string());
        Place { address, instruction, group: cluster.groups[wave.group].id, wave: wave.index as u32 }
    }

    /// Why no wave can run, if some have not ended.
    pub(super) fn impasse(&self) -> Option<Box<Finding>> {
        match self.world.next {
            Next::Wave(_) | Next::Finished => None,
            Next::Deadlock(resident) => self.deadlock(&self.world.residents[resident]),
            Next::EndlessWait => {
                let polls = |wave: &Wave| matches!(wave.status, Status::Running | Status::Sleeping);
                let wave = self.world.residents[0].waves.iter().position(polls).unwrap_or(0);
                let why =
                    "the wave would run past any step limit: its loop changes nothing, and no other wave can end it";
                Some(self.finding(Stop::new(Kind::Limit, why), Seat { resident: 0, wave }))
            }
        }
    }

    fn deadlock(&self, Resident { cluster, waves, .. }: &Resident) -> Option<Box<Finding>> {
        let mut barriers = std::collections::BTreeMap::new();
        for wave in waves {
            if let Status::Waiting(kind) = wave.status {
                let describe = || (cluster.describe_barrier(wave, kind), self.place(wave.previous_pc, wave, cluster));
                barriers.entry(wave.previous_pc).or_insert_with(describe);
            }
        }
        let (_, (barrier, place)) = barriers.pop_first()?;
        let mut finding = Stop::new(Kind::Deadlock, format!("no wave is left to signal {barrier}")).at(place);
        finding
            .related
            .extend(barriers.into_values().map(|(at, place)| (format!("another wave waits at {at}"), place)));
        Some(finding)
    }
}

impl Track {
    #[inline]
    fn follow(&mut self, instruction: &Instruction, wave: &Wave, step: u64) {
        let &Instruction { address, next, context, .. } = instruction;
        if let Some(marks) = &instruction.marks {
            self.ledger.step(marks, Issue { address, mode: context.mode, step }, is_expert(wave));
        }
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
