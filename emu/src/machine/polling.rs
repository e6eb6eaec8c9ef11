//! Tells a wave that waits for another's store from one that is at work.

use super::{Machine, Status, Wave};

/// The longest polling loop that is recognised as one, in blocks.
const POLL_BLOCKS: usize = 64;
/// A busy wave is seldom polling. On its other turns, a loop that has changed a register is taken to be at work.
const TURNS_PER_THOROUGH_LOOK: u32 = 32;

/// A look at whether a wave comes back to the same state with no effect on others. It starts a turn.
#[derive(Clone)]
pub(crate) struct Look {
    start: Start,
    blocks: usize,
    /// The first time round, the loop may read a new value that still does not end it.
    is_second: bool,
}

#[derive(Clone)]
enum Start {
    /// The wave's address and `scalar_sum`. Most loops at work change that, and so need no copy of the wave.
    Sketch(u64, u64),
    Whole(Box<Wave>),
}

impl Look {
    /// Only a wave that did not stop of its own accord last time can be in a loop.
    #[inline(always)]
    pub fn is_due(wave: &Wave) -> bool {
        matches!(wave.status, Status::Running | Status::Sleeping) && wave.steps > 0
    }

    pub fn new(wave: &Wave) -> Self {
        Self::from_here(wave, is_thorough(wave), false)
    }

    fn from_here(wave: &Wave, is_whole: bool, is_second: bool) -> Self {
        let start =
            if is_whole { Start::Whole(wave.clone().into()) } else { Start::Sketch(wave.pc, wave.scalar_sum()) };
        Self { start, blocks: 0, is_second }
    }

    /// Follows each block, and tells whether the wave polls once that is known. Until then it keeps the wave awake.
    pub fn verdict(&mut self, wave: &mut Wave, had_effect: bool) -> Option<bool> {
        if had_effect || !matches!(wave.status, Status::Running | Status::Sleeping) {
            return Some(false);
        }
        self.blocks += 1;
        let (is_whole, start_pc) = match &self.start {
            Start::Whole(start) if wave.has_state_of(start) => return Some(true),
            Start::Whole(start) => (true, start.pc),
            Start::Sketch(pc, _) => (false, *pc),
        };
        if matches!(self.start, Start::Sketch(pc, sum) if pc == wave.pc && sum == wave.scalar_sum()) {
            *self = Self::from_here(wave, true, true);
        } else if self.blocks == POLL_BLOCKS || (wave.pc == start_pc && !is_thorough(wave)) {
            if self.is_second {
                return Some(false);
            }
            *self = Self::from_here(wave, is_whole, true);
        }
        wave.status = Status::Running;
        None
    }
}

fn is_thorough(wave: &Wave) -> bool {
    wave.busy_turns.is_multiple_of(TURNS_PER_THOROUGH_LOOK)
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
