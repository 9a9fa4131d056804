//! The commands that run in pods. They log JSON.

use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

use super::connection::Connection;
use crate::{agent, controller, job};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Container {
    Clone,
    Apply,
}

fn start_logging() {
    // kube's client logs whole replies that it cannot decode, and those may be Secrets.
    let filter = format!(
        "{},kube_client=off,kube_runtime=error,russh=off",
        std::env::var("TOWLINE_LOG").unwrap_or_else(|_| "info".into())
    );
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_env_filter(EnvFilter::new(filter))
        .init();
}

async fn logged(work: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    start_logging();
    work.await.inspect_err(|error| tracing::error!("{error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

pub async fn controller(connection: &Connection, settings: controller::Settings) -> ExitCode {
    logged(async {
        let mut config = connection.config().await?;
        // The proxy in the environment is meant for git.
        config.proxy_url.take_if(|_| std::env::var_os("KUBERNETES_SERVICE_HOST").is_some());
        controller::run(config, settings).await
    })
    .await
}

pub async fn agent(connection: &Connection, settings: agent::Settings) -> ExitCode {
    logged(async { agent::run(connection.config().await?, settings).await }).await
}

pub async fn job(container: Container) -> ExitCode {
    start_logging();
    let succeeded = match container {
        Container::Clone => job::run(job::clone).await,
        Container::Apply => job::run(job::apply).await,
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
