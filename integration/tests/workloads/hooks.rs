//! Hooks and waves in plain YAML.

use super::super::support::*;
use super::fixtures::*;

fn hook(name: &str, phase: &str, script: &str) -> Value {
    annotated(job(name, script), json!({"towline.dev/hook": phase}))
}

/// Waits until a Job whose name starts with `prefix` has a running pod.
#[track_caller]
fn wait_running(world: &World, prefix: &str) -> Value {
    eventually(|| {
        let running = jobs_named(world, prefix).into_iter().find(|job| job["status"]["ready"] == 1);
        running.ok_or(format!("no Job {prefix} runs"))
    })
}

#[test]
fn a_helm_hook_in_plain_yaml_runs_once_before_each_commit() {
    let world = World::new("admin");
    for release in ["1", "2"] {
        let before = world.value("a");
        let tag = format!("migrated-{release}");
        world.repo.write("hook.json", helm_hook("migrate", "pre-install,pre-upgrade", &await_tag(&world, &tag)));
        let commit = world.repo.set("a", release);
        if world.get(APP).is_null() {
            world.watch("app", json!({}));
        }
        let running = wait_running(&world, "migrate");
        assert_eq!(world.value("a"), before);

        world.repo.git(&format!("tag {tag}"));
        world.deployed(&commit);
        assert_eq!(world.value("a"), release);
        world.server.await_polls(2);
        assert_eq!(jobs_named(&world, "migrate").iter().map(uid).collect::<Vec<_>>(), [uid(&running)]);
    }
}

#[test]
fn a_wave_waits_until_the_one_before_is_healthy() {
    let world = World::new("admin");
    let in_wave = |object: Value, wave: &str| annotated(object, json!({"argocd.argoproj.io/sync-wave": wave}));
    world.repo.write("first.json", in_wave(job("first", &await_tag(&world, "go")), "0"));
    let commit = world.repo.write("a.json", in_wave(settings("a"), "1")).commit();
    world.watch("app", json!({}));
    world.wait("bundledeployments/app", |found| message_of(found, "Ready").contains("waiting for wave 0"));
    wait_running(&world, "first");
    assert!(world.value("a").is_null());

    world.repo.git("tag go");
    world.deployed(&commit);
    assert_eq!(world.value("a"), "1");
}

#[test]
fn a_post_apply_hook_runs_after_the_objects_and_holds_ready_back() {
    let world = World::new("admin");
    world.repo.write("check.json", hook("check", "post-apply", &await_tag(&world, "go")));
    world.repo.write("alarm.json", hook("alarm", "on-failure", "true"));
    let commit = world.repo.set("a", "1");
    world.watch("app", json!({}));
    wait_running(&world, "check");
    assert_eq!(world.value("a"), "1");
    assert_ne!(condition(&world.get(APP), "Ready")["status"], "True");

    world.repo.git("tag go");
    world.deployed(&commit);
    assert!(jobs_named(&world, "alarm").is_empty());
}

#[test]
fn an_on_failure_hook_runs_when_another_hook_fails() {
    let world = World::new("admin");
    world.repo.write("migrate.json", hook("migrate", "pre-apply", "false"));
    world.repo.write("alarm.json", hook("alarm", "on-failure", "true")).set("a", "1");
    world.watch("app", json!({}));
    until("the alarm has run", || jobs_named(&world, "alarm").iter().any(|job| job["status"]["succeeded"] == 1));
    assert_has(&world.unready("HookFailed"), &["migrate"]);
    assert!(world.value("a").is_null());
}

#[test]
fn a_pre_delete_hook_ends_before_anything_is_deleted() {
    let world = World::new("admin");
    world.repo.write("backup.json", hook("backup", "pre-delete", &await_tag(&world, "go"))).set("a", "1");
    world.deploy(json!({}));
    assert!(jobs_named(&world, "backup").is_empty());

    world.delete(APP);
    wait_running(&world, "backup");
    assert_eq!(world.value("a"), "1");
    world.repo.git("tag go");
    world.wait_gone(APP);
    assert!(world.value("a").is_null());
}

#[test]
fn a_plain_hook_may_have_a_generated_name() {
    let world = World::new("admin");
    world.repo.write("hook.json", unnamed(hook("migrate", "pre-apply", "true"))).set("a", "1");
    world.deploy(json!({}));
    world.server.await_polls(2);
    let jobs = jobs_named(&world, "migrate-");
    assert_eq!(jobs.len(), 1);
    assert_eq!(jobs[0]["status"]["succeeded"], 1);
}

#[test]
fn two_hooks_that_differ_only_in_what_they_run_both_run() {
    let world = World::new("admin");
    for step in ["schema", "data"] {
        world.repo.write(&format!("{step}.json"), unnamed(hook("migrate", "pre-apply", &format!("echo {step}"))));
    }
    world.repo.set("a", "1");
    world.deploy(json!({}));
    let log_of = |job: &Value| world.kubectl(&format!("logs job/{}", name_of(job)));
    let mut logs: Vec<_> = jobs_named(&world, "migrate-").iter().map(log_of).collect();
    logs.sort();
    assert_eq!(logs, ["data\n", "schema\n"]);
}

#[test]
fn a_failed_migration_blocks_its_bundle_until_it_is_retried() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({}));

    let script = format!("echo starting; echo table $((6 * 7)) is locked; {}", has_tag(&world, "mended"));
    let commit = world.repo.write("hook.json", hook("migrate", "pre-apply", &script)).set("a", "2");
    assert_has(&world.unready("HookFailed"), &["table 42 is locked", "towline retry"]);
    let uids = || jobs_named(&world, "migrate").iter().map(uid).collect::<Vec<_>>();
    let failed = uids();
    assert_eq!(failed.len(), 1);
    let logs = run(&mut world.command("towline", &["logs", "app", "--hook"]), "").unwrap();
    assert_has(&logs, &["starting", "table 42 is locked"]);
    let beside_the_log = world.command("towline", &["logs", "app"]).output().unwrap().stderr;
    assert_has(&String::from_utf8(beside_the_log).unwrap(), &["migrate", "towline logs app --hook"]);
    world.repo.git("tag mended");
    world.server.await_polls(3);
    assert_eq!(uids(), failed, "it is not repeated unattended");
    assert_eq!(world.value("a"), "1");

    retry(&world);
    world.deployed(&commit);
    assert!(uids().iter().any(|found| !failed.contains(found)));
    assert_eq!(world.value("a"), "2");
}

#[test]
fn a_hook_is_not_run_again_after_a_restart_or_for_a_repair() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    let commit = world.repo.write("hook.json", hook("migrate", "pre-apply", &await_tag(&world, "go"))).set("a", "1");
    world.watch("app", json!({"correctDrift": {"enabled": true}}));
    let before = uid(&wait_running(&world, "migrate"));

    agent.crash(&world, "agent");
    let _agent = world.start("agent", &[]);
    world.repo.git("tag go");
    world.deployed(&commit);
    world.delete("configmaps/a");
    world.wait_value("a", "1");
    assert_eq!(uid(&world.get("jobs/migrate")), before);
}

#[test]
fn a_job_of_a_later_wave_runs_again_when_it_changes_after_its_time_to_live() {
    let world = World::new("admin");
    for release in ["1", "2"] {
        let gate = job(&format!("gate-{release}"), "true");
        let report = with(job("report", &await_tag(&world, release)), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
        world.repo.write("gate.json", gate).write("report.json", annotated(report, json!({"towline.dev/wave": "1"})));
        let commit = world.repo.commit();
        if release == "1" {
            world.watch("app", json!({}));
        }
        wait_running(&world, "report");
        world.repo.git(&format!("tag {release}"));
        world.deployed(&commit);
        world.wait_gone("jobs/report");
    }
}

#[test]
fn a_newer_commit_stops_the_hook_that_has_the_same_generated_name() {
    let world = World::new("admin");
    world.repo.write("hook.json", unnamed(hook("migrate", "pre-apply", "sleep 9999"))).set("a", "1");
    world.watch("app", json!({}));
    let first = uid(&wait_running(&world, "migrate"));

    world.repo.set("a", "2");
    let jobs = eventually(|| {
        let jobs = jobs_named(&world, "migrate");
        if jobs.iter().any(|job| uid(job) != first) { Ok(jobs) } else { Err("no second hook".into()) }
    });
    assert_eq!(jobs.len(), 1);
}
