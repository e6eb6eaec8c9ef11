//! Tells a wave that waits for another's store from one that is at work.

use super::{Machine, Status, Wave};

/// The longest polling loop that is recognised as one, in blocks.
const POLL_BLOCKS: usize = 64;
/// A busy wave is seldom polling. On its other turns, a loop that has changed a register is taken to be at work.
const TURNS_PER_THOROUGH_LOOK: u32 = 32;

/// A look at whether a wave comes back to the same state with no effect on others. It starts a turn.
#[derive(Clone)]
pub(crate) struct Look {
    start: Box<Wave>,
    blocks: usize,
    /// The first time round, the loop may read a new value that still does not end it.
    is_second: bool,
}

impl Look {
    /// Only a wave that did not stop of its own accord last time can be in a loop.
    #[inline(always)]
    pub fn is_due(wave: &Wave) -> bool {
        matches!(wave.status, Status::Running | Status::Sleeping) && wave.steps > 0
    }

    pub fn new(wave: &Wave) -> Self {
        Self { start: Box::new(wave.clone()), blocks: 0, is_second: false }
    }

    /// Follows each block, and tells whether the wave polls once that is known. Until then it keeps the wave awake.
    pub fn verdict(&mut self, wave: &mut Wave, had_effect: bool) -> Option<bool> {
        if had_effect || !matches!(wave.status, Status::Running | Status::Sleeping) {
            return Some(false);
        }
        if wave.has_state_of(&self.start) {
            return Some(true);
        }
        self.blocks += 1;
        let is_thorough = wave.busy_turns.is_multiple_of(TURNS_PER_THOROUGH_LOOK);
        if self.blocks == POLL_BLOCKS || (wave.pc == self.start.pc && !is_thorough) {
            if self.is_second {
                return Some(false);
            }
            *self = Self { is_second: true, ..Self::new(wave) };
        }
        wave.status = Status::Running;
        None
    }
}

/// Takes a whole look, with a function that runs one block.
#[inline(never)]
pub(super) fn polls<E>(
    machine: &mut Machine<'_>,
    mut run_block: impl FnMut(&mut Machine<'_>) -> Result<(), E>,
) -> Result<bool, E> {
    let mut look = Look::new(machine.wave);
    loop {
        run_block(machine)?;
        if let Some(polls) = look.verdict(machine.wave, machine.had_effect) {
            return Ok(polls);
        }
    }
}
