//! What a run found, and why it stopped.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An access outside its buffer, its scratch, or the LDS of its workgroup.
    Bounds,
    /// A word that is not an instruction, or a jump to where there is no code.
    Illegal,
    Trap,
    /// A barrier that cannot complete.
    Deadlock,
    /// A wave that reached the step limit, or is certain to.
    Limit,
    /// A use or an overwrite of something that is still in flight.
    Waitcnt,
    /// Too few wait states between two instructions.
    Hazard,
    /// Conflicting accesses to LDS or global memory that nothing orders.
    Race,
    /// A value that was never written decides a global store, an address or a branch.
    Uninit,
    /// A register beyond those that the descriptor allocates.
    Registers,
    /// Something that wavetank does not model. It says nothing about the kernel, and is never a pass.
    Unsupported,
}

impl Kind {
    /// Those that are a fault of the kernel.
    pub const FAULTS: &[Self] = &[
        Self::Bounds,
        Self::Illegal,
        Self::Trap,
        Self::Deadlock,
        Self::Limit,
        Self::Waitcnt,
        Self::Hazard,
        Self::Race,
        Self::Uninit,
        Self::Registers,
    ];

    /// The fault with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::FAULTS.iter().copied().find(|kind| kind.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bounds => "bounds",
            Self::Illegal => "illegal",
            Self::Trap => "trap",
            Self::Deadlock => "deadlock",
            Self::Limit => "limit",
            Self::Waitcnt => "waitcnt",
            Self::Hazard => "hazard",
            Self::Race => "race",
            Self::Uninit => "uninit",
            Self::Registers => "registers",
            Self::Unsupported => "unsupported",
        })
    }
}

/// An instruction, and the wave that was at it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    pub address: u64,
    /// The instruction's text, with true register numbers, if there is one at the address.
    pub instruction: Option<String>,
    pub group: [u32; 3],
    /// The wave's number within its workgroup.
    pub wave: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub place: Place,
    /// A bit for each lane at fault, or none if it is the whole wave.
    pub lanes: Option<u64>,
    /// Other instructions that took part, each with how.
    pub related: Vec<(String, Place)>,
    pub help: Option<String>,
}

/// A finding that has no place yet. It is one word, so that results on the hot path stay small.
#[derive(Clone, Debug)]
pub(crate) struct Stop(Box<Reason>);

#[derive(Clone, Debug)]
struct Reason {
    kind: Kind,
    message: String,
    lanes: Option<u64>,
    help: Option<String>,
}

impl Stop {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self(Box::new(Reason { kind, message: message.into(), lanes: None, help: None }))
    }

    /// `what` is the subject of "is not modelled".
    #[cold]
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(Kind::Unsupported, format!("{what} is not modelled"))
    }

    #[cold]
    pub fn illegal(message: impl Into<String>) -> Self {
        Self::new(Kind::Illegal, message)
    }

    pub fn in_lanes(mut self, lanes: u64) -> Self {
        self.0.lanes = Some(lanes);
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn at(self, place: Place) -> Box<Finding> {
        let Reason { kind, message, lanes, help } = *self.0;
        Box::new(Finding { kind, message, place, lanes, related: Vec::new(), help })
    }
}
