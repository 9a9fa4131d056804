//! Fetches one commit, without its history where the server allows.

use std::collections::BTreeSet;
use std::path::Path;

use super::protocol::{Depth, UploadPack};
use super::resolve::{HEADS, TAGS};
use super::{Commit, Reference, Remote};
use crate::api::{Failure, Limits};
use crate::net::Error;

/// Fetches what `reference` resolves to now, into a new directory under `scratch`.
pub async fn fetch(remote: &Remote, reference: &Reference, scratch: &Path, limits: &Limits) -> Result<Commit, Failure> {
    let fetcher = Fetcher { remote, scratch, limits };
    fetcher.fetch(reference).await.map_err(|error| remote.explain(error).failure)
}

/// Fetches a commit with its recent history, of which only `Commit::ancestors` is of use.
pub async fn fetch_recent(remote: &Remote, id: &str, scratch: &Path, limits: &Limits) -> Result<Commit, Failure> {
    let fetch = async {
        let mut upload_pack = UploadPack::open(remote).await?;
        // An old server lists its refs before it listens.
        upload_pack.refs(&["HEAD".into()]).await?;
        Fetcher { remote, scratch, limits }.receive(upload_pack, &[id], Depth::Recent, id).await
    };
    fetch.await.map_err(|error| remote.explain(error).failure)
}

struct Fetcher<'a> {
    remote: &'a Remote,
    scratch: &'a Path,
    limits: &'a Limits,
}

impl Fetcher<'_> {
    async fn fetch(&self, reference: &Reference) -> Result<Commit, Error> {
        let mut upload_pack = UploadPack::open(self.remote).await?;
        let wanted = reference.pick(&upload_pack.refs(&reference.prefixes()).await?)?;
        let error = match self.receive(upload_pack, &[&wanted.object], Depth::Shallow, &wanted.commit).await {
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
        let mut upload_pack = UploadPack::open(self.remote).await?;
        let refs = upload_pack.refs(&[HEADS.into(), TAGS.into()]).await?;
        let tips: BTreeSet<_> = refs.values().map(|tip| tip.object.as_str()).collect();
        self.receive(upload_pack, &Vec::from_iter(tips), Depth::Full, commit_id).await
    }

    /// Downloads a pack with the wanted objects, and finds the commit in it.
    async fn receive(
        &self,
        mut upload_pack: UploadPack,
        wants: &[&str],
        depth: Depth,
        commit_id: &str,
    ) -> Result<Commit, Error> {
        let mut pack = tempfile::tempfile_in(self.scratch).map_err(Failure::from)?;
        upload_pack.fetch_pack(wants, depth, &mut pack, self.limits).await?;
        upload_pack.close().await;
        Ok(Commit::from_pack(pack, commit_id, self.scratch)?)
    }
}
