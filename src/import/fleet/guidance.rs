//! What the user must know and do, besides applying the converted resources.

use std::collections::BTreeSet;

use super::object::FleetObject;
use crate::api::names::SYSTEM_NAMESPACE;
use crate::api::text::shell_word;

#[derive(Default)]
pub struct Guidance {
    pub warnings: Vec<String>,
    /// The namespaces whose GitRepos deployed with all the rights of Fleet's agent.
    admin_namespaces: BTreeSet<String>,
    /// The steps that only some objects call for, such as creating an account.
    extra_steps: BTreeSet<String>,
    /// The arguments that name each GitRepo to kubectl.
    repo_arguments: Vec<String>,
}

impl Guidance {
    pub(super) fn warn(&mut self, object: &FleetObject<'_>, warning: &str) {
        self.warnings.push(format!("{object}: {warning}"));
    }

    pub(super) fn add_admin_namespace(&mut self, namespace: &str) {
        self.admin_namespaces.insert(namespace.to_owned());
    }

    pub(super) fn add_step(&mut self, step: String) {
        self.extra_steps.insert(step);
    }

    pub(super) fn add_repo(&mut self, repo: &FleetObject<'_>) {
        self.repo_arguments.push(format!("-n {} {}", shell_word(repo.effective_namespace()), shell_word(repo.name)));
    }

    /// Returns what is left to do, in order.
    pub fn steps(&self) -> Vec<String> {
        let pause = self.step_for_each_repo("Pause Fleet, or it would deploy again what Towline takes over:", |repo| {
            format!(r#"patch gitrepos.fleet.cattle.io {repo} --type merge -p '{{"spec":{{"paused":true}}}}'"#)
        });
        let wait = self.step_for_each_repo("Wait until everything has been taken over:", |repo| {
            format!("wait --for=condition=Ready --timeout=10m gitrepos.towline.dev {repo}")
        });
        let delete = self.step_for_each_repo("Only then delete Fleet's GitRepos:", |repo| {
            format!("delete gitrepos.fleet.cattle.io {repo}")
        });

        let mut steps = Vec::new();
        steps.extend(self.rights_step());
        steps.extend(pause);
        steps.push("Apply the YAML that this command printed.".to_owned());
        steps.extend(self.extra_steps.iter().cloned());
        steps.extend(wait);
        steps.extend(delete);
        steps
    }

    fn rights_step(&self) -> Option<String> {
        if self.admin_namespaces.is_empty() {
            return None;
        }
        let mut namespaces = vec![SYSTEM_NAMESPACE];
        namespaces.extend(self.admin_namespaces.iter().map(String::as_str));
        let list = namespaces.join(",");
        Some(format!(
            "Give Towline the rights that Fleet's agent had: helm upgrade ... --set 'adminNamespaces={{{list}}}'"
        ))
    }

    /// Returns a step with one kubectl command for each GitRepo, unless there is no GitRepo.
    fn step_for_each_repo(&self, heading: &str, command: impl Fn(&str) -> String) -> Option<String> {
        if self.repo_arguments.is_empty() {
            return None;
        }
        let mut step = heading.to_owned();
        for repo in &self.repo_arguments {
            step += "\n     kubectl ";
            step += &command(repo);
        }
        Some(step)
    }
}
