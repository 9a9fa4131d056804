//! Many requests at once.

use futures::StreamExt;

use crate::api::Failure;

const PARALLEL_REQUESTS: usize = 16;

/// Runs requests side by side, and returns their results in order.
pub async fn concurrently<T>(requests: Vec<impl Future<Output = T>>) -> Vec<T> {
    futures::stream::iter(requests).buffered(PARALLEL_REQUESTS).collect().await
}

/// Returns all the values, or else the first failure with a count of the others.
pub fn all_or_first<T>(results: Vec<Result<T, Failure>>) -> Result<Vec<T>, Failure> {
    let failures = results.iter().filter(|result| result.is_err()).count();
    match results.into_iter().collect() {
        Err(first) if failures > 1 => Err(Failure { message: format!("{first} (and {} more)", failures - 1), ..first }),
        all_or_only_failure => all_or_only_failure,
    }
}
