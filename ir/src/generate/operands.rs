//! Where operands come from, and where results go.

use super::builder::Builder;
use super::value::{Form, I8, I32, I64, Type, Value, int, ones, pointer};

/// Each work-item has so many bytes of `%in` and of `%out` to itself.
pub(super) const ROW_BYTES: u32 = 64;
pub(super) const IN: Value = Value { ty: pointer(1), form: Form::Named("%in") };
pub(super) const OUT: Value = Value { ty: pointer(1), form: Form::Named("%out") };

impl Builder<'_> {
    /// Makes a result available to later steps.
    pub fn offer(&self, value: Value) {
        self.function.borrow_mut().results.push((value, false));
    }

    /// For an intermediate value, which later steps may share but need not use.
    pub fn share(&self, value: Value) -> Value {
        self.function.borrow_mut().results.push((value, true));
        value
    }

    /// Most often the newest result that is still unused.
    pub fn operand(&self, ty: Type) -> Value {
        let (results, inputs) = (self.function.borrow().results.clone(), self.function.borrow().inputs.clone());
        let newest = |fits: &dyn Fn(Type) -> bool| results.iter().rposition(|(value, used)| !used && fits(value.ty));
        let unused = newest(&|other| other == ty).or_else(|| newest(&|_| true).filter(|_| self.chance(60)));
        if let Some(index) = unused.filter(|_| self.chance(80)) {
            self.function.borrow_mut().results[index].1 = true;
            return self.convert(results[index].0, ty);
        }
        let known: Vec<_> =
            results.iter().map(|result| result.0).chain(inputs).filter(|value| value.ty == ty).collect();
        if self.chance(22 * known.len().min(3) as u32) { self.pick(&known) } else { self.input(ty) }
    }

    pub fn operand_or_constant(&self, ty: Type) -> Value {
        if self.chance(35) { self.constant(ty) } else { self.operand(ty) }
    }

    pub fn constant(&self, ty: Type) -> Value {
        self.elements(ty, || if ty.is_float() { self.float_bits(ty) } else { self.integer_bits(ty.width()) })
    }

    /// A constant whose elements come from `draw`.
    pub fn elements(&self, ty: Type, draw: impl Fn() -> u128) -> Value {
        let even = draw();
        ty.alternating(even, if ty.count > 1 && self.chance(30) { draw() } else { even })
    }

    fn integer_bits(&self, width: u32) -> u128 {
        let edge = self.position(width + 1);
        match self.below(12) {
            0 | 1 => self.between(1, 9).into(),
            // The ends of the inline constants are -16 and 64.
            2 => u128::from(self.below(84)).wrapping_sub(18),
            3 | 4 => ones(edge.max(1)),
            5 => ones(edge).wrapping_add(1),
            6 => !ones(edge),
            7 => ones(self.position(width).max(1)) << self.position(width),
            8 => u128::from_le_bytes(self.random_bits().to_le_bytes().map(|byte| if byte & 1 == 0 { 0 } else { 255 })),
            9 => (1u128 << (width - 1)).wrapping_add(self.below(3).into()).wrapping_sub(1),
            10 => (self.random_bits() & ones(edge)) ^ if self.chance(40) { u128::MAX } else { 0 },
            _ => self.random_bits(),
        }
    }

    /// A bit's number, often at or beside the edge of a byte.
    pub fn position(&self, limit: u32) -> u32 {
        let edge = 8 * self.between(1, (limit - 1) / 8);
        let wanted = self.weighted(&[(5, edge), (1, edge - 1), (1, edge + 1), (1, limit - 1), (3, limit)]);
        if wanted < limit { wanted } else { self.below(limit) }
    }

    /// A value that nothing is known about, and that is new as long as there is room.
    pub fn input(&self, ty: Type) -> Value {
        let parameters = self.function.borrow().parameters.clone();
        let value = if parameters.is_empty() {
            self.load_input(ty, self.chance(self.uniform_share))
        } else {
            let taken = self.function.borrow().inputs.len();
            self.convert(parameters[taken % parameters.len()], ty)
        };
        match self.in_kernel() {
            true => self.function.borrow_mut().inputs.push(value),
            // The conversion may be in a block that does not dominate the rest.
            false => self.function.borrow_mut().inputs.push(parameters[0]),
        }
        value
    }

    pub fn load_input(&self, ty: Type, uniform: bool) -> Value {
        let stored = ty.storable();
        let offset = self.function.borrow().read.next_multiple_of(stored.bytes());
        let offset = if offset + stored.bytes() > ROW_BYTES { 0 } else { offset };
        self.function.borrow_mut().read = offset + stored.bytes();
        let address = self.at_offset(if uniform { IN } else { self.row(IN) }, offset);
        self.in_prologue(|| self.cast("trunc", self.load(stored, address), ty))
    }

    pub fn id(&self) -> Value {
        self.hoist(I32, self.call_text("i32", "amdgcn.workitem.id.x", &[], &[]))
    }

    pub fn row(&self, base: Value) -> Value {
        self.hoist(base.ty, format!("getelementptr [{ROW_BYTES} x i8], {base:#}, {:#}", self.id()))
    }

    /// `base` must be of the prologue.
    pub fn at_offset(&self, base: Value, offset: u32) -> Value {
        if offset == 0 { base } else { self.hoist(base.ty, format!("getelementptr i8, {base:#}, i32 {offset}")) }
    }

    pub fn element_at(&self, ty: Type, base: Value, index: Value) -> Value {
        self.emit(base.ty, format_args!("getelementptr {ty}, {base:#}, {index:#}"))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.emit(ty, format_args!("load {ty}, {address:#}"))
    }

    pub fn store(&self, value: Value, address: Value) {
        self.line(format_args!("store {value:#}, {address:#}"));
    }

    /// The offset of bytes in each row of `%out` that nothing else uses. The last eight are kept for `store_unused`.
    pub fn reserve_output(&self, bytes: u32) -> Option<u32> {
        let offset = self.function.borrow().written.next_multiple_of(bytes);
        (offset + bytes <= ROW_BYTES - 8).then(|| {
            self.function.borrow_mut().written = offset + bytes;
            offset
        })
    }

    /// Stores a value, if there is room.
    pub fn output(&self, value: Value) -> bool {
        let stored = value.ty.storable();
        let Some(offset) = self.in_kernel().then(|| self.reserve_output(stored.bytes())).flatten() else {
            return false;
        };
        self.store(self.resize(value, stored), self.at_offset(self.row(OUT), offset));
        true
    }

    pub fn store_unused(&self) {
        let mut unused = self.take_unused(0);
        unused.retain(|&value| !self.output(value));
        if !unused.is_empty() {
            unused.into_iter().for_each(|value| self.offer(value));
            self.store(self.digest(0, I64), self.at_offset(self.row(OUT), ROW_BYTES - 8));
        }
    }

    /// Ends the scope that began when there were `from` results.
    fn take_unused(&self, from: usize) -> Vec<Value> {
        self.function.borrow_mut().results.drain(from..).filter(|result| !result.1).map(|result| result.0).collect()
    }

    /// Ends a scope with one value that depends on all of its unused results.
    pub fn digest(&self, from: usize, ty: Type) -> Value {
        let parts = self.take_unused(from).into_iter().map(|value| self.fold(value, ty));
        let combine = |a, b| self.op(if ty.is_float() { "fadd" } else { self.pick(&["add", "xor", "sub"]) }, a, b);
        parts.reduce(combine).unwrap_or_else(|| self.constant(ty))
    }

    /// As `convert`, but the high bits of a wider value count too.
    fn fold(&self, value: Value, ty: Type) -> Value {
        if ty != I64 || (value.ty.bits() <= 64 && !value.ty.is_float()) {
            return self.convert(value, ty);
        }
        let whole = self.cast("bitcast", self.bits_of(value), int(value.ty.bits()));
        let word = |index: u32| match index {
            0 => self.resize(whole, I64),
            _ => self.resize(self.emit(whole.ty, format_args!("lshr {whole:#}, {}", 64 * index)), I64),
        };
        (1..whole.ty.bits().div_ceil(64))
            .fold(word(0), |sum, index| self.op("add", self.op("mul", sum, I64.of(33u8)), word(index)))
    }

    /// Truncates or extends integers.
    pub fn resize(&self, value: Value, to: Type) -> Value {
        self.cast(if to.width() < value.ty.width() { "trunc" } else { self.pick(&["zext", "sext"]) }, value, to)
    }

    /// Integers with a value's bits. A NaN's bits are not fixed, so it is replaced first.
    pub fn bits_of(&self, value: Value) -> Value {
        if value.ty.is_float() { self.cast("bitcast", self.ordered(value), value.ty.as_integer()) } else { value }
    }

    /// Any way from one type to another that is defined for every value.
    pub fn convert(&self, value: Value, to: Type) -> Value {
        let from = value.ty;
        if from == to {
            value
        } else if from.count == to.count {
            self.convert_elements(value, to)
        } else if from.bits() == to.bits() {
            self.cast("bitcast", self.bits_of(value), to)
        } else if from.count > 1 && to.count > 1 {
            self.convert_elements(self.shuffle(value, from.named("poison"), from.count, to.count), to)
        } else if from.count > 1 {
            self.convert(self.extract(value, I32.of(self.below(from.count))), to)
        } else if from.bits() > to.bits() && !from.is_float() {
            self.cast("bitcast", self.resize(value, int(to.bits())), to)
        } else {
            let element = self.convert(value, to.element());
            let start = if self.chance(50) { self.constant(to) } else { self.splat(element, to.count) };
            let other = self.op("add", self.bits_of(element), element.ty.as_integer().of(self.between(1, 9)));
            self.insert(start, self.cast("bitcast", other, element.ty), I32.of(self.below(to.count)))
        }
    }

    fn convert_elements(&self, value: Value, to: Type) -> Value {
        match (value.ty.is_float(), to.is_float()) {
            (false, false) => self.resize(value, to),
            (true, true) => self.change_precision(value, to),
            (false, true) if self.chance(50) => self.cast("bitcast", self.resize(value, to.as_integer()), to),
            (false, true) => self.to_float(value, to),
            (true, false) if self.chance(50) => self.resize(self.bits_of(value), to),
            (true, false) => self.to_integer(value, to),
        }
    }

    /// A number below `count`, which is often not a constant.
    pub fn index(&self, count: u32) -> Value {
        if self.chance(25) {
            return I32.of(self.below(count));
        }
        let any = if self.chance(80) { self.operand(I32) } else { self.cast("zext", self.operand(I8), I32) };
        match count.is_power_of_two() {
            true => self.op("and", any, I32.of(count - 1)),
            false => {
                self.intrinsic("umin", &[self.op("and", any, I32.of(count.next_power_of_two() - 1)), I32.of(count - 1)])
            }
        }
    }
}
