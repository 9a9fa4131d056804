//! The steps that handovers have in common.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::api::names::{LOCAL, SYSTEM_NAMESPACE};
use crate::api::text::shell_word;

pub const APPLY: &str = "Apply the YAML that this command printed.";

/// Returns a step with a line for each command, unless there is none.
pub fn with_commands(heading: &str, commands: impl IntoIterator<Item = String>) -> Option<String> {
    let mut step = heading.to_owned();
    for command in commands {
        let _ = write!(step, "\n     {command}");
    }
    (step != heading).then_some(step)
}

/// `holder` is the part of the other tool that deployed with all rights from these namespaces.
pub fn give_rights(holder: &str, admin_namespaces: &BTreeSet<String>) -> Option<String> {
    let mut namespaces = vec![SYSTEM_NAMESPACE];
    namespaces.extend(admin_namespaces.iter().map(String::as_str).filter(|namespace| *namespace != SYSTEM_NAMESPACE));
    let value = shell_word(&format!("adminNamespaces={{{}}}", namespaces.join(",")));
    let caution = "Keep any namespaces that are listed already. Whoever may write GitRepos in one becomes cluster-admin, \
                   so give a tenant's GitRepo a spec.serviceAccount instead.";
    (namespaces.len() > 1)
        .then(|| format!("Give Towline the rights that {holder} had: helm upgrade ... --set {value}\n   {caution}"))
}

/// `objects` are those that the import prints.
pub fn compare(objects: &[Value]) -> String {
    let mut lines = vec![
        "In a clone of each repository, see that no pod template would change: \
         towline diff NAME --live -n NAMESPACE -f FILE, where FILE holds the YAML that this command printed.",
    ];
    if objects.iter().any(|object| object["spec"]["decryption"].is_object()) {
        lines.push("For a GitRepo that decrypts, name your age key's file in SOPS_AGE_KEY_FILE, or all its objects show as new.");
    }
    if objects.iter().any(|object| object["kind"] == "Cluster" && object["metadata"]["name"] != LOCAL) {
        lines.push(
            "For another cluster, add any ConfigMaps and Secrets with variables or values to a copy of FILE, and make a dry run: \
             towline render . -f FILE -n NAMESPACE --name NAME --cluster-name CLUSTER \
             | kubectl diff --context CONTEXT --server-side --force-conflicts -f -",
        );
    }
    lines.join("\n   ")
}

/// Each of `repos` is the arguments that name a GitRepo to kubectl.
pub fn wait_for<'a>(repos: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let command = |repo| format!("kubectl wait --for=condition=Ready --timeout=10m gitrepos.towline.dev {repo}");
    with_commands("Wait until these have taken over:", repos.into_iter().map(command))
}

pub fn patch_command(arguments: &str, patch: &Value) -> String {
    format!("kubectl patch {arguments} --type merge -p {}", shell_word(&patch.to_string()))
}

/// Copies the Secrets that `selection` names, and shows none of them. `metadata` is laid over that of each copy.
pub fn copy_command(selection: &str, from: &str, to: &str, mut metadata: Value) -> String {
    metadata["namespace"] = to.into();
    for field in ["uid", "resourceVersion", "creationTimestamp", "ownerReferences"] {
        metadata[field] = Value::Null;
    }
    let change = patch_command("--local -f - -o json", &json!({"metadata": metadata}));
    format!("kubectl get secrets -n {} {selection} -o json | {change} | kubectl create -f -", shell_word(from))
}
