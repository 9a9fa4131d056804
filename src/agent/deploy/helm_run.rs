//! One run of Helm.
//!
//! Helm hands its output to the agent before it writes anything, as to a post-renderer. So one run
//! gets the same dry run, ownership check and write-ahead inventory as plain manifests.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::prepare_release::{NewRevision, prepare_release, set_aside_completed_jobs};
use super::sequence::is_job_to_skip;
use crate::agent::apply::{Applier, ApplyPhase, PreparedObject, check_namespace, prepare};
use crate::agent::health::{Health, Inquiry, by_kstatus, cause};
use crate::agent::helm::command::{Stage, Workspace, classify};
use crate::agent::helm::flags::{self, Verb};
use crate::agent::helm::{chart_hooks, relay, strings};
use crate::agent::hooks::name_generated;
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::{Gate, Inputs};
use crate::api::{Failure, Limits, Reason, Sequence, WAITING_FOR_HELM};
use crate::content::Payload;
use crate::manifest::{Object, documents, list_at, text_at, to_yaml_stream};
use crate::render::chart_output::{ChartOutput, FILE_ANNOTATION};
use crate::render::finish::place_in_namespace;
use crate::render::helm_marks::{HELM_MANAGER, release_id};
use crate::render::program::Program;
use crate::runtime::Turn;
use crate::runtime::objects::{ObjectAddress, failure};

/// While Helm runs, the agent looks this often for a newer commit, and for what Helm is waiting on.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Waits for a place among the Helm processes. If that takes long, status says so.
pub async fn await_slot(inputs: &Inputs<'_>, inventory: &mut InventoryWriter) -> Result<Turn, Failure> {
    inputs.worker.release();
    let mut slot = std::pin::pin!(inputs.helm_slots.take(inputs.spec));
    loop {
        if let Ok(slot) = timeout(LOOK_AGAIN, &mut slot).await {
            inventory.activity.clear();
            return Ok(slot);
        }
        require_not_overtaken(inputs)?;
        if inventory.activity != WAITING_FOR_HELM {
            WAITING_FOR_HELM.clone_into(&mut inventory.activity);
            inventory.store().await?;
        }
    }
}

fn require_not_overtaken(inputs: &Inputs<'_>) -> Result<(), Failure> {
    if inputs.owners.is_own_pass_overtaken() {
        return Err(Failure::transient(Reason::Waiting, "a newer revision has taken this one's place"));
    }
    Ok(())
}

pub struct HelmRun<'a> {
    pub inputs: &'a Inputs<'a>,
    pub workspace: &'a Workspace,
    pub payload: &'a Payload,
    pub verb: Verb,
    /// The digest of what the release is made from.
    pub hash: &'a str,
    /// The number that Helm will give the revision.
    pub number: u64,
    pub sequence: Sequence,
    pub warnings: Vec<String>,
}

impl HelmRun<'_> {
    /// Returns the objects of the new revision. Helm is killed if this ends before it does.
    pub async fn run(&self, inventory: &mut InventoryWriter) -> Result<Vec<PreparedObject>, Failure> {
        let inputs = self.inputs;
        let post_renderer = relay::install(self.workspace).await?;
        let render_deadline = Instant::now() + Duration::from_secs(inputs.limits.render_seconds);
        let mut helm = std::pin::pin!(self.helm(&["--post-renderer=towline"])?.run(inputs.limits));
        let mut objects = None;
        let mut inquiry = None;
        loop {
            tokio::select! {
                result = &mut helm => {
                    let stage = if objects.is_some() { Stage::Writing } else { Stage::Rendering };
                    result.map_err(|failure| with_cause(classify(failure, stage), inquiry.as_ref()))?;
                    let problem = "Helm did not call its post-renderer";
                    return objects.ok_or_else(|| Failure::transient(Reason::ReleaseFailed, problem));
                }
                call = post_renderer.accept() => objects = Some(self.post_render(call?.0, inventory).await?),
                () = sleep(LOOK_AGAIN) => self.look_around(objects.as_deref(), render_deadline, inventory, &mut inquiry).await?,
            }
        }
    }

    /// Fails if Helm is to be stopped. There are no `objects` while it renders.
    async fn look_around(
        &self,
        objects: Option<&[PreparedObject]>,
        render_deadline: Instant,
        inventory: &mut InventoryWriter,
        inquiry: &mut Option<Inquiry>,
    ) -> Result<(), Failure> {
        require_not_overtaken(self.inputs)?;
        if let Some(objects) = objects {
            self.note_activity(objects, inventory, inquiry).await;
        } else if Instant::now() > render_deadline {
            let limit = self.inputs.limits.render_seconds;
            return Err(Limits::exceeded("the time that the chart takes to render", "renderSeconds", limit));
        }
        Ok(())
    }

    fn helm(&self, more_flags: &[&str]) -> Result<Program, Failure> {
        let spec = self.inputs.spec;
        let release = release_id(spec);
        let mut helm = self.workspace.helm(self.verb.into(), &release.namespace)?;
        helm.command.args(flags::for_release(spec, self.verb, &format!("{}-{}", self.hash, self.number)));
        helm.command.args(more_flags).args(["--", &release.name, "./chart"]);
        Ok(helm)
    }

    /// This only informs, so an error here must not end a Helm that is half-way.
    async fn note_activity(
        &self,
        objects: &[PreparedObject],
        inventory: &mut InventoryWriter,
        inquiry: &mut Option<Inquiry>,
    ) {
        if let Err(failure) = chart_hooks::note_deleted_successes(self.inputs, inventory).await {
            tracing::warn!("cannot follow the hooks: {failure}");
        }
        let activity = match chart_hooks::follow(self.inputs, inventory).await {
            Ok(Gate::Closed(why)) => why,
            _ => self.first_unhealthy(objects, inquiry).await.unwrap_or_default(),
        };
        inventory.activity = self.inputs.redactor.mask(&activity).await;
        if let Err(failure) = inventory.store().await {
            tracing::warn!("cannot note what Helm waits for: {failure}");
        }
    }

    async fn first_unhealthy(&self, objects: &[PreparedObject], inquiry: &mut Option<Inquiry>) -> Option<String> {
        let can_be_unhealthy =
            |object: &&PreparedObject| object.id.is_claim() || ApplyPhase::of(&object.id) >= ApplyPhase::Workloads;
        for object in
            objects.iter().filter(|_| self.inputs.spec.options.helm.waits_for_health()).filter(can_be_unhealthy)
        {
            let live = self.inputs.client.get(&object.address).await.ok()??;
            // Helm's own wait goes by kstatus.
            let judged = by_kstatus(&live, &[], jiff::Timestamp::now());
            if judged == Health::Current {
                continue;
            }
            inquiry.take_if(|inquiry| inquiry.manifest_hash != object.hash);
            let inquiry = inquiry.get_or_insert_with(|| Inquiry::new(&object.hash));
            if cause::runs_pods(&object.id) && inquiry.is_due(&judged) {
                inquiry.look(self.inputs, &live, &judged).await;
            }
            return Some(format!("Helm is waiting for {}: {}", object.id, inquiry.health().unwrap_or(&judged).why()));
        }
        *inquiry = None;
        None
    }

    async fn post_render(
        &self,
        mut call: UnixStream,
        inventory: &mut InventoryWriter,
    ) -> Result<Vec<PreparedObject>, Failure> {
        let inputs = self.inputs;
        let mut warnings = self.warnings.clone();
        let mut rendered = relay::receive(&mut call, inputs.limits).await?;
        if strings::may_be_altered(&rendered) {
            match self.with_exact_strings(rendered.clone()).await {
                Ok(exact) => rendered = exact,
                Err(failure) => {
                    let failure = inputs.redactor.clean(failure).await;
                    warnings.push(format!("text blocks may differ in line breaks from `helm template`'s: {failure}"));
                }
            }
        }
        let ChartOutput { objects, mut hooks } = ChartOutput::of(rendered, self.payload, inputs.limits).await?;
        name_generated(&mut hooks, &self.sequence.revision);
        for hook in &mut hooks {
            warnings.extend(prepare_hook(inputs, hook).await?);
        }
        let mut objects = prepare(inputs, objects).await?;
        objects.retain(|object| !is_job_to_skip(inputs.spec, inventory, object));
        let revision = NewRevision { verb: self.verb, hash: self.hash, sequence: self.sequence.clone(), warnings };
        prepare_release(inputs, &mut objects, &mut hooks, revision, inventory).await?;
        let finished = set_aside_completed_jobs(inputs, &objects, inventory).await?;

        let kept = objects.iter_mut().filter(|object| !finished.contains(&object.id));
        let manifests: Vec<_> = kept.map(take_with_file_name).chain(hooks).collect();
        relay::answer(call, &spawn_blocking(move || to_yaml_stream(&manifests)).await?).await?;
        Ok(objects)
    }

    /// Renders the chart again with no post-renderer, and takes the line breaks of strings from that.
    async fn with_exact_strings(&self, rendered: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let limits = *self.inputs.limits;
        let release = self.helm(&["--dry-run=server", "--output=json"])?.render(&limits).await?;
        let restore = move || {
            let release: Value = serde_json::from_slice(&release).map_err(std::io::Error::from)?;
            let parts = list_at(&release, "/hooks").iter().chain([&release]);
            let exact: Vec<_> = parts.map(|part| text_at(part, "/manifest")).collect();
            let values_in = |text: &[u8]| -> Result<Vec<_>, Failure> {
                Ok(documents("Helm's output", text, &limits)?.into_iter().map(|document| document.value).collect())
            };
            let mut manifests = values_in(&rendered)?;
            strings::restore_all(manifests.iter_mut(), &values_in(exact.join("\n---\n").as_bytes())?);
            Ok(to_yaml_stream(&manifests).into_bytes())
        };
        spawn_blocking(restore).await?
    }
}

/// Helm says only that its wait has timed out.
fn with_cause(mut failure: Failure, inquiry: Option<&Inquiry>) -> Failure {
    if let Some(health) = inquiry.and_then(Inquiry::health) {
        failure.message = format!("{}: {}", failure.message, health.why());
    }
    failure
}

/// Helm sorts the answer back into files by this annotation.
fn take_with_file_name(object: &mut PreparedObject) -> Value {
    let mut manifest = object.manifest.take();
    json_patch::merge(&mut manifest, &json!({"metadata": {"annotations": {FILE_ANNOTATION: object.file}}}));
    manifest
}

/// A hook is bound by the same namespace rules as any other object, and is mended like one. Returns the warnings.
async fn prepare_hook(inputs: &Inputs<'_>, hook: &mut Value) -> Result<Vec<String>, Failure> {
    inputs.redactor.learn_object(hook);
    let object = Object { file: String::new(), value: hook.clone() };
    let id = object.id();
    let (_, version) = object.group_version();
    let served = inputs.client.served_kind(&id, version).await.map_err(|error| failure(&error))?;
    let is_namespaced = served.as_ref().is_none_or(|served| served.namespaced);
    let blame = |failure: Failure| failure.at(format_args!("the hook {id}"));
    place_in_namespace(hook, is_namespaced, &inputs.spec.options).map_err(blame)?;
    let namespace = text_at(hook, "/metadata/namespace").to_owned();
    check_namespace(&namespace, inputs.spec).map_err(blame)?;
    let Some(resource) = served else { return Ok(Vec::new()) };
    let address = ObjectAddress { resource, namespace, name: id.name };
    Ok(Applier { inputs, manager: HELM_MANAGER }.mend_hook(&address, hook).await)
}
