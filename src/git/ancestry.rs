//! The earlier commits that a commit contains, as a Snapshot records them.

use super::object::CommitObject;

const MAX_ANCESTORS: usize = 100;
const DIGITS: usize = 12;

/// Returns the ids of a commit's ancestors, nearest first, as far as `find` knows their children.
pub(super) fn walk(id: &str, find: impl Fn(&str) -> Option<CommitObject>) -> Vec<String> {
    let mut found = vec![id.to_owned()];
    let mut position = 0;
    while position < found.len() && found.len() <= MAX_ANCESTORS {
        let parents = find(&found[position]).map(|commit| commit.parents).unwrap_or_default();
        for parent in parents.into_iter().take(MAX_ANCESTORS) {
            if !found.contains(&parent) {
                found.push(parent);
            }
        }
        position += 1;
    }
    found.into_iter().skip(1).take(MAX_ANCESTORS).collect()
}

/// Shortens the ids that were found, and adds those known before: the previous commit, followed by its ancestors.
pub fn recorded_ancestors(id: &str, found: &[String], known_before: &[String]) -> Vec<String> {
    // After a forced push, what the previous commit contained need not be in this one.
    let follows_on = known_before.first().is_some_and(|previous| previous == id || found.contains(previous));
    let inherited = if follows_on { known_before } else { &[] };
    let mut starts = Vec::new();
    for ancestor in found.iter().chain(inherited).filter(|ancestor| *ancestor != id) {
        let start: String = ancestor.chars().take(DIGITS).collect();
        if starts.len() < MAX_ANCESTORS && !starts.contains(&start) {
            starts.push(start);
        }
    }
    starts
}
