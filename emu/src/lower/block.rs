//! A block of lowered instructions, in the forms that the interpreter runs.

use std::ops::Range;

use wavetank_isa::Inst;

use super::{Context, Key};
use crate::Simd;
use crate::finding::Stop;
use crate::jit::Heat;
use crate::machine::{Machine, Vreg, Wave};
use crate::ops::{LdsLoads, Op, Step};

pub(crate) struct Block {
    pub(super) key: Key,
    /// How many instructions were lowered before this block's.
    pub first_id: usize,
    /// At least one. If there is no instruction at some address, the last stops the run.
    pub ops: Box<[Op]>,
    /// The same in runs, each of which is followed by an `Op::Machine` or by the block's end.
    pub stretches: Box<[Stretch]>,
    /// Each operation's address and instruction.
    pub insts: Box<[(u64, Inst)]>,
    /// The address of the last instruction.
    pub last: u64,
    /// The address after it.
    pub end: u64,
    pub registers_end: Vreg,
    /// Its last operation may change the wave's address, MODE or status.
    pub has_ending: bool,
    pub contact: Contact,
    pub heat: Heat,
    /// The mnemonic and the error bound of each approximate operation.
    pub(super) approximations: Box<[(&'static str, &'static str)]>,
}

/// What a block has to do with anything outside the wave, the scheduler included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contact {
    None,
    Loads,
    Any,
}

/// Consecutive operations that work on the wave alone, and cannot fail.
pub(crate) struct Stretch {
    /// Their indices in the block.
    pub ops: Range<usize>,
    /// Those of all of them. From gfx11 on, a third of all instructions are waits and hints, which have none.
    pub steps: Box<[Step]>,
    fused: Option<Box<Fused>>,
}

/// The load after a stretch, together with those after some more stretches, which have no steps.
struct Fused {
    loads: LdsLoads,
    more: usize,
    simd: Simd,
}

/// An error has the index of the instruction that stopped.
pub(crate) type Outcome = Result<(), (usize, Stop)>;

impl Stretch {
    /// `loads` has an entry for each operation.
    pub(super) fn all_of(ops: &[Op], mut loads: Vec<Option<LdsLoads>>, simd: Simd) -> Box<[Self]> {
        let mut first = 0;
        let stretch = |run: &[Op]| {
            let steps = run.iter().flat_map(|op| if let Op::Lanes(op) = op { &op.steps[..] } else { &[] });
            let (start, count) = (first, run.iter().filter(|op| !matches!(op, Op::Machine(_))).count());
            first += run.len();
            Self { ops: start..start + count, steps: steps.cloned().collect(), fused: None }
        };
        let mut all: Box<[_]> = ops.split_inclusive(|op| matches!(op, Op::Machine(_))).map(stretch).collect();
        let mut leader: Option<usize> = None;
        for index in 0..all.len() {
            let (load, follows) =
                (loads.get_mut(all[index].ops.end).and_then(Option::take), all[index].steps.is_empty());
            match (leader.and_then(|leader| all[leader].fused.as_mut()), load) {
                (Some(fused), Some(load)) if follows && fused.loads.can_join(&load) => {
                    fused.loads.join(load);
                    fused.more += 1;
                }
                (_, load) => {
                    all[index].fused = load.map(|loads| Box::new(Fused { loads, more: 0, simd }));
                    leader = Some(index);
                }
            }
        }
        all.iter_mut().for_each(|stretch| _ = stretch.fused.take_if(|fused| fused.more == 0));
        all
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        self.steps.iter().for_each(|step| step.run(wave));
    }
}

impl Block {
    pub fn key(&self) -> Key {
        self.key
    }

    pub fn context(&self) -> Context {
        self.key.1
    }

    pub fn address(&self, index: usize) -> u64 {
        self.insts.get(index).map_or(self.end, |(address, _)| *address)
    }

    #[inline(never)]
    fn run_singly(&self, mut indices: Range<usize>, machine: &mut Machine<'_>) -> Outcome {
        indices.try_for_each(|index| self.ops[index].run(machine).map_err(|stop| (index, stop)))
    }

    /// Runs some of the operations, with nobody watching.
    #[inline(always)]
    pub fn run(&self, indices: Range<usize>, machine: &mut Machine<'_>) -> Outcome {
        if indices.len() < self.ops.len() {
            return self.run_singly(indices, machine);
        }
        let mut stretches = self.stretches.iter();
        while let Some(stretch) = stretches.next() {
            stretch.run(machine.wave);
            if let Some(Fused { loads, more, simd }) = stretch.fused.as_deref()
                && loads.run(machine, *simd)
            {
                stretches.nth(more - 1);
            } else if let Some(Op::Machine(run)) = self.ops.get(stretch.ops.end) {
                run(machine).map_err(|stop| (stretch.ops.end, stop))?;
            }
        }
        Ok(())
    }
}
