//! The storage format.

mod format;
mod fuzz;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::api::ContentSpec;
use crate::content::{Blob, FORMAT, Files, Payload};
use crate::testing::from_json;

pub fn sample() -> Payload {
    let object = serde_json::json!({"file": "a.yaml", "value": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}});
    let files = |name: &str| Files::from([(name.to_owned(), b"text".to_vec())]);
    let kustomization =
        crate::content::Kustomization { directory: "repository".into(), files: files("repository/kustomization.yaml") };
    Payload { objects: vec![from_json(object)], chart: files("Chart.yaml"), kustomization: Some(kustomization) }
}

pub fn stays_inside(files: &Files) -> bool {
    files.keys().all(|path| !path.starts_with('/') && path.split('/').all(|part| part != ".."))
}

pub fn open(name: &str, compressed: &[u8]) -> Option<Files> {
    let chunk =
        ContentSpec { format: FORMAT, salt: "salt".into(), chunks: 1, data: BASE64_STANDARD.encode(compressed) };
    Blob::assemble(name, &[chunk]).and_then(|blob| blob.unpack()).ok()
}

/// Some files, the name of their Content, and its data.
pub fn stored() -> (Files, String, Vec<u8>) {
    let files = sample().into_files();
    let blob = Blob::pack("salt", &files).unwrap();
    (files, blob.name.clone(), BASE64_STANDARD.decode(&blob.chunks()[0].spec.data).unwrap())
}
