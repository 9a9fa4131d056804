//! A Job is applied without its time to live, which could remove it before anyone has seen how it ended.

use serde_json::{Value, json};

use crate::api::Failure;
use crate::api::names::TIME_TO_LIVE_ANNOTATION;
use crate::runtime::ignore_not_found;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

const FIELD: &str = "ttlSecondsAfterFinished";

/// Moves a Job's time to live into an annotation.
pub fn withhold(job: &mut Value) {
    // The server is left to refuse a value that is not valid.
    if let Some(seconds) = job["spec"][FIELD].as_u64() {
        let annotations = json!({TIME_TO_LIVE_ANNOTATION: seconds.to_string()});
        json_patch::merge(job, &json!({"metadata": {"annotations": annotations}, "spec": {FIELD: null}}));
    }
}

/// The time to live that a Job has yet to be given.
pub fn withheld(job: &Value) -> Option<i64> {
    let seconds = job["metadata"]["annotations"][TIME_TO_LIVE_ANNOTATION].as_str()?.parse().ok()?;
    (job["kind"] == "Job" && job["spec"][FIELD] != seconds).then_some(seconds)
}

pub fn has_started(job: &Value) -> bool {
    !job["spec"][FIELD].is_null()
}

pub async fn start(client: &ObjectClient, job: &ObjectAddress, seconds: i64) -> Result<(), Failure> {
    ignore_not_found(client.merge(job, &json!({"spec": {FIELD: seconds}})).await).map_err(about(job))?;
    Ok(())
}
