//! The one status writer. Rules S2 to S5 are here; S1 is in the gitjob reconciler, S6 in the queue.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::errors::{describe, is_conflict};
use super::retry::{self, Attempt};
use super::{Cache, Key, Kind, Next, http_status, metrics, status_locks};
use crate::api::condition::{self, Condition, Verdict};
use crate::api::{Reason, to_json};
use crate::manifest::list_at;

/// The part of a status that one controller writes.
pub trait Owned: Serialize {
    type Resource: Kind;
    /// The writer's name in metrics.
    const WRITER: &str;
    const FIELDS: &[&str];
    const CONDITIONS: &[&str] = &[];
    /// Other writers' fields and condition types that the result is computed from.
    const INPUTS: &[&str] = &[];

    /// The conditions, in the order of `CONDITIONS`. Those that are left over at its end are removed.
    fn verdicts(&self) -> Vec<&Verdict> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Unchanged,
    Stored,
    /// The result was stale.
    Dropped,
    Gone,
}

impl Written {
    /// A dropped result must be computed again at once.
    pub fn then(self, next: Next) -> Next {
        match self {
            Self::Unchanged | Self::Stored => next,
            Self::Dropped => Next::NOW,
            Self::Gone => Next::Rest,
        }
    }
}

/// Stores what a pass computed from `read`. Call it once, at the end, also when the pass failed.
pub async fn write<S: Owned>(cache: &Cache<S::Resource>, read: &S::Resource, result: &S) -> kube::Result<Written> {
    // S2: at rest nothing is written.
    let Some(patch) = &changes_to(read, result) else { return Ok(Written::Unchanged) };
    retry::on_conflict(|attempt| async move {
        let _lock = status_locks::lock(read.uid().unwrap_or_default()).await;
        // S4: the first attempt uses the object that the pass read, with no extra GET, unless it is known to be old.
        if attempt == Attempt::First && !is_outdated(cache, read) {
            return send::<S>(cache, read, patch.clone()).await;
        }
        match cache.fetch(&Key::of(read)).await? {
            None => Ok(Written::Gone),
            Some(fresh) if is_stale::<S>(&to_json(read), &to_json(&fresh)) => Ok(Written::Dropped),
            Some(fresh) => match changes_to(&fresh, result) {
                Some(patch) => send::<S>(cache, &fresh, patch).await,
                None => Ok(Written::Unchanged),
            },
        }
    })
    .await
}

fn is_outdated<K: Kind>(cache: &Cache<K>, read: &K) -> bool {
    cache.get(&Key::of(read)).is_some_and(|latest| latest.resource_version() != read.resource_version())
}

/// The generation of `stored` is the one that the pass was given, or S4 would have dropped the result.
fn changes_to<S: Owned>(stored: &S::Resource, result: &S) -> Option<Value> {
    own_changes(&to_json(stored)["status"], result, stored.meta().generation)
}

async fn send<S: Owned>(cache: &Cache<S::Resource>, stored: &S::Resource, patch: Value) -> kube::Result<Written> {
    // S3: the write carries a resourceVersion.
    match cache.patch_status(stored, patch).await {
        Ok(_) => Ok(Written::Stored),
        Err(error) if http_status(&error) == 404 => Ok(Written::Gone),
        Err(error) => {
            if is_conflict(&error) {
                metrics::conflict(S::WRITER);
            }
            Err(error)
        }
    }
}

/// S4: a result is stale once anything that it was computed from has changed.
fn is_stale<S: Owned>(read: &Value, fresh: &Value) -> bool {
    let is_same_spec = ["uid", "generation"].iter().all(|field| read["metadata"][field] == fresh["metadata"][field]);
    let mut names = S::FIELDS.iter().chain(S::CONDITIONS).chain(S::INPUTS);
    !is_same_spec || names.any(|name| status_part(read, name) != status_part(fresh, name))
}

/// The condition of this type, or else the status field of this name.
fn status_part<'a>(object: &'a Value, name: &str) -> &'a Value {
    let condition = list_at(object, "/status/conditions").iter().find(|condition| condition["type"] == name);
    condition.unwrap_or(&object["status"][name])
}

/// S3: a merge patch of just the writer's fields and condition types, if any of them changes.
pub fn own_changes<S: Owned>(stored: &Value, result: &S, generation: Option<i64>) -> Option<Value> {
    let mut fields = to_json(result);
    // S5: only a writer that lists the field sets it, and to the generation that the pass was given.
    fields["observedGeneration"] = json!(generation);
    let mut patch = Map::new();
    for &field in S::FIELDS {
        if stored[field] != fields[field] {
            patch.insert(field.to_owned(), merge_patch(&stored[field], &fields[field]));
        }
    }
    let before: Vec<Condition> = serde_json::from_value(stored["conditions"].clone()).unwrap_or_default();
    let mut after = before.clone();
    let verdicts = result.verdicts();
    after.retain(|condition| !S::CONDITIONS[verdicts.len()..].contains(&condition.type_.as_str()));
    for (kind, verdict) in S::CONDITIONS.iter().zip(verdicts) {
        set_condition(&mut after, kind, verdict, generation);
    }
    if after != before {
        patch.insert("conditions".into(), to_json(&after));
    }
    if patch.is_empty() { None } else { Some(patch.into()) }
}

fn set_condition(conditions: &mut Vec<Condition>, kind: &str, verdict: &Verdict, generation: Option<i64>) {
    // The time moves only when the status flips.
    let last_transition_time = match condition::find(conditions, kind) {
        Some(old) if old.status == verdict.status_text() => old.last_transition_time.clone(),
        _ => now(),
    };
    let new = Condition {
        type_: kind.to_owned(),
        status: verdict.status_text().to_owned(),
        reason: verdict.reason.to_string(),
        message: verdict.message.clone(),
        observed_generation: generation,
        last_transition_time,
    };
    match conditions.iter_mut().find(|condition| condition.type_ == kind) {
        Some(old) => *old = new,
        None => conditions.push(new),
    }
}

/// The verdict of a pass that could not read what it needs. It takes the place of the last answer.
pub fn unknown(error: &kube::Error) -> Verdict {
    Verdict::new(None, Reason::APIError, format!("its state is not known: {}", describe(error)))
}

/// The time as the API stores it: in whole seconds.
pub fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}

/// The merge patch that turns `old` into `new`.
pub fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old_map), Value::Object(new_map)) = (old, new) else { return new.clone() };
    let mut patch = Map::new();
    for key in old_map.keys().chain(new_map.keys()) {
        if old[key] != new[key] {
            patch.insert(key.clone(), merge_patch(&old[key], &new[key]));
        }
    }
    patch.into()
}
