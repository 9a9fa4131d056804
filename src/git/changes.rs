//! What has changed between two commits, learned from their directories alone. No file is read.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::object::{CommitObject, Entry, parse_tree};
use super::pack::Pack;
use super::protocol::{Extent, UploadPack};
use super::{Remote, ancestry};
use crate::api::{Input, Limits, digest_of_names, split_path};
use crate::net::Error;

const DOWNLOAD_MIB: u64 = 2;
const MAX_COMMIT_BYTES: usize = 64 << 10;
/// Many paths can lead to one large directory, so the size of the pack does not bound this.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// A commit, with the commits and directories that an earlier one lacks.
pub struct Changes {
    pub id: String,
    pub commit: CommitObject,
    /// The ids of its ancestors, nearest first, back to the earlier commit.
    pub ancestors: Vec<String>,
    pack: Pack,
}

impl Changes {
    pub async fn fetch(remote: &Remote, from: &str, to: &str) -> Result<Arc<Self>, Error> {
        let pack = download(remote, from, to).await.map_err(|error| remote.explain(error))?;
        let to = to.to_owned();
        let changes = spawn_blocking(move || Self::in_pack(&pack, to)).await.ok().flatten();
        changes.map(Arc::new).ok_or_else(|| Error::protocol("the changes are too many, or lack the commit"))
    }

    fn in_pack(bytes: &[u8], id: String) -> Option<Self> {
        let pack = Pack::parse(bytes)?;
        let find = |id: &str| pack.commit(id).filter(|bytes| bytes.len() <= MAX_COMMIT_BYTES).map(CommitObject::parse);
        Some(Self { commit: find(&id)?, ancestors: ancestry::walk(&id, find), id, pack })
    }

    /// Returns the inputs with their ids in the new commit, if it is certain that it leaves them alone.
    pub fn carry_over(&self, inputs: &[Input]) -> Option<Vec<Input>> {
        // Each directory has its new entries here, or `None` if it has not changed.
        let mut directories = HashMap::<&str, Option<Vec<Entry>>>::new();
        let mut carried = Vec::new();
        let mut budget = MAX_PARSED_BYTES;
        for input in inputs {
            let id = self.id_now(input, &directories)?;
            if id == input.id {
                directories.insert(&input.path, None);
            } else if input.in_part {
                // The server leaves out a directory that the earlier commit has elsewhere, and then nothing is certain.
                let tree = self.pack.tree(&id)?;
                budget = budget.checked_sub(tree.len())?;
                directories.insert(&input.path, Some(entries_with_same_names(input, tree)?));
            } else {
                return None;
            }
            carried.push(Input { id, ..input.clone() });
        }
        (!carried.is_empty()).then_some(carried)
    }

    /// Returns `None` if the path has another kind now. Where there is still nothing, the id is empty.
    fn id_now(&self, input: &Input, directories: &HashMap<&str, Option<Vec<Entry>>>) -> Option<String> {
        if input.path.is_empty() {
            return Some(self.commit.tree.clone());
        }
        let (directory, name) = split_path(&input.path);
        let Some(entries) = directories.get(directory)? else { return Some(input.id.clone()) };
        let entry = entries.iter().find(|entry| entry.name == name);
        let id = entry.map(|entry| entry.id.clone()).unwrap_or_default();
        (entry.map(|entry| entry.kind) == input.kind).then_some(id)
    }
}

fn entries_with_same_names(input: &Input, tree: &[u8]) -> Option<Vec<Entry>> {
    let entries = parse_tree(tree).ok()?;
    let names = || digest_of_names(entries.iter().map(|entry| (entry.name.as_str(), entry.kind)));
    (input.names.is_empty() || input.names == names()).then_some(entries)
}

async fn download(remote: &Remote, from: &str, to: &str) -> Result<Vec<u8>, Error> {
    let mut upload_pack = UploadPack::open(remote).await?;
    upload_pack.skip_refs().await?;
    let mut pack = Vec::new();
    let limits = Limits { checkout_mib: DOWNLOAD_MIB, ..Limits::default() };
    upload_pack.fetch_pack(&[to], Extent::Since(from), &mut pack, &limits).await?;
    upload_pack.close().await;
    Ok(pack)
}
