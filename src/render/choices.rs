//! The values that common fields of built-in kinds may have. The schemas in k8s-openapi leave them out.
//!
//! Fields to which Kubernetes is still adding values are not listed, since a new value must not be an error.

pub struct Choice {
    /// The name of the type in Kubernetes's OpenAPI, after `io.k8s.api.`.
    pub holder: &'static str,
    pub field: &'static str,
    pub values: &'static [&'static str],
}

impl Choice {
    pub fn definition(&self) -> String {
        format!("io.k8s.api.{}", self.holder)
    }
}

const fn choice(holder: &'static str, field: &'static str, values: &'static [&'static str]) -> Choice {
    Choice { holder, field, values }
}

const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];
const ACCESS_MODES: &[&str] = &["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];
const HOST_PATH_TYPES: &[&str] =
    &["BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];

pub const CHOICES: &[Choice] = &[
    choice("apps.v1.DaemonSetUpdateStrategy", "type", &["OnDelete", "RollingUpdate"]),
    choice("apps.v1.DeploymentStrategy", "type", &["Recreate", "RollingUpdate"]),
    choice("apps.v1.StatefulSetSpec", "podManagementPolicy", &["OrderedReady", "Parallel"]),
    choice("batch.v1.CronJobSpec", "concurrencyPolicy", &["Allow", "Forbid", "Replace"]),
    choice("batch.v1.JobSpec", "completionMode", &["Indexed", "NonIndexed"]),
    choice("core.v1.Container", "imagePullPolicy", &["Always", "IfNotPresent", "Never"]),
    choice("core.v1.Container", "terminationMessagePolicy", &["FallbackToLogsOnError", "File"]),
    choice("core.v1.ContainerPort", "protocol", PROTOCOLS),
    choice("core.v1.HTTPGetAction", "scheme", &["HTTP", "HTTPS"]),
    choice("core.v1.HostPathVolumeSource", "type", HOST_PATH_TYPES),
    choice("core.v1.PersistentVolumeClaimSpec", "accessModes", ACCESS_MODES),
    choice("core.v1.PersistentVolumeClaimSpec", "volumeMode", &["Block", "Filesystem"]),
    choice("core.v1.PersistentVolumeSpec", "accessModes", ACCESS_MODES),
    choice("core.v1.PersistentVolumeSpec", "persistentVolumeReclaimPolicy", &["Delete", "Recycle", "Retain"]),
    choice("core.v1.PodSpec", "dnsPolicy", &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]),
    choice("core.v1.PodSpec", "restartPolicy", &["Always", "Never", "OnFailure"]),
    choice("core.v1.SeccompProfile", "type", &["Localhost", "RuntimeDefault", "Unconfined"]),
    choice("core.v1.ServicePort", "protocol", PROTOCOLS),
    choice("core.v1.ServiceSpec", "externalTrafficPolicy", &["Cluster", "Local"]),
    choice("core.v1.ServiceSpec", "sessionAffinity", &["ClientIP", "None"]),
    choice("core.v1.ServiceSpec", "type", &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]),
    choice("core.v1.Toleration", "effect", &["NoExecute", "NoSchedule", "PreferNoSchedule"]),
    choice("core.v1.TopologySpreadConstraint", "whenUnsatisfiable", &["DoNotSchedule", "ScheduleAnyway"]),
    choice("networking.v1.HTTPIngressPath", "pathType", &["Exact", "ImplementationSpecific", "Prefix"]),
    choice("networking.v1.NetworkPolicyPort", "protocol", PROTOCOLS),
    choice("networking.v1.NetworkPolicySpec", "policyTypes", &["Egress", "Ingress"]),
];
