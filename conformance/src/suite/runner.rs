//! Runs jobs side by side, and hands on their results in order.

use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Record, Verdict};

use crate::parallel;

/// One test, or several that are cheaper together, as in one run of llc.
pub struct Job {
    /// The results if it runs out of time.
    tests: Vec<(String, Option<Target>)>,
    run: Box<dyn FnOnce() -> Vec<Record> + Send>,
}

impl Job {
    /// `tests` are the names and targets of the records that `run` gives.
    pub fn new(tests: Vec<(String, Option<Target>)>, run: impl FnOnce() -> Vec<Record> + Send + 'static) -> Self {
        Self { tests, run: Box::new(run) }
    }

    pub fn single(name: String, target: Option<Target>, run: impl FnOnce() -> Record + Send + 'static) -> Self {
        Self::new(vec![(name, target)], || vec![run()])
    }

    /// A thread cannot be stopped, so one that is late is left to end with its step limit or with the process.
    fn run_within(self, limit: Option<Duration>) -> Vec<Record> {
        let Some(limit) = limit else { return (self.run)() };
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send((self.run)()));
        receiver.recv_timeout(limit).unwrap_or_else(|_| {
            let late = |(name, target): (String, Option<Target>)| {
                let mut record = Record::new(name, Verdict::Failed);
                (record.target, record.time) = (target.map(|target| target.to_string()), limit);
                let message = format!("{} does not end within its limit of {} s", record.title(), limit.as_secs_f64());
                record.diagnostics.push(Diagnostic::finding("limit", message));
                record
            };
            self.tests.into_iter().map(late).collect()
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Runner {
    /// One for each core if none.
    pub threads: Option<NonZeroUsize>,
    /// For each job.
    pub time_limit: Option<Duration>,
}

impl Runner {
    pub fn thread_count(&self) -> NonZeroUsize {
        parallel::thread_count(self.threads)
    }

    /// Gives `progress` each record in the order of the jobs, and starts no more once that fails.
    pub fn run<E>(&self, jobs: Vec<Job>, mut progress: impl FnMut(Record) -> Result<(), E>) -> Result<(), E> {
        let run = |job: Job| job.run_within(self.time_limit);
        parallel::in_order(jobs.into_iter(), self.threads, run, |records| {
            records.into_iter().try_for_each(&mut progress)
        })
    }
}
