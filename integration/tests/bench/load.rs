//! What the stages put on the cluster.

use std::collections::HashSet;
use std::process::Command;

use jiff::Timestamp;

use super::report::seconds;
use crate::integration::support::*;
use crate::testing::webhook_samples;

/// Each of Towline's controllers has this many requests under way.
const PARALLEL: &str = "16";
const STANDBYS: &str = "jobs?labelSelector=towline.dev/standby,!towline.dev/gitrepo";

pub struct Request {
    pub path: String,
    pub body: Value,
}

/// A commit whose webhook has been sent.
pub struct Push {
    pub commit: String,
    pub sent_at: Timestamp,
}

/// Sends requests side by side. curl does it, because this unoptimised test binary would slow a baseline down.
pub fn send_all(method: &str, requests: impl IntoIterator<Item = Request>) {
    let pki = setting("TOWLINE_CLUSTER").join("pki").display().to_string();
    let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let options = format!(
        "request {method}\nheader \"content-type: application/{kind}\"\nhttp1.1\nfail\noutput /dev/null\n\
         cacert {pki}/ca.crt\ncert {pki}/admin.crt\nkey {pki}/admin.key\n"
    );
    let mut sections = Vec::new();
    for Request { path, body } in requests {
        let quoted_body = json!(body.to_string());
        sections.push(format!("url https://{NODE}:6443{path}\ndata {quoted_body}\n{options}"));
    }
    let flags = ["--no-progress-meter", "--fail-early", "--parallel", "--parallel-max", PARALLEL, "--config", "-"];
    run(Command::new("curl").args(flags), &sections.join("next\n")).unwrap();
}

/// A world whose GitRepos can be woken by webhook.
pub fn hooked_world() -> World {
    let world = World::new("admin");
    world.secret("hook", json!({"github": world.namespace}));
    world
}

/// The spec of a GitRepo that only a webhook wakes.
pub fn by_webhook() -> Value {
    json!({"disablePolling": true, "webhookSecret": "hook", "branch": "main"})
}

/// Commits what has been written, and sends the webhook.
pub fn announce(world: &World) -> Push {
    announce_to(world, 1)
}

/// Does the same for a repository that this many GitRepos follow.
pub fn announce_to(world: &World, followers: usize) -> Push {
    let commit = world.repo.commit();
    let address = webhook_service(world);
    let webhook = webhook_samples(&world.url(), "refs/heads/main", &commit, &world.namespace).remove(0);
    // The first request builds the client, which takes longer than the webhook does.
    assert_eq!(response_status("GET", &address, &[], ""), 405);
    let sent_at = Timestamp::now();
    assert_eq!(deliver(&address, &webhook), Reply::matched(followers));
    Push { commit, sent_at }
}

/// Makes a repository with one ConfigMap, and returns the request that creates its GitRepo.
fn prepare_repo(world: &World, name: &str, polling: &str) -> Request {
    Repository::new(&world.files.path().join(name)).set(name, "1");
    let url = format!("{}/{name}", world.server.url);
    let spec = json!({"repo": url, "pollingInterval": polling, "targetNamespace": world.namespace});
    let body = with(resource("GitRepo", json!({}), spec), json!({"metadata": {"name": name}}));
    Request { path: world.path("gitrepos"), body }
}

/// Creates GitRepos, each of a repository of its own with one ConfigMap. Returns the seconds until all are Ready.
pub fn deploy_repos(world: &World, count: usize, polling: &str) -> f64 {
    let requests: Vec<_> = (0..count).map(|number| prepare_repo(world, &format!("r{number}"), polling)).collect();
    let feed = world.feed("gitrepos");
    let mut ready = HashSet::new();

    let started = Timestamp::now();
    send_all("POST", requests);
    let last = feed.next(|repo| {
        if condition(repo, "Ready")["status"] == "True" && name_of(repo).starts_with('r') {
            ready.insert(uid(repo));
        }
        ready.len() == count
    });
    assert_eq!(world.value(&format!("r{}", count - 1)), "1");
    seconds(started, last.at)
}

/// Waits until the kubelet has wound up every Job and started every standby, so that neither slows the next figure.
pub fn await_idle(world: &World) {
    until("the next standby has been created", || !world.list(STANDBYS).is_empty());
    let is_idle = || {
        let standbys = world.list(STANDBYS).len();
        let pods = world.list("pods?fieldSelector=status.phase!%3DSucceeded");
        let jobs = world.list("jobs?fieldSelector=status.successful%3D0");
        pods.len() == standbys && jobs.len() == standbys && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
    };
    until("every Job has ended or waits", is_idle);
}

/// Deletes a world, and starts the controller and the agent afresh.
pub fn clear(world: World) {
    let kube = world.within(SYSTEM);
    let name = world.namespace.clone();
    drop(world);
    kube.wait_gone(&format!("namespaces/{name}"));
    scale(&kube, 0);
    scale(&kube, 1);
}

pub fn scale(kube: &Kube, replicas: usize) {
    let system = kube.within(SYSTEM);
    system.kubectl(&format!("scale deployment --all --replicas {replicas}"));
    system.kubectl("rollout status deployment");
    until("the old pods are gone", || system.list("pods").len() == 2 * replicas);
}
