//! An operator that the repository deploys: a CRD, a pod, and an admission webhook behind that pod.
//!
//! The pod is only a busybox, so the test does its work for it, and only while it runs.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::companions::widgets;
use crate::integration::support::*;
use crate::integration::workloads::fixtures::{Cleanup, service, with_container};

const OPERATOR_PODS: &str = "pods?labelSelector=app=operator";

pub struct Operator {
    /// The API group of the kind Widget.
    pub group: String,
    definition: Value,
    webhook: Value,
    /// The pod relays the webhook's calls to this port of the node.
    port: u16,
    _server: AbortOnDropHandle<()>,
    _controllers: Controllers,
    _cleanups: [Cleanup; 2],
}

impl Operator {
    pub fn start(world: &World) -> Self {
        let definition = crd(world);
        let group = text_at(&definition, "/spec/group").to_owned();
        let authority = private_ca_for(world.files.path(), &format!("DNS:operator.{}.svc", world.namespace));
        let listener = block_on(TcpListener::bind((NODE, 0))).unwrap();
        Self {
            webhook: webhook(&world.namespace, &group, &authority),
            port: listener.local_addr().unwrap().port(),
            _server: AbortOnDropHandle::new(RUNTIME.spawn(serve(listener, acceptor(world.files.path())))),
            _controllers: Controllers::start(world, &group),
            _cleanups: [
                Cleanup::of(world, "validatingwebhookconfigurations", &world.namespace),
                Cleanup::of_crd(world, &definition),
            ],
            group,
            definition,
        }
    }

    /// A broken operator's pod never starts, so that its webhook is dead and its finalizers stay.
    pub fn manifests(&self, is_broken: bool) -> Vec<Value> {
        let workload = with(healthy_workload("operator"), json!({"spec": {"strategy": {"type": "Recreate"}}}));
        let relay = json!(["nc", "-ll", "-p", "8443", "-e", "nc", NODE, self.port.to_string()]);
        let mut workload = with_container(workload, "command", relay);
        if is_broken {
            workload = with_container(workload, "envFrom", json!([{"secretRef": {"name": "missing"}}]));
        }
        let ports = json!([{"name": "http", "port": 443, "targetPort": 8443}]);
        let entrance = service("operator", json!({"selector": {"app": "operator"}, "ports": ports}));
        vec![self.definition.clone(), workload, entrance, self.webhook.clone()]
    }
}

/// It guards the soak's ConfigMaps and Widgets.
fn webhook(namespace: &str, group: &str, authority: &str) -> Value {
    let rule = json!({
        "apiGroups": ["", group],
        "apiVersions": ["v1"],
        "resources": ["configmaps", "widgets"],
        "operations": ["CREATE", "UPDATE"],
    });
    let entrance = json!({"namespace": namespace, "name": "operator"});
    let webhook = json!({
        "name": "operator.soak.test",
        "failurePolicy": "Fail",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 3,
        "clientConfig": {"service": entrance, "caBundle": BASE64_STANDARD.encode(authority)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "matchConditions": [{"name": "of-the-soak", "expression": "object.metadata.name.startsWith('o')"}],
        "rules": [rule],
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [webhook],
    })
}

async fn serve(listener: TcpListener, tls: TlsAcceptor) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let handshake = tls.accept(stream);
        // Errors are ignored, because the pod in between is killed on purpose.
        connections.spawn(async move {
            let stream = TokioIo::new(handshake.await.ok()?);
            http1::Builder::new().serve_connection(stream, service_fn(admit)).await.ok()
        });
    }
}

async fn admit(request: http::Request<Incoming>) -> Result<http::Response<String>, Infallible> {
    let body = request.into_body().collect().await.unwrap_or_default().to_bytes();
    let review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let response = json!({"uid": review["request"]["uid"], "allowed": true});
    let answer = with(review, json!({"request": null, "response": response}));
    Ok(http::Response::builder().header("content-type", "application/json").body(answer.to_string()).unwrap())
}

/// Gives each claim of a namespace a volume. While the operator's pod runs, it clears the finalizers of Widgets.
struct Controllers {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Controllers {
    fn start(kube: &Kube, group: &str) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let stop = is_over.clone();
        let kube = kube.clone();
        let group = group.to_owned();
        let thread = std::thread::spawn(move || {
            let mut volumes = Vec::new();
            // The API server is away at times, so every request may fail, and is made again in the next round.
            while !stop.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_secs(1));
                volumes.extend(provision(&kube));
                if is_operator_running(&kube) {
                    finalize(&kube, &group);
                    hurry_endpoints(&kube);
                }
            }
        });
        Self { is_over, thread: Some(thread) }
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.thread.take().unwrap().join();
    }
}

fn provision(kube: &Kube) -> Vec<Cleanup> {
    let claims = kube.send("GET", "persistentvolumeclaims", &Value::Null).unwrap_or_default();
    let mut volumes = Vec::new();
    for claim in list_at(&claims, "/items").iter().filter(|claim| claim["status"]["phase"] == "Pending") {
        let name = format!("soak-{}", uid(claim));
        let spec = json!({
            "storageClassName": "soak",
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Mi"},
            "hostPath": {"path": "/run/soak", "type": "DirectoryOrCreate"},
            "claimRef": {"namespace": kube.namespace, "name": name_of(claim), "uid": uid(claim)},
        });
        if kube.send("POST", "persistentvolumes", &json!({"metadata": {"name": name}, "spec": spec})).is_ok() {
            volumes.push(Cleanup::of(kube, "persistentvolumes", &name));
        }
    }
    volumes
}

fn is_operator_running(kube: &Kube) -> bool {
    let pods = kube.send("GET", OPERATOR_PODS, &Value::Null).unwrap_or_default();
    let is_running =
        |pod: &Value| condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null();
    list_at(&pods, "/items").iter().any(is_running)
}

/// After restarts of the API server, Kubernetes may take a quarter of an hour to list a pod, unless its Service changes.
fn hurry_endpoints(kube: &Kube) {
    let slices = "endpointslices?labelSelector=kubernetes.io/service-name=operator";
    let slices = kube.send("GET", slices, &Value::Null).unwrap_or_default();
    let pods = kube.send("GET", OPERATOR_PODS, &Value::Null).unwrap_or_default();
    let is_served = |endpoint: &Value| {
        let is_its_pod = |pod: &Value| pod["metadata"]["uid"] == endpoint["targetRef"]["uid"];
        endpoint["conditions"]["ready"] == true && list_at(&pods, "/items").iter().any(is_its_pod)
    };
    if !list_at(&slices, "/items").iter().flat_map(|slice| list_at(slice, "/endpoints")).any(is_served) {
        let touch = json!({"metadata": {"annotations": {"soak.test/touched": jiff::Timestamp::now()}}});
        let _ = kube.send("PATCH", "services/operator", &touch);
    }
}

fn finalize(kube: &Kube, group: &str) {
    for widget in widgets(kube, group)
        .unwrap_or_default()
        .iter()
        .filter(|widget| widget["metadata"]["deletionTimestamp"].is_string())
    {
        let path = format!("/apis/{group}/v1/namespaces/{}/widgets/{}", kube.namespace, name_of(widget));
        let patch = json!({"metadata": {"uid": uid(widget), "finalizers": null}}).to_string().into_bytes();
        let request = http::Request::patch(path).header("content-type", "application/merge-patch+json").body(patch);
        let _ = block_on(kube.client.request_text(request.unwrap()));
    }
}
