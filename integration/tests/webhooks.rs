//! Webhooks, sent to the installed controller's Service and to each of its replicas.

use std::io::Write;
use std::net::TcpStream;

use super::support::*;
use crate::testing::{Webhook, hmac_sha256, webhook_samples};

fn github(world: &World, commit: &str, secret: &str) -> Webhook {
    webhook_samples(&format!("{}.git", world.url()), "refs/heads/main", commit, secret).remove(0)
}

/// Its webhook secret is its namespace's name: ports do not tell repositories apart, so only that keeps tests apart.
fn unpolled() -> World {
    let world = World::new("admin");
    let mut secret = json!({"azure-username": "hook"});
    for key in ["github", "gitlab", "gogs", "bitbucket", "bitbucket-server", "azure-password"] {
        secret[key] = json!(world.namespace);
    }
    world.secret("hook", secret);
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
        assert_eq!(deliver(&replica, &sample), Reply::matched(1), "{}", sample.key);
        world.wait(APP, |repo| {
            repo["status"]["commit"] == commit
                && repo["metadata"]["annotations"]["towline.dev/poll-requested"].is_null()
        });
    }

    let other_branch = webhook_samples(&world.url(), "refs/heads/dev", "", &world.namespace).remove(0);
    assert_eq!(deliver(&webhook_service(&world), &other_branch), Reply::matched(0));
}

#[test]
fn a_webhook_is_only_a_hint_and_may_come_before_its_commit() {
    let world = unpolled();
    let old = world.repo.git("rev-parse HEAD");
    world.repo.git("switch --detach");
    let early = world.repo.set("a", "1");
    let polls = world.server.polls();

    let early_webhook = github(&world, &early, &world.namespace);
    assert_eq!(deliver(&webhook_service(&world), &early_webhook).status, 200);
    until("it has asked twice", || world.server.polls() >= polls + 2);
    assert_eq!(world.get(APP)["status"]["commit"], old);
    world.repo.git("branch --force main");
    world.deployed(&early);

    let late_webhook = github(&world, &old, &world.namespace);
    assert_eq!(deliver(&webhook_service(&world), &late_webhook).status, 200);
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

    let refusal = deliver(&url, &github(&world, &commit, ""));
    assert_eq!(refusal.status, 401);
    assert_has(&refusal.body, &["X-Hub-Signature-256", "github"]);

    world.secret("towline-webhook", json!({"github": "global"}));
    assert_eq!(deliver(&url, &github(&world, &commit, "wrong")).status, 401);
    assert_eq!(deliver(&url, &github(&world, &commit, "global")), Reply::matched(1));

    let payload = github(&world, &commit, "").body;
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload).finish();
    let signature = format!("sha256={}", hex::encode(hmac_sha256("global", &form)));
    let headers = [
        ("x-github-event", "push"),
        ("content-type", "application/x-www-form-urlencoded"),
        ("x-hub-signature-256", &signature),
    ];
    assert_eq!(response_status("POST", &url, &headers, form), 200);
}

/// Sends only the head of a webhook whose body has this length.
fn begin_upload(address: &str, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "POST / HTTP/1.1\r\nHost: x\r\nX-GitHub-Event: push\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream
}

fn peak_memory_kib(daemon: &Daemon) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn wrong_slow_and_large_requests_are_turned_away() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let address = controller.daemon.address("webhooks");
    let url = format!("http://{address}/");
    let push = [("x-github-event", "push")];
    let ping = [("x-github-event", "ping")];

    assert_eq!(response_status("GET", &url, &[], ""), 405);
    assert_eq!(response_status("POST", &url, &ping, "{}"), 200);
    for (headers, body, why) in
        [(&[][..], "{}", "no webhook of"), (&push, "{", "not the JSON"), (&push, "{}", "no repository URL")]
    {
        let (status, text) = http("POST", &url, headers, body);
        assert_eq!(status, 400, "{text}");
        assert_has(&text, &[why]);
    }

    let too_large = begin_upload(&address, (25 << 20) + 1);
    assert_has(&std::io::read_to_string(too_large).unwrap(), &["413", "25 MiB"]);

    // Twenty uploads that never end would hold 400 MiB.
    let chunk = vec![b' '; 20 << 20];
    let mut unfinished: Vec<_> = (0..20).map(|_| begin_upload(&address, 25 << 20)).collect();
    let mut refused = 0;
    for stream in &mut unfinished {
        if stream.write_all(&chunk).is_err() {
            refused += 1;
        }
    }
    assert!(refused > 0);
    let peak = peak_memory_kib(&controller.daemon);
    assert!(peak < 250 << 10, "{peak} kB");
    assert_eq!(response_status("POST", &url, &ping, "{}"), 200);
}
