//! The right of a standby to watch its own Job.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource};

use crate::api::names::{JOB_ACCOUNT, MANAGED_LABEL, labelled};
use crate::controller::shared::access::binding;
use crate::controller::shared::caches::Caches;
use crate::runtime::Key;

/// The Role and its binding bear the Job's name, and go with it.
pub async fn let_watch_itself(job: &Job, caches: &Caches) -> kube::Result<()> {
    let key = Key::of(job);
    let metadata = ObjectMeta {
        owner_references: job.owner_ref(&()).map(|owner| vec![owner]),
        ..labelled(&key.namespace, &key.name, &[(MANAGED_LABEL, "true")])
    };
    let rule = PolicyRule {
        api_groups: Some(vec!["batch".into()]),
        resources: Some(vec!["jobs".into()]),
        resource_names: Some(vec![key.name.to_string()]),
        verbs: vec!["watch".into()],
        non_resource_urls: None,
    };
    let role = Role { metadata: metadata.clone(), rules: Some(vec![rule]) };
    Api::namespaced(caches.client().clone(), &key.namespace).create(&PostParams::default(), &role).await?;

    let mut binding = binding(metadata, &key.name, &key.sibling(JOB_ACCOUNT));
    binding.role_ref.kind = "Role".into();
    caches.bindings.create(&binding).await?;
    Ok(())
}
