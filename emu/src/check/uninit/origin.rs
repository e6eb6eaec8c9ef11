//! Where undefined bits came from, and the report that says so.

use wavetank_isa::{Reg, RegFile};

use crate::Kind;
use crate::check::Findings;
use crate::finding::Stop;
use crate::machine::{Sreg, Vreg};
use crate::observer::Step;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A VGPR or an AGPR, and its number.
    Vector(RegFile, u16),
    Scalar(Sreg),
    Lds,
    Scratch,
    /// What a widened scalar load found beyond its region.
    PastEnd,
}

/// An instruction, and the wave of the cluster that ran it.
#[derive(Clone, Copy)]
struct Reader {
    id: u32,
    group: u8,
    wave: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    source: Source,
    /// The first instruction that read the bits, once one has.
    reader: Option<Reader>,
}

/// What undefined bits must not decide.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Store,
    Address,
    Lanes,
    Branch,
}

impl Origin {
    pub fn new(source: Source) -> Self {
        Self { source, reader: None }
    }

    pub fn of_vector(register: Vreg, first_agpr: Option<Vreg>) -> Self {
        let agprs = first_agpr.filter(|&first| register >= first).map(|first| (RegFile::Agpr, first));
        let (file, first) = agprs.unwrap_or((RegFile::Vgpr, Vreg::V0));
        Self::new(Source::Vector(file, register.0.saturating_sub(first.0) as u16))
    }

    /// The origin of what this step makes from the bits.
    pub fn read_by(self, step: &Step<'_>) -> Self {
        let reader = Reader { id: step.id as u32, group: step.wave.group as u8, wave: step.wave.index as u8 };
        Self { reader: self.reader.or(Some(reader)), ..self }
    }

    /// One origin is one report for each kind of use, however many instructions it reaches.
    #[cold]
    pub fn report(self, used: Use, lanes: Option<u64>, step: &Step<'_>, findings: &mut Findings) {
        let first_read = self.reader.map_or(step.address, |reader| findings.address(reader.id as usize));
        findings.report(Kind::Uninit, [first_read, used as u64], |findings| {
            let decided = match used {
                Use::Store => "what is stored to global memory",
                Use::Address => "an address",
                Use::Lanes => "which lanes access memory",
                Use::Branch => "a branch",
            };
            let (what, help) = self.source.describe();
            let stop = Stop::new(Kind::Uninit, format!("{what} decides {decided}")).with_help(help);
            let mut finding = stop.at(step.place());
            finding.lanes = lanes;
            finding.related.extend(self.reader.filter(|_| first_read != step.address).map(
                |Reader { id, group, wave }| {
                    let group = step.cluster.groups[usize::from(group)].id;
                    ("it was first read here".to_owned(), findings.place(id as usize, group, wave.into()))
                },
            ));
            finding
        });
    }
}

impl Source {
    /// The subject of a report, and its help.
    fn describe(self) -> (String, String) {
        let register = |name: Option<Reg>, help: &str| {
            let name = name.map_or("a register".to_owned(), |name| name.to_string());
            (format!("a never-written value in {name}"), format!("write {name} first{help}"))
        };
        let memory = |what: &str, help: &str| (what.to_owned(), help.to_owned());
        match self {
            Self::Vector(file, index) => {
                register(Reg::new(file, index.into(), 1).ok(), ", in every lane and half that is used")
            }
            Self::Scalar(place) => register(Sreg::names().find(|&name| Sreg::of(name) == Some(place)), ""),
            Self::Lds => memory("a never-written value in LDS", "LDS starts with whatever an earlier workgroup left"),
            Self::Scratch => memory(
                "a never-written value in scratch",
                "a private variable is read before it is set, or a spill is missing",
            ),
            Self::PastEnd => memory(
                "a value from past the end of a buffer or of the arguments",
                "a scalar load may run past the end only if the extra dwords go unused",
            ),
        }
    }
}
