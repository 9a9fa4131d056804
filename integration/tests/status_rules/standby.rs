//! The same rules, in the pass that gives a standby its commit.

use super::*;
use crate::integration::fewer_jobs::standby::snapshot_of;

const FLAGS: [&str; 1] = ["--standby-jobs=1"];

/// A bench whose GitRepo has a standby, and a commit that the standby has not been given yet.
struct Pushed {
    bench: Bench,
    standby: String,
    commit: String,
}

impl Pushed {
    fn new() -> Self {
        let world = World::new("own");
        let controller = world.start("controller", &FLAGS);
        let first = world.repo.set("a", "1");
        world.watch("app", json!({}));
        world.fetched_by("app", &first);
        let standby = name_of(&await_standby(&world, &Value::Null)).to_owned();
        // A later write to its status would make the claim conflict.
        world.wait(&format!("jobs/{standby}"), |job| job["status"]["ready"] == 1);
        controller.crash(&world, "controller");
        let commit = world.repo.set("a", "2");
        Self { bench: Bench::over(world, &FLAGS), standby, commit }
    }

    /// Repeats the pass until one has given the standby its commit. Returns its result, and whether it stored a status.
    fn claim(&self) -> (kube::Result<Next>, bool) {
        eventually(|| {
            let result = self.bench.gitjob(&self.bench.read());
            let writes = self.bench.proxy.take_writes();
            let of_status: Vec<_> = writes.iter().filter(|call| call.path.contains(STATUS)).collect();
            assert!(of_status.iter().filter(|call| call.status == 200).count() <= 1, "{of_status:?}");
            let is_the_claim = |call: &Call| call.method == "PATCH" && call.path.contains(&self.standby);
            if !writes.iter().any(|call| is_the_claim(call) && call.status == 200) {
                return Err("the standby has no commit yet".into());
            }
            Ok((result, of_status.iter().any(|call| call.status == 200)))
        })
    }

    /// Lets `change` in between the pass's read and its status write.
    fn race_the_claim(&self, change: impl Fn(&Kube) + Send + Sync + 'static) {
        let kube = Kube::clone(&self.bench.world);
        self.bench.proxy.race("PATCH", &self.standby, move || change(&kube));
    }
}

#[test]
fn s1_the_job_that_replaces_a_standby_returns_its_creation_error_unchanged() {
    let Pushed { bench, .. } = Pushed::new();
    forbid_jobs(&bench.world);
    bench.world.edit(json!({"branch": "main"}));
    let returned = eventually(|| match bench.gitjob(&bench.read()) {
        Err(kube::Error::Api(status)) if status.code == 403 => Ok(status),
        other => Err(format!("{other:?}")),
    });
    let refused = bench.proxy.take_writes().into_iter().rfind(|call| call.status == 403).unwrap();
    let Err(kube::Error::Api(original)) = bench.world.send("POST", "jobs", &refused.body) else {
        panic!("the API should refuse the same Job again");
    };
    // The Job's number and the quota's use both fall once the standby has gone.
    let cause = |message: &str| message.replace(char::is_numeric, "");
    assert_eq!(cause(&returned.message), cause(&original.message));

    let _running = bench.run_gitjob();
    assert_eq!(cause(&bench.world.wait_reason(APP, "Admitted", "JobNotCreated")), cause(&original.message));
}

#[test]
fn s2_s3_s5_a_claim_stores_one_status_and_only_its_own_fields() {
    let pushed = Pushed::new();
    let theirs = json!({"deployedCommit": "abc", "observedGeneration": -1});
    pushed.race_the_claim(move |kube| {
        let mut conditions = list_at(&kube.get(APP), "/status/conditions").to_vec();
        conditions.push(foreign_condition("example.com/Audited"));
        kube.patch("gitrepos/app/status", json!({"status": with(theirs.clone(), json!({"conditions": conditions}))}));
    });
    let (result, has_stored_a_status) = pushed.claim();
    result.unwrap();
    assert!(has_stored_a_status);
    let repo = pushed.bench.world.get(APP);
    assert_eq!(repo["status"]["commit"], pushed.commit);
    assert_eq!(repo["status"]["deployedCommit"], "abc");
    assert_eq!(repo["status"]["observedGeneration"], -1);
    assert_eq!(*condition(&repo, "example.com/Audited"), foreign_condition("example.com/Audited"));
}

#[test]
fn s4_a_claim_for_a_source_that_is_edited_meanwhile_is_neither_reported_nor_read() {
    let pushed = Pushed::new();
    pushed.race_the_claim(|kube| {
        kube.patch(APP, json!({"spec": {"branch": "main"}}));
    });
    let (result, has_stored_a_status) = pushed.claim();
    assert_eq!(result.unwrap(), Next::NOW);
    assert!(!has_stored_a_status);

    let world = &pushed.bench.world;
    assert_ne!(world.get(APP)["status"]["commit"], pushed.commit);
    let running = pushed.bench.run_gitjob();
    // A Job that is deleted in the foreground stays until its pod has gone.
    world.wait(&format!("jobs/{}", pushed.standby), |job| {
        job.is_null() || job["metadata"]["deletionTimestamp"].is_string()
    });
    drop(running);
    let _controller = world.start("controller", &FLAGS);
    world.fetched_by("app", &pushed.commit);
    let snapshot = world.get(&format!("snapshots/{}", snapshot_of(world, &pushed.commit)));
    assert_eq!(snapshot["spec"]["source"], pushed.bench.read().spec.source().digest());
}

#[test]
fn s6_a_claim_whose_status_write_fails_is_reported_later_and_read_once() {
    let Pushed { bench, standby, commit } = Pushed::new();
    bench.proxy.inject("PATCH", STATUS, 3, Fault::Fail);
    let running = bench.run_gitjob();
    bench
        .world
        .wait(APP, |repo| repo["status"]["commit"] == commit && condition(repo, "Admitted")["reason"] == "Queued");
    drop(running);
    assert_eq!(bench.status_writes()[..3], [500, 500, 500]);

    let _controller = bench.world.start("controller", &FLAGS);
    bench.world.fetched_by("app", &commit);
    assert_eq!(snapshot_of(&bench.world, &commit), standby);
}
