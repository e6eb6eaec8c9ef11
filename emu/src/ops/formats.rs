//! The float formats that mnemonics name.

use wavetank_isa::Family;

use crate::float::Format;

pub(super) fn float_format(word: &str, family: Family) -> Option<Format> {
    Some(match word {
        "f64" => Format::F64,
        "f32" => Format::F32,
        "xf32" => Format::XF32,
        "f16" => Format::F16,
        "bf16" => Format::BF16,
        "fp8" if family == Family::Gfx942 => Format::FP8_FNUZ,
        "bf8" if family == Family::Gfx942 => Format::BF8_FNUZ,
        "fp8" => Format::FP8,
        "bf8" => Format::BF8,
        "fp6" => Format::FP6,
        "bf6" => Format::BF6,
        "fp4" | "f4" => Format::FP4,
        _ => return None,
    })
}
