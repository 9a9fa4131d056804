//! A work queue: each key is worked on by one pass at a time, and wake-ups in between merge.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Key, metrics, retry};

/// kube's client has no read timeout, so a silent server would hold a worker for ever.
const PASS_DEADLINE: Duration = Duration::from_mins(2);

/// When to look at an object again, beside when something changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Rest,
    After(Duration),
}

impl Next {
    pub const NOW: Self = Self::After(Duration::ZERO);

    pub fn at(time: jiff::Timestamp) -> Self {
        Self::After(time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    }

    #[must_use]
    pub fn sooner(self, other: Self) -> Self {
        match (self, other) {
            (Self::After(a), Self::After(b)) => Self::After(a.min(b)),
            (Self::Rest, next) | (next, Self::Rest) => next,
        }
    }
}

#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    name: &'static str,
    deadline: Duration,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    due: HashMap<Key, Instant>,
    order: BTreeSet<(Instant, Key)>,
    running: HashSet<Key>,
    failures: HashMap<Key, u32>,
}

impl Queue {
    pub fn new(name: &'static str) -> Self {
        Self::with_deadline(name, PASS_DEADLINE)
    }

    pub fn with_deadline(name: &'static str, deadline: Duration) -> Self {
        Self(Arc::new(Shared { name, deadline, state: Mutex::default(), changed: Notify::new() }))
    }

    pub fn wake(&self, key: Key) {
        self.wake_within(key, Duration::ZERO);
    }

    /// Asks for a pass no later than this. Changes that come meanwhile share it.
    pub fn wake_within(&self, key: Key, delay: Duration) {
        let at = Instant::now() + delay;
        let mut state = self.0.state.lock();
        if state.due.get(&key).is_some_and(|due| *due <= at) {
            return;
        }
        if let Some(later) = state.due.insert(key.clone(), at) {
            state.order.remove(&(later, key.clone()));
        }
        state.order.insert((at, key));
        self.0.changed.notify_one();
    }

    /// The next key that is due, or else when one will be.
    fn take(&self) -> Result<Key, Option<Instant>> {
        let state = &mut *self.0.state.lock();
        let first = state.order.iter().find(|(_, key)| !state.running.contains(key)).cloned().ok_or(None)?;
        if first.0 > Instant::now() {
            return Err(Some(first.0));
        }
        state.order.remove(&first);
        state.due.remove(&first.1);
        state.running.insert(first.1.clone());
        Ok(first.1)
    }

    /// S6: a pass that failed comes again after a back-off, with no further event needed.
    fn finish(&self, key: Key, result: &kube::Result<Next>) {
        let mut state = self.0.state.lock();
        state.running.remove(&key);
        let failures = state.failures.remove(&key).unwrap_or(0).saturating_add(1);
        let next = *result.as_ref().unwrap_or(&Next::After(retry::RECONCILE.delay(failures, fastrand::u64(..))));
        if result.is_err() {
            state.failures.insert(key.clone(), failures);
        }
        drop(state);
        if let Next::After(delay) = next {
            self.wake_within(key, delay);
        }
    }

    /// Works until `stop`, and then lets the passes under way end.
    pub async fn run<C, F>(self, context: Arc<C>, workers: usize, stop: CancellationToken, pass: fn(Arc<C>, Key) -> F)
    where
        C: Send + Sync,
        F: Future<Output = kube::Result<Next>> + Send + 'static,
    {
        let mut passes = JoinSet::new();
        while !stop.is_cancelled() {
            match if passes.len() < workers { self.take() } else { Err(None) } {
                Ok(key) => drop(passes.spawn(self.clone().watch_over(key.clone(), pass(context.clone(), key).boxed()))),
                Err(due) => tokio::select! {
                    () = self.0.changed.notified() => {}
                    () = stop.cancelled() => {}
                    Some(_) = passes.join_next() => {}
                    () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                },
            }
        }
        passes.join_all().await;
    }

    async fn watch_over(self, key: Key, pass: BoxFuture<'static, kube::Result<Next>>) {
        let (controller, empty) = (self.0.name, tracing::field::Empty);
        let span = tracing::info_span!("reconcile", controller, object = %key, gitrepo = empty, commit = empty);
        let guarded = tokio::time::timeout(self.0.deadline, AssertUnwindSafe(pass).catch_unwind());
        let result = match guarded.instrument(span.clone()).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(super::error("the pass panicked")),
            Err(_) => Err(super::error("the pass took too long")),
        };
        metrics::reconciled(controller, &result);
        match &result {
            // A conflict, AlreadyExists included, only says that the cache was behind.
            Err(error) if super::http_status(error) == 409 => {
                tracing::debug!(parent: &span, error = super::describe(error), "conflict");
            }
            Err(error) => tracing::warn!(parent: &span, error = super::describe(error), "reconcile failed"),
            Ok(_) => {}
        }
        self.finish(key, &result);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn wake_ups_merge_and_a_failed_pass_comes_again() {
        let (queue, passes) = (Queue::new("test"), Arc::new(Mutex::new(0)));
        (0..5).for_each(|_| queue.wake(Key::new("a", "b")));
        let run = queue.run(passes.clone(), 4, CancellationToken::new(), |passes, _| async move {
            *passes.lock() += 1;
            if *passes.lock() < 3 { Err(crate::runtime::error("no")) } else { Ok(Next::Rest) }
        });
        assert!(tokio::time::timeout(Duration::from_hours(1), run).await.is_err());
        assert_eq!(*passes.lock(), 3);
    }
}
