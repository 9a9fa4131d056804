//! GitRepos that follow one another.

use super::super::charts::package;
use super::*;

/// Each stage deploys the directory of its name, which has a Deployment of that name.
fn add_stage(world: &World, name: &str, spec: Value) {
    world.watch(name, with(json!({"paths": [name]}), spec));
}

fn commit_to(world: &World, stages: &[&str], version: &str) -> String {
    for stage in stages {
        world.repo.write(&format!("{stage}/web.json"), versioned(stage, version));
    }
    world.repo.commit()
}

#[track_caller]
fn wait_for_promotion(kube: &Kube, follower: &str, parts: &[&str]) {
    kube.wait(&format!("gitrepos/{follower}"), |repo| {
        let promoted = condition(repo, "Promoted").to_string();
        parts.iter().all(|part| promoted.contains(part))
    });
}

#[test]
fn a_commit_goes_through_three_stages_a_bad_one_stops_and_prod_goes_back_in_a_closed_window() {
    const STAGES: [&str; 3] = ["dev", "staging", "prod"];
    let world = World::new("admin");
    let versions = || STAGES.map(|stage| version_of(&world, stage));
    let first = commit_to(&world, &STAGES, "1");
    add_stage(&world, "dev", json!({}));
    add_stage(&world, "staging", json!({"promotion": {"from": "dev", "soak": "1s"}}));
    add_stage(&world, "prod", json!({"promotion": {"from": "staging", "approval": true}}));
    wait_for_promotion(&world, "prod", &["AwaitingApproval", &first[..7]]);
    assert_eq!(versions(), ["1", "1", ""]);
    assert_has(&towline(&world, "promote prod").unwrap(), &["1 to create", "healthy"]);

    let second = commit_to(&world, &STAGES, "2");
    wait_for_promotion(&world, "prod", &["AwaitingApproval", &second[..7]]);
    let chain = towline(&world, "status prod").unwrap();
    assert_has(&chain, &["\ndev ", "\n└─ staging ", "\n   └─ prod ", "waits for approval"]);

    commit_to(&world, &STAGES, "3");
    let bad = world.repo.write("staging/web.json", broken("staging", "bad")).commit();
    until("the bad commit is in staging", || version_of(&world, "staging") == "bad");
    world.wait_reason("gitrepos/staging", "Ready", "NotHealthy");
    assert_has(&towline(&world, &format!("promote prod {bad}")).unwrap_err(), &["never healthy in staging"]);
    assert_eq!(version_of(&world, "prod"), "1");

    // The branch has moved on, and prod gets the tested commit all the same.
    let promoted = towline(&world, &format!("promote prod {}", &second[..7])).unwrap();
    assert_has(&promoted, &[&format!("commit {}  change (Test)", &second[..7]), "-", "value: \"2\"", "healthy"]);
    assert_eq!(versions(), ["3", "bad", "2"]);
    let pods = world.list("pods?labelSelector=app=prod");
    assert!(pods.iter().any(|pod| condition(pod, "Ready")["status"] == "True"));

    world.patch("gitrepos/prod", json!({"spec": {"windows": closed_windows()}}));
    assert_has(&towline(&world, "rollback prod --wait").unwrap(), &[&format!("healthy: commit {}", &first[..7])]);
    assert_eq!(version_of(&world, "prod"), "1");

    let feed = world.feed("deployments");
    let fixed = commit_to(&world, &STAGES, "4");
    wait_for_promotion(&world, "prod", &["AwaitingApproval", &fixed[..7]]);
    assert_has(&towline(&world, "promote prod").unwrap_err(), &["Approved", "it is pinned"]);
    towline(&world, "unpin prod").unwrap();
    world.wait_reason("gitrepos/prod", "Ready", "WindowClosed");
    towline(&world, "sync prod --now").unwrap();
    assert_eq!(versions_up_to(&feed, "prod", "4"), ["1", "4"]);
}

#[test]
fn a_soak_starts_again_after_trouble_and_force_is_recorded() {
    let world = World::new("admin");
    let commit = commit_to(&world, &["dev", "prod"], "1");
    add_stage(&world, "dev", json!({}));
    add_stage(&world, "prod", json!({"promotion": {"from": "dev", "soak": "1h"}}));
    wait_for_promotion(&world, "prod", &["Soaking", "soaks in dev until"]);
    let first_soak = message_of(&world.get("gitrepos/prod"), "Promoted").to_owned();

    world.kubectl("scale deployment dev --replicas 0");
    wait_for_promotion(&world, "prod", &["starts its soak again"]);
    world.server.await_polls(2);
    world.kubectl("scale deployment dev --replicas 1");
    wait_for_promotion(&world, "prod", &["soaks in dev until"]);
    assert!(message_of(&world.get("gitrepos/prod"), "Promoted") > first_soak.as_str());

    assert_has(&towline(&world, &format!("promote prod {commit}")).unwrap_err(), &["not finished its soak"]);
    assert_has(&towline(&world, &format!("promote prod {commit} --force")).unwrap(), &["not been tested", "healthy"]);
    assert_has(&history_row(&world, "prod", &commit), &["(forced)"]);

    let next = commit_to(&world, &["dev", "prod"], "2");
    world.deployed_by("dev", &next);
    world.patch("gitrepos/prod", json!({"spec": {"promotion": {"soak": "3s"}}}));
    world.deployed_by("prod", &next);
    assert!(!history_row(&world, "prod", &next).contains("forced"));
}

#[test]
fn a_busy_source_keeps_the_commit_that_waits_for_approval() {
    let world = World::new("admin");
    world.repo.write("prod/web.json", versioned("prod", "1"));
    let waiting = world.repo.set("dev/a", "0");
    add_stage(&world, "dev", json!({}));
    add_stage(&world, "prod", json!({"promotion": {"from": "dev", "approval": true}}));
    world.deployed_by("dev", &waiting);
    for number in 1..=11 {
        world.deployed_by("dev", &world.repo.set("dev/a", &number.to_string()));
    }
    towline(&world, &format!("promote prod {}", &waiting[..7])).unwrap();
    assert_eq!(world.get("gitrepos/prod")["status"]["deployedCommit"], waiting);
}

#[test]
fn a_promoted_commit_gets_the_chart_version_that_was_tested() {
    let world = World::new("admin");
    package(&world, "web", "1.0.0");
    let chart = format!("helm: {{repo: {}/charts, chart: web, version: ^1}}", world.server.url);
    let commit = world.repo.write("dev/fleet.yaml", &chart).write("prod/fleet.yaml", &chart).commit();
    add_stage(&world, "dev", json!({}));
    world.deployed_by("dev", &commit);

    package(&world, "web", "1.1.0");
    add_stage(&world, "prod", json!({"promotion": {"from": "dev"}}));
    world.deployed_by("prod", &commit);
    assert_eq!(world.value("prod-prod-web"), "1.0.0");

    world.deployed_by("prod", &unrelated_commit(&world));
    assert_eq!(["dev-dev-web", "prod-prod-web"].map(|name| world.value(name)), ["1.1.0"; 2]);
}

#[test]
fn a_missing_source_a_cycle_and_a_namespace_that_has_not_consented_are_named() {
    let source = World::new("admin");
    let world = World::new("admin");
    let commit = commit_to(&source, &["dev", "prod"], "1");
    let follow = |from: &str| json!({"repo": source.url(), "promotion": {"from": from}});
    add_stage(&world, "prod", follow("other"));
    assert_has(&world.wait_reason("gitrepos/prod", "Ready", "SourceNotFound"), &["other"]);
    add_stage(&world, "other", follow("prod"));
    assert_has(&world.wait_reason("gitrepos/prod", "Ready", "PromotionCycle"), &["prod -> other -> prod"]);
    assert_has(&towline(&world, "promote prod").unwrap_err(), &["follows itself"]);
    world.delete("gitrepos/other");

    add_stage(&source, "dev", json!({}));
    source.deployed_by("dev", &commit);
    world.patch("gitrepos/prod", json!({"spec": follow(&format!("{}/dev", source.namespace))}));
    assert_has(&world.wait_reason("gitrepos/prod", "Ready", "SourceNotFound"), &["followerNamespaces"]);
    source.patch("gitrepos/dev", json!({"spec": {"followerNamespaces": [world.namespace]}}));
    world.deployed_by("prod", &commit);

    // What has been promoted outlasts its source.
    source.delete("gitrepos/dev");
    world.wait_reason("gitrepos/prod", "Ready", "SourceNotFound");
    assert_eq!(version_of(&world, "prod"), "1");
}

#[test]
fn a_commit_that_is_rolled_back_before_a_follower_has_run_it_never_runs_there() {
    let world = World::new("admin");
    let good = commit_to(&world, &["dev", "prod"], "good");
    add_stage(&world, "dev", json!({}));
    add_stage(&world, "prod", json!({"promotion": {"from": "dev"}}));
    world.deployed_by("prod", &good);
    let feed = world.feed("deployments");

    world.patch("gitrepos/prod", json!({"spec": {"paused": true}}));
    world.fetched_by("prod", &commit_to(&world, &["dev", "prod"], "bad"));
    towline(&world, "rollback dev --wait").unwrap();
    world.fetched_by("prod", &good);
    towline(&world, "unpause prod").unwrap();
    world.deployed_by("prod", &good);

    let fixed = commit_to(&world, &["dev", "prod"], "fixed");
    towline(&world, "unpin dev").unwrap();
    world.deployed_by("prod", &fixed);
    assert_eq!(versions_up_to(&feed, "prod", "fixed"), ["good", "fixed"]);
}
