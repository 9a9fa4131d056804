//! How long to wait before trying again. This is the only user of the `backoff` crate.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff as _;

pub const CONFLICT: Backoff = Backoff { first: Duration::from_millis(5), cap: Duration::from_millis(500) };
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
        let full = (0..failures.clamp(1, 32)).filter_map(|_| series.next_backoff()).last().unwrap_or(self.cap);
        full.min(self.cap).mul_f64(1.0 - fastrand::Rng::with_seed(seed).f64() / 4.0)
    }
}

/// The pauses between attempts at a write that keeps meeting conflicts.
pub fn after_conflicts() -> impl Iterator<Item = Duration> {
    (1..=8).map(|failures| CONFLICT.delay(failures, fastrand::u64(..)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
