//! What a pod's spec refers to.

use serde_json::Value;

use super::value::list_at;

/// For each field of a pod's spec that refers to an object, that object's kind.
pub const POD_REFERENCES: [(&str, &str); 11] = [
    ("configMap", "ConfigMap"),
    ("configMapRef", "ConfigMap"),
    ("configMapKeyRef", "ConfigMap"),
    ("secret", "Secret"),
    ("secretRef", "Secret"),
    ("secretKeyRef", "Secret"),
    ("secretName", "Secret"),
    ("nodePublishSecretRef", "Secret"),
    ("imagePullSecrets", "Secret"),
    ("claimName", "PersistentVolumeClaim"),
    ("serviceAccountName", "ServiceAccount"),
];

/// The kind and name of everything that a pod's spec refers to.
pub fn references(value: &Value) -> Vec<(&'static str, &str)> {
    let mut found: Vec<_> = list_at(value, "").iter().flat_map(references).collect();
    for (field, inner) in value.as_object().into_iter().flatten() {
        if let Some((_, kind)) = POD_REFERENCES.iter().find(|(known, _)| known == field) {
            let targets = list_at(inner, "").iter().chain([inner]);
            found.extend(
                targets.filter_map(|target| target.as_str().or(target["name"].as_str())).map(|name| (*kind, name)),
            );
        }
        found.extend(references(inner));
    }
    found
}
