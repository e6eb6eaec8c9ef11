//! Operations across the lanes of a wave. A read of a lane that is not active gives any value.

use wavetank_isa::Generation;

use super::compute::Computation;
use super::{Frame, Machine, Stop};
use crate::code::{Instruction, Op};
use crate::eval::{Context, Flags, IntOp, Pure};
use crate::types::Leaf;
use crate::value::{Int, Value};

/// The operands are those of the intrinsic, unless told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaneOp {
    ReadFirst,
    Read,
    Write,
    /// What any active lane has.
    ReadAny,
    Ballot,
    /// A copy, if all lanes are active. What the others would add is not modelled.
    WholeWave,
    /// The lane's own bit of a mask. In MIR the other bits may differ between lanes.
    OwnBit {
        must_be_uniform: bool,
    },
    CountBelow {
        high: bool,
    },
    BackwardPermute,
    Permute,
    Swizzle,
    /// The old value, the source, the control, two masks, and whether a missing source is zero.
    Dpp,
    Dpp8,
    Rows {
        crosses: bool,
        per_lane: bool,
    },
    OtherHalf,
    /// One result of exchanging the odd blocks of lanes of the first operand with the even ones of the second.
    Swap {
        block: usize,
        second: bool,
    },
    Reduce(IntOp),
}

impl LaneOp {
    pub fn arity(self) -> usize {
        match self {
            Self::ReadFirst
            | Self::ReadAny
            | Self::Ballot
            | Self::OwnBit { .. }
            | Self::OtherHalf
            | Self::Reduce(_) => 1,
            Self::WholeWave => 1,
            Self::Write => 3,
            Self::Rows { per_lane: true, .. } => 5,
            Self::Dpp | Self::Rows { .. } => 6,
            _ => 2,
        }
    }
}

/// The active lanes of one wave, and an instruction's operands in them.
pub(super) struct Wave<'a> {
    frame: &'a Frame,
    instruction: &'a Instruction,
    first_item: usize,
    active: u64,
    pub size: usize,
    /// How many lanes a permute can choose among.
    reach: usize,
}

impl<'a> Wave<'a> {
    pub fn get(&self, operand: usize, leaf: usize, lane: usize) -> Option<&'a Value> {
        let operand = &self.instruction.operands[operand];
        let leaf = leaf.min(operand.ty.count() as usize - 1);
        (lane < self.size && self.active >> lane & 1 == 1)
            .then(|| self.frame.get(operand, leaf, (self.first_item + lane) as u16))
    }

    fn lanes(&self) -> impl Iterator<Item = usize> {
        (0..self.size).filter(|lane| self.active >> lane & 1 == 1)
    }

    fn number(&self, operand: usize, lane: usize) -> Option<usize> {
        Some(self.get(operand, 0, lane)?.exact()?.low() as usize)
    }

    /// Of an operand that must be the same in all lanes.
    fn uniform(&self, operand: usize) -> Option<usize> {
        let mut numbers = self.lanes().map(|lane| self.number(operand, lane));
        numbers.next()?.filter(|first| numbers.all(|other| other == Some(*first)))
    }
}

impl Machine<'_> {
    pub(super) fn across_lanes(
        &mut self,
        frame: &mut Frame,
        instruction: &Instruction,
        items: &[u16],
    ) -> Result<(), Stop> {
        let first_item = usize::from(items[0]) / self.lanes * self.lanes;
        let active = items.iter().fold(0, |mask, &item| mask | 1 << (usize::from(item) - first_item));
        let reach = if matches!(self.setting.target.generation(), Generation::Gfx10 | Generation::Gfx11) {
            32
        } else {
            self.lanes
        };
        let wave = Wave { frame, instruction, first_item, active, size: self.lanes, reach };
        let leaf = instruction.result.ty.element().unwrap_or(Leaf::I32);
        let places =
            (0..instruction.result.ty.count() as usize).flat_map(|index| items.iter().map(move |&item| (index, item)));
        let results: Vec<_> = match &instruction.op {
            Op::Matrix(matrix) if items.len() == self.lanes => {
                self.work += matrix.work();
                matrix.multiply(&wave, self.is_concrete())
            }
            Op::Lanes(op) => {
                let is_blurred = frame.is_blurred
                    && !self.is_concrete()
                    && !matches!(op, LaneOp::OwnBit { .. } | LaneOp::CountBelow { .. });
                let computation = Computation::new(
                    instruction,
                    self.setting.target,
                    frame.denormals,
                    self.is_concrete(),
                    &self.gave_up,
                );
                let cx = Context { flags: Flags::empty(), operands: [leaf; 4], ..*computation.context() };
                let mut shared = None;
                let is_shared = matches!(
                    op,
                    LaneOp::ReadFirst | LaneOp::Read | LaneOp::ReadAny | LaneOp::Ballot | LaneOp::Reduce(_)
                );
                let mut result = |(index, item): (usize, u16)| {
                    if !is_shared || item == items[0] {
                        shared = op.apply(&cx, &wave, index, usize::from(item) - first_item).filter(|_| !is_blurred);
                    }
                    shared.clone()
                };
                places.clone().map(&mut result).collect()
            }
            _ => Vec::new(),
        };
        for ((index, item), result) in places.zip(results.into_iter().chain(std::iter::repeat(None))) {
            frame.set(&instruction.result, index, item, result.unwrap_or_else(|| self.give_up(leaf)));
        }
        self.spend(0)
    }
}

impl LaneOp {
    /// None is any value.
    fn apply(self, cx: &Context<'_>, wave: &Wave<'_>, leaf: usize, lane: usize) -> Option<Value> {
        let from = |operand: usize, lane: usize| wave.get(operand, leaf, lane).cloned();
        let (width, size) = (cx.result.width(), wave.size);
        let zero = || Some(Value::of(0u32));
        let addressed = |lane: usize| Some(wave.number(0, lane)? / 4 % wave.reach + lane / wave.reach * wave.reach);
        match self {
            Self::ReadFirst => from(0, wave.lanes().next()?),
            Self::WholeWave => from(0, lane).filter(|_| wave.lanes().count() == size),
            Self::ReadAny if cx.is_nominal => from(0, wave.lanes().next()?),
            Self::ReadAny => wave.lanes().filter_map(|lane| from(0, lane)).reduce(|a, b| a.join(&b, cx.result)),
            Self::Read => from(0, wave.uniform(1)?),
            Self::Write if wave.uniform(1).filter(|&chosen| chosen < size)? != lane => from(2, lane),
            Self::Write => {
                Self::ReadAny.apply(cx, wave, leaf, lane).filter(|value| Some(value) == wave.get(0, leaf, lane))
            }
            Self::Ballot => {
                let bit = |lane| from(0, lane).map_or_else(|| Value::of(false), |value| value.bits(1).into());
                Some(Value::concatenate((0..size.min(width as usize)).map(|lane| (bit(lane), 1))))
            }
            Self::OwnBit { must_be_uniform } => {
                let mask = if must_be_uniform { wave.uniform(0)? } else { wave.number(0, lane)? };
                Some(Value::of(mask >> lane & 1 == 1))
            }
            Self::CountBelow { high } => {
                let below = ((1u64 << lane) - 1) >> if high { 32 } else { 0 };
                Some(Value::of(
                    (wave.number(0, lane)? as u32 & below as u32)
                        .count_ones()
                        .wrapping_add(wave.number(1, lane)? as u32),
                ))
            }
            Self::BackwardPermute => from(1, addressed(lane)?),
            Self::Permute => {
                let targets: Vec<_> =
                    wave.lanes().map(|other| Some((other, addressed(other)?))).collect::<Option<_>>()?;
                let sent =
                    targets.into_iter().filter(|target| target.1 == lane).filter_map(|(other, _)| from(1, other));
                sent.reduce(|a, b| if cx.is_nominal { b } else { a.join(&b, cx.result) }).or_else(zero)
            }
            Self::Swizzle => match wave.uniform(1)? {
                pattern @ 0..0x8000 => from(0, lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31),
                pattern @ 0x8000..0xc000 => from(0, lane & !3 | pattern >> (2 * (lane & 3)) & 3),
                _ => None,
            },
            Self::Dpp => {
                let is_enabled =
                    wave.number(3, lane)? >> (lane / 16) & wave.number(4, lane)? >> (lane / 4 % 4) & 1 == 1;
                match dpp_source(wave.number(2, lane)?, lane, size)? {
                    _ if !is_enabled => from(0, lane),
                    Some(source) => from(1, source),
                    None if wave.number(5, lane)? != 0 => zero(),
                    None => from(0, lane),
                }
            }
            Self::Dpp8 => from(0, lane & !7 | wave.number(1, lane)? >> (3 * (lane & 7)) & 7),
            Self::Rows { crosses, per_lane } => {
                let chosen =
                    if per_lane { wave.number(2, lane)? } else { wave.uniform(2 + lane / 8 % 2)? >> (4 * (lane & 7)) };
                from(1, (lane & !15 ^ usize::from(crosses) << 4) | chosen & 15)
            }
            Self::OtherHalf => from(0, lane ^ 32).filter(|_| size == 64),
            Self::Swap { block, second } => {
                wave.get(0, leaf, lane ^ block)?;
                if (lane & block != 0) == second {
                    from(usize::from(second), lane)
                } else {
                    from(usize::from(!second), lane ^ block)
                }
            }
            Self::Reduce(op) => {
                let start = if op == IntOp::Sub { Some(Value::Exact(Int::ZERO)) } else { None };
                let values = start.into_iter().chain(wave.lanes().filter_map(|lane| from(0, lane)));
                values.reduce(|a, b| Pure::Int(op).apply(cx, &[&a, &b]).unwrap_or(Value::Poison))
            }
        }
    }
}

/// The lane that a DPP control reads, if there is one. The outer None is a control whose effect is not known.
fn dpp_source(control: usize, lane: usize, size: usize) -> Option<Option<usize>> {
    let (row, place, by) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (place + by < 16).then_some(lane + by),
        0x111..=0x11f => place.checked_sub(by).map(|place| row | place),
        0x121..0x130 => Some(row | (place + 16 - by) & 15),
        0x130 => (lane + 1 < size).then_some(lane + 1),
        0x134 => Some((lane + 1) % size),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + size - 1) % size),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        // What the rows that nothing is broadcast to read is not described.
        0x142 => Some(row.checked_sub(1).unwrap_or(usize::MAX)),
        0x143 => Some(if lane >= 32 { 31 } else { usize::MAX }),
        0x150..0x160 => Some(row | by),
        0x160..0x170 => Some(lane ^ by),
        _ => return None,
    })
}
