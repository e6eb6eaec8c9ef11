//! Which of a wave's stores are complete, by the waits that it has made.

use std::collections::VecDeque;

use super::clock::Time;
use super::site::{Effect, Site};

/// Hardware stalls a wave rather than count more.
const MAX_IN_FLIGHT: usize = 63;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Before gfx10, loads are on the same counter.
    Load,
    Store,
    WriteBack,
}

#[derive(Clone, Default)]
pub(super) struct Progress {
    /// What the counter of stores counts, oldest first.
    in_flight: VecDeque<(Time, Kind)>,
    written_back: Time,
}

impl Progress {
    pub fn follow(&mut self, site: &Site, now: Time) {
        if site.is_counted {
            let kind = match site.effect {
                Effect::Cache { writes_back: true, .. } => Kind::WriteBack,
                Effect::Access { writes: true } => Kind::Store,
                _ => Kind::Load,
            };
            self.in_flight.push_back((now, kind));
        }
        let left = match site.effect {
            Effect::Wait(count) => count.into(),
            Effect::End => 0,
            _ => MAX_IN_FLIGHT,
        };
        while self.in_flight.len() > left {
            if let Some((time, Kind::WriteBack)) = self.in_flight.pop_front() {
                self.written_back = time;
            }
        }
    }

    /// The time of the oldest store that may be in flight, not counting this instruction's own.
    pub fn complete_before(&self, now: Time) -> Time {
        let mut stores = self.in_flight.iter().filter(|&&(time, kind)| kind == Kind::Store && time < now);
        stores.next().map_or(now + 1, |(time, _)| *time)
    }

    /// When the last write-back that is complete was issued.
    pub fn written_back(&self) -> Time {
        self.written_back
    }
}
