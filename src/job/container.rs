//! What both containers share: how they get their input, and how they end.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Instrument;

use crate::api::request::{REQUEST_DIRECTORY, Request};
use crate::api::text::clip;
use crate::api::{Failure, Reason, to_json};
use crate::manifest::SecretData;

const TERMINATION_LOG: &str = "/dev/termination-log";
const MAX_TERMINATION_MESSAGE_BYTES: usize = 1500;

/// The request, and the commit that the ref was last seen at.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub(super) request: Request,
    pub(super) commit: String,
}

impl Task {
    fn read() -> std::io::Result<Self> {
        let read_file = |name| std::fs::read_to_string(Path::new(REQUEST_DIRECTORY).join(name));
        let request = serde_json::from_str(&read_file("request")?)?;
        Ok(Self { request, commit: read_file("commit")? })
    }

    /// Puts the commit on each line that is logged from now on.
    pub(super) fn tag_logs(&self) {
        tracing::Span::current().record("commit", &self.commit);
    }
}

/// Runs one container, and returns whether it succeeded.
pub async fn run<F: Future<Output = Result<(), Failure>>>(work: impl FnOnce(Task) -> F) -> bool {
    match run_until_terminated(work).await {
        Ok(()) => true,
        Err(failure) => {
            report(failure);
            false
        }
    }
}

async fn run_until_terminated<F: Future<Output = Result<(), Failure>>>(
    work: impl FnOnce(Task) -> F,
) -> Result<(), Failure> {
    let task = Task::read()?;
    let gitrepo = format!("{}/{}", task.request.namespace, task.request.git_repo);
    let span = tracing::info_span!("job", gitrepo, commit = tracing::field::Empty);
    // This is process 1, which ignores any signal that it does not handle.
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = work(task).instrument(span) => result,
        _ = terminate.recv() => Err(Failure::transient(Reason::Terminated, "the pod was told to stop")),
    }
}

/// Logs a failure, and leaves it where the controller can read it from the pod's status.
fn report(failure: Failure) {
    tracing::error!(reason = failure.reason.as_str(), "{failure}");
    let brief = Failure { message: clip(&failure.message, MAX_TERMINATION_MESSAGE_BYTES), ..failure };
    let _ = std::fs::write(TERMINATION_LOG, to_json(&brief).to_string());
}

/// A mounted Secret, or `None` if the pod has no such volume.
pub fn mounted_secret(directory: &str) -> Result<Option<SecretData>, Failure> {
    let Ok(entries) = std::fs::read_dir(directory) else { return Ok(None) };
    let mut data = SecretData::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // The kubelet keeps its own bookkeeping under names that start with two dots.
        if !name.starts_with("..") {
            data.insert(name, std::fs::read(entry.path())?);
        }
    }
    Ok(Some(data))
}
