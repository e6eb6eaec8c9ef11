//! A compiled path, and the ways out of it.

use std::sync::Arc;

use super::burst::Burst;
use super::frame::{Frame, Slot};
use super::native::{Native, Returned};
use super::translate::{Bet, Path, Translation};
use super::{liveness, x86};
use crate::finding::Stop;
use crate::lower::Block;
use crate::machine::Machine;

/// A way out, by the place in the trace of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) enum Exit {
    /// It has not run.
    Before(u32, Cause),
    /// It has ended its block, and the wave goes to this address.
    After(u32, u64),
    /// The same, but it is the wait at the workgroup's barrier, and neither it nor the signal before it has run.
    Barrier(u32, u64),
}

impl Exit {
    fn position(self) -> usize {
        let (Self::Before(position, _) | Self::After(position, _) | Self::Barrier(position, _)) = self;
        position as usize
    }
}

/// A bet that has failed has the place of its own instruction, which may be later than the exit's.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// The steps for another trip are not there.
    TurnOver,
    /// It ends its block in a way that only the interpreter knows.
    Ending,
    /// It has stopped the run.
    Stopped,
    /// EXEC is no longer full.
    Exec(u32),
    /// The lanes' addresses are in another pattern, or outside LDS.
    Access(u32),
    /// They are outside the region that the slot remembers.
    Region(u32, Slot),
    /// A result of the host's, from `first` up to `last`, may not be the hardware's.
    Doubt { first: u32, last: u32 },
}

pub(super) struct Trace {
    pub native: Native,
    pub burst: Option<Burst>,
    pub blocks: Box<[Arc<Block>]>,
    /// For each instruction, its block's number and its own index there.
    places: Box<[(u16, u16)]>,
    landings: Box<[Landing]>,
    pub is_loop: bool,
    /// The number of its `Exit::Barrier`.
    pub barrier_exit: Option<usize>,
    skips_dead: bool,
}

/// An exit, and what it makes of the wave.
struct Landing {
    exit: Exit,
    block: Arc<Block>,
    /// How many blocks of the trip have been entered.
    entered: usize,
    /// The index in the block at which the interpreter goes on, if it does.
    unfinished: Option<usize>,
    /// Those of the trip's finished blocks.
    steps: u64,
    pc: u64,
    /// Unless the trace has not got past a block.
    previous_pc: u64,
}

impl Landing {
    fn of(exit: Exit, blocks: &[Arc<Block>], places: &[(u16, u16)]) -> Self {
        let (number, index) = places[exit.position()];
        let (block, entered, position) =
            (blocks[usize::from(number)].clone(), usize::from(number) + 1, exit.position() as u64);
        match exit {
            Exit::After(_, pc) | Exit::Barrier(_, pc) => {
                Self { exit, entered, unfinished: None, steps: position + 1, pc, previous_pc: block.last, block }
            }
            Exit::Before(_, cause) => {
                let unfinished = (!matches!(cause, Cause::TurnOver)).then_some(index.into());
                let previous_pc = blocks[(usize::from(number) + blocks.len() - 1) % blocks.len()].last;
                let (steps, pc) = (position - u64::from(index), block.address(0));
                Self { exit, entered, unfinished, steps, pc, previous_pc, block }
            }
        }
    }
}

/// How a run of a trace ended.
pub(super) struct Leaving<'a> {
    /// The block in which the interpreter goes on, and the index there. The block's steps are not counted yet.
    pub unfinished: Option<(&'a Block, usize)>,
    pub stop: Option<Stop>,
    pub is_at_barrier: bool,
    /// How many of the blocks were entered.
    pub entered: usize,
    /// The exit, if it was taken because a bet failed.
    pub failure: Option<&'a Exit>,
}

impl Trace {
    /// None if the host gives no pages for it, or it needs too many values at once.
    pub fn new(path: &Path, Translation { listing, exits, .. }: &Translation, lds_bytes: u32) -> Option<Self> {
        let indices = |(block, number): (&Arc<Block>, u16)| (0..block.ops.len() as u16).map(move |at| (number, at));
        let places: Box<[_]> = path.blocks.iter().zip(0..).flat_map(indices).collect();
        let operation = |exit: u32| {
            let (block, index) = places[exits[exit as usize].position()];
            Native::callee(&path.blocks[usize::from(block)].ops[usize::from(index)])
        };
        let registers_end = path.blocks.iter().map(|block| block.registers_end).max()?;
        let native = Native::new(&x86::assemble(listing, &operation)?, path.blocks.clone(), registers_end, lds_bytes)?;
        let barrier_exit = exits.iter().position(|exit| matches!(exit, Exit::Barrier(..)));
        let landings = exits.iter().map(|&exit| Landing::of(exit, &path.blocks, &places)).collect();
        Some(Self {
            native,
            burst: None,
            blocks: path.blocks[..].into(),
            places,
            landings,
            is_loop: path.is_loop,
            barrier_exit,
            skips_dead: !listing.dead.is_empty(),
        })
    }

    pub fn with_burst(self, burst: Option<Burst>) -> Self {
        Self { burst, ..self }
    }

    /// Of one trip.
    pub fn steps(&self) -> u64 {
        self.places.len() as u64
    }

    pub fn suits(&self, machine: &Machine<'_>) -> bool {
        self.native.lds_bytes <= machine.dispatch.lds_bytes
            && (!self.skips_dead || liveness::applies(machine.dispatch, machine.wave.lane_count()))
    }

    /// Runs whole trips for at most `budget` steps, which are enough for one.
    #[inline(always)]
    pub fn run(&self, machine: &mut Machine<'_>, frame: &mut Frame, budget: u64) -> Returned {
        self.native.run(machine, frame, budget - self.steps())
    }

    /// Brings the wave's address and steps up to date after a run.
    #[inline(always)]
    pub fn land(&self, machine: &mut Machine<'_>, frame: &mut Frame, returned: Returned) -> Leaving<'_> {
        let Returned { exit, earlier_steps, stop } = returned;
        let landing = &self.landings[exit];
        machine.wave.steps += earlier_steps + landing.steps;
        machine.wave.pc = landing.pc;
        if earlier_steps + landing.steps > 0 {
            machine.wave.previous_pc = landing.previous_pc;
        }
        let entered = if earlier_steps > 0 { self.blocks.len() } else { landing.entered };
        let has_failed = match landing.exit {
            Exit::Barrier(..) => {
                return Leaving { unfinished: None, stop, is_at_barrier: true, entered, failure: None };
            }
            Exit::After(..) | Exit::Before(_, Cause::TurnOver | Cause::Ending | Cause::Stopped) => false,
            Exit::Before(_, Cause::Region(_, slot)) => !frame.open(slot, machine.memory),
            Exit::Before(..) => true,
        };
        Leaving {
            unfinished: landing.unfinished.map(|index| (&*landing.block, index)),
            stop,
            is_at_barrier: false,
            entered,
            failure: has_failed.then_some(&landing.exit),
        }
    }

    /// What was taken for granted at an exit.
    pub fn bets(&self, exit: Exit) -> Vec<Bet> {
        let at = |position: u32| {
            let (block, index) = self.places[position as usize];
            (&self.blocks[usize::from(block)], usize::from(index))
        };
        let address = |position| at(position).0.address(at(position).1);
        match exit {
            Exit::Before(_, Cause::Exec(position)) => {
                // Or the next vector instruction would make the same bet.
                let rest =
                    (position..self.steps() as u32).take_while(|&later| at(later).0.key() == at(position).0.key());
                rest.map(|position| Bet::FullExec(address(position))).collect()
            }
            Exit::Before(_, Cause::Doubt { first, last }) => {
                let is_float = |&position: &u32| at(position).0.insts[at(position).1].1.to_string().contains("_f");
                (first..=last).filter(is_float).map(|position| Bet::Formula(address(position))).collect()
            }
            Exit::Before(_, Cause::Access(position) | Cause::Region(position, _)) => {
                vec![Bet::Formula(address(position))]
            }
            _ => Vec::new(),
        }
    }
}
