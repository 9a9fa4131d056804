//! Data, and what serves traffic, is never deleted as a side effect.

use super::super::support::*;
use super::fixtures::*;

const CLAIM: &str = "persistentvolumeclaims/data";

#[test]
fn force_never_replaces_a_bound_claim() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    world.repo.write("claim.json", claim("data", &world.namespace));
    world.deploy(json!({"correctDrift": {"enabled": true, "force": true}}));
    let before = uid(&world.get(CLAIM));

    world.repo.write("claim.json", claim("data", "faster")).commit();
    wait_message(&world, APP, &["storageClassName", "towline.dev/replace"]);
    let after = world.get(CLAIM);
    assert_eq!(uid(&after), before);
    assert_eq!(after["status"]["phase"], "Bound");
    assert!(after["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_generated_config_map_stays_until_no_pod_needs_it() {
    let world = World::new("admin");
    let generate = |start: &str| {
        let generator = json!({"name": "settings", "literals": [format!("START={start}")]});
        world.repo.write("kustomization.yaml", json!({"resources": ["web.json"], "configMapGenerator": [generator]}));
    };
    let web = with(healthy_workload("web"), json!({"spec": {"minReadySeconds": 3}}));
    let web = with_container(web, "command", json!(["sh", "-c", "$START && sleep 9999"]));
    world.repo.write("web.json", with_container(web, "envFrom", json!([{"configMapRef": {"name": "settings"}}])));
    generate("true");
    world.deploy(json!({}));
    let old_pod = world.list("pods?labelSelector=app=web").remove(0);
    let old_settings = text_at(&old_pod, "/spec/containers/0/envFrom/0/configMapRef/name");

    generate("false");
    world.repo.commit();
    wait_warning(&world, "app", &[old_settings, "stays while", "uses it"]);
    world.delete(&format!("pods/{}", name_of(&old_pod)));
    let hash = text_at(&old_pod, "/metadata/labels/pod-template-hash");
    until("the old pod's successor is ready", || {
        let pods = world.list(&format!("pods?labelSelector=pod-template-hash={hash}"));
        pods.iter().any(|pod| uid(pod) != uid(&old_pod) && condition(pod, "Ready")["status"] == "True")
    });

    generate("env");
    world.push();
    world.wait_gone(&format!("configmaps/{old_settings}"));
}

#[test]
fn an_operator_stays_until_its_resources_have_gone() {
    let world = World::new("admin");
    let _definition = Cleanup::of_crd(&world, &crd(&world));
    let finalized = with(widget(&world, "v1"), json!({"metadata": {"finalizers": ["example.test/cleanup"]}}));
    world.repo.write("crd.json", crd(&world)).write("w.json", finalized).write("a.json", settings("a"));
    world.repo.write("operator.json", idle_workload("operator"));
    world.repo.write("fleet.yaml", format!("defaultNamespace: {}", world.namespace));
    world.deploy(json!({"targetNamespace": null}));

    let commit = world.repo.remove("crd.json w.json operator.json").commit();
    wait_message(&world, APP, &["Widget", "is terminating"]);
    assert!(world.get("deployments/operator").is_object());

    let patch = json!({"metadata": {"finalizers": null}});
    world.kubectl(&format!("patch widgets.{}.test w --type merge --patch {patch}", world.namespace));
    world.wait_gone("deployments/operator");
    world.deployed(&commit);
}

#[test]
fn a_typo_in_the_kustomize_directory_prunes_nothing() {
    let world = World::new("admin");
    world.repo.write("base/a.json", settings("a")).write("base/kustomization.yaml", "resources: [a.json]");
    world.repo.write("overlays/prod/kustomization.yaml", "{resources: [../../base], namePrefix: prod-}");
    world.repo.write("fleet.yaml", "kustomize: {dir: overlays/prod}");
    world.deploy(json!({}));

    world.repo.write("fleet.yaml", "kustomize: {dir: overlays/prdo}").commit();
    wait_message(&world, APP, &["overlays/prdo"]);
    world.server.await_polls(2);
    assert_eq!(condition(&world.get(APP), "Ready")["status"], "False");
    assert_eq!(world.value("prod-a"), "1");
    assert!(world.value("a").is_null());
}

#[test]
fn an_ignored_field_is_written_only_when_git_changes_it() {
    let world = World::new("admin");
    let state = |release: &str, counter: &str| with(settings("state"), json!({"data": {"v": release, "n": counter}}));
    let ignored = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "state", "jsonPointers": ["/data/n"]});
    world.repo.write("fleet.yaml", json!({"diff": {"comparePatches": [ignored]}}));
    world.repo.write("state.json", state("1", "0"));
    world.deploy(json!({}));
    world.patch("configmaps/state", json!({"data": {"n": "7"}}));

    world.repo.write("state.json", state("2", "0"));
    world.push();
    assert_eq!(world.get("configmaps/state")["data"], json!({"v": "2", "n": "7"}));

    world.repo.write("state.json", state("2", "100"));
    world.push();
    assert_eq!(world.get("configmaps/state")["data"]["n"], "100");
}

#[test]
fn replicas_stay_when_an_autoscaler_takes_over() {
    let world = World::new("admin");
    let web = |replicas: Value| with(healthy_workload("web"), json!({"spec": {"replicas": replicas}}));
    world.repo.write("web.json", web(json!(3)));
    world.deploy(json!({}));

    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5},
    });
    world.repo.write("web.json", web(Value::Null)).write("scaler.json", scaler);
    world.push();
    assert_eq!(world.get("deployments/web")["spec"]["replicas"], 3);
}

/// Deploys the release `db`, which has a claim, and returns the commit.
fn deploy_database(world: &World) -> String {
    for (directory, value) in [("one", "1"), ("two", "2")] {
        world.repo.write(&format!("{directory}/Chart.yaml"), CHART);
        world.repo.write(&format!("{directory}/fleet.yaml"), "helm: {releaseName: db}");
        world.repo.write(&format!("{directory}/templates/claim.yaml"), claim("data", &world.namespace));
        world.repo.write(&format!("{directory}/templates/a.yaml"), config_map("a", value));
    }
    world.deploy(json!({"paths": ["one"]}))
}

#[test]
fn renaming_a_gitrepo_leaves_an_equal_release_alone() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    let commit = deploy_database(&world);
    let before = uid(&world.get(CLAIM));

    world.watch("new", json!({"paths": ["one"]}));
    world.deployed_by("new", &commit);
    remove_gitrepo(&world);
    world.deployed_by("new", &commit);
    assert_eq!(uid(&world.get(CLAIM)), before);
    assert_eq!(world.names("secrets?labelSelector=owner=helm"), ["sh.helm.release.v1.db.v1"]);
}

#[test]
fn a_release_that_differs_is_handed_over() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    let commit = deploy_database(&world);
    let before = uid(&world.get(CLAIM));

    world.watch("new", json!({"paths": ["two"]}));
    world.wait_reason("gitrepos/new", "Ready", "OwnershipConflict");
    assert_eq!(world.value("a"), "1");
    remove_gitrepo(&world);
    world.deployed_by("new", &commit);
    assert_eq!(world.value("a"), "2");
    assert_eq!(uid(&world.get(CLAIM)), before);
}

#[test]
fn a_namespace_stays_for_a_claim_that_a_cluster_scoped_object_owns() {
    let world = World::new("admin");
    let name = format!("{}-data", world.namespace);
    let place = Cleanup::of(&world, "namespaces", &name);
    world.repo.write("namespace.json", namespace(&name));
    world.deploy(json!({"targetNamespace": null}));

    let role = world.create("clusterroles", &name, json!({}));
    let _role = Cleanup::of(&world, "clusterroles", &name);
    let owner =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": name, "uid": uid(&role)});
    let owned = with(claim("data", &name), json!({"metadata": {"ownerReferences": [owner]}}));
    world.within(&name).create("persistentvolumeclaims", "data", owned);

    remove_gitrepo(&world);
    assert_eq!(world.get(&place.object)["status"]["phase"], "Active");
    assert!(world.within(&name).get(CLAIM).is_object());
}

#[test]
fn the_keep_marks_of_argo_and_flux_are_honoured() {
    let world = World::new("admin");
    let marks = [
        ("argo-prune", json!({"argocd.argoproj.io/sync-options": "Validate=false,Prune=false"})),
        ("argo-delete", json!({"argocd.argoproj.io/sync-options": "Delete=false"})),
        ("flux", json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"})),
        ("plain", json!({})),
    ];
    for (name, annotations) in marks {
        world.repo.write(&format!("{name}.json"), annotated(settings(name), annotations));
    }
    world.deploy(json!({}));

    world.repo.remove("argo-prune.json flux.json plain.json");
    world.push();
    world.wait_gone("configmaps/plain");
    assert_eq!(world.value("argo-prune"), "1");
    assert_eq!(world.value("flux"), "1");

    remove_gitrepo(&world);
    assert_eq!(world.value("argo-delete"), "1");
    assert_eq!(world.value("flux"), "1");
}

#[test]
fn force_leaves_a_service_whose_successor_is_invalid() {
    let world = World::new("admin");
    world.repo.write("web.json", service("web", json!({"type": "NodePort"})));
    world.deploy(json!({"correctDrift": {"force": true}}));
    let live = world.get("services/web");

    let port = with(live["spec"]["ports"][0].clone(), json!({"targetPort": 99999}));
    world.repo.write("web.json", service("web", json!({"type": "NodePort", "ports": [port]}))).commit();
    assert_has(&world.unready("Invalid"), &["targetPort"]);
    assert_eq!(uid(&world.get("services/web")), uid(&live));
}

#[test]
fn a_bundle_stays_until_the_one_that_depends_on_it_has_gone() {
    let world = World::new("admin");
    let finalized = with(service("web", json!({})), json!({"metadata": {"finalizers": ["example.test/cleanup"]}}));
    world.repo.write("web/fleet.yaml", "dependsOn: [{name: app-db}]").write("web/web.json", finalized);
    world.repo.write("db/db.json", idle_workload("db"));
    world.deploy(json!({"paths": ["*"]}));

    world.delete(APP);
    wait_message(&world, "bundles/app-web", &["is terminating"]);
    wait_message(&world, "bundles/app-db", &["removed after bundle app-web"]);
    assert!(world.get("deployments/db").is_object());

    world.patch("services/web", json!({"metadata": {"finalizers": null}}));
    world.wait_gone(APP);
    assert!(world.get("deployments/db").is_null());
}

#[test]
fn nothing_is_pruned_while_an_inventory_in_another_namespace_cannot_be_read() {
    let world = World::new("own");
    let elsewhere = World::named(&format!("{}-b", world.namespace));
    let _controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.repo.write("web.json", service("web", json!({}))).set("a", "1");
    world.deploy(json!({}));
    let unreadable = json!({"status": {"inventory": {"packedEntries": "AAAA"}}});
    world.repo.set("b/b", "1");
    elsewhere.watch("app", json!({"repo": world.url(), "paths": ["b"]}));
    elsewhere.wait_value("b", "1");
    elsewhere.wait_reason(APP, "Ready", "Deployed");
    elsewhere.patch("bundledeployments/app-b/status", unreadable);

    let commit = world.repo.remove("web.json").commit();
    wait_message(&world, APP, &["pruning", &elsewhere.namespace]);
    assert!(world.get("services/web").is_object());
    elsewhere.patch("bundledeployments/app-b/status", json!({"status": {"inventory": {"packedEntries": null}}}));
    world.deployed(&commit);
    world.wait_gone("services/web");
}

#[test]
fn a_claim_that_another_bundle_takes_over_during_a_hook_is_not_deleted_by_helm() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    let data = claim("data", &world.namespace);
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/claim.json", &data);
    world.repo.write("chart/templates/hook.json", helm_hook("migrate", "pre-upgrade", &await_tag(&world, "go")));
    world.deploy(json!({"paths": ["*"]}));
    let before = uid(&world.get("persistentvolumeclaims/data"));

    world.repo.remove("chart/templates/claim.json").commit();
    world.wait("jobs/migrate", Value::is_object);
    let commit = world.repo.write("plain/claim.json", &data).commit();
    world.wait_reason("bundledeployments/app-plain", "Ready", "Deployed");
    world.repo.git("tag go");
    world.deployed(&commit);
    assert_eq!(uid(&world.get("persistentvolumeclaims/data")), before);
}
