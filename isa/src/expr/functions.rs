//! The functions with which compilers combine the resources of a kernel and its callees.

use super::Problem;
use crate::object::descriptor::has_unified_file;
use crate::{Family, Generation, Target};

#[derive(Clone, Copy)]
pub(super) enum Function {
    Max,
    Or,
    AlignTo,
    ExtraSgprs,
    TotalVgprs,
    Occupancy,
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "max" => Self::Max,
            "or" => Self::Or,
            "alignto" => Self::AlignTo,
            "extrasgprs" => Self::ExtraSgprs,
            "totalnumvgprs" => Self::TotalVgprs,
            "occupancy" => Self::Occupancy,
            _ => return None,
        })
    }

    pub fn apply(self, arguments: &[i64], target: Target) -> Result<i64, Problem> {
        match self {
            Self::Max => Ok(arguments.iter().copied().fold(i64::MIN, i64::max)),
            Self::Or => Ok(arguments.iter().fold(0, |all, value| all | value)),
            Self::AlignTo => exactly(arguments).and_then(|[value, multiple]| align_to(value, multiple)),
            Self::ExtraSgprs => exactly(arguments).map(|used| extra_sgprs(target, used.map(|used| used != 0))),
            Self::TotalVgprs => exactly(arguments).and_then(|[agprs, vgprs]| total_vgprs(target, agprs, vgprs)),
            Self::Occupancy => exactly(arguments).and_then(occupancy),
        }
    }
}

fn exactly<const N: usize>(arguments: &[i64]) -> Result<[i64; N], Problem> {
    arguments.try_into().map_err(|_| Problem::ArgumentCount(N))
}

fn align_to(value: i64, multiple: i64) -> Result<i64, Problem> {
    if multiple == 0 {
        return Err(Problem::DivisionByZero);
    }
    Ok((value as u64).div_ceil(multiple as u64).wrapping_mul(multiple as u64) as i64)
}

/// The SGPRs that VCC, the XNACK mask and flat scratch take from the top of an allocation.
pub(crate) fn extra_sgprs(target: Target, [vcc, flat_scratch, xnack]: [bool; 3]) -> i64 {
    let always_flat_scratch = matches!(target.family(), Family::Gfx942 | Family::Gfx950);
    match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 if flat_scratch => 4,
        Generation::Gfx8 | Generation::Gfx9 if flat_scratch || always_flat_scratch => 6,
        Generation::Gfx8 | Generation::Gfx9 if xnack => 4,
        _ => 2 * i64::from(vcc),
    }
}

fn total_vgprs(target: Target, agprs: i64, vgprs: i64) -> Result<i64, Problem> {
    Ok(if has_unified_file(target) && agprs != 0 { align_to(vgprs, 4)?.wrapping_add(agprs) } else { agprs.max(vgprs) })
}

/// Waves per SIMD. `generation` is LLVM's numbering, in which gfx8 is 7.
fn occupancy([max_waves, granule, file_size, generation, initial, sgprs, vgprs]: [i64; 7]) -> Result<i64, Problem> {
    let sgpr_steps: &[i64] = if generation >= 7 { &[80, 88, 100] } else { &[48, 56, 64, 72, 80] };
    let by_sgprs = match generation {
        _ if sgprs == 0 => initial,
        9.. => max_waves,
        _ => 10 - sgpr_steps.iter().filter(|&&step| sgprs > step).count() as i64,
    };
    let by_vgprs = match vgprs {
        0 => initial,
        _ if vgprs < granule => max_waves,
        _ => file_size.checked_div(align_to(vgprs, granule)?).ok_or(Problem::DivisionByZero)?.max(1).min(max_waves),
    };
    Ok(initial.min(by_sgprs).min(by_vgprs))
}
