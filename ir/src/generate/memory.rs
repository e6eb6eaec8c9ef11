//! Scratch, global memory, LDS and register pressure. Nothing is read before it is written, and nothing races.

use std::fmt::Write;

use super::builder::{Builder, Reach};
use super::operands::{IN, OUT, ROW_BYTES};
use super::value::{Form, I1, I8, I16, I32, I64, Type, Value, int, pointer};

/// Those whose final value does not depend on the order.
const COMMUTATIVE: [&str; 9] = ["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"];
const WORK_ITEMS: u32 = 64;

impl Builder<'_> {
    /// One that arrays hold with no padding.
    fn memory_type(&self) -> Type {
        let ty = self.integer_type();
        if ty.bits() == 8 * ty.bytes() && ty.width() >= 8 && ty.bytes() <= 16 {
            ty
        } else {
            self.pick(&[I32, I8, I16, I64])
        }
    }

    /// The same address, now and then as a flat one.
    fn maybe_flat(&self, address: Value) -> Value {
        if self.chance(15) { self.cast("addrspacecast", address, pointer(0)) } else { address }
    }

    fn access_flag(&self) -> &'static str {
        self.weighted(&[(5, ""), (1, "volatile ")])
    }

    /// A private array, with indices that are known only at run time.
    pub fn scratch(&self) -> Value {
        let (ty, count) = (self.memory_type(), self.weighted(&[(3, 4), (2, 2), (2, 3), (2, 8), (1, 33), (1, 80)]));
        let (space, place) = if self.recipe.target.is_some() { (5, ", addrspace(5)") } else { (0, "") };
        let array =
            self.in_prologue(|| self.emit(pointer(space), format_args!("alloca [{count} x {ty}], align 16{place}")));
        if count > 4 {
            let (fill, bytes) = (self.operand_or_constant(I8), I32.of(count * ty.bytes()));
            self.call_void("memset", &[array.ty, I32], &[array, fill, bytes, I1.zero()]);
        } else {
            (0..count).for_each(|at| self.store(self.operand_or_constant(ty), self.element_at(ty, array, I32.of(at))));
        }
        let array = self.maybe_flat(array);
        for _ in 0..self.between(u32::from(count > 4), 2) {
            let (value, address) = (self.operand(ty), self.element_at(ty, array, self.index(count)));
            self.line(format_args!("store {}{value:#}, {address:#}", self.access_flag()));
        }
        let read = if self.chance(25) { int(8 << self.below(ty.bytes().ilog2() + 1)) } else { ty };
        let address = self.element_at(read, array, self.index(count * ty.bytes() / read.bytes()));
        self.emit(read, format_args!("load {}{read}, {address:#}", self.access_flag()))
    }

    pub fn global_memory(&self) -> Value {
        let ty = self.memory_type();
        let own = |bytes| self.reserve_output(bytes).map(|offset| self.at_offset(self.row(OUT), offset));
        match self.below(6) {
            0 | 1 if let Some(area) = own(16) => {
                // Accesses of different sizes that overlap, which the vectoriser and the combiner try to merge.
                let whole = I32.times(4);
                match self.below(3) {
                    0 => {
                        self.call_void("memcpy", &[area.ty, IN.ty, I32], &[area, self.row(IN), I32.of(16u8), I1.zero()])
                    }
                    1 => self.call_void("memset", &[area.ty, I32], &[area, self.operand(I8), I32.of(16u8), I1.zero()]),
                    _ => self.store(self.operand_or_constant(whole), area),
                }
                let area = self.maybe_flat(area);
                let part = |ty: Type| self.element_at(ty, area, I32.of(self.below(16 / ty.bytes())));
                for _ in 0..self.between(1, 3) {
                    let ty = self.memory_type();
                    self.store(self.operand_or_constant(ty), part(ty));
                }
                self.load(ty, part(ty))
            }
            2 if let Some(cell) = own(8) => {
                let ty = self.pick(&[I32, I32, I64, I16, I8]);
                self.store(self.operand(ty), cell);
                let name = if self.chance(70) {
                    self.pick(&COMMUTATIVE)
                } else {
                    self.pick(&["xchg", "nand", "uinc_wrap", "udec_wrap"])
                };
                self.atomic(name, self.maybe_flat(cell), self.operand_or_constant(ty))
            }
            3 if let Some(offset) = self.reserve_output(8) => {
                // All update the first work-item's cell, so what each one reads is not fixed.
                let value = self.operand(self.pick(&[I32, I32, I64]));
                self.atomic(self.pick(&COMMUTATIVE), self.at_offset(OUT, offset), value);
                value
            }
            _ => {
                let stride = if self.chance(30) { I8 } else { ty };
                let start = self.element_at(stride, IN, self.index(1024 / stride.bytes()));
                let address =
                    self.element_at(stride, self.maybe_flat(start), I32.of(self.below(2048 / stride.bytes())));
                self.emit(ty, format_args!("load {}{ty}, {address:#}, align {}", self.access_flag(), stride.bytes()))
            }
        }
    }

    fn atomic(&self, name: &str, address: Value, value: Value) -> Value {
        let scope = self.pick(&["syncscope(\"workgroup\") ", "syncscope(\"agent\") ", ""]);
        let order = self.weighted(&[(3, "monotonic"), (1, "seq_cst")]);
        self.emit(value.ty, format_args!("atomicrmw {name} {address:#}, {value:#} {scope}{order}"))
    }

    fn barrier(&self) {
        self.line(format_args!("fence syncscope(\"workgroup\") release"));
        self.call_void("amdgcn.s.barrier", &[], &[]);
        self.line(format_args!("fence syncscope(\"workgroup\") acquire"));
    }

    /// Each work-item writes its own element of an array, and reads others' after a barrier.
    pub fn lds(&self) -> Value {
        let (ty, array) = (self.memory_type(), Value { ty: pointer(3), form: Form::Global(self.name()) });
        let _ = writeln!(
            self.definitions.borrow_mut(),
            "{array} = internal addrspace(3) global [{WORK_ITEMS} x {ty}] poison, align 16\n"
        );
        // In a loop, the reads of the last turn must be over.
        if self.function.borrow().depth > 0 {
            self.barrier();
        }
        self.store(self.operand(ty), self.element_at(ty, self.maybe_flat(array), self.id()));
        self.barrier();
        if (ty == I32 || ty == I64) && self.chance(30) {
            self.atomic(
                self.pick(&COMMUTATIVE),
                self.element_at(ty, array, self.index(4)),
                self.operand_or_constant(ty),
            );
            self.barrier();
        }
        let index = match self.chance(50) {
            true => self.op("xor", self.id(), I32.of(self.pick(&[32u8, 1, 16, 63]))),
            false => self.index(WORK_ITEMS),
        };
        if self.chance(60) {
            return self.load(ty, self.element_at(ty, self.maybe_flat(array), index));
        }
        // Two that are a fixed distance apart, which one instruction can read.
        let first = self.element_at(ty, array, self.op("and", index, I32.of(31u8)));
        self.binary(self.load(ty, first), self.load(ty, self.element_at(ty, first, I32.of(self.between(1, 32)))))
    }

    /// Keeps many vectors alive across other steps, to reach the high VGPRs, the AGPRs and spills of each kind.
    pub fn pressure(&self) -> Value {
        let (attributes, vectors) = self.weighted(&[
            (4, (" \"amdgpu-num-vgpr\"=\"24\"", 2)),
            (2, (" \"amdgpu-flat-work-group-size\"=\"1,256\" \"amdgpu-waves-per-eu\"=\"8\"", 6)),
            (1, ("", 9)),
            (2, (" \"amdgpu-flat-work-group-size\"=\"1,64\"", 17)),
            (1, (" \"amdgpu-flat-work-group-size\"=\"1,64\"", self.between(18, 66))),
        ]);
        // Two of these, or a callee or a matrix that needs more registers than are allowed, cannot be compiled.
        let is_tight = vectors < 9 && self.features.iter().any(|feature| feature.needs_many_registers());
        if !self.function.borrow().attributes.is_empty() || is_tight || self.function.borrow().reach != Reach::All {
            return self.any_integer_step();
        }
        self.function.borrow_mut().attributes = if attributes.is_empty() { " nounwind" } else { attributes };
        let uniform = vectors < 17 && self.chance(30);
        let (ty, count) = if vectors < 9 { (I32.times(4), 4 * vectors) } else { (I32.times(16), vectors) };
        let live: Vec<_> = (0..if uniform { 112 / ty.count } else { count })
            .map(|number| {
                let start =
                    if uniform { IN } else { self.element_at(ty, IN, self.op("xor", self.id(), I32.of(number % 64))) };
                let address = if uniform { self.element_at(I8, start, I32.of(number * ROW_BYTES)) } else { start };
                // Volatile loads keep their order, but are never scalar ones.
                self.emit(ty, format_args!("load {}{ty}, {address:#}", if uniform { "" } else { "volatile " }))
            })
            .collect();
        self.steps(1);
        // Additions and xors in turn cannot be regrouped, so the first value is needed last.
        let mix = |start: Value, values: &mut dyn Iterator<Item = &Value>| {
            let turns = values.zip(["add", "xor"].into_iter().cycle());
            self.reduce(
                "add",
                turns.fold(self.splat(start, ty.count), |sum, (&next, opcode)| self.op(opcode, next, sum)),
            )
        };
        let start = if uniform { mix(self.load_input(I32, true), &mut live.iter()) } else { self.operand(I32) };
        mix(start, &mut live.iter().rev())
    }
}
