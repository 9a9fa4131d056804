//! A copy of a BundleDeployment counts for nothing.

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

#[test]
fn a_copy_neither_freezes_the_original_nor_makes_it_ready() {
    let world = World::new("own");
    let elsewhere = World::named(&format!("{}-z", world.namespace));
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.repo.write("web.json", service("web", json!({})));
    world.deploy(json!({}));

    // The copies stay for as long as the controller cannot delete them.
    controller.proxy.inject("DELETE", "/bundledeployments/", usize::MAX, Fault::Fail);
    let original = world.get("bundledeployments/app");
    let copy = with(
        original.clone(),
        json!({"metadata": {"uid": null, "resourceVersion": null, "namespace": null, "annotations": null}}),
    );
    let copies = [(&world, "app-copy"), (&elsewhere, "app")];
    for (place, name) in copies {
        place.create("bundledeployments", name, copy.clone());
        place.patch(&format!("bundledeployments/{name}/status"), json!({"status": original["status"]}));
    }

    world.repo.write("web.json", service("web", json!({"ports": [{"name": "http", "port": 81}]})));
    world.push();
    assert_eq!(world.get("services/web")["spec"]["ports"][0]["port"], 81);
    world.delete("services/web");
    assert_has(&world.unready("Drifted"), &["is missing"]);

    controller.proxy.heal();
    world.edit(json!({"correctDrift": {"enabled": true}}));
    for (place, name) in copies {
        place.wait_gone(&format!("bundledeployments/{name}"));
    }
}
