//! Fleet's resources as Towline's, with every default that differs written out.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::names::{LOCAL, SYSTEM_NAMESPACE};
use crate::api::text::shell_word;
use crate::api::{ClusterGroupSpec, ClusterSpec, GitRepoSpec, to_json};
use crate::manifest::{leaves, list_at, remove_at, text_at};

pub const FLEET: &str = "fleet.cattle.io";
const LOCAL_NAMESPACE: &str = "fleet-local";
const AGENT_NAMESPACE: &str = "cattle-fleet-system";

#[derive(Default)]
pub struct Import {
    pub objects: Vec<Value>,
    pub converted: usize,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    admin_namespaces: BTreeSet<String>,
    advice: BTreeSet<String>,
    /// Each as the arguments that name it to kubectl.
    repos: Vec<String>,
}

/// The fields of `given` that say something and did not come through.
fn lost(given: &Value, kept: &Value, path: &str) -> Vec<String> {
    match given {
        Value::Object(map) if kept.is_object() => {
            map.iter().flat_map(|(key, value)| lost(value, &kept[key], &format!("{path}.{key}"))).collect()
        }
        _ if kept.is_null()
            && leaves(given).iter().any(|leaf| ![json!(null), json!(false), json!(0), json!("")].contains(leaf)) =>
        {
            vec![path.to_owned()]
        }
        _ => Vec::new(),
    }
}

fn typed<T: Serialize + DeserializeOwned>(spec: &Value) -> serde_json::Result<Value> {
    // Laying it over nothing drops the nulls, which Fleet takes for unset.
    let mut tidy = json!({});
    json_patch::merge(&mut tidy, spec);
    serde_json::from_value::<T>(tidy).map(|spec| to_json(&spec))
}

impl Import {
    pub fn of(objects: &[Value], namespace: Option<&str>) -> Self {
        let mut import = Self::default();
        for object in objects {
            if text_at(object, "/apiVersion").split('/').next() == Some(FLEET) {
                import.convert(object, objects, namespace);
            } else {
                import.objects.push(object.clone());
            }
        }
        import
    }

    fn convert(&mut self, object: &Value, all: &[Value], namespace: Option<&str>) {
        let (kind, name) = (text_at(object, "/kind"), text_at(object, "/metadata/name"));
        let namespace = object["metadata"]["namespace"].as_str().or(namespace);
        let (subject, home) = (
            format!("{kind} {}{name}", namespace.map(|n| format!("{n}/")).unwrap_or_default()),
            namespace.unwrap_or(LOCAL_NAMESPACE),
        );
        let mut spec = if object["spec"].is_object() { object["spec"].clone() } else { json!({}) };
        let result = match kind {
            "GitRepo" => {
                self.git_repo(&mut spec, &subject, (home, name), all);
                typed::<GitRepoSpec>(&spec)
            }
            "Cluster" => {
                self.cluster(&mut spec, &subject, (home, name));
                typed::<ClusterSpec>(&spec)
            }
            "ClusterGroup" => typed::<ClusterGroupSpec>(&spec),
            "Bundle"
                if object["metadata"]["labels"]["fleet.cattle.io/repo-name"].is_string()
                    || name.starts_with("fleet-agent") =>
            {
                return;
            }
            _ => {
                return self.warnings.push(format!(
                    "{subject} does not carry over; docs/moving-from-fleet.md lists what to use instead"
                ));
            }
        };
        let converted = match result {
            Ok(converted) => converted,
            Err(error) => return self.errors.push(format!("{subject}: {error}")),
        };
        self.warnings.extend(
            lost(&spec, &converted, "spec").iter().map(|field| format!("{subject}: {field} does not carry over")),
        );
        let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| {
            !["kubectl.kubernetes.io/", "cattle.io/", "meta.helm.sh/"].iter().any(|theirs| key.contains(theirs))
        });
        let mut result = json!({"apiVersion": "towline.dev/v1alpha1", "kind": kind, "spec": converted});
        let annotations = Some(annotations).filter(|annotations| !annotations.is_empty());
        json_patch::merge(
            &mut result,
            &json!({"metadata": {"name": name, "namespace": namespace, "labels": object["metadata"]["labels"], "annotations": annotations}}),
        );
        self.objects.push(result);
        self.converted += 1;
    }

    fn git_repo(&mut self, spec: &mut Value, subject: &str, (namespace, name): (&str, &str), all: &[Value]) {
        let has = |spec: &Value, field: &str| spec[field].as_str().is_some_and(|text| !text.is_empty());
        match (has(spec, "branch"), has(spec, "revision")) {
            (false, false) => spec["branch"] = "master".into(),
            (true, true) => {
                remove_at(spec, "/revision");
                self.warnings.push(format!(
                    "{subject}: it has both branch and revision; Fleet deploys the branch, so that is kept"
                ));
            }
            _ => {}
        }
        if list_at(spec, "/targets").is_empty() {
            spec["targets"] = if namespace == LOCAL_NAMESPACE {
                json!([{"clusterName": LOCAL}])
            } else {
                json!([{"clusterGroup": "default"}])
            };
        }
        match (namespace == LOCAL_NAMESPACE, text_at(spec, "/serviceAccount")) {
            (true, "") => drop(self.admin_namespaces.insert(namespace.into())),
            (true, account) => drop(self.advice.insert(format!(
                "Create the ServiceAccount {namespace}/{account} with the RBAC that Fleet's had in its agent's namespace: locally, accounts live beside the GitRepo."
            ))),
            (false, "") => {}
            (false, account) => drop(self.advice.insert(format!(
                "On clusters with their own agent, create the ServiceAccount {SYSTEM_NAMESPACE}/{account} with the RBAC that {AGENT_NAMESPACE}/{account} has."
            ))),
        }
        if (has(spec, "helmSecretName") || has(spec, "helmSecretNameForPaths")) && !has(spec, "helmRepoURLRegex") {
            let proposal =
                chart_hosts(all, namespace, name).unwrap_or_else(|| r"https://charts\.example\.com(/|$)".into());
            self.warnings.push(format!(
                "{subject}: its Helm credentials go nowhere until helmRepoURLRegex is set, for example to '{proposal}'"
            ));
        }
        if spec["paused"] == true {
            self.warnings.push(format!("{subject}: it is paused, and takes nothing over until it is resumed"));
        }
        self.repos.push(format!("-n {} {}", shell_word(namespace), shell_word(name)));
    }

    fn cluster(&mut self, spec: &mut Value, subject: &str, (namespace, name): (&str, &str)) {
        // Fleet's bookkeeping, which means nothing here.
        for field in ["/clientID", "/redeployAgentGeneration"] {
            remove_at(spec, field);
        }
        if name == LOCAL {
            for field in ["/kubeConfigSecret", "/kubeConfigSecretNamespace", "/agentNamespace"] {
                remove_at(spec, field);
            }
        } else if text_at(spec, "/kubeConfigSecret").is_empty() {
            remove_at(spec, "/agentNamespace");
            self.advice.insert(format!(
                "Join {name} with the command that `towline cluster add {} -n {}` prints.",
                shell_word(name),
                shell_word(namespace)
            ));
        } else {
            if text_at(spec, "/agentNamespace").is_empty() {
                spec["agentNamespace"] = AGENT_NAMESPACE.into();
            }
            if let Some(other) =
                remove_at(spec, "/kubeConfigSecretNamespace").filter(|other| other != "" && other != namespace)
            {
                self.warnings
                    .push(format!("{subject}: copy its kubeconfig Secret from the namespace {other} into {namespace}"));
            }
        }
    }

    /// What is left to do, in order.
    pub fn steps(&self) -> Vec<String> {
        let names = [SYSTEM_NAMESPACE]
            .into_iter()
            .chain(self.admin_namespaces.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join(",");
        let admin = (!self.admin_namespaces.is_empty()).then(|| {
            format!(
                "Give Towline the rights that Fleet's agent had: helm upgrade ... --set 'adminNamespaces={{{names}}}'"
            )
        });
        let each = |what: &str, command: &str| {
            let lines: Vec<_> =
                self.repos.iter().map(|repo| format!("\n     kubectl {}", command.replace("REPO", repo))).collect();
            (!lines.is_empty()).then(|| format!("{what}{}", lines.concat()))
        };
        let pause = each(
            "Pause Fleet, or it would deploy again what Towline takes over:",
            r#"patch gitrepos.fleet.cattle.io REPO --type merge -p '{"spec":{"paused":true}}'"#,
        );
        let apply = Some("Apply the YAML that this command printed.".to_owned());
        let wait = each(
            "Wait until everything has been taken over:",
            "wait --for=condition=Ready --timeout=10m gitrepos.towline.dev REPO",
        );
        let delete = each("Only then delete Fleet's GitRepos:", "delete gitrepos.fleet.cattle.io REPO");
        let steps =
            admin.into_iter().chain(pause).chain(apply).chain(self.advice.iter().cloned()).chain(wait).chain(delete);
        (1..).zip(steps).map(|(number, step)| format!("{number}. {step}")).collect()
    }
}

/// An expression for the hosts that a GitRepo's Bundles take charts from.
fn chart_hosts(all: &[Value], namespace: &str, repo: &str) -> Option<String> {
    let is_its = |object: &&Value| {
        object["metadata"]["namespace"] == namespace
            && object["metadata"]["labels"]["fleet.cattle.io/repo-name"] == repo
    };
    let layers = all
        .iter()
        .filter(is_its)
        .flat_map(|bundle| [&bundle["spec"]].into_iter().chain(list_at(bundle, "/spec/targets")));
    let urls = layers
        .flat_map(|layer| ["/helm/repo", "/helm/chart"].map(|field| text_at(layer, field)))
        .filter_map(|text| url::Url::parse(text).ok());
    let hosts: BTreeSet<_> = urls
        .filter(url::Url::has_host)
        .map(|url| {
            regex::escape(&format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]))
        })
        .collect();
    (!hosts.is_empty()).then(|| format!("({})(/|$)", Vec::from_iter(hosts).join("|")))
}
