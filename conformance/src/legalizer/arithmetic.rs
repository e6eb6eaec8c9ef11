//! Cases of integer and float operations, and of conversions.

use super::Cases;
use super::text::{Body, Ty, list, p, s, v};

pub(super) const SCALARS: [Ty; 14] =
    [s(1), s(7), s(8), s(16), s(17), s(24), s(32), s(33), s(48), s(64), s(65), s(96), s(128), s(256)];
pub(super) const VECTORS: [Ty; 11] =
    [v(2, 8), v(3, 8), v(4, 8), v(2, 16), v(3, 16), v(4, 16), v(5, 16), v(2, 32), v(3, 32), v(2, 64), v(3, 7)];
const FLOATS: [Ty; 9] = [s(16), s(32), s(64), v(2, 16), v(3, 16), v(4, 16), v(2, 32), v(3, 32), v(2, 64)];

pub(super) fn integers() -> impl Iterator<Item = Ty> + Clone {
    SCALARS.into_iter().chain(VECTORS)
}

fn operands(body: &mut Body, ty: Ty, count: usize) -> String {
    list(&(0..count).map(|_| body.input(ty)).collect::<Vec<_>>())
}

impl Cases {
    /// Operands and result have one type.
    fn plain(&mut self, opcodes: &str, count: usize, types: impl IntoIterator<Item = Ty> + Clone) {
        self.cross(opcodes, types, |body, opcode, ty| {
            let operands = operands(body, ty, count);
            body.result(ty, format!("{opcode} {operands}"));
        });
    }

    pub(super) fn integer_operations(&mut self) {
        self.plain(
            "ADD SUB MUL UMULH SMULH AND OR XOR SMIN SMAX UMIN UMAX UADDSAT SADDSAT USUBSAT SSUBSAT",
            2,
            integers(),
        );
        self.plain("UDIV SDIV UREM SREM ROTL ROTR", 2, integers());
        self.plain("ABS BITREVERSE FREEZE CTLZ CTTZ CTPOP CTLZ_ZERO_UNDEF CTTZ_ZERO_UNDEF", 1, integers());
        self.plain("BSWAP", 1, integers().filter(|ty| ty.width % 16 == 0));
        self.plain("FSHL FSHR", 3, integers());
        self.cross("UDIVREM SDIVREM", integers(), |body, opcode, ty| {
            let operands = operands(body, ty, 2);
            body.results(&[ty, ty], format!("{opcode} {operands}"));
        });
        self.cross("UADDO SADDO USUBO SSUBO UMULO SMULO UADDE SADDE USUBE SSUBE", integers(), |body, opcode, ty| {
            let (operands, carry) =
                (operands(body, ty, 2), opcode.ends_with('E').then(|| format!(", {}", body.input(ty.of(1)))));
            body.results(&[ty, ty.of(1)], format!("{opcode} {operands}{}", carry.unwrap_or_default()));
        });
        self.cross("SHL LSHR ASHR USHLSAT SSHLSAT", integers(), |body, opcode, ty| {
            let (value, by) = (body.input(ty), body.input_below(ty, Some(ty.width)));
            body.result(ty, format!("{opcode} {value}, {by}"));
        });
        self.cross("UBFX SBFX", [s(8), s(16), s(24), s(32), s(48), s(64)], |body, opcode, ty| {
            let (value, [offset, less]) =
                (body.input(ty), [(); 2].map(|()| body.input_below(s(32), Some(ty.width / 2))));
            let most = body.constant(s(32), ty.width / 2);
            let width = body.def(s(32), format!("G_SUB {most}, {less}"));
            body.result(ty, format!("{opcode} {value}, {offset}, {width}"));
        });
        self.cross("SEXT_INREG", integers().filter(|ty| ty.width > 1), |body, opcode, ty| {
            let (value, mut widths) = (body.input(ty), vec![1, 8, 16, 32, ty.width / 2 + 1, ty.width - 1]);
            widths.retain(|width| *width < ty.width);
            widths.into_iter().for_each(|width| body.result(ty, format!("{opcode} {value}, {width}")));
        });
        let comparable = || integers().chain([0, 1, 3, 5, 7, 8].map(p)).chain([p(1).times(2), p(3).times(2)]);
        self.cross("ICMP", comparable(), |body, opcode, ty| {
            let operands = operands(body, ty, 2);
            for predicate in ["eq", "ne", "ult", "uge", "sgt", "sle"] {
                body.result(ty.of(1), format!("{opcode} intpred({predicate}), {operands}"));
            }
        });
        self.cross("SELECT", comparable(), |body, opcode, ty| {
            let (one, each, operands) = (body.input(s(1)), body.input(ty.of(1)), operands(body, ty, 2));
            [one, each].into_iter().for_each(|condition| body.result(ty, format!("{opcode} {condition}, {operands}")));
        });
        self.cross("CONSTANT", SCALARS, |body, _, ty| {
            let value = body.input(ty);
            for number in [
                0,
                -1,
                i128::MIN >> 128u32.saturating_sub(ty.width),
                0x5a69_7887_96a5_b4c3_d2e1_f00f_1e2d_3c4b >> 128u32.saturating_sub(ty.width),
            ] {
                let constant = body.constant(ty, number);
                body.result(ty, format!("G_XOR {value}, {constant}"));
            }
        });
        let reducible = VECTORS.into_iter().chain([v(8, 8), v(8, 16), v(8, 32), v(3, 64)]);
        self.reductions("ADD MUL AND OR XOR SMIN SMAX UMIN UMAX", reducible);
    }

    fn reductions(&mut self, operations: &str, types: impl Iterator<Item = Ty> + Clone) {
        let opcodes: Vec<_> = operations.split(' ').map(|operation| format!("VECREDUCE_{operation}")).collect();
        self.cross(&opcodes.join(" "), types, |body, opcode, ty| {
            // These may go in any order.
            let (flag, vector) = (if opcode.ends_with("FMUL") { "reassoc " } else { "" }, body.input(ty));
            body.result(ty.times(1), format!("{flag}{opcode} {vector}"));
        });
    }

    pub(super) fn float_operations(&mut self) {
        self.plain("FNEG FABS FCANONICALIZE FSQRT FFLOOR FCEIL FRINT FNEARBYINT INTRINSIC_TRUNC INTRINSIC_ROUND INTRINSIC_ROUNDEVEN", 1, FLOATS);
        self.plain("FSIN FCOS FEXP FEXP2 FEXP10 FLOG FLOG2 FLOG10", 1, FLOATS);
        self.plain("FADD FSUB FMUL FDIV FREM FPOW FCOPYSIGN STRICT_FADD STRICT_FSUB STRICT_FMUL", 2, FLOATS);
        self.plain("FMINNUM FMAXNUM FMINNUM_IEEE FMAXNUM_IEEE FMINIMUM FMAXIMUM FMINIMUMNUM FMAXIMUMNUM", 2, FLOATS);
        self.plain("FMA FMAD STRICT_FMA", 3, FLOATS);
        self.cross("FLDEXP STRICT_FLDEXP", FLOATS, |body, opcode, ty| {
            let (value, power) = (body.input(ty), body.input(ty.of(32)));
            body.result(ty, format!("{opcode} {value}, {power}"));
        });
        self.cross("FPOWI", FLOATS, |body, opcode, ty| {
            let (value, power) = (body.input(ty), body.input(s(32)));
            body.result(ty, format!("{opcode} {value}, {power}"));
        });
        self.cross("FFREXP", FLOATS, |body, opcode, ty| {
            let value = body.input(ty);
            body.results(&[ty, ty.of(32)], format!("{opcode} {value}"));
        });
        self.cross("FCMP", FLOATS, |body, opcode, ty| {
            let operands = operands(body, ty, 2);
            for predicate in ["oeq", "olt", "oge", "one", "ord", "ueq", "ugt", "ule", "une", "uno"] {
                body.result(ty.of(1), format!("{opcode} floatpred({predicate}), {operands}"));
            }
        });
        self.cross("IS_FPCLASS", FLOATS, |body, opcode, ty| {
            let value = body.input(ty);
            [1, 2, 3, 0x204, 0x60, 0x90, 0x1f8, 0x2a5]
                .into_iter()
                .for_each(|mask| body.result(ty.of(1), format!("{opcode} {value}, {mask}")));
        });
        self.cross("FCONSTANT", FLOATS.into_iter().take(3), |body, opcode, ty| {
            let (value, name) = (body.input(ty), ["half", "float", "double"][ty.width as usize / 32]);
            for number in ["-0.0", "0.5", "-3.25", "1024.0"] {
                let constant = body.def(ty, format!("{opcode} {name} {number}"));
                body.result(ty, format!("G_FADD {value}, {constant}"));
            }
        });
        self.reductions("FMIN FMAX FMINIMUM FMAXIMUM FMUL", FLOATS.into_iter().skip(3));
    }

    /// Each is named by its result, and then by its operand.
    pub(super) fn convert(&mut self, opcodes: &str, pairs: impl Iterator<Item = (Ty, Ty)>, suffix: &'static str) {
        let pairs: Vec<_> = pairs.collect();
        for opcode in opcodes.split(' ') {
            for &(to, from) in &pairs {
                self.add(opcode, to, &format!("from_{}", from.label()), &|body, opcode| {
                    let value = body.input(from);
                    body.result(to, format!("{opcode} {value}{suffix}"));
                });
            }
        }
    }

    pub(super) fn conversions(&mut self) {
        let widths = [1, 7, 8, 16, 24, 32, 33, 64, 96, 128, 256];
        let scalars = widths.into_iter().flat_map(|narrow| {
            widths.into_iter().filter(move |wide| *wide > narrow).map(move |wide| (s(wide), s(narrow)))
        });
        let vectors = [2, 3, 4].into_iter().flat_map(|lanes| {
            [(16, 1), (16, 8), (32, 8), (32, 16), (64, 16), (64, 32)]
                .map(|(wide, narrow)| (v(lanes, wide), v(lanes, narrow)))
        });
        let widenings = scalars.filter(|(wide, narrow)| wide.width <= 8 * narrow.width.max(8)).chain(vectors);
        self.convert("ZEXT SEXT ANYEXT", widenings.clone(), "");
        self.convert("TRUNC", widenings.map(|(wide, narrow)| (narrow, wide)), "");
        let widths_of = |float: Ty| if float.lanes == 1 { &[1, 8, 16, 24, 32, 33, 64, 128][..] } else { &[16, 32, 64] };
        let mixed = || {
            FLOATS
                .into_iter()
                .flat_map(move |float| widths_of(float).iter().map(move |&width| (float, float.of(width))))
        };
        self.convert("SITOFP UITOFP", mixed(), "");
        self.convert("FPTOSI FPTOUI", mixed().map(|(float, integer)| (integer, float)), "");
        let rounded = FLOATS.into_iter().flat_map(|float| [32, 64].map(|width| (float.of(width), float)));
        self.convert(
            "LROUND LLROUND INTRINSIC_LRINT INTRINSIC_LLRINT",
            rounded.filter(|(integer, _)| integer.lanes < 3),
            "",
        );
        let floats = || {
            [1, 2, 3, 4].into_iter().flat_map(|lanes| {
                [(32, 16), (64, 16), (64, 32)].map(|(wide, narrow)| (v(lanes, wide), v(lanes, narrow)))
            })
        };
        self.convert("FPEXT", floats(), "");
        self.convert("FPTRUNC", floats().map(|(wide, narrow)| (narrow, wide)), "");
        // Upward.
        self.convert("INTRINSIC_FPTRUNC_ROUND", floats().map(|(wide, narrow)| (narrow, wide)), ", 2");
        let shapes =
            integers().chain([v(8, 8), v(6, 16), v(8, 16), v(4, 32), v(8, 32), v(4, 64), v(2, 24), v(8, 4), v(16, 1)]);
        let casts = shapes.clone().flat_map(|to| {
            shapes.clone().filter(move |from| *from != to && from.bits() == to.bits()).map(move |from| (to, from))
        });
        self.convert("BITCAST", casts, "");
    }
}
