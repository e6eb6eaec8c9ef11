//! Runs a function on the work-items of each workgroup in lockstep.
//!
//! A run tracks all that the program may give, and takes its inputs as it first reads them. Or it is concrete: it
//! starts from given bytes, and picks one member of each set, as a compiled program would.

mod access;
mod address;
mod buffer;
mod compute;
mod frame;
mod initial;
mod lanes;
mod matrix;
mod memory;
mod schedule;

use std::cell::Cell;
use std::collections::BTreeMap;

pub(crate) use access::{AtomicOp, extended};
pub(crate) use address::{
    DYNAMIC_LDS_BYTES, DYNAMIC_STACK, LDS_BYTES, Location, PRIVATE_APERTURE, SHARED_APERTURE, buffer_address, buffer_of,
};
pub use address::{STACK_START, Space};
pub(crate) use buffer::descriptor;
pub(crate) use compute::fold;
use frame::Frame;
pub(crate) use lanes::LaneOp;
pub(crate) use matrix::Matrix;
pub(crate) use memory::Memory;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
pub(crate) use schedule::Schedule;
use wavetank_isa::Target;

use self::compute::Computation;
use crate::ReadError;
use crate::code::{Definition, Function, Instruction, Op, Program};
use crate::eval::{Denormals, Flags, Undefined};
use crate::inputs::Inputs;
use crate::trial::{Region, Shape};
use crate::types::{Leaf, aligned, space};
use crate::value::{Int, Object, Value};

const MAX_CALL_DEPTH: usize = 32;
/// For each work-item. The machine's stack must hold this and the frames.
const MAX_DYNAMIC_STACK: u64 = 4096;

/// What a run needs to know of the compiled function, and of the launch apart from its shape.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub target: Target,
    /// Bytes of LDS that the compiler laid out.
    pub static_lds: u64,
    pub has_dynamic_lds: bool,
    /// Pointers among the inputs may reach scratch below this.
    pub private_end: u64,
    pub explicit_arguments: u64,
    pub has_fixed_hidden_arguments: bool,
    /// Without it, a buffer is as large as the program needs.
    pub buffer_bytes: Option<u64>,
    /// Behind any pointer, bytes that compiled code may read although the IR does not.
    pub dereferenceable: u64,
    /// Whether descriptors among the inputs are for indexed accesses.
    pub has_strides: bool,
}

impl Setting {
    /// Where the LDS that pointers among the inputs reach starts.
    pub fn lds_start(&self) -> u64 {
        aligned(self.static_lds, 256) + if self.has_dynamic_lds { DYNAMIC_LDS_BYTES } else { 0 }
    }

    pub fn hidden_arguments(&self) -> u64 {
        aligned(self.explicit_arguments, 8)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Query {
    ItemId(usize),
    GroupId(usize),
    HiddenArguments,
    StaticLds,
}

/// Why a run did not end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// The first fault, and all work-items that had one.
    Undefined {
        line: u32,
        why: Undefined,
        items: Vec<u16>,
    },
    /// The result depends on the order of work-items.
    Race {
        line: u32,
    },
    TooLong,
    NotModelled(ReadError),
}

pub(crate) enum Source<'a> {
    Chosen(Inputs<'a>),
    /// And what picks among the values that an instruction may give.
    Given(&'a [Region], Xoshiro256PlusPlus),
}

struct StackObject {
    offset: u64,
    size: u64,
}

pub(crate) struct Machine<'a> {
    program: &'a Program,
    setting: &'a Setting,
    shape: Shape,
    lanes: usize,
    pub source: Source<'a>,
    pub memory: Memory,
    /// Operations on scalars so far.
    pub work: u64,
    work_limit: u64,
    /// Work-items stored to one place in no order.
    pub is_contended: bool,
    /// An atomic's result depended on the order of work-items.
    pub is_order_dependent: bool,
    /// Data went through a barrier without the fences that the memory model asks for.
    pub is_unfenced: bool,
    pub gave_up: Cell<bool>,
    /// Of the entry.
    denormals: Denormals,
    group: u32,
    clock: access::Clock,
    stack: Vec<StackObject>,
    lds_places: BTreeMap<u32, u64>,
    lds_used: u64,
    depth: usize,
    /// How many work-items have yet to come to a barrier or to the end.
    living: usize,
    fault: Option<(u32, Undefined)>,
    is_faulty: Vec<bool>,
    unmodelled: Option<ReadError>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, setting: &'a Setting, shape: Shape, source: Source<'a>, work_limit: u64) -> Self {
        Self {
            program,
            setting,
            shape,
            lanes: setting.target.wave_size().lanes(),
            source,
            memory: Memory::default(),
            work: 0,
            work_limit,
            is_contended: false,
            is_order_dependent: false,
            is_unfenced: false,
            gave_up: Cell::new(false),
            denormals: Denormals::default(),
            group: 0,
            clock: access::Clock::default(),
            stack: Vec::new(),
            lds_places: BTreeMap::new(),
            lds_used: 0,
            depth: 0,
            living: 0,
            fault: None,
            is_faulty: vec![false; shape.items()],
            unmodelled: None,
        }
    }

    /// Gives what the first work-item returns. The first workgroup runs last, so that its LDS and registers remain.
    pub fn run(&mut self, entry: &Function) -> Result<Vec<Value>, Stop> {
        let items: Vec<_> = (0..self.shape.items() as u16).collect();
        let mut result = Ok(Vec::new());
        self.denormals = entry.denormals;
        for group in (0..self.shape.group_count()).rev() {
            let program = self.program;
            let is_in_lds = |index: u32| {
                index == address::DYNAMIC_LDS
                    || matches!(&program.globals[index as usize].definition, Ok(Definition::Variable(variable)) if variable.space == space::LOCAL)
            };
            self.memory.forget(|space| {
                space.item().is_some()
                    || space == Space::Lds
                    || matches!(space, Space::Variable(index) if is_in_lds(index))
            });
            (self.group, self.living) = (group, items.len());
            self.clock.now += 1;
            self.stack.clear();
            result = self.call(entry, Vec::new(), &items);
            if result.is_err() || self.fault.is_some() {
                break;
            }
        }
        let faulty = || items.iter().copied().filter(|&item| self.is_faulty[usize::from(item)]).collect();
        match (self.unmodelled.take(), self.fault) {
            (Some(error), _) => Err(Stop::NotModelled(error)),
            (_, Some((line, why))) => Err(Stop::Undefined { line, why, items: faulty() }),
            _ => result.map(|leaves| leaves.into_iter().step_by(items.len()).collect()),
        }
    }

    fn is_concrete(&self) -> bool {
        matches!(self.source, Source::Given(..))
    }

    /// The others go on, so that one run finds all whose inputs must change.
    fn fault(&mut self, item: u16, line: u32, why: Undefined) {
        self.fault.get_or_insert((line, why));
        self.is_faulty[usize::from(item)] = true;
    }

    fn spend(&mut self, work: u64) -> Result<(), Stop> {
        self.work += work;
        if self.work + self.memory.size() > self.work_limit { Err(Stop::TooLong) } else { Ok(()) }
    }

    fn give_up(&self, leaf: Leaf) -> Value {
        self.gave_up.set(true);
        Value::any(leaf.width())
    }

    /// In a concrete run, picks a member.
    fn settle(&mut self, value: &mut Value, width: u32) {
        let Source::Given(_, random) = &mut self.source else { return };
        *value = Value::Exact(match &*value {
            Value::Exact(_) => return,
            Value::Floats(set) => set.format.encode(set.numbers.map_or(f64::NAN, |numbers| numbers.0)).into(),
            Value::Address(object, offset) => self.number(*object, *offset, width),
            other => {
                let noise =
                    (0..width.div_ceil(64)).fold(Int::ZERO, |noise, _| noise << 64 | Int::from(random.random::<u64>()));
                let bits = other.bits(width);
                bits.known | bits.free & noise
            }
        });
    }

    fn execute(&mut self, frame: &mut Frame, instruction: &Instruction, items: &[u16]) -> Result<(), Stop> {
        let line = instruction.line;
        let breadth =
            instruction.operands.iter().map(|operand| operand.ty.count()).fold(instruction.result.ty.count(), u64::max);
        self.spend(4 + items.len() as u64 * breadth.max(1))?;
        match &instruction.op {
            Op::Pure(..)
            | Op::Splice(_)
            | Op::ExtractElement
            | Op::InsertElement
            | Op::Offset(_)
            | Op::CastSpace
            | Op::InBuffer { .. } => {
                self.compute(frame, instruction, items);
            }
            Op::Allocate { alignment } => self.allocate(frame, instruction, *alignment, items),
            Op::Load(access) => items.iter().try_for_each(|&item| self.load(frame, instruction, access, item))?,
            Op::Store(access) => items.iter().try_for_each(|&item| self.store(frame, instruction, access, item))?,
            Op::Atomic { op, alignment, is_used } => {
                self.atomic(frame, instruction, *op, *alignment, *is_used, items)?
            }
            Op::CopyBytes { may_overlap, alignments: [to, from] } => {
                items.iter().try_for_each(|&item| {
                    self.copy_bytes(frame, instruction, (*to, Some(*from)), *may_overlap, item)
                })?;
            }
            Op::SetBytes { alignment } => {
                items
                    .iter()
                    .try_for_each(|&item| self.copy_bytes(frame, instruction, (*alignment, None), true, item))?;
            }
            Op::Call => self.call_each(frame, instruction, items)?,
            Op::Assume | Op::RequireDefined | Op::Trap => self.check(frame, instruction, items),
            Op::Sync(sync) => self.barrier(frame, *sync, line, items)?,
            Op::Query(query) => {
                items.iter().for_each(|&item| frame.set(&instruction.result, 0, item, self.answer(*query, item)))
            }
            Op::Lanes(_) | Op::Matrix(_) => {
                let lanes = self.lanes;
                for wave in items.chunk_by(|a, b| usize::from(*a) / lanes == usize::from(*b) / lanes) {
                    self.across_lanes(frame, instruction, wave)?;
                }
            }
        }
        if self.is_concrete() {
            for (index, leaf) in instruction.result.ty.leaves().into_iter().enumerate() {
                items.iter().for_each(|&item| self.settle(frame.slot(&instruction.result, index, item), leaf.width()));
            }
        }
        Ok(())
    }

    fn compute(&mut self, frame: &mut Frame, instruction: &Instruction, items: &[u16]) {
        let computation =
            Computation::new(instruction, self.setting.target, frame.denormals, self.is_concrete(), &self.gave_up);
        let bounded = match (&instruction.op, instruction.result.ty.element()) {
            (Op::Offset(flags), Some(Leaf::Pointer(space))) if flags.contains(Flags::INBOUNDS) => Some(space),
            _ => None,
        };
        let mut faults = Vec::new();
        for leaf in 0..instruction.result.ty.count() as usize {
            for &item in items {
                let read = |operand: usize, leaf: usize| frame.get(&instruction.operands[operand], leaf, item);
                let mut value = computation.leaf(leaf, read).unwrap_or_else(|why| {
                    faults.push((item, why));
                    Value::Poison
                });
                let base = || read(0, leaf.min(instruction.operands[0].ty.count() as usize - 1));
                if bounded.is_some_and(|space| !self.stays_inside(base(), &value, space)) {
                    value = Value::Poison;
                }
                frame.set(&instruction.result, leaf, item, value);
            }
        }
        faults.into_iter().for_each(|(item, why)| self.fault(item, instruction.line, why));
    }

    fn check(&mut self, frame: &Frame, instruction: &Instruction, items: &[u16]) {
        for &item in items {
            let mut values = instruction
                .operands
                .iter()
                .flat_map(|operand| (0..operand.ty.count() as usize).map(move |leaf| frame.get(operand, leaf, item)));
            match instruction.op {
                Op::Trap => self.fault(item, instruction.line, "a trap"),
                Op::Assume if values.any(|value| *value != Value::of(true)) => {
                    self.fault(item, instruction.line, "an assumption that fails")
                }
                Op::RequireDefined if values.any(|value| matches!(value, Value::Poison | Value::Partial(_))) => {
                    self.fault(item, instruction.line, "a noundef value that is poison or undefined");
                }
                _ => {}
            }
        }
    }

    fn allocate(&mut self, frame: &mut Frame, instruction: &Instruction, alignment: u64, items: &[u16]) {
        let is_dynamic = instruction.operands[0].values().is_none();
        let size = |frame: &Frame, item| {
            frame.get(&instruction.operands[0], 0, item).exact().map(|size| u64::from(size.count()))
        };
        let mut last = None;
        for &item in items {
            let Some(size) = size(frame, item)
                .filter(|&size| !is_dynamic || size.saturating_add(frame.dynamic_stack) <= MAX_DYNAMIC_STACK)
            else {
                self.fault(item, instruction.line, "an alloca of an undefined or huge size");
                continue;
            };
            if last.replace(size) != Some(size) {
                let offset =
                    aligned(self.stack.last().map_or(0, |top| top.offset.saturating_add(top.size)), alignment.max(16));
                self.stack.push(StackObject { offset, size });
            }
            frame.set(&instruction.result, 0, item, Value::Address(Object::Stack(self.stack.len() as u32 - 1), 0));
        }
        let largest = items.iter().filter_map(|&item| size(frame, item)).filter(|_| is_dynamic).max();
        frame.dynamic_stack +=
            largest.filter(|&size| size <= MAX_DYNAMIC_STACK).map_or(0, |size| size.saturating_add(alignment));
    }

    fn answer(&self, query: Query, item: u16) -> Value {
        let along = |axis: usize, index: u32, sizes: [u32; 3]| {
            Value::of(index / sizes[..axis].iter().product::<u32>() % sizes[axis])
        };
        match query {
            Query::ItemId(axis) => along(axis, item.into(), self.shape.block),
            Query::GroupId(axis) => along(axis, self.group, self.shape.groups),
            Query::HiddenArguments => Value::Address(Object::Kernarg, self.setting.hidden_arguments() as i64),
            Query::StaticLds => Value::of(self.setting.static_lds as u32),
        }
    }
}
