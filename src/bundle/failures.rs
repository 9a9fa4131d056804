//! Reports several failures at once, so that one more push can mend them all.

use crate::api::Failure;

/// Several failures as one, which is worth retrying if any of them is.
pub fn all_of(failures: &[Failure]) -> Option<Failure> {
    let lines: Vec<_> = failures.iter().map(|failure| failure.message.as_str()).collect();
    let retry = failures.iter().any(|failure| failure.retry);
    Some(Failure { retry, ..Failure::permanent(failures.first()?.reason.clone(), lines.join("\n")) })
}
