//! Moving from Fleet. The releases here are made by Helm, with the annotations that Fleet's agent gives them.

use super::support::*;
use crate::manifest::to_yaml_stream;
use crate::testing::tree;

fn fleet_resource(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "labels": {"fleet.cattle.io/repo-name": "shop"}},
        "spec": spec,
    })
}

fn resources_to_import(namespace: &str) -> [Value; 6] {
    let shop = json!({
        "repo": "https://h/shop",
        "helmSecretName": "charts",
        "ociRegistrySecret": "o",
        "correctDrift": {"enabled": true, "keepFailHistory": true},
    });
    let web = json!({"helm": {"repo": "https://charts.acme.test/stable", "chart": "web"}});
    let edge = json!({"clientID": "x", "kubeConfigSecret": "k", "hostNetwork": true, "templateValues": {"a": 1}});
    let base = json!({"repo": "https://h/base", "revision": "v1", "paths": null});
    [
        fleet_resource("GitRepo", namespace, "shop", shop),
        fleet_resource("Bundle", namespace, "shop-web", web),
        fleet_resource("Cluster", namespace, "edge", edge),
        fleet_resource("ClusterGroup", namespace, "default", json!({"selector": {}})),
        fleet_resource("Schedule", namespace, "nights", json!({})),
        fleet_resource("GitRepo", "fleet-local", "base", base),
    ]
}

#[test]
fn import_writes_out_the_defaults_and_reports_what_is_lost() {
    let world = World::new("own");
    let input = resources_to_import(&world.namespace);
    let file = scratch_file(&to_yaml_stream(&input).replace('\n', "\r\n"));
    let output =
        world.command("towline", &["import", "fleet", "-o", "json", "-f", file.to_str().unwrap()]).output().unwrap();

    let items = serde_json::from_slice::<Value>(&output.stdout).unwrap()["items"].take();
    assert_eq!(items[0]["spec"]["branch"], "master");
    assert_eq!(items[0]["spec"]["targets"], json!([{"clusterGroup": "default"}]));
    assert_eq!(items[1]["metadata"]["labels"], input[2]["metadata"]["labels"]);
    assert_eq!(
        items[3]["spec"],
        json!({"repo": "https://h/base", "revision": "v1", "targets": [{"clusterName": "local"}]})
    );

    let said = [
        "spec.ociRegistrySecret does not",
        "keepFailHistory does not",
        "spec.hostNetwork does not",
        "nights does not",
        r"'(https://charts\.acme\.test)(/|$)'",
        "adminNamespaces={towline-system,fleet-local}",
        "Pause Fleet",
    ];
    assert_has(&String::from_utf8_lossy(&output.stderr), &said);

    let list = json!({"apiVersion": "v1", "kind": "List", "items": items.as_array().unwrap()[..3]});
    world.assert_accepts(&list.to_string());
}

#[test]
fn taking_over_restarts_no_pod_and_leaves_fleet_nothing_to_uninstall() {
    let world = World::new("admin");
    for name in ["plain", "chart"] {
        let chart = json!({"apiVersion": "v2", "name": "c", "version": "1.0.0"});
        let annotations = json!({
            "fleet.cattle.io/bundle-id": format!("app-{name}"),
            "fleet.cattle.io/agent-namespace": "cattle-fleet-system",
        });
        let fleet_label = json!({"metadata": {"labels": {"objectset.rio.cattle.io/hash": "0"}}});
        let marked = with(healthy_workload(name), fleet_label);
        let files = [
            ("Chart.yaml", with(chart.clone(), json!({"annotations": annotations})).to_string()),
            ("templates/w.json", marked.to_string()),
            ("templates/old.yaml", config_map(name, "1")),
        ];
        let directory = tree(&files);
        world.helm(&format!("install app-{name} {} --wait", directory.path().display()));
        world.repo.write(&format!("{name}/templates/w.json"), healthy_workload(name)).write("chart/Chart.yaml", chart);
    }
    let pod_uids = || world.list("pods?labelSelector=app").iter().map(uid).collect::<Vec<_>>();
    let before = pod_uids();

    world.deploy(json!({"paths": ["*"]}));
    assert_eq!(pod_uids(), before);
    assert_eq!(world.helm("list --short"), "app-chart\n");
    for name in ["plain", "chart"] {
        assert_eq!(world.value(name), Value::Null, "what left git meanwhile is pruned");
    }
    assert!(world.get("deployments/plain")["metadata"]["labels"].is_null());
    for revision in ["1", "2"] {
        let metadata = world.helm(&format!("get metadata app-chart --revision {revision}"));
        assert!(!metadata.contains("fleet.cattle.io"));
    }
}
