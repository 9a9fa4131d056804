//! Fetches one commit, without its history where the server allows.

use std::collections::BTreeSet;
use std::path::Path;

use git2::{Indexer, Oid, Repository};

use super::protocol::UploadPack;
use super::{Reference, Remote};
use crate::api::{Failure, Limits, Reason};
use crate::net::Error;

/// A commit whose objects are on disk, until this is dropped.
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
    pub(super) repository: Repository,
    pub(super) oid: Oid,
    _objects: tempfile::TempDir,
}

#[expect(clippy::needless_pass_by_value, reason = "made for map_err")]
pub(super) fn damaged(error: git2::Error) -> Failure {
    Failure::transient(Reason::ProtocolError, format!("cannot read the fetched objects: {}", error.message()))
}

/// Fetches what `reference` resolves to now, into a new directory under `scratch`.
pub async fn fetch(remote: &Remote, reference: &Reference, scratch: &Path, limits: &Limits) -> Result<Commit, Failure> {
    let attempts = async {
        let mut upload_pack = UploadPack::open(remote).await?;
        let wanted = reference.pick(&upload_pack.refs(&reference.prefixes()).await?)?;
        let shallow = receive(upload_pack, &[&wanted.object], true, &wanted.commit, scratch, limits).await;
        if !matches!(reference, Reference::Commit(_)) || !shallow.as_ref().is_err_and(|error| error.failure.retry) {
            return shallow;
        }
        drop(shallow);
        // An old server hands out only what its refs point at, so take the history of them all.
        let mut upload_pack = UploadPack::open(remote).await?;
        let refs = upload_pack.refs(&["refs/heads/".into(), "refs/tags/".into()]).await?;
        let wants: Vec<_> = refs.values().map(|tip| tip.object.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
        receive(upload_pack, &wants, false, &wanted.commit, scratch, limits).await
    };
    attempts.await.map_err(|error| remote.explain(error).failure)
}

async fn receive(
    mut upload_pack: UploadPack,
    wants: &[&str],
    shallow: bool,
    id: &str,
    scratch: &Path,
    limits: &Limits,
) -> Result<Commit, Error> {
    let mut pack = tempfile::tempfile_in(scratch).map_err(Failure::from)?;
    upload_pack.fetch_pack(wants, shallow, &mut pack, limits).await?;
    upload_pack.close().await;
    Ok(index(pack, id, scratch)?)
}

fn index(mut pack: std::fs::File, id: &str, scratch: &Path) -> Result<Commit, Failure> {
    let objects = tempfile::tempdir_in(scratch)?;
    let repository = Repository::init_bare(objects.path()).map_err(damaged)?;
    let mut indexer = Indexer::new(None, &objects.path().join("objects/pack"), 0, false).map_err(damaged)?;
    std::io::Seek::rewind(&mut pack)?;
    std::io::copy(&mut pack, &mut indexer)?;
    indexer.commit().map_err(damaged)?;
    let oid: Oid = id.parse().map_err(damaged)?;
    let commit = repository.find_commit(oid);
    let commit =
        commit.map_err(|_| Failure::transient(Reason::RefNotFound, format!("the repository has no commit {id}")))?;
    let text = |bytes: &[u8]| crate::api::text::clip(&String::from_utf8_lossy(bytes), 200);
    let (author, subject) = (text(commit.author().name_bytes()), text(commit.summary_bytes().unwrap_or_default()));
    drop(commit);
    Ok(Commit { id: id.to_owned(), author, subject, repository, oid, _objects: objects })
}
