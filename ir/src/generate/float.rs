//! Idioms on floats. A result may be any NaN, so its bits are never looked at before `ordered` has replaced it.

use super::builder::Builder;
use super::value::{BF16, F16, F32, F64, I1, I32, Type, Value, ones};

const PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"];
const ROUNDINGS: [&str; 6] = ["floor", "ceil", "trunc", "rint", "round", "roundeven"];

/// The bits of 2 to the power of `exponent`, or of infinity if that is too large.
fn power_of_two(ty: Type, exponent: i32) -> u128 {
    let largest = ones(ty.width() - 1 - ty.fraction());
    (largest / 2).saturating_add_signed(exponent.into()).min(largest) << ty.fraction()
}

impl Builder<'_> {
    pub fn float_type(&self) -> Type {
        let newest = self.function.borrow().results.iter().rev().map(|result| result.0.ty).find(|ty| ty.is_float());
        newest.filter(|_| self.chance(70)).unwrap_or_else(|| {
            let ty = self.float_element();
            ty.times(if self.chance(15) { 2 } else { self.home.count.min(256 / ty.width()).min(4) })
        })
    }

    fn float_element(&self) -> Type {
        // Other back ends round bfloat in library calls that differ from host to host.
        let bfloat = self.recipe.target.is_some() && !self.recipe.global_isel;
        self.weighted(&[(8, F32), (6, F16), (3, F64), (u32::from(bfloat), BF16)])
    }

    pub fn float_bits(&self, ty: Type) -> u128 {
        let (fraction, infinity) = (ones(ty.fraction()), power_of_two(ty, i32::MAX));
        let exponent = self.below(40).cast_signed() - 12;
        let magnitude = match self.below(12) {
            0 | 1 => 0,
            2 | 3 => power_of_two(ty, 0),
            4 | 5 => power_of_two(ty, self.pick(&[-1, 1, 2])),
            6 => power_of_two(ty, exponent),
            7 => self.pick(&[infinity, infinity - 1, 1, fraction, fraction + 1]),
            8 | 9 => power_of_two(ty, exponent / 4) | u128::from(self.below(8)) << (ty.fraction() - 3),
            _ => power_of_two(ty, exponent / 2) | self.random_bits() & fraction,
        };
        magnitude | if self.chance(30) { ty.sign_bit() } else { 0 }
    }

    /// The value, or a constant in place of a NaN.
    pub fn ordered(&self, value: Value) -> Value {
        self.select(self.compare("uno", value, value.ty.zero()), self.constant(value.ty), value)
    }

    pub fn change_precision(&self, value: Value, to: Type) -> Value {
        match value.ty.width().cmp(&to.width()) {
            std::cmp::Ordering::Less => self.cast("fpext", value, to),
            std::cmp::Ordering::Equal if value.ty != to => {
                self.cast("fptrunc", self.cast("fpext", value, F32.times(to.count)), to)
            }
            _ => self.cast("fptrunc", value, to),
        }
    }

    pub fn to_float(&self, value: Value, to: Type) -> Value {
        let value = self.cast("trunc", value, value.ty.of_width(value.ty.width().min(64)));
        self.cast(self.pick(&["sitofp", "uitofp"]), value, to)
    }

    pub fn to_integer(&self, value: Value, to: Type) -> Value {
        let (ty, signed) = (value.ty, self.chance(50));
        let made = to.of_width(to.width().clamp(2, 64));
        let integer = if self.chance(40) && !self.recipe.global_isel {
            self.call(made, if signed { "fptosi.sat" } else { "fptoui.sat" }, &[made, ty], &[value])
        } else {
            // Out of range it is poison, which the select does not pass on.
            let limit = ty.of(power_of_two(ty, made.width().cast_signed() - 1));
            let size = self.intrinsic("fabs", &[value]);
            let integer = if signed { self.cast("fptosi", value, made) } else { self.cast("fptoui", size, made) };
            self.select(self.compare("olt", size, limit), integer, self.constant(made))
        };
        self.resize(integer, to)
    }

    pub fn float_condition(&self, count: u32) -> Value {
        let ty = self.float_type().times(count);
        let a = self.source(if ty.bits() > 256 { F16.times(count) } else { ty });
        if self.chance(20) {
            // Both kinds of NaN or neither, since an operation may or may not quiet one.
            let classes = self.below(256) << 2 | self.pick(&[0, 3]);
            return self.call(I1.times(count), "is.fpclass", &[a.ty], &[a, I32.of(classes)]);
        }
        self.compare(self.pick(&PREDICATES), a, self.source_or_constant(a.ty))
    }

    /// An operand with what the back end may fold into a modifier or a mixed-precision instruction.
    fn source(&self, ty: Type) -> Value {
        let value = match ty.element() == F32 && self.chance(20) {
            true => self.cast("fpext", self.operand(F16.times(ty.count)), ty),
            false => self.operand(ty),
        };
        let value = if self.chance(12) { self.intrinsic("fabs", &[value]) } else { value };
        match self.below(24) {
            21 | 22 => self.negate(value),
            23 => self.op("fsub", ty.of(self.pick(&[0, ty.sign_bit()])), value),
            _ => value,
        }
    }

    fn source_or_constant(&self, ty: Type) -> Value {
        if self.chance(35) { self.constant(ty) } else { self.source(ty) }
    }

    fn negate(&self, value: Value) -> Value {
        self.emit(value.ty, format_args!("fneg {value:#}"))
    }

    pub fn floats(&self) -> Value {
        let ty = self.float_type();
        let a = self.source(ty);
        let b = || self.source_or_constant(ty);
        let result = match self.below(40) {
            0..8 => self.op(self.pick(&["fadd", "fsub"]), a, b()),
            8..14 => self.op("fmul", a, b()),
            // Through a wider type, as other back ends do it, half and bfloat are rounded twice.
            14..18 if ty.width() > 16 || (ty.element() == F16 && self.recipe.target.is_some()) => {
                self.intrinsic("fma", &[a, b(), b()])
            }
            18 | 19 => self.op("fadd", self.op("fmul", a, b()), b()),
            20 if self.chance(50) => self.op("fdiv", b(), a),
            20 => self.op("fdiv", a, b()),
            21 if ty.count == 1 && self.chance(15) => self.op("frem", a, b()),
            21 => self.intrinsic("sqrt", &[a]),
            22 | 23 => self.intrinsic(self.pick(&ROUNDINGS), &[a]),
            24 | 25 => self.intrinsic("copysign", &[b(), self.ordered(a)]),
            26..30 => self.float_extremes(a),
            30..33 => {
                let other = b();
                let condition = self.compare(self.pick(&PREDICATES), a, other);
                self.select(condition, if self.chance(70) { a } else { b() }, if self.chance(70) { other } else { b() })
            }
            33 if ty.element() != BF16 => {
                let exponent =
                    self.op("ashr", self.operand(I32.times(ty.count)), I32.times(ty.count).of(self.between(20, 29)));
                self.call(ty, "ldexp", &[ty, exponent.ty], &[a, exponent])
            }
            34 => self.op("fsub", a, self.intrinsic("floor", &[a])),
            35 | 36 => self.to_integer(a, self.integer_type().times(ty.count)),
            37 => self.op("fadd", self.to_float(self.operand(self.integer_type().times(ty.count)), ty), a),
            38 => self.loose(a),
            _ => self.change_precision(a, self.float_element().times(ty.count)),
        };
        match self.below(12) {
            9 if result.ty == ty => self.negate(result),
            10 | 11 if result.ty == ty => self.change_precision(result, self.float_element().times(ty.count)),
            _ => result,
        }
    }

    fn float_extremes(&self, a: Value) -> Value {
        let ty = a.ty;
        let names = self.pick(&[["minimum", "maximum"], ["minnum", "maxnum"], ["minimumnum", "maximumnum"]]);
        // `minnum` may return either zero, and either kind of answer for a signalling NaN.
        let is_loose = names[0] == "minnum";
        let guard = |value: Value| if is_loose { self.ordered(value) } else { value };
        let bound = || if self.chance(50) { self.constant(ty) } else { guard(self.source(ty)) };
        let result = match self.below(4) {
            0 => self
                .intrinsic(names[0], &[self.intrinsic(names[1], &[guard(a), ty.zero()]), ty.of(power_of_two(ty, 0))]),
            1 => self.intrinsic(self.pick(&names), &[self.intrinsic(self.pick(&names), &[guard(a), bound()]), bound()]),
            _ => self.intrinsic(self.pick(&names), &[guard(a), bound()]),
        };
        if is_loose { self.op("fadd", result, ty.zero()) } else { result }
    }

    /// Stores a result that has several right values, and so must not feed another step.
    fn loose(&self, a: Value) -> Value {
        if self.in_kernel() && a.ty.element() != BF16 {
            let b = self.source(a.ty);
            self.output(match self.below(4) {
                0 => self.intrinsic("fmuladd", &[a, b, self.source_or_constant(a.ty)]),
                1 => self.intrinsic(self.pick(&["minnum", "maxnum"]), &[a, b]),
                2 => self.intrinsic("canonicalize", &[a]),
                _ => self.op(self.pick(&["fadd nsz", "fsub nsz", "fmul nsz"]), a, b),
            });
        }
        a
    }
}
