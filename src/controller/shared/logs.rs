//! What the log lines of a pass say about it.

use crate::api::GitRepo;
use crate::runtime::Key;

/// Makes the pass's log lines carry the GitRepo and its commit.
pub fn tag_logs(repo: &GitRepo) {
    let commit = repo.status.as_ref().map(|status| status.commit.as_str());
    tracing::Span::current().record("gitrepo", Key::of(repo).to_string()).record("commit", commit);
}
