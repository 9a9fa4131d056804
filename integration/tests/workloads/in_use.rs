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
fn a_pod_that_outlives_the_deletion_of_its_deployment_holds_nothing_up() {
    let world = World::new("admin");
    // The finalizer keeps the garbage collector from the pod.
    deploy_settings_for_a_reader(&world, json!({"finalizers": ["example.test/cleanup"]}));
    world.delete("deployments/reader");

    remove_gitrepo(&world);
    assert!(world.get(SETTINGS).is_object());
    world.patch("deployments/reader", json!({"metadata": {"finalizers": null}}));
}
