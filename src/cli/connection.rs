//! Which cluster to talk to, by kubectl's rules.

use std::path::PathBuf;

use anyhow::Context;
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
    pub async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => {
                Config::infer().await.ok().context("no cluster is configured; pass --kubeconfig or set KUBECONFIG")?
            }
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config)
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        Ok(Client::try_from(self.config().await?)?)
    }
}

/// An error, and what to do about it.
pub fn advice(error: &anyhow::Error) -> String {
    let Some(api) = error.downcast_ref::<kube::Error>() else { return format!("{error:#}") };
    let message = describe(api);
    match http_status(api) {
        0 => format!("cannot reach the cluster: {message}; check --kubeconfig and --context"),
        401 => "the cluster did not accept the credentials; log in again".into(),
        404 if !message.contains('"') => {
            "Towline's resources are not on this cluster; install the chart, or run `towline check`".into()
        }
        _ => message,
    }
}
