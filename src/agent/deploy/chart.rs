//! Installs or upgrades a Helm release.
//!
//! Helm hands its output to the agent before it writes anything, as to a post-renderer. So one run
//! gets the same dry run, ownership check and write-ahead inventory as plain manifests.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio::task::spawn_blocking;

use super::prepare_release::{prepare_release, release_entry};
use crate::agent::apply::{PreparedObject, check_namespace, prepare, write_ahead};
use crate::agent::helm::command::{Stage, Workspace, classify};
use crate::agent::helm::ownership::release_id;
use crate::agent::helm::values::{ValuesFrom, merged_values};
use crate::agent::helm::{flags, fleet, record, relay};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::{Inputs, all_or_first, concurrently};
use crate::api::{Failure, Limits, ObjectId, Reason};
use crate::content::{Payload, write_files};
use crate::manifest::{Object, text_at, to_yaml, to_yaml_stream};
use crate::render::chart_output::{ChartOutput, FILE_ANNOTATION};
use crate::render::finish::place_in_namespace;
use crate::runtime::objects::{ObjectAddress, about, failure};

pub async fn deploy(
    inputs: &Inputs<'_>,
    payload: &Payload,
    inventory: &mut InventoryWriter,
    values_from: &mut ValuesFrom,
) -> Result<(), Failure> {
    let release = release_id(inputs.spec);
    check_namespace(&release.namespace, inputs.spec)?;
    // A conflict over the release is found before any work is done for it.
    release_entry(inputs)?;
    let workspace = Workspace::new(inputs)?;
    write_files(&workspace.path().join("chart"), payload.chart.clone()).await?;
    let values = merged_values(inputs, values_from).await?;
    tokio::fs::write(workspace.path().join("values.yaml"), to_yaml(&values)).await?;
    record::recover_if_interrupted(&inputs.client, &release).await?;

    let addresses = run_helm(inputs, &workspace, payload, inventory).await?;

    let history = record::history(&inputs.client, &release).await?;
    fleet::disown(&inputs.client, &history).await?;
    write_ahead::note_uids(&mut inventory.entries, &read_uids(inputs, &addresses).await?);
    if let Some(installed) = history.last()
        && let Some(entry) = inventory.entries.iter_mut().find(|entry| entry.is(&release))
    {
        entry.version = installed.number.to_string();
        entry.uid.clone_from(&installed.uid);
    }
    Ok(())
}

/// Returns where the objects of the new revision are.
async fn run_helm(
    inputs: &Inputs<'_>,
    workspace: &Workspace,
    payload: &Payload,
    inventory: &mut InventoryWriter,
) -> Result<Vec<ObjectAddress>, Failure> {
    let release = release_id(inputs.spec);
    let mut helm = workspace.helm("upgrade", &release.namespace)?;
    helm.command.args(flags::for_upgrade(inputs.spec)).args(["--", &release.name, "./chart"]);
    let options = &inputs.spec.options.helm;
    let waits_for_health = options.timeout_seconds > 0 || options.atomic;
    let slots = if waits_for_health { &inputs.helm_slots.waiting } else { &inputs.helm_slots.working };
    inputs.worker.release();
    let _slot = slots.acquire().await;

    let post_renderer = relay::install(workspace).await?;
    let render_seconds = inputs.limits.render_seconds;
    let mut run = std::pin::pin!(helm.run(inputs.limits));
    let mut addresses = None;
    loop {
        tokio::select! {
            result = &mut run => {
                let stage = if addresses.is_some() { Stage::Writing } else { Stage::Rendering };
                result.map_err(|failure| classify(failure, stage))?;
                return addresses.ok_or_else(|| Failure::transient(Reason::ReleaseFailed, "Helm did not call its post-renderer"));
            }
            () = tokio::time::sleep(Duration::from_secs(render_seconds)), if addresses.is_none() => {
                return Err(Limits::exceeded("the time that the chart takes to render", "renderSeconds", render_seconds));
            }
            call = post_renderer.accept() => addresses = Some(post_render(inputs, call?.0, payload, inventory).await?),
        }
    }
}

async fn post_render(
    inputs: &Inputs<'_>,
    mut call: UnixStream,
    payload: &Payload,
    inventory: &mut InventoryWriter,
) -> Result<Vec<ObjectAddress>, Failure> {
    let rendered = relay::receive(&mut call, inputs.limits).await?;
    let ChartOutput { objects, mut hooks } = ChartOutput::of(rendered, payload, inputs.limits).await?;
    for hook in &mut hooks {
        confine_hook(inputs, hook).await?;
    }
    let mut objects = prepare(inputs, objects).await?;
    prepare_release(inputs, &mut objects, &hooks, inventory).await?;

    let addresses = objects.iter().map(|object| object.address.clone()).collect();
    let manifests: Vec<_> = objects.into_iter().map(with_file_name).chain(hooks).collect();
    relay::answer(call, &spawn_blocking(move || to_yaml_stream(&manifests)).await?).await?;
    Ok(addresses)
}

/// Helm sorts the answer back into files by this annotation.
fn with_file_name(mut object: PreparedObject) -> Value {
    json_patch::merge(&mut object.manifest, &json!({"metadata": {"annotations": {FILE_ANNOTATION: object.file}}}));
    object.manifest
}

/// A hook is bound by the same namespace rules as any other object.
async fn confine_hook(inputs: &Inputs<'_>, hook: &mut Value) -> Result<(), Failure> {
    inputs.redactor.learn_object(hook);
    let object = Object { file: String::new(), value: hook.clone() };
    let id = object.id();
    let (_, version) = object.group_version();
    let served = inputs.client.served_kind(&id, version).await.map_err(|error| failure(&error))?;
    let is_namespaced = served.is_none_or(|served| served.namespaced);
    let blame = |failure: Failure| failure.at(format_args!("the hook {id}"));
    place_in_namespace(hook, is_namespaced, &inputs.spec.options).map_err(blame)?;
    check_namespace(text_at(hook, "/metadata/namespace"), inputs.spec).map_err(blame)
}

async fn read_uids(inputs: &Inputs<'_>, addresses: &[ObjectAddress]) -> Result<HashMap<ObjectId, String>, Failure> {
    let reads = addresses.iter().map(|address| async move {
        let live = inputs.client.get(address).await.map_err(about(address))?;
        Ok(live.map(|live| (address.id(), text_at(&live, "/metadata/uid").to_owned())))
    });
    Ok(all_or_first(concurrently(reads.collect()).await)?.into_iter().flatten().collect())
}
