//! Finds registers that the kernel's descriptor does not allocate.
//!
//! **Idea.** Hardware gives a wave whole granules of registers, and does not trap on one beyond them: it drops the
//! write, or reads another register. So each operand, in its true bank, is compared with the allocation.
//!
//! **State.** None.
//!
//! **Not promised.** A register that is reached through M0 is not seen. One beyond the count in the source but within
//! the last granule is allocated, and is not reported.

use wavetank_isa::object::KernelDescriptor;
use wavetank_isa::{Family, RegFile, Role};

use super::stream::{Facts, Use, Violation};
use crate::Kind;

pub(crate) fn check(facts: &Facts, descriptor: &KernelDescriptor) -> Option<Violation> {
    facts
        .uses
        .iter()
        .find_map(|used| beyond_allocation(used, descriptor))
        .or_else(|| last_shift_amount(facts, descriptor))
}

fn beyond_allocation(used: &Use, descriptor: &KernelDescriptor) -> Option<Violation> {
    let (first, allocated, kind, directive) = match used.reg.file() {
        RegFile::Sgpr => (0, descriptor.sgpr_count(), "SGPRs", "sgpr"),
        RegFile::Vgpr => (0, descriptor.vgpr_count(), "VGPRs", "vgpr"),
        RegFile::Agpr => (descriptor.accum_offset().unwrap_or(0), descriptor.vgpr_count(), "AGPRs", "vgpr"),
        _ => return None,
    };
    let needed = first + used.reg.index() + used.reg.dwords();
    (needed > allocated).then(|| {
        let message =
            format!("{} is beyond the {} {kind} that the kernel allocates", used.reg, allocated.saturating_sub(first));
        Violation::new(Kind::Registers, message)
            .help(format!("raise `.amdhsa_next_free_{directive}` to {needed} or more"))
    })
}

/// gfx90a checks the range of a 64-bit shift's amount as if it were a pair (LLVM's `fixShift64HighRegBug`).
fn last_shift_amount(facts: &Facts, descriptor: &KernelDescriptor) -> Option<Violation> {
    let is_affected = facts.inst.target().family() == Family::Gfx90a
        && matches!(facts.name, "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64");
    let amount = facts.operand(Role::Src0).filter(|amount| is_affected && amount.is_in(RegFile::Vgpr))?.reg;
    (amount.index() + 1 == descriptor.vgpr_count()).then(|| {
        let message = format!("gfx90a misreads a 64-bit shift's amount from {amount}, the last VGPR allocated");
        Violation::new(Kind::Registers, message).help("keep the amount in another register")
    })
}
