//! The container that has the git credentials, and no API token.

use std::path::Path;
use std::pin::pin;

use futures::future::maybe_done;

use super::ancestors::ancestors;
use super::container::{Task, mounted_secret};
use super::handover::{self, Cloned, PeerSocket};
use crate::api::request::{GIT_SECRET_DIRECTORY, Request, VERIFY_SECRET_DIRECTORY, WORK_DIRECTORY};
use crate::api::{Failure, Source};
use crate::git::verify::verify;
use crate::git::{self, Commit, Credentials, Reference, Remote, Worktree};

pub async fn clone(task: Task) -> Result<(), Failure> {
    let listener = handover::listen()?;
    // The other container may start later, and the fetch need not wait for it.
    let mut fetching = pin!(maybe_done(fetch(&task)));
    let mut peer = tokio::select! {
        accepted = PeerSocket::accept(&listener) => accepted?,
        () = fetching.as_mut() => PeerSocket::accept(&listener).await?,
    };
    peer.while_alive(fetching.as_mut()).await?;
    let fetched = fetching.take_output().expect("it has just been awaited");
    peer.send(&fetched.message()).await?;
    let worktree = fetched.worktree?;
    if !worktree.unfetched().is_empty() {
        serve_submodules(peer, worktree).await?;
    }
    Ok(())
}

/// Fetches each submodule that `apply` asks for, until it hangs up.
async fn serve_submodules(mut peer: PeerSocket, mut worktree: Worktree) -> Result<(), Failure> {
    while let Ok(path) = peer.receive::<String>().await {
        tracing::info!(path, "fetching a submodule");
        let fetched = peer.while_alive(worktree.fetch_submodule(&path)).await?;
        let answer = fetched.map(|()| worktree.unfetched());
        peer.send(&answer).await?;
    }
    Ok(())
}

/// What is known of the commit, which is reported even if there is no worktree.
struct Fetched {
    commit: String,
    ancestors: Vec<String>,
    author: String,
    subject: String,
    worktree: Result<Worktree, Failure>,
}

impl Fetched {
    fn message(&self) -> Cloned {
        Cloned {
            commit: self.commit.clone(),
            ancestors: self.ancestors.clone(),
            author: self.author.clone(),
            subject: self.subject.clone(),
            checkout: self.worktree.as_ref().map(Worktree::unfetched).map_err(Failure::clone),
        }
    }
}

async fn fetch(task: &Task) -> Fetched {
    fetch_and_check_out(task).await.unwrap_or_else(|failure| Fetched {
        commit: task.commit.clone(),
        ancestors: Vec::new(),
        author: String::new(),
        subject: String::new(),
        worktree: Err(failure),
    })
}

/// Fails only if the commit cannot be fetched. A later failure is part of the result.
async fn fetch_and_check_out(task: &Task) -> Result<Fetched, Failure> {
    let request = &task.request;
    let remote = remote_of(&request.source)?;
    tracing::info!(url = %remote.url, "cloning");
    let is_promoted = request.promoted.is_some();
    let reference = if is_promoted { Reference::Commit(task.commit.clone()) } else { Reference::of(&request.source) };
    let commit = git::fetch(&remote, &reference, Path::new(WORK_DIRECTORY), &request.limits).await?;
    tracing::info!(read = commit.id, subject = commit.subject, "cloned");
    let worktree = verify_and_check_out(&commit, &remote, request);
    let ancestors = ancestors(&commit, &remote, request).await;
    Ok(Fetched { commit: commit.id, ancestors, author: commit.author, subject: commit.subject, worktree })
}

fn remote_of(source: &Source) -> Result<Remote, Failure> {
    let credentials = match mounted_secret(GIT_SECRET_DIRECTORY)? {
        Some(secret) => Credentials::from_secret(&secret)?,
        None => Credentials::default(),
    };
    Remote::new(source, credentials)
}

fn verify_and_check_out(commit: &Commit, remote: &Remote, request: &Request) -> Result<Worktree, Failure> {
    if !request.source.verify_secret.is_empty() {
        let keys = mounted_secret(VERIFY_SECRET_DIRECTORY)?.unwrap_or_default();
        verify(commit, &keys)?;
    }
    let directory = handover::checkout_directory();
    std::fs::create_dir(&directory)?;
    Worktree::create(commit, remote, &directory, Path::new(WORK_DIRECTORY), request.limits)
}
