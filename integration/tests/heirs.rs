//! An object is handed over to a bundle that never gets to apply it. That bundle still prunes it.

use super::support::*;
use super::workloads::fixtures::service;

const SERVICE: &str = "services/web";

/// A chart of the GitRepo `app` has the Service first. That of `heir` wants it otherwise, and has an invalid object too.
fn contest(world: &World) {
    for chart in ["first", "second"] {
        world.repo.write(&format!("{chart}/Chart.yaml"), CHART);
        world.repo.write(&format!("{chart}/templates/stays.yaml"), config_map(chart, "1"));
        world.repo.write(&format!("{chart}/templates/web.yaml"), service("web", json!({"selector": {"app": chart}})));
    }
    world.repo.write("second/templates/invalid.yaml", service("invalid", json!({"type": "None of them"})));
    world.deploy(json!({"paths": ["first"]}));
    world.watch("heir", json!({"paths": ["second"]}));
    world.wait_reason("gitrepos/heir", "Ready", "OwnershipConflict");
}

fn drop_from_one_and_then_the_other(world: &World) {
    let before = uid(&world.get(SERVICE));
    world.repo.remove("first/templates/web.yaml");
    world.push();
    assert_eq!(uid(&world.get(SERVICE)), before);

    let commit = world.repo.remove("second/templates/web.yaml second/templates/invalid.yaml").commit();
    world.deployed_by("heir", &commit);
    assert_eq!(world.names("services"), [""; 0]);
}

#[test]
fn an_heir_that_waited_in_line_prunes_it() {
    let world = World::new("admin");
    contest(&world);
    drop_from_one_and_then_the_other(&world);
}

#[test]
fn an_heir_prunes_what_the_first_owner_has_made_again() {
    let world = World::new("admin");
    contest(&world);

    world.delete(SERVICE);
    world.repo.write("first/templates/stays.yaml", config_map("first", "2"));
    world.push();
    let made_again = uid(&world.get(SERVICE));
    world.wait("bundledeployments/heir-second", |deployment| {
        let entries = deployment["status"]["inventory"]["entries"].as_array();
        entries.is_some_and(|entries| entries.iter().any(|entry| entry["uid"] == *made_again))
    });
    drop_from_one_and_then_the_other(&world);
}

#[test]
fn an_heir_that_never_applied_it_leaves_what_the_first_owner_keeps() {
    let world = World::new("admin");
    world.repo.write("first/fleet.yaml", "keepResources: true");
    contest(&world);
    for repo in [APP, "gitrepos/heir"] {
        world.delete(repo);
        world.wait_gone(repo);
    }
    assert_eq!(world.names("services"), ["web"]);
}
