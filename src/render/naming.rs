//! Fleet's bundle and release names.

use md5::{Digest, Md5};

use crate::api::Options;

/// Helm allows no longer release name.
const MAX_LENGTH: usize = 53;
/// A name that is too long ends in a dash and this many digits of its hash.
const SUFFIX_DIGITS: usize = 5;

fn short_hash(text: &str, digits: usize) -> String {
    hex::encode(Md5::digest(text))[..digits].to_owned()
}

fn is_plain(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}

/// Turns a path into a name, as Fleet does. A hash keeps apart the paths that would otherwise give the same name.
pub fn normalise(text: &str) -> String {
    let mut dashed = text.replace('/', "-");
    if dashed.contains(|c| !is_plain(c) && c != '-') {
        dashed = format!("{dashed}-{}", short_hash(&dashed, 8));
    }
    let lower_case = dashed.to_lowercase();
    let words: Vec<_> = lower_case.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    if name.is_empty() {
        return short_hash(text, 24);
    }
    if name.len() <= MAX_LENGTH {
        return name;
    }
    let start = name[..MAX_LENGTH - SUFFIX_DIGITS - 1].trim_end_matches('-');
    format!("{start}-{}", short_hash(&name, SUFFIX_DIGITS))
}

/// The name of a bundle's Helm release.
pub fn release_name(bundle: &str, options: &Options) -> String {
    let given = &options.helm.release_name;
    if given.is_empty() { normalise(bundle) } else { given.clone() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_fleets() {
        for (path, name) in [
            ("my.app", "my-app-deaa787f"),
            ("sample/single-cluster/helm", "sample-single-cluster-helm"),
            ("sample/qa-test-apps/overrideTargets", "sample-qa-test-apps-overridetargets-73f40c00"),
            ("sample/apps/my_app/v1.2", "sample-apps-my-app-v1-2-2122abc4"),
            (
                "sample/single-cluster/helm-multi-chart/rancher-monitoring-crd",
                "sample-single-cluster-helm-multi-chart-rancher-5238b",
            ),
        ] {
            assert_eq!(super::normalise(path), name);
        }
    }
}
