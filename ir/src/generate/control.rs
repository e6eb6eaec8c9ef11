//! Branches, loops and calls. Every loop has a counter with a small bound.

use std::fmt::Write;

use super::Feature;
use super::builder::{Builder, Function, Reach};
use super::value::{Form, I1, I32, Type, Value, list};

/// A value, and the block that it comes from.
type Edge = (Value, u32);

fn phi_text(edges: &[Edge]) -> String {
    let incoming: Vec<_> = edges.iter().map(|(value, block)| format!("[ {value}, %b{block} ]")).collect();
    format!("phi {} {}", edges[0].0.ty, incoming.join(", "))
}

impl Builder<'_> {
    fn block(&self) -> u32 {
        self.function.borrow().block
    }

    fn start_block(&self, block: u32) {
        let function = &mut *self.function.borrow_mut();
        let _ = writeln!(function.body, "b{block}:");
        function.block = block;
    }

    fn branch(&self, condition: Value, taken: u32, otherwise: u32) {
        self.line(format_args!("br {condition:#}, label %b{taken}, label %b{otherwise}"));
    }

    fn jump(&self, to: u32) {
        self.line(format_args!("br label %b{to}"));
    }

    fn phi(&self, edges: &[Edge]) -> Value {
        self.emit(edges[0].0.ty, format_args!("{}", phi_text(edges)))
    }

    /// The type of a value that crosses blocks or calls.
    fn carried_type(&self) -> Type {
        match self.below(8) {
            7 => I1,
            0..4 if self.has(Feature::Floats) => self.float_type(),
            _ => self.integer_type(),
        }
    }

    /// Some steps one level down, which start from `given`, and one value that sums them up.
    fn region(&self, ty: Type, reach: Reach, given: &[Value]) -> Value {
        let (scope, outer) = {
            let function = &mut *self.function.borrow_mut();
            function.depth += 1;
            (function.results.len(), std::mem::replace(&mut function.reach, reach))
        };
        self.function.borrow_mut().reach = reach.max(outer);
        given.iter().for_each(|&value| self.offer(value));
        for _ in 0..self.weighted(&[(3, 1), (1, 2)]) {
            match self.pick(&self.features) {
                // Or nearly every region would hold another.
                Feature::Branches | Feature::Loops | Feature::Calls if self.chance(75) => {
                    self.offer(self.any_integer_step())
                }
                feature => self.step(feature),
            }
        }
        let result = self.digest(scope, ty);
        let function = &mut *self.function.borrow_mut();
        (function.depth, function.reach) = (function.depth - 1, outer);
        result
    }

    /// Any number, and who reaches the code that it decides on.
    fn decider(&self, divergent: Reach) -> (Value, Reach) {
        if self.in_kernel() && self.chance(30) {
            (self.load_input(I32, true), Reach::All)
        } else {
            (self.operand(I32), divergent)
        }
    }

    pub fn branches(&self) -> Value {
        let (ty, join) = (self.carried_type(), self.name());
        let arm = |block: u32, reach: Reach| {
            self.start_block(block);
            let edge = (self.region(ty, reach, &[]), self.block());
            self.jump(join);
            edge
        };
        let skipped = self.operand_or_constant(ty);
        let (first, second) = (self.name(), self.name());
        let edges = match self.below(8) {
            0 => {
                let (number, reach) = self.decider(Reach::Unknown);
                let (number, from) = (self.op("and", number, I32.of(3u8)), self.block());
                let cases = format!("i32 0, label %b{first} i32 {}, label %b{second}", self.between(1, 3));
                self.line(format_args!("switch {number:#}, label %b{join} [ {cases} ]"));
                vec![(skipped, from), arm(first, reach), arm(second, reach)]
            }
            1 if self.in_kernel() && self.function.borrow().depth == 0 => return self.leave_early(skipped),
            2 => {
                // `a || b`, which is not a nest of diamonds.
                self.branch(self.condition(1), second, first);
                self.start_block(first);
                let scope = self.function.borrow().results.len();
                self.branch(self.condition(1), second, join);
                self.function.borrow_mut().results.truncate(scope);
                vec![(skipped, first), arm(second, Reach::Unknown)]
            }
            shape => {
                let (condition, reach) = match self.in_kernel() && self.chance(25) {
                    true => (self.load_input(I1, true), Reach::All),
                    false => (self.condition(1), Reach::Some),
                };
                let from = self.block();
                self.branch(condition, first, if shape < 6 { join } else { second });
                vec![arm(first, reach), if shape < 6 { (skipped, from) } else { arm(second, reach) }]
            }
        };
        self.start_block(join);
        self.phi(&edges)
    }

    /// Some work-items store a value and return.
    fn leave_early(&self, value: Value) -> Value {
        let (leave, stay) = (self.name(), self.name());
        self.branch(self.condition(1), leave, stay);
        self.start_block(leave);
        self.output(value);
        self.line(format_args!("ret void"));
        self.start_block(stay);
        self.function.borrow_mut().reach = Reach::Unknown;
        self.any_integer_step()
    }

    pub fn a_loop(&self) -> Value {
        let (ty, leaves_early) = (self.carried_type(), self.chance(35));
        let (last, reach) = self.decider(Reach::Unknown);
        let reach = if leaves_early { Reach::Unknown } else { reach };
        let last = if self.chance(15) {
            I32.of(self.between(1, 5))
        } else {
            self.op("and", last, I32.of(self.pick(&[3u8, 7])))
        };
        let (start, before) = (self.operand_or_constant(ty), self.block());
        let (head, done) = (self.name(), self.name());
        self.jump(head);
        self.start_block(head);
        let phis_at = self.function.borrow().body.len();
        let (counter, carried) = (self.register(I32), self.register(ty));
        let mut next = self.region(ty, reach, &[carried, counter][..self.between(1, 2) as usize]);
        let mut exits = Vec::new();
        if leaves_early {
            let (rest, scope) = (self.name(), self.function.borrow().results.len());
            self.offer(next);
            self.branch(self.condition(1), done, rest);
            self.function.borrow_mut().results.truncate(scope);
            exits.push((self.pick(&[next, carried]), self.block()));
            self.start_block(rest);
            next = self.region(ty, reach, &[next]);
        }
        let (stepped, latch) = (self.op("add", counter, I32.of(1u8)), self.block());
        match self.chance(50) {
            true => self.branch(self.compare("eq", counter, last), done, head),
            false => self.branch(self.compare("ule", stepped, last), head, done),
        }
        let phi =
            |result: Value, first, later| format!("  {result} = {}\n", phi_text(&[(first, before), (later, latch)]));
        let phis = phi(counter, I32.zero(), stepped) + &phi(carried, start, next);
        self.function.borrow_mut().body.insert_str(phis_at, &phis);
        self.start_block(done);
        exits.push((next, latch));
        let result = if leaves_early { self.phi(&exits) } else { next };
        // The counter is uniform inside the loop, and differs between lanes after it.
        if self.chance(30) {
            self.offer(counter);
        }
        result
    }

    pub fn a_call(&self) -> Value {
        let most = self.weighted(&[(9, 3), (1, 12)]);
        let arguments: Vec<_> = (0..self.between(1, most)).map(|_| self.operand(self.carried_type())).collect();
        let parameters: Vec<_> = arguments.iter().map(|argument| self.register(argument.ty)).collect();
        let (ty, depth) = (self.carried_type(), self.function.borrow().depth);
        let callee = Function { parameters: parameters.clone(), depth, attributes: " noinline", ..Function::default() };
        let caller = self.function.replace(callee);
        self.line(format_args!("ret {:#}", self.region(ty, Reach::Unknown, &parameters)));
        let (name, convention) = (Value { ty, form: Form::Global(self.name()) }, self.pick(&["", "fastcc "]));
        let definition = self.finish(&format!("internal {convention}{name:#}({})", list(parameters)));
        self.definitions.borrow_mut().push_str(&definition);
        self.function.replace(caller);
        self.emit(ty, format_args!("call {convention}{name:#}({})", list(arguments)))
    }
}
