//! Credentials, trust and signatures.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::support::*;

#[test]
fn https_takes_a_private_ca_and_a_rotated_password() {
    let world = World::new("admin");
    let ca = BASE64_STANDARD.encode(private_ca(world.files.path()));
    let server = GitServer::https(world.files.path());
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

    server.knobs().login = Some("x-token-auth:token".into());
    world.secret("login", json!({"username": "", "password": "token\n"}));
    world.edit(json!({"caBundle": null, "insecureSkipTLSVerify": true}));
    world.push();
}

#[test]
fn ssh_checks_host_keys_strictly_and_takes_keys_as_people_paste_them() {
    let world = World::new("admin");
    let sshd = Sshd::start(&world);
    let entry = format!("[{NODE}]:{}", sshd.port);
    let commit = world.repo.set("a", "1");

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
        let private_key = sshd.key(key);
        let known_hosts = sshd.known_hosts("host_ed25519");
        world.secret("ssh", json!({"ssh-privatekey": private_key.trim_end(), "known_hosts": known_hosts}));
        world.push();
    }

    world.edit(json!({"repo": format!("{}/it's%20not$(there)", sshd.url(&world))}));
    assert_has(&world.unready("RemoteUnreachable"), &["it's not$(there)", "does not appear to be a git repository"]);
}

#[test]
fn the_scp_form_and_gits_own_protocol_work() {
    let world = World::new("admin");
    let sshd = Sshd::on_port(&world, 22, "");
    let port = free_port();
    let known_hosts = format!("{NODE} {}", sshd.key("host_ed25519.pub"));
    world.secret("gitcredential", json!({"ssh-privatekey": sshd.key("ed25519"), "known_hosts": known_hosts}));
    let behind_the_tip = world.repo.set("a", "1");
    world.deploy(json!({"repo": format!("root@{NODE}:{}", world.repo.directory.display())}));

    // The old protocol refuses a commit by id, so this takes the whole history.
    world.edit(json!({"revision": behind_the_tip}));
    world.deployed(&behind_the_tip);

    let mut daemon = Command::new(format!("{}/git-daemon", world.repo.git("--exec-path")));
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
    let ca = private_ca(world.files.path());
    let sshd = Sshd::start(&world);
    let http_proxy = HttpProxy::start();
    let server = GitServer::https(world.files.path());
    let api = world.proxy("controller");
    let known_hosts = sshd.known_hosts("host_ed25519");
    let env = [
        ("HTTPS_PROXY", http_proxy.url.as_str()),
        ("NO_PROXY", "127.0.0.1"),
        ("TOWLINE_CA_BUNDLE", &ca),
        ("TOWLINE_KNOWN_HOSTS", &known_hosts),
    ];
    let _controller = world.launch("controller", &api, &[], &env);

    let commit = world.repo.set("a", "1");
    world.secret("gitcredential", json!({"ssh-privatekey": sshd.key("ed25519")}));
    world.watch("ssh", json!({"repo": sshd.url(&world)}));
    world.watch("https", json!({"repo": format!("{}/repo", server.url)}));
    world.fetched_by("ssh", &commit);
    world.fetched_by("https", &commit);

    assert_eq!(server.clones(), 0, "no pod came directly");
    // A Snapshot may come before the kubelet's first report.
    until("the pods have addresses", || world.list("pods").iter().all(|pod| pod["status"]["podIP"].is_string()));
    let pods: Vec<_> = world.list("pods").iter().map(|pod| text_at(pod, "/status/podIP").to_owned()).collect();
    assert_has(&http_proxy.daemon.log(), &[&format!("CONNECT {NODE}:{}", sshd.port), &pods[0], &pods[1]]);
}

/// Returns the claims of a JWT, if `app.pem` in this directory signed it.
fn verified_claims(jwt: &str, directory: &Path) -> Option<Value> {
    let (signed, signature) = jwt.rsplit_once('.')?;
    let (_header, payload) = signed.split_once('.')?;
    let payload = BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?;
    let claims = serde_json::from_slice(&payload).ok()?;

    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
    std::fs::write(directory.join("signature"), signature).ok()?;
    let mut check = Command::new("openssl");
    check.current_dir(directory).args(["dgst", "-sha256", "-prverify", "app.pem", "-signature", "signature"]);
    run(&mut check, signed).ok()?;
    Some(claims)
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
        let claims = verified_claims(jwt, &directory)?;
        let lifetime = claims["exp"].as_i64()? - claims["iat"].as_i64()?;
        let is_right =
            request.uri == "/api/v3/app/installations/7/access_tokens" && claims["iss"] == "42" && lifetime <= 600;
        is_right.then(|| answer(201, &[], r#"{"token": "ghs_token"}"#))
    }));

    let app = json!({"github_app_id": "42\n", "github_app_installation_id": "8", "github_app_private_key": key});
    world.secret("gitcredential", app);
    let commit = world.repo.set("a", "1");
    world.watch("app", json!({}));
    assert_has(&world.unready("AuthenticationFailed"), &["GitHub App"]);

    world.secret("gitcredential", json!({"github_app_installation_id": "7"}));
    world.deployed(&commit);
}

/// Commits a value for the ConfigMap `a`, signed with a key that the test has made.
fn commit_signed(world: &World, format: &str, signer: &str, value: &str) -> String {
    let directory = world.files.path();
    world.repo.write("app/a.yaml", config_map("a", value)).git("add --all");
    let key =
        if format == "ssh" { directory.join(signer).display().to_string() } else { format!("{signer}@towline.test") };
    let mut git = world.repo.command();
    git.env("GNUPGHOME", directory.join("gpg"));
    git.args(["-c", &format!("gpg.format={format}"), "-c", &format!("user.signingkey={key}")]);
    git.args(["commit", "--allow-empty", "--gpg-sign", "--message", "signed"]);
    run(&mut git, "").unwrap();
    world.repo.git("rev-parse HEAD")
}

#[test]
fn only_commits_that_a_listed_key_signed_are_deployed() {
    let world = World::new("admin");
    let directory = world.files.path();
    std::fs::create_dir(directory.join("gpg")).unwrap();
    let gpg = |arguments: &str| run_in(directory, &format!("gpg --homedir gpg --batch {arguments}"));
    for name in ["listed", "stranger"] {
        run_in(directory, &format!("ssh-keygen -q -N  -f {name} -t ed25519"));
        gpg(&format!("--passphrase= --quick-generate-key {name}@towline.test ed25519 sign"));
    }
    let ssh_key = |name: &str| std::fs::read_to_string(directory.join(format!("{name}.pub"))).unwrap();
    let assert_refused = |commit: &str, why: &str| {
        let refusal = format!("{} {why}", &commit[..7]);
        world.wait(APP, |repo| {
            repo["status"]["fetchedCommit"] == commit && message_of(repo, "Ready").contains(&refusal)
        });
        assert_eq!(world.value("a"), "pgp");
    };

    let armoured = gpg("--armor --export listed@towline.test").replace('\n', "\r\n");
    let allowed_signers = format!("dev@towline.test {}", ssh_key("listed"));
    world.secret("keys", json!({"allowed_signers": allowed_signers, "team.asc": armoured}));
    let first = commit_signed(&world, "ssh", "listed", "ssh");
    world.watch("app", json!({"paths": ["app"], "verify": {"secretName": "keys"}}));
    world.deployed(&first);
    let second = commit_signed(&world, "openpgp", "listed", "pgp");
    world.deployed(&second);

    // A commit that changes no input needs no Job, but a signature all the same.
    let clones = world.server.clones();
    world.deployed(&commit_signed(&world, "ssh", "listed", "pgp"));
    assert_eq!(world.server.clones(), clones);
    let unsigned = world.repo.write("README.md", "unsigned").commit();
    assert_refused(&unsigned, "is not signed");
    let by_a_stranger = commit_signed(&world, "openpgp", "stranger", "bad");
    assert_refused(&by_a_stranger, "is not signed by any key");
    let last = commit_signed(&world, "ssh", "stranger", "late");
    assert_refused(&last, "is not signed by any key");

    world.secret("keys", json!({"new": ssh_key("stranger")}));
    world.deployed(&last);
    run_in(directory, "gpgconf --homedir gpg --kill all");
}
