//! Why a command did nothing.

use std::fmt;

/// One or more sentences for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error(message.into()))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// ` Did you mean "NAME"?`, if one of the names is close.
pub(crate) fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST: usize = 256;
    let distances =
        names.into_iter().filter(|_| typed.len() < LONGEST).map(|name| (strsim::osa_distance(typed, name), name));
    let closest = distances.filter(|&(distance, _)| distance <= typed.len() / 3).min();
    closest.map(|(_, name)| format!(" Did you mean \"{name}\"?")).unwrap_or_default()
}
