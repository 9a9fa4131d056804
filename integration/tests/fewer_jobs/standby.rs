//! Jobs whose pods wait for the next commit.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::integration::support::*;

const IDLE: &str = "jobs?labelSelector=towline.dev/standby,!towline.dev/gitrepo";

fn pod_of(world: &World, job: &Value) -> Value {
    let selector = format!("pods?labelSelector=batch.kubernetes.io/controller-uid={}", uid(job));
    world.list(&selector).pop().unwrap_or_default()
}

fn evict(world: &World, job: &Value) {
    let pod = pod_of(world, job);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&pod)}});
    world.send("POST", &format!("pods/{}/eviction", name_of(&pod)), &eviction).unwrap();
}

fn allow_two_jobs(world: &World) {
    world.create("resourcequotas", "two", json!({"spec": {"hard": {"count/jobs.batch": "2"}}}));
    world.wait("resourcequotas/two", |quota| !quota["status"]["used"].is_null());
}

/// Waits until the namespace has just one standby, which is not `old` and whose pod runs.
#[track_caller]
pub fn await_standby(world: &World, old: &Value) -> Value {
    eventually(|| match &world.list(IDLE)[..] {
        [job]
            if job["metadata"]["uid"] != old["metadata"]["uid"]
                && pod_of(world, job)["status"]["phase"] == "Running" =>
        {
            Ok(job.clone())
        }
        others => Err(format!("{} standbys", others.len())),
    })
}

/// Pushes, and returns the name of the one Snapshot that the commit gets.
#[track_caller]
fn push(world: &World) -> String {
    let commit = world.repo.set("app/a", &fastrand::u32(..).to_string());
    world.fetched_by("app", &commit);
    snapshot_of(world, &commit)
}

#[track_caller]
pub fn snapshot_of(world: &World, commit: &str) -> String {
    let mut snapshots = world.list("snapshots");
    snapshots.retain(|snapshot| snapshot["spec"]["commit"] == commit);
    assert_eq!(snapshots.len(), 1);
    name_of(&snapshots[0]).to_owned()
}

#[track_caller]
pub fn assert_no_failure_was_shown(feed: &Feed) {
    for change in feed.changes.try_iter() {
        for (kind, failing) in [("Fetched", "False"), ("Stalled", "True")] {
            let shown = condition(&change.object, kind);
            assert_ne!(shown["status"], failing, "{shown}");
        }
    }
}

fn start(world: &World, flags: &[&str], spec: Value) -> Own {
    let controller = world.start("controller", flags);
    let commit = world.repo.set("app/a", "0");
    world.watch("app", with(json!({"paths": ["app"]}), spec));
    world.fetched_by("app", &commit);
    controller
}

#[test]
fn a_standby_reads_the_next_commit_and_can_see_nothing_but_its_own_job() {
    let world = World::new("own");
    let enforce = |level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        world.patch(&format!("namespaces/{}", world.namespace), json!({"metadata": {"labels": labels}}));
    };
    enforce("restricted");
    let controller = start(&world, &["--standby-jobs=1"], json!({}));
    let _agent = world.start("agent", &[]);
    let standby = await_standby(&world, &Value::Null);
    enforce("baseline");
    let name = name_of(&standby);
    assert_eq!(pod_of(&world, &standby)["metadata"]["labels"]["towline.dev/gitrepo"], "app");
    let may = |request: &str| {
        let line = format!("auth can-i --as system:serviceaccount:{}:towline-job {request}", world.namespace);
        run(&mut world.command("kubectl", &line.split(' ').collect::<Vec<_>>()), "").is_ok()
    };
    assert!(may(&format!("watch jobs/{name}")));
    for request in ["watch jobs", "list jobs", &format!("patch jobs/{name}"), "get pods", "get secrets", "get gitrepos"]
    {
        assert!(!may(request), "{request}");
    }
    let log = || run(&mut world.command("towline", &["logs", "app"]), "").unwrap();
    assert_has(&log(), &["published"]);

    // It outlasts a commit that needs no Job, and a change of leader.
    let feed = world.feed("gitrepos");
    world.deployed(&world.repo.write("README.md", "").commit());
    controller.crash(&world, "controller");
    let controller = world.start("controller", &["--standby-jobs=1"]);
    let commit = world.repo.write("app/web.json", healthy_workload("web")).commit();
    world.deployed(&commit);
    assert_eq!(snapshot_of(&world, &commit), name);
    assert_eq!(uid(&world.jobs()[0]), uid(&standby));
    assert_has(&log(), &["waiting for a commit", &commit]);

    await_standby(&world, &standby);
    controller.crash(&world, "controller");
    let _controller = world.start("controller", &["--standby-jobs=1", "--standby-seconds=1"]);
    until("it has expired", || world.list(IDLE).is_empty());
    assert_eq!(condition(&world.get(APP), "Ready")["status"], "True");
    assert_no_failure_was_shown(&feed);
}

#[test]
fn a_standby_that_no_longer_fits_is_replaced_within_a_quota_of_two_jobs() {
    let world = World::new("own");
    allow_two_jobs(&world);
    world.secret("git", json!({"username": "me", "password": "old"}));
    let controller = start(&world, &["--standby-jobs=1"], json!({"clientSecretName": "git"}));
    let feed = world.feed("gitrepos");

    let pod = pod_of(&world, &await_standby(&world, &Value::Null));
    assert_eq!(mount_names(&pod, 0), ["request", "work", "git"]);
    assert_eq!(mount_names(&pod, 1), ["request", "work", "tmp", "token"]);
    world.secret("git", json!({"username": "me", "password": "new"}));
    let login = Some(format!("Basic {}", BASE64_STANDARD.encode("me:new")));
    let last_login = |from_pod| {
        let log = world.server.knobs().log.clone();
        log.into_iter().rfind(|request| request.from_pod == from_pod).unwrap().authorization
    };
    until("the poller has the new login", || last_login(false) == login);
    push(&world);
    assert_eq!(last_login(true), login);

    let standby = await_standby(&world, &Value::Null);
    world.edit(json!({"branch": "main"}));
    let standby = await_standby(&world, &standby);
    assert_eq!(push(&world), name_of(&standby));

    let old = await_standby(&world, &standby);
    controller.crash(&world, "controller");
    // To the controller this is another image.
    let upgraded = ["--standby-jobs=1", "--job-image=docker.io/library/towline:test"];
    let _controller = world.start("controller", &upgraded);
    push(&world);
    assert!(world.jobs().iter().all(|job| uid(job) != uid(&old)));
    assert_no_failure_was_shown(&feed);
}

#[test]
fn a_woken_standby_that_is_lost_is_replaced_although_the_job_before_it_fills_the_quota() {
    let world = World::new("own");
    allow_two_jobs(&world);
    let controller = start(&world, &["--standby-jobs=1"], json!({}));
    let standby = await_standby(&world, &Value::Null);

    controller.proxy.inject("DELETE", "/jobs", usize::MAX, Fault::Fail);
    world.server.knobs().hold_pods = true;
    let clones = world.server.clones();
    let commit = world.repo.set("app/a", "while it clones");
    until("it is cloning", || world.server.clones() > clones);
    evict(&world, &standby);
    world.wait_reason(APP, "Admitted", "JobNotCreated");

    controller.proxy.heal();
    // The evicted pod could still publish during its grace period, so the server holds it until then.
    until("another is cloning", || world.server.clones() > clones + 1);
    world.server.knobs().hold_pods = false;
    world.fetched_by("app", &commit);
    assert_ne!(snapshot_of(&world, &commit), name_of(&standby));
}

#[test]
fn a_standby_that_is_evicted_or_refused_is_no_failure() {
    let world = World::new("own");
    let controller = start(&world, &["--standby-jobs=1"], json!({}));
    let feed = world.feed("gitrepos");
    let idle = await_standby(&world, &Value::Null);
    evict(&world, &idle);
    push(&world);

    let woken = await_standby(&world, &idle);
    world.server.knobs().hold_pods = true;
    let clones = world.server.clones();
    let commit = world.repo.set("app/a", "while it clones");
    until("it is cloning", || world.server.clones() > clones);
    controller.proxy.inject("POST", "/roles", 1, Fault::Fail);
    evict(&world, &woken);
    until("another is cloning", || world.server.clones() > clones + 1);
    world.server.knobs().hold_pods = false;
    world.fetched_by("app", &commit);
    assert_ne!(snapshot_of(&world, &commit), name_of(&woken));

    until("the next is refused", || controller.daemon.log().contains("cannot start a standby"));
    assert!(world.list(IDLE).is_empty());
    push(&world);

    let unclaimable = await_standby(&world, &woken);
    controller.proxy.inject("PATCH", name_of(&unclaimable), 1, Fault::Fail);
    assert_ne!(push(&world), name_of(&unclaimable));
    assert_no_failure_was_shown(&feed);
}

#[test]
fn a_standby_whose_waking_creation_or_pod_is_refused_is_no_failure() {
    let world = World::new("own");
    let controller = start(&world, &["--standby-jobs=1"], json!({}));
    let feed = world.feed("gitrepos");

    // The first patch gives it its commit, and the second wakes it.
    let standby = await_standby(&world, &Value::Null);
    let claim = controller.proxy.gate("PATCH", name_of(&standby));
    let commit = world.repo.set("app/a", "unwoken");
    claim.await_request();
    controller.proxy.inject("PATCH", name_of(&standby), 1, Fault::Fail);
    drop(claim);
    world.fetched_by("app", &commit);
    snapshot_of(&world, &commit);
    assert!(world.jobs().iter().all(|job| uid(job) != uid(&standby)));

    await_standby(&world, &standby);
    controller.proxy.inject("POST", "/jobs", 1, Fault::Fail);
    push(&world);
    until("the next is refused", || controller.daemon.log().contains("cannot start a standby"));

    forbid_standby_pods(&world);
    push(&world);
    let podless = eventually(|| world.list(IDLE).pop().ok_or_else(|| "there is no standby".to_owned()));
    push(&world);
    assert!(pod_of(&world, &podless).is_null());
    assert_no_failure_was_shown(&feed);
    for plural in ["validatingadmissionpolicybindings", "validatingadmissionpolicies"] {
        world.delete(&format!("{plural}/{}", world.namespace));
    }
}

#[test]
fn a_standby_starts_though_another_gitrepos_job_hangs() {
    let world = World::new("own");
    let _controller = start(&world, &["--standby-jobs=2"], json!({}));
    let first = await_standby(&world, &Value::Null);
    let hanging = GitServer::http(world.files.path());
    hanging.knobs().hold_pods = true;
    world.watch("slow", json!({"repo": format!("{}/repo", hanging.url)}));
    world.wait_reason("gitrepos/slow", "Admitted", "Admitted");

    push(&world);
    let second = await_standby(&world, &first);
    assert_eq!(pod_of(&world, &second)["metadata"]["labels"]["towline.dev/gitrepo"], "app");
    assert!(world.get("gitrepos/slow")["status"]["fetchedCommit"].is_null());
}

fn forbid_standby_pods(world: &World) {
    let name = &world.namespace;
    let labels = json!({"towline.dev/standby": "true"});
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "objectSelector": {"matchExpressions": [{"key": "towline.dev/standby", "operator": "Exists"}]},
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    let policy = json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]});
    world.create("validatingadmissionpolicies", name, json!({"spec": policy}));
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    world.create("validatingadmissionpolicybindings", name, json!({"spec": binding}));

    let containers = json!([{"name": "main", "image": BUSYBOX}]);
    let probe = json!({"metadata": {"name": "probe", "labels": labels}, "spec": {"containers": containers}});
    let is_denied = |error: kube::Error| error.to_string().contains("ValidatingAdmissionPolicy");
    until("the policy holds", || world.send("POST", "pods?dryRun=All", &probe).is_err_and(is_denied));
}

#[test]
fn the_gitrepo_that_was_synced_last_has_the_standby() {
    let world = World::new("own");
    let _controller = start(&world, &["--standby-jobs=1"], json!({}));
    let first = await_standby(&world, &Value::Null);

    let commit = world.repo.set("other/a", "0");
    world.watch("other", json!({"paths": ["other"]}));
    world.fetched_by("other", &commit);
    let second = await_standby(&world, &first);
    assert_eq!(pod_of(&world, &second)["metadata"]["labels"]["towline.dev/gitrepo"], "other");
}

#[test]
fn there_is_no_standby_under_kueue_or_for_a_fixed_revision() {
    let world = World::new("own");
    let _controller = start(&world, &["--standby-jobs=2"], json!({}));
    await_standby(&world, &Value::Null);
    let commit = world.repo.git("rev-parse HEAD");
    world.watch("fixed", json!({"revision": commit}));
    world.wait_reason("gitrepos/fixed", "Fetched", "Published");

    world.patch(APP, json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "syncs"}}}));
    until("there is no standby", || world.list(IDLE).is_empty());
}

#[test]
fn a_standby_takes_a_slot_only_when_it_is_woken_and_gives_way_to_a_neighbours_job() {
    let world = World::new("own");
    let _controller = start(&world, &["--standby-jobs=2", "--max-concurrent-jobs=1"], json!({}));
    let standby = await_standby(&world, &Value::Null);
    let other = World::named(&format!("{}-b", world.namespace));
    other.server.knobs().hold_pods = true;
    other.repo.set("a", "1");
    other.watch("blocker", json!({}));
    other.wait_reason("gitrepos/blocker", "PodsReady", "Started");

    let clones = world.server.clones();
    world.repo.set("app/a", "first");
    world.wait_reason(APP, "Admitted", "Queued");
    let commit = world.repo.set("app/a", "second");
    world.wait(APP, |repo| message_of(repo, "Fetched").contains(&commit[..7]));
    assert_eq!(world.server.clones(), clones);
    assert_eq!(world.list(IDLE).len(), 1);
    other.server.knobs().hold_pods = false;
    world.fetched_by("app", &commit);
    assert_eq!(snapshot_of(&world, &commit), name_of(&standby));

    await_standby(&world, &standby);
    allow_two_jobs(&world);
    world.wait("resourcequotas/two", |quota| quota["status"]["used"]["count/jobs.batch"] == "2");
    let feed = world.feed("gitrepos");
    world.watch("neighbour", json!({}));
    world.fetched_by("neighbour", &commit);
    assert_no_failure_was_shown(&feed);
}
