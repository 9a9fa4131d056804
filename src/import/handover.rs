//! Gathers the GitRepos of an import, and the steps that they call for whichever tool they come from.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::credentials::credential_keys;
use super::draft::{Draft, has_its_own_agent};
use super::request::{Conversion, Request};
use super::resource::Resource;
use super::steps;
use crate::api::text::shell_word;
use crate::content::child;
use crate::manifest::text_at;
use crate::render::naming::normalise;

pub struct Handover<'a> {
    request: &'a Request<'a>,
    pub conversion: Conversion,
    /// The namespace and name of each GitRepo.
    names: BTreeSet<(String, String)>,
    admin_namespaces: BTreeSet<String>,
    secret_commands: BTreeSet<String>,
    /// The new directories whose files seem to have a credential.
    unfit_for_git: BTreeSet<String>,
    commits: BTreeSet<String>,
    /// The arguments that name each GitRepo that is not paused.
    active: Vec<String>,
    paused: Vec<String>,
    /// What the other tool must go on deploying.
    staying: Vec<String>,
}

impl<'a> Handover<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        Self {
            request,
            conversion: Conversion::default(),
            names: BTreeSet::new(),
            admin_namespaces: BTreeSet::new(),
            secret_commands: BTreeSet::new(),
            unfit_for_git: BTreeSet::new(),
            commits: BTreeSet::new(),
            active: Vec::new(),
            paused: Vec::new(),
            staying: Vec::new(),
        }
    }

    pub fn warn(&mut self, resource: &Resource<'_>, warning: &str) {
        let warning = format!("{resource}: {warning}");
        if !self.conversion.warnings.contains(&warning) {
            self.conversion.warnings.push(warning);
        }
    }

    pub fn leave(&mut self, resource: &Resource<'_>, why: &str) {
        self.warn(resource, &format!("it is not converted, because {why}"));
        self.staying.push(resource.to_string());
    }

    /// Gives the draft a name that no other GitRepo of its namespace has. `qualifier` goes before one that is taken.
    pub fn name(&mut self, draft: &mut Draft, qualifier: &str) {
        let qualified = format!("{qualifier}-{}", draft.name);
        let numbered = (2..).map(|number| format!("{qualified}-{number}"));
        let mut candidates =
            [draft.name.clone(), qualified.clone()].into_iter().chain(numbered).map(|name| normalise(&name));
        draft.name =
            candidates.find(|name| self.names.insert((draft.namespace.clone(), name.clone()))).unwrap_or_default();
    }

    pub fn add(&mut self, origin: &Resource<'_>, draft: Draft) {
        for warning in &draft.warnings {
            self.warn(origin, warning);
        }
        let credentials_in_files = credential_keys(&json!([draft.values, draft.keys]));
        let credentials_in_variables = credential_keys(&draft.spec["variables"]);
        for key in credentials_in_files.iter().chain(&credentials_in_variables).collect::<BTreeSet<_>>() {
            self.conversion.possible_secrets.push(format!("{origin} seems to have a credential under {key:?}"));
        }
        if draft.spec["serviceAccount"].is_null() {
            self.admin_namespaces.insert(draft.namespace.clone());
        }
        for secret in draft.secrets.iter().filter(|secret| secret.namespace != draft.namespace) {
            let unmarked = json!({"labels": null, "annotations": null});
            self.secret_commands.insert(steps::copy_command(
                &shell_word(&secret.name),
                &secret.namespace,
                &draft.namespace,
                unmarked,
            ));
        }
        self.secret_commands.extend(draft.secret_commands.iter().cloned());
        if let Some(new_files) = self.request.new_files.as_ref().filter(|_| draft.wants_files) {
            if !credentials_in_files.is_empty() {
                self.unfit_for_git.insert(format!("./{}", child(&new_files.path, &draft.directory())));
            }
            let refs = ["/branch", "/revision", "/semver"].map(|field| text_at(&draft.spec, field)).concat();
            let at = if refs.is_empty() { String::new() } else { format!(" at {refs}") };
            self.commits.insert(format!(
                "Commit and push the new files, so that {}{at} has them in ./{}",
                text_at(&draft.spec, "/repo"),
                new_files.path
            ));
        }
        let repos = if draft.is_paused() { &mut self.paused } else { &mut self.active };
        repos.push(format!("-n {} {}", shell_word(&draft.namespace), draft.name));
        draft.clusters.iter().for_each(|cluster| self.add_cluster(cluster));
        let repo = draft.finish(self.request.new_files.as_ref(), &mut self.conversion.files);
        self.conversion.objects.push(repo);
    }

    fn add_cluster(&mut self, cluster: &Value) {
        if !self.conversion.objects.contains(cluster) {
            self.conversion.objects.push(cluster.clone());
        }
    }

    /// Returns what must be done while the other tool still runs. `unread` is what it obeys outside its resources.
    pub fn preparations(&self, tool: &str, unread: &str) -> Vec<String> {
        let mut all = vec![format!("These were not read, so see whether you depend on any: {unread}.")];
        all.extend(steps::give_rights(tool, &self.admin_namespaces));
        all.extend(self.unfit_for_git.iter().map(|directory| {
            format!(
                "Move any credential in {directory} into a Secret, or into an encrypted values.yaml (docs/secrets.md)."
            )
        }));
        all.extend(self.commits.iter().cloned());
        all.extend(steps::with_commands(
            "Make the Secrets that the GitRepos need:",
            self.secret_commands.iter().cloned(),
        ));
        all.push(steps::compare(&self.conversion.objects));
        all
    }

    /// Returns the steps in which Towline takes over.
    pub fn takeover(&self) -> Vec<String> {
        let clusters =
            self.conversion.objects.iter().filter(|object| object["kind"] == "Cluster" && has_its_own_agent(object));
        let joins = clusters.map(|cluster| {
            let namespace = shell_word(text_at(cluster, "/metadata/namespace"));
            format!("towline cluster add {} -n {namespace}", text_at(cluster, "/metadata/name"))
        });
        let mut all = vec![steps::APPLY.to_owned()];
        all.extend(steps::with_commands("Join each other cluster with the command that this prints:", joins));
        // This comes before any wait, since a GitRepo may depend on a paused one.
        all.extend(steps::with_commands(
            "These are paused, and have taken nothing over. Unpause each whose newest commit may be deployed.\n   \
             Leave any other, and what depends on it, out of the steps below, and keep the old tool for them:",
            self.paused.iter().map(|repo| format!("towline unpause {repo}")),
        ));
        all.extend(steps::wait_for(&self.active));
        all.extend(steps::with_commands(
            "Wait for those that you have unpaused:",
            self.paused.iter().map(|repo| format!("towline sync {repo}")),
        ));
        all
    }

    /// `uninstall` is the last step, unless the tool is still needed.
    pub fn finish(mut self, tool: &str, mut steps: Vec<String>, uninstall: &str) -> Conversion {
        let staying = self.staying.join(", ");
        steps.push(if staying.is_empty() {
            uninstall.into()
        } else {
            format!("Keep {tool} for what is not converted: {staying}")
        });
        self.conversion.steps = steps;
        self.conversion
    }
}
