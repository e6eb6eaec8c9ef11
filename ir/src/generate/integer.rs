//! Idioms on integers, and on vectors of them.

use wavetank_isa::Family;

use super::Feature;
use super::builder::Builder;
use super::value::{I1, I8, I16, I32, I64, Type, Value, ones};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const EXTREMES: [&str; 4] = ["smin", "smax", "umin", "umax"];
const LOGIC: [&str; 3] = ["and", "or", "xor"];
const SHIFTS: [&str; 3] = ["shl", "lshr", "ashr"];

impl Builder<'_> {
    pub fn arithmetic(&self, ty: Type) -> Value {
        let a = self.operand(ty);
        if self.chance(25) { self.unary(a) } else { self.binary(a, self.operand_or_constant(ty)) }
    }

    fn unary(&self, a: Value) -> Value {
        let ty = a.ty;
        match self.below(9) {
            0 => self.op("sub", ty.zero(), a),
            1 => self.intrinsic("abs", &[a, I1.zero()]),
            2 => self.intrinsic(self.pick(&["ctlz", "cttz"]), &[a, I1.zero()]),
            3 => {
                let count = self.intrinsic(self.pick(&["ctlz", "cttz"]), &[a, I1.all_ones()]);
                let otherwise = self.pick(&[ty.all_ones(), ty.of(ty.width()), ty.zero()]);
                self.select(self.compare("eq", a, ty.zero()), otherwise, count)
            }
            4 => self.intrinsic("ctpop", &[a]),
            5 => self.intrinsic("bitreverse", &[a]),
            6 if ty.width().is_multiple_of(16) => self.intrinsic("bswap", &[a]),
            7 => self.emit(ty, format_args!("freeze {a:#}")),
            _ => self.not(a),
        }
    }

    pub fn binary(&self, a: Value, b: Value) -> Value {
        let ty = a.ty;
        match self.below(16) {
            0..4 => self.op(self.pick(&["add", "sub"]), a, b),
            4 => self.op("sub", b, a),
            5 | 6 => self.op("mul", a, b),
            7 | 8 => self.op(self.pick(&LOGIC), a, b),
            9 | 10 => self.op(self.pick(&SHIFTS), a, self.shift_amount(ty, b)),
            11 => self.intrinsic(self.pick(&EXTREMES), &[a, b]),
            12 | 13 => self.intrinsic(self.pick(&["uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"]), &[a, b]),
            14 if self.chance(25) => {
                self.intrinsic(self.pick(&["ushl.sat", "sshl.sat"]), &[a, self.shift_amount(ty, b)])
            }
            14 => self.op(self.pick(&["add", "sub"]), self.share(self.op("mul", a, b)), self.operand_or_constant(ty)),
            _ => {
                let low = if self.chance(50) { a } else { self.operand(ty) };
                self.intrinsic(self.pick(&["fshl", "fshr"]), &[a, low, b])
            }
        }
    }

    /// Less than the width: a constant, or made from `any`.
    fn shift_amount(&self, ty: Type, any: Value) -> Value {
        let width = ty.width();
        match self.below(8) {
            0..4 => self.elements(ty, || self.position(width).into()),
            4 if width > 2 => self.intrinsic("umin", &[any, ty.of(width - 1)]),
            // In the upper half only.
            5 if width > 2 && width.is_power_of_two() => {
                self.op("or", self.op("and", any, ty.of(width / 2 - 1)), ty.of(width / 2))
            }
            _ => self.op("and", any, ty.of(ones(width.ilog2()))),
        }
    }

    fn shift(&self, opcode: &str, value: Value, by: u32) -> Value {
        if by == 0 { value } else { self.op(opcode, value, value.ty.of(by)) }
    }

    /// Bytes and halves of a few sources, moved about and joined.
    pub fn bytes(&self) -> Value {
        let ty = if self.chance(60) || self.home.width() < 16 { I32 } else { self.home };
        let count = ty.width() / 8;
        let sources = [self.operand(ty), self.operand(ty)];
        if self.chance(35) {
            return self
                .binary(self.piece(sources[0]), if self.chance(50) { self.piece(sources[1]) } else { sources[1] });
        }
        let (join, mut next, mut parts) = (self.weighted(&[(8, "or"), (1, "add"), (1, "xor")]), 0, Vec::new());
        while next < count {
            let length = self.between(1, (count - next).min(count / 2));
            let source = self.pick(&sources);
            let source = if self.chance(30) { self.move_bytes(source) } else { source };
            parts.push(self.place_bytes(source, self.below(count - length + 1), next, length));
            next += length;
        }
        let first = self.below(parts.len() as u32);
        parts.rotate_left(first as usize);
        parts.into_iter().reduce(|a, b| self.op(join, a, b)).unwrap_or(sources[0])
    }

    /// `length` bytes from one place in another, with zeros around them.
    fn place_bytes(&self, source: Value, from: u32, to: u32, length: u32) -> Value {
        let mask = |value: Value, at: u32| self.op("and", value, value.ty.of(ones(8 * length) << (8 * at)));
        let right = self.weighted(&[(3, "lshr"), (1, "ashr")]);
        let count = source.ty.width() / 8;
        match (from.checked_sub(to), self.chance(60)) {
            (Some(by), true) if to == 0 && from + length == count => self.shift("lshr", source, 8 * by),
            (None, true) if from == 0 && to + length == count => self.shift("shl", source, 8 * to),
            (Some(by), true) => mask(self.shift(right, source, 8 * by), to),
            (None, true) => mask(self.shift("shl", source, 8 * (to - from)), to),
            (_, false) => self.shift("shl", mask(self.shift(right, source, 8 * from), 0), 8 * to),
        }
    }

    fn move_bytes(&self, value: Value) -> Value {
        let ty = value.ty;
        let by = 8 * self.between(1, ty.width() / 8 - 1);
        match self.below(7) {
            0 if ty.width().is_multiple_of(16) => self.intrinsic("bswap", &[value]),
            1 => self.intrinsic(self.pick(&["fshl", "fshr"]), &[value, self.operand(ty), ty.of(by)]),
            2 => self.piece(value),
            3 if ty == I32 && self.recipe.target.is_some_and(|target| target.family() >= Family::Gfx803) => {
                let selector = self.random_bits().to_le_bytes().map(|byte| byte % 14);
                let selector = I32.of(u128::from_le_bytes(selector));
                self.call(I32, "amdgcn.perm", &[], &[value, self.operand(I32), selector])
            }
            _ => self.shift(self.pick(&SHIFTS), value, by),
        }
    }

    /// A byte or a half, extended again. It may be worked on while it is narrow.
    fn piece(&self, value: Value) -> Value {
        let ty = value.ty;
        let width = if ty.width() > 16 { self.pick(&[16, 16, 8]) } else { 8 };
        let moved = self.shift(self.pick(&["lshr", "ashr"]), value, width * self.below(ty.width() / width));
        let narrow = self.cast("trunc", moved, ty.of_width(width));
        let narrow = match self.below(4) {
            0 if width > 8 => self.shift(self.pick(&SHIFTS), narrow, 8),
            1 => self.binary(narrow, self.operand_or_constant(narrow.ty)),
            _ => narrow,
        };
        self.resize(narrow, ty)
    }

    /// A small graph of bitwise operations, whose nodes may be used twice.
    pub fn logic(&self) -> Value {
        let ty = self.integer_type();
        let leaf = || if self.chance(15) { self.condition(ty.count) } else { self.operand(ty) };
        let first = leaf();
        let like_first = || match first.ty.width() {
            1 => self.condition(ty.count),
            _ => self.operand_or_constant(ty),
        };
        let mut nodes = vec![like_first(), like_first()];
        let mut last = first;
        for _ in 0..self.between(2, 4) {
            let other = if self.chance(30) { self.pick(&nodes) } else { nodes[self.below(2) as usize] };
            let other = if self.chance(20) { self.not(other) } else { other };
            nodes.push(last);
            let (a, b) = if self.chance(50) { (last, other) } else { (other, last) };
            last = self.op(self.pick(&LOGIC), a, b);
        }
        last
    }

    /// A value that the compiler can see to fit in `width` bits, as a signed or an unsigned number.
    fn narrow(&self, ty: Type, width: u32, signed: bool) -> Value {
        let spare = ty.width().saturating_sub(width);
        match (self.below(3), signed) {
            _ if spare == 0 => self.operand(ty),
            (0, true) => self.shift("ashr", self.operand(ty), spare),
            (0, false) => self.shift("lshr", self.operand(ty), spare),
            (1, true) => self.shift("ashr", self.shift("shl", self.operand(ty), spare), spare),
            (1, false) => self.op("and", self.operand(ty), ty.of(ones(width))),
            _ => {
                let small = ty.of_width(width);
                let value = if width.is_power_of_two() {
                    self.operand(small)
                } else {
                    self.cast("trunc", self.operand(ty), small)
                };
                self.cast(if signed { "sext" } else { "zext" }, value, ty)
            }
        }
    }

    fn narrow_width(&self, ty: Type) -> u32 {
        let half = ty.width().div_ceil(2);
        let width = self.weighted(&[(3, half), (2, 8), (2, 16), (2, 24), (1, 23), (1, 25), (1, 31), (1, 33), (2, 200)]);
        if width < ty.width() { width } else { self.between(1, ty.width()) }
    }

    /// Operations that the compiler may narrow, because of what it knows about their operands.
    pub fn known_bits(&self) -> Value {
        let ty =
            if self.chance(25) { self.home.of_width(64).times(self.home.count.min(2)) } else { self.integer_type() };
        let (width, signed) = (self.narrow_width(ty), self.chance(50));
        let a = self.narrow(ty, width, signed);
        let b = || match self.below(5) {
            0 => self.constant(ty),
            1 => self.narrow(ty, self.narrow_width(ty), self.chance(50)),
            _ => self.narrow(ty, width, signed),
        };
        let (right, no_wrap) = if signed { ("ashr", "add nsw") } else { ("lshr", "add nuw") };
        match self.below(11) {
            0 => self.unary(a),
            1 => self.shift(right, self.op("mul", a, b()), self.position(ty.width())),
            2 => self.op("add", self.op("mul", a, b()), self.operand_or_constant(ty)),
            3 if width < ty.width() => self.shift(right, self.op(no_wrap, a, self.narrow(ty, width, signed)), 1),
            4 => {
                let moved = self.shift(self.pick(&SHIFTS), self.operand(ty), self.position(ty.width()));
                self.binary(self.op("and", moved, ty.of(ones(width))), a)
            }
            5 => self.op("and", self.shift(right, a, self.position(ty.width())), ty.of(ones(self.narrow_width(ty)))),
            6 => self.resize(self.binary(a, b()), ty.of_width(self.narrow_width(ty))),
            7 => self.resize(self.compare(self.pick(&PREDICATES), a, b()), ty),
            8 if ty == I32 && self.recipe.target.is_some() => {
                let offset = self.below(32);
                let field = [a, I32.of(offset), I32.of(self.between(1, 31.min(32 - offset)))];
                self.intrinsic(self.pick(&["amdgcn.ubfe", "amdgcn.sbfe"]), &field)
            }
            _ => self.binary(a, b()),
        }
    }

    /// Overflow flags, and the sums that take them in.
    pub fn carries(&self) -> Value {
        let ty = self.integer_type();
        let with_overflow = |name: &str, a: Value, b: Value| {
            self.call_pair([ty, ty.of_width(1)], &format!("{name}.with.overflow"), &[ty], &[a, b])
        };
        let any_name =
            || self.weighted(&[(4, "uadd"), (4, "usub"), (1, "sadd"), (1, "ssub"), (1, "umul"), (1, "smul")]);
        let (a, b) = (self.operand(ty), self.operand_or_constant(ty));
        let [low, carry] = match self.below(4) {
            0 => [a, self.compare(self.pick(&PREDICATES), a, b)],
            1 => {
                let sum = self.op("add", a, b);
                [sum, self.compare("ult", sum, a)]
            }
            _ => with_overflow(any_name(), a, b),
        };
        if self.chance(20) {
            return self.select(carry, self.operand_or_constant(ty), low);
        }
        let high = match self.chance(60) {
            true => self.op(self.pick(&["add", "sub"]), self.operand(ty), self.operand_or_constant(ty)),
            false => self.operand(ty),
        };
        let carry = self.cast(self.weighted(&[(4, "zext"), (1, "sext")]), carry, ty);
        self.offer(low);
        if self.chance(40) {
            return self.op(self.pick(&["add", "sub"]), high, carry);
        }
        let [sum, carry_out] = with_overflow(any_name(), high, carry);
        self.offer(sum);
        carry_out
    }

    /// `count` truth values.
    pub fn condition(&self, count: u32) -> Value {
        if self.has(Feature::Floats) && self.chance(50) {
            return self.float_condition(count);
        }
        let ty = self.integer_type().times(count);
        let ty = if ty.bits() > 256 { I16.times(count) } else { ty };
        let a = self.operand(ty);
        match self.below(4) {
            0 => self.compare(self.pick(&["eq", "ne"]), self.op("and", a, self.constant(ty)), ty.zero()),
            _ => self.compare(self.pick(&PREDICATES), a, self.operand_or_constant(ty)),
        }
    }

    /// Selections, clamps, medians and differences.
    pub fn compares(&self) -> Value {
        let ty = self.integer_type();
        let (a, b) = (self.operand(ty), self.operand_or_constant(ty));
        let [least, most] = self.pick(&[["smin", "smax"], ["umin", "umax"]]);
        let extreme = |name: &str, a: Value, b: Value| self.intrinsic(name, &[a, b]);
        match self.below(10) {
            0 | 1 => {
                let (first, second) = self.pick(&[(least, most), (most, least)]);
                let second = if self.chance(15) { self.pick(&EXTREMES) } else { second };
                let clamped = extreme(second, extreme(first, a, self.constant(ty)), self.constant(ty));
                if self.chance(50) {
                    self.resize(clamped, ty.of_width(self.pick(&[I16, I8, I32]).width()))
                } else {
                    clamped
                }
            }
            2 => extreme(most, extreme(least, a, b), extreme(least, extreme(most, a, b), self.operand(ty))),
            3 => extreme(self.pick(&EXTREMES), extreme(least, a, b), self.operand_or_constant(ty)),
            4 if self.chance(50) => self.op("sub", extreme(most, a, b), extreme(least, a, b)),
            4 => self.select(self.compare(self.pick(&PREDICATES), a, b), self.op("sub", a, b), self.op("sub", b, a)),
            5 if ty.width() > 1 && !self.recipe.global_isel => {
                self.call(ty, self.pick(&["scmp", "ucmp"]), &[ty, ty], &[a, b])
            }
            6 => {
                let side = || match self.below(3) {
                    0 => self.constant(ty),
                    1 => self.binary(a, b),
                    _ => self.pick(&[a, b]),
                };
                self.select(self.compare(self.pick(&PREDICATES), a, b), side(), side())
            }
            7 => self.binary(
                a,
                self.resize(self.op(self.pick(&LOGIC), self.condition(ty.count), self.condition(ty.count)), ty),
            ),
            _ => self.select(self.condition(self.pick(&[1, ty.count])), a, b),
        }
    }

    /// Most operands are narrow, which is where the shortcuts are.
    pub fn division(&self) -> Value {
        let ty = if self.chance(20) { I64 } else { self.integer_type() };
        // A wider one, or a long vector of them, becomes so much code that it would take most of llc's time.
        let ty = if ty.width() < 2 || ty.width() > 64 { I32 } else { ty.times(ty.count.min(64 / ty.width()).min(2)) };
        let opcode = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        let signed = opcode.starts_with('s');
        let extension = if self.chance(75) { signed } else { !signed };
        let width = if self.chance(15) { ty.width() } else { self.narrow_width(ty) };
        let a = self.narrow(ty, width, extension);
        let b = match self.below(8) {
            0 | 1 => self.constant(ty),
            2 => self.op("shl", ty.of(1u8), self.shift_amount(ty, self.operand(ty))),
            3 => self.narrow(ty, self.narrow_width(ty), self.chance(50)),
            _ => self.narrow(ty, width, extension),
        };
        let b = match self.chance(60) {
            true => self.op("or", b, ty.of(self.pick(&[1u8, 1, 2, 3]))),
            false => self.select(self.compare("eq", b, ty.zero()), ty.of(1u8), b),
        };
        // The least number over -1 is undefined.
        let a = if signed && width == ty.width() { self.intrinsic("smax", &[a, ty.of(ty.sign_bit() + 1)]) } else { a };
        self.op(opcode, a, b)
    }
}
