//! What a wave, a barrier or a flag knows to have happened.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

/// Counts the instructions that concern the checker, over all waves, from 1.
pub(super) type Time = u64;

/// A clock that would know of more waves keeps the latest, and takes all that is older than the rest as known.
const MAX_WAVES: usize = 64;
/// The latest flags that are sure to be kept. A forgotten one tells of everything before it.
const KEPT_FLAGS: usize = 2048;

/// The times before which a wave's accesses had got so far.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Times {
    pub issued: Time,
    pub complete: Time,
    /// Out of the caches that other workgroups may not share.
    pub written_back: Time,
}

impl Times {
    fn all(time: Time) -> Self {
        Self { issued: time, complete: time, written_back: time }
    }

    fn max(self, other: Self) -> Self {
        let (issued, complete) = (self.issued.max(other.issued), self.complete.max(other.complete));
        Self { issued, complete, written_back: self.written_back.max(other.written_back) }
    }
}

/// Times for some of the waves of a dispatch. Copies share their entries.
#[derive(Clone, Default)]
pub(super) struct Clock {
    /// Holds for every wave.
    floor: Time,
    /// In order of wave.
    entries: Option<Rc<[(u32, Times)]>>,
}

impl Clock {
    /// The entries come in order of wave.
    pub fn of(entries: impl Iterator<Item = (u32, Times)>) -> Self {
        Self { floor: 0, entries: Some(entries.collect()) }
    }

    pub fn everything_before(floor: Time) -> Self {
        Self { floor, entries: None }
    }

    pub fn is_empty(&self) -> bool {
        self.floor == 0 && self.entries.is_none()
    }

    fn entries(&self) -> &[(u32, Times)] {
        self.entries.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn times(&self, wave: u32) -> Times {
        let found = self.entries().binary_search_by_key(&wave, |entry| entry.0);
        found.map_or(Times::default(), |index| self.entries()[index].1).max(Times::all(self.floor))
    }

    #[inline]
    pub fn joined(&self, other: &Self) -> Self {
        let floor = self.floor.max(other.floor);
        match (&self.entries, &other.entries) {
            (Some(ours), Some(theirs)) if !Rc::ptr_eq(ours, theirs) => Self::merged(floor, ours, theirs),
            (ours, theirs) => Self { floor, entries: ours.as_ref().or(theirs.as_ref()).cloned() },
        }
    }

    fn merged(mut floor: Time, ours: &[(u32, Times)], theirs: &[(u32, Times)]) -> Self {
        let mut entries = [ours, theirs].concat();
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            kept.1 = if is_same { kept.1.max(next.1) } else { kept.1 };
            is_same
        });
        if entries.len() > MAX_WAVES {
            let mut issued: Vec<_> = entries.iter().map(|entry| entry.1.issued).collect();
            floor = floor.max(*issued.select_nth_unstable(entries.len() - MAX_WAVES - 1).1);
        }
        entries.retain(|entry| entry.1.issued > floor);
        Self { floor, entries: Some(entries.into()) }
    }
}

#[derive(Default)]
pub(super) struct Knowledge {
    /// For each wave of the cluster, the time before which its accesses are ordered, with no cache in between.
    pub near: Vec<Time>,
    /// What flags have told of other workgroups.
    pub far: Clock,
}

impl Knowledge {
    pub fn new(waves: usize) -> Self {
        Self { near: vec![0; waves], far: Clock::default() }
    }

    pub fn clear(&mut self) {
        self.near.clear();
        self.far = Clock::default();
    }

    pub fn join(&mut self, other: &Self) {
        self.near.resize(self.near.len().max(other.near.len()), 0);
        self.near.iter_mut().zip(&other.near).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        self.far = self.far.joined(&other.far);
    }

    /// Learns what a flag tells. `members` are the waves of the workgroup, and `first` is the first of the cluster.
    #[inline]
    pub fn acquire(&mut self, told: &Clock, members: Range<u32>, first: u32) {
        for (wave, times) in told.entries().iter().filter(|entry| members.contains(&entry.0)) {
            let known = &mut self.near[(wave - first) as usize];
            *known = times.issued.max(*known);
        }
        let is_all_near = told.entries().iter().all(|entry| members.contains(&entry.0));
        let far = if is_all_near { &Clock::everything_before(told.floor) } else { told };
        self.far = self.far.joined(far);
    }
}

/// What the dwords that may be flags tell those who read them, by address.
#[derive(Default)]
pub(super) struct Flags {
    recent: HashMap<u64, Clock>,
    older: HashMap<u64, Clock>,
}

impl Flags {
    pub fn get(&self, address: u64) -> Option<Clock> {
        self.recent.get(&address).or_else(|| self.older.get(&address)).cloned()
    }

    pub fn set(&mut self, address: u64, clock: Clock) {
        if self.recent.len() >= KEPT_FLAGS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(address, clock);
    }
}
