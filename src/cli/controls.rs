//! `towline rollback`, `pause` and `resume`: each is one edit of the spec.

use anyhow::{Context, bail};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::connection::Connection;
use super::output::note;
use crate::api::text::short;
use crate::api::{GitRepo, Snapshot};
use crate::view::{RepoHistory, lookup, repo_history};

pub async fn pause(connection: &Connection, name: &str) -> anyhow::Result<()> {
    let client = connection.client().await?;
    patch_repo(&client, name, json!({"spec": {"paused": true}})).await?;
    note(&format!("Paused {name}. Nothing is deployed or pruned until: towline resume {name}"));
    Ok(())
}

pub async fn resume(connection: &Connection, name: &str) -> anyhow::Result<()> {
    let client = connection.client().await?;
    patch_repo(&client, name, json!({"spec": {"paused": null, "pinnedSnapshot": null}})).await?;
    note(&format!("{name} follows its repository again."));
    Ok(())
}

pub async fn rollback(connection: &Connection, name: &str, to: Option<&str>) -> anyhow::Result<()> {
    let client = connection.client().await?;
    let history = repo_history(&client, name).await?;
    let snapshot = rollback_target(&history, to)?;
    let spec = &history.repo.spec;
    if let Some(refusal) = snapshot.refusal(spec) {
        bail!("Snapshot {} cannot be deployed: {refusal}", snapshot.name_any());
    }
    patch_repo(&client, name, json!({"spec": {"pinnedSnapshot": snapshot.name_any()}})).await?;

    let commit = short(&snapshot.spec.commit);
    let subject = &snapshot.spec.subject;
    let caveat = if spec.paused { " It is paused, so nothing moves until spec.paused is cleared." } else { "" };
    note(&format!("Pinned {name} to commit {commit} ({subject}).{caveat} Release it with: towline resume {name}"));
    Ok(())
}

fn rollback_target<'a>(history: &'a RepoHistory, to: Option<&str>) -> anyhow::Result<&'a Snapshot> {
    let advice = format!("`towline history {}` lists those that are", history.repo.name_any());
    match to {
        Some(to) => history.find(to).with_context(|| format!("no Snapshot {to} is kept; {advice}")),
        None => history.previous_healthy().with_context(|| format!("no earlier healthy Snapshot is kept; {advice}")),
    }
}

pub async fn patch_repo(client: &Client, name: &str, patch: Value) -> anyhow::Result<()> {
    // The lookup explains a missing GitRepo better than the patch's error would.
    lookup::repo(client, name).await?;
    let repos = Api::<GitRepo>::default_namespaced(client.clone());
    repos.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    Ok(())
}
