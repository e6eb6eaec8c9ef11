//! A wave as a formula sees it while a trace is built: each register is the term that was last written to it.
//!
//! Every write also goes to the register's home, so a guard leaves with nothing to restore. It leaves at the earliest
//! instruction from which the interpreter can do the work again, so that later writes need not have been made. To keep
//! it so, writes are held back while a result is in doubt, and those over an input until a store or a branch.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Builder, Doubt, Sign};
use super::frame::{Frame, Slot, Slots};
use super::ir::{Class, Code, Home, Id, Order, Unit, holds};
use super::term::Term;
use super::trace::{Cause, Exit};
use crate::lower::Scalar;
use crate::machine::{Sreg, Vreg};

pub(crate) struct Guest<'b> {
    pub builder: &'b Builder,
    lanes: usize,
    lds_bytes: u32,
    pub(super) slots: Slots,
    /// The place in the trace of the instruction that is being translated.
    position: u32,
    pub(super) exits: Vec<Exit>,
    known: FxHashMap<Home, Term<'b>>,
    /// The masks that a scalar was made from, and the EXEC under which they stand for it.
    masks: FxHashMap<Id, (Id, Vec<Term<'b>>)>,
    /// The guard that keeps each LDS address in bounds.
    lds_guards: FxHashMap<Id, Id>,
    guarded: FxHashSet<Id>,
    /// Registers that the trace writes one at a time. Reading two of them at once would stall the host.
    pub(super) written_alone: FxHashSet<Sreg>,
    /// The `Get`s, unless there has been a call.
    pub(super) arrivals: Option<Vec<(Home, Term<'b>)>>,
    /// Each with its instruction's position.
    held: Vec<(Home, Term<'b>, u32)>,
    /// Where a guard leaves, unless something that was read since has been overwritten.
    restart: Option<u32>,
    /// For each home that has been used since, whether it was read first.
    used: FxHashMap<Home, bool>,
    /// The first instruction that is in doubt.
    first_doubt: u32,
    has_effect: bool,
    pub(super) is_loop: bool,
    /// In a burst, doubts wait for the end of a trip, and writes for that of the last.
    pub(super) is_tentative: bool,
    /// Loads that may wait until their values are needed, since no other thread sees LDS.
    pub(super) movable: FxHashSet<Id>,
}

impl<'b> Guest<'b> {
    pub(super) fn new(builder: &'b Builder, lanes: usize, lds_bytes: u32, slots: Slots) -> Self {
        let (exits, known, masks, lds_guards, guarded, written_alone, held, used, movable) = Default::default();
        let (position, arrivals, restart, first_doubt, has_effect) = (0, Some(Vec::new()), None, 0, false);
        Self {
            builder,
            lanes,
            lds_bytes,
            slots,
            position,
            exits,
            known,
            masks,
            lds_guards,
            guarded,
            written_alone,
            arrivals,
            held,
            restart,
            used,
            first_doubt,
            has_effect,
            is_loop: false,
            is_tentative: false,
            movable,
        }
    }

    pub fn part_lanes(&self) -> usize {
        self.builder.unit.lanes()
    }

    pub fn parts(&self) -> Range<usize> {
        0..self.lanes / self.part_lanes()
    }

    fn get(&mut self, home: Home) -> Term<'b> {
        let class = if let Home::Part(_) = home { Class::Vector } else { Class::Scalar };
        let value = self.builder.push(Code::Get(home), class, matches!(home, Home::Dword(_)), &[]);
        self.arrivals.iter_mut().for_each(|arrivals| arrivals.push((home, value)));
        self.learn(home, value);
        value
    }

    pub(super) fn learn(&mut self, home: Home, value: Term<'b>) {
        if let Home::Pair(_) = home {
            self.known.extend(home.cells().into_iter().zip([value.low(), value.high()]));
        } else {
            self.known.insert(home, value);
        }
    }

    pub(super) fn read(&mut self, home: Home) -> Term<'b> {
        home.cells().into_iter().for_each(|cell| _ = self.used.entry(cell).or_insert(true));
        match home {
            Home::Dword(register) | Home::Pair(register) if register >= Sreg::ZERO => self.builder.scalar(0),
            Home::Pair(first) => {
                let is_split = |register| {
                    self.known.contains_key(&Home::Dword(register)) || self.written_alone.contains(&register)
                };
                if is_split(first) || is_split(first + 1) {
                    self.dword(first).join(self.dword(first + 1))
                } else {
                    self.get(home)
                }
            }
            _ => self.known.get(&home).copied().unwrap_or_else(|| self.get(home)),
        }
    }

    fn write(&mut self, home: Home, value: Term<'b>) {
        if matches!(home, Home::Dword(register) | Home::Pair(register) if register >= Sreg::DISCARD) {
            return;
        }
        self.learn(home, value);
        home.cells().into_iter().for_each(|cell| _ = self.used.entry(cell).or_insert(false));
        self.held.retain(|(other, ..)| *other != home);
        self.held.push((home, value, self.position));
        self.release_harmless();
    }

    /// Lets through the writes that do not keep a guard from leaving at `restart`.
    fn release_harmless(&mut self) {
        if self.is_tentative || !self.builder.doubts.borrow().is_empty() {
            return;
        }
        for (home, value, position) in std::mem::take(&mut self.held) {
            if self.is_needed_to_restart(home) || self.held.iter().any(|(earlier, ..)| earlier.overlaps(home)) {
                self.held.push((home, value, position));
            } else {
                self.builder.push(Code::Put(home, position), value.node().class, false, &[value]);
            }
        }
    }

    fn release(&mut self) {
        for (home, value, position) in std::mem::take(&mut self.held) {
            self.builder.push(Code::Put(home, position), value.node().class, false, &[value]);
            if self.is_needed_to_restart(home) {
                self.restart = None;
            }
        }
    }

    fn is_needed_to_restart(&self, home: Home) -> bool {
        self.restart.is_some() && home.cells().iter().any(|cell| self.used[cell])
    }

    pub fn dword(&mut self, register: Sreg) -> Term<'b> {
        self.read(Home::Dword(register))
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Term<'b> {
        let (low, is_pair, constant) = scalar.parts();
        self.read(if is_pair { Home::Pair(low) } else { Home::Dword(low) }) | self.builder.scalar(constant)
    }

    /// Writes the low dword of a value, or both.
    pub fn set_scalar(&mut self, first: Sreg, dwords: u32, value: Term<'b>) {
        if dwords > 1 { self.write(Home::Pair(first), value) } else { self.write(Home::Dword(first), value.low()) }
    }

    pub(super) fn mask_home(&self, first: Sreg) -> Home {
        if self.lanes > 32 { Home::Pair(first) } else { Home::Dword(first) }
    }

    /// A lane mask as a scalar.
    pub fn bits(&mut self, first: Sreg) -> Term<'b> {
        self.read(self.mask_home(first))
    }

    pub(super) fn all_lanes(&self) -> Term<'b> {
        self.builder.scalar(u64::MAX >> (64 - self.lanes))
    }

    pub fn is_full(&mut self) -> bool {
        self.bits(Sreg::EXEC).known() == self.all_lanes().known()
    }

    /// The active lanes of a part, unless all are.
    fn active(&mut self, part: usize) -> Option<Term<'b>> {
        (!self.is_full()).then(|| self.builder.mask_of(self.bits(Sreg::EXEC), part))
    }

    /// Says whose lanes the coming formulas are for: the active ones of a part, or all.
    pub fn work_on(&mut self, part: Option<usize>) {
        self.builder.active.set(part.and_then(|part| self.active(part)).map(|mask| mask.id));
    }

    /// A part of a scalar as a mask, which is right in the active lanes.
    pub fn mask(&mut self, scalar: Scalar, part: usize) -> Term<'b> {
        let (bits, exec) = (self.scalar(scalar), self.bits(Sreg::EXEC));
        let bits = if self.lanes > 32 { bits } else { bits.low() };
        match self.masks.get(&bits.id) {
            Some((under, masks)) if *under == exec.id => masks[part],
            _ => self.builder.mask_of(bits, part),
        }
    }

    /// Writes a mask of each part to some registers, with zeros for the inactive lanes.
    pub fn set_masks(&mut self, destinations: [Sreg; 2], masks: Vec<Term<'b>>) {
        let exec = self.bits(Sreg::EXEC);
        let bits = self.builder.bits_of(&masks) & exec;
        self.masks.insert(bits.id, (exec.id, masks));
        destinations.into_iter().for_each(|first| self.write(self.mask_home(first), bits));
    }

    /// Whether the first lane of a mask is set, as 0 or 1.
    pub fn first_bit(&self, mask: Term<'b>) -> Term<'b> {
        self.builder.bits_of(&[mask]) & 1
    }

    pub(super) fn part_home(&self, register: Vreg, part: usize) -> Home {
        Home::Part(4 * (register.0 * self.lanes as u32 + (part * self.part_lanes()) as u32))
    }

    /// A part of a register, taken apart into what its active and its inactive lanes hold.
    fn sides(&mut self, register: Vreg, part: usize) -> [Term<'b>; 2] {
        let value = self.read(self.part_home(register, part));
        let is_merged = |mask: Term<'_>| value.node().code == Code::Select && value.operand(0).id == mask.id;
        if self.active(part).is_some_and(is_merged) { [value.operand(1), value.operand(2)] } else { [value; 2] }
    }

    /// It is right in the active lanes.
    pub fn vector(&mut self, register: Vreg, part: usize) -> Term<'b> {
        self.sides(register, part)[0]
    }

    /// Writes the active lanes.
    pub fn set_vector(&mut self, register: Vreg, part: usize, value: Term<'b>) {
        let merged = self.active(part).map_or(value, |mask| mask.select(value, self.sides(register, part)[1]));
        self.write(self.part_home(register, part), merged);
    }

    /// Comes before each instruction.
    pub(super) fn begin(&mut self, position: u32) {
        // Values that wait for their doubts take up host registers.
        let most_held = if self.builder.unit == Unit::Avx512 { 16 } else { 6 };
        if self.held.iter().filter(|(home, ..)| matches!(home, Home::Part(_))).count() >= most_held {
            self.settle();
        }
        if self.builder.doubts.borrow().is_empty() {
            self.first_doubt = position;
        }
        self.position = position;
        self.restart_here();
    }

    /// Guards from here on leave no earlier. There must be no doubt left.
    pub(super) fn forbid_restart(&mut self) {
        self.restart = None;
    }

    /// If there is no earlier place. The instruction must not have written anything yet.
    fn restart_here(&mut self) {
        if self.restart.is_none() {
            self.restart = Some(self.position);
            self.used.clear();
        }
    }

    fn bail(&self, cause: Cause) -> Exit {
        Exit::Before(self.restart.expect("an instruction's guards come before its writes"), cause)
    }

    /// The vector registers that have been written or read.
    pub(super) fn vectors(&self) -> impl Iterator<Item = Vreg> {
        let register =
            |home: &Home| if let Home::Part(at) = home { Some(Vreg(at / 4 / self.lanes as u32)) } else { None };
        self.known.keys().filter_map(register)
    }

    /// Looks into the doubts so far, and lets the writes through. It must come before any other way out.
    pub(super) fn settle(&mut self) {
        self.resolve_doubts();
        if !self.is_tentative {
            self.release();
        }
    }

    fn resolve_doubts(&mut self) {
        if !self.is_tentative && !self.builder.doubts.borrow().is_empty() {
            let none = self.builder.take_doubts().is(holds::EQUAL, 0);
            let exit = self.bail(Cause::Doubt { first: self.first_doubt, last: self.position });
            self.guard(none, exit);
        }
    }

    /// As `settle`, at the end of a burst's trip. A NaN that a register holds may yet show in a result of the next.
    pub(super) fn settle_trip(&mut self, is_last: bool, exit: Exit) {
        let is_held = |doubt: &Doubt| self.held.iter().any(|(_, value, _)| value.id == doubt.value);
        let can_wait = |doubt: &mut Doubt| !is_last && doubt.sign != Sign::Set && is_held(doubt);
        let waiting = self.builder.doubts.borrow_mut().extract_if(.., can_wait).collect();
        self.guard(self.builder.take_doubts().is(holds::EQUAL, 0), exit);
        self.builder.doubts.replace(waiting);
        if is_last {
            self.forbid_restart();
            self.release();
        }
    }

    /// Starts an instruction that has guards of its own.
    pub fn prepare_guards(&mut self) {
        self.resolve_doubts();
        self.release_harmless();
        self.begin(self.position);
    }

    pub(super) fn exit(&mut self, exit: Exit) -> u32 {
        self.exits.push(exit);
        self.exits.len() as u32 - 1
    }

    /// Leaves unless a scalar is set.
    pub(super) fn guard(&mut self, condition: Term<'b>, exit: Exit) {
        if condition.known().is_some_and(|value| value != 0) || !self.guarded.insert(condition.id) {
            return;
        }
        let (node, exit) = (condition.node(), self.exit(exit));
        let (code, is_narrow, operands) = match node.code {
            Code::Compare(order, predicate) => {
                (Code::Guard(order, predicate, exit), node.is_narrow, [condition.operand(0), condition.operand(1)])
            }
            _ => (Code::Guard(Order::Unsigned, holds::UNEQUAL, exit), false, [condition, condition.constant(0)]),
        };
        self.builder.push(code, Class::Scalar, is_narrow, &operands);
    }

    /// Leaves the instruction to the interpreter unless a scalar is set.
    pub fn require(&mut self, condition: Term<'b>) {
        let exit = self.bail(Cause::Access(self.position));
        self.guard(condition, exit);
    }

    /// The same unless a vector is zero in every lane.
    pub fn require_zeros(&mut self, vector: Term<'b>) {
        self.require(self.builder.bits_of(&[vector.is(holds::UNEQUAL, 0)]).is(holds::EQUAL, 0));
    }

    /// With no exit, it leaves before the instruction.
    pub(super) fn require_full(&mut self, exit: Option<Exit>) {
        if !self.is_full() {
            let exit = exit.unwrap_or_else(|| {
                self.prepare_guards();
                self.bail(Cause::Exec(self.position))
            });
            let is_full = self.bits(Sreg::EXEC).is(holds::EQUAL, self.all_lanes());
            self.guard(is_full, exit);
            self.learn(self.mask_home(Sreg::EXEC), self.all_lanes());
        }
    }

    /// Has the interpreter run the instruction.
    pub(super) fn call(&mut self) {
        self.settle();
        let exit = self.exit(Exit::Before(self.position, Cause::Stopped));
        self.builder.push(Code::Call(exit), Class::Scalar, false, &[]);
        self.builder.forget();
        self.known.clear();
        self.forbid_restart();
        self.arrivals = None;
    }

    fn frame(&self, offset: usize) -> Term<'b> {
        self.builder.pure(Code::Get(Home::Frame(offset as u32)), Class::Scalar, false, &[])
    }

    /// The host's address for one in LDS, from which `bytes` must be inside.
    pub fn in_lds(&mut self, address: Term<'b>, bytes: u32) -> Term<'b> {
        // A failed guard only hands over early, so one guard can stand for all later accesses.
        let ends = self.builder.scalar((u64::from(self.lds_bytes) + 1).saturating_sub(bytes.into()));
        let exit = self.bail(Cause::Access(self.position));
        let guard = *self.lds_guards.entry(address.id).or_insert_with(|| {
            self.exits.push(exit);
            let code = Code::Guard(Order::Unsigned, holds::LESS, self.exits.len() as u32 - 1);
            let own_bound = self.builder.push(ends.node().code, Class::Scalar, true, &[]);
            self.builder.push(code, Class::Scalar, false, &[address, own_bound]).id
        });
        let bound = self.builder.term(guard).operand(1);
        if ends.known() < bound.known() {
            let tighter = ends.node();
            self.builder.nodes.borrow_mut()[bound.id as usize] = tighter;
        }
        address + self.frame(Frame::LDS)
    }

    /// Where one instruction remembers the region that it last found.
    pub fn new_slot(&mut self, bytes: u32, writes: bool) -> Slot {
        self.slots.next(bytes, writes)
    }

    /// The host's address for a global one, from which the slot's bytes must be inside its region.
    pub fn in_global(&mut self, address: Term<'b>, slot: Slot) -> Term<'b> {
        let [start, offsets, host, _] = slot.fields().map(|offset| self.frame(offset));
        let offset = address - start;
        let exit = self.bail(Cause::Region(self.position, slot));
        self.guard(offset.is(holds::LESS, offsets), exit);
        offset + host
    }

    /// In a loop, asks for the bytes that a load will want some trips later. A wave strides alone through what its
    /// workgroup reads, and the host does not foresee that.
    pub fn prefetch(&self, host: Term<'b>, slot: Slot, bytes: u32) {
        const TRIPS_AHEAD: u32 = 4;
        const LINE_BYTES: u32 = 64;
        if self.is_loop {
            let home = Home::Frame(slot.fields()[3] as u32);
            let ahead = (host - self.builder.push(Code::Get(home), Class::Scalar, false, &[])) * TRIPS_AHEAD + host;
            self.builder.push(Code::Put(home, self.position), Class::Scalar, false, &[host]);
            // The last byte's too, since a buffer need not start at a line.
            for offset in (0..bytes).step_by(LINE_BYTES as usize).chain([bytes - 1]) {
                self.builder.push(Code::Prefetch(offset), Class::Scalar, false, &[ahead]);
            }
        }
    }

    pub fn load_scalar(&self, host: Term<'b>, offset: u32, dwords: u32) -> Term<'b> {
        self.builder.push(Code::Load(offset), Class::Scalar, dwords == 1, &[host])
    }

    /// Consecutive dwords, or one for all lanes.
    pub fn load(&mut self, host: Term<'b>, offset: u32, is_uniform: bool, is_lds: bool) -> Term<'b> {
        let code = if is_uniform { Code::LoadSpread(offset) } else { Code::Load(offset) };
        let value = self.builder.push(code, Class::Vector, false, &[host]);
        self.movable.extend(is_lds.then_some(value.id));
        value
    }

    pub fn store(&mut self, host: Term<'b>, offset: u32, value: Term<'b>) {
        self.builder.push(Code::Store(offset), Class::Vector, false, &[host, value]);
        self.settle();
        self.forbid_restart();
        if !std::mem::replace(&mut self.has_effect, true) {
            self.write(Home::Frame(Frame::EFFECT as u32), self.builder.scalar(1));
        }
    }
}
