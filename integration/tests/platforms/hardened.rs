//! Namespaces with assigned users, sidecars, quotas, Kueue and NetworkPolicies, and an API server that falters.

use std::process::Command;

use super::admission::Admission;
use super::*;
use crate::integration::fewer_jobs::standby::{assert_no_failure_was_shown, await_standby};

const KUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

fn is_new(request: &Value, kind: &str) -> bool {
    request["operation"] == "CREATE" && request["kind"]["kind"] == kind
}

/// OpenShift refuses a user that it has not assigned. The mesh here knows no way to opt out.
fn assign_a_user_and_inject(request: &mut Value) -> Result<(), String> {
    if !is_new(request, "Pod") {
        return Ok(());
    }
    let spec = &mut request["object"]["spec"];
    if !spec["securityContext"]["runAsUser"].is_null() {
        return Err("unable to validate against any security context constraint: runAsUser".into());
    }
    spec["securityContext"]["runAsUser"] = 1_000_770_000.into();
    let sidecar = json!({"name": "mesh-proxy", "image": BUSYBOX, "command": ["sleep", "9999"]});
    spec["containers"].as_array_mut().unwrap().insert(0, sidecar);
    Ok(())
}

#[test]
fn a_job_works_as_an_assigned_user_and_is_judged_without_its_sidecar() {
    let world = World::new("own");
    let _admission = Admission::start(&world, assign_a_user_and_inject);
    // The shared installation names a user, and this controller has the defaults.
    assert_has(&check(&world).unwrap_err(), &["FAIL  Job's pod", "security context constraint", "podSecurityContext"]);
    let _controller = world.start("controller", &["--max-concurrent-jobs=1"]);
    let commit = world
        .repo
        .write("kustomization.yaml", "resources: [web.json]")
        .write("web.json", healthy_workload("web"))
        .commit();
    world.watch("app", json!({}));
    world.fetched_by("app", &commit);
    // The Snapshot may come before the kubelet's first report.
    let name = world.names("pods").remove(0);
    let pod = world.wait(&format!("pods/{name}"), |pod| pod["status"]["phase"] == "Running");
    assert_eq!(pod["metadata"]["labels"]["sidecar.istio.io/inject"], "false");
    assert_eq!(pod["metadata"]["annotations"]["linkerd.io/inject"], "disabled");

    // With one slot, the second Job runs only if the first pod holds none. Its failure is told long before its deadline.
    let _wall = Wall::before(&world.server);
    world.edit(json!({"forceSyncGeneration": 1}));
    assert_has(&world.wait_reason(APP, "Fetched", "RemoteUnreachable"), &["NetworkPolicy"]);
}

/// Keeps pods from a server, as a NetworkPolicy would. The local cluster enforces none.
struct Wall(String);

impl Wall {
    fn before(server: &GitServer) -> Self {
        let port = server.url.rsplit(':').next().unwrap();
        let wall = Self(format!("INPUT --in-interface cni0 --protocol tcp --dport {port} --jump REJECT"));
        wall.iptables("--insert");
        wall
    }

    fn iptables(&self, verb: &str) {
        run(Command::new("iptables").args(["--wait", verb]).args(self.0.split(' ')), "").unwrap();
    }
}

impl Drop for Wall {
    fn drop(&mut self) {
        self.iptables("--delete");
    }
}

#[test]
fn a_job_fits_a_quota_that_is_partly_used_and_a_limit_range() {
    let world = World::new("admin");
    let bounds = json!({
        "type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "defaultRequest": {"cpu": "100m", "memory": "128Mi"},
        "max": {"cpu": "1"}, "min": {"memory": "64Mi"}, "maxLimitRequestRatio": {"cpu": "10"},
    });
    world.create("limitranges", "usual", json!({"spec": {"limits": [bounds]}}));
    world.create("resourcequotas", "usual", json!({"spec": {"hard": {"limits.cpu": "2", "limits.memory": "2Gi"}}}));
    world.wait("resourcequotas/usual", |quota| quota["status"]["used"].is_object());
    world.repo.write("web.json", healthy_workload("web"));
    world.deploy(json!({}));
    world.wait("resourcequotas/usual", |quota| quota["status"]["used"]["limits.cpu"] == "1");
    assert_has(&check(&world).unwrap(), &["note  Job size", "250m", "ok    Job's pod"]);

    world.edit(json!({"jobLimits": {"memory": "200Mi"}}));
    world.repo.set("a", "1");
    world.push();
    let limits = |job: &Value| job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"].clone();
    assert!(world.jobs().iter().any(|job| limits(job)["memory"] == "200Mi"));

    world.patch("resourcequotas/usual", json!({"spec": {"hard": {"limits.cpu": "1"}}}));
    let refusal = eventually(|| check(&world).err().ok_or("the quota has room".into()));
    assert_has(&refusal, &["exceeded quota", "Raise that quota"]);
}

#[test]
fn a_job_is_raised_no_further_than_allowed_and_waits_for_the_quota_that_another_holds() {
    let world = World::new("own");
    world.create("resourcequotas", "one", json!({"spec": {"hard": {"limits.memory": "4Gi"}}}));
    world.wait("resourcequotas/one", |quota| quota["status"]["used"].is_object());
    let usual = r#"--job-container={"resources":{"requests":{"memory":"32Mi"},"limits":{"memory":"1Gi"}}}"#;
    let _controller = world.start("controller", &[usual, r#"--job-extras={"maxLimits":{"memory":"2Gi"}}"#]);
    let commit = world.repo.set("a", "1");
    world.server.knobs().hold_pods = true;
    world.watch("large", json!({"jobLimits": {"memory": "8Gi"}}));
    world.wait_reason("gitrepos/large", "PodsReady", "Started");
    world.watch("app", json!({}));
    assert_has(&world.wait_reason(APP, "PodsReady", "FailedCreate"), &["exceeded quota"]);

    let limit_of =
        |job: &Value| job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"].clone();
    assert_has(&check(&world).unwrap_or_else(|report| report), &["note  Job's pod", "would wait"]);
    assert_eq!(world.jobs().iter().map(limit_of).collect::<Vec<_>>(), ["1Gi", "2Gi"]);
    world.server.knobs().hold_pods = false;
    world.fetched_by("app", &commit);
}

#[test]
fn a_job_does_not_wait_for_the_quota_that_a_neighbours_standby_holds() {
    let world = World::new("own");
    let usual = r#"--job-container={"resources":{"requests":{"memory":"32Mi"},"limits":{"memory":"1Gi"}}}"#;
    let _controller = world.start("controller", &[usual, "--standby-jobs=1"]);
    let commit = world.repo.set("a", "1");
    world.watch("neighbour", json!({}));
    await_standby(&world, &Value::Null);
    world.create("resourcequotas", "tight", json!({"spec": {"hard": {"limits.memory": "3Gi"}}}));
    world.wait("resourcequotas/tight", |quota| quota["status"]["used"]["limits.memory"] == "2Gi");

    let feed = world.feed("gitrepos");
    world.watch("app", json!({}));
    world.fetched_by("app", &commit);
    assert_no_failure_was_shown(&feed);
}

/// This is what Kueue's webhook does in a namespace with a LocalQueue called `default`.
fn take_into_the_default_queue(request: &mut Value) -> Result<(), String> {
    if is_new(request, "Job") {
        json_patch::merge(
            &mut request["object"],
            &json!({"metadata": {"labels": {KUEUE_LABEL: "default"}}, "spec": {"suspend": true}}),
        );
    }
    if request["kind"]["kind"] == "Job" && request["object"]["metadata"]["labels"][KUEUE_LABEL].is_null() {
        return Err("queue-name must not be empty in namespace with default queue".into());
    }
    Ok(())
}

#[test]
fn a_job_that_kueues_default_queue_takes_is_kueues_and_still_follows_a_push() {
    let world = World::new("admin");
    let _admission = Admission::start(&world, take_into_the_default_queue);
    assert_has(&check(&world).unwrap(), &["note  Job:", "queue default"]);
    world.repo.set("a", "1");
    world.watch("app", json!({}));
    world.unready("WaitingForKueue");
    let queued = world.jobs().remove(0);
    let name = format!("jobs/{}", name_of(&queued));

    let pushed = world.repo.set("a", "2");
    world.wait(&name, |job| job["spec"]["template"]["metadata"]["annotations"]["towline.dev/commit"] == pushed);
    world.server.await_polls(2);
    assert_eq!(world.get(&name)["spec"]["suspend"], true);
    world.patch(&name, json!({"spec": {"suspend": false}}));
    world.deployed(&pushed);
}

#[test]
fn check_finds_a_default_deny_policy_and_the_charts_own_lifts_it() {
    let world = World::new("admin");
    world.create(
        "networkpolicies",
        "deny-all",
        json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}}),
    );
    assert_has(
        &check(&world).unwrap_err(),
        &["deny-all", "DNS", "the API server (TCP 6443)", "networkPolicy.jobNamespaces"],
    );

    let egress = json!([{"ports": [{"protocol": "UDP", "port": 53}, {"port": 6443}]}]);
    let values = json!({"networkPolicy": {"enabled": true, "jobNamespaces": [world.namespace], "jobEgress": egress}});
    let objects = render(&world.within(SYSTEM), "charts/towline", &values);
    let own = objects
        .iter()
        .find(|object| object["kind"] == "NetworkPolicy" && object["metadata"]["namespace"] == world.namespace);
    assert_eq!(own.unwrap()["spec"]["egress"], egress);
    world.create("networkpolicies", "towline-jobs", own.unwrap().clone());
    assert_has(&check(&world).unwrap(), &["ok    network"]);
    assert!(world.list("jobs").is_empty() && world.list("pods").is_empty());
}

#[test]
fn what_istio_and_openshift_add_to_a_namespace_does_not_keep_it() {
    let world = World::new("admin");
    let name = format!("{}-app", world.namespace);
    let stays =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stays", "namespace": world.namespace}});
    world.repo.write("namespace.json", namespace(&name)).write("stays.json", stays);
    world.deploy(json!({"targetNamespace": null}));
    let inner = world.within(&name);
    for added in ["istio-ca-root-cert", "istio-ca-crl", "openshift-service-ca.crt"] {
        inner.create("configmaps", added, json!({}));
    }
    inner.kubectl("create rolebinding system:image-pullers --clusterrole view --group nobody");
    let account = inner.wait("serviceaccounts/default", |account| !account.is_null());
    let metadata = json!({
        "annotations": {"openshift.io/internal-registry-auth-token.service-account": "default"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": uid(&account)}],
    });
    inner.create("secrets", "default-dockercfg-x1", json!({"metadata": metadata}));
    world.repo.remove("namespace.json").commit();
    world.wait_gone(&format!("namespaces/{name}"));
}

#[test]
fn a_deploy_and_a_waiting_sync_outlast_an_api_server_that_throttles_or_is_away() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    for method in ["GET", "POST", "PATCH"] {
        controller.proxy.inject(method, &format!("{}/jobs", world.namespace), 2, Fault::Throttle);
        controller.proxy.inject(method, "towline.dev", 3, Fault::Throttle);
        agent.proxy.inject(method, "/deployments", 2, Fault::Throttle);
    }
    let commit = world.repo.write("web.json", healthy_workload("web")).commit();
    world.server.knobs().hold_pods = true;
    world.watch("app", json!({}));
    let mut line = Line::to(6443);
    let user = Kube::new(scratch_file(&kubeconfig_for(line.port)), &world.namespace);
    let mut sync = Daemon::start(&mut user.command("towline", &["sync", "app"]));
    until("it waits for the Job", || sync.log().contains("cloning"));
    line.cut();
    until("it misses the server", || sync.log().contains("waiting for the API server"));
    line.mend();
    world.server.knobs().hold_pods = false;
    assert!(sync.succeeded(), "{}", sync.log());
    world.deployed(&commit);
    for own in [controller, agent] {
        assert!(own.proxy.take_calls().iter().any(|call| call.status == 429));
    }
}
