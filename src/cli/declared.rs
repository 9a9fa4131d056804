//! Towline's resources as files declare them, for the commands that need not find them on a cluster.

use std::path::PathBuf;

use anyhow::{Context, bail};
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::input::{Written, written_in_files};
use crate::api::{Cluster, ClusterGroup, GitRepo, SourceKind, SourceObject};
use crate::manifest::{SecretData, drop_nulls, secret_data, text_at};
use crate::render::conformance::{Schemas, Verdict};
use crate::render::customize::ClusterFacts;
use crate::render::finish::normalise;
use crate::render::sources::Sources;
use crate::view::{Level, Mistake, Place};

pub struct Declared {
    objects: Vec<Written>,
    /// The kinds, versions and fields that Towline does not have.
    pub mistakes: Vec<Mistake>,
}

impl Declared {
    /// Fails at a mistake. The API server would refuse it too, and without that part something else would be rendered.
    pub fn in_files(files: &[PathBuf]) -> anyhow::Result<Self> {
        let declared = Self::with_mistakes(files)?;
        if let Some(mistake) = declared.mistakes.first() {
            bail!("{}", mistake.message);
        }
        Ok(declared)
    }

    pub fn with_mistakes(files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut schemas = Schemas::new(Vec::new());
        let mut declared = Self { objects: Vec::new(), mistakes: Vec::new() };
        for mut written in written_in_files(files)? {
            normalise(&mut written.object.value);
            if is_towlines(&written.object.value) {
                declared.mistakes.extend(unknown_parts(&written, &mut schemas));
            }
            declared.objects.push(written);
        }
        Ok(declared)
    }

    /// Returns the GitRepos of this name, or all of them. It fails if there is none.
    pub fn repos(&self, name: Option<&str>, namespace: Option<&str>) -> anyhow::Result<Vec<GitRepo>> {
        let mut repos: Vec<GitRepo> = self.all("GitRepo")?;
        repos.retain(|repo| name.is_none_or(|name| repo.name_any() == name) && may_be_in(repo, namespace));
        if repos.is_empty() {
            bail!("the files have no GitRepo {}", name.unwrap_or("of Towline's"));
        }
        Ok(repos)
    }

    /// Returns the line with the GitRepo's name.
    pub fn place_of(&self, repo: &GitRepo) -> Option<Place> {
        let declares_it = |written: &&Written| {
            let object = &written.object.value;
            let has_its_name = text_at(object, "/metadata/name") == repo.name_any();
            let is_in_its_namespace = may_be_in(repo, object["metadata"]["namespace"].as_str());
            is_towlines(object) && object["kind"] == "GitRepo" && has_its_name && is_in_its_namespace
        };
        let written = self.objects.iter().find(declares_it)?;
        Some(Place { file: written.object.file.clone(), line: written.line_of(&["metadata".into(), "name".into()]) })
    }

    pub fn clusters_beside(&self, repo: &GitRepo) -> anyhow::Result<Vec<ClusterFacts>> {
        let namespace = repo.metadata.namespace.as_deref();
        let mut groups: Vec<ClusterGroup> = self.all("ClusterGroup")?;
        groups.retain(|group| may_be_in(group, namespace));
        let clusters: Vec<Cluster> = self.all("Cluster")?;
        let beside = clusters.iter().filter(|cluster| may_be_in(*cluster, namespace));
        Ok(beside.map(|cluster| ClusterFacts::of(cluster, &groups)).collect())
    }

    /// The ConfigMaps and Secrets, for variables.
    pub fn sources(&self) -> Sources {
        let source = |object: &Value| {
            let kind = text_at(object, "/kind").parse().ok()?;
            Some((SourceObject { kind, name: text_at(object, "/metadata/name").into() }, Some(object.clone())))
        };
        self.values().filter_map(source).collect()
    }

    pub fn secret(&self, name: &str) -> SecretData {
        let secret = self.sources().remove(&SourceObject { kind: SourceKind::Secret, name: name.into() }).flatten();
        secret.and_then(|secret| serde_json::from_value(secret).ok()).map(secret_data).unwrap_or_default()
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().map(|written| &written.object.value)
    }

    fn all<K: DeserializeOwned>(&self, kind: &str) -> anyhow::Result<Vec<K>> {
        let is_wanted = |object: &&Value| object["kind"] == kind && is_towlines(object);
        let read = |object: &Value| {
            let mut tidy = object.clone();
            drop_nulls(&mut tidy);
            // In Helm values, a null removes a default.
            if let Some(bundles) = tidy.pointer_mut("/spec/bundles") {
                bundles.clone_from(&object["spec"]["bundles"]);
            }
            serde_json::from_value(tidy).with_context(|| format!("{kind} {}", text_at(object, "/metadata/name")))
        };
        self.values().filter(is_wanted).map(read).collect()
    }
}

fn unknown_parts(written: &Written, schemas: &mut Schemas) -> Vec<Mistake> {
    let mistake = |field: &[String], problem: &str| Mistake {
        level: Level::Error,
        file: Some(written.object.file.clone()),
        line: Some(written.line_of(field)),
        message: format!("{}: {}: {problem}", written.object.id(), field.join(".")),
    };
    let Verdict::Checked(violations) = schemas.check(&written.object) else {
        return vec![mistake(&["kind".into()], "Towline has no such kind")];
    };
    let unknown = violations.iter().filter(|violation| violation.is_unknown_field || violation.path == ["apiVersion"]);
    unknown.map(|violation| mistake(&violation.path, &violation.problem)).collect()
}

fn is_towlines(object: &Value) -> bool {
    text_at(object, "/apiVersion").starts_with("towline.dev/")
}

pub fn only_one(mut repos: Vec<GitRepo>) -> anyhow::Result<GitRepo> {
    if repos.len() > 1 {
        let names: Vec<_> = repos.iter().map(ResourceExt::name_any).collect();
        bail!("the files have several GitRepos, so choose one by its name and namespace: {}", names.join(", "));
    }
    repos.pop().context("the files have no GitRepo")
}

fn may_be_in(resource: &impl ResourceExt, namespace: Option<&str>) -> bool {
    resource.namespace().zip(namespace).is_none_or(|(own, wanted)| own == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unknown_field_kind_and_version_has_its_line() {
        let text = "apiVersion: towline.dev/v1alpha1\nkind: GitRepo\nmetadata: {name: app}\nspec:\n  repo: https://git.test/a\n  brunch: main\n---\n\
            kind: List\nitems:\n- apiVersion: towline.dev/v1alpha1\n  kind: Clutser\n  metadata: {name: edge}\n---\n\
            apiVersion: towline.dev/v1\nkind: Cluster\nmetadata: {name: far}\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let files = [file.path().to_owned()];
        let mistakes = Declared::with_mistakes(&files).unwrap().mistakes;
        assert_eq!(mistakes.iter().map(|mistake| mistake.line).collect::<Vec<_>>(), [Some(6), Some(11), Some(14)]);
        assert!(Declared::in_files(&files).is_err_and(|error| error.to_string().contains("spec.brunch")));
    }

    #[test]
    fn gitrepos_of_one_name_have_each_their_line() {
        let repo =
            "apiVersion: towline.dev/v1alpha1\nkind: GitRepo\nmetadata: {name: app, namespace: a}\nspec: {repo: r}\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{repo}---\n{}", repo.replace("namespace: a", "namespace: b"))).unwrap();
        let declared = Declared::in_files(&[file.path().to_owned()]).unwrap();
        let repos = declared.repos(None, None).unwrap();
        assert_eq!(repos.iter().map(|repo| declared.place_of(repo).unwrap().line).collect::<Vec<_>>(), [3, 8]);
    }
}
