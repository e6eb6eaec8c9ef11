//! Types and values, and how they are spelled.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// With its address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub scalar: Scalar,
    /// One for a type that is no vector.
    pub count: u32,
}

pub(super) const I1: Type = int(1);
pub(super) const I8: Type = int(8);
pub(super) const I16: Type = int(16);
pub(super) const I32: Type = int(32);
pub(super) const I64: Type = int(64);
pub(super) const F16: Type = Type { scalar: Scalar::Half, count: 1 };
pub(super) const BF16: Type = Type { scalar: Scalar::BFloat, count: 1 };
pub(super) const F32: Type = Type { scalar: Scalar::Float, count: 1 };
pub(super) const F64: Type = Type { scalar: Scalar::Double, count: 1 };

pub(super) const fn int(width: u32) -> Type {
    Type { scalar: Scalar::Int(width), count: 1 }
}

pub(super) const fn pointer(space: u32) -> Type {
    Type { scalar: Scalar::Pointer(space), count: 1 }
}

/// The low `width` bits.
pub(super) fn ones(width: u32) -> u128 {
    u128::MAX.checked_shr(128 - width.min(128)).unwrap_or(0)
}

impl Type {
    /// Of an element.
    pub fn width(self) -> u32 {
        match self.scalar {
            Scalar::Int(width) => width,
            Scalar::Half | Scalar::BFloat => 16,
            Scalar::Float | Scalar::Pointer(3 | 5) => 32,
            Scalar::Double | Scalar::Pointer(_) => 64,
        }
    }

    pub fn bits(self) -> u32 {
        self.width() * self.count
    }

    /// The room that it takes in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8).next_power_of_two()
    }

    pub fn is_float(self) -> bool {
        !matches!(self.scalar, Scalar::Int(_) | Scalar::Pointer(_))
    }

    pub fn times(self, count: u32) -> Self {
        Self { count, ..self }
    }

    pub fn element(self) -> Self {
        self.times(1)
    }

    /// As many integers of another width.
    pub fn of_width(self, width: u32) -> Self {
        int(width).times(self.count)
    }

    pub fn as_integer(self) -> Self {
        self.of_width(self.width())
    }

    /// The nearest type with no padding in memory, whose bits would be unspecified.
    pub fn storable(self) -> Self {
        match (self.scalar, self.count) {
            (Scalar::Int(width), 1) => int(width.next_multiple_of(8)),
            (Scalar::Int(width), _) => self.of_width(width.next_power_of_two().max(8)),
            _ => self,
        }
    }

    /// The bits of a float's fraction.
    pub fn fraction(self) -> u32 {
        match self.scalar {
            Scalar::Half => 10,
            Scalar::BFloat => 7,
            Scalar::Float => 23,
            _ => 52,
        }
    }

    /// As in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let element = match self.scalar {
            Scalar::Int(width) => format!("i{width}"),
            Scalar::BFloat => "bf16".to_owned(),
            Scalar::Pointer(space) => format!("p{space}"),
            _ => format!("f{}", self.width()),
        };
        if self.count == 1 { element } else { format!("v{}{element}", self.count) }
    }

    /// The constant with these bits in each element.
    pub fn of(self, bits: impl Into<u128>) -> Value {
        let bits = bits.into();
        self.alternating(bits, bits)
    }

    pub fn alternating(self, even: u128, odd: u128) -> Value {
        Value { ty: self, form: Form::Constant([even, odd].map(|bits| bits & ones(self.width()))) }
    }

    pub fn zero(self) -> Value {
        self.of(0u8)
    }

    pub fn all_ones(self) -> Value {
        self.of(u128::MAX)
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    pub fn named(self, name: &'static str) -> Value {
        Value { ty: self, form: Form::Named(name) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.scalar, self.count) {
            (Scalar::Int(width), 1) => write!(f, "i{width}"),
            (Scalar::Half, 1) => f.write_str("half"),
            (Scalar::BFloat, 1) => f.write_str("bfloat"),
            (Scalar::Float, 1) => f.write_str("float"),
            (Scalar::Double, 1) => f.write_str("double"),
            (Scalar::Pointer(0), 1) => f.write_str("ptr"),
            (Scalar::Pointer(space), 1) => write!(f, "ptr addrspace({space})"),
            (_, count) => write!(f, "<{count} x {}>", self.element()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Register(u32),
    Global(u32),
    Named(&'static str),
    /// The bits of the even and of the odd elements. A float is never a NaN.
    Constant([u128; 2]),
}

/// `{}` gives its name, and `{:#}` its type and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub ty: Type,
    pub form: Form,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.ty;
        if f.alternate() {
            write!(f, "{ty} ")?;
        }
        match self.form {
            Form::Register(number) => write!(f, "%v{number}"),
            Form::Global(number) => write!(f, "@g{number}"),
            Form::Named(name) => f.write_str(name),
            Form::Constant([bits, _]) if ty.count == 1 => match ty.scalar {
                Scalar::Int(1) => write!(f, "{}", bits == 1),
                Scalar::Int(width) => write!(f, "{}", (bits << (128 - width)).cast_signed() >> (128 - width)),
                Scalar::Half => write!(f, "0xH{bits:04X}"),
                Scalar::BFloat => write!(f, "0xR{bits:04X}"),
                Scalar::Float => write!(f, "0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
                Scalar::Double => write!(f, "0x{bits:016X}"),
                Scalar::Pointer(_) => f.write_str("null"),
            },
            Form::Constant([0, 0]) => f.write_str("zeroinitializer"),
            Form::Constant([even, odd]) if even == odd => write!(f, "splat ({:#})", ty.element().of(even)),
            Form::Constant(pair) => {
                write!(f, "<{}>", list((0..ty.count as usize).map(|index| ty.element().of(pair[index % 2]))))
            }
        }
    }
}

/// With their types, and commas between.
pub(super) fn list(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value:#}")).collect::<Vec<_>>().join(", ")
}
