//! Compiles a vector instruction by following its steps, one part of the wave after another.

use super::formulas::Formula;
use super::lane::{Kind, Signature, Slots};
use crate::jit::{Guest, Term};
use crate::lower::Scalar;
use crate::machine::{Sreg, Vreg};

/// What a step does, in terms that the compiler knows.
#[derive(Clone)]
pub(super) enum Meaning {
    Expression(Formula, Signature),
    /// From this dword of the scalar on.
    Broadcast(Scalar, Kind, u32),
    /// This many dwords, under EXEC.
    Merge(u32),
    WriteMask([Sreg; 2]),
    WriteScalar(Sreg, Kind),
}

pub(super) fn translate<'b>(steps: &[(Meaning, Slots)], guest: &mut Guest<'b>) {
    let is_scalar = steps.iter().any(|(meaning, _)| matches!(meaning, Meaning::WriteScalar(..)));
    let (mut masks, mut mask_destinations) = (Vec::new(), None);
    for part in if is_scalar { 0..1 } else { guest.parts() } {
        guest.work_on((!is_scalar).then_some(part));
        let zero = guest.builder.splat(0);
        let mut temporaries = [zero; Vreg::V0.0 as usize];
        for (meaning, slots) in steps {
            if let Some((scalar, input)) = slots.splat {
                temporaries[input.0 as usize] = guest.scalar(scalar).low().spread();
            }
            let read = |guest: &mut Guest<'b>, register: Vreg| {
                temporaries.get(register.0 as usize).copied().unwrap_or_else(|| guest.vector(register, part))
            };
            let ([input, ..], [output, carry]) = (slots.inputs, slots.outputs.map(|output| output.0 as usize));
            match *meaning {
                Meaning::Expression(ref formula, Signature { inputs: kinds, outputs, .. }) => {
                    let inputs = [0, 1, 2].map(|index| {
                        let (first, kind) = (slots.inputs[index], kinds[index]);
                        [0, 1].map(|at| if at < kind.dwords() { cut(read(guest, first + at), kind) } else { zero })
                    });
                    let (value, carried) = formula(inputs);
                    for dword in 0..outputs[0].dwords() as usize {
                        temporaries[output + dword] = cut(value[dword], outputs[0]);
                    }
                    if outputs[1] != Kind::Absent {
                        temporaries[carry] = carried;
                    }
                }
                Meaning::Broadcast(scalar, Kind::Mask, _) => temporaries[output] = guest.mask(scalar, part),
                Meaning::Broadcast(scalar, kind, first) => {
                    let value = guest.scalar(scalar);
                    let halves = [value.low(), value.high(), value.constant(0)];
                    for dword in 0..kind.dwords() as usize {
                        temporaries[output + dword] = halves[first as usize + dword].spread();
                    }
                }
                Meaning::Merge(dwords) => {
                    for dword in 0..dwords {
                        let value = read(guest, input + dword);
                        guest.set_vector(slots.outputs[0] + dword, part, value);
                    }
                }
                Meaning::WriteMask(destinations) => {
                    masks.push(read(guest, input));
                    mask_destinations = Some(destinations);
                }
                Meaning::WriteScalar(destination, kind) => {
                    let value = read(guest, input);
                    let value = if kind == Kind::Mask { guest.first_bit(value) } else { value.first_lane() };
                    guest.set_scalar(destination, 1, value);
                }
            }
        }
    }
    if let Some(destinations) = mask_destinations {
        guest.set_masks(destinations, masks);
    }
}

fn cut(value: Term<'_>, kind: Kind) -> Term<'_> {
    if kind.bits() == 16 { value & 0xffff } else { value }
}
