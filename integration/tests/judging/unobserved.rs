//! What cannot be observed is not green.

use crate::integration::support::*;

#[track_caller]
fn wait_unknown(world: &World, object: &str) -> String {
    let found = world.wait(object, |found| condition(found, "Ready")["status"] == "Unknown");
    message_of(&found, "Ready").to_owned()
}

#[test]
fn ready_is_unknown_while_a_cluster_cannot_be_decoded() {
    let world = World::new("admin");
    world.create("clusters", "local", resource("Cluster", json!({}), json!({})));
    world.create("clusters", "odd", resource("Cluster", json!({"odd": "yes"}), json!({})));
    world.create("clustergroups", "all", resource("ClusterGroup", json!({}), json!({"selector": {}})));
    world.repo.write("web.json", healthy_workload("web"));
    let commit = world.deploy(json!({}));

    // The schema allows a time that is past the range of the client's type.
    let time = "9999-12-31T23:59:59-23:59";
    let odd = json!({"type": "Odd", "status": "True", "reason": "Odd", "message": "", "lastTransitionTime": time});
    world.patch("clusters/odd/status", json!({"status": {"conditions": [odd]}}));
    for object in [APP, "bundles/app", "clustergroups/all"] {
        assert_has(&wait_unknown(&world, object), &["Cluster odd cannot be read"]);
    }
    assert_eq!(world.get(APP)["status"]["summary"]["display"], "0/1");

    world.patch("clusters/odd/status", json!({"status": {"conditions": null}}));
    world.deployed(&commit);
}

#[test]
fn ready_is_unknown_while_the_deployments_cannot_be_watched() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.repo.write("web.json", healthy_workload("web"));
    let commit = world.deploy(json!({}));

    controller.proxy.inject("GET", "/bundledeployments", usize::MAX, Fault::Fail);
    controller.proxy.end_watches();
    assert_has(&wait_unknown(&world, APP), &["bundledeployments cannot be watched"]);
    controller.proxy.heal();
    world.deployed(&commit);
}

#[test]
fn ready_is_false_while_the_agent_is_gone() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    let agent = world.start("agent", &["--lease-seconds=15"]);
    world.repo.write("web.json", healthy_workload("web"));
    let commit = world.deploy(json!({}));

    drop(agent);
    assert_has(&world.unready("ClusterUnreachable"), &["agent has been silent"]);
    let _agent = world.start("agent", &[]);
    world.deployed(&commit);
}
