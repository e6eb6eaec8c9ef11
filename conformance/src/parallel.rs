//! Spreads work over threads.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

/// One for each core, unless a number is given.
pub(crate) fn thread_count(threads: Option<NonZeroUsize>) -> NonZeroUsize {
    threads.or_else(|| thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
}

/// Gives `take` each result in the order of the items, as soon as it can, and starts no more work once that fails.
pub(crate) fn in_order<T: Send, R: Send, E>(
    items: impl ExactSizeIterator<Item = T> + Send,
    threads: Option<NonZeroUsize>,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let threads = thread_count(threads).get().min(items.len());
    if threads == 1 {
        return items.map(work).try_for_each(take);
    }
    let queue = Mutex::new(items.enumerate());
    let (next_item, work) = (|| queue.lock().unwrap_or_else(PoisonError::into_inner).next(), &work);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads) {
            scope.spawn(move || {
                std::iter::from_fn(next_item).all(|(index, item)| sender.send((index, work(item))).is_ok())
            });
        }
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            early.insert(index, result);
            while let Some(result) = early.remove(&next) {
                take(result)?;
                next += 1;
            }
        }
        Ok(())
    })
}

/// The results, in the order of the items.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: Option<NonZeroUsize>,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let Ok(()) = in_order(items.iter(), threads, work, |result| {
        results.push(result);
        Ok::<_, Infallible>(())
    });
    results
}
