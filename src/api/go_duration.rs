//! Durations as Go writes them, such as `1m30s`.

/// Reads a Go duration. The schema has checked its form; zero counts as unset.
pub fn duration(text: Option<&str>) -> Option<std::time::Duration> {
    let parsed: kube::core::Duration = text?.parse().ok()?;
    Some(parsed.into()).filter(|duration: &std::time::Duration| !duration.is_zero())
}
