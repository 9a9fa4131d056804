//! The commands that people use during an incident.

use super::super::workloads::fixtures::{annotated, claim, create_volume, helm_hook, jobs_named, unnamed};
use super::*;

#[test]
fn resume_never_passes_through_the_bad_release_and_says_when_git_still_holds_it() {
    let world = World::new("admin");
    world.repo.write("web.json", versioned("web", "good"));
    let good = world.deploy(json!({"disablePolling": true}));
    let push = |version: &str| {
        let commit = world.repo.write("web.json", versioned("web", version)).commit();
        towline(&world, "sync app").unwrap();
        commit
    };

    let bad = push("bad");
    towline(&world, "rollback app --wait --reason checkout-is-down").unwrap();
    let commits = format!("{}(head:{})", &good[..7], &bad[..7]);
    assert_has(&world.kubectl("get gitrepo app"), &[&format!("{good}(head:{})", &bad[..7]), "Pinned"]);
    assert_has(&towline(&world, "status").unwrap(), &[&commits, "Pinned", " by ", "(checkout-is-down)"]);
    let feed = world.feed("deployments");
    let fixed = world.repo.write("web.json", versioned("web", "fixed")).commit();
    let said = towline(&world, "resume app").unwrap();
    assert!(said.contains("Undone: pinned") && !said.contains("warning"), "{said}");
    world.deployed(&fixed);
    assert_eq!(versions_up_to(&feed, "web", "fixed"), ["good", "fixed"]);

    // The release that was left is no place to go back to, and a pin that is removed by hand is as safe.
    push("worse");
    assert_has(&towline(&world, "rollback app --wait").unwrap(), &[&fixed[..7]]);
    assert_has(&towline(&world, "rollback app --wait").unwrap(), &[&good[..7]]);
    let feed = world.feed("deployments");
    let mended = world.repo.write("web.json", versioned("web", "mended")).commit();
    world.edit(json!({"pinnedSnapshot": null}));
    world.deployed(&mended);
    assert_eq!(versions_up_to(&feed, "web", "mended"), ["good", "mended"]);

    towline(&world, "rollback app --wait").unwrap();
    assert_has(&towline(&world, "unpin app").unwrap(), &["git still holds what was rolled back", &mended[..7]]);
    until("git has its way", || version_of(&world, "web") == "mended");
}

#[test]
fn a_pause_shows_everywhere_and_unpause_keeps_the_pin() {
    let world = World::new("admin");
    world.repo.write("web.json", versioned("web", "good"));
    let good = world.deploy(json!({}));
    world.repo.write("web.json", versioned("web", "bad"));
    world.push();

    towline(&world, "pause app --reason looking").unwrap();
    world.wait(APP, |repo| repo["status"]["display"]["state"] == "Paused");
    assert_has(&world.kubectl("get gitrepo app --output wide"), &["Paused", "paused by ", " at 20", "(looking)"]);
    assert_has(&towline(&world, "status app").unwrap(), &["Paused", "(looking)"]);
    until("an Event tells of it", || world.list("events").iter().any(|event| event["reason"] == "Paused"));

    assert_has(&towline(&world, "rollback app").unwrap(), &["nothing moves until: towline unpause app"]);
    world.unready("Paused");
    assert_eq!(version_of(&world, "web"), "bad");
    assert_has(&towline(&world, "unpause app").unwrap(), &["This stays: pinned"]);
    assert_eq!(world.deployed(&good)["status"]["display"]["state"], "Pinned");
    assert_eq!(version_of(&world, "web"), "good");
    assert!(world.get(APP)["metadata"]["annotations"]["towline.dev/pause-note"].is_null());
}

#[test]
fn a_rollback_lists_what_it_does_and_deletes_no_claim() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    world.repo.write("web/web.json", versioned("web", "good")).write("web/job.json", job("migrate-1", "true"));
    let good = world.deploy(json!({"paths": ["*"]}));
    world.repo.write("web/web.json", versioned("web", "bad")).write("web/job.json", job("migrate-2", "true"));
    world.repo.write("db/claim.json", claim("data", &world.namespace)).write("db/db.json", versioned("db", "1"));
    world.push();
    let data = uid(&world.get("persistentvolumeclaims/data"));
    let object = |kind: &str, name: &str| format!("{kind} {}/{name}", world.namespace);

    let preview = towline(&world, "rollback app --dry-run").unwrap();
    assert_has(&preview, &["Would pin", "-", "value: bad", "value: good", "1 to run again"]);
    assert!(world.get(APP)["spec"]["pinnedSnapshot"].is_null());

    let outline = towline(&world, &format!("rollback app {} --wait", &good[..5])).unwrap();
    assert_has(&outline, &[&format!("change {}", object("Deployment", "web"))]);
    assert_has(&outline, &[&format!("delete {}", object("Deployment", "db"))]);
    assert_has(&outline, &[&format!("leave {}", object("PersistentVolumeClaim", "data"))]);
    assert_has(&outline, &[&format!("run {}", object("Job", "migrate-1"))]);
    world.wait_gone("deployments/db");
    until("the pod has gone", || world.list("pods?labelSelector=app=db").is_empty());
    world.server.await_polls(2);
    assert_eq!(uid(&world.get("persistentvolumeclaims/data")), data);

    // The claim is still Towline's, so it goes when git drops it.
    world.repo.write("web/web.json", versioned("web", "fixed"));
    let fixed = world.repo.commit();
    towline(&world, "unpin app").unwrap();
    world.deployed(&fixed);
    let kept = world.get("persistentvolumeclaims/data");
    assert_eq!(uid(&kept), data);
    assert!(kept["metadata"]["deletionTimestamp"].is_null());
    world.repo.remove("db").commit();
    world.wait_gone("persistentvolumeclaims/data");
}

#[test]
fn one_bundle_goes_back_while_the_rest_follow_git() {
    let world = World::new("admin");
    let write = |name: &str, version: &str| world.repo.write(&format!("{name}/all.json"), versioned(name, version));
    let versions = || ["web", "api"].map(|name| version_of(&world, name));
    write("web", "1");
    write("api", "1");
    world.deploy(json!({"paths": ["*"]}));
    write("web", "2");
    let bad = world.push();
    write("api", "2");
    world.push();

    assert_has(&towline(&world, "rollback app --bundle nope").unwrap_err(), &["no bundle nope"]);
    towline(&world, "rollback app --bundle web --wait").unwrap();
    assert_eq!(versions(), ["1", "2"]);
    assert_has(&towline(&world, &format!("sync app --commit {bad}")).unwrap_err(), &["app-web is pinned"]);
    write("api", "3").commit();
    towline(&world, "sync app").unwrap();
    assert_eq!(versions(), ["1", "3"]);
    assert_has(&towline(&world, "status app").unwrap(), &["Pinned", "bundle app-web pinned"]);

    let feed = world.feed("deployments");
    let fixed = write("web", "3").commit();
    assert_has(&towline(&world, "sync app").unwrap_err(), &["app-web is pinned"]);
    towline(&world, "unpin app --bundle web").unwrap();
    world.deployed(&fixed);
    assert_eq!(versions_up_to(&feed, "web", "3"), ["1", "3"]);
}

#[test]
fn no_hooks_runs_no_old_migration() {
    let world = World::new("admin");
    let write = |version: &str| {
        let hook = annotated(unnamed(job("hook", "true")), json!({"towline.dev/hook": "pre-apply"}));
        world.repo.write("plain/web.json", versioned("web", version)).write("plain/hook.json", hook);
        world.repo.write("plain/job.json", job(&format!("migrate-{version}"), "true"));
        world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/api.json", versioned("api", version));
        world.repo.write("chart/templates/hook.json", helm_hook("upgrade", "pre-upgrade", "true"));
    };
    write("1");
    world.deploy(json!({"paths": ["*"]}));
    write("2");
    world.push();
    let runs = || -> Vec<_> {
        ["hook-", "upgrade", "migrate-1"]
            .iter()
            .flat_map(|name| jobs_named(&world, name))
            .map(|job| uid(&job))
            .collect()
    };
    world.wait_gone("jobs/migrate-1");
    let before = runs();

    assert_has(&towline(&world, "rollback app --dry-run").unwrap(), &["3 to run again"]);
    let outline = towline(&world, "rollback app --no-hooks --wait").unwrap();
    assert!(!outline.contains("run again"), "{outline}");
    assert_eq!(["web", "api"].map(|name| version_of(&world, name)), ["1", "1"]);
    assert!(runs().iter().all(|run| before.contains(run)), "{:?}", world.names("jobs"));

    write("3");
    let fixed = world.repo.commit();
    towline(&world, "unpin app").unwrap();
    world.deployed(&fixed);
    assert!(!before.contains(&uid(&world.get("jobs/upgrade"))));
    assert_eq!(world.get("jobs/migrate-3")["status"]["succeeded"], 1);
}

#[test]
fn now_takes_every_cluster_back_although_the_canary_is_paused() {
    let world = World::new("admin");
    let canary = Downstream::start(&world.namespace);
    world.secret("canary", json!({"value": kubeconfig_for(canary.port)}));
    world.create("clusters", "canary", resource("Cluster", json!({}), json!({"kubeConfigSecret": "canary"})));
    world.repo.write("fleet.yaml", json!({"rolloutStrategy": {"partitions": [{"clusterName": "canary"}]}}));
    world.repo.set("a", "good");
    world.deploy(json!({"targets": [{"clusterName": "canary"}, {"clusterName": "local"}]}));
    world.deployed(&world.repo.set("a", "wrong"));

    world.patch("clusters/canary", json!({"spec": {"paused": true}}));
    let error = towline(&world, "rollback app --wait --timeout 2s").unwrap_err();
    assert_has(&error, &["exit status: 3"]);
    world.wait("bundles/app", |bundle| bundle["status"].to_string().contains("waits for partition"));
    assert_eq!(world.value("a"), "wrong");

    let pinned = text_at(&world.get(APP), "/spec/pinnedSnapshot").to_owned();
    towline(&world, &format!("rollback app {pinned} --now")).unwrap();
    world.wait_value("a", "good");
    assert_eq!(canary.kube.value("a"), "wrong");
}

#[test]
fn sync_succeeds_for_a_commit_that_a_later_one_contains() {
    let world = World::new("admin");
    world.repo.write("web/web.json", versioned("web", "1"));
    world.deploy(json!({"paths": ["web"], "disablePolling": true}));
    world.repo.git("switch --create elsewhere");
    let elsewhere = unrelated_commit(&world);
    world.repo.git("switch main");
    let mine = world.repo.write("web/web.json", versioned("web", "2")).commit();
    let later = unrelated_commit(&world);

    assert_has(&towline(&world, &format!("sync app --commit {mine}")).unwrap(), &["healthy", &later[..7]]);
    assert_eq!(version_of(&world, "web"), "2");
    let error = towline(&world, &format!("sync app --commit {elsewhere} --timeout 2s")).unwrap_err();
    assert_has(&error, &["exit status: 3"]);
}
