//! An Application's settings for Helm, for Kustomize, or for a plain directory.

use serde_json::{Value, json};

use crate::api::Limits;
use crate::import::draft::{Draft, path_in_repository};
use crate::import::fields::{Fields, Refusal};
use crate::manifest::{list_at, single, text_at};
use crate::render::set_value::{set_value, typed};
use crate::render::values::as_map;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Helm,
    Kustomize,
    Directory,
    /// The files decide, for Towline as for Argo CD.
    Unknown,
}

impl Tool {
    pub fn of(source: &Fields, application: &Value) -> Result<Self, Refusal> {
        let detected = detected_tool(application);
        Ok(if source.has("/plugin") || detected == "Plugin" {
            return Err("a plugin renders it, and Towline runs none".into());
        } else if source.has("/helm") || source.has("/chart") || detected == "Helm" {
            Self::Helm
        } else if source.has("/kustomize") || detected == "Kustomize" {
            Self::Kustomize
        } else if source.has("/directory") || detected == "Directory" {
            Self::Directory
        } else {
            Self::Unknown
        })
    }

    pub fn may_be(self, tool: Self) -> bool {
        self == tool || self == Self::Unknown
    }
}

/// What Argo CD has found to render an Application. For `spec.sources` it gives a list.
pub fn detected_tool(application: &Value) -> &str {
    match list_at(application, "/status/sourceTypes") {
        [only] => only.as_str().unwrap_or_default(),
        several if several.iter().any(|tool| tool == "Plugin") => "Plugin",
        _ => text_at(application, "/status/sourceType"),
    }
}

/// `references` are the names by which a values file may refer to the root of the repository.
pub fn add_helm(
    application: &str,
    source: &mut Fields,
    references: &[String],
    draft: &mut Draft,
) -> Result<(), Refusal> {
    let release = source.take("/helm/releaseName");
    draft.set_keys(json!({"helm": {
        "releaseName": release.as_str().unwrap_or(application),
        "takeOwnership": true,
        "disablePreProcess": true,
        "skipSchemaValidation": source.flag("/helm/skipSchemaValidation").then_some(true),
    }}));
    for file in source.texts("/helm/valueFiles") {
        add_values_file(&file, references, draft)?;
    }
    let text = source.text("/helm/values");
    let values = match source.take("/helm/valuesObject") {
        Value::Null => {
            single("helm.values", text.as_bytes(), &Limits::default()).map_err(|failure| failure.message)?.value
        }
        object => object,
    };
    draft.values = as_map("helm.values", values).map_err(|failure| failure.message)?;
    for mut parameter in source.items("/helm/parameters") {
        let name = parameter.text("/name");
        let text = parameter.text("/value");
        if text.contains("$ARGOCD_") || text.contains("${ARGOCD_") {
            return Err(format!("its parameter {name} uses Argo CD's build environment"));
        }
        if name.contains('[') && !draft.values_files.is_empty() {
            return Err(format!("its parameter {name} may change one item of a list in a values file"));
        }
        let text = text.replace("$$", "$").replace(r"\,", ",");
        set_value(&mut draft.values, &name, if parameter.flag("/forceString") { text.into() } else { typed(&text) })?;
    }
    source.pass(&["/helm/skipTests"]);
    source.pass_if("/helm/version", &["v3"]);
    Ok(())
}

fn add_values_file(file: &str, references: &[String], draft: &mut Draft) -> Result<(), Refusal> {
    let from_root = references.iter().find_map(|reference| file.strip_prefix(&format!("${reference}/")));
    let is_chart_in_git = draft.keys["helm"]["repo"].is_null();
    let path = match from_root {
        _ if file.contains("://") || file.contains('*') => None,
        Some(path) => Some(path_in_repository("", path)?),
        None if file.contains('$') => None,
        None if is_chart_in_git => Some(path_in_repository(&draft.base, file)?),
        None if file == "values.yaml" && draft.values_files.is_empty() => return Ok(()),
        None => None,
    };
    let path = path.ok_or("one of its valueFiles is no plain path in git")?;
    if !is_chart_in_git && draft.values_files.is_empty() {
        draft.base = path.rsplit_once('/').unwrap_or_default().0.into();
    }
    draft.values_files.push(path);
    Ok(())
}

pub fn add_kustomize(source: &mut Fields, draft: &mut Draft) -> Result<(), Refusal> {
    source.refuse(&["/kustomize/commonAnnotationsEnvsubst"])?;
    let mut replicas = source.list("/kustomize/replicas");
    for entry in &mut replicas {
        if let Some(count) = entry["count"].as_str().map(typed) {
            entry["count"] = count;
        }
    }
    let pairs = source.take("/kustomize/commonLabels");
    let label_set = json!({
        "pairs": pairs,
        "includeSelectors": (!source.flag("/kustomize/labelWithoutSelector")).then_some(true),
        "includeTemplates": source.flag("/kustomize/labelIncludeTemplates").then_some(true),
    });
    draft.set_keys(json!({"kustomize": {
        "namespace": source.take("/kustomize/namespace"),
        "namePrefix": source.take("/kustomize/namePrefix"),
        "nameSuffix": source.take("/kustomize/nameSuffix"),
        "patches": source.take("/kustomize/patches"),
        "components": source.take("/kustomize/components"),
        "commonAnnotations": source.take("/kustomize/commonAnnotations"),
        "labels": pairs.is_object().then_some([label_set]),
        "images": source.texts("/kustomize/images").iter().map(|image| image_of(image)).collect::<Value>(),
        "replicas": replicas,
    }}));
    source.pass(&["/kustomize/forceCommonLabels", "/kustomize/forceCommonAnnotations"]);
    Ok(())
}

/// Reads `[NAME=]IMAGE[:TAG][@DIGEST]`.
fn image_of(text: &str) -> Value {
    let (old_name, image) = text.split_once('=').map_or((None, text), |(name, image)| (Some(name), image));
    let (image, digest) = image.split_once('@').map_or((image, None), |(image, digest)| (image, Some(digest)));
    // A colon before a slash is that of a registry's port.
    let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.map_or((image, None), |(name, tag)| (name, Some(tag)));
    json!({"name": old_name.unwrap_or(name), "newName": old_name.and(Some(name)), "newTag": tag, "digest": digest})
}

pub fn add_directory(source: &mut Fields, draft: &mut Draft) {
    draft.set_keys(json!({"yaml": {
        "recursive": (!source.flag("/directory/recurse")).then_some(false),
        "include": alternatives(&source.text("/directory/include")),
        "exclude": alternatives(&source.text("/directory/exclude")),
    }}));
}

/// Spells out the `{a,b}` of a pattern. In both tools `*` matches slashes, so `**` says no more.
fn alternatives(pattern: &str) -> Vec<String> {
    let braces = pattern.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
    match braces {
        Some(((before, choices), after)) => {
            choices.split(',').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
        }
        None if pattern.is_empty() => Vec::new(),
        None => vec![pattern.replace("**", "*")],
    }
}
