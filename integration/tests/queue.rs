//! The Job queue.

use std::collections::HashSet;

use jiff::Timestamp;

use super::support::*;

fn is_admitted(job: &Value) -> bool {
    job["spec"]["suspend"] == false
}

fn job_of(world: &World, repo: &str) -> Value {
    eventually(|| match &world.list(&format!("jobs?labelSelector=towline.dev/gitrepo={repo}"))[..] {
        [job] => Ok(job.clone()),
        other => Err(format!("{repo} has {} Jobs", other.len())),
    })
}

fn commit_of(job: &Value) -> &str {
    text_at(job, "/spec/template/metadata/annotations/towline.dev~1commit")
}

fn ticket(job: &Value) -> Value {
    serde_json::from_str(text_at(job, "/metadata/annotations/towline.dev~1ticket")).unwrap()
}

fn is_admission(call: &Call) -> bool {
    list_at(&call.body, "").iter().any(|step| step["path"] == "/spec/suspend" && step["value"] == false)
}

/// The GitRepo whose Job this call is about. Its name must hold no hyphen.
fn gitrepo_of(call: &Call) -> &str {
    let job = call.path.rsplit('/').next().unwrap();
    job.split('-').next().unwrap()
}

/// Starts a controller with one slot, which the GitRepo `blocker` holds until the server is released.
fn start_blocked_controller(world: &World) -> Own {
    let controller = world.start("controller", &["--max-concurrent-jobs=1"]);
    world.repo.set("a", "1");
    world.server.knobs().hold_pods = true;
    world.watch("blocker", json!({}));
    world.wait_reason("gitrepos/blocker", "PodsReady", "Started");
    controller
}

#[test]
fn namespaces_take_turns_then_priority_then_wait_and_the_queue_survives_a_restart() {
    let first = World::new("own");
    let controller = start_blocked_controller(&first);
    let second = World::named(&format!("{}-b", first.namespace));
    second.repo.set("a", "1");

    let arrivals =
        [(&first, "old", 0), (&first, "young", 0), (&first, "urgent", 5), (&second, "b1", 0), (&second, "b2", 0)];
    for (world, name, priority) in arrivals {
        world.watch(name, json!({"priority": priority}));
        assert_has(&world.wait_reason(&format!("gitrepos/{name}"), "Admitted", "Queued"), &["maxConcurrent is 1"]);
    }
    until("the depth is reported", || controller.metrics().contains("towline_queue_depth 5"));

    controller.crash(&first, "controller");
    let controller = first.start("controller", &["--max-concurrent-jobs=1"]);

    first.server.knobs().hold_pods = false;
    until("all have run", || {
        // Jobs are listed first, so a Snapshot that comes in between can only lower the count.
        let admitted: Vec<_> = [first.jobs(), second.jobs()].concat().into_iter().filter(is_admitted).collect();
        let published = first.list("snapshots").len() + second.list("snapshots").len();
        assert!(admitted.len() <= published + 1, "more than one Job runs");
        published == 6
    });

    let writes = controller.proxy.take_writes();
    let admissions = writes.iter().filter(|call| call.status == 200 && is_admission(call));
    let order: Vec<_> = admissions.map(gitrepo_of).collect();
    assert_eq!(order, ["b1", "urgent", "b2", "old", "young"]);
    let last_admission = writes.iter().rposition(is_admission).unwrap();
    assert!(
        !writes[..last_admission].iter().any(|call| call.path.contains("/young/status")),
        "a moving queue rewrites no waiting GitRepo"
    );
}

#[test]
fn standbys_take_the_same_turns_as_other_jobs() {
    let first = World::new("own");
    let second = World::named(&format!("{}-b", first.namespace));
    let controller = first.start("controller", &["--max-concurrent-jobs=1", "--standby-jobs=5"]);
    first.repo.set("a", "1");
    second.repo.set("a", "1");
    first.watch("old", json!({}));
    first.watch("urgent", json!({"priority": 5}));
    second.watch("b1", json!({}));
    let waiting_pods = "pods?labelSelector=towline.dev/standby&fieldSelector=status.phase=Running";
    until("each has a standby", || first.list(waiting_pods).len() + second.list(waiting_pods).len() == 3);

    first.server.knobs().hold_pods = true;
    first.watch("blocker", json!({"revision": first.repo.git("rev-parse HEAD")}));
    first.wait_reason("gitrepos/blocker", "PodsReady", "Started");
    controller.proxy.take_writes();
    let commit = first.repo.set("a", "2");
    second.repo.set("a", "2");
    second.wait_reason("gitrepos/b1", "Admitted", "Queued");
    second.watch("b2", json!({}));
    for (world, name) in [(&first, "old"), (&first, "urgent"), (&second, "b2")] {
        world.wait_reason(&format!("gitrepos/{name}"), "Admitted", "Queued");
    }

    first.server.knobs().hold_pods = false;
    first.fetched_by("old", &commit);
    let writes = controller.proxy.take_writes();
    let admissions: Vec<_> = writes.iter().filter(|call| call.status == 200 && is_admission(call)).collect();
    assert_eq!(admissions.iter().map(|call| gitrepo_of(call)).collect::<Vec<_>>(), ["b1", "urgent", "b2", "old"]);
    let wakes_a_standby = |call: &&&Call| call.body.to_string().contains("activeDeadlineSeconds");
    assert_eq!(admissions.iter().filter(wakes_a_standby).count(), 3);
}

#[test]
fn a_queued_job_is_updated_in_place_and_an_admitted_one_never() {
    let world = World::new("own");
    let _controller = start_blocked_controller(&world);
    world.watch("app", json!({}));
    let queued = job_of(&world, "app");
    let running = job_of(&world, "blocker");

    let pushed = world.repo.set("a", "2");
    until("the Job has the new commit", || commit_of(&job_of(&world, "app")) == pushed);
    world.edit(json!({"paths": ["."]}));
    until("the Job has the new source", || {
        ticket(&job_of(&world, "app"))["ask"]["source"] != ticket(&queued)["ask"]["source"]
    });
    assert_eq!(uid(&job_of(&world, "app")), uid(&queued));

    // A Secret is a volume, so this needs another pod template.
    world.secret("login", json!({"password": "p"}));
    world.edit(json!({"clientSecretName": "login"}));
    until("the Job is replaced", || uid(&job_of(&world, "app")) != uid(&queued));
    assert_eq!(ticket(&job_of(&world, "app"))["queuedAt"], ticket(&queued)["queuedAt"]);

    assert_eq!(job_of(&world, "blocker")["spec"], running["spec"]);
    world.patch("gitrepos/blocker", json!({"spec": {"branch": "main"}}));
    until("a source change replaces the running Job", || uid(&job_of(&world, "blocker")) != uid(&running));
    let old_pods = format!("pods?labelSelector=job-name={}", name_of(&running));
    until("its pod goes", || world.list(&old_pods).is_empty());

    world.server.knobs().hold_pods = false;
    world.fetched_by("app", &pushed);
    assert_eq!(world.list("snapshots?labelSelector=towline.dev/gitrepo=app")[0]["spec"]["requestedCommit"], pushed);
}

#[test]
fn thirty_pushes_during_a_job_need_no_other_and_leave_no_litter() {
    let world = World::new("admin");
    world.repo.set("a", "0");
    world.deploy(json!({}));

    world.server.knobs().hold_pods = true;
    let mut last = world.repo.set("a", "1");
    until("a Job runs", || world.server.clones() == 2);
    for number in 2..=30 {
        last = world.repo.set("a", &number.to_string());
        world.patch(APP, json!({"metadata": {"annotations": {"towline.dev/poll-requested": number.to_string()}}}));
    }

    world.server.knobs().hold_pods = false;
    world.deployed(&last);
    assert_eq!(world.value("a"), "30");
    assert_eq!(world.list("snapshots").len(), 2, "the Job that was held reads the last commit");
    until("only the latest Job and its pod stay", || world.jobs().len() == 1 && world.list("pods").len() == 1);
}

#[test]
fn steady_pushing_never_starves_a_sync() {
    let world = World::new("admin");
    world.repo.set("a", "start");
    world.deploy(json!({}));

    let mut number = 0;
    let mut seen = HashSet::new();
    until("three pushes have been deployed while pushing goes on", || {
        number += 1;
        world.repo.set("a", &number.to_string());
        seen.insert(world.value("a"));
        seen.len() > 3
    });
}

#[test]
fn the_controls_work() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    let first = world.deploy(json!({"disablePolling": true}));
    // It shares the poll, and shows that time passes.
    world.watch("clock", json!({"paused": true}));
    let second = world.repo.set("a", "2");
    world.fetched_by("clock", &second);
    assert_eq!(world.get(APP)["status"]["commit"], first);

    world.edit(json!({"paused": true}));
    assert_has(&world.unready("Paused"), &["the GitRepo is paused"]);
    assert_eq!(world.value("a"), "1");
    assert_eq!(world.get(APP)["status"]["fetchedCommit"], second);
    world.edit(json!({"paused": false}));
    world.deployed(&second);

    let third = world.repo.set("a", "3");
    world.patch(APP, json!({"metadata": {"annotations": {"towline.dev/poll-requested": "now"}}}));
    assert_eq!(
        world.wait(APP, |repo| repo["metadata"]["annotations"]["towline.dev/poll-requested"].is_null())["status"]["commit"],
        third
    );
    let before = world.deployed(&third)["status"]["snapshot"].take();

    world.patch("configmaps/a", json!({"data": {"v": "by hand"}}));
    world.edit(json!({"forceSyncGeneration": 1}));
    assert_ne!(world.deployed(&third)["status"]["snapshot"], before);
    assert_eq!(world.value("a"), "3");
}

/// The test plays Kueue's part: it sets `suspend`, which Towline must leave alone.
#[test]
fn a_kueue_label_hands_admission_over() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    let spec = json!({"repo": world.url(), "pollingInterval": "1s", "targetNamespace": world.namespace});
    let metadata = json!({"labels": {"kueue.x-k8s.io/queue-name": "ci"}});
    let gitrepo = json!({"apiVersion": "towline.dev/v1alpha1", "kind": "GitRepo", "metadata": metadata, "spec": spec});
    world.create("gitrepos", "app", gitrepo);
    assert_has(&world.unready("WaitingForKueue"), &["queue ci"]);

    let queued = job_of(&world, "app");
    let pushed = world.repo.set("a", "2");
    until("the Job has the new commit", || commit_of(&job_of(&world, "app")) == pushed);
    let job = job_of(&world, "app");
    assert_eq!(uid(&job), uid(&queued));
    assert!(!is_admitted(&job));
    assert_eq!(job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "ci");

    world.patch(&format!("jobs/{}", name_of(&job)), json!({"spec": {"suspend": false}}));
    world.deployed(&pushed);
}

#[test]
fn only_the_newest_pods_stay_and_losing_one_starts_no_job() {
    let world = World::new("own");
    let _controller = world.start("controller", &["--kept-job-pods=1"]);
    world.repo.set("a", "1");
    let mut jobs = Vec::new();
    for name in ["old", "young"] {
        world.watch(name, json!({}));
        let job = job_of(&world, name);
        world.wait(&format!("jobs/{}", name_of(&job)), |job| job["status"]["succeeded"] == 1);
        // Creation times are in whole seconds.
        let second = Timestamp::now().as_second();
        until("the next second", || Timestamp::now().as_second() > second);
        jobs.push(uid(&job));
    }

    until("one pod is left", || world.list("pods").len() == 1);
    assert_eq!(world.list("pods")[0]["metadata"]["labels"]["towline.dev/gitrepo"], "young");
    world.server.await_polls(2);
    assert_eq!(world.jobs().iter().map(uid).collect::<Vec<_>>(), jobs);
    assert_eq!(condition(&world.get("gitrepos/old"), "Fetched")["status"], "True");
}

#[test]
fn old_snapshots_and_their_contents_are_collected() {
    let world = World::new("admin");
    world.repo.set("a", "0");
    let pinned = world.deploy(json!({}));
    let first = world.names("snapshots").remove(0);
    world.edit(json!({"pinnedSnapshot": first}));

    for number in 1..=11 {
        let commit = world.repo.set("a", &number.to_string());
        world.patch(APP, json!({"metadata": {"annotations": {"towline.dev/poll-requested": commit}}}));
        world.fetched_by("app", &commit);
    }
    until("ten and the pinned one are left", || {
        world.list("snapshots").len() == 11 && world.list("contents").len() == 11
    });
    assert!(world.names("snapshots").contains(&first));
    world.deployed(&pinned);
}
