//! Charts behave as they do with Helm, and never get stuck.

use std::process::Command;

use super::super::support::*;
use super::fixtures::*;

#[test]
fn a_release_whose_record_has_a_removed_api_is_upgraded() {
    let world = World::new("admin");
    let budget = |api_version: &str| {
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
        json!({"apiVersion": api_version, "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec})
    };
    let ownership = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": world.namespace},
    }});
    let before = uid(&world.create("poddisruptionbudgets", "web", with(budget("policy/v1"), ownership)));
    let record = json!({
        "name": "app",
        "namespace": world.namespace,
        "version": 1,
        "info": {"status": "deployed"},
        "chart": {"metadata": {"apiVersion": "v2", "name": "c", "version": "1.0.0"}},
        "manifest": format!("---\n# Source: c/templates/budget.yaml\n{}\n", budget("policy/v1beta1")),
    });
    let encoded = run(Command::new("sh").args(["-c", "gzip | base64 -w0"]), &record.to_string()).unwrap();
    let labels = json!({"owner": "helm", "name": "app", "status": "deployed", "version": "1"});
    let secret =
        json!({"type": "helm.sh/release.v1", "metadata": {"labels": labels}, "stringData": {"release": encoded}});
    world.create("secrets", "sh.helm.release.v1.app.v1", secret);

    world.repo.write("Chart.yaml", CHART).write("fleet.yaml", "helm: {releaseName: app}");
    world.repo.write("templates/budget.yaml", budget("policy/v1"));
    world.deploy(json!({}));
    assert_eq!(uid(&world.get("poddisruptionbudgets/web")), before);
    assert_has(&world.helm("status app"), &["REVISION: 2", "deployed"]);
}

#[test]
fn a_chart_can_move_on_from_a_version_that_is_no_longer_served() {
    let world = World::new("admin");
    let mut definition = crd(&world);
    let installed = install_crd(&world, &definition);
    world.repo.write("Chart.yaml", CHART).write("templates/w.yaml", widget(&world, "v2"));
    world.deploy(json!({}));
    let before = uid(&live_widget(&world));

    definition["spec"]["versions"][1]["served"] = json!(false);
    world.patch(&installed.object, definition);
    until("v2 has gone", || !world.kubectl("api-versions").contains(&format!("{}.test/v2", world.namespace)));
    world.repo.write("templates/w.yaml", widget(&world, "v1"));
    world.push();
    assert_eq!(uid(&live_widget(&world)), before);

    remove_gitrepo(&world);
    assert!(live_widget(&world).is_null());
}

#[test]
fn a_newer_commit_does_not_wait_behind_a_hook_or_a_wait() {
    let world = World::new("admin");
    world.repo.write("hook/Chart.yaml", CHART).write("hook/templates/a.yaml", settings("a"));
    world.repo.write("hook/templates/hook.yaml", helm_hook("migrate", "pre-install,pre-upgrade", "sleep 9999"));
    world.repo.write("wait/Chart.yaml", CHART).write("wait/fleet.yaml", "helm: {timeoutSeconds: 9999}");
    world.repo.write("wait/templates/web.yaml", unhealthy_workload("web")).commit();
    world.watch("app", json!({"paths": ["*"]}));
    wait_message(&world, "bundles/app-hook", &["migrate"]);
    wait_message(&world, "bundles/app-wait", &["web"]);

    // The old runs would outlast the test's patience.
    world.repo.write("hook/templates/hook.yaml", helm_hook("migrate", "pre-install,pre-upgrade", "true"));
    world.repo.write("wait/templates/web.yaml", healthy_workload("web"));
    world.push();
    assert_eq!(world.value("a"), "1");
}

#[test]
fn a_failed_first_install_is_retried_as_an_install() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).write("templates/a.yaml", settings("a"));
    let hook = helm_hook("prepare", "pre-install", &has_tag(&world, "mended"));
    world.repo.write("templates/hook.yaml", hook).commit();
    world.watch("app", json!({}));
    world.unready("ReleaseFailed");
    let first = uid(&world.get("jobs/prepare"));

    retry(&world);
    world.wait("jobs/prepare", |job| job["status"]["failed"] == 1 && uid(job) != first);
    world.unready("ReleaseFailed");
    assert!(world.value("a").is_null());

    world.repo.git("tag mended");
    world.repo.write("templates/b.yaml", settings("b"));
    world.push();
    assert_eq!(world.get("jobs/prepare")["status"]["succeeded"], 1);
}

#[test]
fn a_hook_that_succeeded_is_not_rerun_while_a_later_one_fails() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).set("templates/a", "1");
    world.deploy(json!({}));

    // With a limit above 0, the hook is retried unattended.
    let check = with(helm_hook("check", "post-upgrade", "false"), json!({"spec": {"backoffLimit": 1}}));
    world.repo.write("templates/migrate.yaml", helm_hook("migrate", "pre-upgrade", "true"));
    world.repo.write("templates/check.yaml", check).set("templates/a", "2");
    let migration = uid(&world.wait("jobs/migrate", |job| job["status"]["succeeded"] == 1));
    let first_check = uid(&world.wait("jobs/check", Value::is_object));
    world.unready("ReleaseFailed");

    world.wait("jobs/check", |job| job.is_object() && uid(job) != first_check);
    assert_eq!(uid(&world.get("jobs/migrate")), migration);
}

#[test]
fn only_a_hook_may_have_a_generated_name() {
    let world = World::new("admin");
    world.repo.write("hook/Chart.yaml", CHART).write("hook/templates/a.yaml", settings("a"));
    world.repo.write("hook/templates/job.yaml", unnamed(helm_hook("hook", "pre-install,pre-upgrade", "true")));
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/job.yaml", unnamed(job("refused", "true")));
    world.repo.write("plain/job.yaml", unnamed(job("refused", "true")));
    world.deploy(json!({"paths": ["hook"]}));
    assert_eq!(jobs_named(&world, "hook-").len(), 1);

    for path in ["chart", "plain"] {
        world.watch(path, json!({"paths": [path]}));
        let repo = wait_message(&world, &format!("gitrepos/{path}"), &["job.yaml", "name"]);
        assert_ne!(condition(&repo, "Ready")["status"], "True");
    }
    assert!(jobs_named(&world, "refused").is_empty());
}

#[test]
fn a_chart_upgrades_only_its_own_crds_and_only_on_request() {
    let world = World::new("admin");
    let widgets = install_crd(&world, &typed_crd(&world, "Widget", &["size", "colour"]));
    let gadgets = Cleanup::of_crd(&world, &typed_crd(&world, "Gadget", &[]));
    let has_colour = |definition: &Cleanup| world.get(&definition.object)["spec"].to_string().contains("colour");
    let options = |helm: Value| json!({"defaultNamespace": world.namespace, "helm": helm});
    world.repo.write("Chart.yaml", CHART).write("templates/a.yaml", settings("a"));
    world.repo.write("fleet.yaml", options(json!({})));
    world.repo.write("crds/widgets.yaml", typed_crd(&world, "Widget", &["size"]));
    world.repo.write("crds/gadgets.yaml", typed_crd(&world, "Gadget", &["size"]));
    world.deploy(json!({"targetNamespace": null}));
    assert!(has_colour(&widgets));

    world.repo.write("crds/gadgets.yaml", typed_crd(&world, "Gadget", &["size", "colour"]));
    world.push();
    wait_warning(&world, "app", &["gadgets", "upgradeCRDs"]);
    assert!(!has_colour(&gadgets));

    world.repo.write("fleet.yaml", options(json!({"upgradeCRDs": true})));
    world.push();
    assert!(has_colour(&gadgets));
    assert!(has_colour(&widgets));
}

#[test]
fn the_helmignore_in_a_packed_chart_hides_nothing() {
    let world = World::new("admin");
    world.repo.write("c/Chart.yaml", CHART).write("c/.helmignore", "a.yaml");
    world.repo.write("c/templates/a.yaml", settings("a"));
    world.repo.write("app/fleet.yaml", "helm: {chart: c.tgz}");
    run_in(&world.repo.directory, "tar -czf app/c.tgz c");
    world.deploy(json!({"paths": ["app"]}));
    assert_eq!(world.value("a"), "1");
}

#[test]
fn a_release_that_someone_else_is_upgrading_is_left_to_them() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).write("fleet.yaml", "helm: {releaseName: app}").set("templates/a", "1");
    world.deploy(json!({}));

    let hook = helm_hook("by-hand", "pre-upgrade", &await_tag(&world, "go"));
    let chart = crate::testing::tree(&[("Chart.yaml", CHART.to_owned()), ("templates/hook.yaml", hook.to_string())]);
    let mut person = Daemon::start(world.command("helm", &["upgrade", "app"]).arg(chart.path()));
    world.wait("jobs/by-hand", Value::is_object);
    let commit = world.repo.set("templates/a", "2");
    wait_message(&world, APP, &["someone else's Helm is at work"]);

    world.repo.git("tag go");
    assert!(person.succeeded());
    world.deployed(&commit);
    assert_eq!(world.value("a"), "2");
}

#[test]
fn a_sloppy_hook_runs_with_a_warning() {
    let world = World::new("admin");
    let twice = json!([{"name": "MODE", "value": "wrong"}, {"name": "MODE", "value": "right"}]);
    let hook = with_container(helm_hook("migrate", "pre-install", "test $MODE = right"), "env", twice);
    world.repo.write("Chart.yaml", CHART).write("templates/a.yaml", settings("a"));
    world.repo.write("templates/hook.yaml", with(hook, json!({"spec": {"retries": 3}})));
    world.deploy(json!({}));
    assert_eq!(world.get("jobs/migrate")["status"]["succeeded"], 1);
    wait_warning(&world, "app", &["migrate", "spec.retries"]);
    wait_warning(&world, "app", &["migrate", "MODE"]);
}
