//! Conversions to and from floats of 8 bits or fewer, and all that scale or round stochastically. The name says what
//! one does, as in `v_cvt_scalef32_sr_pk8_fp4_f16`. MODE's rounding has no say.

use wavetank_isa::{Extension, Family, Modifier, Role};

use crate::finding::Stop;
use crate::float::{Format, Number, Overflow, Rounding};
use crate::lower::{Lowering, Scalar};
use crate::machine::{Field, Vreg};
use crate::ops::Lowered;
use crate::ops::formats::float_format;
use crate::ops::vector::float_modes::{prepare_input, saturates};
use crate::ops::vector::inputs::{Input, is_high_half};
use crate::ops::vector::integer::next_random;
use crate::ops::vector::lane::{Denormals, Kind, binary, rare, unary};
use crate::ops::vector::outputs::Rest;
use crate::ops::vector::steps::Steps;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scale {
    None,
    /// The exponent field of an f32.
    Exponent,
    /// A byte, which may be in another lane.
    Shared,
}

/// Which random bits each element gets. After each dword, the next comes from `v_prng_b32`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Random {
    None,
    Dwords,
    Halves,
}

#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub from: Format,
    pub to: Format,
    pub count: u32,
    /// Whether elements come from the first two sources in turn.
    pub interleaves: bool,
    pub scale: Scale,
    random: Random,
    overflow: Overflow,
    /// An infinity becomes a NaN where other values saturate.
    refuses_infinity: bool,
}

/// The E8M0 code of 1.
const UNSCALED: u32 = 127;

impl Conversion {
    pub fn parse(cx: &Lowering<'_>, name: &str) -> Option<Self> {
        let words: Vec<&str> = name.strip_prefix("cvt_")?.split('_').collect();
        let [traits @ .., to, from] = words.as_slice() else { return None };
        let (from, to) = (format_named(cx, from)?, format_named(cx, to)?);
        let (mut count, mut scale, mut random) = (1, Scale::None, Random::None);
        for &word in traits {
            match word {
                "scalef32" => scale = Scale::Exponent,
                "scale" => scale = Scale::Shared,
                "sr" => random = Random::Dwords,
                "pk" => count = 2,
                "2xpk16" => count = 32,
                _ => count = word.strip_prefix("pk")?.parse().ok()?,
            }
        }
        let is_gfx1250 = cx.target.family() == Family::Gfx1250;
        if random != Random::None && count > 1 && is_gfx1250 {
            random = Random::Halves;
        }
        let two_singles = count == 2 && from == Format::F32 && cx.dwords(Role::Src0) < 2;
        let interleaves = two_singles || traits.contains(&"2xpk16");
        let overflow = overflow(cx, to);
        let refuses_infinity = is_gfx1250 && scale != Scale::None && overflow == Overflow::SaturateInfinity;
        let conversion = Self { from, to, count, interleaves, scale, random, overflow, refuses_infinity };
        if let Some(bound) = conversion.left_open() {
            cx.approximate(bound);
        }
        Some(conversion)
    }

    /// What the guides do not settle.
    fn left_open(self) -> Option<&'static str> {
        if self.random != Random::None && (self.scale != Scale::None || self.to.bits() == 16) {
            Some("1 ulp: the guides do not say which random bits count")
        } else {
            (self.to.bits() < 8).then_some("exact but for NaNs, which the format lacks")
        }
    }

    /// The operands that hold the random bits and the scale, which follow the values.
    pub fn extra_operands(self) -> [Option<Role>; 2] {
        let mut roles = [Role::Src1, Role::Src2].into_iter().skip(self.interleaves.into());
        [self.random != Random::None, self.scale != Scale::None].map(|needed| needed.then(|| roles.next()).flatten())
    }

    /// The source of an element, and its index there.
    pub fn place(self, element: u32) -> (Role, u32) {
        if self.interleaves {
            ([Role::Src0, Role::Src1][element as usize % 2], element / 2)
        } else {
            (Role::Src0, element)
        }
    }

    /// An element's random bits, highest first.
    pub fn random_bits(self, seed: u32, element: u32) -> u32 {
        let dword = |index| (0..index).fold(seed, |dword, _| next_random(dword));
        match self.random {
            Random::None => 0,
            Random::Dwords => dword(element),
            Random::Halves => Field::half(element % 2 == 1).get(dword(element / 2)) << 16,
        }
    }

    /// The E8M0 scale in an operand that has no other lanes' scales.
    pub fn own_scale(self, operand: u32) -> u32 {
        if self.scale == Scale::None { UNSCALED } else { operand >> 23 & 0xff }
    }

    /// Converts the low bits of `value`. Widening multiplies by the scale, and narrowing divides.
    pub fn apply(self, value: u32, random: u32, scale: u32) -> u32 {
        let by = scale as i32 - UNSCALED as i32;
        let widens = self.to.bits() > self.from.bits();
        let number = match self.from.decode(value.into()).scaled(if widens { by } else { -by }) {
            _ if Format::E8M0.decode(scale.into()).is_nan() => Number::INVALID,
            // gfx1201 drops the sign and the payload on the way to or from 8 bits (AMD's rocjitsu).
            Number::Nan { .. } if self.from.bits() == 8 || self.to.bits() == 8 => Number::INVALID,
            Number::Infinite { .. } if self.refuses_infinity => Number::INVALID,
            number if self.random == Random::None => number,
            number => self.to.round_stochastically(number, random, self.from.fraction_bits - self.to.fraction_bits),
        };
        self.to.encode(number, Rounding::NearestEven, self.overflow) as u32
    }
}

fn format_named(cx: &Lowering<'_>, name: &str) -> Option<Format> {
    let family = cx.target.family();
    let has_e5m3 =
        family == Family::Gfx1250 && matches!(cx.name, "v_cvt_f32_fp8" | "v_cvt_pk_fp8_f32" | "v_cvt_sr_fp8_f32");
    match name {
        "fp8" if has_e5m3 && cx.flag(Modifier::Clamp) => Some(Format::E5M3),
        "f64" => None,
        _ => float_format(name, family),
    }
}

/// The guides saturate an infinity on its way to 8 bits too, but gfx1201 does not (AMD's rocjitsu).
fn overflow(cx: &Lowering<'_>, to: Format) -> Overflow {
    match (to, cx.target.family()) {
        _ if !saturates(cx) => Overflow::ToInfinity,
        (Format::F16, _) | (Format::BF16, Family::Gfx1250) | (_, Family::Gfx1201) => Overflow::Saturate,
        _ if to.bits() == 8 => Overflow::SaturateInfinity,
        _ => Overflow::ToInfinity,
    }
}

/// A conversion of one or two elements, whose operands may have modifiers and be parts of registers.
pub(super) fn lower(cx: &Lowering<'_>, conversion: Conversion) -> Lowered {
    let mut steps = Steps::new(cx);
    let (bits, destination) = (conversion.to.bits(), cx.vector(Role::Dst)?);
    let mut result = element(&mut steps, cx, conversion, 0)?;
    if conversion.count == 2 {
        let second = element(&mut steps, cx, conversion, 1)?;
        if bits == 32 {
            steps.merge(second, Kind::B32, destination + 1);
        } else {
            result = steps.map(&[result, second], binary(move |low: u32, high: u32| low | high << bits));
        }
    }
    let field = match bits * conversion.count {
        8 => byte(cx, 2),
        16 => Field::half(is_high_half(cx, Role::Dst)),
        _ => Field::WHOLE,
    };
    steps.write_field(result, field, Rest::Kept, destination);
    Ok(steps.finish())
}

fn element(steps: &mut Steps, cx: &Lowering<'_>, conversion: Conversion, index: u32) -> Result<Vreg, Stop> {
    let (input, shift) = source(cx, conversion, index)?;
    let value = steps.fetch(cx, input)?;
    let rule = if conversion.scale == Scale::None { Denormals::ByMode } else { Denormals::Keep };
    let value = prepare_input(steps, cx, value, input.kind, rule);
    if conversion.from.bits() == 8 && conversion.extra_operands() == [None; 2] {
        let table: Box<[u32; 256]> = Box::new(std::array::from_fn(|byte| conversion.apply(byte as u32, 0, UNSCALED)));
        return Ok(steps.map(&[value], unary(move |value: u32| table[usize::from((value >> shift) as u8)])));
    }
    let [random, scale] = conversion.extra_operands().map(|role| match role {
        Some(role) => steps.fetch(cx, Input::raw(role, Kind::B32)),
        None => Ok(steps.broadcast(Scalar::constant(0), Kind::B32, 0)),
    });
    let convert = rare::ternary(move |value: u32, seed: u32, scale: u32| {
        conversion.apply(value >> shift, conversion.random_bits(seed, index), conversion.own_scale(scale))
    });
    Ok(steps.map(&[value, random?, scale?], convert))
}

/// The input that holds an element, and the element's lowest bit in it.
fn source(cx: &Lowering<'_>, conversion: Conversion, element: u32) -> Result<(Input, u32), Stop> {
    let ((role, index), bits) = (conversion.place(element), conversion.from.bits());
    let half = if conversion.from == Format::F16 { Kind::F16 } else { Kind::Bf16 };
    Ok(match bits {
        32 => (Input { dword: index, ..Input::of(cx, role, Kind::F32)? }, 0),
        16 if conversion.count == 1 => (Input::of(cx, role, half)?, 0),
        16 => (Input { field: Field::half(index == 1), ..Input::of(cx, role, half)? }, 0),
        _ => {
            let field = match bits * conversion.count {
                _ if cx.inst.extension() == Some(Extension::Sdwa) => Input::of(cx, role, Kind::B32)?.field,
                8 => byte(cx, 0),
                _ => Field::half(is_high_half(cx, role)),
            };
            (Input { field, ..Input::raw(role, Kind::B32) }, bits * index)
        }
    })
}

/// The byte that `byte_sel` selects. Where there is none, two bits of `op_sel` do, from `first_bit` on.
fn byte(cx: &Lowering<'_>, first_bit: u32) -> Field {
    let has_own = cx.inst.has_modifier(Modifier::ByteSel);
    Field(8 * (if has_own { cx.field(Modifier::ByteSel) } else { cx.field(Modifier::OpSel) >> first_bit } & 3), 8)
}
