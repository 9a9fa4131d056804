//! A Kustomization for each setting that must still hold after the handover: decryption, a health rule, an account,
//! suspension, no pruning, and another cluster.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::api::Limits;
use crate::integration::workloads::fixtures::{install_crd, live_widget, wait_message, with_container};
use crate::manifest::documents;
use crate::sops::tests::Author;

const KUSTOMIZATIONS: [&str; 6] = ["sealed", "judged", "tenant", "frozen", "kept", "remote"];
const DEPLOYMENTS: [&str; 3] = ["sealed", "tenant", "frozen"];
const TOKEN_FILE: &str = "TOKEN=generated\n";

fn create_flux_resources(world: &World) {
    create_git_repository(world);
    let rule = json!({
        "apiVersion": widget(world, "v1")["apiVersion"],
        "kind": "Widget",
        "failed": "status.mood == 'sour'",
        "current": "status.mood == 'calm'",
    });
    for (name, spec) in [
        ("sealed", json!({"decryption": {"provider": "sops", "secretRef": {"name": "sops-age"}}})),
        ("judged", json!({"wait": true, "healthCheckExprs": [rule]})),
        ("tenant", json!({"serviceAccountName": "deployer"})),
        ("frozen", json!({})),
        ("kept", json!({"prune": false, "dependsOn": [{"name": "frozen"}]})),
        ("remote", json!({"kubeConfig": {"secretRef": {"name": "edge-kubeconfig"}}})),
    ] {
        world.create("kustomizations", name, kustomization(world, name, spec));
    }
}

/// Makes what the Kustomizations refer to.
fn create_credentials(world: &World, author: &Author, edge: &Downstream) {
    world.secret("sops-age", json!({"age.agekey": author.key}));
    world.secret("edge-kubeconfig", json!({"value": kubeconfig_for(edge.port)}));
    world.create("serviceaccounts", "deployer", json!({}));
    grant(world, "edit", world, "deployer");
}

fn old_login() -> Value {
    secret_manifest("login", json!({"password": PASSWORD, "obsolete": "yes"}))
}

/// The pod names a generated Secret, so it restarts unless that name's hash is of the plaintext, as in Flux.
fn write_sealed(repo: &Repository, login: &str, token_file: &str) {
    let secrets = json!([{"secretRef": {"name": "login"}}, {"secretRef": {"name": "token"}}]);
    let generator = json!({"name": "token", "envs": [".env"]});
    repo.write("sealed/web.yaml", with_container(healthy_workload("sealed"), "envFrom", secrets));
    repo.write("sealed/login.yaml", login).write("sealed/.env", token_file);
    let resources = ["web.yaml", "login.yaml"];
    repo.write("sealed/kustomization.yaml", json!({"resources": resources, "secretGenerator": [generator]}));
}

fn write_repository(world: &World, author: &Author) {
    write_sealed(&world.repo, &author.encrypt_data(old_login()), &author.encrypt("token.env", TOKEN_FILE));
    world.repo.write("judged/widget.yaml", widget(world, "v1"));
    world.repo.write("tenant/web.yaml", old_workload("tenant"));
    world.repo.write("frozen/web.yaml", old_workload("frozen"));
    world.repo.write("kept/first.yaml", service("first", json!({})));
    world.repo.write("kept/.second.yaml", service("second", json!({})));
    world.repo.write("remote/gateway.yaml", old_service("gateway")).commit();
}

/// Returns what Flux makes of the directory `sealed`. It sends a Secret's `stringData` as `data`.
fn decrypted_objects(world: &World) -> Vec<Value> {
    let data = json!({"password": BASE64_STANDARD.encode(PASSWORD), "obsolete": BASE64_STANDARD.encode("yes")});
    let login = with(old_login(), json!({"stringData": null, "data": data}));
    let plain = Repository::new(&world.files.path().join("plain"));
    write_sealed(&plain, &login.to_string(), TOKEN_FILE);
    let built = run_in(&plain.directory, "kustomize build sealed");
    documents("", built.as_bytes(), &Limits::default()).unwrap().into_iter().map(|document| document.value).collect()
}

fn imitate_controller(world: &World, edge: &Kube) {
    imitate_kustomization(world, "sealed", &decrypted_objects(world));
    imitate_kustomization(world, "judged", &[widget(world, "v1")]);
    imitate_kustomization(world, "tenant", &[old_workload("tenant")]);
    imitate_kustomization(world, "frozen", &[old_workload("frozen")]);
    imitate_kustomization(world, "kept", &[service("first", json!({})), service("second", json!({}))]);
    imitate_kustomization_on(edge, world, "remote", &[old_service("gateway")]);
}

fn set_mood(world: &World, mood: &str) {
    let status = json!({"status": {"mood": mood}});
    world.kubectl(&format!("patch widgets.{}.test w --subresource status --type merge -p {status}", world.namespace));
}

/// Returns Flux's programs, if the real ones run.
fn deploy_with_flux(world: &World, edge: &Kube) -> Option<FluxControllers> {
    let Some(controllers) = FluxControllers::start(world, &["kustomize-controller"]) else {
        install_crds(world);
        create_flux_resources(world);
        imitate_controller(world, edge);
        set_mood(world, "calm");
        return None;
    };
    create_flux_resources(world);
    until("Flux has applied the Widget", || live_widget(world).is_object());
    set_mood(world, "calm");
    for name in KUSTOMIZATIONS {
        world.wait_reason(&format!("kustomizations/{name}"), "Ready", "ReconciliationSucceeded");
    }
    Some(controllers)
}

/// Returns the UIDs of all that must not be made again.
fn identities(world: &World, edge: &Kube) -> BTreeMap<String, String> {
    let mut all = running_objects(world, &DEPLOYMENTS);
    all.insert("widget".into(), uid(&live_widget(world)));
    all.insert("login".into(), uid(&world.get("secrets/login")));
    all.insert("gateway".into(), uid(&edge.get(GATEWAY)));
    all
}

/// Sees, as the steps say, that the handover would only take Flux's labels off.
fn compare(world: &World, author: &Author, edge: &Kube, file: &str) {
    let clone = world.repo.directory.to_str().unwrap();
    let mut diff = world.command("towline", &["diff", "sealed", clone, "--live", "-f", file]);
    let sealed = run(diff.env("SOPS_AGE_KEY_FILE", author.home.path().join("key")), "").unwrap();
    assert_has(&sealed, &["local: 0 to create, 3 to change, 0 to delete\n"]);
    let mut changes = sealed.lines().filter(|line| line.starts_with(['+', '-']));
    assert!(changes.all(|line| line.ends_with("labels:") || line.contains("fluxcd.io")), "{sealed}");

    let rendered = world.towline(&format!("render {clone} -f {file} --name remote --cluster-name edge")).unwrap();
    assert_has(&rendered, &["name: gateway"]);
    let mut diff = edge.command("kubectl", &["diff", "--server-side", "--force-conflicts", "-f", "-"]);
    assert_eq!(run(&mut diff, &rendered).unwrap(), "");
}

#[test]
fn each_setting_holds_after_the_handover() {
    let world = World::new("admin");
    let edge = Downstream::start(&world.namespace);
    edge.kube.create("namespaces", &world.namespace, json!({}));
    let author = Author::new();
    let _cleanup = install_crd(&world, &crd(&world));
    create_credentials(&world, &author, &edge);
    write_repository(&world, &author);
    let _controllers = deploy_with_flux(&world, &edge.kube);
    let before = identities(&world, &edge.kube);

    world.patch("kustomizations/frozen", json!({"spec": {"suspend": true}}));
    let held_back = world.repo.write("frozen/web.yaml", healthy_workload("frozen")).commit();
    let mut was_held_back = false;
    let steps = import_and_follow(&world, &["flux"], |step| match step {
        ByHand::Compare { file } => compare(&world, &author, &edge.kube, file),
        ByHand::Join { .. } => panic!("a cluster with a kubeconfig needs no agent"),
        ByHand::Unpause => {
            world.wait_reason("gitrepos/frozen", "Ready", "Paused");
            was_held_back = has_obsolete_field(&world, "frozen");
        }
    });
    assert_has(&steps, &["/frozen, which it depends on, stays paused", "SOPS_AGE_KEY_FILE", "For another cluster"]);
    assert!(was_held_back, "what Flux had not deployed waits until the GitRepo is unpaused");
    world.deployed_by("frozen", &held_back);
    assert!(!has_obsolete_field(&world, "frozen"));
    assert!(world.list("kustomizations").is_empty());
    assert_eq!(identities(&world, &edge.kube), before);
    let labels = world.get("services/second")["metadata"]["labels"].to_string();
    assert!(!labels.contains("fluxcd.io"), "the hidden file's Service has been taken over too");
    assert!(has_obsolete_field(&world, "tenant") && edge.kube.get(GATEWAY).pointer(OBSOLETE).is_some());

    let rotated = secret_manifest("login", json!({"password": "rotated"}));
    world.repo.write("sealed/login.yaml", author.encrypt_data(rotated));
    world.repo.write("tenant/web.yaml", healthy_workload("tenant")).remove("kept/first.yaml");
    world.repo.write("remote/gateway.yaml", service("gateway", json!({})));
    push_to(&world, &KUSTOMIZATIONS);
    assert_eq!(identities(&world, &edge.kube), before);
    assert_eq!(world.get("secrets/login")["data"], json!({"password": BASE64_STANDARD.encode("rotated")}));
    assert!(!has_obsolete_field(&world, "tenant"));
    assert_eq!(world.names("services"), ["first", "second"], "nothing is pruned");
    assert_eq!(edge.kube.get(GATEWAY).pointer(OBSOLETE), None);

    set_mood(&world, "sour");
    assert_has(&world.wait_reason("gitrepos/judged", "Ready", "HealthFailed"), &["Widget", "status.mood is sour"]);

    // The role `edit` may not write quotas.
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "more"}});
    world.repo.write("tenant/quota.yaml", quota).commit();
    wait_message(&world, "gitrepos/tenant", &["forbidden", "deployer"]);

    // The gateway can be removed only while the other cluster runs.
    world.delete("gitrepos/remote");
    world.wait_gone("gitrepos/remote");
    // The source would keep its finalizer, once the controllers have ended.
    world.kubectl("delete gitrepositories --all");
}
