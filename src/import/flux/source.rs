//! Finds what Flux's resources refer to, and converts GitRepositories.

use serde_json::{Value, json};

use super::unit::Reference;
use crate::import::draft::{GitSource, SecretName};
use crate::import::fields::{Fields, Refusal};
use crate::import::request::Request;
use crate::import::resource::Resource;

pub struct Sources<'a> {
    pub all: &'a [Resource<'a>],
    pub request: &'a Request<'a>,
}

impl<'a> Sources<'a> {
    pub fn find(&self, reference: &Value, holder: &Resource<'_>) -> Result<Resource<'a>, Refusal> {
        let reference = Reference::of(reference, holder);
        let found = self.all.iter().find(|resource| reference.is_to(resource));
        found.copied().ok_or_else(|| format!("its source, {reference}, is not among what was read"))
    }

    /// The Kustomization that has applied a resource, unless that is the resource itself.
    pub fn parent_of(&self, child: &Resource<'_>) -> Option<Resource<'a>> {
        self.applier_of(child).filter(|applier| !applier.is_same_as(child))
    }

    /// The Kustomization of `flux bootstrap` applies itself.
    pub fn applier_of(&self, resource: &Resource<'_>) -> Option<Resource<'a>> {
        let applier = Reference::to_applier_of(resource)?;
        self.all.iter().find(|other| applier.is_to(other)).copied()
    }

    /// The GitRepository that a resource is kept in, as far as that can be told.
    pub fn home_of(&self, resource: &Resource<'_>) -> Option<Resource<'a>> {
        let is_git = |source: &Resource<'_>| source.kind == "GitRepository";
        if let Some(parent) = self.parent_of(resource) {
            return self.find(&parent.manifest["spec"]["sourceRef"], &parent).ok().filter(is_git);
        }
        match self.all.iter().copied().filter(is_git).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// `spec.ignore` is left to the caller, since it bears on one bundle's files.
pub fn git_source(repository: &Resource<'_>) -> Result<GitSource, Refusal> {
    if repository.kind != "GitRepository" {
        return Err(format!("its source is {repository}, and Towline deploys from git"));
    }
    let mut fields = Fields::new(&format!("{repository}: spec"), repository.manifest["spec"].clone());
    fields.refuse(&["/include"])?;
    let mut source = GitSource::at(&fields.text("/url"));
    source.set(git_ref(&mut fields)?);
    source.set(json!({"pollingInterval": fields.take("/interval"), "paused": fields.flag("/suspend").then_some(true)}));

    let mut refer_to = |name: String| {
        source.secrets.extend(
            (!name.is_empty()).then(|| SecretName { namespace: repository.namespace.into(), name: name.clone() }),
        );
        (!name.is_empty()).then_some(name)
    };
    let credentials = refer_to(fields.text("/secretRef/name"));
    fields.pass_if("/verify/mode", &["HEAD", "head"]);
    // Towline checks commits, which need not be signed where only tags are.
    let signers = if fields.has("/verify/mode") { None } else { refer_to(fields.text("/verify/secretRef/name")) };
    source.set(json!({"clientSecretName": credentials, "verify": {"secretName": signers}}));

    fields.pass(&["/ignore", "/recurseSubmodules", "/sparseCheckout"]);
    fields.pass_if("/provider", &["generic", "github"]);
    fields.pass_if("/timeout", &["60s", "1m0s"]);
    source.warnings.extend(fields.leftovers());
    Ok(source)
}

/// Of several fields, Flux takes the first in this order.
fn git_ref(fields: &mut Fields) -> Result<Value, Refusal> {
    let [commit, name, semver, tag, branch] =
        ["commit", "name", "semver", "tag", "branch"].map(|field| fields.text(&format!("/ref/{field}")));
    Ok(if !commit.is_empty() {
        json!({"revision": commit})
    } else if let Some(branch) = name.strip_prefix("refs/heads/") {
        json!({"branch": branch})
    } else if let Some(tag) = name.strip_prefix("refs/tags/") {
        json!({"revision": tag})
    } else if !name.is_empty() {
        return Err(format!("its ref {name} is neither a branch nor a tag"));
    } else if !semver.is_empty() {
        json!({"semver": semver})
    } else if !tag.is_empty() {
        json!({"revision": tag})
    } else {
        json!({"branch": if branch.is_empty() { "master" } else { &branch }})
    })
}
