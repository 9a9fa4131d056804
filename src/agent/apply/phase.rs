//! The order in which objects are applied. Pruning goes the other way.

use crate::api::ObjectId;

/// The objects of one phase are applied side by side, after all that they may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApplyPhase {
    /// Namespaces and CRDs hold other objects.
    Holders,
    /// Accounts, roles, classes, quotas and settings need nothing but a namespace.
    Foundations,
    /// Bindings, claims, Secrets and Services may refer to those.
    Connections,
    Workloads,
    /// A workload may be the controller that serves these, and clears their finalizers.
    Dependants,
    /// Webhooks and APIServices would turn away, or have to be asked about, everything that came after them.
    Interceptors,
}

impl ApplyPhase {
    pub const ALL: [Self; 6] =
        [Self::Holders, Self::Foundations, Self::Connections, Self::Workloads, Self::Dependants, Self::Interceptors];

    pub fn of(id: &ObjectId) -> Self {
        if id.is_namespace() || id.is_crd() {
            return Self::Holders;
        }
        match (id.group.as_str(), id.kind.as_str()) {
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding")
            | ("", "Secret" | "Service" | "PersistentVolumeClaim") => Self::Connections,
            ("", "ServiceAccount" | "ConfigMap" | "LimitRange" | "ResourceQuota" | "PersistentVolume")
            | ("networking.k8s.io", "NetworkPolicy" | "IngressClass")
            | ("rbac.authorization.k8s.io" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => {
                Self::Foundations
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptors,
            ("" | "apps" | "batch", _) => Self::Workloads,
            _ => Self::Dependants,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phase_of(name: &str) -> ApplyPhase {
        let (kind, group) = name.split_once('.').unwrap_or((name, ""));
        ApplyPhase::of(&ObjectId::new(group, kind, "", "name"))
    }

    #[test]
    fn an_object_comes_after_what_it_needs() {
        for (first, second) in [
            ("Namespace", "ServiceAccount"),
            ("CustomResourceDefinition.apiextensions.k8s.io", "Widget.example.test"),
            ("Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io"),
            ("ServiceAccount", "Secret"),
            ("StorageClass.storage.k8s.io", "PersistentVolumeClaim"),
            ("ResourceQuota", "PersistentVolumeClaim"),
            ("Secret", "Deployment.apps"),
            ("NetworkPolicy.networking.k8s.io", "Deployment.apps"),
            ("Deployment.apps", "Widget.example.test"),
            ("Service", "Service.serving.knative.dev"),
            ("Deployment.apps", "ValidatingWebhookConfiguration.admissionregistration.k8s.io"),
            ("Deployment.apps", "APIService.apiregistration.k8s.io"),
        ] {
            assert!(phase_of(first) < phase_of(second), "{first} comes before {second}");
        }
    }
}
