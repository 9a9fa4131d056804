//! Moving in from Flux and Argo CD, by the steps that `towline import` prints.
//!
//! Each test makes the state that the other tool leaves, unless it is given that tool's programs to run.

mod argocd;
mod flux;
mod options;

use std::collections::BTreeMap;
use std::process::Command;

use super::support::*;
use super::workloads::fixtures::{annotated, service};

const OBSOLETE: &str = "/metadata/annotations/obsolete";
/// The other tool knows this, and the import must not print it.
const PASSWORD: &str = "not-for-print";
/// This is on the other cluster.
const GATEWAY: &str = "services/gateway";

/// A Deployment with an annotation that git drops after the handover.
fn old_workload(name: &str) -> Value {
    annotated(healthy_workload(name), json!({"obsolete": "yes"}))
}

fn old_service(name: &str) -> Value {
    annotated(service(name, json!({})), json!({"obsolete": "yes"}))
}

/// Writes the chart `shop`. Its Deployment has the annotations of the value `notes`.
fn write_chart(world: &World) {
    let noted = annotated(healthy_workload("shop"), "NOTES".into()).to_string();
    world.repo.write("charts/shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    world.repo.write("charts/shop/templates/shop.yaml", noted.replace("\"NOTES\"", " {{ toJson .Values.notes }} "));
    world.repo.write("charts/shop/templates/service.yaml", service("shop", json!({})));
}

/// Waits until these Deployments have their pods, and returns the UIDs of all that must not be made again.
fn running_objects(world: &World, deployments: &[&str]) -> BTreeMap<String, String> {
    for name in deployments {
        world.wait(&format!("deployments/{name}"), |found| found["status"]["readyReplicas"] == 1);
    }
    let kinds = ["deployments", "replicasets", "services", "pods?labelSelector=app"];
    let of_kind = |kind| world.list(kind).into_iter().map(move |one| (format!("{kind} {}", name_of(&one)), uid(&one)));
    kinds.into_iter().flat_map(of_kind).collect()
}

/// A step that takes more than running its command.
enum ByHand<'a> {
    /// The file holds the import's YAML.
    Compare { file: &'a str },
    /// The command is to be run against the other cluster.
    Join { install: &'a str },
    /// The paused GitRepos are about to be let go.
    Unpause,
}

/// Runs `towline import` in the clone, and does as it says.
fn import_and_follow(world: &World, arguments: &[&str], mut by_hand: impl FnMut(ByHand<'_>)) -> String {
    let mut import = world.command("towline", &["import"]);
    let output = import.args(arguments).current_dir(&world.repo.directory).output().unwrap();
    let steps = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{steps}");
    let resources = String::from_utf8(output.stdout).unwrap();
    assert!(!resources.contains(PASSWORD) && !steps.contains(PASSWORD), "{resources}{steps}");
    let file = scratch_file(&resources);
    for line in steps.lines() {
        if line.starts_with("     towline cluster add ") {
            by_hand(ByHand::Join { install: &run_step(world, line) });
        } else if let Some(command) = line.strip_prefix("     ") {
            run_step(world, command);
        } else if line.contains("Commit and push the new files") {
            world.repo.commit();
        } else if line.contains("towline diff NAME --live") {
            by_hand(ByHand::Compare { file: file.to_str().unwrap() });
        } else if line.contains("These are paused") {
            by_hand(ByHand::Unpause);
        } else if line.contains("Apply the YAML") {
            world.kubectl(&format!("apply --filename {}", file.display()));
        }
    }
    steps
}

/// Runs a printed command in a shell, and returns its output.
fn run_step(world: &World, command: &str) -> String {
    let command = command.replace("--timeout=10m", &format!("--timeout={}s", patience().as_secs()));
    let binary = setting("TOWLINE_BINARY");
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-c", &command]).env("KUBECONFIG", &world.kubeconfig).env("PATH", path);
    run(&mut shell, "").unwrap_or_else(|error| panic!("{command}: {error}\n{}", world.towline("status").unwrap()))
}

/// Returns what a GitRepo that is not yet applied would change.
fn live_diff(world: &World, name: &str, file: &str) -> String {
    world.towline(&format!("diff {name} {} --live -f {file}", world.repo.directory.display())).unwrap()
}

fn push_to(world: &World, names: &[&str]) {
    let commit = world.repo.commit();
    for name in names {
        world.towline(&format!("sync {name} --commit {commit} --timeout {}s", patience().as_secs())).unwrap();
    }
}

fn has_obsolete_field(world: &World, deployment: &str) -> bool {
    world.get(&format!("deployments/{deployment}")).pointer(OBSOLETE).is_some()
}

fn apply_as(kube: &Kube, flags: &[&str], object: &Value) {
    run(kube.command("kubectl", &["apply", "-f", "-"]).args(flags), &object.to_string()).unwrap();
}

fn set_status(world: &World, object: &str, status: Value) {
    world.patch(&format!("{object}/status"), json!({"status": status}));
}
