//! Webhooks, sent to the installed controller's Service and to each of its replicas.

use std::io::Write;

use super::support::*;
use crate::testing::{Webhook, webhook_samples};

fn github(world: &World, commit: &str, secret: &str) -> Webhook {
    webhook_samples(&format!("{}.git", world.url()), "refs/heads/main", commit, secret).remove(0)
}

/// Its webhook secret is its namespace's name: ports do not tell repositories apart, so only that keeps tests apart.
fn unpolled() -> World {
    let world = World::new("admin");
    let keys = ["github", "gitlab", "gogs", "bitbucket", "bitbucket-server", "azure-password"]
        .map(|key| (key, world.namespace.as_str()));
    world.secret("hook", keys.into_iter().chain([("azure-username", "hook")]).collect());
    world.repo.set("a", "0");
    world.deploy(json!({"disablePolling": true, "webhookSecret": "hook", "branch": "main"}));
    world
}

#[test]
fn each_providers_push_causes_a_poll_on_either_replica() {
    let world = unpolled();
    world.watch("other", json!({"repo": format!("{}-eu", world.url()), "webhookSecret": "hook"}));
    let replicas = world.within(SYSTEM).list("pods?labelSelector=app.kubernetes.io/component=controller");
    let replicas: Vec<_> = replicas.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect();
    assert_eq!(replicas.len(), 2);
    for index in 0..9 {
        let commit = world.repo.set("a", &index.to_string());
        let sample = webhook_samples(&world.url(), "refs/heads/main", &commit, &world.namespace).remove(index);
        let replica = format!("http://{}:8080/any/path", text_at(replicas[index % 2], "/status/podIP"));
        assert_eq!(deliver(&replica, &sample), (200, "matched 1 GitRepos\n".into()), "{}", sample.key);
        world.wait(APP, |repo| repo["status"]["commit"] == commit && repo["metadata"]["annotations"].is_null());
    }
    let other_branch = webhook_samples(&world.url(), "refs/heads/dev", "", &world.namespace).remove(0);
    assert_eq!(deliver(&webhook_service(&world), &other_branch), (200, "matched 0 GitRepos\n".into()));
}

#[test]
fn a_webhook_is_only_a_hint_and_may_come_before_its_commit() {
    let world = unpolled();
    let old = world.repo.git("rev-parse HEAD");
    world.repo.git("switch --detach");
    let early = world.repo.set("a", "1");
    let polls = world.server.polls();
    assert_eq!(deliver(&webhook_service(&world), &github(&world, &early, &world.namespace)).0, 200);
    until("it has asked twice", || world.server.polls() >= polls + 2);
    assert_eq!(world.get(APP)["status"]["commit"], old);
    world.repo.git("branch --force main");
    world.deployed(&early);

    assert_eq!(deliver(&webhook_service(&world), &github(&world, &old, &world.namespace)).0, 200);
    world.server.await_polls(1);
    assert_eq!(world.get(APP)["status"]["commit"], early);
}

#[test]
fn without_a_secret_it_is_refused_and_the_global_one_serves_the_rest() {
    let world = World::new("own");
    let commit = world.repo.set("a", "1");
    world.watch("app", json!({"disablePolling": true}));
    world.watch("private", json!({"disablePolling": true, "webhookSecret": "missing"}));
    let controller = world.start("controller", &[]);
    let url = format!("http://{}/", controller.daemon.address("webhooks"));
    let (status, why) = deliver(&url, &github(&world, &commit, ""));
    assert_eq!(status, 401);
    assert_has(&why, &["X-Hub-Signature-256", "github"]);

    world.secret("towline-webhook", json!({"github": "global"}));
    assert_eq!(deliver(&url, &github(&world, &commit, "wrong")).0, 401);
    assert_eq!(deliver(&url, &github(&world, &commit, "global")), (200, "matched 1 GitRepos\n".into()));

    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("payload", &github(&world, &commit, "").body)
        .finish();
    let signature = format!("sha256={}", hex::encode(crate::testing::hmac_sha256("global", &form)));
    let headers = [
        ("x-github-event", "push"),
        ("content-type", "application/x-www-form-urlencoded"),
        ("x-hub-signature-256", &signature),
    ];
    assert_eq!(http("POST", &url, &headers, form).0, 200);
}

#[test]
fn wrong_slow_and_large_requests_are_turned_away() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let address = controller.daemon.address("webhooks");
    let (url, push) = (format!("http://{address}/"), [("x-github-event", "push")]);
    assert_eq!(http("GET", &url, &[], "").0, 405);
    assert_eq!(http("POST", &url, &[("x-github-event", "ping")], "{}").0, 200);
    for (headers, body, why) in
        [(&[][..], "{}", "no webhook of"), (&push, "{", "not the JSON"), (&push, "{}", "no repository URL")]
    {
        let (status, text) = http("POST", &url, headers, body);
        assert!(status == 400 && text.contains(why), "{status} {text}");
    }
    let begin = |length: usize| {
        let mut stream = std::net::TcpStream::connect(&address).unwrap();
        write!(stream, "POST / HTTP/1.1\r\nHost: x\r\nX-GitHub-Event: push\r\nContent-Length: {length}\r\n\r\n")
            .unwrap();
        stream
    };
    assert_has(&std::io::read_to_string(begin((25 << 20) + 1)).unwrap(), &["413", "25 MiB"]);

    // Twenty uploads that never end would hold 400 MiB.
    let (chunk, mut unfinished) = (vec![b' '; 20 << 20], (0..20).map(|_| begin(25 << 20)).collect::<Vec<_>>());
    let refused = unfinished.iter_mut().filter_map(|stream| stream.write_all(&chunk).err()).count();
    assert!(refused > 0);
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.daemon.child.id())).unwrap();
    let peak: usize = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse()
        .unwrap();
    assert!(peak < 250 << 10, "{peak} kB");
    assert_eq!(http("POST", &url, &[("x-github-event", "ping")], "{}").0, 200);
}
