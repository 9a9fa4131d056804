//! Fetches one commit, without its history and its files where the server allows.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::protocol::{Extent, UploadPack};
use super::resolve::{HEADS, TAGS};
use super::{Commit, Reference, Remote};
use crate::api::{Failure, Limits, Reason, Source};
use crate::net::Error;

#[derive(Clone)]
pub struct Fetcher {
    pub remote: Remote,
    /// What is fetched goes into new directories under this one.
    pub scratch: PathBuf,
    pub limits: Limits,
    /// The bytes that this and its copies have fetched, all of which stay on disk.
    pub downloaded: Arc<AtomicU64>,
}

/// How much of a commit will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    AllFiles,
    /// The files are fetched when they are asked for, if the server allows that.
    SomeFiles,
}

impl Need {
    pub fn of(source: &Source) -> Self {
        if source.paths.is_empty() && source.bundles.is_empty() { Self::AllFiles } else { Self::SomeFiles }
    }
}

impl Fetcher {
    pub fn new(remote: Remote, scratch: impl Into<PathBuf>, limits: Limits) -> Self {
        Self { remote, scratch: scratch.into(), limits, downloaded: Arc::default() }
    }

    /// Fetches what `reference` resolves to now.
    pub async fn fetch(&self, reference: &Reference, need: Need) -> Result<Commit, Failure> {
        self.fetch_commit(reference, need).await.map_err(|error| self.explain(error))
    }

    /// Fetches a commit with its recent history, of which only `Commit::ancestors` is of use.
    pub async fn fetch_recent(&self, id: &str) -> Result<Commit, Failure> {
        let fetch = async {
            let mut upload_pack = UploadPack::open(&self.remote).await?;
            upload_pack.skip_refs().await?;
            self.receive(upload_pack, &[id], Extent::RecentCommits, id).await
        };
        fetch.await.map_err(|error| self.explain(error))
    }

    /// Adds these files and directories to a commit that came without them.
    pub(super) async fn fetch_more(&self, commit: &mut Commit, ids: &[&str]) -> Result<(), Failure> {
        self.limits.check_checkout("the download", 0, self.downloaded.load(Ordering::Relaxed))?;
        let Some(mut upload_pack) = commit.rest.take() else { return Ok(()) };
        match self.download(&mut upload_pack, ids, Extent::Everything).await {
            Ok(pack) => {
                commit.rest = Some(upload_pack);
                return commit.add_pack(pack);
            }
            Err(error) if error.failure.reason == Reason::LimitExceeded => return Err(self.explain(error)),
            Err(error) => tracing::info!(error = %self.explain(error), "fetching the whole commit instead"),
        }
        // The connection may have lapsed, or the server may hand out nothing but commits.
        *commit = self.fetch(&Reference::Commit(commit.id.clone()), Need::AllFiles).await?;
        Ok(())
    }

    async fn fetch_commit(&self, reference: &Reference, need: Need) -> Result<Commit, Error> {
        let mut upload_pack = UploadPack::open(&self.remote).await?;
        let wanted = reference.pick(&upload_pack.refs(&reference.prefixes()).await?)?;
        if need == Need::SomeFiles && upload_pack.sends_files_later() {
            if let Ok(pack) = self.download(&mut upload_pack, &[&wanted.object], Extent::Directories).await {
                let mut commit = Commit::from_pack(pack, &wanted.commit, &self.scratch)?;
                commit.rest = Some(upload_pack);
                return Ok(commit);
            }
            // A server may offer filters, and forbid this one.
            upload_pack = UploadPack::open(&self.remote).await?;
        }
        let error = match self.receive(upload_pack, &[&wanted.object], Extent::Files, &wanted.commit).await {
            Ok(commit) => return Ok(commit),
            Err(error) => error,
        };
        if matches!(reference, Reference::Commit(_)) && error.failure.retry {
            return self.fetch_from_history(&wanted.commit).await;
        }
        Err(error)
    }

    /// An old server hands out only what its refs point at, so this takes the history of them all.
    async fn fetch_from_history(&self, commit_id: &str) -> Result<Commit, Error> {
        let mut upload_pack = UploadPack::open(&self.remote).await?;
        let refs = upload_pack.refs(&[HEADS.into(), TAGS.into()]).await?;
        let tips: BTreeSet<_> = refs.values().map(|tip| tip.object.as_str()).collect();
        self.receive(upload_pack, &Vec::from_iter(tips), Extent::Everything, commit_id).await
    }

    /// Downloads a pack with the wanted objects, and finds the commit in it.
    async fn receive(
        &self,
        mut upload_pack: UploadPack,
        wants: &[&str],
        extent: Extent<'_>,
        commit_id: &str,
    ) -> Result<Commit, Error> {
        let pack = self.download(&mut upload_pack, wants, extent).await?;
        upload_pack.close().await;
        Ok(Commit::from_pack(pack, commit_id, &self.scratch)?)
    }

    async fn download(&self, upload_pack: &mut UploadPack, wants: &[&str], extent: Extent<'_>) -> Result<File, Error> {
        let mut pack = tempfile::tempfile_in(&self.scratch).map_err(Failure::from)?;
        let fetched = upload_pack.fetch_pack(wants, extent, &mut pack, &self.limits).await;
        let size = pack.metadata().map_err(Failure::from)?.len();
        let total = self.downloaded.fetch_add(size, Ordering::Relaxed) + size;
        self.limits.check_checkout("the download", 0, total)?;
        fetched?;
        Ok(pack)
    }

    fn explain(&self, error: Error) -> Failure {
        self.remote.explain(error).failure
    }
}
