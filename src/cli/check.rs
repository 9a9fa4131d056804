//! `towline check`: whether Towline is installed and healthy.

use std::process::ExitCode;

use kube::Client;
use serde_json::Value;

use super::connection::Connection;
use super::output::{Colour, plain, print};
use super::status;
use crate::api::names::SYSTEM_NAMESPACE;
use crate::api::{GitRepo, schema};
use crate::manifest::{list_at, text_at};
use crate::runtime::objects::ObjectClient;
use crate::runtime::{describe, ignore_not_found};
use crate::view::lookup;

/// Allows for this machine's clock being off.
const LEASE_SLACK: i64 = 60;

type Finding = Result<String, String>;

#[derive(clap::Args)]
pub struct Check {
    /// The namespace that Towline is installed in
    #[arg(long, default_value = SYSTEM_NAMESPACE)]
    system_namespace: String,
}

async fn read(session: &ObjectClient, path: &str) -> Result<Value, String> {
    ignore_not_found(session.read(path).await)
        .map(Option::unwrap_or_default)
        .map_err(|error| format!("cannot tell: {}", describe(&error)))
}

async fn resources(session: &ObjectClient) -> Finding {
    let served = read(session, "/apis/towline.dev/v1alpha1").await?;
    let is_served = |plural: &str| list_at(&served, "/resources").iter().any(|resource| resource["name"] == plural);
    let definitions = schema::definitions();
    let missing: Vec<_> =
        definitions.iter().map(|crd| text_at(crd, "/spec/names/plural")).filter(|plural| !is_served(plural)).collect();
    if missing.is_empty() {
        Ok("all are served".into())
    } else {
        Err(format!("missing {}; install or upgrade the chart", missing.join(", ")))
    }
}

async fn component(session: &ObjectClient, namespace: &str, name: &str) -> Finding {
    let deployment = read(session, &format!("/apis/apps/v1/namespaces/{namespace}/deployments/towline-{name}")).await?;
    if deployment.is_null() {
        return Err(format!("not in the namespace {namespace}; install the chart, or pass --system-namespace"));
    }
    let [ready, wanted] = [&deployment["status"]["readyReplicas"], &deployment["spec"]["replicas"]]
        .map(|count| count.as_i64().unwrap_or(0));
    if ready < wanted.max(1) {
        let pods = read(
            session,
            &format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app.kubernetes.io%2Fcomponent%3D{name}"),
        )
        .await?;
        let causes =
            list_at(&pods, "/items").iter().map(|pod| text_at(pod, "/status/containerStatuses/0/state/waiting/reason"));
        let cause =
            causes.max().filter(|cause| !cause.is_empty()).map(|cause| format!(" ({cause})")).unwrap_or_default();
        return Err(format!("{ready} of {wanted} pods are ready{cause}; see: kubectl -n {namespace} describe pods"));
    }
    let lease =
        read(session, &format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/towline-{name}")).await?;
    let age =
        text_at(&lease, "/spec/renewTime").parse().map(|time| jiff::Timestamp::now().duration_since(time).as_secs());
    if text_at(&lease, "/spec/holderIdentity").is_empty() || !age.is_ok_and(|age| age < LEASE_SLACK) {
        return Err(format!("no pod leads; see: kubectl -n {namespace} logs deploy/towline-{name}"));
    }
    Ok(format!(
        "{ready} of {wanted} pods are ready, running {}",
        text_at(&deployment, "/spec/template/spec/containers/0/image")
    ))
}

async fn policy(session: &ObjectClient) -> Finding {
    let binding =
        read(session, "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/towline-job").await?;
    if binding.is_null() {
        Err("missing, so a Job could publish any Snapshot; upgrade the chart".into())
    } else {
        Ok("in force".into())
    }
}

async fn repos(client: &Client) -> String {
    let repos: Vec<GitRepo> = lookup::list_widely(client, "").await.unwrap_or_default();
    let ready = repos.iter().filter(|repo| status::ready(repo).is_true()).count();
    format!(
        "{ready} of {} GitRepos are Ready{}\n",
        repos.len(),
        if ready < repos.len() { "; see: towline status -A" } else { "" }
    )
}

impl Check {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let client = connection.client().await?;
        let session = ObjectClient::new(client.clone(), None);
        let findings = [
            ("Kubernetes", Ok(client.apiserver_version().await?.git_version)),
            ("resources", resources(&session).await),
            ("controller", component(&session, &self.system_namespace, "controller").await),
            ("agent", component(&session, &self.system_namespace, "agent").await),
            ("admission policy", policy(&session).await),
        ];
        let line = |(what, finding): &(&str, Finding)| match finding {
            Ok(text) => format!("{}    {what}: {}\n", Colour::Green.paint("ok"), plain(text)),
            Err(text) => format!("{}  {what}: {}\n", Colour::Red.paint("FAIL"), plain(text)),
        };
        let _ = print(&(findings.iter().map(line).collect::<String>() + &repos(&client).await));
        Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
