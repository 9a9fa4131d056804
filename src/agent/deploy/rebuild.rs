//! Rebuilds the inventory of a restored BundleDeployment from its revision and the cluster. It changes no object.

use std::collections::HashMap;

use serde_json::Value;

use super::plan::Plan;
use super::prepare_release::release_entry;
use super::sequence;
use crate::agent::apply::write_ahead::{self, Intent};
use crate::agent::apply::{PreparedObject, only_served, prepare};
use crate::agent::helm::ownership::release_id;
use crate::agent::helm::record::{self, Record};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::{Inputs, all_or_first, concurrently};
use crate::api::{Entry, Failure, HookEvent, LEFT_OUT_OF_BACKUP, ObjectId, Sequence};
use crate::manifest::{Fields, Object, differences, text_at};
use crate::render::marks::is_hands_off;
use crate::runtime::objects::about;

/// What the restored revision consists of.
#[derive(Default)]
struct Revision {
    /// Hooks are not among these.
    objects: Vec<PreparedObject>,
    entries: Vec<Entry>,
    release: Option<Entry>,
    /// It takes no more to deploy it than to apply its objects.
    is_simple: bool,
    /// Nothing is known to be missing from it.
    is_whole: bool,
    has_delete_hooks: bool,
}

pub async fn rebuild(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    values_from_digest: &str,
) -> Result<(), Failure> {
    let spec = inputs.spec;
    let payload = inputs.contents.payload(&spec.content).await?;
    let mut revision = if payload.chart.is_empty() {
        of_manifests(inputs, payload.objects).await?
    } else {
        of_release(inputs).await?
    };
    // A deploy reports a conflict, and waits its turn.
    let count = revision.entries.len();
    revision.entries.retain(|entry| write_ahead::check_no_conflict(inputs, std::slice::from_ref(entry)).is_ok());
    revision.is_whole &= revision.entries.len() == count;

    let live = read_live(inputs, &revision.objects).await?;
    let was_ready = inputs.deployment.checkpoint().ready_digest == spec.digest;
    let has_run = was_ready && revision.is_whole && has_survived(&revision.objects, &live);
    let uids = uids_of_own(&revision.objects, &live, has_run);
    let is_applied = revision.is_whole && (has_run || revision.is_simple) && uids.len() == revision.objects.len();

    let mut sequence = Sequence { has_delete_hooks: revision.has_delete_hooks, ..Sequence::default() };
    if has_run && !revision.is_simple {
        sequence.revision = sequence::resume(spec, inventory, values_from_digest).revision;
        sequence.was_applied = true;
    }
    write_ahead::note_uids(&mut revision.entries, &uids);
    for job in revision.entries.iter_mut().filter(|entry| has_run && !entry.hook && is_job(&entry.id())) {
        job.succeeded = Some(true);
    }
    let intent = Intent { objects: &revision.entries, release: revision.release, sequence, ..Intent::default() };
    inventory.force_sync_generation = spec.options.force_sync_generation;
    write_ahead::record(inputs, inventory, intent).await?;
    if is_applied {
        inventory.applied_digest.clone_from(&spec.digest);
        values_from_digest.clone_into(&mut inventory.values_from_digest);
    }
    Ok(())
}

async fn of_manifests(inputs: &Inputs<'_>, objects: Vec<Object>) -> Result<Revision, Failure> {
    let count = objects.len();
    let served = only_served(inputs, objects).await?;
    let is_whole = served.len() == count;
    let plan = Plan::of(inputs, served).await?;
    Ok(Revision {
        entries: plan.entries(),
        release: None,
        is_simple: plan.is_simple(),
        is_whole,
        has_delete_hooks: plan.has_hook_at(&[HookEvent::PreDelete, HookEvent::PostDelete]),
        objects: plan.objects,
    })
}

async fn of_release(inputs: &Inputs<'_>) -> Result<Revision, Failure> {
    let history = record::history(&inputs.client, &release_id(inputs.spec)).await?;
    let Some(last) = history.last().filter(|last| last.is_ours) else { return Ok(Revision::default()) };
    let (hash, _number) = last.stamp.rsplit_once('-').unwrap_or_default();
    let (Ok(release), Some(record)) = (release_entry(inputs, hash), Record::read(&inputs.client, &last.address).await?)
    else {
        return Ok(Revision::default());
    };
    let objects = prepare(inputs, only_served(inputs, record.objects(inputs).await?).await?).await?;
    Ok(Revision {
        entries: objects.iter().map(|object| Entry { wave: 0, hook: false, ..object.entry() }).collect(),
        release: Some(Entry { version: last.number.to_string(), uid: last.uid.clone(), ..release }),
        is_whole: last.status == "deployed",
        objects,
        ..Revision::default()
    })
}

async fn read_live(inputs: &Inputs<'_>, objects: &[PreparedObject]) -> Result<HashMap<ObjectId, Value>, Failure> {
    let reads = objects.iter().map(|PreparedObject { address, .. }| async move {
        Ok(inputs.client.get(address).await.map_err(about(address))?.map(|live| (address.id(), live)))
    });
    Ok(all_or_first(concurrently(reads.collect()).await)?.into_iter().flatten().collect())
}

fn is_job(id: &ObjectId) -> bool {
    id.is("batch", "Job")
}

/// On a cluster that has none of the workloads, the hooks and Jobs have their work still to do.
fn has_survived(objects: &[PreparedObject], live: &HashMap<ObjectId, Value>) -> bool {
    let lasting: Vec<_> = objects.iter().filter(|object| !is_job(&object.id) && !object.id.is_holder()).collect();
    lasting.is_empty() || lasting.iter().any(|object| live.contains_key(&object.id))
}

/// An object counts as ours if the revision is known to have been applied, or if applying it would change nothing.
fn uids_of_own(
    objects: &[PreparedObject],
    live: &HashMap<ObjectId, Value>,
    has_run: bool,
) -> HashMap<ObjectId, String> {
    let uid_of = |object: &PreparedObject| {
        let Some(live) = live.get(&object.id) else {
            return (has_run && is_job(&object.id)).then(|| LEFT_OUT_OF_BACKUP.to_owned());
        };
        let may_have_been_found = object.marks.creates_only || is_hands_off(&live["metadata"]);
        let is_ours = has_run || differences(&object.manifest, live, Fields::OnlyWanted).is_empty();
        (is_ours && !may_have_been_found).then(|| text_at(live, "/metadata/uid").to_owned())
    };
    objects.iter().filter_map(|object| Some((object.id.clone(), uid_of(object)?))).collect()
}
