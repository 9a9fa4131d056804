//! Argo CD's Applications and ApplicationSets, as GitRepos.

mod application;
mod application_set;
mod installation;
mod source;
mod template;
mod tools;

use serde_json::json;

use self::installation::Installation;
use super::handover::Handover;
use super::request::{Conversion, Request};
use super::resource::{Resource, parents_first};
use super::steps;

const TOOL: &str = "Argo CD";
const UNREAD: &str = "argocd-cm (health checks, ignored differences, exclusions and build options), \
    the flags of Argo CD's controllers, .argocd-source.yaml files, and hidden files among plain manifests";
const UNINSTALL: &str = "Uninstall Argo CD, but keep its namespace and the Secrets there. \
    The GitRepos would go with that namespace, and with them all that they deploy.";

pub fn convert(request: &Request<'_>) -> Conversion {
    let installation = Installation::of(request);
    let mut in_order = installation.resources.clone();
    parents_first(&mut in_order, |resource| installation.parent_of(resource));

    let mut converter = Converter {
        installation: &installation,
        handover: Handover::new(request),
        leaving: Vec::new(),
        expanded: Vec::new(),
    };
    for resource in in_order {
        match resource.kind {
            "Application" | "ApplicationSet" if !resource.is_in_scope(request) => {
                converter.handover.leave(&resource, "it is in another namespace; try -A");
            }
            "Application" | "ApplicationSet" if let Some(parent) = converter.staying_parent_of(&resource) => {
                converter.handover.leave(&resource, &format!("{parent} stays, and would make it again"));
            }
            "Application" => converter.add_application(resource),
            "ApplicationSet" => converter.add_set(resource),
            "AppProject" if resource.name != "default" => {
                converter.handover.warn(
                    &resource,
                    "its limits, roles and windows do not carry over; use a Policy, RBAC and spec.windows",
                );
            }
            _ => {}
        }
    }
    let steps = converter.steps();
    converter.handover.finish(TOOL, steps, UNINSTALL)
}

struct Converter<'a> {
    installation: &'a Installation<'a>,
    handover: Handover<'a>,
    /// What is to be stopped and deleted, parents first.
    leaving: Vec<Resource<'a>>,
    /// The ApplicationSets whose GitRepos stand for all their Applications.
    expanded: Vec<Resource<'a>>,
}

impl<'a> Converter<'a> {
    fn has_parent_in(&self, resource: &Resource<'_>, list: &[Resource<'_>]) -> bool {
        self.installation.parent_of(resource).is_some_and(|parent| list.iter().any(|one| one.is_same_as(&parent)))
    }

    fn staying_parent_of(&self, resource: &Resource<'_>) -> Option<Resource<'a>> {
        self.installation.parent_of(resource).filter(|_| !self.has_parent_in(resource, &self.leaving))
    }

    fn add_application(&mut self, resource: Resource<'a>) {
        if self.has_parent_in(&resource, &self.expanded) {
            return self.leaving.push(resource);
        }
        match application::convert(&resource, self.installation) {
            Ok(mut draft) => {
                self.handover.name(&mut draft, resource.namespace);
                draft.set_keys(json!({"name": draft.name}));
                self.handover.add(&resource, draft);
                self.leaving.push(resource);
            }
            Err(why) => self.handover.leave(&resource, &why),
        }
    }

    fn add_set(&mut self, set: Resource<'a>) {
        let has_applications = self.installation.children_of(&set).next().is_some();
        match application_set::convert(&set, self.installation) {
            Ok(drafts) => {
                for mut draft in drafts {
                    self.handover.name(&mut draft, set.name);
                    // A wildcard gives several bundles, which are named after their directories.
                    if !application_set::has_wildcard(&draft.base) {
                        draft.set_keys(json!({"name": draft.name}));
                    }
                    self.handover.add(&set, draft);
                }
                if !has_applications {
                    self.handover.warn(
                        &set,
                        "the Applications that it has made were not read; stop and delete each as the steps say",
                    );
                }
                self.expanded.push(set);
            }
            Err(_) if let Some(why) = self.why_a_child_stays(&set) => return self.handover.leave(&set, &why),
            Err(why) if has_applications => {
                self.handover
                    .warn(&set, &format!("only the Applications that it has made so far are converted, because {why}"));
            }
            Err(why) => {
                return self.handover.leave(&set, &format!("{why}; read the cluster, which has its Applications"));
            }
        }
        self.leaving.push(set);
    }

    /// An Application that stays still needs its set.
    fn why_a_child_stays(&self, set: &Resource<'_>) -> Option<String> {
        self.installation.children_of(set).find_map(|child| {
            let why = application::convert(child, self.installation).err()?;
            Some(format!("{child} needs it, and stays: {why}"))
        })
    }

    /// Returns the commands that delete a set and leave its Applications.
    ///
    /// A garbage collector that lags deletes them in spite of `--cascade=orphan`, so their finalizers go first.
    fn dissolve(&self, set: &Resource<'_>) -> Vec<String> {
        let policy = json!({"preserveResourcesOnDeletion": true});
        let mut patch = json!({"spec": {"syncPolicy": policy, "template": {"metadata": {"finalizers": null}}}});
        // With an order of deletion, Argo CD itself would delete the Applications.
        if set.manifest["spec"]["strategy"]["deletionOrder"].is_string() {
            patch["spec"]["strategy"] = json!({"deletionOrder": null});
        }
        let mut commands = vec![steps::patch_command(&set.arguments(), &patch)];
        commands.extend(self.installation.children_of(set).map(drop_finalizers));
        commands.push(format!("kubectl delete {} --cascade=orphan", set.arguments()));
        commands
    }

    fn steps(&self) -> Vec<String> {
        let stops = self.leaving.iter().flat_map(|resource| match resource.kind {
            "Application" => vec![stop_syncing(resource)],
            _ => self.dissolve(resource),
        });
        let applications = self.leaving.iter().filter(|resource| resource.kind == "Application");
        let deletions = applications.map(|application| {
            format!("{} && kubectl delete {}", drop_finalizers(application), application.arguments())
        });

        let mut all = self.handover.preparations(TOOL, UNREAD);
        all.extend(steps::with_commands(
            "Argo CD puts back the finalizers of delete hooks, and those from a set's generator or templatePatch. \
             If you have any, scale its controllers to zero first.\n   \
             Stop automated syncs in this order, and let any sync that is running end:",
            stops,
        ));
        all.extend(self.handover.takeover());
        all.extend(steps::with_commands(
            "Only then delete the Applications. With a finalizer, each would take its objects with it:",
            deletions,
        ));
        all
    }
}

fn stop_syncing(application: &Resource<'_>) -> String {
    steps::patch_command(&application.arguments(), &json!({"spec": {"syncPolicy": {"automated": null}}}))
}

fn drop_finalizers(application: &Resource<'_>) -> String {
    steps::patch_command(&application.arguments(), &json!({"metadata": {"finalizers": null}}))
}
