//! Objects move between GitRepos that read the same repository.

use super::super::support::*;
use super::fixtures::*;

const CLAIM: &str = "persistentvolumeclaims/data";

/// Deploys the directory `one` by the GitRepo `app`, with a claim and a Service, and `two` by the GitRepo `other`.
fn deploy_both(world: &World) {
    world.repo.write("one/claim.json", claim("data", &world.namespace));
    world.repo.write("one/web.json", service("web", json!({})));
    world.repo.write("one/a.json", settings("a")).write("two/b.json", settings("b"));
    let commit = world.deploy(json!({"paths": ["one"]}));
    world.watch("other", json!({"paths": ["two"]}));
    world.deployed_by("other", &commit);
}

/// Returns the claim's UID.
fn move_claim_to_a_broken_gitrepo(world: &World) -> String {
    deploy_both(world);
    let before = uid(&world.get(CLAIM));
    world.repo.write("two/b.json", "kind: [").git("mv one/claim.json two");
    world.repo.commit();
    wait_message(world, APP, &["may be moving to GitRepo other"]);
    before
}

#[test]
fn one_commit_can_move_a_service_to_a_gitrepo_that_is_slower() {
    let world = World::new("own");
    let _volume = create_volume(&world);
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    deploy_both(&world);
    let before = uid(&world.get("services/web"));

    let gate = controller.proxy.gate("PATCH", "/bundles/other-two");
    world.repo.git("mv one/web.json two");
    let commit = world.repo.commit();
    wait_message(&world, APP, &["pruning waits for GitRepo other"]);
    drop(gate);
    world.deployed(&commit);
    world.deployed_by("other", &commit);
    assert_eq!(uid(&world.get("services/web")), before);
}

#[test]
fn a_claim_that_moves_to_a_broken_gitrepo_stays_and_a_service_does_not_wait_for_one() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    deploy_both(&world);
    let before = uid(&world.get(CLAIM));

    world.repo.write("two/b.json", "kind: [").remove("one/web.json");
    world.push();
    assert!(world.get("services/web").is_null());

    world.repo.git("mv one/claim.json two");
    world.repo.commit();
    wait_message(&world, APP, &["may be moving to GitRepo other"]);
    world.repo.write("two/b.json", settings("b"));
    world.deployed_by("other", &world.push());
    assert_eq!(uid(&world.get(CLAIM)), before);
}

#[test]
fn a_claim_on_its_way_to_another_gitrepo_stays_while_its_own_changes_branch() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    let before = move_claim_to_a_broken_gitrepo(&world);

    world.edit(json!({"branch": "missing"}));
    world.unready("RefNotFound");
    let commit = world.repo.write("two/b.json", "kind: [[").commit();
    world.fetched_by("other", &commit);
    assert_eq!(uid(&world.get(CLAIM)), before);
    assert!(world.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_claim_that_moves_away_and_back_stays_while_its_gitrepo_is_a_commit_behind() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    let before = move_claim_to_a_broken_gitrepo(&world);

    // The first GitRepo cannot read this commit, and so stays at the one that dropped the claim.
    world.repo.write("two/b.json", settings("b")).write("one/fleet.yaml", "[").git("mv two/claim.json one");
    world.deployed_by("other", &world.repo.commit());
    wait_message(&world, "bundles/app-one", &["the newer commit of GitRepo other"]);

    world.repo.remove("one/fleet.yaml");
    world.push();
    assert_eq!(uid(&world.get(CLAIM)), before);
}

#[test]
fn a_gitrepo_can_be_deleted_as_soon_as_its_successor_is_created() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    world.repo.write("base/a.json", settings("a")).write("base/fleet.yaml", "labels: {tier: base}");
    world.repo.write("db/claim.json", claim("data", &world.namespace));
    world.repo.write("db/fleet.yaml", "dependsOn: [{selector: {matchLabels: {tier: base}}}]");
    let commit = world.deploy(json!({}));
    let before = uid(&world.get(CLAIM));

    world.watch("renamed", json!({}));
    remove_gitrepo(&world);
    world.deployed_by("renamed", &commit);
    assert_eq!(uid(&world.get(CLAIM)), before);
}

#[test]
fn two_gitrepos_can_swap_objects_and_change_them_in_one_commit() {
    for drops_a_bundle in [false, true] {
        let world = World::new("admin");
        world.repo.write("one/x/a.yaml", config_map("a", "1")).write("two/x/b.yaml", config_map("b", "1"));
        let commit = world.deploy(json!({"paths": ["one/*"]}));
        world.watch("other", json!({"paths": ["two/*"]}));
        world.deployed_by("other", &commit);
        let uids = || ["configmaps/a", "configmaps/b"].map(|object| uid(&world.get(object)));
        let before = uids();

        let new_home = if drops_a_bundle { "one/y/b.yaml" } else { "one/x/b.yaml" };
        world.repo.remove("one/x/a.yaml").remove("two/x/b.yaml");
        world.repo.write(new_home, config_map("b", "2")).write("two/x/a.yaml", config_map("a", "2"));
        world.deployed_by("other", &world.push());
        assert_eq!([world.value("a"), world.value("b")], ["2", "2"]);
        assert_eq!(uids(), before);
    }
}

#[test]
fn an_heir_that_never_got_to_apply_an_object_still_prunes_it() {
    let world = World::new("admin");
    world.repo.write("one/Chart.yaml", CHART).write("one/templates/web.json", service("web", json!({})));
    world.repo.write("two/b.json", settings("b"));
    let commit = world.deploy(json!({"paths": ["one"]}));
    world.watch("other", json!({"paths": ["two"]}));
    world.deployed_by("other", &commit);

    let failing = annotated(job("migrate", "false"), json!({"towline.dev/hook": "pre-apply"}));
    world.repo.write("two/migrate.json", failing).git("mv one/templates/web.json two");
    world.push();
    assert!(world.get("services/web").is_object());

    world.repo.remove("two/migrate.json").remove("two/web.json");
    world.deployed_by("other", &world.push());
    assert!(world.get("services/web").is_null());
}
