//! The container that has the git credentials, and no API token.

use std::path::Path;

use futures::FutureExt;
use futures::future::maybe_done;

use super::container::{Task, mounted_secret};
use super::handover::{self, Cloned, PeerSocket};
use crate::api::Failure;
use crate::api::request::{GIT_SECRET_DIRECTORY, VERIFY_SECRET_DIRECTORY, WORK_DIRECTORY};
use crate::git::{self, Commit, Credentials, Reference, Remote, Worktree};

pub async fn clone(task: Task) -> Result<(), Failure> {
    let listener = handover::listen()?;
    // The other container may start later, and the fetch need not wait for it.
    let mut fetching = std::pin::pin!(maybe_done(fetch(&task)));
    let mut peer = tokio::select! {
        peer = PeerSocket::accept(&listener) => peer?,
        peer = fetching.as_mut().then(|()| std::future::pending()) => peer,
    };
    peer.while_alive(fetching.as_mut()).await?;
    let (cloned, worktree) = fetching.take_output().expect("it has just been awaited");
    peer.send(&cloned).await?;
    let unfetched = cloned.checkout?;
    let Some(mut worktree) = worktree.filter(|_| !unfetched.is_empty()) else { return Ok(()) };
    while let Ok(path) = peer.receive::<String>().await {
        tracing::info!(path, "fetching a submodule");
        let result = peer.while_alive(worktree.fetch_submodule(&path)).await?;
        peer.send(&result.map(|()| worktree.unfetched())).await?;
    }
    Ok(())
}

async fn fetch(task: &Task) -> (Cloned, Option<Worktree>) {
    let (source, limits) = (&task.request.source, task.request.limits);
    let mut cloned =
        Cloned { commit: task.commit.clone(), author: String::new(), subject: String::new(), checkout: Ok(Vec::new()) };
    let attempt = async {
        let credentials =
            mounted_secret(GIT_SECRET_DIRECTORY)?.map(|data| Credentials::from_secret(&data)).transpose()?;
        let remote = Remote::new(source, credentials.unwrap_or_default())?;
        tracing::info!(url = %remote.url, "cloning");
        let commit = git::fetch(&remote, &Reference::of(source), Path::new(WORK_DIRECTORY), &limits).await?;
        let Commit { id, author, subject, .. } = &commit;
        tracing::info!(read = id, subject, "cloned");
        (cloned.commit, cloned.author, cloned.subject) = (id.clone(), author.clone(), subject.clone());
        if !source.verify_secret.is_empty() {
            git::verify::verify(&commit, &mounted_secret(VERIFY_SECRET_DIRECTORY)?.unwrap_or_default())?;
        }
        std::fs::create_dir(handover::checkout_directory())?;
        Worktree::create(&commit, &remote, &handover::checkout_directory(), Path::new(WORK_DIRECTORY), limits)
    };
    let worktree = attempt.await;
    cloned.checkout = worktree.as_ref().map(Worktree::unfetched).map_err(Failure::clone);
    (cloned, worktree.ok())
}
