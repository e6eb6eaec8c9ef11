//! Loads, stores and atomics, and the order that barriers give them.

use super::memory::{Distance, Record, Stamp};
use super::{Frame, Location, Machine, Space, Stop};
use crate::code::{Access, Instruction, Padding, Sync};
use crate::eval::{Context, Denormals, Flags, FloatOp, Flush, IntOp, Pure, Undefined};
use crate::inputs::Request;
use crate::types::{Leaf, space};
use crate::value::{Int, Value};

const MAX_COPY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtomicOp {
    Exchange,
    CompareAndSwap,
    Int(IntOp),
    Float(FloatOp),
    Nand,
    IncrementWrap,
    DecrementWrap,
    /// Only if nothing is borrowed.
    SubtractIfPossible,
}

impl AtomicOp {
    /// By its name in `atomicrmw`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "xchg" => Self::Exchange,
            "nand" => Self::Nand,
            "uinc_wrap" => Self::IncrementWrap,
            "udec_wrap" => Self::DecrementWrap,
            "usub_cond" => Self::SubtractIfPossible,
            "min" | "max" => return Self::named(&format!("s{name}")),
            "fmin" | "fmax" => Self::Float(FloatOp::Num { max: name == "fmax" }),
            "fminimum" | "fmaximum" => Self::Float(FloatOp::Extreme { max: name == "fmaximum" }),
            _ => match crate::operations::named(&name.replace('_', "."))? {
                Pure::Int(op) if op.arity() == 2 => Self::Int(op),
                Pure::Float(op) if op.arity() == 2 => Self::Float(op),
                _ => return None,
            },
        })
    }

    /// Whether several give one result in any order.
    fn commutes(self) -> bool {
        matches!(self, Self::Int(_))
    }

    fn apply(self, cx: &Context<'_>, old: &Value, operands: &[Value]) -> Result<Value, Undefined> {
        let width = cx.result.width();
        Ok(match (self, old, &operands[0]) {
            (Self::Exchange, _, new) => new.clone(),
            (Self::Int(op), _, operand) => Pure::Int(op).apply(cx, &[old, operand])?,
            (Self::Float(op), _, operand) if matches!(cx.result, Leaf::Float(_)) => {
                Pure::Float(op).apply(cx, &[old, operand])?
            }
            (Self::CompareAndSwap, Value::Exact(a), Value::Exact(b)) => if a == b { &operands[1] } else { old }.clone(),
            (Self::Nand, Value::Exact(a), Value::Exact(b)) => Value::Exact((!&(a & b)).wrap(width)),
            (Self::IncrementWrap, Value::Exact(a), Value::Exact(b)) => {
                Value::Exact(if a >= b { Int::ZERO } else { a + Int::ONE })
            }
            (Self::DecrementWrap, Value::Exact(a), Value::Exact(b)) => {
                Value::Exact(if a.is_zero() || a > b { b.clone() } else { a - Int::ONE })
            }
            (Self::SubtractIfPossible, Value::Exact(a), Value::Exact(b)) => {
                Value::Exact(if a >= b { a - b } else { a.clone() })
            }
            _ => Value::Poison,
        })
    }
}

/// When the barriers of the running workgroup were passed.
#[derive(Default)]
pub(super) struct Clock {
    pub now: u32,
    group: u32,
    signalled: u32,
    waves: [u32; 32],
    /// Shared memory has been written since the last releasing fence.
    unreleased: bool,
    /// A barrier has been passed since the last acquiring fence.
    unacquired: bool,
}

fn space_of(instruction: &Instruction, operand: usize) -> u32 {
    if let Some(Leaf::Pointer(space)) = instruction.operands[operand].ty.element() { space } else { space::FLAT }
}

impl Machine<'_> {
    fn stamp(&self, item: u16) -> Stamp {
        Stamp { time: self.clock.now, group: self.group, item, spread: Distance::Same }
    }

    /// None if the earlier accesses are ordered before one by `item`, and otherwise how far they all spread.
    fn conflict(&self, earlier: Stamp, item: u16) -> Option<Distance> {
        let wave = usize::from(item) / self.lanes;
        let distance = match earlier {
            Stamp { time: 0, .. } => return None,
            _ if earlier.group != self.group => Distance::InGrid,
            _ if usize::from(earlier.item) / self.lanes != wave => Distance::InGroup,
            _ if earlier.item != item => Distance::InWave,
            _ => Distance::Same,
        };
        let spread = distance.max(earlier.spread);
        let ordered_before = match spread {
            Distance::Same => u32::MAX,
            Distance::InWave => self.clock.group.max(self.clock.waves[wave]),
            Distance::InGroup => self.clock.group,
            Distance::InGrid => 0,
        };
        (earlier.time >= ordered_before).then_some(spread)
    }

    fn is_shared(&self, location: Location) -> bool {
        matches!(location.space, Space::Global | Space::Lds | Space::Variable(_)) && !self.is_concrete()
    }

    pub(super) fn synchronise(&mut self, sync: Sync, items: &[u16]) {
        let clock = &mut self.clock;
        clock.now += 1;
        if let Sync::Barrier | Sync::Signal = sync {
            clock.signalled = clock.now;
            self.is_unfenced |= clock.unreleased;
        }
        match sync {
            Sync::Barrier | Sync::Wait => (clock.group, clock.unacquired) = (clock.signalled, true),
            Sync::WaveBarrier => {
                items.iter().for_each(|&item| clock.waves[usize::from(item) / self.lanes] = clock.now);
            }
            Sync::Fence { releases, acquires } => {
                (clock.unreleased, clock.unacquired) = (clock.unreleased && !releases, clock.unacquired && !acquires)
            }
            Sync::Signal => {}
        }
    }

    /// Gives the bytes, which the first access fills.
    fn read(&mut self, location: Location, request: &Request<'_>, line: u32) -> Result<Value, Stop> {
        self.fill(location, request);
        if self.is_shared(location) {
            for at in 0..request.bytes {
                let cell = *self.memory.cell(location.plus(at));
                let written = self.memory.record(cell.record).map(|record| record.stamp).unwrap_or_default();
                if self.conflict(written, request.item).is_some() {
                    return Err(Stop::Race { line });
                }
                self.is_unfenced |= self.clock.unacquired && written.time != 0;
                let read = Stamp {
                    spread: self.conflict(cell.read, request.item).unwrap_or_default(),
                    ..self.stamp(request.item)
                };
                self.memory.cell(location.plus(at)).read = read;
            }
        }
        Ok(self.memory.read(location, request.bytes))
    }

    fn write(&mut self, location: Location, mut record: Record) -> Result<(), Stop> {
        let (item, line) = (record.stamp.item, record.line);
        let is_constant = match location.space {
            Space::Variable(index) => self.variable(index).is_some_and(|variable| variable.is_constant),
            space => matches!(space, Space::Kernarg | Space::Packet),
        };
        if location.space == Space::Nowhere {
            return Ok(());
        }
        if is_constant {
            self.fault(item, line, "a store to constant memory");
        }
        if self.is_shared(location) {
            self.clock.unreleased = true;
            for at in 0..record.bytes {
                let cell = *self.memory.cell(location.plus(at));
                let earlier = self.memory.record(cell.record);
                let spread = earlier.and_then(|earlier| self.conflict(earlier.stamp, item));
                if self.conflict(cell.read, item).is_some()
                    || spread.is_some() && earlier.is_some_and(|earlier| earlier.atomic.is_some_and(|atomic| atomic.1))
                {
                    return Err(Stop::Race { line });
                }
                record.stamp.spread = record.stamp.spread.max(spread.unwrap_or_default());
            }
            // Either store may be the last.
            if record.stamp.spread != Distance::Same && record.atomic.is_none() {
                let earlier = self.memory.read(location, record.bytes);
                record.value = record.value.join(&earlier, Leaf::Int(8 * record.bytes));
                self.is_contended = true;
            }
        }
        let (bytes, number) = (record.bytes, self.memory.add(record));
        (0..bytes).for_each(|at| self.memory.cell(location.plus(at)).record = number);
        Ok(())
    }

    fn record(&self, location: Location, leaf: Leaf, value: Value, item: u16, line: u32) -> Record {
        Record {
            value,
            leaf,
            offset: location.offset,
            bytes: leaf.bytes(),
            line,
            stamp: self.stamp(item),
            atomic: None,
        }
    }

    /// None after a fault.
    fn pointer(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        operand: usize,
        item: u16,
        size: u64,
        alignment: u64,
    ) -> Option<Location> {
        let pointer = frame.get(&instruction.operands[operand], 0, item);
        let located = self.locate(pointer, space_of(instruction, operand), item, size, alignment);
        located.inspect_err(|why| self.fault(item, instruction.line, why)).ok()
    }

    pub(super) fn load(
        &mut self,
        frame: &mut Frame,
        instruction: &Instruction,
        access: &Access,
        item: u16,
    ) -> Result<(), Stop> {
        let Some(start) = self.pointer(frame, instruction, 0, item, self.extent(access), access.alignment) else {
            return Ok(());
        };
        for (&(offset, leaf), part) in access.parts.iter().zip(0u32..) {
            let (location, bytes, width) = (start.plus(offset), access.padding.bytes(leaf), leaf.width());
            let (site, buffer) = (access.site.wrapping_add(part), access.buffer.wrapping_add(part));
            let request = Request {
                leaf,
                bytes,
                padding: access.padding,
                restriction: access.restriction.as_deref(),
                site,
                buffer,
                item,
            };
            let whole = self.read(location, &request, instruction.line)?;
            let number = self.memory.cell(location).record;
            if access.is_invariant
                && self.is_shared(location)
                && self.memory.record(number).is_some_and(|record| record.stamp.time != 0)
            {
                self.fault(item, instruction.line, "a load from constant memory that was written");
            }
            let mut value = whole.field(8 * bytes, 0, width);
            if 8 * bytes > width && !self.is_concrete() {
                let rest = whole.bits(8 * bytes).known >> width;
                match access.padding {
                    Padding::Natural if !rest.is_zero() => value = Value::any(width),
                    Padding::Extended { signed } if whole != extended(&value, width, 8 * bytes, signed) => {
                        self.fault(item, instruction.line, "an argument that is not extended");
                    }
                    _ => {}
                }
            }
            frame.set(&instruction.result, part as usize, item, value);
        }
        Ok(())
    }

    /// LLVM widens an aligned load, so in a concrete run only the first byte must be inside.
    fn extent(&self, access: &Access) -> u64 {
        let end =
            access.parts.last().map_or(0, |&(offset, leaf)| offset.saturating_add(access.padding.bytes(leaf).into()));
        if self.is_concrete() { end.min(1) } else { end }
    }

    pub(super) fn store(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        access: &Access,
        item: u16,
    ) -> Result<(), Stop> {
        let Some(start) = self.pointer(frame, instruction, 0, item, self.extent(access), access.alignment) else {
            return Ok(());
        };
        for (part, &(offset, leaf)) in access.parts.iter().enumerate() {
            let (value, bytes, width) =
                (frame.get(&instruction.operands[1], part, item), access.padding.bytes(leaf), leaf.width());
            let mut value = match access.padding {
                _ if 8 * bytes == width => value.clone(),
                Padding::Extended { signed } => extended(value, width, 8 * bytes, signed),
                _ if self.is_concrete() => value.clone(),
                _ => Value::concatenate([(value.clone(), width), (Value::any(8 * bytes - width), 8 * bytes - width)]),
            };
            self.settle(&mut value, 8 * bytes);
            let shown = if 8 * bytes == width { leaf } else { Leaf::Int(8 * bytes) };
            self.write(start.plus(offset), self.record(start.plus(offset), shown, value, item, instruction.line))?;
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        frame: &mut Frame,
        instruction: &Instruction,
        op: AtomicOp,
        size: u64,
        is_used: bool,
        items: &[u16],
    ) -> Result<(), Stop> {
        let places: Vec<_> = items
            .iter()
            .filter_map(|&item| Some((self.pointer(frame, instruction, 0, item, size, size)?, item)))
            .collect();
        let mut sorted: Vec<_> = places.iter().map(|place| place.0).collect();
        sorted.sort_unstable();
        let (leaf, line) = (instruction.result.ty.element().unwrap_or(Leaf::I32), instruction.line);
        for (start, item) in places {
            let has_rival =
                sorted.get(sorted.partition_point(|other| *other < start) + 1) == Some(&start) && self.is_shared(start);
            for part in 0..instruction.result.ty.count() as usize {
                let location = start.plus(part as u32 * leaf.bytes());
                self.fill(location, &Request::plain(leaf, line, item));
                let (old, number) = (self.memory.read(location, leaf.bytes()), self.memory.cell(location).record);
                let earlier = self
                    .memory
                    .record(number)
                    .filter(|earlier| self.is_shared(location) && self.conflict(earlier.stamp, item).is_some());
                let rival = earlier.map(|earlier| earlier.atomic.ok_or(Stop::Race { line })).transpose()?;
                let operands: Vec<_> =
                    instruction.operands[1..].iter().map(|operand| frame.get(operand, part, item).clone()).collect();
                // Hardware's float atomics may flush whatever the mode.
                let denormals = Denormals { single: Flush::Perhaps, others: Flush::Perhaps };
                let cx = Context {
                    flags: Flags::empty(),
                    denormals,
                    operands: [leaf; 4],
                    result: leaf,
                    is_nominal: self.is_concrete(),
                    gave_up: &self.gave_up,
                };
                let mut new = op.apply(&cx, &old, &operands).unwrap_or(Value::Poison);
                match rival {
                    Some((AtomicOp::Exchange, _)) if op == AtomicOp::Exchange => new = new.join(&old, leaf),
                    Some((other, _)) if other != op || !op.commutes() => new = self.give_up(leaf),
                    _ => {}
                }
                self.settle(&mut new, leaf.width());
                let is_known = rival.is_none() && !has_rival;
                self.is_order_dependent |= !is_known && (is_used || !op.commutes());
                self.write(
                    location,
                    Record { atomic: Some((op, is_used && is_known)), ..self.record(location, leaf, new, item, line) },
                )?;
                frame.set(&instruction.result, part, item, if is_known || !is_used { old } else { self.give_up(leaf) });
            }
        }
        Ok(())
    }

    /// `memcpy`, `memmove` and `memset`. Without a source's alignment, the second operand is a byte to set.
    pub(super) fn copy_bytes(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        alignments: (u64, Option<u64>),
        may_overlap: bool,
        item: u16,
    ) -> Result<(), Stop> {
        let line = instruction.line;
        let Some(size) = frame
            .get(&instruction.operands[2], 0, item)
            .exact()
            .map(|size| size.count().into())
            .filter(|&size| size <= MAX_COPY_BYTES)
        else {
            self.fault(item, line, "a copy of an undefined or huge size");
            return Ok(());
        };
        self.spend(size)?;
        let Some(to) = (size > 0).then(|| self.pointer(frame, instruction, 0, item, size, alignments.0)).flatten()
        else {
            return Ok(());
        };
        let mut parts = Vec::new();
        if let Some(alignment) = alignments.1 {
            let Some(from) = self.pointer(frame, instruction, 1, item, size, alignment) else { return Ok(()) };
            if !may_overlap && from.space == to.space && (1..size).contains(&from.offset.abs_diff(to.offset)) {
                self.fault(item, line, "a memcpy between places that overlap");
            }
            let mut done = 0;
            while done < size {
                // Whole scalars move as they are, which keeps pointers and sets of floats.
                let number = self.memory.cell(from.plus(done)).record;
                let whole = self
                    .memory
                    .record(number)
                    .filter(|record| record.offset == from.plus(done).offset)
                    .map(|record| record.bytes);
                let bytes = whole.unwrap_or(if number == 0 { 4 } else { 1 }).min((size - done) as u32);
                parts.push((
                    bytes,
                    self.read(from.plus(done), &Request::plain(Leaf::Int(8 * bytes), line, item), line)?,
                ));
                done += u64::from(bytes);
            }
        } else {
            parts.resize(size as usize, (1, frame.get(&instruction.operands[1], 0, item).field(u32::MAX, 0, 8)));
        }
        parts.into_iter().try_fold(to, |to, (bytes, value)| {
            self.write(to, self.record(to, Leaf::Int(8 * bytes), value, item, line)).map(|()| to.plus(bytes))
        })?;
        Ok(())
    }
}

pub(crate) fn extended(value: &Value, width: u32, to: u32, signed: bool) -> Value {
    if value.is_poison() {
        Value::Poison
    } else {
        value.bits(width).map(|bits| bits.extended(width, signed).wrap(to)).into()
    }
}
