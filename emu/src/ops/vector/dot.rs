//! Dot products within a lane. The float ones use the matrix unit's adders.

use half::{bf16, f16};
use wavetank_isa::{Encoding, Family, Generation, Modifier, Role, Value};

use super::lane::{Denormals, Lane, Operation, ternary};
use crate::float::Format;
use crate::lower::Lowering;
use crate::machine::Mode;
use crate::ops::formats::float_format;
use crate::ops::matrix::adders::{Adder, Rdna3, Rdna4, Wide};
use crate::ops::matrix::element::{Codec, Factor};

/// Names are as in `v_dot4_i32_iu8`, `v_dot2acc_f32_f16` and `v_dot4_f32_fp8_bf8`.
pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    let mut words = name.strip_prefix("v_dot")?.split('_');
    let (count, result, a) = (words.next()?, words.next()?, words.next()?);
    let operation = match (result, a) {
        ("i32" | "u32", "i16" | "u16") => integer::<2>(cx, a),
        ("i32" | "u32", "i8" | "u8" | "iu8") => integer::<4>(cx, a),
        ("i32" | "u32", _) => integer::<8>(cx, a),
        _ => {
            let [a, b, result] = [a, words.next().unwrap_or(a), result].map(|ty| float_format(ty, cx.target.family()));
            float(cx, [a?, b?], result?).with_denormals(Denormals::Keep)
        }
    };
    Some(if count.ends_with('c') { operation.accumulating() } else { operation })
}

fn bit(cx: &Lowering<'_>, modifier: Modifier, index: usize) -> bool {
    cx.field(modifier) >> index & 1 != 0
}

/// What an instruction does to a source before it multiplies or adds.
#[derive(Clone, Copy)]
struct Reading {
    /// Where the low and the high half come from.
    shifts: [u32; 2],
    keep: u32,
    flip: u32,
}

impl Reading {
    const PLAIN: Self = Self { shifts: [0, 16], keep: !0, flip: 0 };

    fn halves(cx: &Lowering<'_>, side: usize) -> Self {
        if !cx.inst.has_modifier(Modifier::OpSelHi) {
            return Self::PLAIN;
        }
        Self {
            shifts: [Modifier::OpSel, Modifier::OpSelHi].map(|select| 16 * u32::from(bit(cx, select, side))),
            ..Self::PLAIN
        }
    }

    /// Of two 16-bit floats.
    fn floats(cx: &Lowering<'_>, side: usize, format: Format) -> Self {
        let Some(operand) = cx.inst.operand([Role::Src0, Role::Src1][side]) else { return Self::PLAIN };
        let signs = |low: bool, high: bool| u32::from(low) << 15 | u32::from(high) << 31;
        let is_packed = cx.inst.encoding() == Encoding::Vop3p;
        let is_rdna3_or_later = cx.target.generation() >= Generation::Gfx11;
        let mut reading = if is_packed {
            Self {
                flip: signs(bit(cx, Modifier::NegLo, side), bit(cx, Modifier::NegHi, side)),
                ..Self::halves(cx, side)
            }
        } else if is_rdna3_or_later {
            Self { keep: !signs(operand.abs, operand.abs), flip: signs(operand.neg, operand.neg), ..Self::PLAIN }
        } else {
            // `abs` stands for `neg_hi` (CDNA4 guide, v_dot2c_f32_bf16).
            Self { flip: signs(operand.neg, operand.abs), ..Self::PLAIN }
        };
        // Only v_dot2_f32_f16 selects halves of a constant (RDNA4 guide, 7.7.2).
        if is_rdna3_or_later && matches!(operand.value, Value::Inline(_)) && !(is_packed && format == Format::F16) {
            reading.shifts = [0, 0];
        }
        reading
    }

    /// Of an f32 that is added, for which `neg_hi` stands for `abs`. gfx950 ignores both if the factors are bf16.
    fn addend(cx: &Lowering<'_>, factors: Format) -> Self {
        let applies = cx.target.family() != Family::Gfx950 || factors != Format::BF16;
        let sign = |modifier| u32::from(applies && bit(cx, modifier, 2)) << 31;
        Self { keep: !sign(Modifier::NegHi), flip: sign(Modifier::NegLo), ..Self::PLAIN }
    }

    #[inline(always)]
    fn read(self, x: u32) -> u32 {
        (x >> self.shifts[0] & 0xffff | x >> self.shifts[1] << 16) & self.keep ^ self.flip
    }
}

/// The sum is exact before it wraps or saturates.
fn integer<const K: u32>(cx: &Lowering<'_>, ty: &str) -> Operation {
    let bits = 32 / K;
    let is_signed = |side| if ty.starts_with("iu") { bit(cx, Modifier::NegLo, side) } else { ty.starts_with('i') };
    let sides = [0, 1].map(|side| (Reading::halves(cx, side), i32::from(is_signed(side)) << (bits - 1)));
    let sum_sign = i64::from(ty.starts_with('i')) << 31;
    let (least, most) =
        if cx.flag(Modifier::Clamp) { (-sum_sign, 0xffff_ffff - sum_sign) } else { (i64::MIN, i64::MAX) };
    ternary(
        #[inline(always)]
        move |a: u32, b: u32, c: u32| {
            let item = |side: usize, x: u32, k: u32| {
                let (reading, sign) = sides[side];
                ((reading.read(x) >> (32 / K * k) & u32::MAX >> (32 - 32 / K)) as i32 ^ sign) - sign
            };
            let (mut narrow, mut sum) = (0, (i64::from(c) ^ sum_sign) - sum_sign);
            for k in 0..K {
                // Only 16-bit products can overflow 32 bits.
                match K {
                    2 => sum += i64::from(item(0, a, k)) * i64::from(item(1, b, k)),
                    _ => narrow += item(0, a, k) * item(1, b, k),
                }
            }
            (sum + i64::from(narrow)).max(least).min(most) as u32
        },
    )
}

fn float(cx: &Lowering<'_>, factors: [Format; 2], result: Format) -> Operation {
    let (family, fp16_overflow) = (cx.target.family(), cx.mode.get(Mode::FP16_OVERFLOW) != 0);
    if !matches!(family, Family::Gfx1100 | Family::Gfx1201) {
        cx.approximate(match result {
            Format::F32 => "2^-21 of |C| + sum |A B|, denormals aside, since the adder is unpublished",
            _ => "1 ulp of |C| + sum |A B|, since the adder is unpublished",
        });
    }
    // The guides have CDNA2 and later flush, but LLVM's tests on hardware found that only gfx90a does.
    let flushes = |format| match cx.target.generation() {
        Generation::Gfx11 => format != Format::F16,
        _ => family == Family::Gfx90a,
    };
    let reading =
        |side| if factors[0].bits() == 16 { Reading::floats(cx, side, factors[side]) } else { Reading::PLAIN };
    let dot = FloatDot {
        factors: [0, 1].map(|side| (reading(side), Codec::new(factors[side]).flushing(flushes(factors[side])))),
        addend: Reading::addend(cx, factors[0]),
        sum: Codec::new(result).flushing(flushes(result)),
    };
    match cx.target.generation() {
        _ if factors[0].bits() == 8 => dot.of::<4, u32, f32>(Rdna4::<4>::new(result, fp16_overflow)),
        Generation::Gfx11 => dot.of_halves(result, Rdna3::new(result, fp16_overflow)),
        Generation::Gfx12 => dot.of_halves(result, Rdna4::<2>::new(result, fp16_overflow)),
        _ => dot.of::<2, u32, f32>(RoundedOnce(dot.sum)),
    }
}

#[derive(Clone, Copy)]
struct RoundedOnce(Codec);

impl Adder<2> for RoundedOnce {
    #[inline(always)]
    fn sum(self, c: f64, a: &[Factor; 2], b: &[Factor; 2]) -> f64 {
        let sum = Wide.sum(c, a, b);
        self.0.round(sum).copysign(sum)
    }
}

#[derive(Clone, Copy)]
struct FloatDot {
    factors: [(Reading, Codec); 2],
    addend: Reading,
    sum: Codec,
}

impl FloatDot {
    fn of_halves(self, result: Format, adder: impl Adder<2>) -> Operation {
        match result {
            Format::F16 => self.of::<2, f16, f16>(adder),
            Format::BF16 => self.of::<2, bf16, bf16>(adder),
            _ => self.of::<2, u32, f32>(adder),
        }
    }

    fn of<const K: usize, C: Lane, D: Lane>(self, adder: impl Adder<K>) -> Operation {
        ternary(
            #[inline(always)]
            move |a: u32, b: u32, c: C| {
                let c = self.sum.decode(self.addend.read(c.to_dwords()[0]).into()).value;
                D::from_dwords(self.sum.encode(adder.add(c, &self.items(0, a), &self.items(1, b))) as u32, 0)
            },
        )
    }

    #[inline(always)]
    fn items<const K: usize>(&self, side: usize, x: u32) -> [Factor; K] {
        let ((reading, codec), mut items) = (self.factors[side], [Factor::default(); K]);
        for (k, item) in items.iter_mut().enumerate() {
            *item = codec.decode((reading.read(x) >> (32 / K * k)).into());
        }
        items
    }
}
