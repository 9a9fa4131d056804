//! Trying again, and how long to wait before that. This is the only user of the `backoff` crate.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff as _;
use futures::TryFutureExt;

use super::errors::is_conflict;

const CONFLICT_ATTEMPTS: u32 = 9;
const CONFLICT: Backoff = Backoff { first: Duration::from_millis(5), cap: Duration::from_millis(500) };
pub const RECONCILE: Backoff = Backoff { first: Duration::from_millis(100), cap: Duration::from_secs(30) };
pub const WATCH: Backoff = Backoff { first: Duration::from_millis(250), cap: Duration::from_secs(8) };

/// Delays that double from `first` up to `cap`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub cap: Duration,
}

impl Backoff {
    /// The wait after this many failures in a row, less up to a quarter.
    /// The seed decides how much less, so a restarted process can arrive at the same time.
    pub fn delay(self, failures: u32, seed: u64) -> Duration {
        let mut series = ExponentialBackoffBuilder::new()
            .with_initial_interval(self.first.min(self.cap))
            .with_max_interval(self.cap)
            .with_multiplier(2.0)
            .with_randomization_factor(0.0)
            .with_max_elapsed_time(None)
            .build();
        let mut full_delay = self.cap;
        for _ in 0..failures.clamp(1, 32) {
            full_delay = series.next_backoff().unwrap_or(self.cap);
        }
        let jitter = fastrand::Rng::with_seed(seed).f64() / 4.0;
        full_delay.min(self.cap).mul_f64(1.0 - jitter)
    }

    /// The same wait, for callers that need not arrive at it again.
    pub(super) fn random_delay(self, failures: u32) -> Duration {
        self.delay(failures, fastrand::u64(..))
    }
}

/// Which attempt this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    First,
    Again,
}

/// Our delays and a count of attempts, in the form that the `backoff` crate asks for.
struct Schedule {
    backoff: Backoff,
    most_attempts: u32,
    failures: u32,
}

impl backoff::backoff::Backoff for Schedule {
    fn next_backoff(&mut self) -> Option<Duration> {
        self.failures = self.failures.saturating_add(1);
        if self.failures >= self.most_attempts {
            return None;
        }
        Some(self.backoff.random_delay(self.failures))
    }
}

impl Backoff {
    /// Runs `operation` until it works, fails in a way that is not transient, or has had `most_attempts`.
    pub async fn retry<T, E, F: Future<Output = Result<T, E>>>(
        self,
        most_attempts: u32,
        is_transient: fn(&E) -> bool,
        mut operation: impl FnMut(Attempt) -> F,
    ) -> Result<T, E> {
        let classify = move |error| {
            if is_transient(&error) { backoff::Error::transient(error) } else { backoff::Error::permanent(error) }
        };
        let mut attempt = Attempt::First;
        let try_once = || {
            let outcome = operation(attempt).map_err(classify);
            attempt = Attempt::Again;
            outcome
        };
        backoff::future::retry(Schedule { backoff: self, most_attempts, failures: 0 }, try_once).await
    }
}

/// Repeats a write that meets a newer object. After the first attempt, `write` must read the object again.
pub async fn on_conflict<T, F: Future<Output = kube::Result<T>>>(write: impl FnMut(Attempt) -> F) -> kube::Result<T> {
    CONFLICT.retry(CONFLICT_ATTEMPTS, is_conflict, write).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_transient_error_is_retried_and_only_so_often() {
        for (is_transient, expected) in
            [(true, &[Attempt::First, Attempt::Again, Attempt::Again][..]), (false, &[Attempt::First])]
        {
            let mut attempts = Vec::new();
            let fail = |attempt| {
                attempts.push(attempt);
                std::future::ready(Err::<(), _>(is_transient))
            };
            assert_eq!(WATCH.retry(3, |is_transient| *is_transient, fail).await, Err(is_transient));
            assert_eq!(attempts, expected);
        }
    }

    #[test]
    fn delays_double_up_to_the_cap_with_repeatable_jitter() {
        let backoff = Backoff { first: Duration::from_secs(4), cap: Duration::from_mins(1) };
        for (failures, full) in [(1, 4.0), (2, 8.0), (4, 32.0), (5, 60.0), (u32::MAX, 60.0)] {
            let delay = backoff.delay(failures, 7).as_secs_f64();
            assert!((full * 0.75..=full).contains(&delay), "{failures}: {delay}");
        }
        assert_eq!(backoff.delay(3, 7), backoff.delay(3, 7));
        assert_ne!(backoff.delay(3, 7), backoff.delay(3, 8));
    }
}
