//! The Job that reads a commit.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use serde_json::{Value, json};

use super::observe::Observed;
use super::pod::pod_spec;
use crate::api::names::{COMMIT_ANNOTATION, GITREPO_LABEL, KUEUE_LABEL, REQUEST_ANNOTATION, identity, run_name};
use crate::api::request::{Request, STORED_DIGITS};
use crate::api::{GitRepo, GitRepoSpec, Snapshot, digest, to_json};
use crate::controller::shared::settings::Settings;
use crate::model::run::{Run, TICKET_ANNOTATION, TURN_ANNOTATION};
use crate::net::Url;

/// The list of stored Contents is bounded, because annotations may hold 256 KiB in all.
const MAX_STORED: usize = 3000;

pub fn job(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> DynamicObject {
    let name = run_name(repo, run.sequence);
    let mut body = json!({
        "metadata": request(repo, settings, observed, run).metadata(&name),
        "spec": {
            "suspend": true,
            "backoffLimit": 0,
            "activeDeadlineSeconds": settings.job_deadline_seconds,
            "template": {
                "metadata": {"labels": {GITREPO_LABEL: repo.name_any()}},
                "spec": pod_spec(settings, &observed.secrets),
            },
        },
    });
    json_patch::merge(&mut body, &update(repo, settings, observed, run));
    json_patch::merge(&mut body, &json!({"metadata": {"annotations": {TURN_ANNOTATION: run.turn}}}));

    let mut job = DynamicObject::new(&name, &ApiResource::erase::<Job>(&()));
    job.metadata = serde_json::from_value(body["metadata"].take()).unwrap_or_default();
    job.data = json!({"spec": body["spec"]});
    job
}

/// Returns all that can change while a Job is queued, as a merge patch.
pub fn update(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> Value {
    let pod_annotations = json!({
        COMMIT_ANNOTATION: run.ticket.request.commit,
        REQUEST_ANNOTATION: to_json(&request(repo, settings, observed, run)).to_string(),
    });
    let mut patch = json!({
        "metadata": {"annotations": {TICKET_ANNOTATION: to_json(&run.ticket).to_string()}},
        "spec": {"template": {"metadata": {"annotations": pod_annotations}}},
    });
    if run.offered_to_kueue {
        patch["metadata"]["labels"] = json!({KUEUE_LABEL: run.ticket.kueue});
    }
    patch
}

/// Returns what the Job's containers are told.
fn request(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> Request {
    let stored = observed.stored_contents.iter().take(MAX_STORED);
    let wanted = observed.following.as_ref().and_then(|following| following.wanted.as_ref());
    let origin = origin(&repo.spec);
    let of_same_origin = observed.highest_snapshot.as_deref().filter(|highest| highest.spec.origin == origin);
    Request {
        name: run_name(repo, run.sequence),
        namespace: repo.namespace().unwrap_or_default(),
        git_repo: repo.name_any(),
        uid: repo.uid().unwrap_or_default(),
        identity: identity(repo),
        source: repo.spec.source(),
        is_standby: false,
        origin,
        force_sync_generation: run.ticket.request.force,
        secrets: run.ticket.request.secrets.clone(),
        reader: reader(settings),
        promoted: wanted.map(|wanted| wanted.promoted.clone()),
        tested_charts: wanted.map(|wanted| wanted.charts.clone()).unwrap_or_default(),
        previous_commits: of_same_origin.map(commits_in).unwrap_or_default(),
        stored: stored.filter_map(|name| name.get(..STORED_DIGITS)).map(str::to_owned).collect(),
        limits: settings.limits,
        remote_resources: !settings.no_remote_resources,
    }
}

/// With another image or other limits, the same files might give other bundles.
pub fn reader(settings: &Settings) -> String {
    digest(&(&settings.job_image, settings.limits, settings.no_remote_resources))
}

pub fn commits_in(snapshot: &Snapshot) -> Vec<String> {
    [&snapshot.spec.commit].into_iter().chain(&snapshot.spec.ancestors).cloned().collect()
}

/// Going from HTTPS to SSH is only a change of credentials, so the URL counts by the repository that it names.
fn origin(spec: &GitRepoSpec) -> String {
    let repository = Url::parse(&spec.repo).ok().map(|url| url.identity());
    digest(&(repository, &spec.branch, &spec.revision, &spec.semver, &spec.paths, &spec.bundles))
}
