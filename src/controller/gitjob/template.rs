//! The Job that reads a commit.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use serde_json::{Value, json};

use super::observe::Observed;
use super::secrets::Secrets;
use crate::api::names::{COMMIT_ANNOTATION, GITREPO_LABEL, JOB_ACCOUNT, KUEUE_LABEL, run_name};
use crate::api::request::{self, Request, STORED_DIGITS};
use crate::api::{GitRepo, to_json};
use crate::controller::Settings;
use crate::git::KNOWN_HOSTS_VARIABLE;
use crate::model::run::{Run, TICKET_ANNOTATION, TURN_ANNOTATION};
use crate::net::tls::CA_VARIABLE;

const REQUEST_ANNOTATION: &str = "towline.dev/request";
/// Annotations may hold 256 KiB in all.
const MAX_STORED: usize = 3000;
const USER: u32 = 65532;
/// The controller's own settings that Jobs need too.
const INHERITED: [&str; 5] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", CA_VARIABLE, KNOWN_HOSTS_VARIABLE];

fn request(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> Request {
    Request {
        name: run_name(repo, run.sequence),
        namespace: repo.namespace().unwrap_or_default(),
        git_repo: repo.name_any(),
        uid: repo.uid().unwrap_or_default(),
        source: repo.spec.source(),
        force_sync_generation: run.ticket.ask.force,
        secrets: run.ticket.ask.secrets.clone(),
        stored: observed
            .stored
            .iter()
            .take(MAX_STORED)
            .filter_map(|name| Some(name.get(..STORED_DIGITS)?.to_owned()))
            .collect(),
        limits: settings.limits,
        remote_resources: !settings.no_remote_resources,
    }
}

/// All that can change while a Job is queued, as a merge patch.
pub fn update(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> Value {
    let request = to_json(&request(repo, settings, observed, run)).to_string();
    let mut patch = json!({
        "metadata": {"annotations": {TICKET_ANNOTATION: to_json(&run.ticket).to_string()}},
        "spec": {"template": {"metadata": {"annotations": {COMMIT_ANNOTATION: run.ticket.ask.commit, REQUEST_ANNOTATION: request}}}},
    });
    if run.offered {
        patch["metadata"]["labels"] = json!({KUEUE_LABEL: run.ticket.kueue});
    }
    patch
}

pub fn job(repo: &GitRepo, settings: &Settings, observed: &Observed, run: &Run) -> DynamicObject {
    let name = run_name(repo, run.sequence);
    let mut body = json!({
        "metadata": request(repo, settings, observed, run).metadata(&name),
        "spec": {
            "suspend": true,
            "backoffLimit": 0,
            "activeDeadlineSeconds": settings.job_deadline_seconds,
            "template": {"metadata": {"labels": {GITREPO_LABEL: repo.name_any()}}, "spec": pod_spec(settings, &observed.secrets)},
        },
    });
    json_patch::merge(&mut body, &update(repo, settings, observed, run));
    json_patch::merge(&mut body, &json!({"metadata": {"annotations": {TURN_ANNOTATION: run.turn}}}));
    let metadata = serde_json::from_value(body["metadata"].take()).unwrap_or_default();
    DynamicObject {
        metadata,
        ..DynamicObject::new(&name, &ApiResource::erase::<Job>(&())).data(json!({"spec": body["spec"]}))
    }
}

/// A volume, and which containers get it where.
struct Mount {
    name: &'static str,
    path: &'static str,
    containers: &'static [&'static str],
    source: Value,
}

fn mounts(secrets: &Secrets) -> Vec<Mount> {
    let field = |path, field: &str| json!({"path": path, "fieldRef": {"fieldPath": field}});
    let annotation = |path, key| field(path, &format!("metadata.annotations['{key}']"));
    let request = json!({"downwardAPI": {"items": [annotation("request", REQUEST_ANNOTATION), annotation("commit", COMMIT_ANNOTATION)]}});
    let token = json!({"projected": {"sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [field("namespace", "metadata.namespace")]}},
    ]}});
    let mount = |name, path, containers, source| Mount { name, path, containers, source };
    let mut mounts = vec![
        mount("request", request::REQUEST_DIRECTORY, &["clone", "apply"], request),
        mount("work", request::WORK_DIRECTORY, &["clone", "apply"], json!({"emptyDir": {}})),
        mount("tmp", "/tmp", &["apply"], json!({"emptyDir": {}})),
        mount("token", "/var/run/secrets/kubernetes.io/serviceaccount", &["apply"], token),
    ];
    let wanted: [(_, _, &'static [_], _); 3] = [
        ("git", request::GIT_SECRET_DIRECTORY, &["clone"], &secrets.git),
        ("verify", request::VERIFY_SECRET_DIRECTORY, &["clone"], &secrets.verify),
        ("helm", request::HELM_SECRET_DIRECTORY, &["apply"], &secrets.helm),
    ];
    for (name, path, containers, secret) in wanted.into_iter().filter(|(.., secret)| !secret.is_empty()) {
        mounts.push(mount(name, path, containers, json!({"secret": {"secretName": secret}})));
    }
    mounts
}

pub fn pod_spec(settings: &Settings, secrets: &Secrets) -> Value {
    let mounts = mounts(secrets);
    // The kubelet would expand $(NAME) in a value.
    let variable = |name: &&str| {
        Some(json!({"name": name, "value": std::env::var(name).ok().filter(|v| !v.is_empty())?.replace('$', "$$")}))
    };
    let container = |name: &str| {
        let own = mounts.iter().filter(|mount| mount.containers.contains(&name));
        let mut container = json!({
            "name": name,
            "image": settings.job_image,
            "args": ["job", name],
            "env": INHERITED.iter().filter_map(variable).collect::<Vec<_>>(),
            "volumeMounts": own.map(|mount| json!({"name": mount.name, "mountPath": mount.path})).collect::<Vec<_>>(),
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        });
        json_patch::merge(&mut container, &settings.job_container);
        container
    };
    let volume = |mount: &Mount| {
        let mut volume = mount.source.clone();
        volume["name"] = mount.name.into();
        volume
    };
    let mut spec = json!({
        "restartPolicy": "Never",
        "serviceAccountName": JOB_ACCOUNT,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 2,
        "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container("clone"), container("apply")],
        "volumes": mounts.iter().map(volume).collect::<Vec<_>>(),
    });
    json_patch::merge(&mut spec, &settings.job_pod);
    spec
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    /// A queued Job is replaced when this digest moves. That must follow from a real change to the pod.
    #[test]
    fn the_pod_digest_is_the_released_one() {
        // The second flag keeps this machine's proxy settings out of the pod.
        let flags = ["controller", "--job-image=towline:1", r#"--job-container={"env": []}"#];
        let matches = Settings::augment_args(clap::Command::new("controller")).get_matches_from(flags);
        let settings = Settings::from_arg_matches(&matches).unwrap();
        let secrets = Secrets { git: "git".into(), verify: "keys".into(), helm: "helm".into(), ..Secrets::default() };
        assert_eq!(crate::api::digest(&pod_spec(&settings, &secrets)), "9922efeae44185eb9558");
    }
}
