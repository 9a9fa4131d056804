//! Deleting Towline's own CRDs deletes no workload.

use crate::integration::support::*;
use crate::integration::workloads::fixtures::{claim, create_volume};

const INSTALL: &str =
    "upgrade --install towline charts/towline --set-string image.tag=test --values integration/values.yaml";

fn own_crds(kube: &Kube) -> Vec<String> {
    kube.names("customresourcedefinitions").into_iter().filter(|name| name.ends_with(".towline.dev")).collect()
}

/// The tests that ran a controller of their own leave resources whose finalizers nobody serves.
fn release_leftovers(kube: &Kube) {
    for namespace in kube.names("namespaces").iter().filter(|name| name.starts_with("own-")) {
        let kube = kube.within(namespace);
        for plural in ["gitrepos", "bundledeployments", "clusters"] {
            for name in kube.names(plural) {
                kube.patch(&format!("{plural}/{name}"), json!({"metadata": {"finalizers": null}}));
            }
        }
    }
}

#[test]
fn deleting_the_crds_and_installing_again_keeps_every_workload() {
    let world = World::new("admin");
    let system = world.within(SYSTEM);
    let _volume = create_volume(&world);
    world.repo.write("plain/web.json", healthy_workload("web"));
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/claim.yaml", claim("data", &world.namespace));
    let commit = world.deploy(json!({"paths": ["*"]}));
    let lasting = ["pods?labelSelector=app=web", "persistentvolumeclaims", "secrets?labelSelector=owner=helm"];
    let uids = || lasting.map(|plural| world.list(plural).iter().map(uid).collect::<Vec<_>>());
    let before = uids();

    release_leftovers(&world);
    system.helm("uninstall towline --wait");
    for name in own_crds(&world) {
        world.delete(&format!("customresourcedefinitions/{name}"));
    }
    world.wait(APP, |repo| repo["metadata"]["deletionTimestamp"].is_string());
    // These have no finalizers, but may hold many objects. One that went after the install would stay missing.
    for plural in ["snapshots", "contents", "bundles"] {
        world.wait_gone(&format!("customresourcedefinitions/{plural}.towline.dev"));
    }
    system.helm(INSTALL);
    until("the finalizers have let the CRDs go", || {
        ["gitrepos", "bundledeployments"]
            .iter()
            .all(|plural| !own_crds(&world).contains(&format!("{plural}.towline.dev")))
    });
    system.helm(&format!("{INSTALL} --wait"));
    assert_eq!(uids(), before);

    world.watch("app", json!({"paths": ["*"]}));
    world.deployed(&commit);
    assert_eq!(uids(), before);
}
