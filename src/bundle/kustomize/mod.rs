//! Makes a copy of just the files that a kustomization reads.
//!
//! The copy has no links, and remote resources are fetched into it first. So Kustomize needs neither
//! git nor a network, and can run in the agent too.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::blocking::wait;
use super::source::address::{Address, without_secrets};
use super::source::checkout::Checkout;
use super::source::encoding::as_utf8;
use crate::api::{Failure, Limits, Reason};
use crate::content::{Files, Kustomization, child, join};
use crate::git::{Credentials, Remote};
use crate::manifest::{Object, documents, single, to_yaml, to_yaml_stream};
use crate::net::tls::Trust;
use crate::net::{Url, http};
use crate::render::kustomize::{HELM_OUTPUT, LOCAL, build};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const BASES: [&str; 3] = ["resources", "bases", "components"];
const PLUGINS: [&str; 3] = ["transformers", "generators", "validators"];
const MANIFESTS: [&str; 7] =
    ["crds", "configurations", "patchesStrategicMerge", "patches", "path", "paths", "targetFilePath"];
const DATA: [&str; 3] = ["files", "envs", "env"];
/// Maps whose keys are the user's own, and might be called `path` or `env`.
const OPAQUE: [&str; 7] =
    ["commonLabels", "commonAnnotations", "labels", "annotations", "pairs", "metadata", "literals"];

/// Gathers the kustomization in `directory`, and all that it reads.
pub fn gather(
    checkout: &Checkout,
    directory: &str,
    over_helm: bool,
    allow_remote: bool,
) -> Result<Kustomization, Failure> {
    let mut stage = Stage { files: Files::new(), seen: HashSet::new(), size: 0, fetched: 0, allow_remote, over_helm };
    let directory = stage.add_directory(checkout, LOCAL, directory)?;
    Ok(Kustomization { directory, files: stage.files })
}

struct Stage {
    files: Files,
    seen: HashSet<String>,
    size: usize,
    fetched: usize,
    allow_remote: bool,
    /// The next kustomization, the first, takes in Helm's output.
    over_helm: bool,
}

/// The kustomization being read.
#[derive(Clone, Copy)]
struct Place<'a> {
    checkout: &'a Checkout,
    /// Where that checkout lies in the copy.
    prefix: &'a str,
    directory: &'a str,
}

impl Place<'_> {
    /// The way from here to a path in the copy.
    fn way_to(&self, staged: &str) -> String {
        "../".repeat(child(self.prefix, self.directory).split('/').filter(|part| !part.is_empty()).count()) + staged
    }
}

impl Stage {
    fn put(&mut self, place: Place<'_>, path: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        self.size += bytes.len();
        self.files.insert(child(place.prefix, path), bytes);
        place.checkout.limits.check_rendered(self.size)
    }

    /// Returns its path in the copy.
    fn add_directory(&mut self, checkout: &Checkout, prefix: &str, directory: &str) -> Result<String, Failure> {
        let directory = &checkout.resolve(directory)?.unwrap_or_default();
        let (place, staged) = (Place { checkout, prefix, directory }, join(prefix, directory)?);
        if !self.seen.insert(staged.clone()) {
            return Ok(staged);
        }
        let none =
            || Failure::permanent(Reason::RenderFailed, format!("the directory {directory} has no kustomization.yaml"));
        let path = child(directory, checkout.first_file(directory, &FILE_NAMES)?.ok_or_else(none)?);
        let bytes = as_utf8(&checkout.read(&path)?);
        let original = single(&path, &bytes, &checkout.limits)?.value;
        let mut rewritten = original.clone();
        let over_helm = std::mem::take(&mut self.over_helm);
        self.follow(place, "", &mut rewritten).map_err(|failure| failure.at(&path))?;
        if over_helm {
            take_in_helm_output(&mut rewritten);
        }
        self.put(place, &path, if rewritten == original { bytes } else { to_yaml(&rewritten).into_bytes() })?;
        Ok(staged)
    }

    /// Copies whatever a value names, and points it at the copy where that differs.
    fn follow(&mut self, place: Place<'_>, key: &str, value: &mut Value) -> Result<(), Failure> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.follow(place, key, item)),
            Value::Object(map) => {
                let mut fields = map.iter_mut().filter(|(key, _)| !OPAQUE.contains(&key.as_str()));
                fields.try_for_each(|(key, item)| self.follow(place, &key.to_lowercase(), item))
            }
            Value::String(text) => self.reference(place, key, text),
            _ => Ok(()),
        }
    }

    fn reference(&mut self, place: Place<'_>, key: &str, text: &mut String) -> Result<(), Failure> {
        let among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        let (is_plugin, is_data) = (among(&PLUGINS), among(&DATA));
        let takes_directory = is_plugin || among(&BASES);
        if is_plugin && text.contains('\n') {
            *text = String::from_utf8_lossy(&self.plugin(place, "", text.clone().into_bytes())?).into_owned();
        }
        if !(takes_directory || is_data || among(&MANIFESTS))
            || text.contains('\n')
            || (text.starts_with('/') && !takes_directory)
        {
            return Ok(());
        }
        let start = text.find('=').filter(|at| key == "files" && !text[..*at].contains('/')).map_or(0, |at| at + 1);
        let (checkout, name) = (place.checkout, &text[start..]);
        let path = join(place.directory, name)?;
        let moved = if checkout.is_file(&path)? {
            let bytes = if is_data { checkout.read(&path)? } else { as_utf8(&checkout.read(&path)?) };
            let bytes = if is_plugin { self.plugin(place, &path, bytes)? } else { bytes };
            if among(&BASES) {
                // Kustomize's own message would not give the line.
                documents(&path, &bytes, &checkout.limits)?;
            }
            return self.put(place, &path, bytes);
        } else if takes_directory && checkout.is_directory(&path)? {
            let staged = self.add_directory(checkout, place.prefix, &path)?;
            if staged == join(place.prefix, &path)? {
                return Ok(());
            }
            place.way_to(&staged)
        } else if let Some(address) = Address::parse(name) {
            self.remote(place, address, takes_directory, is_plugin)
                .map_err(|failure| failure.at(without_secrets(name)))?
        } else {
            return Ok(());
        };
        text.replace_range(start.., &moved);
        Ok(())
    }

    /// The configuration of a built-in plugin can name files too.
    fn plugin(&mut self, place: Place<'_>, file: &str, bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let original: Vec<_> =
            documents(file, &bytes, &place.checkout.limits)?.into_iter().map(|document| document.value).collect();
        let mut rewritten = original.clone();
        rewritten.iter_mut().try_for_each(|value| self.follow(place, "", value))?;
        Ok(if rewritten == original { bytes } else { to_yaml_stream(&rewritten).into_bytes() })
    }

    /// Fetches with no credentials, and returns the way to the copy.
    fn remote(
        &mut self,
        place: Place<'_>,
        mut address: Address,
        may_be_git: bool,
        is_plugin: bool,
    ) -> Result<String, Failure> {
        if !self.allow_remote {
            return Err(Failure::permanent(
                Reason::RemoteResourcesDisabled,
                "this installation does not fetch remote Kustomize resources",
            ));
        }
        self.fetched += 1;
        let (name, limits) = (format!("remote-{}", self.fetched), place.checkout.limits);
        limits.check_nesting(self.fetched).map_err(|failure| failure.at("remote resources"))?;
        let looks_like_git =
            address.is_git || !address.directory.is_empty() || format!("{}/", address.url).contains(".git/");
        let mut not_a_file = None;
        if !(may_be_git && looks_like_git) {
            let bytes = wait(http::download(&address.download_url(), None, &Trust::default(), &limits)).map(|bytes| as_utf8(&bytes));
            let is_yaml =
                |bytes: &[u8]| documents("", bytes, &limits).is_ok_and(|all| all.iter().all(|d| d.value.is_object()));
            match bytes {
                Ok(bytes) if !may_be_git || is_yaml(&bytes) => {
                    let base = address.url.rsplit('/').next().unwrap_or_default();
                    let file = format!(".towline/{name}/{base}");
                    let bytes = if is_plugin { self.plugin(place, &file, bytes)? } else { bytes };
                    return self.put(place, &join(place.directory, &file)?, bytes).map(|()| file);
                }
                Err(failure) if !may_be_git => return Err(failure),
                other => not_a_file = other.err(),
            }
        }
        address.split_repository();
        let remote =
            Remote { url: Url::parse(&address.url)?, credentials: Credentials::default(), trust: Trust::default() };
        let scratch = tempfile::tempdir()?;
        let theirs =
            address.check_out(&remote, scratch.path(), limits).map_err(|failure| not_a_file.unwrap_or(failure))?;
        let directory = join("", &address.directory)?;
        if !theirs.is_directory(&directory)? {
            return Err(Failure::permanent(
                Reason::FileNotFound,
                format!("the repository has no directory {directory}"),
            ));
        }
        Ok(place.way_to(&self.add_directory(&theirs, &name, &directory)?))
    }
}

fn take_in_helm_output(kustomization: &mut Value) {
    let mut resources = crate::manifest::list_at(kustomization, "/resources").to_vec();
    if !resources.iter().any(|entry| entry.as_str().is_some_and(|name| name.trim_start_matches("./") == HELM_OUTPUT)) {
        resources.insert(0, HELM_OUTPUT.into());
    }
    match kustomization.as_object_mut() {
        Some(map) => drop(map.insert("resources".into(), resources.into())),
        None => *kustomization = json!({"resources": resources}),
    }
}

/// Applies a strategic merge patch, whose rules for lists only Kustomize and the API server know.
pub(super) fn strategic_merge(base: &Value, patch: &Value, limits: &Limits) -> Result<Option<Value>, Failure> {
    let mut named = json!({"apiVersion": base["apiVersion"], "kind": base["kind"], "metadata": {"name": "patch"}});
    let mut body = patch.as_object().cloned().unwrap_or_default();
    crate::manifest::deep_merge(&mut body, named.as_object_mut().map(std::mem::take).unwrap_or_default());
    let listing =
        json!({"resources": ["base.yaml"], "patches": [{"path": "patch.yaml", "target": {"kind": base["kind"]}}]});
    let files = [("kustomization.yaml", &listing), ("base.yaml", base), ("patch.yaml", &body.into())];
    let files = files.iter().map(|(name, value)| (child(LOCAL, name), to_yaml(value).into_bytes())).collect();
    let merged = wait(build(&Kustomization { directory: LOCAL.into(), files }, None, limits))?.pop();
    Ok(merged.map(|Object { mut value, .. }| {
        // Kustomize never lets a patch rename its target; Fleet does.
        for field in ["name", "namespace"].into_iter().filter(|field| patch["metadata"][field].is_string()) {
            value["metadata"][field] = patch["metadata"][field].clone();
        }
        value
    }))
}
