//! The Secrets that a GitRepo's Job is given.

use kube::ResourceExt;

use crate::api::{Failure, GitRepo, Reason, digest};
use crate::controller::Context;
use crate::runtime::Key;

const DEFAULT_GIT_SECRET: &str = "gitcredential";

/// Empty names are not mounted.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    pub git: String,
    pub verify: String,
    pub helm: String,
    /// Changes when any of them does.
    pub versions: String,
    pub missing: Option<Failure>,
}

fn named(repo: &GitRepo) -> [(&'static str, &str); 3] {
    let spec = &repo.spec;
    [
        ("clientSecretName", &spec.client_secret_name),
        ("verify.secretName", spec.verify.as_ref().map_or("", |verify| &verify.secret_name)),
        match &spec.helm_secret_name_for_paths {
            name if name.is_empty() => ("helmSecretName", &spec.helm_secret_name),
            name => ("helmSecretNameForPaths", name),
        },
    ]
}

pub fn uses(repo: &GitRepo, secret: &str) -> bool {
    named(repo).iter().any(|(_, name)| *name == secret)
        || (secret == DEFAULT_GIT_SECRET && repo.spec.client_secret_name.is_empty())
}

/// The versions are those of the git, verify and Helm Secrets, in that order.
fn versions_digest(versions: &[Option<String>; 3]) -> String {
    digest(versions)
}

impl Secrets {
    pub fn of(repo: &GitRepo, context: &Context) -> Self {
        let version =
            |name: &str| context.secrets.get(&Key::of(repo).sibling(name)).and_then(|secret| secret.resource_version());
        let missing = named(repo).into_iter().find(|(_, name)| !name.is_empty() && version(name).is_none()).map(
            |(field, name)| {
                Failure::transient(
                    Reason::SecretNotFound,
                    format!("spec.{field} names the Secret {name}, which does not exist"),
                )
            },
        );
        let [mut git, verify, helm] = named(repo).map(|(_, name)| name.to_owned());
        if git.is_empty() && version(DEFAULT_GIT_SECRET).is_some() {
            git = DEFAULT_GIT_SECRET.into();
        }
        Self {
            versions: versions_digest(&[&git, &verify, &helm].map(|name| version(name))),
            git,
            verify,
            helm,
            missing,
        }
    }
}

#[cfg(test)]
mod tests {
    /// If it moved, an upgrade would read every failed commit again.
    #[test]
    fn the_versions_digest_is_the_released_one() {
        assert_eq!(super::versions_digest(&[Some("12".into()), None, Some("34".into())]), "117dd3112a77793d1595");
    }
}
