//! How far each operation is modelled. The answer comes from lowering the operation, so it cannot go out of date.

mod evidence;

use std::collections::BTreeMap;
use std::fmt;

use wavetank_isa::{Generation, Inst, Target, WaveSize};

pub use self::evidence::Evidence;
use crate::lower::{Context, Lowering, Needs};
use crate::machine::{Dispatch, Mode};
use crate::{Kind, Simd, ops};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    /// Meant to give the hardware's bits.
    Exact,
    /// With how far it may be off.
    Approximate(&'static str),
    /// It stops a run.
    Unsupported,
}

impl Fidelity {
    pub fn bound(self) -> Option<&'static str> {
        if let Self::Approximate(bound) = self { Some(bound) } else { None }
    }
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Approximate(_) => "approximate",
            Self::Unsupported => "unsupported",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    pub mnemonic: &'static str,
    /// The worst of its encodings.
    pub fidelity: Fidelity,
    /// None if it is unsupported.
    pub evidence: Option<Evidence>,
}

/// The operations of one target that have been looked at.
#[derive(Debug, Default)]
pub struct Coverage {
    entries: BTreeMap<&'static str, Entry>,
}

impl Coverage {
    /// Every operation, in each wave size that the target has.
    pub fn of_target(target: Target) -> Self {
        let mut coverage = Self::default();
        for size in [WaveSize::Wave32, WaveSize::Wave64] {
            let samples = target.with_wave_size(size).into_iter().flat_map(Inst::samples);
            samples.for_each(|sample| coverage.look_at(&sample, false));
        }
        coverage
    }

    /// Adds an instruction of a program. Its operands count too: `s_getreg_b32` of some registers is unsupported.
    pub fn add(&mut self, inst: &Inst) {
        self.look_at(inst, true);
    }

    /// In order of mnemonic.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries.values().copied()
    }

    fn look_at(&mut self, inst: &Inst, operands_count: bool) {
        if let Some(halves) = inst.halves() {
            return halves.iter().for_each(|half| self.look_at(half, operands_count));
        }
        let (mnemonic, fidelity) = (inst.mnemonic(), fidelity(inst, operands_count));
        if self.entries.get(mnemonic).is_none_or(|entry| entry.fidelity < fidelity) {
            let evidence = (fidelity != Fidelity::Unsupported).then(|| Evidence::of(inst));
            self.entries.insert(mnemonic, Entry { mnemonic, fidelity, evidence });
        }
    }
}

fn fidelity(inst: &Inst, operands_count: bool) -> Fidelity {
    if inst.target().generation() < Generation::Gfx9 {
        return Fidelity::Unsupported;
    }
    let (dispatch, needs) = (Dispatch::bare(inst.target()), Needs::default());
    let context = Context { mode: Mode(dispatch.descriptor.float_mode().into()), indexing: 0 };
    match ops::lower(&Lowering::new(inst, 0, context, &dispatch, Simd::PORTABLE, &needs)) {
        Err(stop) if stop.kind() == Kind::Unsupported => Fidelity::Unsupported,
        _ if operands_count && needs.refuses_operand.get() => Fidelity::Unsupported,
        _ => needs.error_bound.get().map_or(Fidelity::Exact, Fidelity::Approximate),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{compute_targets, target};

    /// Images, ray tracing, exports, interpolation, GDS and GWS, and one operation that no guide describes.
    const OUT_OF_SCOPE: [&str; 13] = [
        "tensor_save",
        "image_",
        "exp",
        "v_interp_",
        "v_screen_partition",
        "lds_",
        "ds_param_load",
        "ds_direct_load",
        "ds_bvh_",
        "ds_gws_",
        "ds_ordered_count",
        "ds_add_gs_reg",
        "ds_sub_gs_reg",
    ];

    #[test]
    fn every_compute_operation_is_modelled() {
        for target in compute_targets().chain(["gfx1010", "gfx1151"].map(target)) {
            let entries: Vec<_> = Coverage::of_target(target).entries().collect();
            let unsupported = entries.iter().filter(|entry| entry.fidelity == Fidelity::Unsupported);
            let missing: Vec<_> = (unsupported.map(|entry| entry.mnemonic))
                .filter(|mnemonic| !OUT_OF_SCOPE.iter().any(|start| mnemonic.starts_with(start)))
                .collect();
            assert!(entries.len() > 900 && missing.is_empty(), "{target}, of {}: {missing:?}", entries.len());
        }
    }

    #[test]
    fn a_program_is_judged_by_its_own_operands() {
        let fidelity = |text| {
            let mut coverage = Coverage::default();
            coverage.add(&Inst::parse(target("gfx942"), text).unwrap());
            coverage.entries().next().unwrap().fidelity
        };
        assert_eq!(fidelity("s_getreg_b32 s0, hwreg(HW_REG_MODE)"), Fidelity::Exact);
        assert_eq!(fidelity("s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS)"), Fidelity::Unsupported);
        assert!(matches!(fidelity("v_sin_f32 v0, v1"), Fidelity::Approximate(_)));
    }
}
