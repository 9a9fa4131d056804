//! Reading Contents from the API server.

use kube::{Api, Client};

use super::describe;
use crate::api::{Content, ContentSpec, Failure, Reason};
use crate::content::{Blob, Files, chunk_name, corrupt};

const MAX_CHUNKS: u32 = 1024;

/// Reads an archive's chunks from the API server.
pub async fn fetch(client: &Client, namespace: &str, name: &str) -> Result<Blob, Failure> {
    let api = Api::namespaced(client.clone(), namespace);
    let first = fetch_chunk(&api, name, 0).await?;
    let count = first.chunks.min(MAX_CHUNKS);
    let mut chunks = vec![first];
    for index in 1..count {
        chunks.push(fetch_chunk(&api, name, index).await?);
    }
    Blob::assemble(name, &chunks)
}

async fn fetch_chunk(api: &Api<Content>, name: &str, index: u32) -> Result<ContentSpec, Failure> {
    match api.get_opt(&chunk_name(name, index)).await {
        Ok(Some(content)) => Ok(content.spec),
        Ok(None) => Err(corrupt(name, "is missing")),
        Err(error) => Err(Failure::transient(Reason::APIError, describe(&error))),
    }
}

/// Reads an archive from the API server, and unpacks it off the async thread.
pub async fn fetch_files(client: &Client, namespace: &str, name: &str) -> Result<Files, Failure> {
    let blob = fetch(client, namespace, name).await?;
    tokio::task::spawn_blocking(move || blob.unpack()).await?
}
