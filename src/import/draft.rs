//! A GitRepo with one entry in `bundles`, while it is being put together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use url::Url;

use super::fields::Refusal;
use super::request::{NewFiles, Request};
use crate::api::names::LOCAL;
use crate::content::{child, join};
use crate::manifest::{drop_nulls, list_at, text_at, to_yaml};

const VALUES_FILE: &str = "values.yaml";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

/// The fields of a GitRepo that say where its commits come from.
#[derive(Clone, Default)]
pub struct GitSource {
    pub spec: Value,
    pub secrets: Vec<SecretName>,
    pub warnings: Vec<String>,
}

impl GitSource {
    /// Takes any credentials out of the URL, so that they are not printed.
    pub fn at(url: &str) -> Self {
        let mut warnings = Vec::new();
        let repo = without_login(url, &mut warnings);
        Self { spec: json!({"repo": repo}), secrets: Vec::new(), warnings }
    }

    /// For a chart whose resource is not known to be in any repository.
    pub fn of_new_files(request: &Request<'_>) -> Result<Self, Refusal> {
        let origin = request.new_files.as_ref().and_then(|new_files| new_files.origin.as_ref());
        let problem =
            "a GitRepo needs a repository for its chart's settings; pass --write-to with a directory in a clone";
        origin.map(|url| Self::at(url)).ok_or_else(|| problem.into())
    }

    pub fn set(&mut self, fields: Value) {
        lay_over(&mut self.spec, fields);
    }
}

pub fn without_login(address: &str, warnings: &mut Vec<String>) -> String {
    let Ok(mut url) = Url::parse(address) else { return address.to_owned() };
    // A name alone may be a token, unless it is that of an SSH account.
    let has_secret_name = !url.username().is_empty() && url.scheme() != "ssh";
    if !has_secret_name && url.password().is_none() {
        return address.to_owned();
    }
    if has_secret_name {
        let _ = url.set_username("");
    }
    let _ = url.set_password(None);
    warnings.push(format!("the login in the URL {url} is left out; if it is needed, put it into a Secret"));
    url.into()
}

/// All paths start at the repository's root.
#[derive(Clone, Default)]
pub struct Draft {
    pub namespace: String,
    pub name: String,
    pub spec: Value,
    pub base: String,
    pub exclude: Vec<String>,
    /// The keys of its fleet.yaml, but for the next three.
    pub keys: Value,
    pub chart_path: Option<String>,
    pub values_files: Vec<String>,
    /// These win over `values_files`.
    pub values: Map<String, Value>,
    /// Nothing in git holds its values once the other tool has gone, so they had better go into new files.
    pub wants_files: bool,
    /// The GitRepo needs these in its own namespace.
    pub secrets: BTreeSet<SecretName>,
    /// These make further Secrets that it needs.
    pub secret_commands: Vec<String>,
    pub clusters: Vec<Value>,
    pub warnings: Vec<String>,
}

impl Draft {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), spec: json!({}), keys: json!({}), ..Self::default() }
    }

    pub fn follow(&mut self, source: GitSource) {
        self.set_spec(source.spec);
        self.secrets.extend(source.secrets);
        self.warnings.extend(source.warnings);
    }

    /// Here and in `set_keys`, what is null or empty is left out.
    pub fn set_spec(&mut self, fields: Value) {
        lay_over(&mut self.spec, fields);
    }

    pub fn set_keys(&mut self, keys: Value) {
        lay_over(&mut self.keys, keys);
    }

    pub fn add_to_list(&mut self, pointer: &str, items: impl IntoIterator<Item = Value>) {
        let list: Value = list_at(&self.keys, pointer).iter().cloned().chain(items).collect();
        self.set_keys(pointer.rsplit('/').filter(|key| !key.is_empty()).fold(list, |inner, key| json!({key: inner})));
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Sends the Secret's credentials to that repository, and to no other.
    pub fn log_in_to_charts(&mut self, url: &str, secret: SecretName) {
        let regex = format!("{}(/|$)", regex::escape(url.trim_end_matches('/')));
        self.set_spec(json!({"helmSecretName": secret.name, "helmRepoURLRegex": regex}));
        self.secrets.insert(secret);
    }

    pub fn is_paused(&self) -> bool {
        self.spec["paused"] == true
    }

    /// Returns the GitRepo, and adds any new files to `files`.
    pub fn finish(mut self, new_files: Option<&NewFiles>, files: &mut BTreeMap<String, String>) -> Value {
        let mut entry = json!({});
        if let Some(new_files) = new_files.filter(|_| self.wants_files) {
            let directory = self.directory();
            self.base = child(&new_files.path, &directory);
            self.values_files.push(child(&self.base, VALUES_FILE));
            self.add_paths();
            files.insert(child(&directory, VALUES_FILE), to_yaml(&self.values.into()));
            files.insert(child(&directory, "fleet.yaml"), to_yaml(&self.keys));
        } else {
            self.add_paths();
            self.add_values();
            lay_over(&mut entry, json!({"exclude": self.exclude}));
            entry["inline"] = self.keys;
        }
        entry["base"] = if self.base.is_empty() { ".".into() } else { self.base.into() };
        self.spec["bundles"] = json!([entry]);
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": "towline.dev/v1alpha1", "kind": "GitRepo", "metadata": metadata, "spec": self.spec})
    }

    /// Where its files go among the new ones.
    pub fn directory(&self) -> String {
        child(&self.namespace, &self.name)
    }

    fn add_paths(&mut self) {
        let chart = self.chart_path.as_ref().filter(|path| **path != self.base).map(|path| way(&self.base, path));
        let files: Vec<_> = self.values_files.iter().map(|path| way(&self.base, path)).collect();
        self.set_keys(json!({"helm": {"chart": chart, "valuesFiles": files}}));
    }

    /// `valuesFiles` win over `values`, but not over those of a customization. A null among them must stay.
    fn add_values(&mut self) {
        let values = std::mem::take(&mut self.values);
        if values.is_empty() {
            return;
        }
        if self.values_files.is_empty() {
            self.keys["helm"]["values"] = values.into();
            return;
        }
        let mut customizations = vec![json!({"clusterSelector": {}, "helm": {"values": values}})];
        customizations.extend_from_slice(list_at(&self.keys, "/targetCustomizations"));
        self.keys["targetCustomizations"] = customizations.into();
    }
}

fn lay_over(base: &mut Value, mut fields: Value) {
    drop_nulls(&mut fields);
    drop_empty(&mut fields);
    json_patch::merge(base, &fields);
}

/// An empty selector in a list means something, so lists are left as they are.
fn drop_empty(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.values_mut().for_each(drop_empty);
        fields.retain(|_, field| *field != json!({}) && *field != json!([]));
    }
}

/// The relative path from a directory to another path.
fn way(from: &str, to: &str) -> String {
    let parts = |path| str::split(path, '/').filter(|part| !part.is_empty()).collect::<Vec<_>>();
    let from = parts(from);
    let to = parts(to);
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    [vec![".."; from.len() - shared], to[shared..].to_vec()].concat().join("/")
}

/// Tidies a path. One that starts with a slash starts at the repository's root.
pub fn path_in_repository(directory: &str, path: &str) -> Result<String, Refusal> {
    let start = if path.starts_with('/') { "" } else { directory };
    join(start, path.trim_start_matches('/')).map_err(|failure| failure.message)
}

pub fn cluster(namespace: &str, name: &str, labels: &Value, spec: &Value) -> Value {
    let mut metadata = json!({"name": name, "namespace": namespace});
    lay_over(&mut metadata, json!({"labels": labels}));
    json!({"apiVersion": "towline.dev/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": spec})
}

pub fn has_its_own_agent(cluster: &Value) -> bool {
    text_at(cluster, "/spec/kubeConfigSecret").is_empty() && cluster["metadata"]["name"] != LOCAL
}

/// An entry of `kustomize.patches` that leaves out all that the target matches.
pub fn deletion_patch(target: &Value) -> Value {
    json!({"target": target, "patch": "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"})
}
