//! Every fault of a neighbour at once. A dead APIService keeps all namespaces from being deleted, so this runs alone.

use crate::integration::neighbours::faults::{BadNeighbours, write_good_bundles};
use crate::integration::support::*;

#[test]
fn a_plain_bundle_and_a_chart_deploy_beside_bad_neighbours() {
    let _neighbours = BadNeighbours::start();
    let world = World::new("admin");
    write_good_bundles(&world, 80);
    world.deploy(json!({"paths": ["*"]}));

    // A process that starts must get past what it cannot decode, and meets all the slow work at once.
    let system = world.within(SYSTEM);
    system.kubectl("rollout restart deployment");
    system.kubectl("rollout status deployment");
    write_good_bundles(&world, 81);
    world.push();
    assert_eq!(world.get("services/chart")["spec"]["ports"][0]["port"], 81);
    assert!(world.get("configmaps/a80").is_null());
}
