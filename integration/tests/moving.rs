//! An object moves to another bundle while the bundle that it leaves is in the middle of something.

use super::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Bundles {
    Plain,
    Charts,
}

/// The agent comes first, so that it is stopped before the controller.
struct Processes {
    agent: Own,
    _controller: Own,
}

/// Deploys the bundles `a` and `b`, with the ConfigMap `x` in `a`.
fn two_bundles(world: &World, bundles: Bundles) -> Processes {
    let controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    for name in ["a", "b"] {
        world.repo.write(&format!("{name}/fleet.yaml"), "");
        world.repo.write(&format!("{name}/templates/stays.yaml"), config_map(name, "1"));
        if bundles == Bundles::Charts {
            world.repo.write(&format!("{name}/Chart.yaml"), CHART);
        }
    }
    world.repo.set("a/templates/x", "1");
    world.deploy(json!({}));
    Processes { agent, _controller: controller }
}

/// Gives `x` to `b` while a request of `a` is held, and lets that go on once `b` has had its turn.
fn move_past(world: &World, gate: Gate) {
    gate.await_request();
    let _ = std::fs::remove_file(world.repo.directory.join("a/templates/x.yaml"));
    let commit = world.repo.set("b/templates/x", "3");
    world.wait("bundledeployments/app-b", |deployment| deployment["status"]["commit"] == *commit);
    drop(gate);
    world.deployed(&commit);
    assert_eq!(world.value("x"), "3");
}

#[test]
fn an_older_commit_that_is_still_being_applied_does_not_land_on_it() {
    let world = World::new("own");
    let processes = two_bundles(&world, Bundles::Plain);
    // The first request is the dry run.
    processes.agent.proxy.race("PATCH", "/configmaps/x", || {});
    let gate = processes.agent.proxy.gate("PATCH", "/configmaps/x");
    world.repo.set("a/templates/x", "2");
    move_past(&world, gate);
}

#[test]
fn an_upgrade_that_drops_it_does_not_delete_it() {
    let world = World::new("own");
    let processes = two_bundles(&world, Bundles::Charts);
    let before = uid(&world.get("configmaps/x"));
    let gate = processes.agent.proxy.gate("POST", "/secrets");
    world.repo.remove("a/templates/x.yaml").commit();
    move_past(&world, gate);

    let after = world.get("configmaps/x");
    assert_eq!(uid(&after), before);
    assert_eq!(after["metadata"]["annotations"]["helm.sh/resource-policy"], Value::Null);
}

#[test]
fn an_uninstall_that_is_under_way_does_not_leave_it_missing() {
    let world = World::new("own");
    let processes = two_bundles(&world, Bundles::Charts);
    let gate = processes.agent.proxy.gate("DELETE", "/configmaps/x");
    world.repo.remove("a").commit();
    gate.await_request();

    // A deletion holds the cluster's lock, so `b` can get no further than being given the commit.
    let commit = world.repo.set("b/templates/x", "3");
    world.wait("bundledeployments/app-b", |deployment| deployment["spec"]["commit"] == *commit);
    drop(gate);
    world.deployed(&commit);
    assert_eq!(world.value("x"), "3");
}
