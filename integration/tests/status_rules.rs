//! Rules S1 to S6, with the reconcilers called directly and a proxy before the real API server.

use std::sync::Arc;

use clap::Parser;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::support::*;
use crate::api::GitRepo;
use crate::cli::{Cli, Command};
use crate::controller::{Context, gitjob, gitrepo};
use crate::runtime::{Key, Next, Watch, Watches};

const STATUS: &str = "/gitrepos/app/status";

/// A controller's caches and poller, with no reconciler running.
struct Bench {
    context: Arc<Context>,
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
        let proxy = world.proxy("controller");
        let Command::Controller(settings) =
            Cli::parse_from([vec!["towline".into()], world.flags("controller", &[])].concat()).command
        else {
            panic!()
        };
        let mut watches = Watches::new(Kube::new(proxy.kubeconfig.clone(), "").client, settings.process.scope.clone());
        let context = block_on(async {
            let repos = watches.start(Watch::default());
            Context::start(&mut watches, repos, settings).await
        });
        let poller = AbortOnDropHandle::new(RUNTIME.spawn(context.poller.clone().run()));
        Self { context, _watches: watches, _poller: poller, proxy, world }
    }

    fn read(&self) -> GitRepo {
        serde_json::from_value(self.world.get(APP)).unwrap()
    }

    fn gitjob(&self, repo: &GitRepo) -> kube::Result<Next> {
        block_on(gitjob::reconcile(repo, &self.context))
    }

    fn gitrepo(&self, repo: &GitRepo) -> kube::Result<Next> {
        block_on(gitrepo::reconcile(repo, &self.context))
    }

    /// Runs the gitjob reconciler, and nothing else, until the result is dropped.
    fn run_gitjob(&self) -> AbortOnDropHandle<()> {
        let queue = self.context.queues.gitjob.clone();
        AbortOnDropHandle::new(RUNTIME.spawn(queue.run(
            self.context.clone(),
            1,
            CancellationToken::new(),
            gitjob::reconcile_key,
        )))
    }

    /// What the status writes since the last call were answered with.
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
    let returned = eventually(|| bench.gitjob(&bench.read()).err().ok_or("no failure yet".into()));
    let refused = bench.proxy.take_writes().into_iter().rfind(|call| call.path.contains("/jobs")).unwrap();
    let (kube::Error::Api(returned), Err(kube::Error::Api(original))) =
        (returned, bench.world.send("POST", "jobs", &refused.body))
    else {
        panic!("both should be the API's errors");
    };
    assert_eq!((returned.code, &returned.reason, &returned.message), (403, &original.reason, &original.message));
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
    eventually(|| bench.gitjob(&bench.read()).err().ok_or("no failure yet".into()));
    assert!(matches!(bench.gitjob(&bench.read()), Err(kube::Error::Api(status)) if status.reason == "AlreadyExists"));
    assert_eq!(condition(&bench.world.get(APP), "Admitted")["reason"], "Queued");
    assert_eq!(bench.world.jobs().len(), 1);
}

#[test]
fn s2_a_pass_writes_status_once_at_most_even_when_it_fails() {
    let bench = Bench::new(forbid_jobs);
    let writes = eventually(|| {
        let (result, writes) = (bench.gitjob(&bench.read()), bench.status_writes());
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
    let (controller, agent) = (world.start("controller", &[]), world.start("agent", &[]));
    world.repo.write("web.json", workload("web", true));
    world.deploy(json!({}));
    until("the Snapshot has its outcome", || world.list("snapshots")[0]["status"]["outcome"] == "Healthy");
    world.server.await_polls(2);
    drop((controller.proxy.take_writes(), agent.proxy.take_writes()));
    let assert_quiet = |controller: &Own, agent: &Own| {
        world.server.await_polls(4);
        let writes = [controller.proxy.take_writes(), agent.proxy.take_writes()].concat();
        assert!(writes.is_empty(), "{writes:#?}");
    };
    assert_quiet(&controller, &agent);
    controller.crash(&world, "controller");
    agent.crash(&world, "agent");
    assert_quiet(&world.start("controller", &[]), &world.start("agent", &[]));
}

#[test]
fn s3_other_writers_fields_and_conditions_survive() {
    let bench = Bench::new(|_| {});
    let condition_of = |kind| json!({"type": kind, "status": "True", "reason": "Because", "message": "m", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let theirs =
        json!({"deployedCommit": "abc", "conditions": [condition_of("Ready"), condition_of("example.com/Audited")]});
    bench.race(move |kube| drop(kube.patch("gitrepos/app/status", json!({"status": theirs}))));
    assert_eq!(bench.gitjob(&bench.read()).unwrap(), Next::Rest);
    assert_eq!(bench.status_writes(), [409, 200]);
    let repo = bench.world.get(APP);
    assert_eq!(repo["status"]["deployedCommit"], "abc");
    assert_eq!(
        [condition(&repo, "Ready"), condition(&repo, "example.com/Audited")],
        [&condition_of("Ready"), &condition_of("example.com/Audited")]
    );
    assert!(condition(&repo, "GitPolling").is_object());

    bench.gitrepo(&bench.read()).unwrap();
    let after = bench.world.get(APP);
    assert_eq!(condition(&after, "Ready")["status"], "False");
    assert!(["GitPolling", "example.com/Audited"].iter().all(|kind| condition(&after, kind) == condition(&repo, kind)));
}

#[test]
fn s4_a_result_for_another_spec_or_another_object_is_dropped() {
    let edit = |kube: &Kube| drop(kube.patch(APP, json!({"spec": {"branch": "other"}})));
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
            .map(|c| (c.method, c.status))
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
    let (controller, _agent) = (bench.world.start("controller", &[]), bench.world.start("agent", &[]));
    let repo = bench.world.deployed(&bench.world.repo.git("rev-parse HEAD"));
    drop(controller);
    let unready: Vec<_> =
        list_at(&repo, "/status/conditions").iter().filter(|condition| condition["type"] != "Ready").collect();
    bench.world.patch("gitrepos/app/status", json!({"status": {"deployedCommit": null, "conditions": unready}}));
    let bundle = bench.world.get("bundles/app");
    until("the cache has the Bundle", || {
        bench
            .context
            .bundles
            .get(&Key::new(&bench.world.namespace, "app"))
            .is_some_and(|cached| json!(cached.metadata.resource_version) == bundle["metadata"]["resourceVersion"])
    });

    bench.race(|kube| drop(kube.patch("gitrepos/app/status", json!({"status": {"commit": "newer"}}))));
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

    bench.race(|kube| drop(kube.patch(APP, json!({"spec": {"priority": 2}}))));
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
        bench.context.repos.all().iter().any(|repo| repo.metadata.generation == Some(2))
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
