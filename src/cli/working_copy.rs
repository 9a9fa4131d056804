//! The first step of `towline render` and `towline diff`.

use anyhow::bail;

use super::output::print_warning;
use crate::bundle::ReadCommit;
use crate::view::WorkingCopy;

/// Reads a working copy, prints its warnings, and fails with all of its errors.
pub async fn read_and_report(working_copy: WorkingCopy) -> anyhow::Result<ReadCommit> {
    let commit = working_copy.read().await?;
    for warning in &commit.warnings {
        print_warning(warning);
    }
    let bundle_errors = commit.bundles.iter().filter_map(|bundle| bundle.error.as_ref());
    let errors: Vec<_> = commit.error.iter().chain(bundle_errors).map(ToString::to_string).collect();
    if !errors.is_empty() {
        bail!(errors.join("\n"));
    }
    Ok(commit)
}
