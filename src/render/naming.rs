//! Fleet's bundle and release names.

use md5::{Digest, Md5};

const MAX_NAME: usize = 53;

fn md5(text: &str, digits: usize) -> String {
    hex::encode(Md5::digest(text))[..digits].to_owned()
}

pub fn normalise(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let mut name = text.replace('/', "-");
    if name.contains(|c| !is_plain(c) && c != '-') {
        name = format!("{name}-{}", md5(&name, 8));
    }
    let name =
        name.to_lowercase().split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match name.len() {
        0 => md5(text, 24),
        1..=MAX_NAME => name,
        _ => format!("{}-{}", name[..47].trim_end_matches('-'), md5(&name, 5)),
    }
}

/// The name of a bundle's Helm release.
pub fn release_name(bundle: &str, options: &crate::api::Options) -> String {
    Some(&options.helm.release_name).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| normalise(bundle))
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
