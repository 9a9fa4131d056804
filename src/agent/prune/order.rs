//! The order of removal: the reverse of applying.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::agent::apply::ApplyPhase;
use crate::api::Entry;

/// The entries of one step go side by side, once those of the step before have gone.
pub struct RemovalStep<'a> {
    pub phase: ApplyPhase,
    pub entries: Vec<&'a Entry>,
}

/// Namespaces and CRDs go last whatever their wave, because all that they hold goes with them.
pub fn steps(entries: &[Entry]) -> Vec<RemovalStep<'_>> {
    let mut steps = BTreeMap::new();
    for entry in entries.iter().filter(|entry| !entry.id().is_release()) {
        let phase = ApplyPhase::of(&entry.id());
        let wave = if phase == ApplyPhase::Holders { i32::MIN } else { entry.wave };
        steps.entry(Reverse((wave, phase))).or_insert(RemovalStep { phase, entries: Vec::new() }).entries.push(entry);
    }
    steps.into_values().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn what_was_applied_last_goes_first() {
        let entries: Vec<Entry> = from_json(json!([
            {"kind": "Namespace", "wave": 5},
            {"kind": "ServiceAccount"},
            {"group": "apps", "kind": "Deployment"},
            {"group": "example.test", "kind": "Widget"},
            {"kind": "Secret", "wave": 1},
            {"group": "batch", "kind": "Job", "wave": -1},
            {"group": "helm.sh", "kind": "Release"},
        ]));
        let kinds: Vec<_> = steps(&entries).iter().map(|step| step.entries[0].kind.as_str()).collect();
        assert_eq!(kinds, ["Secret", "Widget", "Deployment", "ServiceAccount", "Job", "Namespace"]);
    }
}
