//! What the threads of a run know of each other: which are stuck, and which have run out of work.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// `Work` is what one thread can hand to another.
pub(super) struct Crew<Work> {
    roster: Mutex<Roster<Work>>,
    changed: Condvar,
}

struct Roster<Work> {
    /// Threads that have work, with one for each of `shares`.
    working: usize,
    /// Threads that wait for a share, less one for each of `shares`.
    idle: usize,
    /// A thread counts as stuck only until any thread makes progress.
    stuck: usize,
    /// Counts the rounds, on all threads, in which something happened.
    epoch: u64,
    shares: Vec<Vec<Work>>,
}

impl<Work> Default for Crew<Work> {
    fn default() -> Self {
        let roster = Roster { working: 0, idle: 0, stuck: 0, epoch: 0, shares: Vec::new() };
        Self { roster: Mutex::new(roster), changed: Condvar::new() }
    }
}

impl<Work> Crew<Work> {
    pub fn join(&self) -> Member<'_, Work> {
        self.roster().working += 1;
        Member { crew: self, epoch: 0, stuck_in: None }
    }

    /// A thread that panics must still be able to leave, or the idle ones would wait for it.
    fn roster(&self) -> MutexGuard<'_, Roster<Work>> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One thread's place in a crew.
pub(super) struct Member<'a, Work> {
    crew: &'a Crew<Work>,
    /// As it was when this thread's round began.
    epoch: u64,
    stuck_in: Option<u64>,
}

impl<Work> Member<'_, Work> {
    /// Ends a round in which something happened, and gives the later half of `work` to an idle thread, if there is one.
    pub fn progressed(&mut self, work: &mut Vec<Work>) {
        let mut roster = self.crew.roster();
        (roster.epoch, roster.stuck) = (roster.epoch + 1, 0);
        self.epoch = roster.epoch;
        if roster.idle > 0 && work.len() > 1 {
            (roster.idle, roster.working) = (roster.idle - 1, roster.working + 1);
            roster.shares.push(work.split_off(work.len().div_ceil(2)));
            self.crew.changed.notify_one();
        }
    }

    /// Ends a round in which nothing happened. True if every thread is stuck, and `rescue` then finds no way on.
    pub fn stalled(&mut self, rescue: impl FnOnce() -> bool) -> bool {
        let mut roster = self.crew.roster();
        if roster.epoch == self.epoch && self.stuck_in.replace(self.epoch) != Some(self.epoch) {
            roster.stuck += 1;
        }
        if roster.stuck == roster.working {
            if !rescue() {
                return true;
            }
            (roster.epoch, roster.stuck) = (roster.epoch + 1, 0);
        }
        self.epoch = roster.epoch;
        false
    }

    /// Waits for a share of another thread's work. None when no thread has any left.
    pub fn await_share(&mut self) -> Option<Vec<Work>> {
        let mut roster = self.crew.roster();
        (roster.idle, roster.working) = (roster.idle + 1, roster.working - 1);
        let waited = self.crew.changed.wait_while(roster, |roster| roster.working > 0 && roster.shares.is_empty());
        let mut roster = waited.unwrap_or_else(PoisonError::into_inner);
        let share = roster.shares.pop();
        if share.is_none() {
            // It counts as working again until it is dropped, which wakes the others.
            (roster.idle, roster.working) = (roster.idle - 1, roster.working + 1);
        }
        share
    }
}

impl<Work> Drop for Member<'_, Work> {
    fn drop(&mut self) {
        let mut roster = self.crew.roster();
        roster.working -= 1;
        if roster.idle > 0 {
            self.crew.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn await_idle(crew: &Crew<u32>, count: usize) {
        while crew.roster().idle < count {
            thread::yield_now();
        }
    }

    #[test]
    fn an_idle_thread_gets_the_later_half() {
        let (crew, mut work) = (Crew::default(), vec![1, 2, 3, 4, 5]);
        let mut busy = crew.join();
        busy.progressed(&mut work);
        assert_eq!(work.len(), 5, "no thread is idle yet");
        thread::scope(|scope| {
            let idle = scope.spawn(|| crew.join().await_share());
            await_idle(&crew, 1);
            busy.progressed(&mut work);
            assert_eq!(idle.join().unwrap(), Some(vec![4, 5]));
        });
        assert_eq!(work, [1, 2, 3]);
        assert_eq!(busy.await_share(), None);
    }

    #[test]
    fn idle_threads_end_with_the_last_that_works() {
        let crew = Crew::default();
        let mut busy = crew.join();
        thread::scope(|scope| {
            let idle = [(); 3].map(|()| scope.spawn(|| crew.join().await_share()));
            await_idle(&crew, 3);
            busy.progressed(&mut vec![1]);
            drop(busy);
            assert_eq!(idle.map(|thread| thread.join().unwrap()), [None, None, None]);
        });
    }

    #[test]
    fn a_share_on_its_way_is_no_impasse() {
        let crew = Crew::default();
        let mut busy = crew.join();
        crew.roster().idle = 1;
        busy.progressed(&mut vec![1, 2]);
        assert!(!busy.stalled(|| false) && !busy.stalled(|| false));
    }

    #[test]
    fn an_impasse_needs_a_whole_round_of_each_thread_since_the_last_progress() {
        let crew = Crew::<u32>::default();
        let (mut first, mut second) = (crew.join(), crew.join());
        assert!(!first.stalled(|| false));
        second.progressed(&mut Vec::new());
        assert!(!second.stalled(|| false));
        assert!(!first.stalled(|| false), "this round began before the progress");
        assert!(first.stalled(|| false));
        assert!(!first.stalled(|| true));
    }
}
