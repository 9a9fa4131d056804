//! Which cluster to talk to, by kubectl's rules.

use std::path::PathBuf;

use anyhow::anyhow;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::runtime::{describe, http_status};

#[derive(Clone, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(long, short, global = true)]
    pub namespace: Option<String>,
}

impl Connection {
    pub async fn client(&self) -> anyhow::Result<Client> {
        Ok(Client::try_from(self.config().await?)?)
    }

    pub async fn config(&self) -> anyhow::Result<Config> {
        let mut config = self.load_kubeconfig().await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    async fn load_kubeconfig(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        if let Some(path) = &self.kubeconfig {
            let kubeconfig = Kubeconfig::read_from(path)?;
            return Ok(Config::from_custom_kubeconfig(kubeconfig, &options).await?);
        }
        if self.context.is_some() {
            return Ok(Config::from_kubeconfig(&options).await?);
        }
        Config::infer().await.map_err(|_| anyhow!("no cluster is configured; pass --kubeconfig or set KUBECONFIG"))
    }
}

/// Puts an error into words. For the usual troubles with a cluster, it also says what to do.
pub fn explain(error: &anyhow::Error) -> String {
    let Some(api_error) = error.downcast_ref::<kube::Error>() else { return format!("{error:#}") };
    let message = describe(api_error);
    // The API server quotes the name of a missing object. With no name, it is the kind that is missing.
    let names_an_object = message.contains('"');
    match http_status(api_error) {
        0 => format!("cannot reach the cluster: {message}; check --kubeconfig and --context"),
        401 => "the cluster did not accept the credentials; log in again".into(),
        404 if !names_an_object => {
            "Towline's resources are not on this cluster; install the chart, or run `towline check`".into()
        }
        _ => message,
    }
}
