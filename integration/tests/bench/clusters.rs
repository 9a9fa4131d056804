//! One commit to a fleet. The clusters are simulated: this stage writes their heartbeats and reports.

use jiff::Timestamp;

use super::audit::{self, Audit};
use super::load::{announce, by_webhook, hooked_world, scale, send_all};
use super::memory::{Memory, memory};
use super::report::{self, seconds};
use crate::api::names::{heartbeat, hub_namespace};
use crate::integration::support::*;

const BUNDLES: usize = 50;

fn join(world: &World, numbers: std::ops::Range<usize>) {
    let names: Vec<_> = numbers.map(|number| format!("c{number}")).collect();
    for name in &names {
        world.create("clusters", name, resource("Cluster", json!({"fleet": "bench"}), json!({})));
    }
    for name in &names {
        let (cluster, now) = (format!("clusters/{name}"), format!("{:.6}", Timestamp::now()));
        world.wait_reason(&cluster, "Reachable", "WaitingForAgent");
        let beat = json!({"spec": {"renewTime": now, "leaseDurationSeconds": 36000}});
        world.within(&hub_namespace(&world.namespace, name)).patch(&format!("leases/{}", heartbeat(name)), beat);
        world.wait_reason(&cluster, "Reachable", "Heartbeat");
    }
}

/// Every BundleDeployment, with its path.
fn deployments(world: &World, clusters: usize) -> Vec<(String, Value)> {
    let of_cluster = |number| {
        let hub = world.within(&hub_namespace(&world.namespace, &format!("c{number}")));
        let all = eventually(|| {
            Some(hub.list("bundledeployments")).filter(|all| all.len() == BUNDLES).ok_or_else(|| hub.namespace.clone())
        });
        all.into_iter()
            .map(move |one| (hub.path(&format!("bundledeployments/{}", text_at(&one, "/metadata/name"))), one))
    };
    (0..clusters).flat_map(of_cluster).collect()
}

/// What an agent writes once it has applied a bundle of one object.
fn healthy((path, deployment): (String, Value)) -> (String, Value) {
    let (spec, generation) = (&deployment["spec"], &deployment["metadata"]["generation"]);
    let entry = json!({"version": "v1", "kind": "ConfigMap", "namespace": "default", "name": spec["bundle"], "uid": uid(&deployment)});
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "Deployed", "message": "everything is applied and healthy",
        "observedGeneration": generation, "lastTransitionTime": deployment["metadata"]["creationTimestamp"],
    });
    let status = json!({
        "observedGeneration": generation, "digest": spec["digest"], "commit": spec["commit"], "state": "Ready", "conditions": [ready],
        "inventory": {"recordedDigest": spec["digest"], "appliedDigest": spec["digest"], "entries": [entry]},
    });
    (format!("{path}/status"), json!({"status": status}))
}

fn write_bundles(world: &World, value: usize) {
    for number in 0..BUNDLES {
        world.repo.write(&format!("b{number}/fleet.yaml"), "");
        world.repo.write(&format!("b{number}/a.yaml"), config_map(&format!("b{number}"), &value.to_string()));
    }
}

/// Seconds from the webhook of a commit that changes every bundle until every BundleDeployment has it.
fn roll_out(world: &World, clusters: usize) -> (f64, Memory) {
    send_all("PATCH", deployments(world, clusters).into_iter().map(healthy));
    world.wait(APP, |repo| repo["status"]["summary"]["ready"] == BUNDLES * clusters);
    Audit::start().settle();
    write_bundles(world, clusters);
    let mut audit = Audit::start();
    let (commit, sent) = announce(world);
    audit.await_writes("bundledeployments", BUNDLES * clusters);
    let writes = audit.settle();
    println!("{clusters} clusters: {}", audit::tally(&writes));
    assert!(deployments(world, clusters).iter().all(|(_, deployment)| deployment["spec"]["commit"] == *commit));
    (seconds(sent, audit::last(&writes, "patch bundledeployments")), memory())
}

#[test]
fn stage() {
    let world = hooked_world();
    write_bundles(&world, 0);
    world.repo.commit();
    join(&world, 0..10);
    world.watch(
        "app",
        with(by_webhook(), json!({"targets": [{"clusterSelector": {"matchLabels": {"fleet": "bench"}}}]})),
    );
    let tenth = roll_out(&world, 10);
    join(&world, 10..100);
    let whole = roll_out(&world, 100);

    let edit = |(path, _)| (path, json!({"spec": {"commit": "direct", "digest": "direct"}}));
    let edits: Vec<_> = deployments(&world, 100).into_iter().map(edit).collect();
    scale(&world, 0);
    let started = Timestamp::now();
    send_all("PATCH", edits);
    let baseline = (seconds(started, Timestamp::now()), "5,000 direct patches, 16 at once");
    report::ratio("50 bundles × 100 clusters, webhook to all BundleDeployments updated", "s", whole.0, baseline, 2.0);
    report::tenfold("100 clusters", whole, "10", tenth);
}
