//! Runs whole blocks that nobody looks at as a run does, with compiled code where that needs no bookkeeping.

use std::rc::Rc;

use super::code::Block;
use super::execute::is_expert;
use super::world::Seat;
use super::{Probe, Stepper};
use crate::finding::Stop;
use crate::lower::{self, MAX_BLOCK_INSTRUCTIONS};
use crate::machine::Machine;
use crate::machine::runner::{goes_on, interpret};

impl<'a> Stepper<'a> {
    /// Starts blocks up to the time `end`, and never passes `limit`. None if the wave must go instruction by
    /// instruction. After an error, the time is that of the instruction at fault, and the state is of no use.
    pub(super) fn sprint(
        &mut self,
        seat: Seat,
        (end, limit): (u64, u64),
        probe: &dyn Probe<'a>,
        serial: u64,
    ) -> Option<Result<(), Stop>> {
        let (now, id, turn_end) = (self.time(), self.world.wave_id(seat), self.world.turn_end());
        // The checkers must not miss the instruction that they wait at, nor the run one that they have found fault with.
        let checked = self.checking.as_ref().map(|checking| checking.time).filter(|&time| time >= now);
        let found = self.findings.get(self.findings.partition_point(|(time, _)| *time < now)).map(|(time, _)| *time);
        let limit = [checked, found].into_iter().flatten().fold(limit, u64::min);
        let room = (limit - now).checked_sub(MAX_BLOCK_INSTRUCTIONS as u64)?.min(end - now);
        if self.world.residents[seat.resident].tracks[seat.wave].cursor.is_some() || probe.follows(id) {
            return None;
        }

        let resident = Rc::make_mut(&mut self.world.residents[seat.resident]);
        let (wave, track) = (&mut resident.waves[seat.wave], &mut resident.tracks[seat.wave]);
        let (first_step, logs_stores) = (wave.steps, self.pages.needs_touches());
        let last_start = turn_end.clamp(first_step + 1, first_step + room + 1);
        let (program, runner, blocks) = (&self.code.program, &mut self.code.runner, &self.code.blocks);
        let is_unseen = |block: &&Rc<Block>| block.wanted(probe, serial) == 0 && !(logs_stores && block.stores != 0);
        let (mut machine, mut outcome) = (Machine::new(wave, &mut resident.cluster, program), Ok(()));
        while outcome.is_ok() && goes_on(&machine, last_start) && !is_expert(machine.wave) {
            let Some(block) = blocks.get(&program.key_of(machine.wave)).filter(is_unseen) else { break };
            let leaves_no_mark = |block: &Rc<Block>| block.is_plain && track.ledger.is_unchanged_by(&block.passage);
            if leaves_no_mark(block) {
                let admits =
                    |block: &lower::Block| blocks.get(&block.key()).filter(is_unseen).is_some_and(leaves_no_mark);
                outcome = runner.advance(program, &mut machine, last_start, Some(&admits));
            } else {
                track.ledger.pass(&block.passage, machine.wave.steps);
                outcome = interpret(&block.lowered, &mut machine, runner.max_steps);
                block.instructions.last().inspect(|last| track.follow_transfer(last, machine.wave));
            }
        }
        let (steps, had_effect) = (machine.wave.steps - first_step, machine.had_effect);
        if steps == 0 && outcome.is_ok() {
            return None;
        }
        self.world.time += steps;
        (resident.has_run, track.passed, track.idle_since, self.world.last) = (true, None, self.world.time, id);
        self.world.order.had_effect |= had_effect;
        Some(outcome.map(|()| self.world.end_block(seat, self.loaded, &self.scale)))
    }
}
