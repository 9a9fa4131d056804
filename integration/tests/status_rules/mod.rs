//! Rules S1 to S6, with the reconcilers called directly and a proxy before the real API server.

mod standby;

use clap::Parser;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::fewer_jobs::standby::await_standby;
use super::support::*;
use crate::api::GitRepo;
use crate::cli::{Cli, Command};
use crate::controller::watch_repos;
use crate::controller::{Hub, gitjob};
use crate::runtime::{Key, Next, Watches};

const STATUS: &str = "/gitrepos/app/status";

/// A controller's caches and poller, with no reconciler running.
struct Bench {
    hub: Hub,
    _watches: Watches,
    _poller: AbortOnDropHandle<()>,
    proxy: Proxy,
    world: World,
}

impl Bench {
    fn new(prepare: impl FnOnce(&World)) -> Self {
        let world = World::new("own");
        world.repo.set("a", "1");
        prepare(&world);
        world.watch("app", json!({}));
        Self::over(world, &[])
    }

    fn over(world: World, flags: &[&str]) -> Self {
        let proxy = world.proxy("controller");
        let arguments = [vec!["towline".into()], world.flags("controller", flags)].concat();
        let Command::Controller(settings) = Cli::parse_from(arguments).command else {
            panic!("the flags are those of the controller")
        };
        let client = Kube::new(proxy.kubeconfig.clone(), "").client;
        let mut watches = Watches::new(client, settings.process.scope.clone());
        let hub = block_on(async {
            let repos = watch_repos(&mut watches);
            Hub::start(&mut watches, repos, settings).await
        });
        let poller = AbortOnDropHandle::new(RUNTIME.spawn(hub.poller.clone().run()));
        Self { hub, _watches: watches, _poller: poller, proxy, world }
    }

    /// Returns the latest GitRepo once the cache has it too, as it would for a real pass.
    fn read(&self) -> GitRepo {
        eventually(|| {
            let latest: GitRepo = serde_json::from_value(self.world.get(APP)).unwrap();
            let cached = self.hub.caches.repos.get(&Key::of(&latest));
            let is_cached =
                cached.is_some_and(|cached| cached.metadata.resource_version == latest.metadata.resource_version);
            is_cached.then_some(latest).ok_or("the cache is behind".into())
        })
    }

    fn gitjob(&self, repo: &GitRepo) -> kube::Result<Next> {
        block_on(self.hub.gitjob.reconcile_repo(repo))
    }

    fn gitrepo(&self, repo: &GitRepo) -> kube::Result<Next> {
        block_on(self.hub.gitrepo.reconcile_repo(repo))
    }

    /// Runs the gitjob reconciler, and nothing else, until the result is dropped.
    fn run_gitjob(&self) -> AbortOnDropHandle<()> {
        let queue = self.hub.queues.gitjob.clone();
        let work = queue.run(self.hub.gitjob.clone(), 1, CancellationToken::new(), gitjob::Reconciler::reconcile);
        AbortOnDropHandle::new(RUNTIME.spawn(work))
    }

    /// Repeats the gitjob reconciler's pass until one fails, and returns that error.
    fn first_gitjob_error(&self) -> kube::Error {
        eventually(|| self.gitjob(&self.read()).err().ok_or("no failure yet".into()))
    }

    /// Returns what the status writes since the last call were answered with.
    fn status_writes(&self) -> Vec<u16> {
        self.proxy.take_writes().iter().filter(|call| call.path.contains(STATUS)).map(|call| call.status).collect()
    }

    /// Lets `change` in between a pass's read and its write.
    fn race(&self, change: impl Fn(&Kube) + Send + Sync + 'static) {
        let kube = Kube::clone(&self.world);
        self.proxy.race("PATCH", STATUS, move || change(&kube));
    }
}

fn forbid_jobs(world: &World) {
    world.create("resourcequotas", "none", json!({"spec": {"hard": {"count/jobs.batch": "0"}}}));
    world.wait("resourcequotas/none", |quota| quota["status"]["hard"].is_object());
}

#[test]
fn s1_a_creation_error_comes_back_unchanged() {
    let bench = Bench::new(forbid_jobs);
    let returned = bench.first_gitjob_error();
    let refused = bench.proxy.take_writes().into_iter().rfind(|call| call.path.contains("/jobs")).unwrap();
    let kube::Error::Api(returned) = returned else { panic!("the pass should end with the API's error") };
    let Err(kube::Error::Api(original)) = bench.world.send("POST", "jobs", &refused.body) else {
        panic!("the API should refuse the same Job again");
    };
    assert_eq!(returned.code, 403);
    assert_eq!(returned.reason, original.reason);
    assert_eq!(returned.message, original.message);
    assert_eq!(bench.world.wait_reason(APP, "Admitted", "JobNotCreated"), original.message);

    let _running = bench.run_gitjob();
    bench.world.server.await_polls(2);
    bench.world.delete("resourcequotas/none");
    until("the Job comes with no other event", || bench.world.jobs().len() == 1);
}

#[test]
fn s1_already_exists_is_returned_but_is_no_failure() {
    let bench = Bench::new(|_| {});
    bench.proxy.hold_watches(Some("/jobs"));
    bench.proxy.inject("POST", "/jobs", 1, Fault::LoseReply);
    bench.first_gitjob_error();
    assert!(matches!(bench.gitjob(&bench.read()), Err(kube::Error::Api(status)) if status.reason == "AlreadyExists"));
    assert_eq!(condition(&bench.world.get(APP), "Admitted")["reason"], "Queued");
    assert_eq!(bench.world.jobs().len(), 1);
}

#[test]
fn s2_a_pass_writes_status_once_at_most_even_when_it_fails() {
    let bench = Bench::new(forbid_jobs);
    let writes = eventually(|| {
        let result = bench.gitjob(&bench.read());
        let writes = bench.status_writes();
        assert!(writes.len() <= 1, "{writes:?}");
        result.err().map(|_| writes).ok_or("no failure yet".into())
    });
    assert_eq!(writes, [200], "the failing pass reports its failure");
    assert!(bench.gitjob(&bench.read()).is_err());
    assert!(bench.status_writes().is_empty(), "the same failure again is no change");
}

#[test]
fn s2_nothing_is_written_at_rest_or_on_a_restart() {
    let world = World::new("own");
    let flags = ["--standby-jobs=1"];
    let controller = world.start("controller", &flags);
    let agent = world.start("agent", &[]);
    world.repo.write("web.json", workload("web", true));
    world.deploy(json!({}));
    until("the Snapshot has its outcome", || world.list("snapshots")[0]["status"]["outcome"] == "Healthy");
    await_standby(&world, &Value::Null);
    world.server.await_polls(2);
    // Only the writes from here on count.
    controller.proxy.take_writes();
    agent.proxy.take_writes();
    let assert_quiet = |controller: &Own, agent: &Own| {
        world.server.await_polls(4);
        let writes = [controller.proxy.take_writes(), agent.proxy.take_writes()].concat();
        assert!(writes.is_empty(), "{writes:#?}");
    };
    assert_quiet(&controller, &agent);
    controller.crash(&world, "controller");
    agent.crash(&world, "agent");
    assert_quiet(&world.start("controller", &flags), &world.start("agent", &[]));
}

fn foreign_condition(kind: &str) -> Value {
    let time = "2020-01-01T00:00:00Z";
    json!({"type": kind, "status": "True", "reason": "Because", "message": "m", "lastTransitionTime": time})
}

#[test]
fn s3_other_writers_fields_and_conditions_survive() {
    let bench = Bench::new(|_| {});
    let theirs = json!({"deployedCommit": "abc", "conditions": [foreign_condition("Ready"), foreign_condition("example.com/Audited")]});
    bench.race(move |kube| {
        kube.patch("gitrepos/app/status", json!({"status": theirs}));
    });
    assert_eq!(bench.gitjob(&bench.read()).unwrap(), Next::Rest);
    assert_eq!(bench.status_writes(), [409, 200]);
    let repo = bench.world.get(APP);
    assert_eq!(repo["status"]["deployedCommit"], "abc");
    for kind in ["Ready", "example.com/Audited"] {
        assert_eq!(*condition(&repo, kind), foreign_condition(kind));
    }
    assert!(condition(&repo, "GitPolling").is_object());

    bench.gitrepo(&bench.read()).unwrap();
    let after = bench.world.get(APP);
    assert_eq!(condition(&after, "Ready")["status"], "False");
    for kind in ["GitPolling", "example.com/Audited"] {
        assert_eq!(condition(&after, kind), condition(&repo, kind));
    }
}

#[test]
fn s3_no_write_is_sent_that_is_known_to_conflict() {
    let bench = Bench::new(|_| {});
    let old = bench.read();
    bench.gitrepo(&old).unwrap();
    bench.gitjob(&old).unwrap();
    assert_eq!(bench.status_writes(), [200, 200]);
}

#[test]
fn s4_a_result_for_another_spec_or_another_object_is_dropped() {
    let edit = |kube: &Kube| {
        kube.patch(APP, json!({"spec": {"branch": "other"}}));
    };
    let remake = |kube: &Kube| {
        let old = kube.get(APP);
        kube.delete(APP);
        kube.create("gitrepos", "app", with(old, json!({"metadata": null})));
    };
    for change in [edit, remake] {
        let bench = Bench::new(|_| {});
        bench.race(change);
        assert_eq!(bench.gitjob(&bench.read()).unwrap(), Next::NOW);
        let calls: Vec<_> = bench
            .proxy
            .take_calls()
            .into_iter()
            .filter(|call| call.path.contains("/gitrepos/app"))
            .map(|call| (call.method, call.status))
            .collect();
        assert_eq!(
            calls,
            [("PATCH".into(), 409), ("GET".into(), 200)],
            "no GET before the first attempt, and no second one"
        );
        assert!(bench.world.get(APP)["status"]["conditions"].is_null());
    }
}

#[test]
fn s4_a_cache_that_is_behind_our_own_write_stores_nothing() {
    let bench = Bench::new(|_| {});
    let old = bench.read();
    until("the commit is in status", || {
        bench.gitjob(&bench.read()).is_ok() && bench.world.get(APP)["status"]["commit"].is_string()
    });
    let stored = bench.world.get(APP);
    bench.world.server.fail(Some(503));
    bench.world.server.await_polls(2);
    assert_eq!(bench.gitjob(&old).unwrap(), Next::NOW);
    assert_eq!(bench.world.get(APP), stored);
}

#[test]
fn s4_ready_is_not_stored_once_the_commit_has_moved() {
    let bench = Bench::new(|_| {});
    let controller = bench.world.start("controller", &[]);
    let _agent = bench.world.start("agent", &[]);
    let repo = bench.world.deployed(&bench.world.repo.git("rev-parse HEAD"));
    drop(controller);
    let unready: Vec<_> =
        list_at(&repo, "/status/conditions").iter().filter(|condition| condition["type"] != "Ready").collect();
    bench.world.patch("gitrepos/app/status", json!({"status": {"deployedCommit": null, "conditions": unready}}));
    let bundle = bench.world.get("bundles/app");
    let key = Key::new(&bench.world.namespace, "app");
    until("the cache has the Bundle", || {
        let cached = bench.hub.caches.bundles.get(&key);
        cached.is_some_and(|cached| json!(cached.metadata.resource_version) == bundle["metadata"]["resourceVersion"])
    });

    bench.race(|kube| {
        kube.patch("gitrepos/app/status", json!({"status": {"commit": "newer"}}));
    });
    assert_eq!(bench.gitrepo(&bench.read()).unwrap(), Next::NOW);
    let attempt = bench.proxy.take_writes().into_iter().find(|call| call.path.contains(STATUS)).unwrap();
    assert_eq!(condition(&attempt.body, "Ready")["status"], "True", "the pass did compute Ready");
    let stored = bench.world.get(APP);
    assert!(condition(&stored, "Ready").is_null() && stored["status"]["deployedCommit"].is_null());
}

#[test]
fn s5_observed_generation_has_one_owner_and_is_what_the_pass_was_given() {
    let bench = Bench::new(|_| {});
    let running = bench.run_gitjob();
    bench.world.edit(json!({"priority": 1}));
    bench.world.wait_reason(APP, "Admitted", "Queued");
    assert_eq!(bench.world.get(APP)["status"]["observedGeneration"], -1);
    running.abort();
    assert!(block_on(running).is_err());

    bench.race(|kube| {
        kube.patch(APP, json!({"spec": {"priority": 2}}));
    });
    bench.gitrepo(&bench.read()).unwrap();
    assert_eq!(bench.world.get(APP)["status"]["observedGeneration"], -1, "generation 3 came in mid-pass");
    bench.gitrepo(&bench.read()).unwrap();
    assert_eq!(bench.world.get(APP)["status"]["observedGeneration"], 3);
}

#[test]
fn s6_a_failed_status_write_is_retried_with_no_further_event() {
    // With its Secret missing, nothing is polled and no Job is made, so nothing else can wake it.
    let bench = Bench::new(|_| {});
    bench.world.edit(json!({"clientSecretName": "missing"}));
    until("the cache has the edit", || {
        bench.hub.caches.repos.all().iter().any(|repo| repo.metadata.generation == Some(2))
    });
    bench.proxy.inject("PATCH", STATUS, 3, Fault::Fail);
    let running = bench.run_gitjob();
    bench.world.wait_reason(APP, "Fetched", "SecretNotFound");
    drop(running);
    assert_eq!(bench.status_writes()[..3], [500, 500, 500]);

    bench.world.edit(json!({"priority": 1}));
    bench.race(|kube| kube.delete(APP));
    assert_eq!(bench.gitjob(&bench.read()).unwrap(), Next::Rest, "NotFound ends quietly");
}
