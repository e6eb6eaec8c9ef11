//! Where each element of a matrix instruction's operands is, for the debugger.

use wavetank_isa::{Modifier, Role};

use super::Instruction;
use super::layout::Unit;
use super::plan::{Plan, STRIP, Slot};
use super::shape::Shape;
use super::types::Type;
use crate::lower::Lowering;
use crate::stepping::{Cell, FloatType, MatrixOperand, Scalar};

/// A, B, C and D, then the indices of a sparse A and the scales of A and B, as far as they are in vector registers.
pub(crate) fn operands(cx: &Lowering<'_>) -> Option<Vec<MatrixOperand>> {
    let instruction = Instruction::new(cx, Shape::of(cx.name)?).ok()?;
    let (geometry, types, routing) = (instruction.geometry, &instruction.types, instruction.routing().ok()?);
    let plan = Plan::shared(geometry, routing);
    let (m, n, k, depth) = (geometry.m, geometry.n, geometry.k, geometry.depth());
    // `across` is a row of A or a column of B. A strip is sixteen of those, and there are `depth` strips of each.
    let cell = |slots: &[Slot], depth: usize, across: usize, along: usize| {
        let slot = slots[across / STRIP * depth + along];
        let dword = usize::from(slot.low) * STRIP + across % STRIP;
        Cell { lane: dword % geometry.lanes, bit: dword / geometry.lanes * 32 + usize::from(slot.shift) }
    };
    let in_group = (1 << routing.cbsz) - 1;
    let row_of_a = |block: usize, row: usize| (block & !in_group | routing.abid & in_group) * m + row;
    let sum = |bits: usize, block: usize, row: usize, column: usize| {
        let (item, lane) = geometry.result().place(block * n + column, row);
        let stride = if geometry.unit == Unit::Rdna3 { 32 } else { bits };
        Cell { lane, bit: item * stride + 16 * usize::from(routing.high_half) }
    };
    let scalar = |ty: Type, signed: bool| match ty {
        Type::Float(format) => Scalar::Float(FloatType(format)),
        Type::Integer(bits) if signed => Scalar::Signed(bits),
        Type::Integer(bits) => Scalar::Unsigned(bits),
    };
    let [of_a, of_b] = [0, 1]
        .map(|side| scalar(types.factors[side], geometry.unit == Unit::Mfma || instruction.bit(Modifier::NegLo, side)));

    let mut operands = Vec::new();
    let mut add = |name, role, element, [rows, columns]: [usize; 2], place: &dyn Fn(usize, usize, usize) -> Cell| {
        if let Some(register) = cx.register(role).filter(|register| register.file().is_vector()) {
            let at = |index: usize| place(index / columns / rows, index / columns % rows, index % columns);
            let cells = (0..geometry.blocks * rows * columns).map(at).collect();
            operands.push(MatrixOperand { name, register, element, rows, columns, cells });
        }
    };
    add("A", Role::Src0, of_a, [m, depth], &|block, i, k| cell(&plan.factors[0], depth, row_of_a(block, i), k));
    add("B", Role::Src1, of_b, [k, n], &|block, along, j| cell(&plan.factors[1], k, block * n + j, along));
    let addend = if geometry.sparse { Role::Dst } else { Role::Src2 };
    for (name, role, ty) in [("C", addend, types.sums[0]), ("D", Role::Dst, types.sums[1])] {
        add(name, role, scalar(ty, true), [m, n], &|block, i, j| sum(ty.bits(), block, i, j));
    }
    if geometry.sparse {
        let place = |_, i, k| cell(&plan.indices, depth, i, k);
        add(MatrixOperand::INDICES, Role::Index, Scalar::Unsigned(2), [m, depth], &place);
    }
    if let Some(count) = routing.scale_block.map(|block| k / block) {
        add("A's scales", Role::Scale0, Scalar::Bits(8), [m, count], &|_, i, k| cell(&plan.scales[0], count, i, k));
        add("B's scales", Role::Scale1, Scalar::Bits(8), [count, n], &|_, k, j| cell(&plan.scales[1], count, j, k));
    }
    Some(operands)
}
