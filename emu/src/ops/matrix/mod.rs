//! MFMA, SMFMAC, WMMA and SWMMAC: D = A B + C, with each matrix spread over the lanes of a wave.
//!
//! An instruction's name gives its `shape` and `types`. The `layout` of its operands is tabulated in a `plan`, which
//! the `stages` follow, and `summation` picks one of the `adders`. This file reads the operands and the modifiers.

pub(super) mod adders;
pub(super) mod element;
mod halves;
mod layout;
mod plan;
mod shape;
mod stages;
mod summation;
#[cfg(test)]
mod tests;
mod types;
pub(super) mod view;

use std::sync::Arc;

use element::{Codec, Element, Integer};
use halves::Product;
use layout::{Geometry, Unit};
use plan::{Plan, Routing, STRIP, Slot};
use shape::Shape;
use stages::{Matrix, Origin, Stages};
use types::{Type, Types};
use wavetank_isa::{Class, Family, Modifier, Role, Value};

use super::{Lowered, Op};
use crate::Simd;
use crate::finding::Stop;
use crate::float::Format;
use crate::lower::{Lowering, Scalar};
use crate::machine::Vreg;

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    // Scales last for one instruction, and the decoder joins them to any that can use them.
    if cx.name.contains("ma_ld_scale") {
        return Some(Ok(Op::Nothing));
    }
    Shape::of(cx.name).map(|shape| Instruction::new(cx, shape)?.lower())
}

struct Instruction<'a> {
    cx: &'a Lowering<'a>,
    shape: Shape<'static>,
    types: Types,
    geometry: Geometry,
}

impl<'a> Instruction<'a> {
    fn new(cx: &'a Lowering<'a>, shape: Shape<'static>) -> Result<Self, Stop> {
        let types = Types::of(cx, &shape)?;
        let Shape { m, n, k, sparse, .. } = shape;
        let (lanes, factor_bits) = (cx.lane_count(), types.factors.map(Type::bits));
        let unit = match cx.target.family() {
            _ if cx.inst.is(Class::Mfma) => Unit::Mfma,
            Family::Gfx1100 | Family::Gfx1151 => Unit::Rdna3,
            // LLVM takes RDNA4's shapes for gfx1250 too. They all have less of A in a lane.
            Family::Gfx1250 if factor_bits[0] == 32 || cx.dwords(Role::Src0) >= 8 => Unit::Cdna5,
            _ => Unit::Rdna4,
        };
        let result_bits = cx.dwords(Role::Dst) as usize * 32 * lanes;
        let blocks = if unit == Unit::Mfma { result_bits / (m * n * types.sums[1].bits()) } else { 1 };
        let unused_factor_bits = if types.factors[0] == Type::Float(Format::XF32) { 13 } else { 0 };
        let geometry = Geometry { unit, lanes, m, n, k, blocks, sparse, factor_bits, unused_factor_bits };
        Ok(Self { cx, shape, types, geometry })
    }

    fn lower(&self) -> Lowered {
        let plan = Plan::shared(self.geometry, self.routing()?);
        let mut stages = Stages::new(self.cx.simd, plan.clone());
        for (side, matrix, role) in [(0, Matrix::A, Role::Src0), (1, Matrix::B, Role::Src1)] {
            let signed = self.geometry.unit == Unit::Mfma || self.bit(Modifier::NegLo, side);
            let element = self.input(self.types.factors[side], signed, true);
            self.unpack(&mut stages, matrix, role, &plan.factors[side], element)?;
            if let Some(block) = self.shape.scale_block {
                self.unpack_scales(&mut stages, side)?;
                stages.scale(matrix, plan.factors[side].len(), block);
            }
        }
        if self.shape.sparse {
            let element = Element::Integer(Integer { bits: 2, signed: false, saturates: false });
            self.unpack(&mut stages, Matrix::Extra, Role::Index, &plan.indices, element)?;
        }
        self.unpack_addend(&mut stages)?;
        self.change_signs(&mut stages)?;
        summation::multiply(self.cx, &self.types, &mut stages);
        let general =
            stages.finish(self.registers(Role::Dst, &plan.sums[1])?, self.output(), self.types.sums[1].bits());
        Ok(match self.product_of_halves(plan)? {
            Some(product) => summation::with_shortcut(self.cx, product, general),
            None => general,
        })
    }

    /// The portable path takes no shortcut, so that tests can hold the others against it.
    fn product_of_halves(&self, plan: Arc<Plan>) -> Result<Option<Product>, Stop> {
        let (cx, Type::Float(format @ (Format::F16 | Format::BF16))) = (self.cx, self.types.factors[0]) else {
            return Ok(None);
        };
        let is_plain = !self.shape.sparse && !cx.flag(Modifier::NegLo) && !cx.flag(Modifier::NegHi);
        let has_single_sums = self.types.sums == [Type::Float(Format::F32); 2];
        if !is_plain || !has_single_sums || !Product::is_possible(&plan) || cx.simd == Simd::PORTABLE {
            return Ok(None);
        }
        let addend = match cx.is_vector(Role::Src2) {
            true => {
                self.registers(Role::Src2, &plan.sums[0]).map(|(first, dwords)| Origin::Registers(first, dwords))?
            }
            false => Origin::Uniform(cx.scalar(Role::Src2)?, 0),
        };
        let (a, b) = (self.registers(Role::Src0, &plan.factors[0])?, self.registers(Role::Src1, &plan.factors[1])?);
        let registers = [a, b, self.registers(Role::Dst, &plan.sums[1])?];
        Ok(Some(Product { simd: cx.simd, plan, format, registers, addend }))
    }

    fn bit(&self, modifier: Modifier, index: usize) -> bool {
        self.cx.field(modifier) >> index & 1 != 0
    }

    fn undefined(&self, what: &str) -> Stop {
        Stop::unsupported(format_args!("{} with {what}, which the guide leaves undefined,", self.cx.inst.mnemonic()))
    }

    fn routing(&self) -> Result<Routing, Stop> {
        use Modifier::*;
        let field = |modifier| self.cx.field(modifier) as usize;
        let sum_bits = self.types.sums.map(Type::bits);
        let mut routing = Routing { sum_bits, scale_block: self.shape.scale_block, ..Routing::default() };
        let index_sets = 16 / self.geometry.indices().items();
        match self.geometry.unit {
            Unit::Mfma if self.shape.sparse && field(Cbsz) % 4 == 0 => routing.index_set = field(Abid) % index_sets,
            Unit::Mfma if self.shape.sparse || sum_bits[0] == 64 => {}
            Unit::Mfma if self.shape.factors[0] == "f8f6f4" => {
                routing.scale_select = [0, 1].map(|side| self.scale_byte(side));
            }
            Unit::Mfma if 1 << field(Cbsz) > self.geometry.blocks => {
                return Err(self.undefined("a cbsz that spans more blocks than it has"));
            }
            Unit::Mfma => (routing.cbsz, routing.abid, routing.blgp) = (field(Cbsz), field(Abid), field(Blgp)),
            Unit::Rdna3 => routing.high_half = sum_bits[1] == 16 && self.bit(OpSel, 2),
            Unit::Rdna4 => routing.index_set = field(IndexKey) % index_sets,
            Unit::Cdna5 if field(IndexKey) != 0 => return Err(self.undefined("an index_key")),
            Unit::Cdna5 => routing.scale_select = [field(MatrixAScale) % 2, field(MatrixBScale) % 2],
        }
        Ok(routing)
    }

    fn scale_byte(&self, side: usize) -> usize {
        usize::from(self.bit(Modifier::OpSel, side)) + 2 * usize::from(self.bit(Modifier::OpSelHi, side))
    }

    fn input(&self, ty: Type, signed: bool, is_factor: bool) -> Element {
        let flushes = |format| summation::flushes(self.cx, &self.types, format, is_factor);
        match ty {
            Type::Integer(bits) => Element::Integer(Integer { bits, signed, saturates: false }),
            Type::Float(Format::F64) => Element::Double,
            Type::Float(Format::F32) if !flushes(Format::F32) => Element::Single,
            Type::Float(format) => Element::Float(Codec::new(format).flushing(flushes(format))),
        }
    }

    fn output(&self) -> Element {
        let saturates = summation::saturates(self.cx, &self.types);
        match self.types.sums[1] {
            Type::Integer(bits) => Element::Integer(Integer { bits, signed: true, saturates }),
            Type::Float(Format::F64) => Element::Double,
            Type::Float(Format::F32) if !saturates => Element::Single,
            Type::Float(format) => Element::Float(Codec::new(format).saturating(saturates)),
        }
    }

    /// The first register of an operand, and how many of them its slots reach.
    fn registers(&self, role: Role, slots: &[Slot]) -> Result<(Vreg, u32), Stop> {
        let first = self.cx.vector(role)?;
        let last = slots.iter().map(|slot| usize::from(slot.high) * STRIP / self.geometry.lanes).max();
        match last.unwrap_or(0) as u32 + 1 {
            dwords if dwords <= self.cx.dwords(role) => Ok((first, dwords)),
            dwords => Err(Stop::illegal(format!("an operand of {} needs {dwords} registers", self.cx.inst.mnemonic()))),
        }
    }

    fn unpack(
        &self,
        stages: &mut Stages,
        matrix: Matrix,
        role: Role,
        slots: &Arc<[Slot]>,
        element: Element,
    ) -> Result<(), Stop> {
        let (first, dwords) = self.registers(role, slots)?;
        stages.unpack(matrix, Origin::Registers(first, dwords), slots.clone(), element);
        Ok(())
    }

    fn unpack_addend(&self, stages: &mut Stages) -> Result<(), Stop> {
        let role = if self.shape.sparse { Role::Dst } else { Role::Src2 };
        let (slots, element) = (stages.plan.sums[0].clone(), self.input(self.types.sums[0], true, false));
        if self.cx.is_vector(role) {
            return self.unpack(stages, Matrix::Sums, role, &slots, element);
        }
        stages.unpack(Matrix::Sums, Origin::Uniform(self.cx.scalar(role)?, 0), slots, element);
        Ok(())
    }

    fn unpack_scales(&self, stages: &mut Stages, side: usize) -> Result<(), Stop> {
        let (role, slots) = ([Role::Scale0, Role::Scale1][side], stages.plan.scales[side].clone());
        let field = [Modifier::MatrixAScaleFormat, Modifier::MatrixBScaleFormat][side];
        let format = types::chosen(self.cx, field, &[Format::E8M0, Format::E5M3, Format::FP8])?;
        let element = Element::Float(Codec::new(format).unsigned());
        if self.cx.is_vector(role) {
            return self.unpack(stages, Matrix::Extra, role, &slots, element);
        }
        let scalar = self.cx.scalar(role)?;
        let origin = match (self.geometry.unit, self.cx.inst.operand(role).map(|operand| operand.value)) {
            // A constant is an f32, of which only the exponent counts (CDNA4 guide, 7.2.1).
            (Unit::Mfma, Some(Value::Inline(_))) => Origin::Uniform(scalar, 23),
            (Unit::Mfma, _) => Origin::Uniform(scalar, 8 * self.scale_byte(side) as u32),
            // The constant 0 scales by one (CDNA5 guide, 7.12.6.2).
            (_, Some(Value::Inline(128))) => {
                Origin::Uniform(Scalar::constant((format.bias as u64) << format.fraction_bits), 0)
            }
            _ => Origin::Uniform(scalar, 0),
        };
        stages.unpack(Matrix::Extra, origin, slots, element);
        Ok(())
    }

    /// Negating A does for B too, and is what hardware does where B's elements are picked by a sparse A.
    fn change_signs(&self, stages: &mut Stages) -> Result<(), Stop> {
        use Modifier::{Blgp, NegHi, NegLo};
        let products = |modifier| self.bit(modifier, 0) != self.bit(modifier, 1);
        let (products, c_abs, c_negated) = match (self.geometry.unit, self.types.factors[0]) {
            (Unit::Mfma, Type::Float(Format::F64)) if self.cx.target.family() != Family::Gfx90a => {
                ([products(Blgp); 2], false, self.bit(Blgp, 2))
            }
            (Unit::Mfma, _) | (_, Type::Integer(_)) => return Ok(()),
            (Unit::Rdna4, Type::Float(format)) if format.bits() == 8 => return Ok(()),
            (Unit::Cdna5, _) if (self.cx.field(NegLo) | self.cx.field(NegHi)) & 3 != 0 => {
                return Err(self.undefined("A or B negated"));
            }
            _ => ([products(NegLo), products(NegHi)], self.bit(NegHi, 2), self.bit(NegLo, 2)),
        };
        stages.change_signs(Matrix::A, stages.plan.factors[0].len(), false, products);
        stages.change_signs(Matrix::Sums, stages.plan.tiles.len(), c_abs, [c_negated; 2]);
        Ok(())
    }
}
