//! What a bundle deploys, and how that is laid out as files.

use super::{Files, from_json_file, json_file};
use crate::api::Failure;
use crate::manifest::Object;

/// What a bundle deploys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    /// Finished objects. With a chart, they are added to its output.
    pub objects: Vec<Object>,
    pub chart: Files,
    /// A kustomization to run over the chart's output.
    pub kustomization: Option<Kustomization>,
}

/// A kustomization with every file that it reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kustomization {
    pub directory: String,
    pub files: Files,
}

impl Payload {
    pub fn into_files(self) -> Files {
        let mut files = Files::from([("objects.json".to_owned(), json_file(&self.objects))]);
        files.extend(self.chart.into_iter().map(|(path, bytes)| (format!("chart/{path}"), bytes)));
        if let Some(kustomization) = self.kustomization {
            files.insert("kustomize.json".into(), json_file(&kustomization.directory));
            files.extend(kustomization.files.into_iter().map(|(path, bytes)| (format!("kustomize/{path}"), bytes)));
        }
        files
    }

    pub fn from_files(files: Files) -> Result<Self, Failure> {
        let mut payload = Self { objects: from_json_file(&files, "objects.json")?, ..Self::default() };
        if files.contains_key("kustomize.json") {
            payload.kustomization =
                Some(Kustomization { directory: from_json_file(&files, "kustomize.json")?, files: Files::new() });
        }
        for (path, bytes) in files {
            match (path.split_once('/'), &mut payload.kustomization) {
                (Some(("chart", path)), _) => drop(payload.chart.insert(path.to_owned(), bytes)),
                (Some(("kustomize", path)), Some(kustomization)) => {
                    drop(kustomization.files.insert(path.to_owned(), bytes));
                }
                _ => {}
            }
        }
        Ok(payload)
    }
}
