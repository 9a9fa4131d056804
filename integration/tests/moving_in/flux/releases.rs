//! A Kustomization with variables, and another that applies a HelmRelease whose history is in a namespace of its own.
//! That one also applies a third Kustomization, and fills a password into its variables.

use super::*;
use crate::integration::workloads::fixtures::{Cleanup, with_container};

fn release(world: &World, notes: Value) -> Value {
    let chart = json!({"chart": "shop", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    let spec = json!({
        "interval": "1h",
        "releaseName": "shop",
        "storageNamespace": format!("{}-records", world.namespace),
        "chart": {"spec": chart},
        "values": {"notes": notes},
    });
    flux_resource("helmreleases", "HelmRelease", "shop", spec)
}

fn database_kustomization(world: &World, password: &str) -> Value {
    let patch = json!([{"op": "add", "path": "/spec/template/metadata/labels/tier", "value": "data"}]);
    let patches = json!([{"target": {"kind": "Deployment"}, "patch": patch.to_string()}]);
    kustomization(world, "db", json!({"patches": patches, "postBuild": {"substitute": {"login": password}}}))
}

fn database(password: &str) -> Value {
    with_container(healthy_workload("db"), "env", json!([{"name": "PASSWORD", "value": password}]))
}

fn create_flux_resources(world: &World) {
    create_git_repository(world);
    let charts = json!({"url": format!("{}/charts", world.server.url), "interval": "1h"});
    world.create("helmrepositories", "charts", flux_resource("helmrepositories", "HelmRepository", "charts", charts));
    let apps = json!({"dependsOn": [{"name": "releases"}], "postBuild": {"substitute": {"team": "red"}}});
    let secret_variables = json!([{"kind": "Secret", "name": "variables"}]);
    let releases = json!({"postBuild": {"substituteFrom": secret_variables}});
    world.secret("variables", json!({"password": PASSWORD}));
    for (name, spec) in [("releases", releases), ("apps", apps)] {
        world.create("kustomizations", name, kustomization(world, name, spec));
    }
}

/// Helm's command has one name for its fields, and one namespace for objects and records, so both are changed after.
fn imitate_release(world: &World, records: &Kube) {
    let chart = world.repo.directory.join("charts/shop");
    world.helm(&format!("install shop {} --set notes.obsolete=first", chart.display()));
    world.helm(&format!("upgrade shop {} --set notes.obsolete=second", chart.display()));
    for object in ["deployments/shop", "services/shop"] {
        let mut entries = world.get(object)["metadata"]["managedFields"].take();
        for entry in entries.as_array_mut().unwrap().iter_mut().filter(|entry| entry["manager"] == "helm") {
            entry["manager"] = "helm-controller".into();
        }
        world.patch(object, json!({"metadata": {"managedFields": entries}}));
    }
    for record in world.list("secrets?labelSelector=owner=helm") {
        let name = name_of(&record).to_owned();
        let moved = json!({"metadata": {"namespace": null, "uid": null, "resourceVersion": null}});
        records.create("secrets", &name, with(record, moved));
        world.delete(&format!("secrets/{name}"));
    }
}

#[test]
fn taking_over_restarts_nothing_keeps_history_and_owns_every_field() {
    let world = World::new("admin");
    let records = world.within(&format!("{}-records", world.namespace));
    records.create("namespaces", &records.namespace, json!({}));
    let _cleanup = Cleanup::of(&world, "namespaces", &records.namespace);
    write_chart(&world);
    run_in(world.files.path(), "helm package repo/charts/shop --destination charts");
    run_in(world.files.path(), "helm repo index charts");
    let web = |team: &str| annotated(old_workload("web"), json!({"team": team}));
    world.repo.write("apps/web.yaml", web("${team}")).write("apps/more/service.yaml", service("web", json!({})));
    world.repo.write("db/db.yaml", database("${login}"));
    world.repo.write("releases/db.yaml", database_kustomization(&world, "${password}"));
    world.repo.write("releases/shop.yaml", release(&world, json!({"obsolete": "first"}))).commit();

    let controllers = FluxControllers::start(&world, &["kustomize-controller", "helm-controller"]);
    let upgraded = release(&world, json!({"obsolete": "second"}));
    let await_revision = |number: u64| {
        world.wait("helmreleases/shop", |found| {
            found["status"]["history"][0]["version"] == number && condition(found, "Ready")["status"] == "True"
        })
    };
    if controllers.is_some() {
        create_flux_resources(&world);
        await_revision(1);
        world.repo.write("releases/shop.yaml", &upgraded).commit();
        await_revision(2);
    } else {
        install_crds(&world);
        create_flux_resources(&world);
        world.repo.write("releases/shop.yaml", &upgraded).commit();
        imitate_kustomization(&world, "apps", &[web("red"), service("web", json!({}))]);
        imitate_kustomization(&world, "releases", &[upgraded, database_kustomization(&world, PASSWORD)]);
        let patched = json!({"spec": {"template": {"metadata": {"labels": {"tier": "data"}}}}});
        imitate_kustomization(&world, "db", &[with(database(PASSWORD), patched)]);
        imitate_release(&world, &records);
    }
    let before = running_objects(&world, &["web", "shop", "db"]);

    assert_has(&world.towline("import flux").unwrap_err(), &["secrets into the patches of", "--print-secrets"]);
    import_and_follow(&world, &["flux", "--write-to", "towline", "--print-secrets"], |step| {
        let ByHand::Compare { file } = step else { panic!("there is nothing to join or to unpause") };
        let diff = live_diff(&world, "apps", file);
        assert_has(&diff, &["0 to create, 2 to change, 0 to delete", "-    kustomize.toolkit.fluxcd.io/name: apps"]);
    });
    assert!(world.list("kustomizations").is_empty() && world.list("helmreleases").is_empty());
    assert_eq!(running_objects(&world, &["web", "shop", "db"]), before);
    assert_eq!(world.get("deployments/web")["metadata"]["annotations"]["team"], "red");
    assert_has(&world.helm("get values shop --revision 1"), &["obsolete: first"]);
    assert!(has_obsolete_field(&world, "web") && has_obsolete_field(&world, "shop"));

    // The parent could have filled a secret in, so the values are in a Secret.
    let values = format!("towline/{}/shop/values.yaml", world.namespace);
    assert_eq!(world.repo.git(&format!("show HEAD:{values}")), "{}");
    world.repo.write(&values, "notes: {current: third}");
    world.secret("shop-flux-values", json!({"values.yaml": "{}"}));
    world.repo.write("apps/web.yaml", healthy_workload("web")).remove("apps/more");
    push_to(&world, &["apps", "shop"]);
    assert_eq!(world.get("deployments/shop")["metadata"]["annotations"]["current"], "third");
    until("the fields have gone", || !has_obsolete_field(&world, "web") && !has_obsolete_field(&world, "shop"));
    world.wait_gone("services/web");
    // These would keep their finalizers, once the controllers have ended.
    world.kubectl("delete gitrepositories,helmrepositories --all");
}
