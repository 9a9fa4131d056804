//! Which keys of a kustomization name files, and what kind of files.

const BASE_KEYS: [&str; 3] = ["resources", "bases", "components"];
const PLUGIN_KEYS: [&str; 3] = ["transformers", "generators", "validators"];
const MANIFEST_KEYS: [&str; 7] =
    ["crds", "configurations", "patchesStrategicMerge", "patches", "path", "paths", "targetFilePath"];
const DATA_KEYS: [&str; 3] = ["files", "envs", "env"];
const USER_MAP_KEYS: [&str; 7] =
    ["commonLabels", "commonAnnotations", "labels", "annotations", "pairs", "metadata", "literals"];

/// What a path under some key names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Objects to deploy, or another kustomization.
    Base,
    /// The configuration of a plugin, or a kustomization that yields one.
    Plugin,
    /// Other YAML that Kustomize reads, such as a patch.
    Manifest,
    /// Input for a generator, which is taken byte for byte.
    Data,
}

impl Role {
    /// Returns `None` for a key that names no files.
    pub fn of(key: &str) -> Option<Self> {
        let is_among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        if is_among(&BASE_KEYS) {
            Some(Self::Base)
        } else if is_among(&PLUGIN_KEYS) {
            Some(Self::Plugin)
        } else if is_among(&MANIFEST_KEYS) {
            Some(Self::Manifest)
        } else if is_among(&DATA_KEYS) {
            Some(Self::Data)
        } else {
            None
        }
    }

    pub fn may_be_directory(self) -> bool {
        matches!(self, Self::Base | Self::Plugin)
    }
}

/// Whether the keys below this one are the user's own, and might be called `path` or `env`.
pub fn holds_user_keys(key: &str) -> bool {
    USER_MAP_KEYS.contains(&key)
}

/// Where the path begins in a value. An entry of `files` may have the form `name=path`.
pub fn path_start(key: &str, value: &str) -> usize {
    match value.split_once('=') {
        Some((name, _)) if key == "files" && !name.contains('/') => name.len() + 1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_the_role_in_any_case() {
        for (key, role) in [
            ("resources", Some(Role::Base)),
            ("generators", Some(Role::Plugin)),
            ("patchesstrategicmerge", Some(Role::Manifest)),
            ("envs", Some(Role::Data)),
            ("namespace", None),
        ] {
            assert_eq!(Role::of(key), role, "{key}");
        }
    }

    #[test]
    fn only_an_entry_of_files_has_a_name_before_its_path() {
        for (key, value, path) in [
            ("files", "name=a.txt", "a.txt"),
            ("files", "a.txt", "a.txt"),
            ("files", "dir/a=b.txt", "dir/a=b.txt"),
            ("resources", "a=b.yaml", "a=b.yaml"),
        ] {
            assert_eq!(&value[path_start(key, value)..], path);
        }
    }
}
