//! How a rollback differs from any other change: it spares data, and it runs old hooks and Jobs again.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::change::Comparison;
use super::renderer::Rendered;
use crate::api::{HookEvent, PinOptions};

pub type RenderedBundles<'a> = BTreeMap<&'a str, Arc<Rendered>>;

pub fn amend(comparison: &mut Comparison, before: &RenderedBundles, after: &RenderedBundles, options: PinOptions) {
    comparison.kept.extend(comparison.before.keys().filter(|id| id.holds_data()).cloned());
    let runs = &mut comparison.runs;
    for (_, leaving) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
        runs.extend(leaving.hooks_at(&[HookEvent::PreDelete, HookEvent::PostDelete]).cloned());
    }
    for (_, revision) in after.iter().filter(|(name, revision)| before.get(*name) != Some(revision)) {
        runs.extend(revision.hooks_at(&[HookEvent::PreApply, HookEvent::Apply, HookEvent::PostApply]).cloned());
        for (id, object) in &revision.objects {
            if id.is_job() && !revision.hooks.contains_key(id) && comparison.before.get(id) != Some(object) {
                runs.insert(id.clone());
            }
        }
    }
    if options.no_hooks {
        for id in std::mem::take(runs) {
            comparison.before.remove(&id);
            comparison.after.remove(&id);
        }
    }
}
