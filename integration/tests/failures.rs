//! Jobs that fail, and pods that do not start.

use super::support::*;

/// A GitRepo whose Job is running, and waits for the git server.
fn running(world: &World) -> String {
    let commit = world.repo.set("a", "1");
    world.server.knobs().hold_pods = true;
    world.watch("app", json!({}));
    until("the Job clones", || world.server.clones() == 1);
    world.wait_reason(APP, "PodsReady", "Started");
    commit
}

/// Kills a container of the running pod, through containerd.
fn kill(world: &World, container: usize) {
    let pod = world.list("pods").remove(0);
    let id =
        text_at(&pod["status"]["containerStatuses"][container], "/containerID").trim_start_matches("containerd://");
    run_in(world.files.path(), &format!("ctr tasks kill --signal KILL {id}"));
}

#[test]
fn a_job_that_is_disturbed_is_explained_and_retried() {
    fn evict(world: &World) {
        let pod = world.names("pods").remove(0);
        world.create(&format!("pods/{pod}/eviction"), &pod, json!({"apiVersion": "policy/v1", "kind": "Eviction"}));
    }
    type Case = (fn(&World), &'static [&'static str]);
    let cases: [Case; 4] = [
        (|world| kill(world, 0), &["the apply container ended with exit code 137"]),
        (|world| kill(world, 1), &["the clone container ended with exit code 137"]),
        (evict, &["evict"]),
        (|world| world.delete(&format!("jobs/{}", world.names("jobs")[0])), &["the Job was deleted"]),
    ];
    for (disturb, cause) in cases {
        let world = World::new("admin");
        let commit = running(&world);
        disturb(&world);
        until("the next Job clones", || world.server.clones() == 2);
        let repo = world.wait(APP, |repo| condition(repo, "Fetched")["status"] == "False");
        assert_has(&text_at(condition(&repo, "Fetched"), "/message").to_lowercase(), &[&cause[0].to_lowercase()]);
        assert_eq!(condition(&repo, "Stalled")["status"], "False");
        world.server.knobs().hold_pods = false;
        world.deployed(&commit);
    }
}

#[test]
fn a_job_past_its_deadline_is_retried() {
    let world = World::new("own");
    let _controller = world.start("controller", &["--job-deadline-seconds=4"]);
    world.server.knobs().hold_pods = true;
    world.repo.set("a", "1");
    world.watch("app", json!({}));
    assert_has(&world.unready("DeadlineExceeded"), &["jobs.deadlineSeconds"]);
    until("there is a later Job", || world.names("jobs").iter().any(|name| !name.ends_with("-1")));
}

#[test]
fn a_job_that_runs_out_of_memory_says_so() {
    let world = World::new("own");
    let _controller = world.start("controller", &[r#"--job-container={"resources":{"limits":{"memory":"48Mi"}}}"#]);
    world.repo.write("big.json", format!("{{\"a\": [{}0]}}", "0,".repeat(4_000_000))).commit();
    world.watch("app", json!({}));
    assert_has(&world.unready("OOMKilled"), &["ran out of memory"]);
}

#[test]
fn the_back_off_survives_a_restart_and_a_mended_secret_ends_it() {
    let world = World::new("own");
    let flags = ["--job-retry-seconds=3600"];
    let controller = world.start("controller", &flags);
    let commit = world.repo.set("a", "1");
    world.secret("gitcredential", json!({"password": "old"}));
    // Polls get through; only the fetch is refused.
    world.server.knobs().hold_pods = true;
    world.watch("app", json!({"pollingInterval": "1h"}));
    until("the Job clones", || world.server.clones() == 1);
    world.server.knobs().login = Some("new:".into());
    world.server.knobs().hold_pods = false;
    assert_has(&world.wait_reason(APP, "Fetched", "AuthenticationFailed"), &["refused the credentials"]);
    world.wait_reason(APP, "Admitted", "BackingOff");
    world.server.knobs().login = None;

    controller.crash(&world, "controller");
    world.edit(json!({"pollingInterval": "1s"}));
    let _controller = world.start("controller", &flags);
    world.server.await_polls(3);
    world.wait_reason(APP, "Admitted", "BackingOff");
    assert_eq!(world.server.clones(), 1);
    assert_has(
        &world.kubectl(&format!("logs job/{} -c clone", world.names("jobs")[0])),
        &["AuthenticationFailed", &commit],
    );

    world.secret("gitcredential", json!({"password": "new"}));
    world.wait(APP, |repo| repo["status"]["fetchedCommit"] == commit);
}

#[test]
fn a_pod_that_cannot_start_shows_why_and_gives_up_its_slot() {
    for (flag, reason, cause) in [
        (r#"--job-pod={"nodeSelector":{"no":"such"}}"#, "Unschedulable", "node affinity/selector"),
        (r#"--job-pod={"priorityClassName":"absent"}"#, "FailedCreate", "no PriorityClass with name absent"),
        (r#"--job-container={"image":"absent:1","imagePullPolicy":"Never"}"#, "ErrImageNeverPull", "absent:1"),
    ] {
        let world = World::new("own");
        let controller = world.start(
            "controller",
            &[flag, "--max-concurrent-jobs=1", "--job-start-seconds=5", "--job-retry-seconds=3600"],
        );
        let commit = world.repo.set("a", "1");
        world.watch("app", json!({}));
        world.watch("next", json!({}));
        for repo in [APP, "gitrepos/next"] {
            world.wait_reason(repo, "Admitted", "BackingOff");
        }
        // On a busy machine five seconds may pass before there is any reason to show.
        controller.crash(&world, "controller");
        let controller = world.start("controller", &[flag]);
        world.edit(json!({"forceSyncGeneration": 1}));
        assert_has(&world.wait_reason(APP, "PodsReady", reason), &[cause]);
        assert_has(&world.unready(reason), &[cause]);

        controller.crash(&world, "controller");
        let _mended = world.start("controller", &[]);
        world.wait("gitrepos/next", |repo| repo["status"]["fetchedCommit"] == commit);
    }
}
