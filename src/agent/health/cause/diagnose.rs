//! What is wrong with one pod, from its status and the warnings about it. This touches no cluster.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

use crate::api::text::clip;
use crate::manifest::{list_at, text_at};

const MAX_MESSAGE_BYTES: usize = 400;
/// A probe fails in most starts, so it is blamed only once it has had this long.
const PROBE_GRACE: SignedDuration = SignedDuration::from_secs(10);
/// A container has recovered once it has run this long, and twice as long as before its last crash.
const RECOVERY: SignedDuration = SignedDuration::from_secs(20);
/// A crash after a longer run is no loop.
const LONGEST_RUN_OF_A_LOOP: SignedDuration = SignedDuration::from_mins(2);

const IMAGE_FAULTS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
];
const SETUP_WARNINGS: [&str; 4] = ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"];

/// Each attempt to create a pod has another name, which would change the message for nothing.
static REFUSED_POD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^.*?[Pp]ods? "[^"]*" (is )?"#).expect("the pattern is valid"));

/// While this stays the same, the details are not told again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Unschedulable,
    Image,
    /// The container cannot be created, for this reason. Mending one may bring the next to light.
    Setup(String),
    Crash,
    OutOfMemory,
    /// The container has failed, and is not started again.
    Exit,
    Probe,
    /// The pod has failed as a whole, as after an eviction.
    PodFailed,
    /// The pod cannot be created.
    Refused,
}

pub struct Finding<'a> {
    pub fault: Fault,
    /// The status of the container at fault, unless the whole pod is.
    pub container: Option<&'a Value>,
    pub text: String,
    /// The part of the text that stays the same while the kubelet tries again, if not all of it does.
    pub brief: Option<String>,
    /// What a probe said. It may hold secrets.
    pub probe_output: Option<&'a str>,
}

impl Finding<'_> {
    fn new(fault: Fault, text: String) -> Self {
        Self { fault, container: None, text, brief: None, probe_output: None }
    }
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list_at(object, "/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Quotes the reason and the message of a condition, an Event or a container's state.
fn reason_of(state: &Value) -> String {
    let message = clip(&text_at(state, "/message").replace(char::is_control, " "), MAX_MESSAGE_BYTES);
    format!("{}: {message}", text_at(state, "/reason")).trim_end_matches([':', ' ']).to_owned()
}

pub fn is_unready(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] != "True" && pod["status"]["phase"] != "Succeeded"
}

/// `warnings` are the pod's Events, the newest first.
pub fn diagnose<'a>(pod: &'a Value, warnings: &'a [Value], now: Timestamp) -> Option<Finding<'a>> {
    let status = &pod["status"];
    if status["phase"] == "Succeeded" {
        return None;
    }
    if status["phase"] == "Failed" && status["reason"].is_string() {
        return Some(Finding::new(Fault::PodFailed, reason_of(status)));
    }
    let scheduled = condition(pod, "PodScheduled");
    if scheduled["status"] == "False" {
        return Some(Finding::new(Fault::Unschedulable, reason_of(scheduled)));
    }
    let mut containers = Vec::new();
    for (statuses, specs) in
        [("/initContainerStatuses", "/spec/initContainers"), ("/containerStatuses", "/spec/containers")]
    {
        for status in list_at(status, statuses) {
            let spec = list_at(pod, specs).iter().find(|spec| spec["name"] == status["name"]).unwrap_or(&Value::Null);
            containers.push(Container { pod, spec, status, warnings, now });
        }
    }
    let blame = |container: &Container<'a>, finding| Finding { container: Some(container.status), ..finding };
    // A probe may fail only because another container has.
    let broken = containers.iter().find_map(|container| Some(blame(container, container.fault()?)));
    let failing_probe = || containers.iter().find_map(|container| Some(blame(container, container.failing_probe()?)));
    broken.or_else(failing_probe).or_else(|| failed_setup(&containers, warnings))
}

/// Only an Event says why a pod's volumes or network cannot be set up.
fn failed_setup<'a>(containers: &[Container<'a>], warnings: &[Value]) -> Option<Finding<'a>> {
    let has_begun = containers.iter().any(|container| !container.status["state"]["waiting"].is_object());
    let warning = warnings.iter().find(|warning| SETUP_WARNINGS.contains(&text_at(warning, "/reason")))?;
    // Several volumes take turns in the Events, so only the reason counts as the fault.
    (!has_begun).then(|| Finding::new(Fault::Setup(text_at(warning, "/reason").to_owned()), reason_of(warning)))
}

struct Container<'a> {
    pod: &'a Value,
    spec: &'a Value,
    status: &'a Value,
    warnings: &'a [Value],
    now: Timestamp,
}

impl<'a> Container<'a> {
    fn fault(&self) -> Option<Finding<'a>> {
        let waiting = &self.status["state"]["waiting"];
        let reason = text_at(waiting, "/reason");
        if IMAGE_FAULTS.contains(&reason) {
            let problem = format!("cannot get the image {}", text_at(self.spec, "/image"));
            let takes_turns = matches!(reason, "ErrImagePull" | "ImagePullBackOff");
            let brief = takes_turns.then(|| format!("{problem}: ImagePullBackOff"));
            return Some(Finding { brief, ..Finding::new(Fault::Image, format!("{problem}: {}", reason_of(waiting))) });
        }
        if matches!(reason, "CreateContainerConfigError" | "CreateContainerError") {
            return Some(Finding::new(Fault::Setup(reason_of(waiting)), reason_of(waiting)));
        }
        self.crash()
    }

    fn crash(&self) -> Option<Finding<'a>> {
        let end = last_end(self.status)?;
        let code = end["exitCode"].as_i64().unwrap_or(0);
        let is_init =
            list_at(self.pod, "/spec/initContainers").contains(self.spec) && self.spec["restartPolicy"] != "Always";
        let must_run_on = !is_init && matches!(text_at(self.pod, "/spec/restartPolicy"), "Always" | "");
        if (code == 0 && !must_run_on) || self.has_recovered(end) {
            return None;
        }
        if end["reason"] == "OOMKilled" {
            let limit = self.spec["resources"]["limits"]["memory"].as_str().unwrap_or("not set");
            return Some(Finding::new(
                Fault::OutOfMemory,
                format!("OOMKilled, with exit code {code}; its memory limit is {limit}"),
            ));
        }
        if self.pod["spec"]["restartPolicy"] == "Never" {
            return Some(Finding::new(Fault::Exit, format!("it ended with exit code {code}")));
        }
        let mut finding = Finding::new(Fault::Crash, format!("CrashLoopBackOff, with exit code {code}"));
        if let Some(output) = self.probe_output(&["Liveness", "Startup"]) {
            finding.text.push_str(", after a failing probe");
            finding.probe_output = Some(output);
        }
        Some(finding)
    }

    fn has_recovered(&self, end: &Value) -> bool {
        let Some(running_for) = self.running_for() else { return false };
        let run = time_at(end, "/finishedAt").zip(time_at(end, "/startedAt"));
        let run = run.map_or(SignedDuration::ZERO, |(finished, started)| finished.duration_since(started));
        run > LONGEST_RUN_OF_A_LOOP || running_for >= RECOVERY.max(run * 2)
    }

    fn running_for(&self) -> Option<SignedDuration> {
        Some(self.now.duration_since(time_at(self.status, "/state/running/startedAt")?))
    }

    fn failing_probe(&self) -> Option<Finding<'a>> {
        let (field, name) =
            if self.status["started"] == false { ("startupProbe", "Startup") } else { ("readinessProbe", "Readiness") };
        let probe = &self.spec[field];
        let delay = SignedDuration::from_secs(probe["initialDelaySeconds"].as_i64().unwrap_or(0));
        if self.status["ready"] == true || probe.is_null() || self.running_for()? < delay + PROBE_GRACE {
            return None;
        }
        let text = format!("its {} probe is failing", name.to_lowercase());
        Some(Finding { probe_output: self.probe_output(&[name]), ..Finding::new(Fault::Probe, text) })
    }

    fn probe_output(&self, probes: &[&str]) -> Option<&'a str> {
        let field_path = format!("{{{}}}", text_at(self.status, "/name"));
        let own =
            self.warnings.iter().filter(|warning| text_at(warning, "/involvedObject/fieldPath").ends_with(&field_path));
        let mut messages = own.map(|warning| text_at(warning, "/message"));
        messages.find(|message| probes.iter().any(|probe| message.starts_with(&format!("{probe} probe"))))
    }
}

/// How a container last ended, if it ever has.
pub fn last_end(status: &Value) -> Option<&Value> {
    [&status["state"]["terminated"], &status["lastState"]["terminated"]].into_iter().find(|end| end.is_object())
}

fn time_at(value: &Value, pointer: &str) -> Option<Timestamp> {
    text_at(value, pointer).parse().ok()
}

/// Why the server refuses a workload's pods, as with a quota. `warnings` are the creator's Events, the newest first.
pub fn refused_creation(creator: &Value, warnings: &[Value], pods: &[Value]) -> Option<String> {
    let last_created = pods.iter().map(|pod| text_at(pod, "/metadata/creationTimestamp")).max().unwrap_or_default();
    let is_current =
        |warning: &&Value| warning["reason"] == "FailedCreate" && text_at(warning, "/lastTimestamp") >= last_created;
    let failure = Some(condition(creator, "ReplicaFailure")).filter(|failure| failure["status"] == "True");
    let message = text_at(failure.or_else(|| warnings.iter().find(is_current))?, "/message");
    Some(clip(&REFUSED_POD.replace(message, ""), MAX_MESSAGE_BYTES))
}
