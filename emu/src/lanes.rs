//! Names a set of lanes.

use std::fmt;

use crate::machine::lanes_of;

/// A bit for each lane. `Display` gives the likes of `lane 3` and `lanes 0-15, 20`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(pub u64);

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (firsts, lasts) = (lanes_of(self.0 & !(self.0 << 1)), lanes_of(self.0 & !(self.0 >> 1)));
        let spell = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        let runs: Vec<_> = firsts.zip(lasts).map(spell).collect();
        match self.0.count_ones() {
            0 => f.write_str("no lane"),
            1 => write!(f, "lane {}", runs[0]),
            _ => write!(f, "lanes {}", runs.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_lanes_are_joined() {
        for (mask, text) in [(0, "no lane"), (8, "lane 3"), (0x10_ffff, "lanes 0-15, 20"), (u64::MAX, "lanes 0-63")] {
            assert_eq!(Lanes(mask).to_string(), text);
        }
    }
}
