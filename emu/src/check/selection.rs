//! Which checks a run makes.

use std::str::FromStr;

use crate::Kind;

const KINDS: [Kind; 6] = [Kind::Registers, Kind::Waitcnt, Kind::Hazard, Kind::Bounds, Kind::Uninit, Kind::Race];

/// A set of checks. It parses from `all`, `none`, or kinds with commas between them, as in `race,uninit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks(u8);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no check; choose all, none, or some of {kinds}", kinds = KINDS.map(|kind| kind.to_string()).join(", "))]
pub struct UnknownCheck(String);

impl Checks {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << KINDS.len()) - 1);
    /// The most that the checks of one run report.
    pub const MAX_FINDINGS: usize = 1000;

    /// The kinds of finding that these checks give.
    pub fn kinds(self) -> impl Iterator<Item = Kind> {
        KINDS.into_iter().enumerate().filter_map(move |(bit, kind)| (self.0 >> bit & 1 != 0).then_some(kind))
    }
}

/// Kinds that every run reports are left out.
impl FromIterator<Kind> for Checks {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        let bits = kinds.into_iter().filter_map(|kind| KINDS.iter().position(|&other| other == kind));
        Self(bits.fold(0, |set, bit| set | 1 << bit))
    }
}

impl FromStr for Checks {
    type Err = UnknownCheck;

    fn from_str(text: &str) -> Result<Self, UnknownCheck> {
        text.split(',').map(str::trim).try_fold(Self::NONE, |checks, name| {
            let more = match (name.to_ascii_lowercase().as_str(), Kind::named(name)) {
                ("all", _) => Self::ALL,
                ("none", _) => Self::NONE,
                (_, Some(kind)) if KINDS.contains(&kind) => Self::from_iter([kind]),
                _ => return Err(UnknownCheck(name.to_owned())),
            };
            Ok(Self(checks.0 | more.0))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_type_it() {
        let checks: Checks = " Race, uninit ".parse().unwrap();
        assert_eq!(checks.kinds().collect::<Vec<_>>(), [Kind::Uninit, Kind::Race]);
        assert_eq!("race,ALL".parse(), Ok(Checks::ALL));
        assert_eq!("none".parse(), Ok(Checks::NONE));
    }

    #[test]
    fn what_is_no_check_is_refused() {
        for name in ["", "races", "trap"] {
            assert_eq!(name.parse::<Checks>(), Err(UnknownCheck(name.into())));
        }
    }
}
