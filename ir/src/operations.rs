//! The operations on scalars, by the names that IR, intrinsics and MIR give them.

use crate::builder::{Builder, Built};
use crate::code::Operand;
use crate::eval::{Elementary, Flags, FloatOp, IntOp, OutOfRange, Overflow, Pure, TargetOp, ToWhole};
use crate::types::{Leaf, Type};
use crate::value::{Format, Rounding};

/// Dots and underscores do not count, so that `uadd.sat` and `G_UADDSAT` are one.
pub(crate) fn named(name: &str) -> Option<Pure> {
    let name = name.replace(['.', '_'], "");
    let float = || float(&name).or_else(|| float(name.strip_prefix('f')?));
    let target = || target(name.strip_prefix("amdgcn")?).map(Pure::Target);
    integer(&name).map(Pure::Int).or_else(|| conversion(&name)).or_else(float).or_else(target)
}

fn integer(name: &str) -> Option<IntOp> {
    let signed = name.starts_with('s');
    Some(match name {
        "add" => IntOp::Add,
        "sub" => IntOp::Sub,
        "mul" => IntOp::Mul,
        "and" => IntOp::And,
        "or" => IntOp::Or,
        "xor" => IntOp::Xor,
        "shl" => IntOp::ShiftLeft,
        "lshr" | "ashr" => IntOp::ShiftRight { signed: name == "ashr" },
        "fshl" => IntOp::FunnelLeft,
        "fshr" => IntOp::FunnelRight,
        "abs" => IntOp::Abs,
        "abds" | "abdu" => IntOp::Distance { signed: name == "abds" },
        "ctpop" => IntOp::CountOnes,
        "ctlz" => IntOp::LeadingZeros,
        "cttz" => IntOp::TrailingZeros,
        "bswap" => IntOp::SwapBytes,
        "bitreverse" => IntOp::ReverseBits,
        "trunc" | "zext" | "sext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" => IntOp::Resize { signed },
        "anyext" => IntOp::AnyExtend,
        _ => match name.strip_prefix(['s', 'u'])? {
            "div" => IntOp::Divide { signed },
            "rem" => IntOp::Remainder { signed },
            "min" => IntOp::Min { signed },
            "max" => IntOp::Max { signed },
            "mulh" => IntOp::MulHigh { signed },
            "cmp" => IntOp::Order { signed },
            "bfx" => IntOp::Field { signed },
            "addsat" => IntOp::Saturate(Overflow::Add, signed),
            "subsat" => IntOp::Saturate(Overflow::Sub, signed),
            "shlsat" => IntOp::Saturate(Overflow::ShiftLeft, signed),
            _ => return None,
        },
    })
}

fn conversion(name: &str) -> Option<Pure> {
    let to_int = |out_of_range| Pure::FloatToInt { signed: name.starts_with("fptos"), out_of_range };
    Some(match name {
        "freeze" => Pure::Freeze,
        "select" => Pure::Select,
        "sitofp" | "uitofp" => Pure::IntToFloat { signed: name == "sitofp" },
        "fptosi" | "fptoui" => to_int(OutOfRange::Poison),
        "fptosisat" | "fptouisat" => to_int(OutOfRange::Saturate),
        "fpext" | "fptrunc" => Pure::FloatToFloat(Rounding::Nearest),
        "isfpclass" | "amdgcnclass" => Pure::IsClass,
        _ => return None,
    })
}

fn float(name: &str) -> Option<Pure> {
    let max = name.starts_with("max");
    let exact = |op| Some(Pure::Float(op));
    let op = match name {
        "fneg" => return exact(FloatOp::Neg),
        "fabs" => return exact(FloatOp::Abs),
        "copysign" => return exact(FloatOp::CopySign),
        "canonicalize" => return exact(FloatOp::Canonicalize),
        "fadd" => return exact(FloatOp::Add),
        "fsub" => return exact(FloatOp::Sub),
        "fmul" => return exact(FloatOp::Mul),
        "fdiv" => return exact(FloatOp::Div),
        "frem" => return exact(FloatOp::Rem),
        "sqrt" => return exact(FloatOp::Sqrt),
        "fma" => return exact(FloatOp::Fma),
        "fmuladd" => return exact(FloatOp::MulAdd),
        "floor" => return exact(FloatOp::Whole(ToWhole::Floor)),
        "ceil" => return exact(FloatOp::Whole(ToWhole::Ceil)),
        "intrinsictrunc" => return exact(FloatOp::Whole(ToWhole::Trunc)),
        "round" | "intrinsicround" => return exact(FloatOp::Whole(ToWhole::Away)),
        "rint" | "nearbyint" | "roundeven" | "intrinsicroundeven" => return exact(FloatOp::Whole(ToWhole::Even)),
        "ldexp" => return exact(FloatOp::Scale),
        "minnum" | "maxnum" => return exact(FloatOp::Num { max }),
        "minnumieee" | "maxnumieee" => return exact(FloatOp::NumIeee { max }),
        "minimumnum" | "maximumnum" => return exact(FloatOp::Number { max }),
        "minimum" | "maximum" => return exact(FloatOp::Extreme { max }),
        "exp" => Elementary::Exp,
        "exp2" => Elementary::Exp2,
        "exp10" => Elementary::Exp10,
        "log" => Elementary::Log,
        "log2" => Elementary::Log2,
        "log10" => Elementary::Log10,
        "sin" => Elementary::Sin,
        "cos" => Elementary::Cos,
        "pow" => Elementary::Pow,
        "powi" => Elementary::Powi,
        _ => return None,
    };
    Some(Pure::Elementary(op))
}

fn target(name: &str) -> Option<TargetOp> {
    Some(match name {
        "ubfe" | "sbfe" => TargetOp::BitField { signed: name == "sbfe" },
        "ffbhu32" | "sffbh" => TargetOp::FirstBitHigh { signed: name == "sffbh" },
        "ffblb32" => TargetOp::FirstBitLow,
        "mulu24" | "muli24" | "mulhiu24" | "mulhii24" => {
            TargetOp::Mul24 { signed: name.ends_with("i24"), high: name.contains("hi") }
        }
        "perm" => TargetOp::Permute,
        "alignbyte" => TargetOp::AlignByte,
        "lerp" => TargetOp::Lerp,
        "sadu8" => TargetOp::Differences(8),
        "sadu16" => TargetOp::Differences(16),
        "rcp" | "rcpiflag" => TargetOp::Rcp,
        "rsq" => TargetOp::Rsq,
        "sqrt" => TargetOp::Sqrt,
        "exp2" => TargetOp::Exp2,
        "log" => TargetOp::Log2,
        "sin" => TargetOp::Sin,
        "cos" => TargetOp::Cos,
        "fract" => TargetOp::Fract,
        "fmullegacy" => TargetOp::MulLegacy,
        "fmed3" => TargetOp::Median,
        "clamp" => TargetOp::Clamp,
        "divfmas" => TargetOp::DivFmas,
        "divfixup" => TargetOp::DivFixup,
        _ => return None,
    })
}

/// The relations of an `fcmp` predicate.
pub(crate) fn float_comparison(word: &str) -> Option<Pure> {
    const WORDS: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
        "true",
    ];
    WORDS.iter().position(|known| *known == word).map(|relations| Pure::CompareFloats(relations as u8))
}

/// How many of the first operands are floats, and whether the result is.
fn floats_of(op: &Pure) -> (usize, bool) {
    use TargetOp::*;
    match op {
        Pure::Float(FloatOp::Scale) | Pure::Elementary(Elementary::Powi) => (1, true),
        Pure::Float(_) | Pure::Elementary(_) | Pure::FloatToFloat(_) => (3, true),
        Pure::Target(DivScale) => (2, true),
        Pure::Target(
            Rcp | Rsq | Sqrt | Exp2 | Log2 | Sin | Cos | Fract | MulLegacy | Median | Clamp | DivFmas | DivFixup,
        ) => (3, true),
        Pure::CompareFloats(_) | Pure::Target(DivScaleFlag) => (2, false),
        Pure::IsClass | Pure::FloatToInt { .. } | Pure::Exponent => (1, false),
        Pure::IntToFloat { .. } => (0, true),
        _ => (0, false),
    }
}

impl Builder {
    /// MIR does not say which scalars are floats, so the operation does.
    pub fn operate(&mut self, op: Pure, flags: Flags, ty: &Type, operands: &[Operand]) -> Built {
        let (floats, gives_float) = floats_of(&op);
        let mut operands = operands.to_vec();
        for operand in operands.iter_mut().take(floats) {
            *operand = operand.read_as(self.float_of(&operand.ty)?);
        }
        let ty = if gives_float { ty.with_element(self.float_of(ty)?) } else { ty.clone() };
        self.pure(op, flags, ty, &operands)
    }

    pub fn float_of(&self, ty: &Type) -> Built<Leaf> {
        match self.element(ty)? {
            leaf @ Leaf::Float(_) => Ok(leaf),
            leaf => Format::of_width(leaf.width())
                .map(Leaf::Float)
                .ok_or_else(|| self.unmodelled(format!("a float of {} bits", leaf.width()))),
        }
    }

    /// The operation with this name, which must be one.
    pub fn by_name(&mut self, name: &str, flags: Flags, ty: &Type, operands: &[Operand]) -> Built {
        let op = named(name).ok_or_else(|| self.unmodelled(format!("`{name}`")))?;
        self.operate(op, flags, ty, operands)
    }

    /// The wrapped result, and whether it overflowed. `name` is such as `uadd`. A third operand is a carry.
    pub fn with_overflow(&mut self, name: &str, operands: &[Operand]) -> Built<[Operand; 2]> {
        let (op, overflow) = match (name.get(1..), operands.len()) {
            (Some("add"), 2) => (IntOp::Add, Overflow::Add),
            (Some("sub"), 2) => (IntOp::Sub, Overflow::Sub),
            (Some("mul"), 2) => (IntOp::Mul, Overflow::Mul),
            (Some("add"), 3) => (IntOp::Add, Overflow::AddWithCarry),
            (Some("sub"), 3) => (IntOp::Sub, Overflow::SubWithBorrow),
            _ => return Err(self.misfit()),
        };
        let mut result = self.int(op, &[&operands[0], &operands[1]])?;
        if let Some(carry) = operands.get(2) {
            let bit = self.resize(carry, Leaf::BOOL, false)?;
            let carry = self.resize(&bit, self.element(&result.ty)?, false)?;
            result = self.int(op, &[&result, &carry])?;
        }
        let operands: Vec<_> = operands.iter().collect();
        Ok([result, self.int(IntOp::Overflows(overflow, name.starts_with('s')), &operands)?])
    }
}
