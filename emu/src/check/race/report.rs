//! Says what a race is, and what would end it.

use wavetank_isa::{Family, Generation, Target};

use super::cells::{Event, What};
use super::site::needs_write_back;
use crate::check::Findings;
use crate::finding::Stop;
use crate::lower::Program;
use crate::observer::{Access, Space, Step};
use crate::{Finding, Kind};

/// What two accesses lack.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    Unordered {
        same_group: bool,
    },
    /// A flag followed the store, but did not wait for it.
    InFlight,
    NotWrittenBack,
    NotInvalidated,
}

impl Gap {
    fn describe(self) -> &'static str {
        match self {
            Self::Unordered { same_group: true } => "is not ordered with another wave's",
            Self::Unordered { same_group: false } => "is not ordered with another workgroup's",
            Self::InFlight | Self::NotWrittenBack => "follows a flag that may overtake another workgroup's",
            Self::NotInvalidated => "may hit a cache line that is older than another workgroup's",
        }
    }

    fn help(self, target: Target) -> String {
        let (wait, write_back, invalidate) = match (target.family(), target.generation()) {
            (Family::Gfx942 | Family::Gfx950, _) => ("s_waitcnt vmcnt(0)", "buffer_wbl2 sc1", "`buffer_inv sc1`"),
            (_, Generation::Gfx12) => {
                ("s_wait_storecnt 0", "global_wb scope:SCOPE_DEV", "`global_inv scope:SCOPE_DEV`")
            }
            (_, Generation::Gfx9) => ("s_waitcnt vmcnt(0)", "", "`buffer_wbinvl1_vol`"),
            _ => ("s_waitcnt_vscnt null, 0", "", "`buffer_gl1_inv` and `buffer_gl0_inv`"),
        };
        match self {
            Self::Unordered { same_group: true } => "put a barrier between them, or make both atomic".to_owned(),
            Self::Unordered { same_group: false } => {
                "make both atomic at device scope, or order them with a flag that is".to_owned()
            }
            Self::NotWrittenBack if needs_write_back(target.family()) => {
                format!("the writer needs a release at device scope before the flag: `{write_back}`, then `{wait}`")
            }
            Self::InFlight | Self::NotWrittenBack => format!("the writer needs `{wait}` before the flag"),
            Self::NotInvalidated => format!("the reader needs an acquire at device scope after the flag: {invalidate}"),
        }
    }
}

fn noun(event: Event) -> &'static str {
    match event.what() {
        What::Load => "read",
        What::Store | What::LoneStore => "write",
        What::Atomic => "atomic update",
    }
}

/// The addresses of two instructions, which are one report whichever came first.
pub(super) type Cause = [u64; 2];

pub(super) fn cause(earlier: Event, step: &Step<'_>, findings: &Findings) -> Cause {
    let addresses = [findings.address(earlier.id()), step.address];
    [addresses[0].min(addresses[1]), addresses[0].max(addresses[1])]
}

#[cold]
pub(super) fn race(
    code: &Program<'_>,
    [earlier, event]: [Event; 2],
    gap: Gap,
    access: &Access,
    step: &Step<'_>,
    findings: &Findings,
) -> Box<Finding> {
    let memory = if access.space == Space::Global { "global memory" } else { "LDS" };
    let message = format!("this {} of {memory} {} {}", noun(event), gap.describe(), noun(earlier));
    let mut finding = Stop::new(Kind::Race, message).with_help(gap.help(code.dispatch.target)).at(step.place());
    finding.lanes = access.lane.map(|lane| 1 << lane);
    let per_group = code.dispatch.waves_per_group() as u32;
    let group = code.dispatch.group_id((earlier.wave / per_group).into());
    let place = findings.place(earlier.id(), group, (earlier.wave % per_group) as usize);
    finding.related.push((format!("the other {} of {}", noun(earlier), access.describe_place(code.memory)), place));
    finding
}
