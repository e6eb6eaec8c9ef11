//! The hazards of three instructions on an SGPR: the VALU reads it, an ALU writes it, and an ALU reads it again.
//!
//! The last read may see the old value, unless a wait comes after the write. On gfx11 the first read must be of a
//! wave64 lane mask (LLVM's `fixVALUMaskWriteHazard`). On gfx1200 and gfx1201 any read will do, however long ago
//! (LLVM's `AMDGPUWaitSGPRHazards`).

use wavetank_isa::{Class, Family, Generation, Reg, RegFile, Role, Target, WaveSize};

use crate::Kind;
use crate::check::stream::{Depctr, Facts, SiteId, Use, Violation};
use crate::machine::Sreg;

/// A bit for each SGPR, trap temporary and half of VCC.
type Sgprs = u128;

const VCC: Sgprs = 3 << Sreg::VCC.0;
const EVEN: Sgprs = Sgprs::MAX / 3;
/// The waits that settle writes: by the scalar ALU, by the VALU to SGPRs, and by the VALU to VCC.
const WAITS: [Depctr; 3] = [Depctr::SA_SDST, Depctr::VA_SDST, Depctr::VA_VCC];

/// What an instruction does to this state.
pub(super) struct SgprAccess {
    is_valu: bool,
    reads: Sgprs,
    writes: Sgprs,
    /// Those that a later write makes hazardous.
    exposes: Sgprs,
    /// Those that it writes with no hazard, and that are then no longer exposed on gfx11.
    loads: Sgprs,
    /// For each of `WAITS`, whether the instruction is or implies it.
    settles: [bool; 3],
}

impl SgprAccess {
    pub fn of(facts: &Facts) -> Option<Self> {
        let target = facts.inst.target();
        let is_gfx12 = target.family() == Family::Gfx1201;
        if !is_gfx12 && (target.generation(), target.wave_size()) != (Generation::Gfx11, WaveSize::Wave64) {
            return None;
        }
        let (is_valu, is_salu) = (facts.is_valu(), facts.is(Class::Salu));
        let set = |test: fn(&Use) -> bool| {
            facts.uses.iter().filter(|used| (is_valu || is_salu) && test(used)).fold(0, |set, used| set | bits(used))
        };
        let (reads, writes) = (set(|used| used.read), set(|used| used.written));
        // LLVM leaves no wait between a call and the callee's read of its return address.
        let writes = if facts.is(Class::Call) { 0 } else { writes };
        let loads = facts.uses.iter().filter(|used| used.written).fold(0, |set, used| set | bits(used)) & !writes;
        // Nor does it carry a read of a mask across a call or a return.
        let loads = if facts.leaves_function() { Sgprs::MAX } else { loads };
        let reads_mask = facts.operand(Role::Src2).is_some_and(|source| source.is_mask);
        let exposes = match () {
            () if !is_valu => 0,
            () if is_gfx12 => pairs(reads),
            () if reads_mask => set(|used| used.role == Some(Role::Src2)),
            () => set(|used| used.read && used.role.is_none()),
        };
        // Hardware holds these back until earlier writes to SGPRs are done.
        let settles_all = is_gfx12 && (facts.is_smem() || (facts.is_vmem() && !facts.is_flat_family()));
        let stalls_for = [false, is_salu && reads & !VCC != 0, is_salu && reads & VCC != 0];
        let settles = [0, 1, 2].map(|wait| settles_all || stalls_for[wait] || facts.drains(WAITS[wait]));
        (reads | writes | loads != 0 || settles != [false; 3]).then_some(Self {
            is_valu,
            reads,
            writes,
            exposes,
            loads,
            settles,
        })
    }
}

fn bits(used: &Use) -> Sgprs {
    let first = match used.reg.file() {
        RegFile::Sgpr => used.reg.index(),
        RegFile::Vcc => u32::from(Sreg::VCC.0) + used.reg.index(),
        RegFile::Ttmp => u32::from(Sreg::TTMP0.0) + used.reg.index(),
        _ => return 0,
    };
    ((1 << used.reg.dwords()) - 1) << first
}

/// Both registers of each aligned pair that has one in the set.
fn pairs(set: Sgprs) -> Sgprs {
    ((set | set >> 1) & EVEN) * 3
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Write {
    site: SiteId,
    sgprs: Sgprs,
    /// Which of `WAITS` settles it.
    wait: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct UnsettledSgprs {
    exposed: Sgprs,
    writes: Vec<Write>,
}

impl UnsettledSgprs {
    pub fn at_function_boundary(target: Target) -> Self {
        Self { exposed: if target.family() == Family::Gfx1201 { Sgprs::MAX } else { 0 }, writes: Vec::new() }
    }

    pub fn step(&mut self, access: &SgprAccess, id: SiteId, target: Target) -> Option<Violation> {
        self.writes.retain(|write| !access.settles[write.wait]);
        let early = self.writes.iter().rfind(|write| write.sgprs & access.reads != 0).copied();
        if let Some(early) = early {
            self.writes.retain(|write| write.wait != early.wait);
        }
        let is_gfx12 = target.generation() >= Generation::Gfx12;
        let hazardous = access.writes & (self.exposed | if is_gfx12 { access.exposes } else { 0 });
        let replaced = if is_gfx12 { 0 } else { access.writes | access.loads };
        // When LLVM writes VCC in halves, it takes the first write to replace both, and waits only for that one.
        self.exposed = self.exposed & !(replaced | pairs(replaced & VCC)) | access.exposes;
        if hazardous != 0 {
            let wait = usize::from(access.is_valu) + usize::from(access.is_valu && hazardous & VCC != 0);
            // Only the latest write to VCC counts.
            let is_replaced = |write: &Write| {
                write.sgprs & hazardous & VCC != 0 || (write.wait == wait && write.sgprs & !hazardous == 0)
            };
            self.writes.retain(|write| !is_replaced(write));
            self.writes.push(Write { site: id, sgprs: hazardous, wait });
        }
        early.map(|write| write.describe(access.reads, "is read", target))
    }

    pub fn check_function_boundary(&self, target: Target) -> Option<Violation> {
        self.writes.last().map(|write| write.describe(Sgprs::MAX, "passes to another function", target))
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn join(&mut self, other: &Self) -> bool {
        let mut changed = other.exposed & !self.exposed != 0;
        self.exposed |= other.exposed;
        for theirs in &other.writes {
            match self.writes.iter_mut().find(|ours| (ours.site, ours.wait) == (theirs.site, theirs.wait)) {
                Some(ours) if theirs.sgprs & !ours.sgprs == 0 => continue,
                Some(ours) => ours.sgprs |= theirs.sgprs,
                None => self.writes.push(*theirs),
            }
            changed = true;
        }
        changed
    }
}

impl Write {
    #[cold]
    fn describe(&self, among: Sgprs, event: &str, target: Target) -> Violation {
        let place = (self.sgprs & among).trailing_zeros();
        let (file, index) = [(RegFile::Ttmp, Sreg::TTMP0), (RegFile::Vcc, Sreg::VCC)]
            .into_iter()
            .find_map(|(file, first)| Some((file, place.checked_sub(first.0.into())?)))
            .unwrap_or((RegFile::Sgpr, place));
        let reg = Reg::new(file, index, 1).expect("the set holds only these files");
        let source =
            if target.generation() >= Generation::Gfx12 { "AMDGPUWaitSGPRHazards" } else { "fixVALUMaskWriteHazard" };
        Violation::new(Kind::Hazard, format!("{reg} {event} too soon after a write that follows a VALU read of it"))
            .after(self.site, format!("written here (LLVM {source})"))
            .needs(format!("`{}`", WAITS[self.wait].wait(target, 0)))
    }
}
