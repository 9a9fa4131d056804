//! A commit, read from a fetched pack.

use std::path::Path;

use git2::{Indexer, Oid, Repository};

use crate::api::{Failure, Reason};

pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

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

pub(super) fn index(mut pack: std::fs::File, id: &str, scratch: &Path) -> Result<Commit, Failure> {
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
