//! Discards corrupt Contents. Once one is missing, the gitjob reconciler has it rebuilt.

use kube::ResourceExt;
use kube::api::{DeleteParams, PartialObjectMeta};

use crate::api::{Content, Reason};
use crate::runtime::contents::fetch_files;
use crate::runtime::{Cache, Key};

/// Reads the Content first, since an agent's word that it is corrupt is not enough.
pub async fn discard_if_corrupt(contents: &Cache<PartialObjectMeta<Content>>, content: &Key) -> kube::Result<()> {
    let chunks = contents.with_prefix(&content.namespace, &content.name);
    let has_first_chunk = chunks.iter().any(|chunk| chunk.name_any() == *content.name);
    if !has_first_chunk {
        return Ok(());
    }
    let Err(failure) = fetch_files(contents.client(), &content.namespace, &content.name).await else { return Ok(()) };
    if failure.reason == Reason::ContentUnreadable {
        tracing::warn!("{failure}; discarding it");
        for chunk in chunks.iter().rev() {
            contents.delete(chunk, DeleteParams::default()).await?;
        }
    }
    Ok(())
}
