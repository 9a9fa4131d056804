//! Pins and automatic rollback.

use super::*;

#[test]
fn a_pin_needs_no_job_and_no_git_server() {
    let world = World::new("admin");
    world.repo.write("chart/Chart.yaml", CHART).write("built/kustomization.yaml", "resources: [k.yaml]");
    let commit_version = |value: &str| {
        for path in ["chart/templates/h", "built/k", "plain/p"] {
            world.repo.set(path, value);
        }
    };
    let values = || ["h", "k", "p"].map(|name| world.value(name));

    commit_version("1");
    let first = world.deploy(json!({"paths": ["*"]}));
    let snapshot = world.names("snapshots").remove(0);
    commit_version("2");
    let second = world.push();
    world.server.fail(Some(503));

    world.edit(json!({"pinnedSnapshot": "no-such"}));
    assert_has(&world.unready("PinNotFound"), &["no-such"]);
    assert_eq!(values(), ["2"; 3]);

    world.edit(json!({"pinnedSnapshot": snapshot, "branch": "whatever"}));
    assert_eq!(condition(&world.deployed(&first), "Ready")["reason"], "Pinned");
    assert_eq!(values(), ["1"; 3]);

    world.server.fail(None);
    world.edit(json!({"pinnedSnapshot": null, "branch": null}));
    world.deployed(&second);
    assert_eq!(values(), ["2"; 3]);
}

#[test]
fn a_commit_that_fails_or_stays_unhealthy_is_replaced_until_a_newer_one_comes() {
    let world = World::new("admin");
    world.repo.write("web.json", healthy_workload("web")).set("a", "good");
    let good = world.deploy(json!({"autoRollback": {"timeout": "1h"}}));
    let rolled_back = |bad: &str, cause: &str| {
        let expected = format!("commit {} was rolled back to {}", &bad[..7], &good[..7]);
        let repo = world.wait(APP, |repo| message_of(repo, "Ready").starts_with(&expected));
        assert_has(&condition(&repo, "Ready").to_string(), &["RolledBack", "False", cause]);
        world.wait_value("a", "good");
    };

    let failing = world.repo.write("job.json", job("migrate", "false")).set("a", "failing");
    rolled_back(&failing, "BackoffLimitExceeded");
    world.wait_gone("jobs/migrate");

    world.edit(json!({"autoRollback": {"timeout": "2s"}, "paused": true}));
    let unhealthy = world.repo.remove("job.json").write("web.json", unhealthy_workload("web")).set("a", "unhealthy");
    world.unready("Paused");
    world.server.await_polls(4);
    assert_eq!(world.list("snapshots").last().unwrap()["status"]["outcome"], "Deploying", "a pause causes no rollback");
    world.edit(json!({"paused": false}));
    rolled_back(&unhealthy, "Deployment");

    world.edit(json!({"autoRollback": {"timeout": "1h"}}));
    let fixed = world.repo.write("web.json", healthy_workload("web")).set("a", "fixed");
    world.deployed(&fixed);
}

#[test]
fn neither_an_unrelated_commit_nor_new_credentials_bring_back_what_was_rolled_back() {
    let world = World::new("admin");
    world.repo.write("web/web.json", versioned("web", "good"));
    world.deploy(json!({"paths": ["*"], "autoRollback": {"timeout": "1h"}}));
    world.repo.write("web/web.json", versioned("web", "bad"));
    let bad = world.repo.write("web/job.json", job("migrate", "false")).commit();
    world.unready("RolledBack");
    until("it has gone back", || version_of(&world, "web") == "good");
    let feed = world.feed("deployments");

    let unrelated = unrelated_commit(&world);
    let error = towline(&world, "sync app").unwrap_err();
    assert_has(&error, &[&format!("commit {} deploys the same as {}", &unrelated[..7], &bad[..7])]);

    world.secret("git", json!({"username": "me", "password": "token"}));
    world.edit(json!({"clientSecretName": "git"}));
    world.wait_reason(APP, "Fetched", "Published");
    world.unready("RolledBack");

    world.repo.write("db/db.json", versioned("db", "1")).commit();
    assert_has(&towline(&world, "sync app").unwrap_err(), &[&format!("still has what failed in {}", &bad[..7])]);

    world.repo.remove("web/job.json").write("web/web.json", versioned("web", "fixed"));
    world.push();
    assert_eq!(versions_up_to(&feed, "web", "fixed"), ["good", "fixed"]);
    assert_has(&history_row(&world, "app", &bad), &["RolledBack"]);
}

#[test]
fn commits_that_change_nothing_push_no_release_out_of_history() {
    let world = World::new("admin");
    world.repo.write("web/web.json", versioned("web", "good"));
    let good = world.deploy(json!({"paths": ["web"]}));
    world.repo.write("web/web.json", versioned("web", "wrong"));
    let wrong = world.push();
    for _ in 0..11 {
        world.deployed(&unrelated_commit(&world));
    }
    until("retention has run", || world.list("snapshots").len() <= 12);
    assert_eq!(towline(&world, "history app").unwrap().lines().count(), 3);
    assert_has(&history_row(&world, "app", &wrong), &["Healthy (in force)", "app-web"]);

    assert_has(&towline(&world, "rollback app --wait").unwrap(), &[&format!("healthy: commit {}", &good[..7])]);
    assert_eq!(version_of(&world, "web"), "good");
    until("history tells of it", || history_row(&world, "app", &wrong).contains("RolledBack"));
}
