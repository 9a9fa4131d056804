//! Deploy windows, on GitRepos and on Clusters.

use jiff::{SignedDuration, Timestamp};

use super::super::workloads::fixtures::{annotated, await_tag, jobs_named};
use super::*;

/// A deny window that began some minutes ago, and ends at `end`.
fn denied_until(end: Timestamp) -> Value {
    let start = Timestamp::from_second((Timestamp::now().as_second() / 60 - 5) * 60).unwrap();
    let schedule = start.in_tz("Asia/Kolkata").unwrap().strftime("%-M %-H * * *").to_string();
    let duration = format!("{}s", end.as_second() - start.as_second());
    json!([{"kind": "deny", "schedule": schedule, "duration": duration, "timeZone": "Asia/Kolkata"}])
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap() + SignedDuration::from_secs(seconds)
}

#[test]
fn a_release_waits_for_the_window_and_sync_now_overrides_it_once() {
    let world = World::new("admin");
    let commit_version = |version: &str| world.repo.write("web/web.json", versioned("web", version)).commit();
    commit_version("1");
    world.deploy(json!({"paths": ["web"]}));
    let end = in_seconds(3600);
    world.edit(json!({"windows": denied_until(end)}));
    world.deployed(&unrelated_commit(&world));
    assert_has(&towline(&world, "status app").unwrap(), &[&format!("next window opens at {end}")]);

    let second = commit_version("2");
    assert_has(&towline(&world, "sync app").unwrap_err(), &[&format!("opens at {end}"), "sync app --now"]);
    assert_eq!(version_of(&world, "web"), "1");
    assert_has(&towline(&world, "sync app --now").unwrap(), &[&format!("healthy: commit {}", &second[..7])]);

    let third = commit_version("3");
    assert_has(&world.unready("WindowClosed"), &[&third[..7]]);
    assert_eq!(version_of(&world, "web"), "2");
    let end = in_seconds(4);
    world.edit(json!({"windows": denied_until(end)}));
    until("the window opens by itself", || version_of(&world, "web") == "3");
    assert!(Timestamp::now() >= end);
}

#[test]
fn a_deploy_that_has_started_finishes_after_the_windows_have_closed() {
    let world = World::new("admin");
    world.create(
        "clusters",
        "local",
        resource("Cluster", json!({}), json!({"windows": denied_until(in_seconds(-60))})),
    );
    let hook = annotated(job("migrate", &await_tag(&world, "go")), json!({"towline.dev/hook": "pre-apply"}));
    world.repo.write("db/hook.json", hook).write("db/db.json", versioned("db", "1"));
    world.repo.write("web/fleet.yaml", "dependsOn: [{name: app-db}]").write("web/web.json", versioned("web", "1"));
    let commit = world.repo.commit();
    world.watch("app", json!({"paths": ["*"]}));
    until("the migration has started", || !jobs_named(&world, "migrate").is_empty());

    world.edit(json!({"windows": closed_windows()}));
    world.patch("clusters/local", json!({"spec": {"windows": closed_windows()}}));
    world.wait(APP, |repo| repo["status"]["observedGeneration"] == repo["metadata"]["generation"]);
    world.repo.git("tag go");
    world.deployed(&commit);
    assert_eq!(version_of(&world, "web"), "1");
}

#[test]
fn each_cluster_has_its_own_night() {
    let world = World::new("admin");
    let east = Downstream::start(&world.namespace);
    world.secret("east", json!({"value": kubeconfig_for(east.port)}));
    world.create("clusters", "east", resource("Cluster", json!({}), json!({"kubeConfigSecret": "east"})));
    let set_windows = |windows: Value| world.patch("clusters/east", json!({"spec": {"windows": windows}}));
    let values = || [world.value("a"), east.kube.value("a")];
    let wait_until_only_east_is_behind = || {
        world.wait(APP, |repo| {
            let message = message_of(repo, "Ready");
            message.contains("the Cluster's next window opens at") && repo["status"]["summary"]["ready"] == 1
        });
    };
    world.repo.set("a", "1");
    world.deploy(json!({"targets": [{"clusterName": "east"}, {"clusterName": "local"}]}));

    set_windows(closed_windows());
    world.repo.set("a", "2");
    world.wait_value("a", "2");
    wait_until_only_east_is_behind();
    assert_eq!(values(), ["2", "1"]);
    towline(&world, "sync app --now").unwrap();
    assert_eq!(values(), ["2", "2"]);

    towline(&world, "rollback app --wait").unwrap();
    assert_eq!(values(), ["1", "1"]);
    let third = world.repo.set("a", "3");
    towline(&world, "unpin app").unwrap();
    world.wait_value("a", "3");
    wait_until_only_east_is_behind();
    assert_eq!(values(), ["3", "1"]);
    set_windows(denied_until(in_seconds(4)));
    world.deployed(&third);
}

#[test]
fn a_window_that_can_never_open_is_refused() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({}));
    for (fault, cause) in [
        (json!({"schedule": "0 0 30 2 *"}), "would never open"),
        (json!({"duration": "0s"}), "would never open"),
        (json!({"schedule": "0 0 0 * * *"}), "five fields"),
        (json!({"timeZone": "Europe/Atlantis"}), "time zone"),
    ] {
        let window = with(json!({"schedule": "0 22 * * 1-5", "duration": "2h"}), fault);
        let refusal = world.send("PATCH", APP, &json!({"spec": {"windows": [window]}})).unwrap_err();
        assert_has(&refusal.to_string(), &[cause]);
    }

    let allowed = json!({"schedule": "0 22 * * *", "duration": "1h"});
    world.edit(json!({"windows": [allowed, {"kind": "deny", "schedule": "0 21 * * *", "duration": "3h"}]}));
    assert_has(&world.unready("InvalidWindow"), &["no deploy could ever start"]);
}

#[test]
fn a_release_that_every_cluster_holds_off_is_not_the_one_that_runs() {
    let world = World::new("admin");
    world.create("clusters", "local", resource("Cluster", json!({}), json!({})));
    world.repo.write("web.json", versioned("web", "good"));
    world.deploy(json!({}));
    world.repo.write("web.json", versioned("web", "bad"));
    let bad = world.push();
    world.patch("clusters/local", json!({"spec": {"windows": closed_windows()}}));
    world.wait("clusters/local", |cluster| cluster["status"]["observedGeneration"] == 2);
    world.repo.write("web.json", versioned("web", "next")).commit();
    world.unready("WindowClosed");

    assert_eq!(world.get(APP)["status"]["runningCommit"], bad);
    towline(&world, "rollback app --wait").unwrap();
    assert_eq!(version_of(&world, "web"), "good");
}

#[test]
fn a_bundle_that_was_removed_does_not_come_back_through_a_closed_window() {
    let world = World::new("admin");
    world.create(
        "clusters",
        "local",
        resource("Cluster", json!({}), json!({"windows": denied_until(in_seconds(-60))})),
    );
    world.repo.write("web/web.json", versioned("web", "1")).write("db/db.json", versioned("db", "1"));
    world.deploy(json!({"paths": ["*"]}));
    world.repo.remove("db");
    world.push();

    world.patch("clusters/local", json!({"spec": {"windows": closed_windows()}}));
    world.wait("clusters/local", |cluster| cluster["status"]["observedGeneration"] == 2);
    world.repo.git("revert --no-edit HEAD");
    world.unready("WindowClosed");
    assert!(world.get("deployments/db").is_null());
}
