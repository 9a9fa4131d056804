//! The hooks that a GitRepo's bundles have started.

use kube::{Client, ResourceExt};

use super::lookup;
use crate::api::names::NAMESPACE_LABEL;
use crate::api::{BundleDeployment, GitRepo, HookRun, Route};

/// One hook of one bundle on one cluster.
pub struct Hook {
    pub bundle: String,
    pub cluster: String,
    pub route: Route,
    pub run: HookRun,
}

/// Lists the hooks of each bundle in the order in which they started.
/// A user who may not list all namespaces sees none of a cluster that has its own agent.
pub async fn repo_hooks(client: &Client, repo: &GitRepo) -> kube::Result<Vec<Hook>> {
    let namespace = repo.namespace().unwrap_or_default();
    let selector = format!("{},{NAMESPACE_LABEL}={namespace}", lookup::owner_selector(repo));
    let deployments: Vec<BundleDeployment> = lookup::list_widely(client, &selector).await?;
    let mut hooks = Vec::new();
    for BundleDeployment { spec, status, .. } in deployments {
        for run in status.unwrap_or_default().inventory.hooks {
            hooks.push(Hook { bundle: spec.bundle.clone(), cluster: spec.cluster.clone(), route: spec.route, run });
        }
    }
    Ok(hooks)
}

impl Hook {
    pub fn describe(&self) -> String {
        format!("{} of bundle {} on cluster {}", self.run, self.bundle, self.cluster)
    }
}
