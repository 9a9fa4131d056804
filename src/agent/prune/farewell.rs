//! What comes before and after the objects of a removal: the delete hooks, and the records of Helm releases.
//!
//! Helm itself uninstalls nothing, because it would delete in its own order and wait for nothing.

use crate::agent::apply::{PreparedObject, only_served, prepare, prepare_with};
use crate::agent::helm::record::{self, Record};
use crate::agent::hooks::name_generated;
use crate::agent::inventory::{InventoryWriter, OtherOwner};
use crate::agent::pass::Inputs;
use crate::api::{Entry, Failure, HookEvent, ObjectId, Options};
use crate::manifest::Object;
use crate::render::marks::{Marks, Role};
use crate::runtime::objects::ObjectAddress;

/// The delete hooks of the releases that go, and of the bundle itself if that goes.
pub async fn delete_hooks(
    inputs: &Inputs<'_>,
    inventory: &InventoryWriter,
    releases: &[ObjectId],
) -> Result<Vec<PreparedObject>, Failure> {
    if inputs.spec.skip_hooks {
        return Ok(Vec::new());
    }
    let mut hooks = Vec::new();
    for release in releases {
        hooks.extend(unless_hopeless(inputs, hooks_of_release(inputs, inventory, release).await).await?);
    }
    if inputs.spec.removal.is_some() && inventory.sequence.has_delete_hooks {
        hooks.extend(unless_hopeless(inputs, hooks_of_bundle(inputs, inventory).await).await?);
    }
    let mut runnable = Vec::new();
    for hook in hooks {
        if !has_lost_its_namespace(inputs, &hook.id).await {
            runnable.push(hook);
        }
    }
    Ok(runnable)
}

/// No commit can mend the hooks of a bundle that is leaving, and nothing rebuilds its Content.
async fn unless_hopeless(
    inputs: &Inputs<'_>,
    hooks: Result<Vec<PreparedObject>, Failure>,
) -> Result<Vec<PreparedObject>, Failure> {
    match hooks {
        Err(failure) if !failure.retry || failure.reason.is_a_lost_content() => {
            let failure = inputs.redactor.clean(failure).await;
            tracing::warn!("the delete hooks are not run: {failure}");
            Ok(Vec::new())
        }
        other => other,
    }
}

/// A namespace that is gone or terminating takes no new pods, so a hook there would never end.
async fn has_lost_its_namespace(inputs: &Inputs<'_>, hook: &ObjectId) -> bool {
    if hook.namespace.is_empty() {
        return false;
    }
    let namespace = inputs.cluster.as_agent().get(&ObjectAddress::core("Namespace", "", &hook.namespace)).await;
    namespace.is_ok_and(|namespace| namespace.is_none_or(|namespace| namespace["status"]["phase"] == "Terminating"))
}

async fn hooks_of_release(
    inputs: &Inputs<'_>,
    inventory: &InventoryWriter,
    release: &ObjectId,
) -> Result<Vec<PreparedObject>, Failure> {
    // A release that we recorded but never got to upgrade is still someone else's.
    let last = record::history(&inputs.client, release).await?.pop().filter(|last| last.is_ours);
    let Some(last) = last.filter(|_| !has_heir(inputs, release)) else { return Ok(Vec::new()) };
    let Some(record) = Record::read(&inputs.client, &last.address).await? else { return Ok(Vec::new()) };
    let hooks = record.delete_hooks(inputs).await?;
    if hooks.is_empty() {
        return Ok(Vec::new());
    }
    let mut addresses = record.located_objects(inputs).await?.into_iter().filter_map(|object| object.address);
    if addresses.any(|address| lives_on(inputs, inventory, &address.id())) {
        return Ok(Vec::new());
    }
    // The bundle may have moved to another namespace since.
    let placement = Options { default_namespace: release.namespace.clone(), ..Options::default() };
    prepare_hooks(inputs, hooks, &placement).await
}

async fn hooks_of_bundle(inputs: &Inputs<'_>, inventory: &InventoryWriter) -> Result<Vec<PreparedObject>, Failure> {
    let objects = inputs.payload().await?.objects;
    let (ordinary, mut hooks): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| Marks::of(&object.value).role == Role::Object);
    let ordinary = prepare(inputs, only_served(inputs, ordinary).await?).await?;
    if ordinary.iter().any(|object| lives_on(inputs, inventory, &object.id)) {
        return Ok(Vec::new());
    }
    hooks.retain(|hook| {
        [HookEvent::PreDelete, HookEvent::PostDelete].iter().any(|event| Marks::of(&hook.value).runs_at(*event))
    });
    prepare_hooks(inputs, hooks, &inputs.spec.options).await
}

async fn prepare_hooks(
    inputs: &Inputs<'_>,
    mut hooks: Vec<Object>,
    placement: &Options,
) -> Result<Vec<PreparedObject>, Failure> {
    name_generated(hooks.iter_mut().map(|hook| &mut hook.value), &inputs.spec.digest);
    prepare_with(inputs, only_served(inputs, hooks).await?, &[], placement).await
}

/// Whether an object stays in git under another name of its bundle or release. A delete hook might wipe its data.
fn lives_on(inputs: &Inputs<'_>, inventory: &InventoryWriter, id: &ObjectId) -> bool {
    let is_still_ours = inputs.spec.removal.is_none() && inventory.wanted().any(|entry| entry.is(id));
    !id.is_holder() && (is_still_ours || has_heir(inputs, id))
}

fn has_heir(inputs: &Inputs<'_>, id: &ObjectId) -> bool {
    inputs.owners.of(id).iter().any(OtherOwner::wants_it)
}

/// Of the bundles that share a release and leave together, all but one that has installed it step back.
pub async fn leave_shared_releases(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    releases: &mut Vec<ObjectId>,
) -> Result<(), Failure> {
    if releases.is_empty() {
        return Ok(());
    }
    let _ownership = inputs.cluster.ownership.lock(releases.clone()).await;
    let is_left_to_another = |release: &mut ObjectId| {
        let has_installed_it = |owner: &OtherOwner| !owner.entry.uid.is_empty();
        !has_heir(inputs, release) && inputs.owners.of(release).iter().any(has_installed_it)
    };
    for release in releases.extract_if(.., is_left_to_another) {
        inventory.entries.retain(|entry: &Entry| !entry.is(&release));
    }
    inventory.store().await
}

/// Removes a release's records, unless another bundle wants the release or has made it its own.
pub async fn forget_release(inputs: &Inputs<'_>, release: &ObjectId) -> Result<(), Failure> {
    let history = record::history(&inputs.client, release).await?;
    if !has_heir(inputs, release) && history.last().is_some_and(|last| last.is_ours) {
        record::forget(&inputs.client, &history).await?;
        tracing::info!(%release, "uninstalled");
    }
    Ok(())
}
