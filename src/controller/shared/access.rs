//! The account that Jobs run as, in each namespace that has a GitRepo.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use kube::api::{DeleteParams, ObjectMeta};

use crate::api::names::{JOB_ACCOUNT, MANAGED_LABEL, labelled};
use crate::controller::Context;
use crate::runtime::Key;

pub fn account(metadata: ObjectMeta) -> ServiceAccount {
    ServiceAccount { metadata, automount_service_account_token: Some(false), ..ServiceAccount::default() }
}

/// Gives an account one of the chart's ClusterRoles, within a namespace.
pub fn binding(metadata: ObjectMeta, role: &str, account: &Key) -> RoleBinding {
    let (name, namespace) = (account.name.to_string(), Some(account.namespace.to_string()));
    let role_ref = serde_json::json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    RoleBinding {
        metadata,
        role_ref: serde_json::from_value::<RoleRef>(role_ref).unwrap_or_default(),
        subjects: Some(vec![Subject { kind: "ServiceAccount".into(), name, namespace, api_group: None }]),
    }
}

pub async fn grant(context: &Context, namespace: &str) -> kube::Result<()> {
    let metadata = labelled(namespace, JOB_ACCOUNT, &[(MANAGED_LABEL, "true")]);
    context.accounts.ensure(&account(metadata.clone())).await?;
    context.bindings.ensure(&binding(metadata, JOB_ACCOUNT, &Key::new(namespace, JOB_ACCOUNT))).await
}

/// Call it when the namespace's last GitRepo goes.
pub async fn revoke(context: &Context, namespace: &str) -> kube::Result<()> {
    let key = Key::new(namespace, JOB_ACCOUNT);
    if let Some(binding) = context.bindings.get(&key) {
        context.bindings.delete(&binding, DeleteParams::default()).await?;
    }
    if let Some(account) = context.accounts.get(&key) {
        context.accounts.delete(&account, DeleteParams::default()).await?;
    }
    Ok(())
}
