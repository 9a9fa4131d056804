//! Branches, tags, ranges and submodules, and how they are polled.

use super::support::*;

#[test]
fn head_tags_commits_and_ranges_resolve_on_new_and_old_servers() {
    for is_old in [false, true] {
        let world = World::new("admin");
        world.server.knobs().only_old_protocol = is_old;
        let tagged = |value: &str, tag: &str| {
            let commit = world.repo.set("a", value);
            world.repo.git(&format!("tag --annotate --message tag {tag}"));
            commit
        };
        let plain = world.repo.set("a", "untagged");
        let nine = tagged("9", "v1.9.0");
        let ten = tagged("10", "v1.10.0");
        tagged("rc", "v1.11.0-rc.1");
        tagged("2", "v2.0.0");
        world.repo.git("branch --move trunk");
        world.deploy(json!({}));

        for (spec, commit, value) in [
            (json!({"revision": "v1.9.0"}), &nine, "9"),
            (json!({"revision": plain}), &plain, "untagged"),
            (json!({"revision": null, "semver": "^1"}), &ten, "10"),
        ] {
            world.edit(spec);
            assert_eq!(world.deployed(commit)["status"]["commit"], *commit);
            assert_eq!(world.value("a"), value);
        }

        let log = world.server.knobs().log.clone();
        let fetches = log.iter().filter(|request| request.body.contains("want "));
        let are_shallow: Vec<_> = fetches.map(|request| request.body.contains("deepen 1")).collect();
        assert_eq!(are_shallow, [true; 4], "each fetch is shallow");
    }
}

#[test]
fn a_branch_that_is_reset_or_left_and_returned_to_is_read_again() {
    let world = World::new("admin");
    let first = world.repo.set("a", "1");
    world.repo.set("a", "2");
    world.deploy(json!({"branch": "main"}));
    world.repo.git(&format!("reset --hard {first}"));
    world.deployed(&first);

    world.repo.git("switch --create hotfix");
    let hotfix = world.repo.set("a", "hotfix");
    world.edit(json!({"branch": "hotfix"}));
    world.deployed(&hotfix);

    world.server.knobs().hold_pods = true;
    world.edit(json!({"branch": "main"}));
    world.wait_reason(APP, "Ready", "Fetching");
    world.server.await_polls(2);
    assert_eq!(world.value("a"), "hotfix", "the old Snapshot of main is not deployed meanwhile");
    world.server.knobs().hold_pods = false;
    world.deployed(&first);
}

#[test]
fn a_branch_that_moves_before_the_clone_is_reported_as_read_and_read_once() {
    let world = World::new("admin");
    let asked = world.repo.set("a", "1");
    world.server.knobs().hold_pods = true;
    world.watch("app", json!({"disablePolling": true}));
    until("the Job clones", || world.server.clones() == 1);
    let polled = world.repo.set("a", "2");
    world.patch(APP, json!({"metadata": {"annotations": {"towline.dev/poll-requested": "now"}}}));
    world.wait(APP, |repo| repo["status"]["commit"] == polled);
    let read = world.repo.set("a", "3");
    world.server.knobs().hold_pods = false;
    world.deployed(&read);

    let snapshots = world.list("snapshots");
    assert_eq!(snapshots.len(), 1);
    assert_eq!(snapshots[0]["spec"]["requestedCommit"], asked);
    assert_eq!(snapshots[0]["spec"]["commit"], read);
}

#[test]
fn only_needed_submodules_are_fetched_and_credentials_stay_on_their_host() {
    let world = World::new("admin");
    let other = GitServer::http(world.files.path());
    let submodule = |path: &str, url: &str, file: &str, content: &str| {
        let name = path.rsplit('/').next().unwrap();
        let inner = Repository::new(&world.files.path().join(name));
        let pinned = inner.write(file, content).commit();
        inner.write(file, "broken: [").commit();
        std::fs::create_dir_all(world.repo.directory.join(path)).unwrap();
        world.repo.git(&format!("update-index --add --cacheinfo 160000,{pinned},{path}"));
        world.repo.git(&format!("config --file .gitmodules submodule.{path}.path {path}"));
        world.repo.git(&format!("config --file .gitmodules submodule.{path}.url {url}"));
    };

    submodule("vendor/chart", "../chart", "Chart.yaml", CHART);
    submodule("app/public", &format!("{}/public", other.url), "b.yaml", &config_map("b", "1"));
    submodule("app/moved", "../moved", "c.yaml", &config_map("c", "1"));
    submodule("unrelated", &format!("http://{NODE}:{}/down", free_port()), "x", "");
    std::fs::create_dir(world.repo.directory.join("app/stray")).unwrap();
    world.repo.git(&format!("update-index --add --cacheinfo 160000,{},app/stray", "1".repeat(40)));
    world.repo.write("charted/fleet.yaml", "helm: {chart: ../vendor/chart}");

    let elsewhere = other.url.clone();
    world.server.knobs().answer = Some(Box::new(move |request| {
        if !request.uri.path().starts_with("/moved") {
            return None;
        }
        let location = format!("{elsewhere}{}", request.uri);
        Some(answer(302, &[("location", &location)], ""))
    }));
    world.server.knobs().login = Some("u:p".into());
    world.secret("gitcredential", json!({"username": "u", "password": "p"}));

    world.deploy(json!({"paths": ["app", "charted"]}));
    assert_eq!(world.value("b"), "1");
    assert_eq!(world.value("c"), "1");
    assert_has(&world.helm("list"), &["app-charted", "c-1.0.0"]);
    assert!(other.knobs().log.iter().all(|request| request.authorization.is_none()));
}

#[test]
fn an_lfs_pointer_is_an_error_only_where_its_content_is_needed() {
    let world = World::new("admin");
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    world.repo.write("logo.png", pointer).set("a", "1");
    world.deploy(json!({}));
    world.repo.write("b.yaml", pointer).commit();
    assert_has(&world.unready("LFSPointer"), &["b.yaml is a Git LFS pointer"]);
}

#[test]
fn a_poll_of_twenty_thousand_refs_costs_bytes() {
    let world = World::new("admin");
    let commit = world.repo.set("a", "1");
    let refs: Vec<_> = (0..20_000).map(|number| format!("{commit} refs/pull/{number}/head\n")).collect();
    std::fs::write(world.repo.directory.join(".git/packed-refs"), refs.concat()).unwrap();
    world.deploy(json!({}));

    let log = world.server.knobs().log.clone();
    let mut polls = log.iter().filter(|request| !request.from_pod);
    assert!(polls.all(|request| request.reply_bytes < 1000));
}

#[test]
fn polls_are_shared_only_with_the_same_credentials() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    world.server.knobs().login = Some("x-token-auth:right".into());
    world.repo.set("a", "1");
    world.repo.git("branch second");
    for (name, password, branch) in [("one", "right", "main"), ("two", "right", "second"), ("three", "wrong", "third")]
    {
        world.secret(name, json!({"password": password}));
        world.watch(name, json!({"clientSecretName": name, "branch": branch}));
    }

    world.wait_reason("gitrepos/three", "GitPolling", "AuthenticationFailed");
    let asks_for_both = |request: &Logged| request.body.contains("heads/main") && request.body.contains("heads/second");
    until("one request asks for both branches", || world.server.knobs().log.iter().any(asks_for_both));
    assert!(world.server.knobs().log.iter().all(|request| !request.body.contains("third")));
}

#[test]
fn a_silent_host_meets_a_deadline_and_a_bound_and_delays_no_other() {
    let world = World::new("own");
    let silent = GitServer::http(world.files.path());
    silent.knobs().hold_all = true;
    let commit = world.repo.set("a", "1");
    let controller = world.start("controller", &["--polls-per-host=2", "--poll-timeout-seconds=3600"]);

    for number in 0..20 {
        world.watch(&format!("silent-{number}"), json!({"repo": format!("{}/{number}", silent.url)}));
    }
    world.watch("app", json!({}));
    world.fetched_by("app", &commit);
    assert_eq!(silent.polls(), 2);

    controller.crash(&world, "controller");
    let _impatient = world.start("controller", &["--poll-timeout-seconds=1"]);
    assert_has(&world.wait_reason("gitrepos/silent-0", "GitPolling", "Timeout"), &["did not answer within 1 s"]);
}

#[test]
fn retry_after_holds_back_even_a_requested_poll() {
    let world = World::new("admin");
    let commit = world.repo.set("a", "1");
    world.server.knobs().answer = Some(Box::new(|_| Some(answer(429, &[("retry-after", "6")], ""))));
    world.watch("app", json!({}));
    world.unready("RateLimited");

    let refused = world.server.knobs().log.len();
    world.server.fail(None);
    world.patch(APP, json!({"metadata": {"annotations": {"towline.dev/poll-requested": "now"}}}));
    world.deployed(&commit);
    let log = world.server.knobs().log.clone();
    let pause = log[refused].at - log[refused - 1].at;
    assert!(pause.as_secs() >= 6);
}
