//! Where in a kernel something was found.

use serde::Serialize;
use wavetank_emu::launch::{Launch, SourceLine};
use wavetank_emu::lint::Linted;
use wavetank_emu::{Finding, Lanes, Place};

use crate::{Diagnostic, Excerpt, assembly};

/// The code that findings are about.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Run(&'a Launch<'a>),
    Lint(&'a Linted<'a>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Site {
    pub kernel: String,
    /// As `symbol+0xOFFSET` where it lies in one.
    pub address: String,
    instruction: Option<String>,
    /// This and the wave are absent where nothing ran.
    workgroup: Option<[u32; 3]>,
    wave: Option<u32>,
    lanes: Option<Vec<u32>>,
}

/// Another instruction that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Related {
    pub label: String,
    #[serde(flatten)]
    pub site: Site,
    pub source: Vec<Excerpt>,
}

impl Subject<'_> {
    pub fn describe(self, finding: &Finding) -> Diagnostic {
        let related = finding.related.iter().map(|(label, place)| Related {
            label: label.clone(),
            site: self.site(place, None),
            source: self.source(place).take(1).collect(),
        });
        let diagnostic = Diagnostic::finding(finding.kind, &finding.message)
            .through(self.source(&finding.place))
            .site(self.site(&finding.place, finding.lanes), related.collect());
        finding.help.iter().fold(diagnostic, Diagnostic::help)
    }

    pub fn name_address(self, place: &Place) -> String {
        match self {
            Self::Run(launch) => launch.name_address(place.address),
            Self::Lint(linted) => linted.name_address(place.address),
        }
    }

    /// The instruction's line, then the calls that led to it.
    pub fn source(self, place: &Place) -> impl ExactSizeIterator<Item = Excerpt> {
        let lines = match self {
            Self::Run(launch) => launch.source_at(place.address),
            Self::Lint(linted) => linted.source_at(place.address),
        };
        lines.into_iter().enumerate().map(|(depth, line)| match line {
            SourceLine::Assembly(location) => assembly::excerpt(&location),
            SourceLine::Dwarf { file, line, column } if depth == 0 => Excerpt::unquoted(file, line, column),
            SourceLine::Dwarf { file, line, column } => Excerpt::unquoted(file, line, column).label("inlined here"),
        })
    }

    fn site(self, place: &Place, lanes: Option<u64>) -> Site {
        let (kernel, ran) = match self {
            Self::Run(launch) => (&launch.kernel().name, true),
            Self::Lint(linted) => (&linted.name, false),
        };
        Site {
            kernel: kernel.clone(),
            address: self.name_address(place),
            instruction: place.instruction.clone(),
            workgroup: ran.then_some(place.group),
            wave: ran.then_some(place.wave),
            lanes: lanes.map(|mask| (0..64).filter(|lane| mask >> lane & 1 == 1).collect()),
        }
    }
}

impl Site {
    pub fn notes(&self) -> impl Iterator<Item = String> {
        [self.instruction()].into_iter().chain(self.wave().map(|wave| format!("in kernel `{}`, {wave}", self.kernel)))
    }

    fn instruction(&self) -> String {
        let text = self.instruction.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        format!("at {}{text}", self.address)
    }

    fn wave(&self) -> Option<String> {
        let ([x, y, z], wave) = self.workgroup.zip(self.wave)?;
        let lanes = self.lanes.as_ref().map(|lanes| format!(", {}", Lanes(lanes.iter().map(|lane| 1 << lane).sum())));
        Some(format!("workgroup {x},{y},{z}, wave {wave}{}", lanes.unwrap_or_default()))
    }
}

impl Related {
    /// It names the wave only if that is not the one at fault.
    pub fn note(&self, at_fault: &Site) -> String {
        let is_other = (self.site.workgroup, self.site.wave) != (at_fault.workgroup, at_fault.wave);
        let wave = self.site.wave().filter(|_| is_other).map(|wave| format!(" ({wave})")).unwrap_or_default();
        let line = self.source.first().map(|line| format!(" in {}", line.place())).unwrap_or_default();
        format!("{}{wave},{line} {}", self.label, self.site.instruction())
    }
}
