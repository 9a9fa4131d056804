//! `towline logs --hook`: the output of a hook.

use std::pin::pin;

use anyhow::bail;
use futures::{AsyncBufReadExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};

use super::output::{note, plain, print};
use crate::api::{GitRepo, Route};
use crate::runtime::{describe, http_status};
use crate::view::{Hook, most_telling_hook, repo_hooks};

pub struct HookLogs<'a> {
    /// The name of the hook's object.
    pub name: Option<&'a str>,
    pub follow: bool,
}

impl HookLogs<'_> {
    pub async fn run(&self, client: &Client, repo: &GitRepo) -> anyhow::Result<()> {
        let hooks = repo_hooks(client, repo).await?;
        let Some(hook) = most_telling_hook(&hooks, self.name) else {
            if hooks.is_empty() {
                bail!("no hook has started for the current revision; see `towline status {}`", repo.name_any());
            }
            let names: Vec<_> = hooks.iter().map(|hook| hook.run.name.as_str()).collect();
            bail!("there is no such hook with a log; these have started: {}", names.join(", "));
        };
        note(&format!("{:?}: {}", hook.run.state, plain(&hook.describe())));
        match hook.pod(client).await? {
            Some(pod) => self.print_pod(client, &pod).await,
            None => print_stored(hook),
        }
    }

    async fn print_pod(&self, client: &Client, pod: &Pod) -> anyhow::Result<()> {
        let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        let spec = pod.spec.clone().unwrap_or_default();
        for container in spec.init_containers.iter().flatten().chain(&spec.containers) {
            let name = &container.name;
            // A sidecar ends after the containers that follow it here.
            let follow = self.follow && container.restart_policy.as_deref() != Some("Always");
            let params = LogParams { container: Some(name.clone()), follow, ..LogParams::default() };
            let log = match pods.log_stream(&pod.name_any(), &params).await {
                Ok(log) => log,
                // The container has not started.
                Err(error) if http_status(&error) == 400 => {
                    note(&plain(&describe(&error)));
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            let mut lines = pin!(log.lines());
            while let Some(line) = lines.try_next().await? {
                print(&format!("{name}  {}\n", plain(&line)))?;
            }
        }
        Ok(())
    }
}

fn print_stored(hook: &Hook) -> anyhow::Result<()> {
    if !hook.run.message.is_empty() {
        print(&format!("{}\n", plain(&hook.run.message)))?;
    }
    if hook.route != Route::Local && hook.has_pods() {
        note(&plain(&format!("For its whole log, run this on cluster {}: {}", hook.cluster, hook.kubectl_command())));
    } else {
        note("It has no pod, so there is no more of its log.");
    }
    Ok(())
}
