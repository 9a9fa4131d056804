//! Reading Contents from the API server.

use crate::api::{Content, Failure, Reason};
use crate::content::{Blob, Files, chunk_name, corrupt};

const MAX_CHUNKS: u32 = 1024;

/// Reads an archive's chunks from the API server.
pub async fn fetch(client: &kube::Client, namespace: &str, name: &str) -> Result<Blob, Failure> {
    let api = kube::Api::<Content>::namespaced(client.clone(), namespace);
    let (mut chunks, mut count) = (Vec::new(), 1);
    for index in 0..MAX_CHUNKS {
        if index == count {
            break;
        }
        let chunk = api.get_opt(&chunk_name(name, index)).await;
        let chunk = chunk.map_err(|error| Failure::transient(Reason::APIError, crate::runtime::describe(&error)))?;
        chunks.push(chunk.ok_or_else(|| corrupt(name, "is missing"))?.spec);
        count = chunks[0].chunks.max(1);
    }
    Blob::assemble(name, &chunks)
}

/// Reads an archive from the API server, and unpacks it off the async thread.
pub async fn fetch_files(client: &kube::Client, namespace: &str, name: &str) -> Result<Files, Failure> {
    let blob = fetch(client, namespace, name).await?;
    tokio::task::spawn_blocking(move || blob.unpack()).await?
}
