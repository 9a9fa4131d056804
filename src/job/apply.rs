//! The container that has an API token, and no git credentials.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kube::api::PostParams;
use kube::{Api, Client};

use super::container::{Task, mounted_secret};
use super::handover::{self, Cloned, PeerSocket};
use crate::api::request::{HELM_SECRET_DIRECTORY, RENDERING_LOG_MESSAGE, Request, STORED_DIGITS};
use crate::api::{Failure, Reason, Snapshot, SnapshotSpec};
use crate::bundle::{self, ChartAccess, Checkout, ReadCommit};
use crate::content::Blob;
use crate::runtime::{Kind, describe, http_status, retry};

const PARALLEL_UPLOADS: usize = 8;
const ATTEMPTS: u32 = 8;
/// Leaves room below etcd's usual 1.5 MiB.
const MAX_SNAPSHOT_BYTES: usize = 1_200_000;

pub async fn apply(task: Task) -> Result<(), Failure> {
    let (request, mut peer) = (task.request, PeerSocket::connect().await?);
    // The proxy in the environment is meant for repositories.
    let mut config = kube::Config::incluster().map_err(std::io::Error::other)?;
    config.proxy_url = None;
    let client = Client::try_from(config).map_err(|error| Failure::transient(Reason::APIError, describe(&error)))?;
    let Cloned { commit, author, subject, checkout } = peer.receive().await?;
    let reading = match checkout {
        Ok(unfetched) => read(request.clone(), unfetched, peer).await?,
        Err(failure) => ReadCommit { error: Some(failure), ..ReadCommit::default() },
    };
    // It says nothing about the commit, so it is no Snapshot's business.
    if let Some(failure) = reading.error.as_ref().filter(|failure| failure.retry) {
        return Err(failure.clone());
    }
    let mut spec = SnapshotSpec {
        commit,
        requested_commit: task.commit,
        author,
        subject,
        source: request.source.digest(),
        secrets: request.secrets.clone(),
        force_sync_generation: request.force_sync_generation,
        error: reading.error,
        empty: crate::api::text::clip(&reading.empty, 2000),
        warnings: reading.warnings,
        bundles: reading.bundles,
    };
    if crate::api::to_json(&spec).to_string().len() > MAX_SNAPSHOT_BYTES {
        let problem =
            format!("{} bundles are too many for one Snapshot; split them over several GitRepos", spec.bundles.len());
        (spec.error, spec.bundles) = (Some(Failure::permanent(Reason::LimitExceeded, problem)), Vec::new());
    }
    report(&spec);
    let is_new = |blob: &&Blob| !request.stored.iter().any(|stored| blob.name[..STORED_DIGITS] == *stored);
    let uploads = reading.blobs.values().filter(is_new).map(|blob| store(&client, &request, blob));
    futures::stream::iter(uploads).buffer_unordered(PARALLEL_UPLOADS).try_collect::<()>().await?;
    // Last, so that a Job that dies half-way has changed nothing.
    create(&client, &Snapshot { metadata: request.metadata(&request.name), spec, status: None }).await?;
    tracing::info!(snapshot = request.name, "published");
    Ok(())
}

async fn read(request: Request, unfetched: Vec<String>, mut peer: PeerSocket) -> Result<ReadCommit, Failure> {
    tracing::info!("{RENDERING_LOG_MESSAGE}");
    let secret = mounted_secret(HELM_SECRET_DIRECTORY)?.unwrap_or_default();
    let reading = tokio::task::spawn_blocking(move || {
        let fetch = move |path: &str| {
            tokio::runtime::Handle::current().block_on(async {
                peer.send(&path).await?;
                peer.receive::<Result<Vec<String>, Failure>>().await?
            })
        };
        let checkout =
            Checkout::with_submodules(&handover::checkout_directory(), request.limits, unfetched, Box::new(fetch));
        let Request { git_repo: name, uid: salt, source, remote_resources, .. } = &request;
        match ChartAccess::new(source, &secret) {
            Ok(access) => bundle::read(
                &checkout,
                &bundle::Request { name, salt, source, access: &access, remote_resources: *remote_resources },
            ),
            Err(failure) => ReadCommit { error: Some(failure), ..ReadCommit::default() },
        }
    });
    reading
        .await
        .map_err(|_| Failure::transient(Reason::InternalError, "reading the commit panicked; see the Job's log"))
}

fn report(spec: &SnapshotSpec) {
    spec.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    for failure in spec.error.iter().chain(spec.bundles.iter().filter_map(|bundle| bundle.error.as_ref())) {
        tracing::error!(reason = failure.reason.as_str(), "{failure}");
    }
    tracing::info!(bundles = spec.bundles.len(), "read the commit");
}

async fn store(client: &Client, request: &Request, blob: &Blob) -> Result<(), Failure> {
    for mut chunk in blob.chunks() {
        chunk.metadata = request.metadata(&chunk.metadata.name.unwrap_or_default());
        create(client, &chunk).await?;
    }
    Ok(())
}

/// The name stands for the content, so an object that exists already is as good as ours.
async fn create<K: Kind<Scope = kube::core::NamespaceResourceScope>>(
    client: &Client,
    object: &K,
) -> Result<(), Failure> {
    let api = Api::<K>::namespaced(client.clone(), object.meta().namespace.as_deref().unwrap_or_default());
    let attempt = |_| async {
        let reply = tokio::time::timeout(Duration::from_mins(1), api.create(&PostParams::default(), object)).await;
        reply.unwrap_or_else(|_| Err(crate::runtime::error("the API server did not answer")))
    };
    let is_transient = |error: &kube::Error| matches!(http_status(error), 0 | 500..);
    match retry::WATCH.retry(ATTEMPTS, is_transient, attempt).await {
        Err(error) if http_status(&error) != 409 => {
            Err(Failure::transient(Reason::APIError, format!("cannot create a {}: {}", K::kind(&()), describe(&error))))
        }
        _ => Ok(()),
    }
}
