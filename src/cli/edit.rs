//! The edits that commands make to a GitRepo.

use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::api::names::POLL_ANNOTATION;
use crate::api::{GitRepo, Note, to_json};
use crate::view::lookup;

pub async fn patch_repo(client: &Client, name: &str, patch: Value) -> anyhow::Result<()> {
    // The lookup explains a missing GitRepo better than the patch's error would.
    lookup::repo(client, name).await?;
    let repos = Api::<GitRepo>::default_namespaced(client.clone());
    repos.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    Ok(())
}

pub async fn request_poll(client: &Client, name: &str) -> anyhow::Result<()> {
    patch_repo(client, name, json!({"metadata": {"annotations": {POLL_ANNOTATION: Timestamp::now()}}})).await
}

/// Returns the text of a note by the user whom the API server sees. An incident does not wait for that name.
pub async fn signed_note(client: &Client, reason: Option<String>) -> String {
    let reviews = Api::<SelfSubjectReview>::all(client.clone());
    let review = reviews.create(&PostParams::default(), &SelfSubjectReview::default()).await;
    let by = review.ok().and_then(|review| review.status?.user_info?.username).unwrap_or_default();
    to_json(&Note { by, at: Some(Timestamp::now()), reason: reason.unwrap_or_default() }).to_string()
}
