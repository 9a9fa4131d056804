//! When a hook may be attempted, and how an attempt is recognised. This touches no cluster.

use serde_json::{Value, json};

use crate::api::names::ATTEMPT_ANNOTATION;
use crate::api::{Failure, HookEvent, HookRun, HookState, Reason};
use crate::manifest::Object;
use crate::render::marks::Marks;

/// A failed hook is run again this often without being asked.
const REPEATS: u32 = 2;

/// The record of a hook that has yet to be attempted. `retry` is the BundleDeployment's.
pub fn first(event: HookEvent, manifest: &Value, retry: &str) -> HookRun {
    let object = Object { file: String::new(), value: manifest.clone() };
    let id = object.id();
    let marks = Marks::of(manifest);
    // Its author has said that half a run must not be repeated.
    let runs_only_once = id.is_job() && manifest["spec"]["backoffLimit"] == 0;
    HookRun {
        event,
        version: object.group_version().1.to_owned(),
        group: id.group,
        kind: id.kind,
        namespace: id.namespace,
        name: id.name,
        attempt: new_attempt(),
        repeats_left: if runs_only_once { 0 } else { REPEATS },
        retry: retry.to_owned(),
        delete_on_success: marks.delete_on_success,
        delete_on_failure: marks.delete_on_failure,
        ..HookRun::default()
    }
}

fn new_attempt() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Makes a failed hook pending again, if it has repeats left or a retry has been asked for since it began.
pub fn again(run: &mut HookRun, retry: &str) -> Result<(), Failure> {
    if run.retry == retry {
        run.repeats_left = run.repeats_left.checked_sub(1).ok_or_else(|| failure_of(run))?;
    }
    retry.clone_into(&mut run.retry);
    run.attempt = new_attempt();
    run.state = HookState::Pending;
    run.uid.clear();
    run.message.clear();
    Ok(())
}

pub fn failure_of(run: &HookRun) -> Failure {
    let message = &run.message;
    if run.repeats_left > 0 {
        return Failure::transient(Reason::HookFailed, format!("{run} failed, and will be run again: {message}"));
    }
    let way_out = if run.event.is_deletion() {
        "`towline retry`, or set keepResources"
    } else {
        "`towline retry`, or push a change"
    };
    Failure::permanent(Reason::HookFailed, format!("{run} failed (use {way_out}): {message}"))
}

pub fn mark(manifest: &mut Value, run: &HookRun) {
    json_patch::merge(manifest, &json!({"metadata": {"annotations": {ATTEMPT_ANNOTATION: run.attempt}}}));
}

/// Whether an object is this attempt's, and no leftover of the same name.
pub fn is_of(object: &Value, run: &HookRun) -> bool {
    object["metadata"]["annotations"][ATTEMPT_ANNOTATION] == *run.attempt
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(backoff_limit: u32) -> HookRun {
        let manifest = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": backoff_limit}});
        first(HookEvent::PreApply, &manifest, "")
    }

    #[test]
    fn a_hook_is_repeated_twice_and_never_without_a_backoff_limit() {
        for (backoff_limit, repeats) in [(0, 0), (1, 2)] {
            let mut run = job(backoff_limit);
            assert_eq!((0..9).take_while(|_| again(&mut run, "").is_ok()).count(), repeats);
            assert!(!failure_of(&run).retry);
        }
    }

    #[test]
    fn each_request_to_retry_gives_one_new_attempt() {
        let mut run = job(0);
        let before = run.attempt.clone();
        assert_eq!(again(&mut run, "asked"), Ok(()));
        assert_ne!(run.attempt, before);
        assert!(again(&mut run, "asked").is_err());
    }
}
