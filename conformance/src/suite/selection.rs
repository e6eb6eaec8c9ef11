//! Which tests of a suite to run.

use std::collections::HashMap;
use std::convert::Infallible;
use std::str::FromStr;

use wavetank_report::Record;

/// One of several equal parts of a list, written `I/N` with I from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The one part of one.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// I and N.
    pub fn numbers(self) -> (usize, usize) {
        (self.index, self.count)
    }

    pub fn select<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().skip(self.index - 1).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok();
        let shard = text.split_once('/').and_then(|(i, n)| Some(Self { index: number(i)?, count: number(n)? }));
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write I/N, with I from 1 to N")
    }
}

/// Text in which `*` stands for any characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let Some((first, rest)) = self.0.split_once('*') else { return self.0 == name };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        name.strip_prefix(first).and_then(|name| name.strip_suffix(last)).is_some_and(|name| has_in_order(name, middle))
    }

    /// Whether it matches some part of the name, in either letter case.
    pub fn is_in(&self, name: &str) -> bool {
        has_in_order(&name.to_lowercase(), &self.0.to_lowercase())
    }
}

fn has_in_order(name: &str, parts: &str) -> bool {
    parts.split('*').try_fold(name, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

impl FromStr for Pattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.trim().to_owned()))
    }
}

#[derive(Clone, Debug)]
pub struct Selection {
    filters: Vec<Pattern>,
    skips: Vec<Pattern>,
    shard: Shard,
    /// Of each name that the filters let through, in whichever shard.
    positions: HashMap<String, usize>,
}

impl Selection {
    /// A name must have one of `filters` in it, if there are any, and none of `skips`.
    pub fn new(filters: &[Pattern], skips: &[Pattern], shard: Shard) -> Self {
        Self { filters: filters.to_vec(), skips: skips.to_vec(), shard, positions: HashMap::new() }
    }

    /// The tests to run here. Those of one name, as on several targets, stay together.
    pub fn choose<T>(&mut self, tests: impl IntoIterator<Item = T>, name: impl Fn(&T) -> String) -> Vec<T> {
        let is_here = |test: &T| {
            let name = name(test);
            let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.is_in(&name));
            let next = self.positions.len();
            (self.filters.is_empty() || is_in(&self.filters))
                && !is_in(&self.skips)
                && *self.positions.entry(name).or_insert(next) % self.shard.count + 1 == self.shard.index
        };
        tests.into_iter().filter(is_here).collect()
    }

    /// Where a result belongs among those of all shards. A suite may have chosen by name or by target.
    pub fn position(&self, record: &Record) -> usize {
        let mut keys = [Some(&record.name), record.target.as_ref()].into_iter().flatten();
        keys.find_map(|key| self.positions.get(key)).copied().unwrap_or(self.positions.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_anything() {
        let matches = |pattern: &str, name| Pattern(pattern.to_owned()).matches(name);
        assert!(matches("a*c*e", "abcde") && matches("*", "") && matches("a*", "a") && matches("ab", "ab"));
        assert!(!matches("a*a", "a") && !matches("a*c*e", "abde") && !matches("b", "ab") && !matches("*d*c*", "cd"));
    }
}
