//! One commit to a fleet. The clusters are simulated: this stage writes their heartbeats and reports.

use std::ops::Range;

use jiff::Timestamp;

use super::audit::{self, Audit};
use super::load::{Request, announce, by_webhook, hooked_world, scale, send_all};
use super::memory::memory;
use super::report::{self, Baseline, Cost, seconds};
use crate::api::names::{heartbeat, hub_namespace};
use crate::integration::support::*;

const BUNDLES: usize = 50;

fn join(world: &World, numbers: Range<usize>) {
    let names: Vec<_> = numbers.map(|number| format!("c{number}")).collect();
    for name in &names {
        world.create("clusters", name, resource("Cluster", json!({"fleet": "bench"}), json!({})));
    }
    for name in &names {
        let cluster = format!("clusters/{name}");
        let now = format!("{:.6}", Timestamp::now());
        world.wait_reason(&cluster, "Reachable", "WaitingForAgent");
        let hub = world.within(&hub_namespace(&world.namespace, name));
        let beat = json!({"spec": {"renewTime": now, "leaseDurationSeconds": 36000}});
        hub.patch(&format!("leases/{}", heartbeat(name)), beat);
        world.wait_reason(&cluster, "Reachable", "Heartbeat");
    }
}

/// A BundleDeployment, with its path in the API.
struct Deployment {
    path: String,
    object: Value,
}

/// Waits until each cluster has all its BundleDeployments, and returns them.
fn deployments(world: &World, clusters: usize) -> Vec<Deployment> {
    let mut deployments = Vec::new();
    for number in 0..clusters {
        let hub = world.within(&hub_namespace(&world.namespace, &format!("c{number}")));
        let objects = eventually(|| {
            let objects = hub.list("bundledeployments");
            if objects.len() == BUNDLES { Ok(objects) } else { Err(hub.namespace.clone()) }
        });
        for object in objects {
            let path = hub.path(&format!("bundledeployments/{}", name_of(&object)));
            deployments.push(Deployment { path, object });
        }
    }
    deployments
}

/// What an agent writes once it has applied a bundle of one object.
fn healthy_report(Deployment { path, object }: Deployment) -> Request {
    let spec = &object["spec"];
    let generation = &object["metadata"]["generation"];
    let entry = json!({
        "version": "v1",
        "kind": "ConfigMap",
        "namespace": "default",
        "name": spec["bundle"],
        "uid": uid(&object),
    });
    let ready = json!({
        "type": "Ready",
        "status": "True",
        "reason": "Deployed",
        "message": "everything is applied and healthy",
        "observedGeneration": generation,
        "lastTransitionTime": object["metadata"]["creationTimestamp"],
    });
    let status = json!({
        "observedGeneration": generation,
        "digest": spec["digest"],
        "commit": spec["commit"],
        "state": "Ready",
        "conditions": [ready],
        "inventory": {"recordedDigest": spec["digest"], "appliedDigest": spec["digest"], "entries": [entry]},
    });
    Request { path: format!("{path}/status"), body: json!({"status": status}) }
}

fn write_bundles(world: &World, value: usize) {
    for number in 0..BUNDLES {
        world.repo.write(&format!("b{number}/fleet.yaml"), "");
        world.repo.write(&format!("b{number}/a.yaml"), config_map(&format!("b{number}"), &value.to_string()));
    }
}

/// Measures from the webhook of a commit that changes every bundle until every BundleDeployment has it.
fn roll_out(world: &World, clusters: usize) -> Cost {
    send_all("PATCH", deployments(world, clusters).into_iter().map(healthy_report));
    world.wait(APP, |repo| repo["status"]["summary"]["ready"] == BUNDLES * clusters);
    Audit::start().settle();

    write_bundles(world, clusters);
    let mut audit = Audit::start();
    let push = announce(world);
    audit.await_writes("bundledeployments", BUNDLES * clusters);
    let writes = audit.settle();
    println!("{clusters} clusters: {}", audit::tally(&writes));
    assert!(deployments(world, clusters).iter().all(|deployment| deployment.object["spec"]["commit"] == *push.commit));

    let updated_at = audit::last(&writes, "patch bundledeployments");
    Cost { seconds: seconds(push.sent_at, updated_at), memory: memory() }
}

/// Returns the seconds that it takes to patch every BundleDeployment directly, with Towline stopped.
fn patch_directly(world: &World, clusters: usize) -> f64 {
    let edit = |deployment: Deployment| Request {
        path: deployment.path,
        body: json!({"spec": {"commit": "direct", "digest": "direct"}}),
    };
    let edits: Vec<_> = deployments(world, clusters).into_iter().map(edit).collect();
    scale(world, 0);
    let started = Timestamp::now();
    send_all("PATCH", edits);
    seconds(started, Timestamp::now())
}

#[test]
fn stage() {
    let world = hooked_world();
    write_bundles(&world, 0);
    world.repo.commit();
    join(&world, 0..10);
    let targets = json!([{"clusterSelector": {"matchLabels": {"fleet": "bench"}}}]);
    world.watch("app", with(by_webhook(), json!({"targets": targets})));
    let tenth = roll_out(&world, 10);
    join(&world, 10..100);
    let whole = roll_out(&world, 100);

    let baseline = Baseline { value: patch_directly(&world, 100), name: "5,000 direct patches, 16 at once" };
    let measure = "50 bundles × 100 clusters, webhook to all BundleDeployments updated";
    report::ratio(measure, "s", whole.seconds, baseline, 2.0);
    report::tenfold("100 clusters", whole, "10", tenth);
}
