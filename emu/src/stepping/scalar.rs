//! The types that bits can be read as.

use std::fmt;

use wavetank_isa::{Family, Target};

use crate::float::{Format, Overflow, Rounding};

#[rustfmt::skip]
const FLOATS: [(&str, Format); 14] = [
    ("f64", Format::F64), ("f32", Format::F32), ("xf32", Format::XF32), ("f16", Format::F16), ("bf16", Format::BF16),
    ("fp8", Format::FP8), ("bf8", Format::BF8), ("fp8fnuz", Format::FP8_FNUZ), ("bf8fnuz", Format::BF8_FNUZ),
    ("fp6", Format::FP6), ("bf6", Format::BF6), ("fp4", Format::FP4), ("e5m3", Format::E5M3), ("e8m0", Format::E8M0),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatType(pub(crate) Format);

impl FloatType {
    pub fn decode(self, bits: u64) -> f64 {
        self.0.to_f64(bits)
    }

    /// Rounds to nearest.
    pub fn encode(self, value: f64) -> u64 {
        match self.0 {
            Format::E8M0 if value.is_nan() => 0xff,
            Format::E8M0 => (value.abs().log2().round() + 127.0).clamp(0.0, 254.0) as u64,
            format => format.encode(Format::F64.decode(value.to_bits()), Rounding::NearestEven, Overflow::ToInfinity),
        }
    }
}

/// An integer has its width in bits, up to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Signed(u32),
    Unsigned(u32),
    /// What has no type of its own, such as a register.
    Bits(u32),
    Float(FloatType),
}

impl Scalar {
    pub const F16: Self = Self::Float(FloatType(Format::F16));
    pub const BF16: Self = Self::Float(FloatType(Format::BF16));
    pub const F32: Self = Self::Float(FloatType(Format::F32));
    pub const F64: Self = Self::Float(FloatType(Format::F64));
    pub const NAMES: &str = "i4 to i64, u4 to u64, b8 to b64, f64, f32, f16, bf16, fp8, bf8, fp6, bf6, fp4 and e8m0";

    /// `fp8` and `bf8` are the kind that the target has.
    pub fn named(name: &str, target: Target) -> Option<Self> {
        let name = match (name, target.family()) {
            ("fp8", Family::Gfx942) => "fp8fnuz",
            ("bf8", Family::Gfx942) => "bf8fnuz",
            ("fp8ocp", _) => "fp8",
            ("bf8ocp", _) => "bf8",
            ("fp16", _) => "f16",
            ("fp32", _) => "f32",
            ("fp64", _) => "f64",
            // Without its unused bits it is not a whole item.
            ("xf32", _) => return None,
            _ => name,
        };
        if let Some(&(_, format)) = FLOATS.iter().find(|(other, _)| *other == name) {
            return Some(Self::Float(FloatType(format)));
        }
        let (letter, width) = name.split_at_checked(1)?;
        let bits = width.parse().ok().filter(|bits| [4, 8, 16, 32, 64].contains(bits))?;
        match letter {
            "i" => Some(Self::Signed(bits)),
            "u" => Some(Self::Unsigned(bits)),
            "b" => Some(Self::Bits(bits)),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) | Self::Bits(bits) => bits,
            Self::Float(FloatType(format)) => format.bits(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Bits(bits) => write!(f, "b{bits}"),
            Self::Float(FloatType(format)) => {
                f.write_str(FLOATS.iter().find(|(_, other)| *other == format).map_or("float", |(name, _)| name))
            }
        }
    }
}
