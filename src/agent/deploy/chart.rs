//! Installs or upgrades a release.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::agent::apply::applier::{Applier, DryRun, all_or_first, concurrently};
use crate::agent::apply::prepare::{PreparedObject, check_namespace};
use crate::agent::helm::command::Workspace;
use crate::agent::helm::record::{Record, record_place};
use crate::agent::helm::{MANAGER, keep_marker};
use crate::agent::reconcile::Pass;
use crate::api::names::MANAGED_LABEL;
use crate::api::{DeploymentSpec, Entry, Failure, MIB, ObjectId, Reason};
use crate::content::{Payload, write_files};
use crate::manifest::{Object, text_at, to_yaml, to_yaml_stream};
use crate::render::chart_output::{END, FILE_ANNOTATION, Output};
use crate::render::finish::place_in_namespace;
use crate::render::naming::release_name;
use crate::render::program::Program;
use crate::render::values::Values;
use crate::runtime::objects::{about, failure};

const DEFAULT_HISTORY: u32 = 2;

fn flags(spec: &DeploymentSpec) -> Vec<String> {
    let helm = &spec.options.helm;
    // Whether objects may be taken over is decided in `check_ownership`, which knows the inventories.
    let always = "--install --values=values.yaml --post-renderer=towline --server-side=true --force-conflicts --take-ownership --reset-values \
                  --disable-openapi-validation --hide-notes";
    let switches = [
        ("--wait=watcher", helm.timeout_seconds > 0),
        ("--wait-for-jobs", helm.wait_for_jobs),
        ("--rollback-on-failure", helm.atomic),
        ("--enable-dns", !helm.disable_dns),
        ("--skip-schema-validation", helm.skip_schema_validation),
        // They bypass the post-renderer, and so would bypass the Policy.
        ("--skip-crds", !spec.allowed_namespaces.is_empty()),
    ];
    let mut flags: Vec<_> = always
        .split_whitespace()
        .chain(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| *flag))
        .map(str::to_owned)
        .collect();
    flags.push(format!("--history-max={}", if helm.max_history == 0 { DEFAULT_HISTORY } else { helm.max_history }));
    flags.push(format!("--labels={MANAGED_LABEL}=true"));
    flags.push(format!("--description=Towline: commit {}", crate::api::text::short(&spec.commit)));
    flags.extend((helm.timeout_seconds > 0).then(|| format!("--timeout={}s", helm.timeout_seconds)));
    flags
}

/// Helm's failure, named for whether it had begun to write.
pub fn classify(failure: Failure, has_begun: bool) -> Failure {
    let says = |signs: &[&str]| signs.iter().any(|sign| failure.message.contains(sign));
    let is_passing = failure.retry
        || says(&["connection re", "unreachable", "i/o timeout", "EOF", "Internal error", "the server ", "etcdserver"]);
    match (&failure.reason, has_begun) {
        (Reason::RenderFailed, false) if says(&["is forbidden"]) => {
            Failure { reason: Reason::Forbidden, retry: true, ..failure }
        }
        (Reason::RenderFailed, true) => {
            Failure { reason: Reason::ReleaseFailed, retry: is_passing || says(&["is forbidden"]), ..failure }
        }
        _ => Failure { retry: is_passing, ..failure },
    }
}

impl Pass<'_> {
    pub async fn deploy_chart(&mut self, payload: Payload) -> Result<(), Failure> {
        let deployment = self.deployment.clone();
        let (spec, namespace) = (&deployment.spec, deployment.spec.options.effective_namespace());
        let release = ObjectId::release(namespace, &release_name(&spec.bundle, &spec.options));
        check_namespace(namespace, spec)?;
        self.claims().is_shared(&release, &spec.digest)?;
        let workspace = Workspace::new(self)?;
        write_files(&workspace.path().join("chart"), payload.chart.clone()).await?;
        std::fs::write(workspace.path().join("values.yaml"), to_yaml(&self.values().await?))?;
        self.recover(&release).await?;
        let mut helm = workspace.helm("upgrade", namespace)?;
        helm.command.args(flags(spec)).args(["--", &release.name, "./chart"]);
        let targets = self.run_upgrade(helm, &workspace, &payload, &release).await?;

        let history = Record::history(&self.session, namespace, &release.name).await?;
        self.disown_from_fleet(&history).await?;
        let reads =
            targets.iter().map(|target| async { self.session.get(&target.place).await.map_err(about(&target.place)) });
        let lives = all_or_first(concurrently(reads.collect()).await)?;
        let uids: HashMap<_, _> = targets
            .iter()
            .zip(&lives)
            .filter_map(|(target, live)| Some((&target.id, text_at(live.as_ref()?, "/metadata/uid"))))
            .collect();
        for entry in self.ledger.inventory.entries.iter_mut().filter(|entry| !entry.stale) {
            if let Some(record) = history.last().filter(|_| entry.is(&release)) {
                (entry.version, entry.uid) =
                    (text_at(record, "/labels/version").into(), text_at(record, "/uid").into());
            } else if let Some(uid) = uids.get(&entry.id()).filter(|uid| **uid != entry.uid) {
                (entry.uid, entry.succeeded) = ((*uid).to_owned(), None);
            }
        }
        self.memo.sightings.clear();
        Ok(())
    }

    async fn values(&mut self) -> Result<Value, Failure> {
        let mut layers = Vec::new();
        for name in self.spec().values.clone() {
            layers.push(self.content(&name).await?);
        }
        let mut merged = Values::from_layers(&layers)?;
        self.lay_values_from(&mut merged.values).await?;
        let values = Value::Object(merged.values);
        self.redactor.learn_values(&values);
        Ok(values)
    }

    /// Helm refuses to touch a release that it was killed in the middle of. What that run added is in the inventory.
    pub async fn recover(&self, release: &ObjectId) -> Result<(), Failure> {
        let history = Record::history(&self.session, &release.namespace, &release.name).await?;
        let is_stuck = |metadata: &&Value| {
            ["pending-", "uninstalling"].iter().any(|status| text_at(metadata, "/labels/status").starts_with(status))
        };
        let Some(stuck) = history.last().filter(is_stuck) else { return Ok(()) };
        let Some(mut record) = Record::listed(&self.session, stuck).await? else { return Ok(()) };
        tracing::info!(%release, status = record.status(), "recovering an interrupted release");
        json_patch::merge(&mut record.release, &json!({"info": {"status": "failed", "description": "Interrupted"}}));
        record.store(&self.session).await
    }

    /// Returns what the release now consists of.
    async fn run_upgrade(
        &mut self,
        helm: Program,
        workspace: &Workspace,
        payload: &Payload,
        release: &ObjectId,
    ) -> Result<Vec<PreparedObject>, Failure> {
        let (agent, options) = (self.agent, &self.spec().options.helm);
        let places =
            if options.timeout_seconds > 0 || options.atomic { &agent.helm_waiting } else { &agent.helm_working };
        self.worker = None;
        let (_place, listener) = (places.acquire().await, workspace.post_renderer().await?);
        let (limits, mut targets) = (&agent.settings.limits, None);
        let mut run = std::pin::pin!(helm.run(limits));
        loop {
            tokio::select! {
                result = &mut run => {
                    result.map_err(|failure| classify(failure, targets.is_some()))?;
                    return targets.ok_or_else(|| Failure::transient(Reason::ReleaseFailed, "Helm did not call its post-renderer"));
                }
                () = tokio::time::sleep(std::time::Duration::from_secs(limits.render_seconds)), if targets.is_none() => {
                    return Err(crate::api::Limits::exceeded("the time that the chart takes to render", "renderSeconds", limits.render_seconds));
                }
                call = listener.accept() => targets = Some(self.post_render(call?.0, payload, release).await?),
            }
        }
    }

    async fn post_render(
        &mut self,
        mut helm: UnixStream,
        payload: &Payload,
        release: &ObjectId,
    ) -> Result<Vec<PreparedObject>, Failure> {
        let (limits, mut text) = (&self.agent.settings.limits, Vec::new());
        (&mut helm).take(limits.rendered_mib * MIB + 1).read_to_end(&mut text).await?;
        limits.check_rendered(text.len())?;
        let Output { objects, mut hooks } = Output::of(text, payload, limits).await?;
        for hook in &mut hooks {
            self.confine_hook(hook).await?;
        }
        let mut targets = self.targets(objects).await?;
        self.prepare_release(
            &mut targets,
            release,
            hooks.iter().any(|hook| text_at(hook, "/metadata/annotations/helm.sh~1hook").contains("pre-")),
        )
        .await?;
        let labelled = targets.iter().map(|target| {
            let mut value = target.value.clone();
            json_patch::merge(&mut value, &json!({"metadata": {"annotations": {FILE_ANNOTATION: target.file}}}));
            value
        });
        let all: Vec<_> = labelled.chain(hooks).collect();
        // Helm takes no output for a failure, even from a chart that has none.
        let answer = if all.is_empty() { "# no objects\n".into() } else { to_yaml_stream(&all) };
        helm.write_all(format!("{answer}{END}").as_bytes()).await?;
        Ok(targets)
    }

    /// A hook is bound by the same namespace rules as any other object.
    async fn confine_hook(&mut self, hook: &mut Value) -> Result<(), Failure> {
        self.redactor.learn_object(hook);
        let object = Object { file: String::new(), value: hook.clone() };
        let (id, version) = (object.id(), object.group_version().1);
        let resource = self.session.resource(&id.group, version, &id.kind).await.map_err(|error| failure(&error))?;
        let placed =
            place_in_namespace(hook, resource.is_none_or(|resource| resource.namespaced), &self.spec().options);
        placed
            .and_then(|()| check_namespace(text_at(hook, "/metadata/namespace"), self.spec()))
            .map_err(|failure| failure.at(format_args!("the hook {id}")))
    }

    /// Tries, records and prepares everything, before Helm writes anything.
    async fn prepare_release(
        &mut self,
        targets: &mut [PreparedObject],
        release: &ObjectId,
        has_early_hooks: bool,
    ) -> Result<(), Failure> {
        let (session, deployment) = (self.session.clone(), self.deployment.clone());
        let (spec, limits) = (&deployment.spec, &self.agent.settings.limits);
        self.claim(targets)?;
        let crds = targets.iter().filter(|target| target.id.is_crd()).map(|target| target.id.name.clone()).collect();
        let applier = Applier { session: &session, options: &spec.options, manager: MANAGER, changing_crds: crds };
        let history = Record::history(&session, &release.namespace, &release.name).await?;
        let trials = match applier.try_all(&mut targets.iter_mut().collect::<Vec<_>>()).await {
            // A hook may be there to clear the way.
            Err(failure) if has_early_hooks && !history.is_empty() && failure.reason == Reason::ImmutableField => {
                vec![DryRun::default(); targets.len()]
            }
            other => other?,
        };
        if history.is_empty() && !spec.options.helm.take_ownership {
            self.check_ownership(targets, &trials, release).await?;
        }
        // Helm compares with the last revision that worked, or else with the last.
        let (wanted, mut dropped): (HashSet<_>, _) =
            (targets.iter().map(|target| target.id.clone()).collect(), Vec::new());
        let mut own = HashSet::new();
        if let Some(metadata) =
            history.iter().rfind(|metadata| metadata["labels"]["status"] == "deployed").or(history.last())
            && let Some(base) = Record::listed(&session, metadata).await?
        {
            for object in base.objects(limits).await? {
                match base.place_of(&session, &object).await? {
                    Some(place) if wanted.contains(&place.id()) => drop(own.insert(place.id())),
                    Some(place) => {
                        // A bundle that is pruning may be about to lift an earlier shield.
                        let _claims = self.site.claims.lock().await;
                        keep_marker::add(&session, &place).await?;
                    }
                    None => {}
                }
            }
            dropped = base.entries(&session, limits, |id| wanted.contains(id)).await?;
        }
        let shared = self.claims().is_shared(release, &spec.digest)?;
        self.record(
            targets,
            Some(Entry { hash: spec.digest.clone(), shared, ..Entry::new(release.clone(), "") }),
            dropped,
        )
        .await?;
        self.ensure_namespace(true).await?;
        for (target, trial) in targets.iter_mut().zip(&trials) {
            let is_shielded =
                trial.existing.as_ref().is_some_and(|metadata| keep_marker::is_on(&json!({"metadata": metadata})));
            // A bundle that it is moving from still needs the shield, and lifts it when it prunes.
            if is_shielded && self.claims().on(&target.id).is_empty() {
                keep_marker::remove(&session, &target.place).await?;
            }
            applier.make_way(target, trial).await?;
            // Undoing a failure would delete what this revision only took over.
            if spec.options.helm.atomic && trial.existing.is_some() && !own.contains(&target.id) {
                keep_marker::add_to_manifest(&mut target.value);
            }
        }
        Ok(())
    }

    /// A first install takes only what is its own already, or moves over from another bundle.
    async fn check_ownership(
        &self,
        targets: &[PreparedObject],
        trials: &[DryRun],
        release: &ObjectId,
    ) -> Result<(), Failure> {
        for (target, _) in targets.iter().zip(trials).filter(|(_, trial)| trial.existing.is_some()) {
            let is_listed = self.deployment.entries().iter().any(|entry| entry.is(&target.id))
                || !self.claims().on(&target.id).is_empty();
            if is_listed || (target.id.is_namespace() && target.id.name == release.namespace) {
                continue;
            }
            let live = self.session.get(&target.place).await.map_err(about(&target.place))?;
            if live.is_some_and(|live| {
                live["metadata"]["annotations"][crate::agent::helm::RELEASE_ANNOTATION] != *release.name
            }) {
                let problem = "it exists and is no part of this release; set helm.takeOwnership to take it over";
                return Err(target.blame(Failure::transient(Reason::ObjectExists, problem)));
            }
        }
        Ok(())
    }

    /// The objects of the revision that was installed.
    pub async fn release_objects(&mut self, entry: &Entry) -> Result<Vec<Object>, Failure> {
        let record = Record::read(&self.session, record_place(entry)).await?;
        let Some(record) = record else { return Ok(Vec::new()) };
        self.redactor.learn_values(&record.release["config"]);
        record.objects(&self.agent.settings.limits).await
    }
}
