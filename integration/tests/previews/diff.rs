//! `diff` never says "no changes" when there are some.

use std::process::Stdio;

use super::super::workloads::fixtures::{helm_hook, idle_workload, service};
use super::*;

const DIFF: &str = "diff app --exit-code";

fn if_served(api: &str, object: &Value) -> String {
    format!("{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n{object}\n{{{{ end }}}}")
}

#[test]
fn changes_that_no_ordinary_manifest_shows_are_shown() {
    let world = World::new("admin");
    let guarded =
        |port: u16| if_served("towline.dev/v1alpha1", &service("metrics", json!({"ports": [{"port": port}]})));
    let version: Value = serde_json::from_str(&world.kubectl("get --raw /version")).unwrap();
    let only_this = format!("~1.{}.0-0", text_at(&version, "/minor"));
    world.repo.write(
        "shop/Chart.yaml",
        json!({"apiVersion": "v2", "name": "c", "version": "1.0.0", "kubeVersion": only_this}),
    );
    world.repo.write("shop/templates/hook.yaml", helm_hook("migrate", "pre-upgrade", "echo migrate up"));
    world.repo.write("shop/templates/metrics.yaml", guarded(80)).write("web/web.yaml", idle_workload("web"));
    world.deploy(json!({"paths": ["*"]}));
    preview(&world, DIFF).expect(0, &["local: no changes"]);

    let dropping = helm_hook("migrate", "pre-upgrade", "echo DROP TABLE").to_string();
    for (path, text, code, shown) in [
        ("shop/templates/hook.yaml", dropping.as_str(), 4, "echo DROP TABLE"),
        ("shop/templates/metrics.yaml", &guarded(81), 4, "port: 81"),
        ("shop/fleet.yaml", "helm: {releaseName: store}", 4, "releaseName: store"),
        ("shop/fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: absent}}]}", 4, "absent"),
        ("web/fleet.yaml", "namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}", 4, "restricted"),
        ("web/fleet.yaml", "paused: true", 4, "+paused: true"),
        ("web/fleet.yaml", "deleteNamespace: true", 4, "+deleteNamespace: true"),
        ("web/fleet.yaml", "dependsOn: [{name: app-shop}]", 4, "+dependsOn"),
        ("twin/web.yaml", &healthy_workload("web").to_string(), 1, "refused"),
    ] {
        world.repo.write(path, text);
        preview(&world, DIFF).expect(code, &[shown]);
        undo_edits(&world);
    }

    world.patch("deployments/web", json!({"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 9}}}}));
    world.unready("Drifted");
    preview(&world, DIFF).expect(4, &["1 not compared", "has drifted", "--live"]);
    preview(&world, "status app --exit-code").expect(1, &["Drifted"]);

    world.repo.write("web/bad.yaml", service("bad", json!({"ports": [{"port": 0}]}))).commit();
    world.unready("Invalid");
    preview(&world, DIFF).expect(4, &["did not take what it was last given"]);
}

#[test]
fn a_chart_gets_its_values_from_the_cluster_or_from_stand_ins() {
    let world = World::new("admin");
    let needy = |port: u16| {
        let check = "{{ $_ := required \"token is required\" .Values.token }}";
        format!("{check}\n{}", service("shop", json!({"ports": [{"port": port}]})))
    };
    world.secret("values", json!({"values.yaml": "token: marker-4711"}));
    world.repo.write("Chart.yaml", CHART).write("templates/a.yaml", needy(80));
    world.repo.write("fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: values}}]}");
    world.deploy(json!({}));

    world.repo.write("templates/a.yaml", needy(81));
    preview(&world, DIFF).expect(4, &["port: 81"]);
    let printed = preview(&world, "render .");
    printed.expect(1, &["token is required", "--values"]);
    assert!(!printed.text.contains("--debug"), "{}", printed.text);
    let stand_ins = scratch_file("token: anything");
    preview(&world, &format!("render . --values {}", stand_ins.display())).expect(0, &["port: 81"]);

    world.repo.write("fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: not-yet-made}}]}");
    preview(&world, DIFF).expect(4, &["1 not compared", "token is required", "--values"]);
    preview(&world, &format!("{DIFF} --values {}", stand_ins.display())).expect(4, &["port: 81"]);
}

#[test]
fn a_branch_that_is_behind_is_told_so_from_any_directory_and_to_any_reader() {
    let world = World::new("admin");
    world.repo.write("web/web.yaml", idle_workload("web")).commit();
    world.repo.git("branch feature");
    world.repo.write("web/service.yaml", service("web", json!({})));
    world.deploy(json!({"branch": "main", "paths": ["web"]}));
    world.repo.git("checkout feature");

    let mut diff = world.command("towline", &["diff", "app", "--exit-code"]);
    diff.current_dir(world.repo.directory.join("web"));
    assert_has(&run(&mut diff, "").unwrap_err(), &["1 to delete", "is no ancestor of this working copy"]);

    let mut unread = diff.stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert_eq!(unread.wait().unwrap().code(), Some(4));
}
