//! Installs or upgrades a Helm release.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::task::spawn_blocking;

use super::helm_run::{HelmRun, await_slot};
use super::prepare_release::release_entry;
use super::sequence;
use crate::agent::apply::write_ahead::{self, Intent};
use crate::agent::apply::{PreparedObject, check_namespace, prepare};
use crate::agent::helm::command::Workspace;
use crate::agent::helm::flags::Verb;
use crate::agent::helm::record::{self, Record, Revision};
use crate::agent::helm::values::{ValuesFrom, merged_values};
use crate::agent::helm::{chart_hooks, crds, fleet};
use crate::agent::inventory::{InventoryWriter, OtherOwner};
use crate::agent::pass::{Gate, Inputs, all_or_first, concurrently};
use crate::api::{Entry, Failure, ObjectId, Options, Reason, Sequence, digest, sha256};
use crate::content::Payload;
use crate::manifest::{text_at, to_yaml};
use crate::render::chart_files;
use crate::render::helm_marks::{release_id, release_of};
use crate::runtime::objects::about;

pub async fn deploy(
    inputs: &Inputs<'_>,
    payload: &Payload,
    inventory: &mut InventoryWriter,
    values_from: &mut ValuesFrom,
) -> Result<Gate, Failure> {
    let release = release_id(inputs.spec);
    check_namespace(&release.namespace, inputs.spec)?;
    let values = merged_values(inputs, values_from).await?;
    let sequence = sequence::resume(inputs.spec, inventory, values_from.digest());
    let hash = release_hash(inputs, payload, &values).await?;
    // Reading this first shows that the account has any business with the release.
    let history = record::history(&inputs.client, &release).await?;
    check_no_conflict(inputs, inventory, &hash).await?;
    if adopt_if_installed(inputs, inventory, &history, &hash, &sequence).await? {
        return Ok(Gate::Open);
    }
    record::recover_if_interrupted(&inputs.client, &release).await?;
    if inventory.sequence.revision == sequence.revision {
        if let Gate::Closed(why) = chart_hooks::settle(inputs, inventory, &history).await? {
            return Ok(Gate::Closed(why));
        }
        chart_hooks::allow_another_try(inputs, inventory)?;
    }

    let slot = await_slot(inputs, inventory).await?;
    let workspace = fill_workspace(inputs, payload, &values).await?;
    let warnings = crds::install(inputs, &workspace, &payload.chart).await?;
    let verb = Verb::after(&history);
    if verb == Verb::Upgrade
        && let Some(base) = record::base_of(&history)
        && let Some(mut record) = Record::read(&inputs.client, &base.address).await?
    {
        record.drop_removed_apis(inputs).await?;
    }
    // An install trims no history, so each failed one would stay.
    if verb == Verb::Install && history.iter().all(|revision| revision.is_ours) {
        record::forget(&inputs.client, &history[..history.len().saturating_sub(1)]).await?;
    }
    let number = history.last().map_or(1, |last| last.number + 1);
    let revision = sequence.revision.clone();
    let run = HelmRun { inputs, workspace: &workspace, payload, verb, hash: &hash, number, sequence, warnings };
    let result = run.run(inventory).await;
    drop(slot);

    let history = record::history(&inputs.client, &release).await?;
    let objects = match result {
        Ok(objects) => objects,
        Err(failure) if failure.reason == Reason::ReleaseFailed && inventory.sequence.revision == revision => {
            let _ = chart_hooks::settle(inputs, inventory, &history).await?;
            return Err(chart_hooks::failure(inventory).unwrap_or(failure));
        }
        Err(failure) => return Err(failure),
    };
    chart_hooks::note_success(inventory);
    fleet::disown(&inputs.client, &history).await?;
    note_installed(inputs, inventory, &objects, read_objects(inputs, &objects).await?, history.last());
    Ok(Gate::Open)
}

/// A digest of all that decides a release. Unlike the names of Contents, it is the same in every GitRepo.
async fn release_hash(inputs: &Inputs<'_>, payload: &Payload, values: &Value) -> Result<String, Failure> {
    let options = Options { force_sync_generation: 0, ..inputs.spec.options.deployed_part() };
    // The key keeps whoever reads the inventory from guessing a weak password among the values.
    let settings = digest(&(inputs.cluster.digest_key().await?, values, options));
    let payload = payload.clone();
    let hash = move || {
        let files: BTreeMap<_, _> =
            payload.into_files().into_iter().map(|(path, bytes)| (path, sha256(&[&bytes]))).collect();
        digest(&(files, settings))
    };
    Ok(spawn_blocking(hash).await?)
}

async fn check_no_conflict(inputs: &Inputs<'_>, inventory: &mut InventoryWriter, hash: &str) -> Result<(), Failure> {
    let Err(conflict) = release_entry(inputs, hash) else { return Ok(()) };
    let awaited = Entry { hash: hash.to_owned(), ..Entry::new(release_id(inputs.spec), "") };
    write_ahead::wait_in_line(inputs, inventory, vec![awaited]).await?;
    Err(conflict)
}

/// Takes the release as it is, if it is whole and just what is wanted. Another bundle may have installed it,
/// or the agent may have stopped just after Helm. Running Helm again would repeat its hooks.
async fn adopt_if_installed(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    history: &[Revision],
    hash: &str,
    sequence: &Sequence,
) -> Result<bool, Failure> {
    let is_wanted = |last: &&Revision| last.status == "deployed" && last.stamp == format!("{hash}-{}", last.number);
    let Some(last) = history.last().filter(is_wanted) else { return Ok(false) };
    let is_installed_by_us = inventory.entries.iter().any(|entry| entry.id().is_release() && entry.uid == last.uid);
    let is_forced = inventory.force_sync_generation != inputs.spec.options.force_sync_generation;
    let Some(record) =
        Record::read(&inputs.client, &last.address).await?.filter(|_| !(is_installed_by_us && is_forced))
    else {
        return Ok(false);
    };
    let Ok(mut objects) = prepare(inputs, record.objects(inputs).await?).await else { return Ok(false) };
    let completed_jobs = completed_jobs_of(inputs, inventory, hash);
    objects.retain(|object| completed_jobs.iter().all(|job| !job.is(&object.id)));
    let found = read_objects(inputs, &objects).await?;
    if found.len() < objects.len() || has_gone_by_another_name(inputs, inventory, &found) {
        return Ok(false);
    }
    let mut entries: Vec<_> = objects.iter().map(|object| Entry { wave: 0, ..object.entry() }).collect();
    // The record holds what was left to others, so its manifests may hash otherwise than the chart's.
    for entry in &mut entries {
        let shares_the_release =
            |owner: &OtherOwner| owner.deployment.entries().iter().any(|listed| listed.hash == hash);
        if let Some(owner) = inputs.owners.of(&entry.id()).into_iter().find(shares_the_release) {
            entry.hash = owner.entry.hash;
        }
    }
    entries.extend(completed_jobs);
    let release = Some(release_entry(inputs, hash)?);
    let warnings = if is_installed_by_us { inventory.warnings.clone() } else { Vec::new() };
    let intent = Intent { objects: &entries, release, sequence: sequence.clone(), warnings, ..Intent::default() };
    write_ahead::record(inputs, inventory, intent).await?;
    chart_hooks::note_success(inventory);
    fleet::disown(&inputs.client, history).await?;
    note_installed(inputs, inventory, &[], found, Some(last));
    Ok(true)
}

/// Whether the bundle has had another release meanwhile, which may have changed objects behind this one's record.
fn has_gone_by_another_name(inputs: &Inputs<'_>, inventory: &InventoryWriter, found: &[LiveObject]) -> bool {
    let own = release_id(inputs.spec);
    let is_another = |release: &ObjectId| release.is_release() && *release != own;
    let lists_another = inventory.entries.iter().any(|entry| is_another(&entry.id()));
    lists_another && found.iter().any(|object| object.release.as_ref().is_some_and(is_another))
}

/// What any inventory of this very release knows to be complete. Helm's record may have left these Jobs out.
fn completed_jobs_of(inputs: &Inputs<'_>, inventory: &InventoryWriter, hash: &str) -> Vec<Entry> {
    let others = inputs.owners.of(&release_id(inputs.spec));
    let inventories = others.iter().map(|owner| owner.deployment.entries()).chain([inventory.entries.as_slice()]);
    let of_the_release = inventories.filter(|entries| entries.iter().any(|entry| entry.hash == hash));
    let completed = of_the_release.flatten().filter(|entry| !entry.stale && entry.succeeded == Some(true));
    let by_id: BTreeMap<_, _> = completed.map(|entry| (entry.id(), entry.clone())).collect();
    by_id.into_values().collect()
}

async fn fill_workspace(inputs: &Inputs<'_>, payload: &Payload, values: &Value) -> Result<Workspace, Failure> {
    if !inputs.spec.options.helm.skip_schema_validation {
        let chart = payload.chart.clone();
        let limits = *inputs.limits;
        spawn_blocking(move || chart_files::check_schemas(&chart, &limits)).await??;
    }
    let workspace = Workspace::new(inputs)?;
    chart_files::write(&workspace.path().join("chart"), payload.chart.clone()).await?;
    tokio::fs::write(workspace.path().join("values.yaml"), to_yaml(values)).await?;
    Ok(workspace)
}

fn note_installed(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    applied: &[PreparedObject],
    found: Vec<LiveObject>,
    revision: Option<&Revision>,
) {
    let uids = found.into_iter().map(|object| (object.id, object.uid)).collect();
    write_ahead::note_uids(&mut inventory.entries, &uids);
    write_ahead::note_ignored(&mut inventory.entries, applied.iter());
    let release = release_id(inputs.spec);
    if let Some(revision) = revision
        && let Some(entry) = inventory.entries.iter_mut().find(|entry| entry.is(&release))
    {
        entry.version = revision.number.to_string();
        entry.uid.clone_from(&revision.uid);
    }
}

struct LiveObject {
    id: ObjectId,
    uid: String,
    /// The release that applied it last.
    release: Option<ObjectId>,
}

/// Leaves out the objects that are missing.
async fn read_objects(inputs: &Inputs<'_>, objects: &[PreparedObject]) -> Result<Vec<LiveObject>, Failure> {
    let reads = objects.iter().map(|PreparedObject { address, .. }| async move {
        let live = inputs.client.get(address).await.map_err(about(address))?;
        Ok(live.map(|live| LiveObject {
            id: address.id(),
            uid: text_at(&live, "/metadata/uid").to_owned(),
            release: release_of(&live),
        }))
    });
    Ok(all_or_first(concurrently(reads.collect()).await)?.into_iter().flatten().collect())
}
