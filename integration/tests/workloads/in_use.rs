//! What the pods of others still use when its GitRepo is deleted.

use super::super::support::*;
use super::fixtures::*;

const SETTINGS: &str = "configmaps/settings";

/// Deploys settings, and starts a workload beside the GitRepo that reads them.
fn deploy_settings_for_a_reader(world: &World, metadata: Value) {
    world.repo.write("settings.json", settings("settings"));
    world.deploy(json!({}));
    let reader = with_container(healthy_workload("reader"), "envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    world.create("deployments", "reader", with(reader, json!({"metadata": metadata})));
    world.wait("deployments/reader", |reader| reader["status"]["readyReplicas"] == 1);
}

#[test]
fn what_a_staying_pod_uses_is_left_in_place() {
    let world = World::new("admin");
    deploy_settings_for_a_reader(&world, json!({}));

    remove_gitrepo(&world);
    assert!(world.get(SETTINGS).is_object());
}

#[test]
fn a_pod_that_has_yet_to_follow_its_deployment_is_waited_for() {
    let world = World::new("admin");
    // The finalizer keeps the garbage collector from the pod, as a backlog would.
    deploy_settings_for_a_reader(&world, json!({"finalizers": ["example.test/cleanup"]}));
    world.delete("deployments/reader");

    world.delete(APP);
    world.wait("bundledeployments/app", |deployment| deployment["status"]["inUse"] == true);
    assert!(world.get(SETTINGS).is_object());

    world.patch("deployments/reader", json!({"metadata": {"finalizers": null}}));
    world.wait_gone(APP);
    assert!(world.get(SETTINGS).is_null());
}

#[test]
fn a_pod_whose_owner_is_of_an_unknown_kind_is_not_waited_for() {
    let world = World::new("admin");
    let owner = json!({"apiVersion": "gone.example.test/v1", "kind": "Gone", "name": "a", "uid": "1"});
    deploy_settings_for_a_reader(&world, json!({"ownerReferences": [owner]}));

    remove_gitrepo(&world);
    assert!(world.get(SETTINGS).is_object());
}
