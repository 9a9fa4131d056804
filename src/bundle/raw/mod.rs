//! Plain manifests, with their overlays.

use serde_json::Value;

use super::failures::all_of;
use super::kustomize;
use super::source::checkout::Checkout;
use super::source::encoding::as_utf8;
use super::source::file_name::has_extension;
use super::source::ignore::carried_files;
use super::source::scan;
use crate::api::{Failure, Limits, Reason};
use crate::content::{Files, Payload, child};
use crate::manifest::{Document, documents, objects_in, text_at, to_yaml_stream};

const OVERLAYS: &str = "overlays";
const TEMPLATES: &str = "templates/";

pub struct Raw<'a> {
    pub checkout: &'a Checkout,
    pub name: &'a str,
    pub directory: &'a str,
    /// Files in the checkout that are no manifests.
    pub excluded: &'a [String],
    pub warnings: &'a mut Vec<String>,
}

/// A file's path in the checkout, and its text.
type Sources = std::collections::BTreeMap<String, (String, Vec<u8>)>;

impl Raw<'_> {
    pub fn render(&mut self, overlays: &[String]) -> Result<Payload, Failure> {
        let mut sources = self.sources(self.directory)?;
        for overlay in overlays {
            self.lay_over(&mut sources, overlay)?;
        }
        let mut payload = Payload::default();
        // As in Fleet, these are Helm templates. Without an action among them there is no need for Helm.
        let has_actions = |(name, (_, bytes)): (&String, &(String, Vec<u8>))| {
            name.starts_with(TEMPLATES) && bytes.windows(2).any(|pair| pair == b"{{")
        };
        if sources.iter().any(has_actions) {
            let templates = sources.extract_if(.., |name, _| name.starts_with(TEMPLATES));
            payload.chart = templates.map(|(name, (_, bytes))| (name, bytes)).collect::<Files>();
            let chart = serde_json::json!({"apiVersion": "v2", "name": self.name, "version": "0.0.0"});
            payload.chart.insert("Chart.yaml".into(), chart.to_string().into_bytes());
        }
        let mut errors = Vec::new();
        for (name, (path, bytes)) in sources.iter().filter(|(name, _)| !has_extension(name, &["tpl"])) {
            let mut found =
                documents(path, bytes, &self.checkout.limits).and_then(|found| objects_in(path, found, self.warnings));
            if found.is_err() && kustomize::FILE_NAMES.contains(&name.rsplit('/').next().unwrap_or_default()) {
                let hint =
                    "a kustomization lies among plain manifests; name its directory in kustomize.dir or spec.paths";
                found = Err(Failure::permanent(Reason::InvalidManifest, format!("{path}: {hint}")));
            }
            found.map_or_else(|failure| errors.push(failure), |objects| payload.objects.extend(objects));
        }
        all_of(&errors).map_or(Ok(payload), Err)
    }

    fn sources(&mut self, root: &str) -> Result<Sources, Failure> {
        let (checkout, overlays) = (self.checkout, child(root, OVERLAYS));
        let is_apart = |directory: &str| {
            let marks = |(name, _): &(String, _)| name == "Chart.yaml" || scan::options_rank(name).is_some();
            Ok(directory == overlays || checkout.list(directory)?.iter().any(marks))
        };
        let (mut sources, mut size) = (Sources::new(), 0);
        for name in carried_files(checkout, root, &is_apart, self.warnings)? {
            let path = child(root, &name);
            let is_helper = name.starts_with(TEMPLATES) && has_extension(&name, &["tpl"]);
            let is_wanted = is_helper || has_extension(&name, &["yaml", "yml", "json"]);
            if is_wanted && !self.excluded.contains(&path) && scan::options_rank(&name).is_none() {
                let bytes = as_utf8(&checkout.read(&path)?);
                size += bytes.len();
                checkout.limits.check_rendered(size)?;
                sources.insert(name, (path, bytes));
            }
        }
        Ok(sources)
    }

    /// Replacements come first, so that an overlay can patch a file of its own.
    fn lay_over(&mut self, sources: &mut Sources, overlay: &str) -> Result<(), Failure> {
        let directory = crate::content::join(&child(self.directory, OVERLAYS), overlay)?;
        if !self.checkout.is_directory(&directory)? {
            self.warnings.push(format!("{directory}: not there, so the overlay {overlay:?} has no effect"));
            return Ok(());
        }
        let is_patch = |name: &str| name.rsplit('/').next().is_some_and(|base| base.contains("_patch."));
        let (patches, replacements): (Sources, Sources) =
            self.sources(&directory)?.into_iter().partition(|(name, _)| is_patch(name));
        sources.extend(replacements);
        for (name, (path, bytes)) in patches {
            let base_start = name.rfind('/').map_or(0, |at| at + 1);
            let target = format!("{}{}", &name[..base_start], name[base_start..].replacen("_patch.", ".", 1));
            let missing =
                || Failure::permanent(Reason::InvalidOverlay, format!("{path}: there is no {target} to patch"));
            let (base_path, base) = sources.get_mut(&target).ok_or_else(missing)?;
            let limits = &self.checkout.limits;
            let mut values: Vec<_> =
                documents(base_path, base, limits)?.into_iter().map(|document| document.value).collect();
            for Document { line, value, .. } in documents(&path, &bytes, limits)? {
                patch(&mut values, value, limits).map_err(|failure| failure.at(format_args!("{path}:{line}")))?;
            }
            *base = to_yaml_stream(&values).into_bytes();
        }
        Ok(())
    }
}

/// Patches the document that the patch names, or else the first. The others stay.
fn patch(documents: &mut Vec<Value>, patch: Value, limits: &Limits) -> Result<(), Failure> {
    let invalid = |problem: &dyn std::fmt::Display| Failure::permanent(Reason::InvalidOverlay, problem.to_string());
    let is_named = |document: &Value| {
        ["/kind", "/metadata/name"].iter().all(|p| patch.pointer(p).is_none_or(|v| document.pointer(p) == Some(v)))
    };
    let index = documents.iter().position(is_named).unwrap_or(0);
    let base = documents
        .get_mut(index)
        .filter(|base| base.is_object())
        .ok_or_else(|| invalid(&"the file to patch holds no manifest"))?;
    let group = text_at(base, "/apiVersion").split_once('/').map_or("", |(group, _)| group);
    match patch {
        Value::Array(_) => {
            let operations: json_patch::Patch =
                serde_json::from_value(patch).map_err(|_| invalid(&"this list is no JSON Patch"))?;
            json_patch::patch(base, &operations).map_err(|error| invalid(&error))?;
        }
        Value::Object(_) if !group.contains('.') || group.ends_with(".k8s.io") => {
            match kustomize::strategic_merge(base, &patch, limits)? {
                Some(merged) => *base = merged,
                None => drop(documents.remove(index)),
            }
        }
        Value::Object(_) => json_patch::merge(base, &patch),
        _ => return Err(invalid(&"a patch must be a map or a list")),
    }
    Ok(())
}
