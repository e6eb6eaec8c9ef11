//! Moves that are more than one expression: swaps, packed moves, and moves relative to M0.

use wavetank_isa::Role;

use super::formulas::dwords;
use super::inputs::Input;
use super::lane::{Kind, unary};
use super::plain;
use super::steps::{STAND_INS, Steps};
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Field, Sreg, Vreg, Wave};
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    const WHOLE: Option<Field> = Some(Field::WHOLE);
    const APART: [Option<Field>; 2] = [Some(Field(16, 10)), Some(Field(0, 10))];
    let copy = |cx: &Lowering<'_>| plain(cx, unary(|x: u32| x));
    Some(match cx.name {
        "v_swap_b32" => swap(cx, Kind::B32),
        "v_swap_b16" => swap(cx, Kind::B16),
        "v_pk_mov_b32" => packed_move(cx),
        "v_movreld_b32" => relative(cx, [WHOLE, None], copy),
        "v_movrels_b32" => relative(cx, [None, WHOLE], copy),
        "v_movrelsd_b32" => relative(cx, [WHOLE, WHOLE], copy),
        "v_movrelsd_2_b32" => relative(cx, APART, copy),
        "v_swaprel_b32" => relative(cx, APART, |cx| swap(cx, Kind::B32)),
        _ => return None,
    })
}

fn copied(steps: &mut Steps, cx: &Lowering<'_>, input: Input) -> Result<Vreg, Stop> {
    let value = steps.fetch(cx, input)?;
    Ok(steps.map(&[value], unary(|x: u32| x).compiled_as(dwords(|[x, ..]| x))))
}

fn swap(cx: &Lowering<'_>, kind: Kind) -> Lowered {
    let mut steps = Steps::new(cx);
    let source = copied(&mut steps, cx, Input::of(cx, Role::Src0, kind)?)?;
    let destination = copied(&mut steps, cx, Input::of(cx, Role::Dst, kind)?)?;
    steps.write(cx, Role::Dst, source, kind)?;
    steps.write(cx, Role::Src0, destination, kind)?;
    Ok(steps.finish())
}

/// `op_sel` chooses a dword of each source; `op_sel_hi` does nothing.
fn packed_move(cx: &Lowering<'_>) -> Lowered {
    let mut steps = Steps::new(cx);
    let low = copied(&mut steps, cx, Input::packed(cx, Role::Src0, Kind::B32, false)?)?;
    let high = copied(&mut steps, cx, Input::packed(cx, Role::Src1, Kind::B32, false)?)?;
    steps.merge(low, Kind::B32, cx.vector(Role::Dst)?);
    steps.merge(high, Kind::B32, cx.vector(Role::Dst)? + 1);
    Ok(steps.finish())
}

/// Runs an instruction on copies of the registers that fields of M0 lead to from `Dst` and `Src0`.
/// A source beyond the allocation reads v0, and such a destination is not written.
fn relative(cx: &Lowering<'_>, offsets: [Option<Field>; 2], lower: fn(&Lowering<'_>) -> Lowered) -> Lowered {
    let end = Vreg::V0 + cx.dispatch.descriptor.vgpr_count();
    let (mut standing_in, mut operands) = (*cx, Vec::new());
    for (index, role) in [Role::Dst, Role::Src0].into_iter().enumerate() {
        if let Some(offset) = offsets[index] {
            let first = cx.vector(role)?;
            let register = move |wave: &Wave| {
                first.0.checked_add(offset.get(wave[Sreg::M0])).map(Vreg).filter(|&register| register < end)
            };
            operands.push((register, STAND_INS[index], role == Role::Dst || cx.name == "v_swaprel_b32"));
            standing_in.stand_ins[index] = Some(STAND_INS[index]);
        }
    }
    let op = lower(&standing_in)?;
    Ok(Op::machine(move |machine| {
        for (register, stand_in, _) in &operands {
            copy_register(machine.wave, register(machine.wave).unwrap_or(Vreg::V0), *stand_in);
        }
        op.run(machine)?;
        for (register, stand_in, is_written) in &operands {
            if let Some(register) = register(machine.wave).filter(|_| *is_written) {
                copy_register(machine.wave, *stand_in, register);
            }
        }
        Ok(())
    }))
}

fn copy_register(wave: &mut Wave, from: Vreg, to: Vreg) {
    let rows = wave.rows_per_register;
    wave.rows.copy_within(from.0 as usize * rows..(from.0 as usize + 1) * rows, to.0 as usize * rows);
}
