//! Where charts and remote resources come from.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::support::*;
use crate::api::sha256;
use crate::testing::write;

/// Packs a chart whose ConfigMap bears the release's and the chart's name, and holds its version.
pub fn package(world: &World, name: &str, version: &str) -> String {
    let directory = world.files.path();
    let metadata = format!("{{apiVersion: v2, name: {name}, version: {version}}}");
    let template = config_map("{{ .Release.Name }}-{{ .Chart.Name }}", "{{ .Chart.Version }}");
    write(&directory.join("source/Chart.yaml"), metadata);
    write(&directory.join("source/templates/map.yaml"), template);
    run_in(directory, "helm package source --destination charts");
    run_in(directory, "helm repo index charts");
    format!("charts/{name}-{version}.tgz")
}

#[test]
fn a_repository_gives_ranges_and_dependencies_to_those_with_credentials() {
    let world = World::new("admin");
    let ca = private_ca(world.files.path());
    let server = GitServer::https(world.files.path());
    server.knobs().login = Some("charts:repo-marker".into());
    for version in ["1.2.0", "1.10.0", "2.0.0", "1.11.0-rc.1"] {
        package(&world, "web", version);
    }

    let repo = format!("{}/charts", server.url);
    world.repo.write("ranged/fleet.yaml", format!("helm: {{repo: {repo}, chart: web, version: ^1}}"));
    let dependencies = json!([
        {"name": "web", "version": "1.x", "repository": repo},
        {"name": "lib", "version": "1.0.0", "repository": "file://../lib"},
    ]);
    let parent = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": dependencies});
    world.repo.write("parent/Chart.yaml", parent);
    world.repo.write("parent/Chart.lock", "dependencies: [{name: web, version: 1.2.0}]");
    world.repo.write("lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0}");
    world.repo.write("lib/templates/a.yaml", config_map("lib", "1"));
    let commit = world.repo.commit();

    world.secret("charts", json!({"username": "charts", "password": "repo-marker\n", "cacerts": ca}));
    world.watch("app", json!({"paths": ["ranged", "parent"], "helmSecretName": "charts"}));
    assert_has(&world.unready("AuthenticationFailed"), &["helmRepoURLRegex does not match"]);
    assert!(server.knobs().log.iter().all(|request| request.authorization.is_none()));

    server.fail(Some(502));
    world.edit(json!({"helmRepoURLRegex": server.url}));
    assert_has(&world.unready("RemoteUnreachable"), &["HTTP 502"]);
    server.fail(None);
    world.deployed(&commit);
    assert_eq!(["app-ranged-web", "app-parent-web", "lib"].map(|name| world.value(name)), ["1.10.0", "1.2.0", "1"]);
}

#[test]
fn an_oci_registry_works_with_credentials_for_a_path() {
    let world = World::new("admin");
    let ca = BASE64_STANDARD.encode(private_ca(world.files.path()));
    let registry = Registry::start(&world);
    let host = &registry.host;
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        let archive = package(&world, "web", version);
        let login = "--ca-file ca.crt --username charts --password registry-marker --registry-config registry.json";
        run_in(world.files.path(), &format!("helm push {archive} oci://{host}/team {login}"));
    }

    world.repo.write("apps/new/fleet.yaml", format!("helm: {{repo: 'oci://{host}/team/web', version: 1.x}}"));
    world.repo.write("apps/old/fleet.yaml", format!("helm: {{chart: 'oci://{host}/team/web'}}"));
    let entry = json!({"version": "1.0.0", "urls": [format!("oci://{host}/team/web:1.0.0")]});
    let index = GitServer::https(world.files.path());
    std::fs::write(world.files.path().join("index.yaml"), json!({"entries": {"web": [entry]}}).to_string()).unwrap();

    let login = |password| {
        let by_path = json!({"apps/*": {"username": "charts", "password": password, "caBundle": ca}});
        json!({"secrets-path.yaml": by_path.to_string()})
    };
    world.secret("paths", login("wrong-marker"));
    let commit = world.repo.commit();
    world.watch("app", json!({"helmSecretNameForPaths": "paths", "helmRepoURLRegex": format!("oci://{host}")}));
    let message = world.unready("ChartUnavailable");
    assert!(message.contains("401"), "{message}");
    assert!(!message.contains("marker"), "{message}");

    world.secret("paths", login("registry-marker"));
    world.deployed(&commit);
    assert_eq!(["app-apps-new-web", "app-apps-old-web"].map(|name| world.value(name)), ["1.1.0", "2.0.0"]);

    // An index may point into a registry, which is another host and gets no credentials.
    world.repo.write("apps/old/fleet.yaml", format!("helm: {{repo: '{}', chart: web}}", index.url)).commit();
    world.edit(json!({"helmRepoURLRegex": format!("oci://{host}|{}", index.url)}));
    assert_has(&world.unready("ChartUnavailable"), &[&format!("{host}/v2/team/web/manifests/1.0.0"), "credential"]);
}

#[test]
fn archives_git_charts_and_remote_bases_are_fetched_by_the_job() {
    let world = World::new("admin");
    let archive = package(&world, "web", "1.0.0");
    let base = &world.server.url;
    let served = world.files.path();
    let sum = sha256(&[&std::fs::read(served.join(&archive)).unwrap()]);

    let other = Repository::new(&served.join("other"));
    other.write("charts/c/Chart.yaml", CHART);
    other.write("charts/c/templates/a.yaml", config_map("{{ .Release.Name }}", "v1"));
    other.write("base/kustomization.yaml", "resources: [b.yaml]").set("base/b", "v1");
    other.git("tag v1");
    other.git("archive --format zip --output ../chart.zip v1");
    other.set("base/b", "later");
    std::fs::write(served.join("file.yaml"), config_map("f", "1")).unwrap();

    world.repo.write("tar/fleet.yaml", format!("helm: {{chart: '{base}/{archive}?checksum=sha256:{sum}'}}"));
    world.repo.write("zip/fleet.yaml", format!("helm: {{chart: '{base}/chart.zip//charts/c'}}"));
    world.repo.write("git/fleet.yaml", format!("helm: {{chart: 'git::{base}/other//charts/c?ref=v1'}}"));
    let kustomization = format!("resources: ['{base}/file.yaml', '{base}/other//base?ref=v1']");
    world.repo.write("remote/kustomization.yaml", kustomization);
    world.deploy(json!({"paths": ["*"]}));
    let values = ["app-tar-web", "app-zip", "app-git", "f", "b"].map(|name| world.value(name));
    assert_eq!(values, ["1.0.0", "v1", "v1", "1", "v1"]);

    let wrong_sum = "0".repeat(32);
    let options = format!("helm: {{chart: '{base}/{archive}?checksum=md5:{wrong_sum}'}}");
    world.repo.write("tar/fleet.yaml", options).commit();
    assert_has(&world.unready("ChecksumMismatch"), &["bundle app-tar"]);
    assert_eq!(world.value("app-tar-web"), "1.0.0");
}

#[test]
fn a_twenty_megabyte_bundle_deploys() {
    let world = World::new("admin");
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..40 {
        let noise: String = std::iter::repeat_with(|| rng.alphanumeric()).take(25_000).collect();
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("big-{number}")},
            "data": {"v": noise.repeat(20)},
        });
        world.repo.write(&format!("{number}.json"), manifest);
    }
    world.deploy(json!({}));
    assert_eq!(world.value("big-39").as_str().unwrap().len(), 500_000);
    assert!(world.list("contents").len() > 1);
}

#[test]
fn a_checkout_past_a_limit_is_refused_by_name() {
    let world = World::new("own");
    let _controller = world.start("controller", &[r#"--limits={"files":2,"checkoutMiB":1}"#]);
    world.repo.write("big", "x".repeat(2 << 20)).commit();
    world.watch("app", json!({}));
    assert_has(&world.unready("LimitExceeded"), &["limits.checkoutMiB (1)"]);

    world.repo.write("big", "").write("b", "").write("c", "").commit();
    world.wait(APP, |repo| message_of(repo, "Stalled").contains("limits.files (2)"));
}
