//! Turns the API server's errors into failures.

use super::address::ObjectAddress;
use crate::api::{Failure, Reason};
use crate::runtime::{describe, http_status};

/// The server's own message is kept. A Forbidden one already says which account lacked which right.
pub fn failure(error: &kube::Error) -> Failure {
    let message = describe(error);
    match http_status(error) {
        401 | 403 => Failure::transient(Reason::Forbidden, message),
        400 if message.contains("admission webhook") => Failure::permanent(Reason::AdmissionDenied, message),
        400 | 413 | 415 | 422 => Failure::permanent(Reason::Invalid, message),
        500 if message.contains("failed to create typed patch object") => Failure::permanent(Reason::Invalid, message),
        _ => Failure::transient(Reason::APIError, message),
    }
}

/// Returns a function for `map_err` that names the object that a request was about.
pub fn about(address: &ObjectAddress) -> impl Fn(kube::Error) -> Failure + use<> {
    let id = address.id();
    move |error| failure(&error).at(&id)
}
