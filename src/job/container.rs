//! What both containers share: how they get their input, and how they end.

use std::path::Path;

use tokio::signal::unix::{SignalKind, signal};
use tracing::Instrument;

use crate::api::request::{REQUEST_DIRECTORY, Request};
use crate::api::{Failure, Reason};
use crate::manifest::SecretData;

const TERMINATION_LOG: &str = "/dev/termination-log";

/// The request, and the commit that the ref was last seen at.
pub struct Task {
    pub(super) request: Request,
    pub(super) commit: String,
}

/// Runs one container. A failure is left where the controller can read it from the pod's status.
pub async fn run<F: Future<Output = Result<(), Failure>>>(work: impl FnOnce(Task) -> F) -> bool {
    let attempt = async {
        let read = |name| std::fs::read_to_string(Path::new(REQUEST_DIRECTORY).join(name));
        let request: Request = serde_json::from_str(&read("request")?).map_err(std::io::Error::from)?;
        let task = Task { request, commit: read("commit")? };
        let gitrepo = format!("{}/{}", task.request.namespace, task.request.git_repo);
        let span = tracing::info_span!("job", gitrepo, commit = task.commit);
        // As process 1, it would otherwise ignore the signal.
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            result = work(task).instrument(span) => result,
            _ = terminate.recv() => Err(Failure::transient(Reason::Terminated, "the pod was told to stop")),
        }
    };
    let Err(failure) = attempt.await else { return true };
    tracing::error!(reason = failure.reason.as_str(), "{failure}");
    let brief = Failure { message: crate::api::text::clip(&failure.message, 1500), ..failure };
    let _ = std::fs::write(TERMINATION_LOG, crate::api::to_json(&brief).to_string());
    false
}

/// A mounted Secret, or `None` if the pod has no such volume.
pub fn mounted_secret(directory: &str) -> Result<Option<SecretData>, Failure> {
    let Ok(entries) = std::fs::read_dir(directory) else { return Ok(None) };
    let mut data = SecretData::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // The kubelet's own bookkeeping.
        if !name.starts_with("..") {
            data.insert(name, std::fs::read(entry.path())?);
        }
    }
    Ok(Some(data))
}
