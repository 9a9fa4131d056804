//! `towline cluster add`: registers a cluster that will run its own agent.

use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::connection::Connection;
use super::output::{note, print};
use super::render::pair;
use crate::api::condition::{self, REACHABLE};
use crate::api::names::{RENEWAL_ACCOUNT, SYSTEM_NAMESPACE};
use crate::api::text::shell_word;
use crate::api::{Cluster, ClusterSpec, Labels, Reason, Route, to_json};
use crate::manifest::{text_at, to_yaml};

const JOIN_SECONDS: u64 = 3600;
const REFRESH: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(clap::Subcommand)]
pub enum ClusterCommand {
    /// Create a Cluster, and print the command that joins it. Run it again for a new token
    Add(Add),
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// A label for the Cluster
    #[arg(long = "label", short, value_name = "KEY=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,
    /// The hub's API server, as the new cluster reaches it [default: as this command does]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Where Helm finds the agent's chart
    #[arg(long, default_value = "charts/towline-agent")]
    chart: String,
}

impl Add {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let config = connection.config().await?;
        let client = Client::try_from(config.clone())?;
        let namespace = self.register(&client).await?;
        let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": JOIN_SECONDS}});
        let request =
            http::Request::post(format!("/api/v1/namespaces/{namespace}/serviceaccounts/{RENEWAL_ACCOUNT}/token"));
        let token: Value = client
            .request(request.header("content-type", "application/json").body(body.to_string().into_bytes())?)
            .await?;
        let server = self.server.unwrap_or_else(|| config.cluster_url.to_string().trim_end_matches('/').to_owned());
        let ca = BASE64_STANDARD.encode(crate::runtime::kubeconfig::authority(&config).unwrap_or_default());
        let mut values = json!({"hub": {"server": server, "ca": ca, "namespace": namespace, "cluster": self.name, "token": token["status"]["token"]}});
        // The agent should be the hub's version. Not everyone may look, and the chart has a default.
        let agent = Api::<Deployment>::namespaced(client, SYSTEM_NAMESPACE)
            .get("towline-agent")
            .await
            .map(|agent| to_json(&agent));
        if let Some((repository, tag)) =
            text_at(&agent.unwrap_or_default(), "/spec/template/spec/containers/0/image").rsplit_once(':')
        {
            values["image"] = json!({"repository": repository, "tag": tag});
        }
        note(&format!("Run this against the cluster {} within an hour. It holds a credential.", self.name));
        let chart = shell_word(&self.chart);
        let values = to_yaml(&values);
        Ok(print(&format!(
            "helm upgrade --install towline-agent {chart} --namespace {SYSTEM_NAMESPACE} --create-namespace --values - <<'EOF'\n{values}EOF\n"
        ))?)
    }

    /// Returns the hub namespace, once the controller has made it.
    async fn register(&self, client: &Client) -> anyhow::Result<String> {
        let clusters = Api::<Cluster>::default_namespaced(client.clone());
        let existing = clusters.get_opt(&self.name).await?;
        let cluster = existing.clone().unwrap_or_else(|| Cluster::new(&self.name, ClusterSpec::default()));
        if cluster.route() != Route::Agent {
            bail!("the Cluster {} needs no agent: it is local, or has a kubeConfigSecret", self.name);
        }
        let labels: Labels = self.labels.iter().cloned().collect();
        if existing.is_none() {
            let metadata = kube::api::ObjectMeta { labels: Some(labels), ..cluster.metadata.clone() };
            clusters.create(&PostParams::default(), &Cluster { metadata, ..cluster }).await?;
        } else if !labels.is_empty() {
            clusters
                .patch(&self.name, &PatchParams::default(), &Patch::Merge(json!({"metadata": {"labels": labels}})))
                .await?;
        }
        let prepared = async {
            loop {
                let cluster = clusters.get(&self.name).await?;
                let is_whole = condition::find(cluster.conditions(), REACHABLE)
                    .is_some_and(|reachable| reachable.reason != Reason::APIError.as_str());
                if let Some(status) = cluster.status.filter(|status| is_whole && !status.namespace.is_empty()) {
                    return Ok(status.namespace);
                }
                tokio::time::sleep(REFRESH).await;
            }
        };
        tokio::time::timeout(PATIENCE, prepared)
            .await
            .context("the controller did not prepare the Cluster; run `towline check`")?
    }
}
