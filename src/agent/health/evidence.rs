//! Whether an object's status speaks of the object as it is now.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::subject::{Health, Subject};
use crate::manifest::{list_at, text_at};

pub const UNSEEN: &str = "its controller has not seen the latest change";

/// A controller gets this long to react to a change, if its status does not say which generation it has seen.
const TIME_TO_REACT: SignedDuration = SignedDuration::from_secs(15);

pub fn termination(subject: &Subject<'_>) -> Health {
    let has_end_condition = ["Complete", "Failed"].iter().any(|kind| subject.condition_with(kind, "True").is_some());
    // How a Job ended must be noted even while its time to live is removing it.
    let is_ended_job = subject.text("/kind") == "Job" && has_end_condition;
    if subject.object["metadata"]["deletionTimestamp"].is_null() || is_ended_job {
        return Health::Current;
    }
    Health::in_progress("it is terminating")
}

pub fn generation(subject: &Subject<'_>) -> Health {
    match (subject.number("/metadata/generation"), observed_generation(subject)) {
        (Some(wanted), Some(seen)) if wanted != seen => Health::in_progress(UNSEEN),
        _ => Health::Current,
    }
}

/// Argo Rollouts writes the number as a string.
fn observed_generation(subject: &Subject<'_>) -> Option<i64> {
    let pointer = "/status/observedGeneration";
    subject.number(pointer).or_else(|| subject.text(pointer).parse().ok())
}

/// How much longer a status is doubted, because it names no generation and is older than the spec.
/// The doubt must end, since a controller that has nothing new to say writes nothing.
pub fn time_left_to_react(subject: &Subject<'_>, now: Timestamp) -> Option<Duration> {
    let names_a_generation = observed_generation(subject).is_some() || has_generation_below(&subject.object["status"]);
    if names_a_generation || subject.number("/metadata/generation") <= Some(1) {
        return None;
    }
    let spec_written = last_written(subject.object, "f:spec")?;
    let age = now.duration_since(spec_written);
    // The server's clock may be far from ours.
    if last_written(subject.object, "f:status")? >= spec_written || age.abs() >= TIME_TO_REACT {
        return None;
    }
    Some((TIME_TO_REACT - age).unsigned_abs())
}

fn has_generation_below(value: &Value) -> bool {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value["observedGeneration"].is_number() || fields.chain(list_at(value, "")).any(has_generation_below)
}

fn last_written(object: &Value, part: &str) -> Option<Timestamp> {
    let writers =
        list_at(object, "/metadata/managedFields").iter().filter(|writer| writer["fieldsV1"][part].is_object());
    writers.filter_map(|writer| text_at(writer, "/time").parse().ok()).max()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_without_a_generation_is_doubted_for_a_while_after_a_change() {
        let at = |second: i64| Timestamp::from_second(1000 + second).unwrap();
        let cases = [
            (json!({"phase": "Ready"}), 5, 12, Some(13)),
            (json!({"phase": "Ready"}), 5, 25, None),
            (json!({"phase": "Ready"}), 11, 12, None),
            (json!({"phase": "Ready"}), 5, -100, None),
            (json!({"observedGeneration": "2"}), 5, 12, None),
            (json!({"parents": [{"conditions": [{"observedGeneration": 2}]}]}), 5, 12, None),
        ];
        for (status, status_written, now, expected) in cases {
            let writers = json!([
                {"time": at(10), "fieldsV1": {"f:spec": {}}},
                {"time": at(status_written), "fieldsV1": {"f:status": {}}},
            ]);
            let object = json!({"metadata": {"generation": 2, "managedFields": writers}, "status": status});
            let time_left = time_left_to_react(&Subject::new(&object, &[]), at(now));
            assert_eq!(time_left, expected.map(Duration::from_secs), "{object} at {now}");
        }
    }
}
