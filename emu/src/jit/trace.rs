//! A compiled path, and the ways out of it.

use std::sync::Arc;

use super::frame::{Frame, Slot};
use super::native::Native;
use super::translate::{Bet, Path, Translation};
use super::x86;
use crate::finding::Stop;
use crate::lower::Block;
use crate::machine::{Machine, Vreg};

/// A way out, by the place in the trace of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) enum Exit {
    /// It has not run.
    Before(u32, Cause),
    /// It has ended its block, and the wave goes to this address.
    After(u32, u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// The steps for another trip are not there.
    TurnOver,
    /// It ends its block in a way that only the interpreter knows.
    Ending,
    /// It has stopped the run.
    Stopped,
    /// EXEC is no longer full.
    Exec,
    /// The lanes' addresses are in another pattern, or outside LDS.
    Access,
    /// They are outside the region that the slot remembers.
    Region(Slot),
    /// A result of the host's, from here up to `last`, may not be the hardware's.
    Doubt { last: u32 },
}

pub(super) struct Trace {
    native: Native,
    pub blocks: Box<[Arc<Block>]>,
    /// For each instruction, its block's number and its own index there.
    places: Box<[(u16, u16)]>,
    exits: Box<[Exit]>,
    pub is_loop: bool,
    registers_end: Vreg,
}

/// How a run of a trace ended.
pub(super) struct Leaving<'a> {
    /// The block in which the interpreter goes on, and the index there. The block's steps are not counted yet.
    pub unfinished: Option<(&'a Block, usize)>,
    pub stop: Option<Stop>,
    /// How many of the blocks were entered.
    pub entered: usize,
    /// The exit, if it was taken because a bet failed.
    pub failure: Option<Exit>,
}

impl Trace {
    /// None if the host gives no pages for it, or it needs too many values at once.
    pub fn new(path: Path, Translation { listing, exits, .. }: Translation, lds_bytes: u32) -> Option<Self> {
        let indices = |(block, number): (&Arc<Block>, u16)| (0..block.ops.len() as u16).map(move |at| (number, at));
        let places: Box<[_]> = path.blocks.iter().zip(0..).flat_map(indices).collect();
        let operation = |exit: u32| {
            let (Exit::Before(position, _) | Exit::After(position, _)) = exits[exit as usize];
            let (block, index) = places[position as usize];
            Native::callee(&path.blocks[usize::from(block)].ops[usize::from(index)])
        };
        let registers_end = path.blocks.iter().map(|block| block.registers_end).max()?;
        let native = Native::new(&x86::assemble(&listing, &operation)?, path.blocks.clone(), registers_end, lds_bytes)?;
        let (blocks, exits, is_loop) = (path.blocks.into(), exits.into(), path.is_loop);
        Some(Self { native, blocks, places, exits, is_loop, registers_end })
    }

    /// Of one trip.
    pub fn steps(&self) -> u64 {
        self.places.len() as u64
    }

    pub fn bytes(&self) -> usize {
        self.native.len()
    }

    pub fn suits(&self, machine: &Machine<'_>) -> bool {
        self.native.lds_bytes <= machine.dispatch.lds_bytes
    }

    /// Runs whole trips for at most `budget` steps, which are enough for one.
    #[inline]
    pub fn run(&self, machine: &mut Machine<'_>, frame: &mut Frame, budget: u64) -> Leaving<'_> {
        machine.wave.reserve(self.registers_end);
        let spare = budget - self.steps();
        let (exit, left, stop) = self.native.run(machine, frame, spare);
        let (exit, earlier_trips) = (self.exits[exit], spare.wrapping_sub(left));
        let (Exit::Before(position, _) | Exit::After(position, _)) = exit;
        let (number, index) = self.places[position as usize];
        let (number, index, wave) = (usize::from(number), usize::from(index), &mut *machine.wave);
        let (block, entered) = (&*self.blocks[number], if earlier_trips > 0 { self.blocks.len() } else { number + 1 });
        let mut leaving = Leaving { unfinished: None, stop, entered, failure: None };
        let cause = match exit {
            Exit::Before(_, cause) => cause,
            Exit::After(_, next) => {
                wave.steps += earlier_trips + u64::from(position) + 1;
                (wave.pc, wave.previous_pc) = (next, block.last);
                return leaving;
            }
        };
        wave.steps += earlier_trips + u64::from(position) - index as u64;
        if number > 0 || earlier_trips > 0 {
            wave.previous_pc = self.blocks[number.checked_sub(1).unwrap_or(self.blocks.len() - 1)].last;
        }
        wave.pc = block.address(0);
        leaving.unfinished = (!matches!(cause, Cause::TurnOver)).then_some((block, index));
        leaving.failure = match cause {
            Cause::TurnOver | Cause::Ending | Cause::Stopped => None,
            Cause::Region(slot) if frame.open(slot, machine.memory) => None,
            _ => Some(exit),
        };
        leaving
    }

    /// What was taken for granted at an exit.
    pub fn bets(&self, exit: Exit) -> Vec<Bet> {
        let at = |position: u32| {
            let (block, index) = self.places[position as usize];
            (&self.blocks[usize::from(block)], usize::from(index))
        };
        let address = |position| at(position).0.address(at(position).1);
        match exit {
            Exit::Before(position, Cause::Exec) => {
                // Or the next vector instruction would make the same bet.
                let rest = (position..self.steps() as u32).take_while(|&later| at(later).0.key() == at(position).0.key());
                rest.map(|position| Bet::FullExec(address(position))).collect()
            }
            Exit::Before(first, Cause::Doubt { last }) => {
                let is_float = |&position: &u32| at(position).0.insts[at(position).1].1.to_string().contains("_f");
                (first..=last).filter(is_float).map(|position| Bet::Formula(address(position))).collect()
            }
            Exit::Before(position, _) | Exit::After(position, _) => vec![Bet::Formula(address(position))],
        }
    }
}
