//! Charts as real Helm releases.

use std::process::Command;

use super::support::*;
use crate::testing::awkward_strings;

/// Each revision's number and status.
fn history(world: &World, release: &str) -> Vec<String> {
    let revisions: Vec<Value> = serde_json::from_str(&world.helm(&format!("history {release} --output json"))).unwrap();
    revisions.iter().map(|revision| format!("{} {}", revision["revision"], text_at(revision, "/status"))).collect()
}

fn hook(name: &str, events: &str, script: &str) -> Value {
    with(job(name, script), json!({"metadata": {"annotations": {"helm.sh/hook": events}}}))
}

#[test]
fn a_chart_is_a_real_release_with_hooks_lookup_and_exact_values() {
    let world = World::new("admin");
    let password = "apiVersion: v1\nkind: Secret\nmetadata: {name: generated}\n\
                    data: {v: {{ dig \"data\" \"v\" (randAlpha 9 | b64enc) \
                    (lookup \"v1\" \"Secret\" .Release.Namespace \"generated\") }}}";
    world.repo.write("c/Chart.yaml", CHART);
    world.repo.write("c/values.yaml", "limits: {cpu: 1, memory: 2}");
    world.repo.write("c/templates/secret.yaml", password);
    let template = config_map("a", "{{ .Values.big }} {{ keys .Values.limits }} {{ .Values.step }}");
    world.repo.write("c/templates/a.yaml", template);
    world.repo.write("c/templates/installed.yaml", hook("installed", "post-install", "true"));
    world.repo.write("c/templates/leaving.yaml", hook("leaving", "pre-delete", "true"));
    let options = |step: u32| {
        format!("helm: {{releaseName: shop, values: {{big: 880444307210, limits: {{cpu: null}}, step: {step}}}}}")
    };
    world.repo.write("c/fleet.yaml", options(1)).set("other/b", "1");

    world.deploy(json!({"paths": ["*"]}));
    assert_eq!(world.value("a"), "8.8044430721e+11 [memory] 1");
    assert_eq!(world.get("jobs/installed")["status"]["succeeded"], 1);
    let generated = world.get("secrets/generated")["data"].take();

    let commit = world.repo.set("other/b", "2");
    world.deployed(&commit);
    assert_eq!(history(&world, "shop"), ["1 deployed"], "a commit that leaves the release alone runs no Helm");
    for step in [2, 3] {
        world.repo.write("c/fleet.yaml", options(step));
        world.push();
    }
    assert_eq!(history(&world, "shop"), ["2 superseded", "3 deployed"]);
    assert_eq!(world.get("secrets/generated")["data"], generated);

    world.delete(APP);
    world.wait_gone(APP);
    assert!(world.value("a").is_null());
    assert!(world.helm("list --short").is_empty());
    assert_eq!(world.get("jobs/leaving")["status"]["succeeded"], 1);
}

#[test]
fn an_existing_release_is_upgraded_in_place_and_other_objects_only_on_request() {
    let world = World::new("admin");
    world.repo.write("c/Chart.yaml", CHART);
    world.repo.write("c/templates/a.yaml", config_map("a", "old") + "  dropped: x");
    world.repo.write("c/templates/b.yaml", config_map("b", "1"));
    world.helm(&format!("install app-c {}/c --server-side=false", world.repo.directory.display()));
    let before = uid(&world.get("configmaps/a"));

    std::fs::remove_file(world.repo.directory.join("c/templates/b.yaml")).unwrap();
    world.repo.write("c/templates/a.yaml", config_map("a", "new"));
    world.deploy(json!({"paths": ["*"]}));
    let after = world.get("configmaps/a");
    assert_eq!(uid(&after), before);
    assert_eq!(after["data"], json!({"v": "new"}));
    assert_eq!(world.value("b"), Value::Null);
    assert_eq!(history(&world, "app-c"), ["1 superseded", "2 deployed"]);

    world.create("configmaps", "theirs", json!({"data": {"v": "theirs"}}));
    world.repo.write("d/Chart.yaml", CHART).write("d/templates/a.yaml", config_map("theirs", "ours")).commit();
    assert_has(&world.unready("ObjectExists"), &["theirs", "takeOwnership"]);
    world.repo.write("d/fleet.yaml", "helm: {takeOwnership: true}");
    world.push();
    assert_eq!(world.value("theirs"), "ours");
}

#[test]
fn values_from_is_watched_and_templates_and_kustomize_are_laid_over() {
    let world = World::new("admin");
    world.create("clusters", "local", resource("Cluster", json!({"zone": "004"}), json!({})));
    let from = json!([{"configMapKeyRef": {"name": "values"}, "secretKeyRef": {"name": "values", "key": "more"}}]);
    let values = json!({"zone": "${ .ClusterLabels.zone | quote }", "m": "git", "s": "git"});
    let helm = json!({"chart": "chart", "values": values, "valuesFrom": from});
    world.repo.write("fleet.yaml", json!({"helm": helm, "kustomize": {"dir": "post"}}));
    world.repo.write("post/kustomization.yaml", "namePrefix: k-");
    world.repo.write("chart/Chart.yaml", CHART);
    world.repo.write("chart/templates/a.yaml", config_map("a", "{{ .Values.zone }} {{ .Values.m }} {{ .Values.s }}"));
    let commit = world.repo.commit();

    world.watch("app", json!({}));
    assert_has(&world.unready("ValuesNotFound"), &["ConfigMap", "values does not exist"]);
    world.create("configmaps", "values", json!({"data": {"values.yaml": "m: map\ns: map"}}));
    world.secret("values", json!({"more": "s: secret"}));
    world.deployed(&commit);
    assert_eq!(world.value("k-a"), "004 map secret");

    world.secret("values", json!({"more": "s: rotated"}));
    world.wait_value("k-a", "004 map rotated");
    world.patch("clusters/local", json!({"metadata": {"labels": {"zone": "yes"}}}));
    world.wait_value("k-a", "yes map rotated");
    assert_eq!(world.server.clones(), 1);
}

#[test]
fn a_release_that_the_agent_was_killed_in_is_recovered() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    world.repo.write("Chart.yaml", CHART);
    world.watch("app", json!({}));
    for (step, pending) in [("1", "pending-install"), ("2", "pending-upgrade")] {
        let agent = world.start("agent", &[]);
        world.repo.write("templates/a.yaml", config_map("a", step));
        world.repo.write("templates/extra.yaml", config_map("extra", step));
        world.repo.write("templates/slow.yaml", hook("slow", "post-install,post-upgrade", "sleep 999")).commit();
        world.wait_value("extra", step);
        assert!(history(&world, "app").last().unwrap().ends_with(pending));

        // A pod's processes all die together.
        let helm = run_in(world.files.path(), &format!("pgrep --parent {}", agent.daemon.child.id()));
        agent.crash(&world, "agent");
        run_in(world.files.path(), &format!("kill -KILL {}", helm.trim()));

        let commit = world.repo.remove("templates/slow.yaml").remove("templates/extra.yaml").commit();
        world.wait("bundledeployments/app", |deployment| deployment["spec"]["commit"] == commit);
        let agent = world.start("agent", &[]);
        world.deployed(&commit);
        assert!(world.value("extra").is_null(), "what the killed run added is pruned");
        agent.crash(&world, "agent");
    }
}

#[test]
fn the_install_options_work() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART);
    world.repo.write("values.schema.json", json!({"required": ["absent"]}));
    world.repo.write("templates/none.yaml", "");
    world.repo.commit();
    world.watch("app", json!({}));
    assert_has(&world.unready("RenderFailed"), &["absent"]);
    world.repo.write("fleet.yaml", "helm: {skipSchemaValidation: true}");
    world.push();

    let options = "helm: {skipSchemaValidation: true, maxHistory: 9, timeoutSeconds: 3, atomic: true}";
    world.repo.write("fleet.yaml", options);
    world.repo.write("templates/web.yaml", unhealthy_workload("web")).commit();
    assert_has(&world.unready("ReleaseFailed"), &["rolled back"]);
    assert_eq!(history(&world, "app")[1], "2 failed");
}

#[test]
fn templates_without_a_chart_see_values_and_plain_files_stay_literal() {
    let world = World::new("admin");
    world.repo.write("fleet.yaml", "helm: {values: {v: given}}");
    world.repo.write("templates/a.yaml", config_map("a", "{{ .Values.v }}"));
    world.repo.set("b", "{{ literal }}");
    world.deploy(json!({}));
    assert_eq!(world.value("a"), "given");
    assert_eq!(world.value("b"), "{{ literal }}");
}

#[test]
fn render_shows_what_the_cluster_gets_in_yaml_that_kubectl_reads_back() {
    let world = World::new("admin");
    let numbered = awkward_strings().into_iter().enumerate();
    let data: Value = numbered.map(|(number, text)| (format!("k{number}"), text)).collect();
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
    world.repo.write("raw/a.json", &manifest);
    world.repo.write("chart/Chart.yaml", CHART);
    world.repo.write("chart/templates/b.yaml", config_map("{{ .Release.Name }}", "1"));
    world.deploy(json!({"paths": ["*"]}));
    assert_eq!(world.get("configmaps/a")["data"], data);

    let render = |format| {
        let mut command = world.command("towline", &["render", "--name=app", "--path=*", "-o", format]);
        command.arg(&world.repo.directory).env("KUBECONFIG", "/absent");
        run(&mut command, "").unwrap()
    };
    let list: Value = serde_json::from_str(&render("json")).unwrap();
    assert_eq!(list["kind"], "List");
    assert_eq!(list["items"][0]["metadata"]["name"], "app-chart");
    assert_eq!(list["items"][1]["data"], data);

    let mut kubectl = Command::new("kubectl");
    kubectl.args(["patch", "--local", "--type=merge", "--patch={}", "--filename=-", "--output=json"]);
    let output = run(&mut kubectl, &render("yaml")).unwrap();
    let documents = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let read_back: Value = documents.map(Result::unwrap).collect();
    assert_eq!(read_back, list["items"]);
}
