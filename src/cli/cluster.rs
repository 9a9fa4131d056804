//! `towline cluster add`: registers a cluster that will run its own agent.

use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::wait::{self, await_condition};
use kube::runtime::watcher;
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::Connection;
use super::input::parse_key_value;
use super::output::{note, print};
use crate::api::condition::{self, REACHABLE};
use crate::api::names::{RENEWAL_ACCOUNT, SYSTEM_NAMESPACE};
use crate::api::text::shell_word;
use crate::api::{Cluster, ClusterSpec, Labels, Reason, Route};
use crate::manifest::to_yaml;
use crate::runtime::kubeconfig::authority;
use crate::view::agent_image;

const JOIN_TOKEN_SECONDS: i64 = 3600;
const CONTROLLER_DEADLINE: Duration = Duration::from_mins(1);

#[derive(clap::Subcommand)]
pub enum ClusterCommand {
    /// Create a Cluster, and print the command that joins it. Run it again for a new token
    Add(Add),
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// A label for the Cluster
    #[arg(long = "label", short, value_name = "KEY=VALUE", value_parser = parse_key_value)]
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
        let clusters = Api::<Cluster>::default_namespaced(client.clone());
        self.register(&clusters).await?;
        let hub_namespace = wait_for_hub_namespace(clusters, &self.name).await?;
        let values = self.chart_values(&client, &config, &hub_namespace).await?;
        note(&format!("Run this against the cluster {} within an hour. It holds a credential.", self.name));
        print(&self.helm_command(&values))?;
        Ok(())
    }

    /// Creates the Cluster, or adds the labels to the one that exists.
    async fn register(&self, clusters: &Api<Cluster>) -> anyhow::Result<()> {
        let labels: Labels = self.labels.iter().cloned().collect();
        let Some(existing) = clusters.get_opt(&self.name).await? else {
            let mut cluster = Cluster::new(&self.name, ClusterSpec::default());
            self.require_agent_route(&cluster)?;
            cluster.metadata.labels = Some(labels);
            clusters.create(&PostParams::default(), &cluster).await?;
            return Ok(());
        };
        self.require_agent_route(&existing)?;
        if !labels.is_empty() {
            let patch = Patch::Merge(json!({"metadata": {"labels": labels}}));
            clusters.patch(&self.name, &PatchParams::default(), &patch).await?;
        }
        Ok(())
    }

    fn require_agent_route(&self, cluster: &Cluster) -> anyhow::Result<()> {
        if cluster.route() != Route::Agent {
            bail!("the Cluster {} needs no agent: it is local, or has a kubeConfigSecret", self.name);
        }
        Ok(())
    }

    async fn chart_values(&self, client: &Client, config: &Config, hub_namespace: &str) -> kube::Result<Value> {
        let token = join_token(client, hub_namespace).await?;
        let own_server = config.cluster_url.to_string();
        let server = self.server.as_deref().unwrap_or(own_server.trim_end_matches('/'));
        let ca = BASE64_STANDARD.encode(authority(config).unwrap_or_default());
        let mut values = json!({
            "hub": {"server": server, "ca": ca, "namespace": hub_namespace, "cluster": self.name, "token": token},
        });
        // The agent should be the hub's version. Not everyone may look, and the chart has a default.
        if let Some(image) = agent_image(client).await
            && let Some((repository, tag)) = image.rsplit_once(':')
        {
            values["image"] = json!({"repository": repository, "tag": tag});
        }
        Ok(values)
    }

    fn helm_command(&self, values: &Value) -> String {
        let chart = shell_word(&self.chart);
        let flags = format!("--namespace {SYSTEM_NAMESPACE} --create-namespace --values -");
        format!("helm upgrade --install towline-agent {chart} {flags} <<'EOF'\n{}EOF\n", to_yaml(values))
    }
}

async fn wait_for_hub_namespace(clusters: Api<Cluster>, name: &str) -> anyhow::Result<String> {
    let is_prepared_or_gone = |cluster: Option<&Cluster>| cluster.is_none_or(is_prepared);
    let cluster = timeout(CONTROLLER_DEADLINE, await_condition(clusters, name, is_prepared_or_gone))
        .await
        .context("the controller did not prepare the Cluster; run `towline check`")?
        .map_err(api_error)?
        .with_context(|| format!("clusters.towline.dev \"{name}\" not found"))?;
    Ok(cluster.status.unwrap_or_default().namespace)
}

/// Says whether the controller has made the hub namespace and all that belongs in it.
fn is_prepared(cluster: &Cluster) -> bool {
    let Some(reachable) = condition::find(cluster.conditions(), REACHABLE) else { return false };
    let has_namespace = cluster.status.as_ref().is_some_and(|status| !status.namespace.is_empty());
    has_namespace && reachable.reason != Reason::APIError.as_str()
}

/// Takes the API's own error out of a failed wait, so that the user gets the usual advice for it.
fn api_error(error: wait::Error) -> anyhow::Error {
    let wait::Error::ProbeFailed(error) = error;
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        watcher::Error::NoResourceVersion => error.into(),
    }
}

async fn join_token(client: &Client, hub_namespace: &str) -> kube::Result<Option<String>> {
    let spec = TokenRequestSpec { expiration_seconds: Some(JOIN_TOKEN_SECONDS), ..TokenRequestSpec::default() };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), hub_namespace);
    let reply = accounts.create_token_request(RENEWAL_ACCOUNT, &PostParams::default(), &request).await?;
    Ok(reply.status.map(|status| status.token))
}
