//! The pauses and pins of a GitRepo, in words.

use crate::api::names::{PAUSE_NOTE_ANNOTATION, PIN_NOTE_ANNOTATION};
use crate::api::text::short;
use crate::api::{GitRepo, GitRepoSpec, Note, Reason};

pub fn describe_pause(repo: &GitRepo) -> Option<String> {
    repo.spec.paused.then(|| format!("paused{}", Note::read(repo, PAUSE_NOTE_ANNOTATION)))
}

pub fn describe_pins(repo: &GitRepo) -> Option<String> {
    let spec = &repo.spec;
    let mut pins = Vec::new();
    if !spec.pinned_snapshot.is_empty() {
        pins.push(format!("pinned as {}", spec.pinned_snapshot));
    }
    for (bundle, snapshot) in &spec.pinned_bundles {
        pins.push(format!("bundle {bundle} pinned as {snapshot}"));
    }
    spec.has_pin().then(|| format!("{}{}", pins.join(", "), Note::read(repo, PIN_NOTE_ANNOTATION)))
}

/// The reason of `Ready`, with any pause or pin. Those take the place of `Deployed`, which would hide them.
pub fn state_of(spec: &GitRepoSpec, reason: &Reason) -> String {
    let mut words = Vec::new();
    if spec.paused {
        words.push(Reason::Paused.as_str());
    }
    if spec.has_pin() {
        words.push(Reason::Pinned.as_str());
    }
    if words.is_empty() || (*reason != Reason::Deployed && !words.contains(&reason.as_str())) {
        words.push(reason.as_str());
    }
    words.join(",")
}

/// The commit that runs, and the head of the ref if that is another. It is one word, for scripts that split columns.
pub fn describe_commits(running: &str, head: &str) -> String {
    if head.is_empty() || (!running.is_empty() && head.starts_with(running)) {
        return running.to_owned();
    }
    let running = if running.is_empty() { "none" } else { running };
    format!("{running}(head:{})", short(head))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn a_pause_or_a_pin_shows_beside_any_trouble() {
        for (mut spec, reason, expected) in [
            (json!({}), Reason::Deployed, "Deployed"),
            (json!({"paused": true}), Reason::Deployed, "Paused"),
            (json!({"paused": true, "pinnedSnapshot": "a"}), Reason::Paused, "Paused,Pinned"),
            (json!({"pinnedBundles": {"web": "a"}}), Reason::NotHealthy, "Pinned,NotHealthy"),
        ] {
            spec["repo"] = "".into();
            assert_eq!(state_of(&from_json(spec), &reason), expected);
        }
    }

    #[test]
    fn a_note_stays_one_harmless_line_and_may_be_missing() {
        let full = json!({"by": "ops", "at": "2026-01-01T03:00:00.5Z", "reason": "disk\nfull\u{1b}"}).to_string();
        for (note, expected) in [(&*full, "paused by ops at 2026-01-01T03:00:00Z (disk full )"), ("{", "paused")] {
            let metadata = json!({"annotations": {PAUSE_NOTE_ANNOTATION: note}});
            let repo = from_json(json!({"metadata": metadata, "spec": {"repo": "", "paused": true}}));
            assert_eq!(describe_pause(&repo).unwrap(), expected);
        }
    }
}
