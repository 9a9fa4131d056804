//! How an attempt at a hook is going, and why.

use serde_json::Value;

use super::attempt;
use crate::agent::health::{self, Health};
use crate::agent::pass::{Gate, Inputs};
use crate::api::text::clip;
use crate::api::{Failure, HookRun, HookState, Reason};
use crate::manifest::{list_at, text_at};
use crate::runtime::objects::{ObjectAddress, about, failure};

const MAX_MESSAGE_BYTES: usize = 1500;
const LOG_LINES: usize = 10;
const MAX_LOG_LINE_BYTES: usize = 200;

/// The object of this attempt, if it is there.
pub async fn read(inputs: &Inputs<'_>, run: &HookRun) -> Result<Option<(ObjectAddress, Value)>, Failure> {
    let address = inputs.client.locate(&run.id(), &run.version).await.map_err(|error| failure(&error))?;
    let Some(address) = address else { return Ok(None) };
    inputs.follow(&address);
    let live = inputs.client.get(&address).await.map_err(about(&address))?;
    Ok(live.filter(|live| attempt::is_of(live, run)).map(|live| (address, live)))
}

/// Brings a pending run up to date with its object. The gate is closed while that has not ended.
pub async fn note(inputs: &Inputs<'_>, run: &mut HookRun, live: &Value) -> Gate {
    text_at(live, "/metadata/uid").clone_into(&mut run.uid);
    match verdict(live) {
        Health::Current => run.state = HookState::Succeeded,
        Health::Failed(why) => {
            let log = last_log_lines(inputs, live).await.unwrap_or_default();
            note_failure(inputs, run, &format!("{why}{log}"));
        }
        Health::InProgress(why) => {
            let why = newest_pod(inputs, live).await.as_ref().and_then(why_not_running).unwrap_or(why);
            return Gate::Closed(format!("waiting for {run}: {why}"));
        }
    }
    Gate::Open
}

pub fn note_failure(inputs: &Inputs<'_>, run: &mut HookRun, why: &str) {
    run.state = HookState::Failed;
    // A retry that was asked for before this failure was not meant for it.
    run.retry.clone_from(&inputs.spec.retry);
    run.message = clip(&inputs.redactor.clean(Failure::permanent(Reason::HookFailed, why)).message, MAX_MESSAGE_BYTES);
}

pub fn has_ended(live: &Value) -> bool {
    !matches!(verdict(live), Health::InProgress(_))
}

/// A hook's pod must end, where any other only has to be ready.
fn verdict(live: &Value) -> Health {
    if live["kind"] != "Pod" {
        return health::judge(live, &[], jiff::Timestamp::now());
    }
    match text_at(live, "/status/phase") {
        "Succeeded" => Health::Current,
        "Failed" => Health::Failed("it has failed".into()),
        _ => Health::in_progress("it has not ended"),
    }
}

/// Pods and logs only explain an outcome, so an account that cannot read them gets less explanation.
async fn newest_pod(inputs: &Inputs<'_>, live: &Value) -> Option<Value> {
    match text_at(live, "/kind") {
        "Pod" => Some(live.clone()),
        "Job" => {
            let namespace = text_at(live, "/metadata/namespace");
            let query = format!("labelSelector=controller-uid%3D{}", text_at(live, "/metadata/uid"));
            let pods = inputs.client.list(&ObjectAddress::core("Pod", namespace, "").resource, namespace, &query).await;
            pods.ok()?.into_iter().max_by_key(|pod| text_at(pod, "/metadata/creationTimestamp").to_owned())
        }
        _ => None,
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    list_at(pod, "/status/initContainerStatuses").iter().chain(list_at(pod, "/status/containerStatuses"))
}

fn why_not_running(pod: &Value) -> Option<String> {
    let unscheduled =
        list_at(pod, "/status/conditions").iter().filter(|condition| condition["reason"] == "Unschedulable");
    let waiting = containers(pod).map(|container| &container["state"]["waiting"]);
    let cause = unscheduled.chain(waiting).find(|cause| cause["message"].is_string())?;
    Some(format!("{}: {}", text_at(cause, "/reason"), text_at(cause, "/message")))
}

async fn last_log_lines(inputs: &Inputs<'_>, live: &Value) -> Option<String> {
    let pod = newest_pod(inputs, live).await?;
    let has_failed =
        |container: &&Value| container["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let container = containers(&pod).find(has_failed)?;
    let address = ObjectAddress::core("Pod", text_at(&pod, "/metadata/namespace"), text_at(&pod, "/metadata/name"));
    let query = format!("container={}&tailLines={LOG_LINES}&limitBytes=65536", text_at(container, "/name"));
    let log = inputs.client.read_text(&format!("{}/log?{query}", address.path())).await.ok()?;
    // Secrets go before lines are cut, or half of one would stay.
    let log = inputs.redactor.clean(Failure { message: log, ..Failure::default() }).message;
    let printable = |line: &str| clip(&line.replace(char::is_control, " "), MAX_LOG_LINE_BYTES);
    let mut lines: Vec<_> = log.lines().map(printable).collect();
    while lines.iter().map(String::len).sum::<usize>() > MAX_MESSAGE_BYTES - 400 {
        lines.remove(0);
    }
    (!lines.is_empty()).then(|| format!("; its log ends: {}", lines.join(" | ")))
}
