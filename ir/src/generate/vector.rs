//! Idioms that build vectors and take them apart.

use super::Feature;
use super::builder::Builder;
use super::value::{I8, I16, I32, Type, Value, list};

const REDUCTIONS: [&str; 9] = ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"];

impl Builder<'_> {
    /// Of at most 256 bits in memory.
    pub fn vector_of(&self, element: Type) -> Type {
        let count = self.weighted(&[(10, 2), (3, 3), (6, 4), (1, 5), (1, 8)]);
        element.times(count.min(32 / element.element().bytes()).max(2))
    }

    pub fn extract(&self, vector: Value, index: Value) -> Value {
        self.emit(vector.ty.element(), format_args!("extractelement {vector:#}, {index:#}"))
    }

    pub fn insert(&self, vector: Value, element: Value, index: Value) -> Value {
        self.emit(vector.ty, format_args!("insertelement {vector:#}, {element:#}, {index:#}"))
    }

    pub fn splat(&self, element: Value, count: u32) -> Value {
        let poison = element.ty.times(count).named("poison");
        self.shuffle(self.insert(poison, element, I32.zero()), poison, 1, count)
    }

    /// `count` elements, each one of the first `among` of `a` and `b`.
    pub fn shuffle(&self, a: Value, b: Value, among: u32, count: u32) -> Value {
        let mask = list((0..count).map(|_| I32.of(self.below(among))));
        self.emit(a.ty.times(count), format_args!("shufflevector {a:#}, {b:#}, <{count} x i32> <{mask}>"))
    }

    pub fn vectors(&self) -> Value {
        let ty = match self.below(4) {
            0 if self.has(Feature::Floats) => self.vector_of(self.float_type()),
            0..3 if self.home.count > 1 => self.home,
            _ => self.vector_of(self.pick(&[I16, I8, I32])),
        };
        match self.below(10) {
            0 | 1 => {
                let count = if self.chance(70) { ty.count } else { self.vector_of(ty).count };
                self.shuffle(self.operand(ty), self.operand_or_constant(ty), 2 * ty.count, count)
            }
            2 => self.extract(self.operand(ty), self.index(ty.count)),
            3 => self.insert(self.operand(ty), self.operand_or_constant(ty.element()), self.index(ty.count)),
            4 if ty.count <= 4 => (0..ty.count).fold(ty.named("poison"), |vector, index| {
                self.insert(vector, self.operand_or_constant(ty.element()), I32.of(index))
            }),
            _ if ty.is_float() => self.op(self.pick(&["fadd", "fmul"]), self.operand(ty), self.operand(ty)),
            5 => self.reduce(self.pick(&REDUCTIONS), self.operand(ty)),
            6 if ty.width() < 32 => {
                let (wide, extension) = (ty.of_width(32), self.pick(&["zext", "sext"]));
                let a = self.cast(extension, self.operand(ty), wide);
                let b = if self.chance(80) {
                    self.cast(extension, self.operand(ty), wide)
                } else {
                    self.resize(self.operand(ty), wide)
                };
                self.op("add", self.reduce("add", self.op("mul", a, b)), self.operand_or_constant(I32))
            }
            7 => self.binary(self.operand(ty), self.splat(self.operand(ty.element()), ty.count)),
            _ => self.arithmetic(ty),
        }
    }

    pub fn reduce(&self, name: &str, vector: Value) -> Value {
        self.call(vector.ty.element(), &format!("vector.reduce.{name}"), &[vector.ty], &[vector])
    }
}
