//! The hooks that a GitRepo's bundles have started.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::lookup;
use crate::api::names::NAMESPACE_LABEL;
use crate::api::text::shell_word;
use crate::api::{BundleDeployment, GitRepo, HookEvent, HookRun, HookState, Route};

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

/// Returns the hook that failed, or else one that runs, or else the last. Without a name, it must have a log or have failed.
pub fn most_telling_hook<'a>(hooks: &'a [Hook], name: Option<&str>) -> Option<&'a Hook> {
    let is_meant = |hook: &&Hook| match name {
        Some(name) => hook.run.name == name,
        None => hook.has_pods() || hook.run.state == HookState::Failed,
    };
    hooks.iter().filter(is_meant).max_by_key(|hook| hook.interest())
}

impl Hook {
    fn interest(&self) -> impl Ord + use<> {
        let has_failed = self.run.state == HookState::Failed;
        // An on-failure hook only follows the failure that the user is looking for.
        let is_the_cause = has_failed && self.run.event != HookEvent::OnFailure;
        (is_the_cause, has_failed, self.run.state == HookState::Pending, self.route == Route::Local)
    }

    pub fn has_pods(&self) -> bool {
        let id = self.run.id();
        id.is_job() || id.is("", "Pod")
    }

    /// Returns its newest pod, if it ran on the client's cluster and one is left.
    pub async fn pod(&self, client: &Client) -> kube::Result<Option<Pod>> {
        if self.route != Route::Local || !self.has_pods() {
            return Ok(None);
        }
        let HookRun { namespace, name, kind, uid, .. } = &self.run;
        let pods = Api::<Pod>::namespaced(client.clone(), namespace);
        if kind == "Pod" {
            return pods.get_opt(name).await;
        }
        // The pods of an earlier attempt may still be there under the same name.
        let selector = if uid.is_empty() {
            format!("batch.kubernetes.io/job-name={name}")
        } else {
            format!("batch.kubernetes.io/controller-uid={uid}")
        };
        let found = pods.list(&ListParams::default().labels(&selector)).await?;
        Ok(found.items.into_iter().max_by_key(ResourceExt::creation_timestamp))
    }

    /// Returns the command that prints its log on its own cluster.
    pub fn kubectl_command(&self) -> String {
        let object = format!("{}/{}", self.run.kind.to_lowercase(), self.run.name);
        format!("kubectl logs -n {} {} --all-containers", shell_word(&self.run.namespace), shell_word(&object))
    }

    pub fn describe(&self) -> String {
        format!("{} of bundle {} on cluster {}", self.run, self.bundle, self.cluster)
    }
}
