//! Whether a bundle may take an object that other bundles list too.

use super::owners::OtherOwner;
use crate::api::{DeploymentSpec, Entry, Failure, Reason};

/// Whether both bundles come from one GitRepo.
fn is_sibling(own: &DeploymentSpec, other: &OtherOwner) -> bool {
    let theirs = &other.deployment.spec;
    own.source_namespace == theirs.source_namespace && own.git_repo == theirs.git_repo
}

fn recorded_digest(other: &OtherOwner) -> Option<&String> {
    other.deployment.status.as_ref().map(|status| &status.inventory.recorded_digest)
}

/// Whether the other bundle has yet to take in a newer commit, and so may be about to give the object up.
fn is_behind(other: &OtherOwner) -> bool {
    let spec = &other.deployment.spec;
    !other.deployment.is_recorded() || spec.superseded || spec.removal.is_some()
}

/// A bundle of another GitRepo gives its objects up only by leaving.
fn may_hand_over(own: &DeploymentSpec, other: &OtherOwner) -> bool {
    let theirs = &other.deployment.spec;
    (theirs.removal.is_some() && !theirs.paused) || (is_sibling(own, other) && is_behind(other))
}

fn may_be_applying_an_old_commit(other: &OtherOwner) -> bool {
    let applies_what_it_recorded =
        other.active_pass.as_ref().is_some_and(|pass| pass.applying.as_ref() == recorded_digest(other));
    applies_what_it_recorded && is_behind(other) && !other.entry.stale
}

/// Fails while an object that moves between bundles could get an older commit on top of a newer one.
pub fn check_safe(
    own: &DeploymentSpec,
    wanted: &Entry,
    others: &[OtherOwner],
    is_own_pass_outdated: bool,
) -> Result<(), Failure> {
    for other in others {
        let may_undo_theirs = is_own_pass_outdated && other.entry.hash != wanted.hash;
        let may_get_old_commit = (may_hand_over(own, other) && may_be_applying_an_old_commit(other))
            || (is_sibling(own, other) && may_undo_theirs);
        if may_get_old_commit {
            return Err(Failure::transient(
                Reason::Waiting,
                format!("{} is moving to or from {}", wanted.id(), other.name()),
            ));
        }
    }
    Ok(())
}

/// Whether another bundle has this object first and wants the same. If it wants something else, that is an error.
pub fn is_shared(own: &DeploymentSpec, wanted: &Entry, others: &[OtherOwner]) -> Result<bool, Failure> {
    let is_giving_it_up = |other: &OtherOwner| other.entry.stale || may_hand_over(own, other);
    let Some(first) = others.iter().find(|other| !other.entry.shared && !is_giving_it_up(other)) else {
        return Ok(false);
    };
    if first.entry.hash == wanted.hash {
        return Ok(true);
    }
    let problem = format!("{} belongs to {}, and bundle {} wants it otherwise", wanted.id(), first.name(), own.bundle);
    Err(Failure::transient(Reason::OwnershipConflict, problem))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::agent::inventory::active_passes::ActivePass;
    use crate::testing::from_json;

    fn own_spec() -> DeploymentSpec {
        from_json(json!({"route": "Local", "sourceNamespace": "team", "gitRepo": "repo"}))
    }

    fn wanted() -> Entry {
        from_json(json!({"hash": "ours"}))
    }

    #[test]
    fn the_first_owner_decides_unless_it_is_giving_the_object_up() {
        let conflict = Err(Reason::OwnershipConflict);
        for (entry, spec, expected) in [
            (json!({"hash": "ours"}), json!({}), Ok(true)),
            (json!({"hash": "theirs"}), json!({}), conflict.clone()),
            (json!({"hash": "theirs", "stale": true}), json!({}), Ok(false)),
            (json!({"hash": "theirs", "shared": true}), json!({}), Ok(false)),
            (json!({"hash": "theirs"}), json!({"digest": "two"}), Ok(false)),
            (json!({"hash": "theirs"}), json!({"superseded": true}), Ok(false)),
            (json!({"hash": "theirs"}), json!({"removal": "Pending"}), Ok(false)),
            (json!({"hash": "theirs"}), json!({"removal": "Pending", "gitRepo": "another"}), Ok(false)),
            (json!({"hash": "theirs"}), json!({"digest": "two", "gitRepo": "another"}), conflict),
        ] {
            let shared = is_shared(&own_spec(), &wanted(), &[OtherOwner::sample(entry.clone(), &spec)]);
            assert_eq!(shared.map_err(|failure| failure.reason), expected, "{entry} {spec}");
        }
    }

    #[test]
    fn a_handover_waits_for_an_older_commit() {
        let applying = |digest: &str| Some(ActivePass { applying: Some(digest.into()) });
        for (spec, active_pass, is_own_pass_outdated, is_safe) in [
            (json!({}), None, false, true),
            (json!({}), None, true, false),
            (json!({"gitRepo": "another"}), None, true, true),
            (json!({"digest": "two"}), applying("one"), false, false),
            (json!({"digest": "two"}), applying("two"), false, true),
        ] {
            let other = OtherOwner { active_pass, ..OtherOwner::sample(json!({"hash": "theirs"}), &spec) };
            assert_eq!(check_safe(&own_spec(), &wanted(), &[other], is_own_pass_outdated).is_ok(), is_safe, "{spec}");
        }
    }
}
