//! Durations as Go writes them, such as `1m30s`.

use std::time::Duration;

/// Reads a Go duration. The schema has checked its form; zero counts as unset.
pub fn duration(text: Option<&str>) -> Option<Duration> {
    let parsed: kube::core::Duration = text?.parse().ok()?;
    let duration = Duration::from(parsed);
    if duration.is_zero() { None } else { Some(duration) }
}
