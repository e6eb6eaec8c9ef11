//! Compiles a vector instruction by following its steps, one part of the wave after another.

use super::formulas::Formula;
use super::lane::{Kind, Signature};
use super::steps::Wiring;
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

pub(super) fn translate<'b>(steps: &[(Meaning, Wiring)], guest: &mut Guest<'b>) {
    let is_scalar = steps.iter().any(|(meaning, _)| matches!(meaning, Meaning::WriteScalar(..)));
    let (mut masks, mut mask_destinations) = (Vec::new(), None);
    for part in if is_scalar { 0..1 } else { guest.parts() } {
        guest.work_on((!is_scalar).then_some(part));
        let zero = guest.builder.splat(0);
        let (mut temporaries, mut own_mask) = ([zero; Vreg::V0.0 as usize], zero);
        for (meaning, wiring) in steps {
            let read = |guest: &mut Guest<'b>, register: Vreg| {
                temporaries.get(register.0 as usize).copied().unwrap_or_else(|| guest.vector(register, part))
            };
            let (input, output) = (wiring.inputs[0], wiring.output.0 as usize);
            match *meaning {
                Meaning::Expression(ref formula, Signature { inputs: kinds, outputs, .. }) => {
                    let inputs = [0, 1, 2].map(|index| match (kinds[index], wiring.splat, wiring.mask) {
                        (Kind::Mask, _, Some(mask)) => [guest.mask(mask, part), zero],
                        (kind, Some((scalar, input)), _) if input == index => {
                            [cut(guest.scalar(scalar).low().spread(), kind), zero]
                        }
                        (kind, ..) => [0, 1].map(|dword| match dword < kind.dwords() {
                            true => cut(read(guest, wiring.inputs[index] + dword), kind),
                            false => zero,
                        }),
                    });
                    let (value, carry) = formula(inputs);
                    for dword in 0..outputs[0].dwords() as usize {
                        temporaries[output + dword] = cut(value[dword], outputs[0]);
                    }
                    if outputs.contains(&Kind::Mask) {
                        own_mask = if outputs[0] == Kind::Mask { value[0] } else { carry };
                    }
                }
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
                        guest.set_vector(wiring.output + dword, part, value);
                    }
                }
                Meaning::WriteMask(destinations) => {
                    masks.push(own_mask);
                    mask_destinations = Some(destinations);
                }
                Meaning::WriteScalar(destination, kind) => {
                    let value =
                        if kind == Kind::Mask { guest.first_bit(own_mask) } else { read(guest, input).first_lane() };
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
