//! Flux's Kustomizations and HelmReleases, each as a GitRepo with one bundle.

mod chart;
mod common;
mod dependencies;
mod helm_release;
mod kustomization;
mod secrets;
mod source;
mod unit;
mod values;
mod variables;

use serde_json::json;

use self::secrets::origin_of_secrets;
use self::source::Sources;
use self::unit::{Reference, Unit};
use super::handover::Handover;
use super::request::{Conversion, Request};
use super::resource::{Resource, parents_first};
use super::steps;
use crate::manifest::list_at;

const GROUP_SUFFIX: &str = ".toolkit.fluxcd.io";
const TOOL: &str = "Flux";
const UNREAD: &str = "the flags of Flux's controllers, such as --default-service-account and --no-cross-namespace-refs";
const UNINSTALL: &str = "Uninstall Flux with `flux uninstall --keep-namespace`. \
    Without that flag the GitRepos in its namespace go too, and with them all that they deploy.";

pub fn convert(request: &Request<'_>) -> Conversion {
    let mut all = Resource::all_of(request);
    all.retain(|resource| resource.group.ends_with(GROUP_SUFFIX));
    let sources = Sources { all: &all, request };
    let mut in_order = all.clone();
    parents_first(&mut in_order, |resource| sources.parent_of(resource));

    let mut handover = Handover::new(request);
    let mut units = Vec::new();
    for resource in in_order {
        let converted = match resource.kind {
            "Kustomization" | "HelmRelease" if !resource.is_in_scope(request) => {
                Err("it is in another namespace; try -A".into())
            }
            "Kustomization" | "HelmRelease" if let Some(parent) = staying_parent_of(&resource, &units) => {
                Err(format!("{parent} stays, and would make it again"))
            }
            "Kustomization" | "HelmRelease" if resource.manifest["sops"].is_object() => {
                Err("it is encrypted; read it from the cluster".into())
            }
            "HelmRelease" if let Some(child) = all.iter().find(|child| is_deployed_by_chart(child, &resource)) => {
                Err(format!("its chart has {child}, which each upgrade would give back to Flux"))
            }
            "Kustomization" => kustomization::convert(resource, &sources),
            "HelmRelease" => helm_release::convert(resource, &sources),
            _ => {
                warn_of_other_kind(&resource, &mut handover);
                continue;
            }
        };
        match converted {
            Ok(mut unit) => {
                handover.name(&mut unit.draft, resource.namespace);
                units.push(unit);
            }
            Err(why) => handover.leave(&resource, &why),
        }
    }
    dependencies::link(&mut units, &sources);
    warn_of_what_stays(&units, &sources, &mut handover);
    for unit in &mut units {
        unit.draft.set_keys(json!({"name": unit.draft.name}));
        handover.add(&unit.resource, unit.draft.clone());
        handover.conversion.possible_secrets.extend(doubt_about_patches(&unit.resource, &sources));
    }
    let steps = steps_for(&units, &handover);
    handover.finish(TOOL, steps, UNINSTALL)
}

/// Unlike values and variables, patches cannot come from a Secret.
fn doubt_about_patches(resource: &Resource<'_>, sources: &Sources<'_>) -> Option<String> {
    let origin = origin_of_secrets(resource, sources)?;
    let has_patches = |holder, pointer| !list_at(holder, pointer).is_empty();
    let renderers = list_at(resource.manifest, "/spec/postRenderers");
    let is_patched = has_patches(resource.manifest, "/spec/patches")
        || renderers.iter().any(|renderer| has_patches(renderer, "/kustomize/patches"));
    is_patched.then(|| format!("{origin} may have put secrets into the patches of {resource}"))
}

fn warn_of_other_kind(resource: &Resource<'_>, handover: &mut Handover<'_>) {
    let instead = match resource.kind {
        "Alert" | "Provider" => "; use a Notifier",
        "Receiver" => "; use Towline's webhook",
        // A source deploys nothing by itself.
        _ if resource.group.starts_with("source.") => return,
        _ => "",
    };
    handover.warn(resource, &format!("it does not carry over{instead}"));
}

/// A parent that stays would make the resource again, and Flux would then uninstall it when it leaves git.
fn staying_parent_of(resource: &Resource<'_>, units: &[Unit<'_>]) -> Option<Reference> {
    let stays = |parent: &Reference| !units.iter().any(|unit| parent.is_to(&unit.resource));
    Reference::to_release_of(resource).or_else(|| Reference::to_parent_of(resource).filter(stays))
}

fn is_deployed_by_chart(child: &Resource<'_>, release: &Resource<'_>) -> bool {
    let deploys = matches!(child.kind, "Kustomization" | "HelmRelease");
    deploys && Reference::to_release_of(child).is_some_and(|parent| parent.is_to(release))
}

fn warn_of_what_stays(units: &[Unit<'_>], sources: &Sources<'_>, handover: &mut Handover<'_>) {
    let is_converted = |reference: &Reference| units.iter().any(|unit| reference.is_to(&unit.resource));
    let stays = |resource: &&Resource<'_>| {
        matches!(resource.kind, "Kustomization" | "HelmRelease")
            && !units.iter().any(|unit| unit.resource.is_same_as(resource))
    };
    for resource in sources.all.iter().filter(stays) {
        if let Some(parent) = Reference::to_parent_of(resource).filter(is_converted) {
            handover.warn(resource, &format!("once {parent} has gone, edits to it in git have no effect"));
        }
        let dependencies = list_at(resource.manifest, "/spec/dependsOn").iter();
        for dependency in dependencies.map(|entry| Reference::of(entry, resource)).filter(is_converted) {
            handover.warn(resource, &format!("take {dependency} out of its dependsOn, or it waits for that for ever"));
        }
    }
}

fn steps_for(units: &[Unit<'_>], handover: &Handover<'_>) -> Vec<String> {
    let suspensions = units.iter().map(|unit| {
        // Flux undoes what kubectl writes under its own name.
        let arguments = format!("{} --field-manager=flux-client-side-apply", unit.resource.arguments());
        steps::patch_command(&arguments, &json!({"spec": {"suspend": true}}))
    });
    let copies = units.iter().filter_map(|unit| unit.history_copy.clone());
    let deletions = units.iter().map(|unit| format!("kubectl delete {}", unit.resource.arguments()));

    let mut all = handover.preparations(TOOL, UNREAD);
    all.extend(steps::with_commands(
        "Suspend Flux in this order, and let any Helm upgrade that is running end:",
        suspensions,
    ));
    all.extend(steps::with_commands(
        "Copy each release's history into the release's namespace, on its cluster:",
        copies,
    ));
    all.extend(handover.takeover());
    all.extend(steps::with_commands(
        "Only then delete Flux's resources. While suspended, they take nothing with them:",
        deletions,
    ));
    all
}
