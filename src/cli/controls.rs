//! `towline rollback`, `pause` and `resume`: each is one edit of the spec.

use anyhow::{Context, bail};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::connection::Connection;
use super::output::note;
use crate::api::text::short;
use crate::api::{GitRepo, Outcome, Snapshot};
use crate::view::lookup;

pub async fn patch_repo(client: &Client, name: &str, patch: Value) -> anyhow::Result<()> {
    lookup::repo(client, name).await?;
    Api::<GitRepo>::default_namespaced(client.clone())
        .patch(name, &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

pub async fn pause(connection: &Connection, name: &str) -> anyhow::Result<()> {
    patch_repo(&connection.client().await?, name, json!({"spec": {"paused": true}})).await?;
    note(&format!("Paused {name}. Nothing is deployed or pruned until: towline resume {name}"));
    Ok(())
}

pub async fn resume(connection: &Connection, name: &str) -> anyhow::Result<()> {
    patch_repo(&connection.client().await?, name, json!({"spec": {"paused": null, "pinnedSnapshot": null}})).await?;
    note(&format!("{name} follows its repository again."));
    Ok(())
}

pub async fn rollback(connection: &Connection, name: &str, to: Option<&str>) -> anyhow::Result<()> {
    let client = connection.client().await?;
    let repo = lookup::repo(&client, name).await?;
    let snapshots: Vec<Snapshot> = lookup::runs(&client, &repo).await?;
    let current = snapshots.iter().find(|snapshot| lookup::is_in_force(&repo, snapshot));
    let fits = |snapshot: &&Snapshot| match to {
        Some(to) => snapshot.name_any() == to || (to.len() >= 7 && snapshot.spec.commit.starts_with(to)),
        None => {
            snapshot.outcome() == Some(Outcome::Healthy)
                && current
                    .is_some_and(|now| snapshot.sequence() < now.sequence() && snapshot.spec.commit != now.spec.commit)
        }
    };
    let wanted = to.map_or_else(|| "earlier healthy Snapshot".into(), |to| format!("Snapshot {to}"));
    let chosen = snapshots
        .iter()
        .rfind(fits)
        .with_context(|| format!("no {wanted} is kept; `towline history {name}` lists those that are"))?;
    if let Some(refusal) = chosen.refusal(&repo.spec) {
        bail!("Snapshot {} cannot be deployed: {refusal}", chosen.name_any());
    }
    patch_repo(&client, name, json!({"spec": {"pinnedSnapshot": chosen.name_any()}})).await?;
    let caveat = if repo.spec.paused { " It is paused, so nothing moves until spec.paused is cleared." } else { "" };
    note(&format!(
        "Pinned {name} to commit {} ({}).{caveat} Release it with: towline resume {name}",
        short(&chosen.spec.commit),
        chosen.spec.subject
    ));
    Ok(())
}
