//! Reading and making the errors of the API's client.

use crate::api::text::root_cause;

/// The HTTP status of an API error, or 0.
pub fn http_status(error: &kube::Error) -> u16 {
    if let kube::Error::Api(status) = error { status.code } else { 0 }
}

/// Whether the server answered Conflict or AlreadyExists.
pub(super) fn is_conflict(error: &kube::Error) -> bool {
    http_status(error) == 409
}

/// Turns NotFound into `None`.
pub fn ignore_not_found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(error) if http_status(&error) == 404 => Ok(None),
        other => other.map(Some),
    }
}

/// An error of ours, where the API's errors are expected.
pub fn error(message: impl Into<String>) -> kube::Error {
    kube::Error::Service(message.into().into())
}

/// The API's own message, or else the cause at the root.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => root_cause(other),
    }
}
