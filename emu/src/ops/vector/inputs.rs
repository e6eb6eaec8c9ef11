//! Brings a source into a register of its own: scalars, DPP, halves, SDWA, and the sign modifiers.

use wavetank_isa::{Class, Encoding, Extension, Family, Half, Modifier, Role};

use super::dpp;
use super::formulas::{dwords, pairs};
use super::lane::{Kind, unary};
use super::steps::Steps;
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Field, Sreg, Vreg};

pub(crate) fn sdwa_field(cx: &Lowering<'_>, selector: Modifier) -> Result<Field, Stop> {
    match cx.field(selector) {
        byte @ 0..4 => Ok(Field(8 * byte, 8)),
        word @ 4..6 => Ok(Field::half(word == 5)),
        6 => Ok(Field::WHOLE),
        other => Err(Stop::illegal(format!("SDWA has no selector {other}"))),
    }
}

/// Where one input of an expression comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub role: Role,
    pub kind: Kind,
    /// The dword of a packed pair of them.
    pub dword: u32,
    pub field: Field,
    pub sign_extends: bool,
    pub abs: bool,
    pub neg: bool,
}

/// An operand's bit in `op_sel` and the fields like it.
fn bit_of(cx: &Lowering<'_>, role: Role, modifier: Modifier) -> bool {
    let index = [Role::Src0, Role::Src1, Role::Src2, Role::Dst].iter().position(|&other| other == role);
    index.is_some_and(|index| cx.field(modifier) >> index & 1 != 0)
}

/// Whether a 16-bit operand is the high half of its register.
pub(crate) fn is_high_half(cx: &Lowering<'_>, role: Role) -> bool {
    cx.register(role).and_then(|reg| reg.half()) == Some(Half::High)
        || bit_of(cx, role, Modifier::OpSel)
        || cx.name == "s_cvt_hi_f32_f16"
}

impl Input {
    /// An operand's bits as they are.
    pub fn raw(role: Role, kind: Kind) -> Self {
        Self { role, kind, dword: 0, field: Field::WHOLE, sign_extends: false, abs: false, neg: false }
    }

    /// An operand with the selection and the signs that its instruction gives it.
    pub fn of(cx: &Lowering<'_>, role: Role, kind: Kind) -> Result<Self, Stop> {
        let Some(operand) = cx.inst.operand(role) else { return Ok(Self::raw(role, kind)) };
        // A dot product gives signs to the halves of its sources itself.
        if kind == Kind::B32 && cx.inst.is(Class::Dot) {
            return Ok(Self::raw(role, kind));
        }
        let field = match (cx.inst.extension(), role) {
            (Some(Extension::Sdwa), Role::Src0) => sdwa_field(cx, Modifier::Src0Sel)?,
            (Some(Extension::Sdwa), Role::Src1) => sdwa_field(cx, Modifier::Src1Sel)?,
            _ if kind.bits() == 16 => Field::half(is_high_half(cx, role)),
            _ => Field::WHOLE,
        };
        Ok(Self { field, sign_extends: operand.sext, abs: operand.abs, neg: operand.neg, ..Self::raw(role, kind) })
    }

    /// The element of a packed operand that goes into the low or the high result.
    pub fn packed(cx: &Lowering<'_>, role: Role, kind: Kind, high: bool) -> Result<Self, Stop> {
        let (select, negate) =
            if high { (Modifier::OpSelHi, Modifier::NegHi) } else { (Modifier::OpSel, Modifier::NegLo) };
        let selects = cx.inst.encoding() == Encoding::Vop3p && role != Role::Dst;
        let (upper, mut input) = if selects {
            (bit_of(cx, role, select), Self { neg: bit_of(cx, role, negate), ..Self::raw(role, kind) })
        } else {
            (high, Self::of(cx, role, kind)?)
        };
        if kind.bits() == 16 {
            input.field = Field::half(upper);
        } else {
            // gfx1250 reads one dword of a scalar, for both elements (CDNA5 guide, 7.7.1).
            input.dword = (upper && (cx.is_vector(role) || cx.target.family() != Family::Gfx1250)).into();
        }
        Ok(input)
    }
}

impl Steps {
    pub fn fetch(&mut self, cx: &Lowering<'_>, input: Input) -> Result<Vreg, Stop> {
        let Input { role, kind, field: Field(offset, bits), .. } = input;
        if kind == Kind::Mask {
            return Ok(self.broadcast(cx.scalar(role)?, kind, 0));
        }
        let mut value = if cx.is_vector(role) {
            cx.vector(role)? + input.dword
        } else {
            self.broadcast(cx.scalar(role)?, kind, input.dword)
        };
        if role == Role::Src0 && matches!(cx.inst.extension(), Some(Extension::Dpp16 | Extension::Dpp8)) {
            value = dpp::gather(self, cx, value, kind)?;
        }
        if offset > 0 || bits < kind.bits().min(32) {
            let (left, right) = (32 - bits - offset, 32 - bits);
            let extract = match input.sign_extends {
                true => {
                    unary(move |x: i32| x << left >> right).compiled_as(dwords(move |[x, ..]| (x << left).sar(right)))
                }
                false => unary(move |x: u32| x << left >> right).compiled_as(dwords(move |[x, ..]| x << left >> right)),
            };
            value = self.map(&[value], extract);
        }
        if input.abs || input.neg {
            let sign = 1u64 << (kind.bits() - 1);
            let (keep, flip) = (if input.abs { !sign } else { !0 }, if input.neg { sign } else { 0 });
            let signs = if kind.dwords() > 1 {
                let formula = pairs(move |[[low, high], ..]| [low, high & (keep >> 32) as u32 ^ (flip >> 32) as u32]);
                unary(move |x: u64| x & keep ^ flip).compiled_as(formula)
            } else {
                let (keep, flip) = (keep as u32, flip as u32);
                unary(move |x: u32| x & keep ^ flip).compiled_as(dwords(move |[x, ..]| x & keep ^ flip))
            };
            value = self.map(&[value], signs);
        }
        Ok(value)
    }

    pub fn fetch_vcc(&mut self) {
        self.broadcast(Scalar::pair(Sreg::VCC), Kind::Mask, 0);
    }
}
