//! `bounds` for LDS: an access beyond the bytes that the workgroup has. Hardware reads zero there and drops writes, or
//! reaches the slack at the end of the allocation, so such a kernel may work by luck.
//!
//! There is no state. An address so high that no index could have strayed there is taken as masking, which is how
//! Triton switches a lane off. An access that stays inside the workgroup's LDS but leaves its own array is not seen.

use super::{Checker, Findings, State};
use crate::Kind;
use crate::finding::Stop;
use crate::machine::{Cluster, Wave};
use crate::observer::{Access, AccessKind, Reach, Step};

/// Around Triton's 0x7fffffff, to which an instruction may add its offset. A small negative index lies above.
const MASKING: std::ops::Range<u64> = 0x7fff_0000..0x8010_0000;

pub(super) struct LdsBounds;

impl Checker for LdsBounds {
    type Plan = ();
    type Wave = ();
    type Cluster = ();
    type Stretch = ();

    fn plan(&mut self, _: &Step<'_>) {}

    fn plan_stretch(&self, _: usize, _: &[()]) {}

    fn start_cluster(&mut self, _: &Cluster) {}

    fn start_wave(&mut self, _: &Wave, _: &Cluster) {}

    fn after(&mut self, step: &Step<'_>, _: State<'_, Self>, findings: &mut Findings) {
        let strays = |access: &&Access| access.reach == Reach::OutsideLds && !MASKING.contains(&access.address);
        let Some(first) = step.accesses.iter().find(strays) else { return };
        findings.report(Kind::Bounds, [step.address, 0], |_| {
            let verb = if first.kind == AccessKind::Load { "read" } else { "write" };
            let (len, address, size) = (first.len, first.address, step.cluster.groups[step.wave.group].lds.len());
            let message = format!("a {verb} of {len} bytes at LDS+{address:#x} goes past the workgroup's {size} bytes");
            let help = "the workgroup has its descriptor's group_segment_fixed_size, and then what --lds gives it";
            let mut finding = Stop::new(Kind::Bounds, message).with_help(help).at(step.place());
            finding.lanes = Access::lanes(step.accesses.iter().filter(strays));
            finding
        });
    }
}
