//! What the stages put on the cluster.

use std::collections::HashSet;
use std::process::Command;

use jiff::Timestamp;

use super::report::seconds;
use crate::integration::support::*;

/// As many as each of Towline's controllers has under way.
const PARALLEL: &str = "16";

/// Sends requests side by side. curl does it, because this unoptimised test binary would slow a baseline down.
pub fn send_all(method: &str, requests: impl IntoIterator<Item = (String, Value)>) {
    let pki = setting("TOWLINE_CLUSTER").join("pki").display().to_string();
    let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let options = format!(
        "request {method}\nheader \"content-type: application/{kind}\"\nhttp1.1\nfail\noutput /dev/null\n\
         cacert {pki}/ca.crt\ncert {pki}/admin.crt\nkey {pki}/admin.key\n"
    );
    let section = |(path, body): (String, Value)| {
        format!("url https://{NODE}:6443{path}\ndata {}\n{options}", json!(body.to_string()))
    };
    let config = requests.into_iter().map(section).collect::<Vec<_>>().join("next\n");
    let flags = ["--no-progress-meter", "--fail-early", "--parallel", "--parallel-max", PARALLEL, "--config", "-"];
    run(Command::new("curl").args(flags), &config).unwrap();
}

/// A world whose GitRepos can be woken by webhook.
pub fn hooked_world() -> World {
    let world = World::new("admin");
    world.secret("hook", json!({"github": world.namespace}));
    world
}

/// For a GitRepo that only a webhook wakes.
pub fn by_webhook() -> Value {
    json!({"disablePolling": true, "webhookSecret": "hook", "branch": "main"})
}

/// Commits what has been written, and sends the webhook. Returns the commit, and when the webhook left.
pub fn announce(world: &World) -> (String, Timestamp) {
    let (commit, address) = (world.repo.commit(), webhook_service(world));
    let webhook = crate::testing::webhook_samples(&world.url(), "refs/heads/main", &commit, &world.namespace).remove(0);
    // The first request builds the client, which takes longer than the webhook does.
    assert_eq!(http("GET", &address, &[], "").0, 405);
    let sent = Timestamp::now();
    assert_eq!(deliver(&address, &webhook), (200, "matched 1 GitRepos\n".into()));
    (commit, sent)
}

/// Creates GitRepos, each of a repository of its own with one ConfigMap. Returns the seconds until all are Ready.
pub fn deploy_repos(world: &World, count: usize, polling: &str) -> f64 {
    let gitrepo = |number| {
        let name = format!("r{number}");
        Repository::new(&world.files.path().join(&name)).set(&name, "1");
        let url = format!("{}/{name}", world.server.url);
        let spec = json!({"repo": url, "pollingInterval": polling, "targetNamespace": world.namespace});
        (world.path("gitrepos"), with(resource("GitRepo", json!({}), spec), json!({"metadata": {"name": name}})))
    };
    let (requests, feed, mut ready) =
        ((0..count).map(gitrepo).collect::<Vec<_>>(), world.feed("gitrepos"), HashSet::new());
    let started = Timestamp::now();
    send_all("POST", requests);
    let last = feed.next(|repo| {
        if condition(repo, "Ready")["status"] == "True" && text_at(repo, "/metadata/name").starts_with('r') {
            ready.insert(uid(repo));
        }
        ready.len() == count
    });
    assert_eq!(world.value(&format!("r{}", count - 1)), "1");
    seconds(started, last.at)
}

/// Waits until the kubelet has wound up every Job, so that one figure's leftovers do not slow the next.
pub fn await_idle(world: &World) {
    until("every Job has ended", || {
        world.list("pods?limit=1&fieldSelector=status.phase!%3DSucceeded").is_empty()
            && world.list("jobs?limit=1&fieldSelector=status.successful%3D0").is_empty()
    });
}

/// Deletes a world, and starts the controller and the agent afresh.
pub fn clear(world: World) {
    let (kube, name) = (world.within(SYSTEM), world.namespace.clone());
    drop(world);
    kube.wait_gone(&format!("namespaces/{name}"));
    for replicas in [0, 1] {
        scale(&kube, replicas);
    }
}

pub fn scale(kube: &Kube, replicas: usize) {
    let system = kube.within(SYSTEM);
    system.kubectl(&format!("scale deployment --all --replicas {replicas}"));
    system.kubectl("rollout status deployment");
    until("the old pods are gone", || system.list("pods").len() == 2 * replicas);
}
