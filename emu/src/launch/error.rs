//! Why a launch cannot start.

use std::fmt;

use wavetank_isa::object::ObjectError;

use crate::MapError;

/// The launch does not fit its kernel, the hardware or this host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct LaunchError {
    pub message: String,
    /// Facts that show what would fit, such as the kernels that there are.
    pub notes: Vec<String>,
}

impl LaunchError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), notes: Vec::new() }
    }

    pub(crate) fn note(mut self, note: impl fmt::Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    /// Adds a note for each of the first few items.
    pub(super) fn list(mut self, items: impl IntoIterator<Item = String>) -> Self {
        const SHOWN: usize = 64;
        let mut items = items.into_iter();
        self.notes.extend(items.by_ref().take(SHOWN));
        match items.count() {
            0 => self,
            rest => self.note(format!("and {rest} more")),
        }
    }
}

impl From<ObjectError> for LaunchError {
    fn from(error: ObjectError) -> Self {
        Self::new(error)
    }
}

impl From<MapError> for LaunchError {
    fn from(error: MapError) -> Self {
        Self::new(error)
    }
}

pub(super) fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), LaunchError> {
    if holds { Ok(()) } else { Err(LaunchError::new(otherwise())) }
}
