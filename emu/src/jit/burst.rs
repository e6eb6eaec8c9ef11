//! Several trips of a long loop as one, which writes nothing until all of its guards have held.
//!
//! So it skips every value that a later trip overwrites, and a NaN that is carried on needs one look. When a guard fails,
//! the loop's own trace does those trips again. That is why the loop must not store or call.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::frame::{Frame, Slots};
use super::ir::{Code, Listing, Unit};
use super::native::Native;
use super::translate::{Bet, Path, translate_burst};
use super::x86;
use crate::lower::Program;
use crate::machine::Machine;

/// More would gain little, and be done twice at the loop's end.
const MOST_TRIPS: usize = 8;
const LEAST_TRIPS: usize = 3;
const MOST_STEPS: usize = 512;

/// It is compiled once the loop has proved to be long.
pub(super) struct Burst {
    path: Path,
    /// As they were for the loop's own trace, which alone opens them.
    slots: Slots,
    unit: Unit,
    trips: usize,
    native: OnceLock<Option<Native>>,
}

impl Burst {
    /// None for a path that gains nothing. `listing` is its translation.
    pub fn new(path: Path, listing: &Listing, slots: Slots, is_eager: bool) -> Option<Self> {
        let trips = if is_eager { LEAST_TRIPS } else { MOST_TRIPS.min(MOST_STEPS / path.seen.len()) };
        let suits = path.is_loop && trips >= LEAST_TRIPS && can_repeat(listing);
        suits.then(|| Self { path, slots, unit: listing.unit, trips, native: OnceLock::new() })
    }

    pub fn is_compiled(&self) -> bool {
        self.native.get().is_some()
    }

    /// Gives the size of the new code. `trace` is that of the loop's own trace.
    pub fn compile(&self, program: &Program<'_>, lost: &FxHashSet<Bet>, trace: &Native) -> usize {
        let native = self.native.get_or_init(|| {
            let (path, limits) = (&self.path, (self.unit, trace.lds_bytes));
            let listing =
                Some(translate_burst(path, self.trips, program, limits, lost, &self.slots)).filter(can_repeat)?;
            trace.sibling(&x86::assemble(&listing, &|_| unreachable!("a burst makes no call"))?)
        });
        native.as_ref().map_or(0, Native::len)
    }

    /// Runs whole trips for at most `budget` steps, and gives their steps.
    pub fn run(&self, machine: &mut Machine<'_>, frame: &mut Frame, budget: u64) -> u64 {
        match (self.native.get(), budget.checked_sub((self.trips * self.path.seen.len()) as u64)) {
            (Some(Some(native)), Some(spare)) => native.run(machine, frame, spare).earlier_steps,
            _ => 0,
        }
    }
}

/// A loop that prefetches waits for memory, and would gain nothing.
fn can_repeat(listing: &Listing) -> bool {
    !listing.nodes.iter().any(|node| matches!(node.code, Code::Store(_) | Code::Call(_) | Code::Prefetch(_)))
}
