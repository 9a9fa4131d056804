//! What the annotations of Towline, Argo CD, Flux and Helm say about how an object is deployed.

use serde_json::Value;

use crate::api::names::REPLACE_ANNOTATION;
use crate::api::{Failure, HookEvent, Reason};
use crate::manifest::HOOK_ANNOTATIONS;

const OWN_HOOK: &str = HOOK_ANNOTATIONS[0];
const OWN_WAVE: &str = "towline.dev/wave";
const ARGO_HOOK: &str = HOOK_ANNOTATIONS[1];
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";
const ARGO_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
pub const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const HELM_HOOK: &str = HOOK_ANNOTATIONS[2];
const HELM_WEIGHT: &str = "helm.sh/hook-weight";
pub const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// Towline does as these ask, or always has the effect that they ask for.
const HONOURED_OPTIONS: [&str; 11] = [
    "Prune=false",
    "Prune=true",
    "Prune=confirm",
    "Delete=false",
    "Delete=confirm",
    "Force=true",
    "Replace=true",
    "Replace=false",
    "ServerSideApply=true",
    "SkipDryRunOnMissingResource=true",
    "PruneLast=true",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Object,
    Hook(Vec<HookEvent>),
    /// It is neither applied nor pruned.
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a mark of its own")]
pub struct Marks {
    pub role: Role,
    pub wave: i32,
    /// Helm runs the hooks of one weight one after another, where Argo CD starts them together.
    pub runs_alone: bool,
    /// It says in so many words that an earlier object of its name is to be deleted.
    pub delete_before_creation: bool,
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
    /// It is deleted and made again when an immutable field differs.
    pub replaces: bool,
    /// It is created if it is missing, and otherwise left alone.
    pub creates_only: bool,
    /// These name the marks that cannot be honoured.
    pub warnings: Vec<String>,
}

/// The items of an annotation that holds a list.
pub fn items<'a>(metadata: &'a Value, key: &str) -> Vec<&'a str> {
    let list = metadata["annotations"][key].as_str().unwrap_or_default();
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Flux reads its marks from labels too, and in any case.
pub fn flux_says(metadata: &Value, mark: &str, value: &str) -> bool {
    let key = format!("kustomize.toolkit.fluxcd.io/{mark}");
    let has_it = |place: &str| metadata[place][&key].as_str().is_some_and(|found| found.eq_ignore_ascii_case(value));
    has_it("annotations") || has_it("labels")
}

/// Whether Flux would neither apply nor prune the object. People put this on a live object during an incident.
pub fn is_hands_off(metadata: &Value) -> bool {
    flux_says(metadata, "reconcile", "disabled") || flux_says(metadata, "ssa", "Ignore")
}

fn event_named(annotation: &str, word: &str) -> Option<HookEvent> {
    let word = if annotation == HELM_HOOK { word.to_lowercase() } else { word.to_owned() };
    match (annotation, word.as_str()) {
        (OWN_HOOK, "pre-apply") | (ARGO_HOOK, "PreSync") | (HELM_HOOK, "pre-install" | "pre-upgrade") => {
            Some(HookEvent::PreApply)
        }
        (ARGO_HOOK, "Sync") => Some(HookEvent::Apply),
        (OWN_HOOK, "post-apply") | (ARGO_HOOK, "PostSync") | (HELM_HOOK, "post-install" | "post-upgrade") => {
            Some(HookEvent::PostApply)
        }
        (OWN_HOOK, "on-failure") | (ARGO_HOOK, "SyncFail") => Some(HookEvent::OnFailure),
        (OWN_HOOK | HELM_HOOK, "pre-delete") | (ARGO_HOOK, "PreDelete") => Some(HookEvent::PreDelete),
        (HELM_HOOK, "post-delete") | (ARGO_HOOK, "PostDelete") => Some(HookEvent::PostDelete),
        _ => None,
    }
}

/// A typo in Towline's own mark is an error, because a migration would silently be left out.
pub fn check_own_hook(manifest: &Value) -> Result<(), Failure> {
    let Some(word) =
        items(&manifest["metadata"], OWN_HOOK).into_iter().find(|word| event_named(OWN_HOOK, word).is_none())
    else {
        return Ok(());
    };
    let problem = format!("{OWN_HOOK} takes pre-apply, post-apply, on-failure and pre-delete, and not {word}");
    Err(Failure::permanent(Reason::InvalidManifest, problem))
}

impl Marks {
    pub fn of(manifest: &Value) -> Self {
        let metadata = &manifest["metadata"];
        let options = items(metadata, ARGO_OPTIONS);
        let policies = [items(metadata, ARGO_DELETE_POLICY), items(metadata, HELM_DELETE_POLICY)].concat();
        let mut marks = Self {
            delete_before_creation: policies.contains(&"BeforeHookCreation")
                || policies.contains(&"before-hook-creation"),
            delete_on_success: policies.contains(&"HookSucceeded") || policies.contains(&"hook-succeeded"),
            delete_on_failure: policies.contains(&"HookFailed") || policies.contains(&"hook-failed"),
            replaces: metadata["annotations"][REPLACE_ANNOTATION] == "enabled"
                || flux_says(metadata, "force", "enabled")
                || options.contains(&"Force=true"),
            creates_only: flux_says(metadata, "ssa", "IfNotPresent"),
            ..Self::default()
        };
        marks.read_role(metadata);
        marks.read_wave(metadata);
        marks.warn_of_options(&options);
        marks
    }

    pub fn is_hook(&self) -> bool {
        matches!(self.role, Role::Hook(_))
    }

    pub fn runs_at(&self, event: HookEvent) -> bool {
        matches!(&self.role, Role::Hook(events) if events.contains(&event))
    }

    fn read_role(&mut self, metadata: &Value) {
        if is_hands_off(metadata) {
            self.role = Role::Skipped;
            return;
        }
        let annotation = HOOK_ANNOTATIONS.into_iter().find(|key| !items(metadata, key).is_empty());
        let Some(annotation) = annotation else { return };
        let mut events = Vec::new();
        for word in items(metadata, annotation) {
            match event_named(annotation, word) {
                Some(event) if events.contains(&event) => {}
                Some(event) => events.push(event),
                // Helm 2 marked CRDs in this way, and they are ordinary objects today.
                None if word == "crd-install" => return,
                None if annotation == ARGO_HOOK && word == "Skip" => {}
                None => self.warnings.push(format!("it is never run for {annotation}: {word}")),
            }
        }
        self.runs_alone = annotation == HELM_HOOK;
        self.role = if events.is_empty() { Role::Skipped } else { Role::Hook(events) };
    }

    fn read_wave(&mut self, metadata: &Value) {
        for key in [OWN_WAVE, ARGO_WAVE, HELM_WEIGHT] {
            let Some(text) = metadata["annotations"][key].as_str() else { continue };
            if let Ok(wave) = text.trim().parse() {
                self.wave = wave;
                return;
            }
            self.warnings.push(format!("{key} is passed over, because it is no whole number"));
        }
    }

    fn warn_of_options(&mut self, options: &[&str]) {
        for option in options.iter().filter(|option| !HONOURED_OPTIONS.contains(option)) {
            self.warnings.push(format!("the sync option {option} has no effect"));
        }
        if options.contains(&"Force=true") {
            self.warnings.push("Force=true recreates it only when an immutable field changes".into());
        } else if options.contains(&"Replace=true") {
            self.warnings.push("Replace=true has no effect, because it is applied on the server's side".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use HookEvent::{Apply, OnFailure, PostApply, PostDelete, PreApply, PreDelete};
    use serde_json::json;

    use super::*;

    fn marks(annotations: &Value) -> Marks {
        Marks::of(&json!({"metadata": {"annotations": annotations}}))
    }

    #[test]
    fn each_tools_words_name_the_same_events() {
        for (annotations, role, warnings) in [
            (json!({}), Role::Object, 0),
            (json!({OWN_HOOK: "pre-apply, on-failure"}), Role::Hook(vec![PreApply, OnFailure]), 0),
            (json!({ARGO_HOOK: "Sync,PostSync,PostDelete"}), Role::Hook(vec![Apply, PostApply, PostDelete]), 0),
            (json!({HELM_HOOK: "pre-install,Pre-Upgrade,pre-delete"}), Role::Hook(vec![PreApply, PreDelete]), 0),
            (json!({ARGO_HOOK: "PostSync", HELM_HOOK: "pre-install"}), Role::Hook(vec![PostApply]), 0),
            (json!({HELM_HOOK: "post-upgrade,post-rollback"}), Role::Hook(vec![PostApply]), 1),
            (json!({HELM_HOOK: "crd-install"}), Role::Object, 0),
            (json!({HELM_HOOK: "test"}), Role::Skipped, 1),
            (json!({ARGO_HOOK: "presync"}), Role::Skipped, 1),
            (json!({ARGO_HOOK: "Skip"}), Role::Skipped, 0),
            (json!({"kustomize.toolkit.fluxcd.io/ssa": "ignore"}), Role::Skipped, 0),
            (json!({ARGO_OPTIONS: "Prune=false, Validate=false"}), Role::Object, 1),
        ] {
            let marks = marks(&annotations);
            assert_eq!(marks.role, role, "{annotations}");
            assert_eq!(marks.warnings.len(), warnings, "{annotations}");
        }
    }

    #[test]
    fn a_typo_in_our_own_mark_is_refused() {
        for (events, is_valid) in [("pre-apply,post-apply", true), ("pre-apply,post-aply", false)] {
            assert_eq!(check_own_hook(&json!({"metadata": {"annotations": {OWN_HOOK: events}}})).is_ok(), is_valid);
        }
    }

    #[test]
    fn the_first_wave_that_is_a_number_counts() {
        for (annotations, wave) in [
            (json!({OWN_WAVE: "-1", ARGO_WAVE: "2"}), -1),
            (json!({ARGO_WAVE: " 2 ", HELM_WEIGHT: "3"}), 2),
            (json!({ARGO_WAVE: "soon", HELM_WEIGHT: "3"}), 3),
            (json!({OWN_WAVE: "1.5"}), 0),
        ] {
            assert_eq!(marks(&annotations).wave, wave, "{annotations}");
        }
    }
}
