//! Snapshots in bounded memory. They lie close together near the present, and ever further apart away from it.

use std::time::Duration;

use super::pages::Version;
use super::weight::Scale;
use super::world::World;

const MAX_SNAPSHOTS: usize = 1024;
/// The first, and two near the present, whatever they weigh.
const MIN_SNAPSHOTS: usize = 3;

/// None of this changes what a run does.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long the run goes on between snapshots, and so about how long a step back takes.
    pub interval: Duration,
    /// How many instructions run between looks at the clock, and for an interrupt.
    pub stride: u64,
    /// For snapshots, beyond one copy of the first state and one of the newest.
    pub bytes: usize,
    /// Up to this much global memory, a snapshot finds what has changed by comparing. With more, stores are logged.
    pub compared_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { interval: Duration::from_millis(10), stride: 512, bytes: 256 << 20, compared_bytes: 4 << 20 }
    }
}

pub(super) struct Snapshot {
    pub world: World,
    pub memory: Version,
}

/// In order of time. The first is at time 0.
#[derive(Default)]
pub(super) struct History(Vec<Snapshot>);

impl History {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The last one at or before a time.
    pub fn at(&self, time: u64) -> &Snapshot {
        &self.0[self.0.partition_point(|snapshot| snapshot.world.time <= time) - 1]
    }

    /// Drops those from a time on. If that is 0, another must be added at once.
    pub fn forget_from(&mut self, time: u64) {
        self.0.retain(|snapshot| snapshot.world.time < time);
    }

    /// Adds one of the present, and drops others until the scale shows `most` bytes or less.
    pub fn add(&mut self, snapshot: Snapshot, scale: &Scale, most: usize) {
        let now = snapshot.world.time;
        self.0.insert(self.0.partition_point(|other| other.world.time < now), snapshot);
        while self.len() > MAX_SNAPSHOTS || (self.len() > MIN_SNAPSHOTS && scale.total() > most) {
            let time = |index: usize| self.0.get(index).map(|snapshot| snapshot.world.time);
            // The gap that it would leave, against its distance from the present.
            let loss = |&index: &usize| {
                let own = self.0[index].world.time;
                let gap = time(index + 1).unwrap_or(2 * own) - self.0[index - 1].world.time;
                gap as f64 / own.abs_diff(now) as f64
            };
            let least = (1..self.len()).min_by(|a, b| loss(a).total_cmp(&loss(b)));
            self.0.remove(least.expect("there are several"));
        }
    }
}
