//! Going back, carrying a commit from stage to stage, and waiting for a window.

mod incidents;
mod promotion;
mod rollback;
mod windows;

use super::support::*;
use super::workloads::fixtures::{CONTAINER, with_container};

/// A healthy Deployment whose pods carry a version.
fn versioned(name: &str, version: &str) -> Value {
    with_container(healthy_workload(name), "env", json!([{"name": "VERSION", "value": version}]))
}

/// A Deployment whose pods carry a version, and never get ready.
fn broken(name: &str, version: &str) -> Value {
    with_container(unhealthy_workload(name), "env", json!([{"name": "VERSION", "value": version}]))
}

fn version_in(deployment: &Value) -> String {
    text_at(deployment, &format!("{CONTAINER}/env/0/value")).to_owned()
}

fn version_of(kube: &Kube, name: &str) -> String {
    version_in(&kube.get(&format!("deployments/{name}")))
}

/// Returns the versions that a Deployment has gone through, once the feed has caught up with `last`.
#[track_caller]
fn versions_up_to(feed: &Feed, name: &str, last: &str) -> Vec<String> {
    let mut versions = Vec::new();
    while versions.last().is_none_or(|version| version != last) {
        let change = feed.changes.recv_timeout(patience()).expect("the last version arrives");
        if name_of(&change.object) == name {
            versions.push(version_in(&change.object));
        }
    }
    versions.dedup();
    versions
}

/// Windows that are open for one minute in four years.
fn closed_windows() -> Value {
    json!([{"schedule": "0 0 29 2 *", "duration": "1m"}])
}

/// Returns both outputs, because notes and warnings go to standard error.
fn towline(kube: &Kube, line: &str) -> Result<String, String> {
    let arguments: Vec<_> = line.split(' ').collect();
    let output = kube.command("towline", &arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(format!("{}: {text}", output.status)) }
}

#[track_caller]
fn history_row(kube: &Kube, repo: &str, commit: &str) -> String {
    let history = towline(kube, &format!("history {repo}")).unwrap();
    let row = history.lines().find(|row| row.contains(&commit[..7]));
    row.unwrap_or_else(|| panic!("{commit} is not in {history}")).to_owned()
}

/// Commits a file that no bundle reads.
fn unrelated_commit(world: &World) -> String {
    world.repo.write("README.md", fastrand::u64(..)).commit()
}
