//! Generates kernels, judges what an llc makes of them, and keeps a short list of distinct, reduced failures.
//! `docs/campaign.md` says how to use it, and how failures are grouped.

mod batch;
mod cause;
mod diagnose;
mod folder;
mod ledger;
mod plan;
mod reduce;
mod report;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub use wavetank_ir::generate::{Feature, MAX_STEPS};
use wavetank_report::Diagnostic;

use self::batch::Judge;
#[doc(hidden)]
pub use self::diagnose::compiles_rightly;
use self::folder::Folder;
pub use self::folder::{is_campaign, merge};
pub use self::ledger::{Cause, Class, Finding, Summary};
pub use self::plan::Plan;
use self::plan::{BATCH, batch_of};
pub use self::reduce::{Reduced, reduce_failure, reduce_while};
use crate::{Shard, parallel};

/// How often `progress` is called, and how often the counts in the reports are brought up to date.
const TICK: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_secs(15);

/// How much of a plan to do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extent {
    /// Only the indices below this. The results then follow from the plan alone.
    pub count: Option<u64>,
    /// No batch is started after this.
    pub time: Option<Duration>,
    pub shard: Shard,
    /// One for each core if none.
    pub threads: Option<NonZeroUsize>,
}

impl Default for Extent {
    fn default() -> Self {
        Self { count: None, time: None, shard: Shard::WHOLE, threads: None }
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// With what earlier runs in the folder found.
    pub summary: &'a Summary,
    /// Those of this run.
    pub judged: u64,
    pub elapsed: Duration,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a campaign in a folder, or goes on with the one that is there. It may be killed at any time.
/// `progress` is called at the start, twice a second, and at the end. A finding that it is told of is on the disk.
pub fn run(
    plan: &Plan,
    extent: Extent,
    out: &Path,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<Summary, Diagnostic> {
    let start = Instant::now();
    let folder = Mutex::new(Folder::open(out, &plan.manifest()?)?);
    let judged_before = lock(&folder).ledger.summary().judged;
    let mut tell = |summary: &Summary| {
        progress(Progress { summary, judged: summary.judged - judged_before, elapsed: start.elapsed() })
    };
    tell(&lock(&folder).ledger.summary());

    let deadline = extent.time.and_then(|time| start.checked_add(time));
    let judge = Judge::new(plan, &folder, extent.count.is_none(), deadline);
    let (shard, shards) = extent.shard.numbers();
    let end = extent.count.unwrap_or(u64::MAX);
    let firsts = (shard as u64 - 1..end.div_ceil(BATCH)).step_by(shards).map(|number| number * BATCH);
    let rest = |first: u64| lock(&folder).ledger.next_in_batch(first)..batch_of(first).end.min(end);
    let queue = Mutex::new(firsts.map(rest).filter(|indices| !indices.is_empty()));
    let take = || -> Option<Range<u64>> {
        deadline.is_none_or(|deadline| Instant::now() < deadline).then(|| lock(&queue).next())?
    };
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, parallel::thread_count(extent.threads).get()) {
            let judge = &judge;
            scope.spawn(move || std::iter::from_fn(take).all(|indices| sender.send(judge.batch(indices)).is_ok()));
        }
        let (mut told, mut refreshed) = (Instant::now(), Instant::now());
        loop {
            match receiver.recv_timeout(TICK) {
                Ok(entry) => {
                    let folder = &mut *lock(&folder);
                    folder.record(entry?)?.iter().try_for_each(|cause| folder.write_finding(cause))?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if refreshed.elapsed() > REFRESH {
                lock(&folder).write_all()?;
                refreshed = Instant::now();
            }
            if told.elapsed() >= TICK {
                let summary = lock(&folder).ledger.summary();
                tell(&summary);
                told = Instant::now();
            }
        }
    })
    .map_err(|error: Diagnostic| error.help("nothing is lost: the same command goes on from here"))?;
    let summary = lock(&folder).write_all()?;
    tell(&summary);
    Ok(summary)
}
