//! A commit, read from fetched packs.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use git2::{Indexer, Odb, Oid};
use tempfile::TempDir;

use super::object::CommitObject;
use super::protocol::UploadPack;
use crate::api::{Failure, Reason};

/// A commit whose objects are on disk, until this is dropped.
pub struct Commit {
    pub id: String,
    pub object: CommitObject,
    /// The server has left the files out, and sends them on this connection when asked.
    pub(super) rest: Option<UploadPack>,
    objects: Odb<'static>,
    directory: TempDir,
}

#[expect(clippy::needless_pass_by_value, reason = "made for map_err")]
fn damaged(error: git2::Error) -> Failure {
    Failure::transient(Reason::ProtocolError, format!("cannot read the fetched objects: {}", error.message()))
}

impl Commit {
    /// Indexes a pack in a new directory under `scratch`, and finds the commit in it.
    pub(super) fn from_pack(pack: File, id: &str, scratch: &Path) -> Result<Self, Failure> {
        let directory = tempfile::tempdir_in(scratch)?;
        std::fs::create_dir(directory.path().join("pack"))?;
        let objects = Odb::new().map_err(damaged)?;
        objects.add_disk_alternate(&directory.path().to_string_lossy()).map_err(damaged)?;
        let mut commit = Self { id: id.to_owned(), object: CommitObject::default(), rest: None, objects, directory };
        commit.add_pack(pack)?;
        let missing = || Failure::transient(Reason::RefNotFound, format!("the repository has no commit {id}"));
        commit.object = commit.commit_object(id).ok_or_else(missing)?;
        Ok(commit)
    }

    pub(super) fn add_pack(&self, mut pack: File) -> Result<(), Failure> {
        let default_file_mode = 0;
        // A shallow pack lacks the parents of its commits.
        let check_connectivity = false;
        let packs = self.directory.path().join("pack");
        let mut indexer = Indexer::new(None, &packs, default_file_mode, check_connectivity).map_err(damaged)?;
        pack.rewind()?;
        std::io::copy(&mut pack, &mut indexer)?;
        indexer.commit().map_err(damaged)?;
        self.objects.refresh().map_err(damaged)
    }

    pub(super) fn has(&self, id: &str) -> bool {
        id.parse().is_ok_and(|id| self.objects.exists(id))
    }

    /// Reads only the object's header, so that a file past a limit is never loaded.
    pub(super) fn size_of(&self, id: &str) -> Result<u64, Failure> {
        let (size, _kind) = self.objects.read_header(id.parse().map_err(damaged)?).map_err(damaged)?;
        Ok(size as u64)
    }

    pub(super) fn read(&self, id: &str) -> Result<Vec<u8>, Failure> {
        Ok(self.objects.read(id.parse().map_err(damaged)?).map_err(damaged)?.data().to_vec())
    }

    fn commit_object(&self, id: &str) -> Option<CommitObject> {
        let object = self.objects.read(id.parse::<Oid>().ok()?).ok()?;
        (object.kind() == git2::ObjectType::Commit).then(|| CommitObject::parse(object.data()))
    }

    /// The ids of its ancestors, nearest first, as far as the pack shows them.
    pub fn ancestors(&self) -> Vec<String> {
        super::ancestry::walk(&self.id, |id| self.commit_object(id))
    }
}
