//! Credentials, trust and signatures.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::support::*;

#[test]
fn https_takes_a_private_ca_and_a_rotated_password() {
    let world = World::new("admin");
    let ca = BASE64_STANDARD.encode(private_ca(world.files.path()));
    let server = GitServer::start(world.files.path(), true);
    server.knobs().login = Some("user:right-marker".into());
    let commit = world.repo.set("a", "1");
    world.watch("app", json!({"repo": format!("{}/repo", server.url), "clientSecretName": "login"}));
    assert_has(&world.unready("SecretNotFound"), &["login"]);
    world.secret("login", json!({"username": "user", "password": "wrong-marker"}));
    assert_has(&world.unready("CertificateInvalid"), &["not trusted", "caBundle"]);
    assert!(server.knobs().log.is_empty());

    world.edit(json!({"caBundle": ca}));
    assert!(!world.unready("AuthenticationFailed").contains("marker"));
    world.secret("login", json!({"password": "right-marker\r\n"}));
    world.deployed(&commit);

    server.knobs().login = Some("token:".into());
    world.secret("login", json!({"username": "", "password": "token\n"}));
    world.edit(json!({"caBundle": null, "insecureSkipTLSVerify": true}));
    world.push();
}

#[test]
fn ssh_checks_host_keys_strictly_and_takes_keys_as_people_paste_them() {
    let world = World::new("admin");
    let sshd = Sshd::start(&world);
    let (entry, commit) = (format!("[{NODE}]:{}", sshd.port), world.repo.set("a", "1"));
    world.secret("ssh", json!({"ssh-privatekey": sshd.key("stranger")}));
    world.watch("app", json!({"repo": sshd.url(&world), "clientSecretName": "ssh"}));
    assert_has(&world.unready("UnknownHostKey"), &[&entry]);
    world.secret("ssh", json!({"known_hosts": sshd.known_hosts("stranger")}));
    assert_has(&world.unready("HostKeyMismatch"), &[&entry, "SHA256:"]);
    world.secret("ssh", json!({"known_hosts": sshd.known_hosts("host_rsa")}));
    assert_has(&world.unready("AuthenticationFailed"), &["refused the SSH key"]);

    world.secret("ssh", json!({"ssh-privatekey": sshd.key("ed25519").replace('\n', "\r\n")}));
    world.deployed(&commit);
    for key in ["rsa", "ecdsa"] {
        world.secret(
            "ssh",
            json!({"ssh-privatekey": sshd.key(key).trim_end(), "known_hosts": sshd.known_hosts("host_ed25519")}),
        );
        world.push();
    }
    world.edit(json!({"repo": format!("{}/it's%20not$(there)", sshd.url(&world))}));
    assert_has(&world.unready("RemoteUnreachable"), &["it's not$(there)", "does not appear to be a git repository"]);
}

#[test]
fn the_scp_form_and_gits_own_protocol_work() {
    let world = World::new("admin");
    let (sshd, port) = (Sshd::on_port(&world, 22, "LANG"), free_port());
    world.secret("gitcredential", json!({"ssh-privatekey": sshd.key("ed25519"), "known_hosts": format!("{NODE} {}", sshd.key("host_ed25519.pub"))}));
    let behind_the_tip = world.repo.set("a", "1");
    world.deploy(json!({"repo": format!("root@{NODE}:{}", world.repo.directory.display())}));
    // The old protocol refuses a commit by id, so this takes the whole history.
    world.edit(json!({"revision": behind_the_tip}));
    world.deployed(&behind_the_tip);

    let mut daemon = std::process::Command::new(format!("{}/git-daemon", world.repo.git("--exec-path")));
    daemon.args([
        "--export-all",
        &format!("--listen={NODE}"),
        &format!("--port={port}"),
        &format!("--base-path={}", world.files.path().display()),
    ]);
    let _daemon = Daemon::serving(&mut daemon, port);
    world.edit(json!({"repo": format!("git://{NODE}:{port}/repo"), "revision": null}));
    world.push();
}

#[test]
fn polls_and_jobs_go_through_the_proxy_with_the_installations_trust() {
    let world = World::new("own");
    let (ca, sshd, (tinyproxy, url)) = (private_ca(world.files.path()), Sshd::start(&world), http_proxy());
    let (server, api) = (GitServer::start(world.files.path(), true), world.proxy("controller"));
    let known_hosts = sshd.known_hosts("host_ed25519");
    let env = [
        ("HTTPS_PROXY", &*url),
        ("NO_PROXY", "127.0.0.1"),
        ("TOWLINE_CA_BUNDLE", &ca),
        ("TOWLINE_KNOWN_HOSTS", &known_hosts),
    ];
    let _controller = world.launch("controller", &api, &[], &env);
    let commit = world.repo.set("a", "1");
    world.secret("gitcredential", json!({"ssh-privatekey": sshd.key("ed25519")}));
    world.watch("ssh", json!({"repo": sshd.url(&world)}));
    world.watch("https", json!({"repo": format!("{}/repo", server.url)}));
    for repo in ["gitrepos/ssh", "gitrepos/https"] {
        world.wait(repo, |repo| repo["status"]["fetchedCommit"] == commit);
    }
    assert_eq!(server.clones(), 0, "no pod came directly");
    let pods: Vec<_> = world.list("pods").iter().map(|pod| text_at(pod, "/status/podIP").to_owned()).collect();
    assert_has(&tinyproxy.log(), &[&format!("CONNECT {NODE}:{}", sshd.port), &pods[0], &pods[1]]);
}

/// The token endpoint is a stand-in for GitHub's; OpenSSL checks the signature that it is sent.
#[test]
fn a_github_app_trades_its_key_for_a_token() {
    let world = World::new("admin");
    let directory = world.files.path().to_owned();
    run_in(&directory, "openssl genrsa -traditional -out app.pem 2048");
    let key = std::fs::read_to_string(directory.join("app.pem")).unwrap();
    world.server.knobs().login = Some("x-access-token:ghs_token".into());
    world.server.knobs().answer = Some(Box::new(move |request| {
        let jwt = request.headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")?;
        let (signed, signature) = jwt.rsplit_once('.')?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
        std::fs::write(directory.join("signature"), BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let mut check = std::process::Command::new("openssl");
        run(
            check.current_dir(&directory).args(["dgst", "-sha256", "-prverify", "app.pem", "-signature", "signature"]),
            signed,
        )
        .ok()?;
        let is_right = request.uri == "/api/v3/app/installations/7/access_tokens"
            && claims["iss"] == "42"
            && claims["exp"].as_i64()? - claims["iat"].as_i64()? <= 600;
        is_right.then(|| answer(201, &[], r#"{"token": "ghs_token"}"#))
    }));
    world.secret(
        "gitcredential",
        json!({"github_app_id": "42\n", "github_app_installation_id": "8", "github_app_private_key": key}),
    );
    let commit = world.repo.set("a", "1");
    world.watch("app", json!({}));
    assert_has(&world.unready("AuthenticationFailed"), &["GitHub App"]);
    world.secret("gitcredential", json!({"github_app_installation_id": "7"}));
    world.deployed(&commit);
}

#[test]
fn only_commits_that_a_listed_key_signed_are_deployed() {
    let world = World::new("admin");
    let at = world.files.path();
    std::fs::create_dir(at.join("gpg")).unwrap();
    let gpg = |arguments: &str| run_in(at, &format!("gpg --homedir gpg --batch {arguments}"));
    for name in ["listed", "stranger"] {
        run_in(at, &format!("ssh-keygen -q -N  -f {name} -t ed25519"));
        gpg(&format!("--passphrase= --quick-generate-key {name}@towline.test ed25519 sign"));
    }
    let ssh_key = |name: &str| std::fs::read_to_string(at.join(format!("{name}.pub"))).unwrap();
    let sign = |format: &str, name: &str, value: &str| {
        world.repo.write("a.yaml", config_map("a", value)).git("add --all");
        let key = if format == "ssh" { at.join(name).display().to_string() } else { format!("{name}@towline.test") };
        let settings = ["-c", &format!("gpg.format={format}"), "-c", &format!("user.signingkey={key}")];
        run(
            world.repo.command().env("GNUPGHOME", at.join("gpg")).args(settings).args([
                "commit",
                "--gpg-sign",
                "--message",
                "signed",
            ]),
            "",
        )
        .unwrap();
        world.repo.git("rev-parse HEAD")
    };
    let refused = |commit: &str, why: &str| {
        world.wait(APP, |repo| {
            repo["status"]["fetchedCommit"] == commit
                && text_at(condition(repo, "Ready"), "/message").contains(&format!("{} {why}", &commit[..7]))
        });
        assert_eq!(world.value("a"), "pgp");
    };
    let armoured = gpg("--armor --export listed@towline.test").replace('\n', "\r\n");
    world.secret(
        "keys",
        json!({"allowed_signers": format!("dev@towline.test {}", ssh_key("listed")), "team.asc": armoured}),
    );
    let first = sign("ssh", "listed", "ssh");
    world.watch("app", json!({"verify": {"secretName": "keys"}}));
    world.deployed(&first);
    world.deployed(&sign("openpgp", "listed", "pgp"));
    refused(&world.repo.set("a", "unsigned"), "is not signed");
    refused(&sign("openpgp", "stranger", "bad"), "is not signed by any key");
    let last = sign("ssh", "stranger", "late");
    refused(&last, "is not signed by any key");
    world.secret("keys", json!({"new": ssh_key("stranger")}));
    world.deployed(&last);
    run_in(at, "gpgconf --homedir gpg --kill all");
}
