//! Losing Towline's own CRDs deletes no workload. Here they only fail to be read; `alone/crds.rs` deletes them.

use super::support::*;

#[test]
fn nothing_is_pruned_or_removed_while_the_crds_cannot_be_read() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.repo.set("kept", "1");
    world.repo.set("dropped", "1");
    world.deploy(json!({}));
    controller.proxy.inject("GET", "/customresourcedefinitions/gitrepos.towline.dev", usize::MAX, Fault::Fail);

    world.repo.remove("dropped.yaml").set("kept", "2");
    world.wait_value("kept", "2");
    world.wait_reason("bundledeployments/app", "Ready", "Pruning");
    world.server.await_polls(2);
    assert_eq!(world.value("dropped"), "1");

    world.delete(APP);
    world.wait(APP, |repo| condition(repo, "Ready")["message"].to_string().contains("CRDs can be read"));
    assert_eq!(world.value("kept"), "2");

    controller.proxy.heal();
    world.wait_gone(APP);
    world.wait_gone("configmaps/kept");
}
