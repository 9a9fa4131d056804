//! What Helm rendered, as objects.

use serde_json::Value;

use super::kustomize;
use crate::api::{Failure, Limits};
use crate::content::Payload;
use crate::manifest::{Object, documents, objects_in, remove_at, to_yaml_stream};

/// Closes the agent's answer to the post-renderer.
pub const END: &str = "\n# end\n";
pub const FILE_ANNOTATION: &str = "postrenderer.helm.sh/postrender-filename";

pub struct Output {
    pub objects: Vec<Object>,
    /// They belong to Helm alone, and need not even have names.
    pub hooks: Vec<Value>,
}

impl Output {
    /// Also adds the payload's plain objects, and runs its kustomization.
    pub async fn of(text: Vec<u8>, payload: &Payload, limits: &Limits) -> Result<Self, Failure> {
        let mut output = Self { objects: payload.objects.clone(), hooks: Vec::new() };
        let own_limits = *limits;
        let parse = move || documents("Helm's output", &text, &own_limits);
        for document in tokio::task::spawn_blocking(parse).await?? {
            let annotations = &document.value["metadata"]["annotations"];
            if annotations["helm.sh/hook"].is_string() {
                output.hooks.push(document.value);
            } else {
                let file = annotations[FILE_ANNOTATION].as_str().unwrap_or("the chart").to_owned();
                output.objects.extend(objects_in(&file, vec![document], &mut Vec::new())?);
            }
        }
        if let Some(kustomization) = &payload.kustomization {
            let input = to_yaml_stream(output.objects.iter().map(|object| &object.value));
            output.objects = kustomize::build(kustomization, Some(input.as_bytes()), limits).await?;
        }
        for object in &mut output.objects {
            if let Some(file) = object.annotation(FILE_ANNOTATION).map(str::to_owned) {
                object.file = file;
                remove_at(&mut object.value, &format!("/metadata/annotations/{}", FILE_ANNOTATION.replace('/', "~1")));
            }
            if object.value["metadata"]["annotations"].as_object().is_some_and(serde_json::Map::is_empty) {
                remove_at(&mut object.value, "/metadata/annotations");
            }
        }
        Ok(output)
    }
}
