//! What must hold once today's code runs on a released installation.
//!
//! That installation has two commits, which run the versions `1` and `2` of each workload. The GitRepo `app` is at the
//! second, `pinned` is pinned to the first, and `paused` was paused at the first.

use std::collections::BTreeMap;

use crate::integration::support::*;

/// The Deployments of the GitRepo `app`, one for each kind of bundle.
const APP_WORKLOADS: [&str; 3] = ["plain", "kustomize", "chart"];

/// For each object, what changes when it is written or made again.
pub type Footprint = BTreeMap<String, Value>;

/// Towline's Jobs are among the Jobs, and Helm's revisions among the Secrets.
pub fn footprint(kube: &Kube) -> Footprint {
    let mut footprint = Footprint::new();
    for plural in ["jobs", "snapshots", "contents", "deployments", "services", "configmaps", "secrets"] {
        for object in kube.list(plural) {
            let metadata = &object["metadata"];
            // Controllers write the status of some kinds, and those kinds count changes to their spec apart.
            let version = metadata.get("generation").unwrap_or(&metadata["resourceVersion"]);
            footprint.insert(format!("{plural}/{}", text_at(metadata, "/name")), json!([metadata["uid"], version]));
        }
    }
    footprint.remove("configmaps/kube-root-ca.crt");
    footprint
}

#[track_caller]
pub fn assert_unchanged(kube: &Kube, before: &Footprint) {
    let after = footprint(kube);
    // Retention may collect the values that were rendered for an earlier commit. They are rendered again if needed.
    let is_collected = |name: &str| name.starts_with("contents/") && !after.contains_key(name);
    let has_changed = |name: &&String| before.get(*name) != after.get(*name) && !is_collected(name);
    let changed: Vec<_> = before.keys().chain(after.keys()).filter(has_changed).collect();
    assert!(changed.is_empty(), "these were made, changed or deleted: {changed:#?}");
}

/// The stored status is Ready already, so only the answer to a change shows that a reconciler has run.
pub fn make_every_reconciler_look(world: &World) {
    for name in world.names("gitrepos") {
        world.patch(&format!("gitrepos/{name}"), json!({"spec": {"priority": 1}}));
    }
    set_clusters_paused(world, true);
    set_clusters_paused(world, false);
    world.wait_reason(APP, "Ready", "Deployed");
    world.wait_reason("gitrepos/pinned", "Ready", "Pinned");
    world.wait_reason("gitrepos/paused", "Ready", "Paused");
}

/// Returns once the agents have answered.
fn set_clusters_paused(world: &World, is_paused: bool) {
    let mut namespaces = vec![world.namespace.clone()];
    for name in world.names("clusters") {
        let cluster = world.patch(&format!("clusters/{name}"), json!({"spec": {"paused": is_paused}}));
        namespaces.extend(cluster["status"]["namespace"].as_str().map(str::to_owned));
    }
    let has_answered = |deployment: &Value| {
        let should_be_paused = is_paused || deployment["spec"]["gitRepo"] == "paused";
        (deployment["spec"]["paused"] == true) == should_be_paused
            && deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
    };
    for namespace in namespaces {
        until("the agents have answered", || {
            world.within(&namespace).list("bundledeployments").iter().all(has_answered)
        });
    }
}

fn version_of(world: &World, workload: &str) -> String {
    text_at(&world.get(&format!("deployments/{workload}")), "/spec/template/metadata/annotations/version").to_owned()
}

/// The old Snapshots and Contents must still deploy, and the old inventories must still prune.
pub fn assert_old_snapshots_deploy(world: &World) {
    let first_commit = world.repo.git("rev-parse HEAD~");
    let second_commit = world.repo.git("rev-parse HEAD");
    let snapshots = world.names("snapshots");
    let towline = |arguments: &[&str]| run(&mut world.command("towline", arguments), "").unwrap();
    assert_eq!(APP_WORKLOADS.map(|name| version_of(world, name)), ["2"; 3]);
    assert_eq!(["pinned", "paused"].map(|name| version_of(world, name)), ["1"; 2]);
    assert!(world.get("services/added-later").is_object());

    towline(&["rollback", "app"]);
    world.deployed(&first_commit);
    assert_eq!(APP_WORKLOADS.map(|name| version_of(world, name)), ["1"; 3]);
    assert!(world.get("services/added-later").is_null());

    for name in ["pinned", "paused"] {
        towline(&["resume", name]);
        world.deployed_by(name, &second_commit);
        assert_eq!(version_of(world, name), "2");
    }
    assert_eq!(world.names("snapshots"), snapshots, "no Job was needed");
}
