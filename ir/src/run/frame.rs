//! Calls, and control flow within a function.

use std::collections::BTreeMap;

use super::{MAX_CALL_DEPTH, Machine, Stop};
use crate::ReadError;
use crate::code::{Block, Definition, Exit, Function, Instruction, Local, Op, Operand, Source, Sync};
use crate::eval::Denormals;
use crate::value::{Object, Value};

/// Of all work-items together.
const MAX_FRAME_VALUES: usize = 1 << 25;

pub(super) struct Frame {
    /// By slot, and then by work-item.
    values: Vec<Value>,
    items: usize,
    pub denormals: Denormals,
    pub dynamic_stack: u64,
    /// Work-items that left a loop at different times run together here, which hardware need not do.
    pub is_blurred: bool,
    /// Those that have returned, or only wait to.
    leaving: usize,
    /// Whether a work-item that returns has ended.
    is_last: bool,
}

impl Frame {
    #[inline]
    pub fn get<'a>(&'a self, operand: &'a Operand, leaf: usize, item: u16) -> &'a Value {
        match &operand.source {
            Source::Slot(slot) => &self.values[(*slot as usize + leaf) * self.items + usize::from(item)],
            Source::Constant(values) => &values[leaf],
        }
    }

    #[inline]
    pub fn slot(&mut self, local: &Local, leaf: usize, item: u16) -> &mut Value {
        &mut self.values[(local.slot as usize + leaf) * self.items + usize::from(item)]
    }

    #[inline]
    pub fn set(&mut self, local: &Local, leaf: usize, item: u16, value: Value) {
        *self.slot(local, leaf, item) = value;
    }

    /// By leaf, and then by the place of the work-item in `items`.
    fn gather(&self, operand: &Operand, items: &[u16]) -> Vec<Value> {
        (0..operand.ty.count() as usize)
            .flat_map(|leaf| items.iter().map(move |&item| self.get(operand, leaf, item).clone()))
            .collect()
    }

    fn scatter(&mut self, local: &Local, items: &[u16], values: Vec<Value>) {
        let places = (0..local.ty.count() as usize).flat_map(|leaf| items.iter().map(move |&item| (leaf, item)));
        places.zip(values).for_each(|((leaf, item), value)| self.set(local, leaf, item, value));
    }
}

#[derive(Default)]
struct Waiting {
    items: Vec<u16>,
    is_blurred: bool,
}

impl Machine<'_> {
    /// Arguments and result are laid out as `Frame::gather` does.
    pub(super) fn call(
        &mut self,
        function: &Function,
        arguments: Vec<Vec<Value>>,
        items: &[u16],
    ) -> Result<Vec<Value>, Stop> {
        let size = function.slots as usize * self.shape.items();
        if size > MAX_FRAME_VALUES {
            return Err(Stop::NotModelled(ReadError::new(
                0,
                format!("the values of a function may have {MAX_FRAME_VALUES} elements in a workgroup"),
            )));
        }
        self.spend(size as u64 / 8)?;
        let (values, denormals, is_last) =
            (vec![Value::Poison; size], function.denormals.or(self.denormals), self.depth < 2);
        let mut frame = Frame {
            values,
            items: self.shape.items(),
            denormals,
            dynamic_stack: 0,
            is_blurred: false,
            leaving: 0,
            is_last,
        };
        function
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(parameter, values)| frame.scatter(parameter, items, values));
        let (mut result, objects) = (Vec::new(), self.stack.len());
        let mut waiting = BTreeMap::from([(0, Waiting { items: items.to_vec(), is_blurred: false })]);
        let mut returned = 0;
        self.depth += 1;
        while let Some((step, Waiting { items: mut active, is_blurred })) = waiting.pop_first() {
            let index = function.schedule.block(step);
            let block = &function.blocks[index];
            active.retain(|&item| !self.is_faulty[usize::from(item)]);
            active.sort_unstable();
            if active.is_empty() {
                continue;
            }
            frame.is_blurred = is_blurred && active.len() < items.len();
            let is_leaving = |step: &usize| only_returns(&function.blocks[function.schedule.block(*step)]);
            frame.leaving = returned
                + waiting
                    .iter()
                    .filter(|(step, _)| is_leaving(step))
                    .map(|(_, others)| others.items.len())
                    .sum::<usize>();
            self.spend(8 + active.len() as u64 + waiting.len() as u64)?;
            block.instructions.iter().try_for_each(|instruction| self.execute(&mut frame, instruction, &active))?;
            if let Exit::Return(value) = &block.exit {
                returned += active.len();
                let Some(value) = value else { continue };
                result.resize(result.len().max(value.ty.count() as usize * items.len()), Value::Poison);
                for (leaf, row) in result.chunks_mut(items.len()).take(value.ty.count() as usize).enumerate() {
                    active.iter().for_each(|item| {
                        row[items.partition_point(|other| other < item)] = frame.get(value, leaf, *item).clone()
                    });
                }
            }
            for (next, movers) in self.ways_out(&frame, block, active) {
                self.follow_edge(&mut frame, index, &function.blocks[next], &movers)?;
                let others = waiting.entry(function.schedule.step(index, next)).or_default();
                others.is_blurred |=
                    frame.is_blurred || function.schedule.leaves_loop(index, next) && !others.items.is_empty();
                others.items.extend(movers);
            }
        }
        self.depth -= 1;
        self.stack[objects..].iter_mut().for_each(|object| object.size = 0);
        Ok(result)
    }

    /// The blocks that come next, each with the work-items that go there.
    fn ways_out(&mut self, frame: &Frame, block: &Block, items: Vec<u16>) -> Vec<(usize, Vec<u16>)> {
        let mut ways: Vec<(usize, Vec<u16>)> = Vec::new();
        match &block.exit {
            Exit::Return(_) => {}
            Exit::Unreachable => {
                items.iter().for_each(|&item| self.fault(item, block.exit_line, "an unreachable instruction"))
            }
            Exit::Jump(next) => ways.push((*next, items)),
            Exit::Switch { on, cases, default } => {
                for item in items {
                    let Some(value) = frame.get(on, 0, item).exact() else {
                        self.fault(item, block.exit_line, "a branch on a value that is poison, undefined or not fixed");
                        continue;
                    };
                    let next = cases.iter().find(|case| case.0 == *value).map_or(*default, |case| case.1);
                    match ways.iter_mut().find(|way| way.0 == next) {
                        Some(way) => way.1.push(item),
                        None => ways.push((next, vec![item])),
                    }
                }
            }
        }
        ways
    }

    fn follow_edge(&mut self, frame: &mut Frame, from: usize, to: &Block, items: &[u16]) -> Result<(), Stop> {
        let incoming =
            to.phis.iter().filter_map(|phi| Some((&phi.result, &phi.incoming.iter().find(|edge| edge.0 == from)?.1)));
        let moves: Vec<_> = incoming.map(|(result, operand)| (result, frame.gather(operand, items))).collect();
        for (result, values) in moves {
            self.spend(values.len() as u64 + 4)?;
            frame.scatter(result, items, values);
        }
        Ok(())
    }

    pub(super) fn call_each(
        &mut self,
        frame: &mut Frame,
        instruction: &Instruction,
        items: &[u16],
    ) -> Result<(), Stop> {
        let mut by_callee = BTreeMap::<_, Vec<_>>::new();
        for &item in items {
            let callee = match frame.get(&instruction.operands[0], 0, item) {
                Value::Address(object, 0) => Some(*object),
                other => other.exact().and_then(|address| self.object_at(address.low())),
            };
            match callee {
                _ if self.depth > MAX_CALL_DEPTH => self.fault(item, instruction.line, "calls that nest too deep"),
                Some(Object::Global(index)) => by_callee.entry(index).or_default().push(item),
                _ => self.fault(item, instruction.line, "a call to something that is no function"),
            }
        }
        for (index, items) in by_callee {
            let arguments = &instruction.operands[1..];
            let fits = |function: &Function| {
                function
                    .parameters
                    .iter()
                    .map(|parameter| &parameter.ty)
                    .eq(arguments.iter().map(|argument| &argument.ty))
            };
            match &self.program.globals[index as usize].definition {
                Err(error) => return Err(Stop::NotModelled(error.clone())),
                Ok(Definition::Function(function)) if fits(function) => {
                    let ended = if frame.is_last { frame.leaving } else { 0 };
                    self.living -= ended;
                    let result = self.call(
                        function,
                        arguments.iter().map(|argument| frame.gather(argument, &items)).collect(),
                        &items,
                    )?;
                    self.living += ended;
                    frame.scatter(&instruction.result, &items, result);
                }
                _ => {
                    items.iter().for_each(|&item| self.fault(item, instruction.line, "a call with the wrong arguments"))
                }
            }
        }
        Ok(())
    }

    pub(super) fn barrier(&mut self, frame: &Frame, sync: Sync, line: u32, items: &[u16]) -> Result<(), Stop> {
        let expected = self.living - if frame.is_last { frame.leaving } else { 0 };
        if matches!(sync, Sync::Barrier | Sync::Signal | Sync::Wait) && items.len() < expected && !self.is_concrete() {
            return Err(Stop::Race { line });
        }
        self.synchronise(sync, items);
        Ok(())
    }
}

fn only_returns(block: &Block) -> bool {
    let is_idle = |instruction: &Instruction| matches!(instruction.op, Op::Pure(..) | Op::Splice(_));
    matches!(block.exit, Exit::Return(_)) && block.instructions.iter().all(is_idle)
}
