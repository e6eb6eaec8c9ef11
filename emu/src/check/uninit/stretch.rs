//! Consecutive instructions as one: if all that they take from before is defined, so is all that they write.

use super::Plan;
use super::operands::Operands;
use super::registers::Registers;
use crate::machine::{Sreg, Wave};

#[derive(Default)]
pub(in crate::check) struct Stretch {
    /// What must be defined in the lanes that are active at the start.
    inputs: Operands,
    /// What must be defined in all lanes.
    whole_inputs: Operands,
    /// They are then defined in those lanes.
    pub(super) outputs: Operands,
}

impl Stretch {
    pub(super) fn of(plans: &[Plan]) -> Option<Self> {
        let mut stretch = Self::default();
        for plan in plans {
            let (inputs, outputs, crosses_lanes) = match plan {
                Plan::Compute(computation) => (&computation.inputs, &computation.outputs, computation.also_reads != 0),
                Plan::Jump { condition, link, .. } => (condition, link, true),
                Plan::Transfer(_) => return None,
            };
            let written = &stretch.outputs;
            let has_new_exec = written.scalars.iter().any(|scalar| [Sreg::EXEC, Sreg::EXEC + 1].contains(scalar));
            let scalars = inputs.scalars.iter().copied().filter(|scalar| !written.scalars.contains(scalar)).collect();
            if has_new_exec || crosses_lanes {
                // The lanes are not known here, so results may only go where all is defined already.
                let vectors = inputs.vectors.iter().chain(&outputs.vectors).copied().collect();
                stretch.whole_inputs.extend(&Operands { vectors, scalars });
            } else {
                let vectors =
                    inputs.vectors.iter().copied().filter(|vector| !written.vectors.contains(vector)).collect();
                stretch.inputs.extend(&Operands { vectors, scalars: Vec::new() });
                stretch.whole_inputs.extend(&Operands { vectors: Vec::new(), scalars });
            }
            stretch.outputs.extend(outputs);
        }
        Some(stretch)
    }

    #[inline]
    pub(super) fn is_defined(&self, wave: &Wave, registers: &Registers) -> bool {
        registers.undefined_lanes(&self.inputs) & wave.exec() | registers.undefined_lanes(&self.whole_inputs) == 0
    }
}
