//! The accounts that the hub makes. Jobs run as one of them in each namespace that has a GitRepo.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};
use kube::api::{DeleteParams, ObjectMeta};
use serde_json::json;

use super::caches::Caches;
use crate::api::names::{JOB_ACCOUNT, MANAGED_LABEL, labelled};
use crate::runtime::Key;

pub fn account(metadata: ObjectMeta) -> ServiceAccount {
    ServiceAccount { metadata, automount_service_account_token: Some(false), ..ServiceAccount::default() }
}

/// Gives an account one of the chart's ClusterRoles, within a namespace.
pub fn binding(metadata: ObjectMeta, role: &str, account: &Key) -> RoleBinding {
    let role_ref = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: account.name.to_string(),
        namespace: Some(account.namespace.to_string()),
        api_group: None,
    };
    RoleBinding {
        metadata,
        role_ref: serde_json::from_value(role_ref).unwrap_or_default(),
        subjects: Some(vec![subject]),
    }
}

pub async fn ensure_job_account(caches: &Caches, namespace: &str) -> kube::Result<()> {
    let metadata = labelled(namespace, JOB_ACCOUNT, &[(MANAGED_LABEL, "true")]);
    caches.accounts.ensure(&account(metadata.clone())).await?;
    caches.bindings.ensure(&binding(metadata, JOB_ACCOUNT, &Key::new(namespace, JOB_ACCOUNT))).await
}

/// Call this when the namespace's last GitRepo goes.
pub async fn remove_job_account(caches: &Caches, namespace: &str) -> kube::Result<()> {
    let key = Key::new(namespace, JOB_ACCOUNT);
    if let Some(binding) = caches.bindings.get(&key) {
        caches.bindings.delete(&binding, DeleteParams::default()).await?;
    }
    if let Some(account) = caches.accounts.get(&key) {
        caches.accounts.delete(&account, DeleteParams::default()).await?;
    }
    Ok(())
}
