//! Names for the hooks that have only a `generateName`.

use std::collections::HashSet;

use serde_json::Value;

use crate::api::digest;
use crate::manifest::text_at;

/// With the suffix this makes 63, the most that a Job's name may have.
const MAX_PREFIX: usize = 55;

/// The name comes from the revision and the manifest, so a restart finds the same object again.
pub fn name_generated<'a>(manifests: impl IntoIterator<Item = &'a mut Value>, revision: &str) {
    let mut taken = HashSet::new();
    for manifest in manifests {
        let prefix: String = text_at(manifest, "/metadata/generateName").chars().take(MAX_PREFIX).collect();
        if prefix.is_empty() || !text_at(manifest, "/metadata/name").is_empty() {
            continue;
        }
        let mut suffix = digest(&(revision, &manifest["metadata"]));
        // Two hooks may differ only in what they run, and each needs a name of its own.
        while !taken.insert(suffix.clone()) {
            suffix = digest(&suffix);
        }
        manifest["metadata"]["name"] = format!("{prefix}{}", &suffix[..8]).into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn name(metadata: &Value, revision: &str) -> String {
        let mut manifest = json!({"metadata": metadata});
        name_generated([&mut manifest], revision);
        text_at(&manifest, "/metadata/name").to_owned()
    }

    #[test]
    fn a_generated_name_lasts_for_one_revision() {
        let metadata = json!({"generateName": "m".repeat(70)});
        assert_eq!(name(&metadata, "one"), name(&metadata, "one"));
        assert_ne!(name(&metadata, "one"), name(&metadata, "two"));
        assert_eq!(name(&metadata, "one").len(), 63);
        assert_eq!(name(&json!({"generateName": "a-", "name": "given"}), "one"), "given");
    }
}
