//! Why a call fails, and HIP's codes for that.

use std::io;

use wavetank_emu::MapError;
use wavetank_report::Diagnostic;

/// A `hipError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidConfiguration = 9,
    InvalidPitchValue = 12,
    InvalidSymbol = 13,
    InvalidMemcpyDirection = 21,
    InvalidDeviceFunction = 98,
    InvalidDevice = 101,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    UnsupportedLimit = 215,
    FileNotFound = 301,
    InvalidHandle = 400,
    NotFound = 500,
    IllegalAddress = 700,
    LaunchTimeOut = 702,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
}

impl Code {
    pub fn because(self, reason: impl ToString) -> Failure {
        Failure::Explained(self, reason.to_string())
    }
}

/// The name and the description that AMD's runtime gives a code.
pub(crate) fn describe(code: u32) -> Option<(&'static str, &'static str)> {
    let start = format!("{code} ");
    include_str!("errors.txt").lines().find_map(|line| line.strip_prefix(&start))?.split_once(' ')
}

pub(crate) enum Failure {
    /// A GPU would give the same error.
    Plain(Code),
    /// So would it here, but the code alone does not tell what is wrong.
    Explained(Code, String),
    /// The program's own code cannot be used, so nothing can be judged.
    BadProgram(Code, Diagnostic),
    /// Not a call of the group that was asked, or of any.
    NotProvided,
    /// A use of a call, as in "for an array".
    NotProvidedFor(String),
    /// The process has gone.
    Disconnected,
}

pub(crate) type Answer<T = ()> = Result<T, Failure>;

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::Plain(code)
    }
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Disconnected
    }
}

impl From<MapError> for Failure {
    fn from(error: MapError) -> Self {
        match error {
            MapError::OutOfMemory { .. } => Code::OutOfMemory.because(error),
            _ => Code::InvalidValue.because(error),
        }
    }
}

pub(crate) fn require(holds: bool, otherwise: Code) -> Answer {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
