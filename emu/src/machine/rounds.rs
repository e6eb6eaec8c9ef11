//! The rules for the order of waves, which a run and the debugger share.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::worker::Turn;
use super::{Dispatch, Status, Wave};

pub(crate) const STEPS_PER_TURN: u64 = 1 << 14;
/// Waves that meet at barriers have short turns. They go round for this long before the threads compare notes, and the
/// host is attended as often.
const STEPS_PER_ROUND: u64 = 1 << 12;
/// How long the resident clusters may run, with none ending, before more are taken in.
const PATIENCE: u64 = 1 << 22;
/// A wave that has been busy for so many turns may never end.
const TURNS_BEFORE_FAVOUR: u32 = 64;
/// More waves than any GPU holds at once.
const MAX_RESIDENT_WAVES: usize = 1 << 14;
const MAX_RESIDENT_BYTES: usize = 2 << 30;

/// What some turns came to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Round {
    pub steps: u64,
    pub progressed: bool,
    /// A wave polled or slept, so it may be waiting for a workgroup that has not started.
    pub waited: bool,
    /// A wave used all of its turn, or passed a barrier.
    pub worked: bool,
}

impl Round {
    #[inline(always)]
    pub fn of_turn(turn: Turn, wave: &Wave, steps: u64) -> Self {
        let waited = turn == Turn::Polling || wave.status == Status::Sleeping;
        let progressed = matches!(turn, Turn::Busy | Turn::Paused);
        Self { steps, progressed, waited, worked: progressed && !waited }
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.steps += other.steps;
        self.progressed |= other.progressed;
        self.waited |= other.waited;
        self.worked |= other.worked;
    }

    /// Whether a cluster that has not ended goes round again at once, after this round and so many steps in a row.
    pub fn repeats(self, steps: u64) -> bool {
        steps < STEPS_PER_ROUND && self.worked && !self.waited
    }

    /// Whether more clusters are taken in, after this round of all and so many steps in which none has ended.
    pub fn calls_for_more(self, steps: u64) -> bool {
        (self.waited && !self.worked) || steps > PATIENCE
    }
}

pub(crate) fn random_turn(random: &mut Xoshiro256PlusPlus) -> u64 {
    1 << random.random_range(0..14)
}

/// The first such wave of a round gets a second turn, as long as the round was. So an endless loop reaches the step
/// limit soon, however many waves are in it.
#[inline(always)]
pub(crate) fn is_favoured(wave: &Wave) -> bool {
    wave.busy_turns >= TURNS_BEFORE_FAVOUR
}

/// How many clusters may be resident at once, on all threads together.
pub(crate) fn resident_limit(dispatch: &Dispatch) -> usize {
    let waves = dispatch.groups_per_cluster() * dispatch.waves_per_group();
    let lane_bytes = 4 * dispatch.descriptor.vgpr_count() as usize + dispatch.scratch_bytes as usize;
    let bytes = waves * dispatch.target.wave_size().lanes() * lane_bytes
        + dispatch.groups_per_cluster() * dispatch.lds_bytes as usize;
    (MAX_RESIDENT_WAVES / waves).min(MAX_RESIDENT_BYTES / bytes).max(1)
}
