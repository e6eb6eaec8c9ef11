//! The words in which hazard rules are written.

use wavetank_isa::{Class, Encoding, Family, Modifier, RegFile, Role};

use crate::check::stream::{Depctr, Facts, Use};

const MOST_COEXECUTION_SLOTS: u8 = 8;

/// Something that is counted between two instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clock {
    /// One for each instruction, and N + 1 for `s_nop N`.
    WaitStates,
    Valus,
    Transcendentals,
    /// ALU instructions that write an SGPR.
    SgprWrites,
    /// Scalar instructions that write EXEC.
    ExecWrites,
    /// Instructions that upset the hardware's own interlock: AGPR moves on gfx908, f64 MFMAs on gfx90a, and
    /// branches on gfx10.1.
    Upsets,
    /// Instructions other than waits, branches and the rest of program control.
    Work,
    /// What `WaitStates` will be, at the least, when the matrix core can take another MFMA. No rule names it.
    MatrixCoreFree,
}

/// A number for each clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Ticks([u8; 8]);

impl Ticks {
    /// A gap that no clock closes before it stops counting.
    const ENDLESS: Self = Self([u8::MAX; 8]);

    /// How far an instruction moves each clock.
    pub fn of(facts: &Facts) -> Self {
        let is_alu = facts.is_valu() || facts.is(Class::Salu);
        let upsets = match facts.inst.target().family() {
            Family::Gfx908 => facts.name.starts_with("v_accvgpr"),
            Family::Gfx1010 => facts.is(Class::Branch),
            _ => facts.is(Class::Dgemm),
        };
        // Nothing runs beside a WMMA that has completed, or that the next has replaced (llvm-project pull request 213201).
        let is_drain = facts.name == "s_wait_alu" && Depctr::VA_VDST.count(facts.immediate()) == 0;
        let ends_coexecution = facts.inst.target().family() == Family::Gfx1250 && (is_drain || facts.is(Class::Xdl));
        Self::default()
            .with(Clock::WaitStates, 1 + if facts.name == "s_nop" { facts.immediate() as u8 & 15 } else { 0 })
            .with(Clock::Valus, if ends_coexecution { MOST_COEXECUTION_SLOTS + 1 } else { facts.is_valu().into() })
            .with(Clock::Transcendentals, facts.is(Class::Trans).into())
            .with(Clock::SgprWrites, (is_alu && facts.uses.iter().any(|used| used.written && !used.is_vector())).into())
            .with(Clock::ExecWrites, (facts.is(Class::Salu) && facts.writes(RegFile::Exec)).into())
            .with(Clock::Upsets, upsets.into())
            .with(Clock::Work, (facts.inst.encoding() != Encoding::Sopp).into())
    }

    pub const fn with(mut self, clock: Clock, count: u8) -> Self {
        self.0[clock as usize] = count;
        self
    }

    pub fn get(self, clock: Clock) -> u8 {
        self.0[clock as usize]
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|clock| self.0[clock].saturating_add(other.0[clock])))
    }

    /// An MFMA of so many passes issues. It had to wait for the one before it to leave the matrix core, which hand-written
    /// kernels count on, and the next one will wait for it.
    pub fn at_mfma(self, passes: u8) -> Self {
        let now = self.get(Clock::WaitStates).max(self.get(Clock::MatrixCoreFree));
        self.with(Clock::WaitStates, now).with(Clock::MatrixCoreFree, now.saturating_add(passes))
    }

    pub fn least(self, other: Self) -> Self {
        Self(std::array::from_fn(|clock| self.0[clock].min(other.0[clock])))
    }

    /// Whether no clock has reached its number in `gap`.
    #[inline]
    pub fn is_short_of(self, gap: Self) -> bool {
        (0..8).fold(true, |short, clock| short & (self.0[clock] < gap.0[clock]))
    }
}

/// What must come between the two instructions.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    /// So many ticks of a clock.
    Fixed(Clock, u8),
    /// So many ticks of either clock.
    Either([(Clock, u8); 2]),
    /// Wait states after an MFMA of 2, 4, 8 and 16 passes.
    ByPasses([u8; 4]),
    /// As many VALU instructions as can run beside a WMMA, and so many more.
    Coexecution(u8),
}

impl Gap {
    pub fn after(self, first: &Facts) -> Ticks {
        match self {
            Self::Fixed(_, count) => Ticks::ENDLESS.with(self.clock(), count),
            Self::Either([(a, m), (b, n)]) => Ticks::ENDLESS.with(a, m).with(b, n),
            Self::ByPasses(counts) => Ticks::ENDLESS.with(self.clock(), counts[passes(first).ilog2() as usize - 1]),
            Self::Coexecution(more) => Ticks::ENDLESS.with(self.clock(), coexecution_slots(first) + more),
        }
    }

    /// The clock that a report speaks of.
    pub fn clock(self) -> Clock {
        match self {
            Self::Fixed(clock, _) | Self::Either([(clock, _), _]) => clock,
            Self::ByPasses(_) => Clock::WaitStates,
            Self::Coexecution(_) => Clock::Valus,
        }
    }
}

/// How long an MFMA holds the matrix core, in passes of four cycles: the tables of chapter 7 in each CDNA guide.
pub(super) fn passes(mfma: &Facts) -> u8 {
    let family = mfma.inst.target().family();
    let results = mfma.operand(Role::Dst).map_or(0, |result| result.reg.dwords());
    let is_large = mfma.name.contains("_32x32");
    let is_fast = mfma.is(Class::Xdl) && family >= Family::Gfx942;
    // Formats 0 and 1 have eight bits.
    let has_bytes = || [Modifier::Cbsz, Modifier::Blgp].into_iter().any(|format| mfma.inst.modifier(format) < 2);
    let is_slow = !is_fast || (mfma.name.ends_with("f8f6f4") && has_bytes());
    match (mfma.is(Class::Dgemm), is_large, results) {
        (true, _, 2) => 4,
        (true, ..) => 8 << u8::from(family == Family::Gfx950),
        _ if mfma.name.contains("_4x4") => 2,
        (_, true, 32) => 16,
        (_, false, 16) => 8,
        _ => 4 << u8::from(is_large) << u8::from(is_slow),
    }
}

/// The VALU instructions that can run while a WMMA of gfx1250 does.
fn coexecution_slots(wmma: &Facts) -> u8 {
    const FP4: i64 = 4;
    let formats = [Modifier::MatrixAFormat, Modifier::MatrixBFormat].map(|format| wmma.inst.modifier(format));
    let is_integer = wmma.name.ends_with("iu8");
    if wmma.is(Class::Swmmac) {
        2 << u8::from(is_integer)
    } else if is_integer {
        MOST_COEXECUTION_SLOTS
    } else if wmma.name.contains("16x16x64") || formats == [FP4; 2] {
        1
    } else {
        4
    }
}

/// A kind of instruction, with the words for it.
#[derive(Clone, Copy)]
pub(super) struct Who(pub &'static str, pub fn(&Facts) -> bool);

/// Some of an instruction's operands, with the verb for them.
#[derive(Clone, Copy)]
pub(super) struct Part(pub &'static str, pub fn(&Use) -> bool);

/// What else must be true of the two instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Always,
    /// Their operands overlap without being the same registers.
    Shifted,
    /// Their operands are exactly the same registers.
    Aligned,
    SameOperation,
    OtherOperation,
    SameHardwareRegister,
    /// An instruction that ticks `Clock::Upsets` lies between them.
    Upset,
    /// The second also reads a result from just after a change of EXEC that follows the first.
    AcrossExecWrite,
    /// They are in a clause that has begun to load, and that overwrites a register which it reads. This matters only
    /// where a page fault can replay the clause.
    Unrepeatable,
}

/// An instruction that puts an end to a hazard, however little time has gone by.
#[derive(Clone, Copy)]
pub(super) enum Cure {
    /// A wait for this field, or any memory instruction, which implies one.
    WaitOrMemory(Depctr),
    Waits(&'static [Depctr]),
    /// With the advice that a report gives.
    Other(&'static str, fn(&Facts) -> bool),
}

impl Cure {
    fn is(self, facts: &Facts) -> bool {
        match self {
            Self::WaitOrMemory(field) => facts.drains(field) || facts.is_memory(),
            Self::Waits(fields) => fields.iter().all(|&field| facts.drains(field)),
            Self::Other(_, test) => test(facts),
        }
    }
}

/// The second instruction must not come within `gap` of the first. With `parts`, only if those operands overlap.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub families: &'static [Family],
    pub first: Who,
    pub second: Who,
    pub parts: Option<(Part, Part)>,
    pub gap: Gap,
    pub when: When,
    pub cure: Option<Cure>,
    pub source: &'static str,
}

/// A rule about two instructions that share a register.
pub(super) const fn shared(
    families: &'static [Family],
    (first, first_part): (Who, Part),
    (second, second_part): (Who, Part),
    gap: Gap,
    source: &'static str,
) -> Rule {
    Rule { parts: Some((first_part, second_part)), ..near(families, first, second, gap, source) }
}

/// A rule about two instructions, whatever their registers.
pub(super) const fn near(families: &'static [Family], first: Who, second: Who, gap: Gap, source: &'static str) -> Rule {
    Rule { families, first, second, parts: None, gap, when: When::Always, cure: None, source }
}

impl Rule {
    /// LLVM does not carry a hazard across a call or a return, so neither does a rule that has no other source.
    pub fn is_cured_by(&self, facts: &Facts) -> bool {
        self.cure.is_some_and(|cure| cure.is(facts) || (facts.leaves_function() && self.source.starts_with("LLVM")))
    }

    pub const fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    pub const fn cured_by(self, cure: Cure) -> Self {
        Self { cure: Some(cure), ..self }
    }
}
