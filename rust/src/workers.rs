//! Threads and interruption.
//!
//! Threads live for one call only, so a forked child inherits no pool to hang on. Callers cut their
//! work into tasks by its size alone and combine the results in task order, so that no result
//! depends on the number of threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How many threads a call may use, and how it learns that it should stop.
pub struct Workers<'a> {
    n_threads: usize,
    should_stop: &'a (dyn Fn() -> bool + Sync),
    caller: ThreadId,
    last_poll: Mutex<Instant>,
    stopped: AtomicBool,
}

impl<'a> Workers<'a> {
    pub fn new(n_threads: usize) -> Self {
        Self::interruptible(n_threads, &|| false)
    }

    /// `should_stop` is only called on this thread, since Python handles signals on no other.
    pub fn interruptible(n_threads: usize, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self {
            n_threads: n_threads.max(1),
            should_stop,
            caller: thread::current().id(),
            last_poll: Mutex::new(Instant::now()),
            stopped: AtomicBool::new(false),
        }
    }

    pub fn n_threads(&self) -> usize {
        self.n_threads
    }

    /// Fails once the call has been interrupted. Cheap enough to call every few microseconds.
    pub fn check(&self) -> Result<()> {
        if thread::current().id() == self.caller {
            let mut last_poll = self.last_poll.lock().expect("only the caller locks this");
            if last_poll.elapsed() >= POLL_INTERVAL {
                self.stopped.fetch_or((self.should_stop)(), Relaxed);
                *last_poll = Instant::now();
            }
        }
        if self.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs `task` on every item and returns the results in the items' order.
    pub fn map<I, T>(&self, items: I, task: impl Fn(I::Item) -> Result<T> + Sync) -> Result<Vec<T>>
    where
        I: ExactSizeIterator + Send,
        T: Send,
    {
        self.map_with(items, || (), |(), item| task(item))
    }

    /// As [`Self::map`], with one `scratch()` per thread.
    pub fn map_with<I, S, T>(
        &self,
        items: I,
        scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, I::Item) -> Result<T> + Sync,
    ) -> Result<Vec<T>>
    where
        I: ExactSizeIterator + Send,
        T: Send,
    {
        let n_others = self.n_threads.min(items.len()).saturating_sub(1);
        let queue = Mutex::new(items.enumerate());
        let failed = AtomicBool::new(false);
        let n_busy = AtomicUsize::new(0);
        let work = || {
            let mut scratch = scratch();
            let mut done = Vec::new();
            while !failed.load(Relaxed) {
                let Some((index, item)) = queue.lock().expect("iterators do not panic").next()
                else {
                    break;
                };
                let result = self.check().and_then(|()| task(&mut scratch, item));
                failed.fetch_or(result.is_err(), Relaxed);
                done.push((index, result));
            }
            done
        };
        let caller = thread::current();
        let mut done = thread::scope(|scope| {
            let mut others = Vec::new();
            for _ in 0..n_others {
                let busy = Busy::new(&n_busy, &caller);
                let spawned = thread::Builder::new().spawn_scoped(scope, || {
                    let _busy = busy;
                    work()
                });
                // If the system has no thread to give, the rest of us do its share.
                others.extend(spawned.ok());
            }
            let mut done = work();
            while n_busy.load(Relaxed) > 0 && self.check().is_ok() {
                thread::park_timeout(POLL_INTERVAL);
            }
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        });
        done.sort_unstable_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

/// Counts a thread as busy while it lives, so that the caller can poll as it waits.
struct Busy<'a> {
    count: &'a AtomicUsize,
    caller: &'a thread::Thread,
}

impl<'a> Busy<'a> {
    fn new(count: &'a AtomicUsize, caller: &'a thread::Thread) -> Self {
        count.fetch_add(1, Relaxed);
        Self { count, caller }
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
        self.caller.unpark();
    }
}

/// Cuts `0..len` into at most `n_parts` ranges of nearly equal length.
pub fn split(
    len: usize,
    n_parts: usize,
) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Send {
    let n_parts = n_parts.max(1).min(len);
    (0..n_parts).map(move |part| part * len / n_parts..(part + 1) * len / n_parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_the_items() {
        let squares = Workers::new(4).map(0..100, |i| Ok(i * i)).unwrap();
        assert_eq!(squares, (0..100).map(|i| i * i).collect::<Vec<usize>>());
    }

    #[test]
    fn an_interrupt_stops_every_thread() {
        let workers = Workers::interruptible(3, &|| true);
        let endless = |_| -> Result<()> {
            loop {
                workers.check()?;
            }
        };
        assert!(matches!(workers.map(0..3, endless), Err(Error::Interrupted)));
    }

    #[test]
    fn split_covers_the_range_once() {
        for (len, n_parts) in [(0, 3), (2, 5), (10, 3), (7, 0)] {
            assert!(split(len, n_parts).flatten().eq(0..len));
        }
    }
}
