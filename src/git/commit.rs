//! A commit, read from a fetched pack.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use git2::{Indexer, Oid, Repository};

use crate::api::text::clip;
use crate::api::{Failure, Reason};

/// How much of an author's name or of a subject is kept.
const MAX_TEXT_BYTES: usize = 200;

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

impl Commit {
    /// Makes a repository of a pack, in a new directory under `scratch`, and finds the commit in it.
    pub(super) fn from_pack(pack: File, id: &str, scratch: &Path) -> Result<Self, Failure> {
        let objects = tempfile::tempdir_in(scratch)?;
        let repository = Repository::init_bare(objects.path()).map_err(damaged)?;
        index_pack(pack, &objects.path().join("objects/pack"))?;
        let oid: Oid = id.parse().map_err(damaged)?;
        let commit = repository
            .find_commit(oid)
            .map_err(|_| Failure::transient(Reason::RefNotFound, format!("the repository has no commit {id}")))?;
        let author = short_text(commit.author().name_bytes());
        let subject = short_text(commit.summary_bytes().unwrap_or_default());
        drop(commit);
        Ok(Self { id: id.to_owned(), author, subject, repository, oid, _objects: objects })
    }

    /// The ids of its ancestors, nearest first, as far as the pack shows them.
    pub fn ancestors(&self, limit: usize) -> Vec<String> {
        let mut found = vec![self.oid];
        let mut position = 0;
        while position < found.len() && found.len() <= limit {
            if let Ok(commit) = self.repository.find_commit(found[position]) {
                let new_parents: Vec<_> = commit.parent_ids().take(limit).filter(|id| !found.contains(id)).collect();
                found.extend(new_parents);
            }
            position += 1;
        }
        found.iter().skip(1).take(limit).map(Oid::to_string).collect()
    }
}

fn index_pack(mut pack: File, directory: &Path) -> Result<(), Failure> {
    let default_file_mode = 0;
    // A shallow pack lacks the parents of its commits.
    let check_connectivity = false;
    let mut indexer = Indexer::new(None, directory, default_file_mode, check_connectivity).map_err(damaged)?;
    pack.rewind()?;
    std::io::copy(&mut pack, &mut indexer)?;
    indexer.commit().map_err(damaged)?;
    Ok(())
}

fn short_text(bytes: &[u8]) -> String {
    clip(&String::from_utf8_lossy(bytes), MAX_TEXT_BYTES)
}
