//! The options that stand for what the other tools do.

use super::super::workloads::fixtures::{helm_hook, idle_workload, remove_gitrepo};
use super::*;

#[test]
fn without_pruning_what_leaves_git_stays() {
    let world = World::new("admin");
    world.repo.write("a/web.yaml", idle_workload("web")).write("a/service.yaml", service("web", json!({})));
    world.deploy(json!({"bundles": [{"base": "a", "inline": {"prune": false}}]}));

    world.repo.remove("a/service.yaml");
    world.push();
    remove_gitrepo(&world);
    assert_eq!(world.names("services"), ["web"]);
    assert_eq!(world.names("deployments"), ["web"]);
}

#[test]
fn without_pruning_a_release_that_is_renamed_stays_whole() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).write("templates/web.yaml", idle_workload("{{ .Release.Name }}"));
    world.repo.write("templates/wipe.yaml", helm_hook("wipe", "pre-delete", "true"));
    world.repo.write("templates/name.yaml", config_map("name", "{{ .Release.Name }}"));
    world.repo.write("fleet.yaml", "{prune: false, helm: {releaseName: old}}");
    world.deploy(json!({}));

    world.repo.write("fleet.yaml", "{prune: false, helm: {releaseName: new}}");
    world.push();
    assert_eq!(world.helm("list --short"), "new\nold\n");
    assert_eq!(world.names("deployments"), ["new", "old"]);
    assert!(!world.names("jobs").contains(&"wipe".to_owned()));

    world.repo.write("fleet.yaml", "{prune: false, helm: {releaseName: third}}").remove("templates/name.yaml");
    world.push();
    world.repo.git("revert --no-commit HEAD~2..HEAD");
    world.push();
    assert_eq!(world.value("name"), "old");
}

#[test]
fn values_from_the_cluster_may_be_missing_be_defaults_or_go_to_one_path() {
    let world = World::new("admin");
    write_chart(&world);
    world.create("configmaps", "usual", json!({"data": {"values.yaml": "notes: {size: small, colour: red}"}}));
    world.secret("token", json!({"text": "abc"}));
    let values_from = json!([
        {"configMapKeyRef": {"name": "usual"}, "asDefaults": true},
        {"configMapKeyRef": {"name": "later"}, "optional": true},
        {"secretKeyRef": {"name": "token", "key": "text"}, "targetPath": "notes.token"},
    ]);
    let helm = json!({"values": {"notes": {"size": "large"}}, "valuesFrom": values_from});
    world.deploy(json!({"bundles": [{"base": "charts/shop", "inline": {"helm": helm}}]}));
    let notes = world.get("deployments/shop")["metadata"]["annotations"].take();
    assert_eq!([&notes["size"], &notes["colour"], &notes["token"]], ["large", "red", "abc"]);

    world.create("configmaps", "later", json!({"data": {"values.yaml": "notes: {size: huge}"}}));
    world.wait("deployments/shop", |found| found["metadata"]["annotations"]["size"] == "huge");
}
