//! Whether an object is healthy: kstatus's rules, except that a Job must be complete and a failed Pod has failed.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::Labels;
use crate::manifest::{list_at, text_at};

/// A pod may be unschedulable for this long while a node is added.
pub const SCHEDULING_GRACE: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Current,
    InProgress(String),
    Failed(String),
}

struct Judged<'a> {
    object: &'a Value,
    conditions: Vec<&'a Value>,
}

fn said(condition: &Value) -> String {
    let parts = ["/reason", "/message"].map(|pointer| text_at(condition, pointer));
    let words = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    format!("{} is {} {words}", text_at(condition, "/type"), text_at(condition, "/status")).trim().to_owned()
}

pub fn judge(object: &Value, ignored: &[Labels], now: Timestamp) -> Health {
    let is_ignored = |condition: &Value| {
        ignored.iter().any(|entry| !entry.is_empty() && entry.iter().all(|(key, value)| fits(&condition[key], value)))
    };
    let judged = Judged {
        object,
        conditions: list_at(object, "/status/conditions").iter().filter(|c| !is_ignored(c)).collect(),
    };
    judged.verdict(now).err().unwrap_or(Health::Current)
}

/// An unquoted `status: False` in fleet.yaml arrives as "false".
fn fits(found: &Value, wanted: &str) -> bool {
    found.as_str().is_some_and(|found| {
        found == wanted || (matches!(wanted, "true" | "false") && found.eq_ignore_ascii_case(wanted))
    })
}

fn pending(why: impl Into<String>) -> Result<(), Health> {
    Err(Health::InProgress(why.into()))
}

impl Judged<'_> {
    fn number(&self, pointer: &str) -> Option<i64> {
        self.object.pointer(pointer).and_then(Value::as_i64)
    }

    fn count(&self, field: &str) -> i64 {
        self.object["status"][field].as_i64().unwrap_or(0)
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&Value> {
        self.conditions.iter().copied().find(|condition| condition["type"] == kind && condition["status"] == status)
    }

    /// A condition that `ignore.conditions` hides is no longer asked for.
    fn require(&self, kind: &str, test: impl Fn(&Value) -> bool) -> Result<(), Health> {
        let is_there = list_at(self.object, "/status/conditions").iter().any(|condition| condition["type"] == kind);
        match self.conditions.iter().find(|condition| condition["type"] == kind) {
            Some(condition) if condition["status"] != "True" || !test(condition) => pending(said(condition)),
            None if !is_there => pending(format!("it is not {kind} yet")),
            _ => Ok(()),
        }
    }

    fn reach(&self, wanted: i64, fields: &[(&str, &str)]) -> Result<(), Health> {
        let short = fields.iter().find(|(field, _)| self.count(field) < wanted);
        short.map_or(Ok(()), |(field, what)| pending(format!("{} of {wanted} replicas are {what}", self.count(field))))
    }

    fn no_surplus(&self, wanted: i64) -> Result<(), Health> {
        if self.count("replicas") > wanted {
            pending(format!("{} replicas have yet to end", self.count("replicas") - wanted))
        } else {
            Ok(())
        }
    }

    fn verdict(&self, now: Timestamp) -> Result<(), Health> {
        // How a Job ended must be noted while its time to live is removing it.
        let has_ended = self.object["kind"] == "Job"
            && self.condition("Complete", "True").or(self.condition("Failed", "True")).is_some();
        if !self.object["metadata"]["deletionTimestamp"].is_null() && !has_ended {
            return pending("it is terminating");
        }
        if self
            .number("/metadata/generation")
            .zip(self.number("/status/observedGeneration"))
            .is_some_and(|(wanted, seen)| wanted != seen)
        {
            return pending("its controller has not seen the latest change");
        }
        for condition in self.conditions.iter().filter(|condition| condition["status"] == "True") {
            match text_at(condition, "/type") {
                "Reconciling" => return pending(said(condition)),
                "Stalled" => return Err(Health::Failed(said(condition))),
                _ => {}
            }
        }
        let (want, text) = (self.number("/spec/replicas").unwrap_or(1), |pointer| text_at(self.object, pointer));
        match (text("/apiVersion").split_once('/').map_or("", |(group, _)| group), text("/kind")) {
            ("apps", "Deployment") => self.deployment(want),
            ("apps", "StatefulSet") => self.stateful_set(want),
            ("apps", "DaemonSet") => self.daemon_set(),
            ("apps", "ReplicaSet") => {
                self.condition("ReplicaFailure", "True").map_or(Ok(()), |condition| pending(said(condition)))?;
                self.reach(
                    want,
                    &[
                        ("fullyLabeledReplicas", "labelled"),
                        ("availableReplicas", "available"),
                        ("readyReplicas", "ready"),
                    ],
                )?;
                self.no_surplus(want)
            }
            ("", "Pod") => self.pod(now),
            ("batch", "Job") => self.job(),
            ("", "PersistentVolumeClaim") if text("/status/phase") != "Bound" => pending("it is not bound"),
            ("", "Service") if text("/spec/type") == "LoadBalancer" && text("/spec/clusterIP").is_empty() => {
                pending("it has no cluster IP")
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                let refused =
                    self.condition("Established", "False").filter(|condition| condition["reason"] != "Installing");
                self.condition("NamesAccepted", "False")
                    .or(refused)
                    .map_or(Ok(()), |condition| Err(Health::Failed(said(condition))))?;
                self.require("Established", |_| true)
            }
            ("", "PersistentVolumeClaim" | "Service" | "ConfigMap" | "Secret")
            | ("policy", "PodDisruptionBudget")
            | ("batch", "CronJob") => Ok(()),
            _ => self
                .condition("Ready", "False")
                .or(self.condition("Ready", "Unknown"))
                .map_or(Ok(()), |condition| pending(said(condition))),
        }
    }

    fn deployment(&self, want: i64) -> Result<(), Health> {
        if let Some(condition) =
            self.conditions.iter().find(|c| c["type"] == "Progressing" && c["reason"] == "ProgressDeadlineExceeded")
        {
            return Err(Health::Failed(said(condition)));
        }
        if let Some(condition) =
            self.condition("ReplicaFailure", "True").filter(|_| self.count("updatedReplicas") < want)
        {
            return pending(said(condition));
        }
        self.reach(want, &[("replicas", "created"), ("updatedReplicas", "updated"), ("readyReplicas", "ready")])?;
        self.no_surplus(want)?;
        self.reach(self.count("updatedReplicas"), &[("availableReplicas", "available")])?;
        self.require("Available", |_| true)?;
        match self.number("/spec/progressDeadlineSeconds") {
            Some(seconds) if seconds != i64::from(i32::MAX) => {
                self.require("Progressing", |c| c["reason"] == "NewReplicaSetAvailable")
            }
            _ => Ok(()),
        }
    }

    fn stateful_set(&self, want: i64) -> Result<(), Health> {
        if text_at(self.object, "/spec/updateStrategy/type") == "OnDelete" {
            return Ok(());
        }
        self.reach(want, &[("replicas", "created"), ("readyReplicas", "ready")])?;
        self.no_surplus(want)?;
        if let Some(partition) = self.number("/spec/updateStrategy/rollingUpdate/partition") {
            return self.reach(want - partition, &[("updatedReplicas", "updated")]);
        }
        self.reach(want, &[("currentReplicas", "current")])?;
        if self.object["status"]["currentRevision"] == self.object["status"]["updateRevision"] {
            Ok(())
        } else {
            pending("it is rolling out")
        }
    }

    fn daemon_set(&self) -> Result<(), Health> {
        let Some((_, want)) =
            self.number("/status/observedGeneration").zip(self.number("/status/desiredNumberScheduled"))
        else {
            return pending("its controller has not seen it");
        };
        self.reach(
            want,
            &[
                ("currentNumberScheduled", "scheduled"),
                ("updatedNumberScheduled", "updated"),
                ("numberAvailable", "available"),
                ("numberReady", "ready"),
            ],
        )
    }

    fn pod(&self, now: Timestamp) -> Result<(), Health> {
        let waits = || {
            list_at(self.object, "/status/containerStatuses")
                .iter()
                .map(|c| (text_at(c, "/name"), text_at(c, "/state/waiting/reason")))
        };
        let is_old = text_at(self.object, "/metadata/creationTimestamp")
            .parse()
            .is_ok_and(|made| now.duration_since(made) >= SCHEDULING_GRACE);
        let unschedulable =
            self.condition("PodScheduled", "False").filter(|condition| condition["reason"] == "Unschedulable");
        match (text_at(self.object, "/status/phase"), waits().find(|(_, reason)| !reason.is_empty()), unschedulable) {
            ("Succeeded", ..) => Ok(()),
            ("Failed", ..) => Err(Health::Failed("it has failed".into())),
            ("Running", ..) if self.require("Ready", |_| true).is_ok() => Ok(()),
            ("Running", Some((name, "CrashLoopBackOff")), _) => {
                Err(Health::Failed(format!("container {name} is in CrashLoopBackOff")))
            }
            ("Pending", _, Some(condition)) if is_old => Err(Health::Failed(said(condition))),
            (_, Some((name, reason)), _) => pending(format!("container {name} is waiting: {reason}")),
            (phase, ..) => pending(format!("it is {phase} and not ready")),
        }
    }

    fn job(&self) -> Result<(), Health> {
        match (self.condition("Complete", "True"), self.condition("Failed", "True")) {
            (_, Some(condition)) => Err(Health::Failed(said(condition))),
            (Some(_), _) => Ok(()),
            _ if self.object["spec"]["suspend"] == true => pending("it is suspended"),
            _ => pending("it has not completed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Limits;

    fn verdict(yaml: &str, ignored: &[Labels]) -> &'static str {
        let (kind, rest) = yaml.split_once(' ').unwrap();
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let text = format!(
            "{{apiVersion: {api_version}, kind: {kind}, {}}}",
            rest.replace("=T", ", status: 'True'").replace("=F", ", status: 'False'")
        );
        match judge(
            &crate::manifest::single("", text.as_bytes(), &Limits::default()).unwrap().value,
            ignored,
            Timestamp::now(),
        ) {
            Health::Current => "current",
            Health::InProgress(_) => "in progress",
            Health::Failed(_) => "failed",
        }
    }

    #[test]
    fn each_kind_is_judged_by_its_rule() {
        let rolled = "updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1";
        for (yaml, expected) in [
            ("v1/ConfigMap metadata: {deletionTimestamp: x}", "in progress"),
            (
                "a.b/v1/X metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Ready=T}]}",
                "in progress",
            ),
            ("a.b/v1/X status: {conditions: [{type: Stalled=T}, {type: Reconciling=T}]}", "failed"),
            ("a.b/v1/X status: {conditions: [{type: Ready=F}]}", "in progress"),
            ("a.b/v1/Deployment spec: {}", "current"),
            (
                &format!("apps/v1/Deployment status: {{replicas: 1, {rolled}, conditions: [{{type: Available=T}}]}}"),
                "current",
            ),
            (
                &format!("apps/v1/Deployment status: {{replicas: 2, {rolled}, conditions: [{{type: Available=T}}]}}"),
                "in progress",
            ),
            (
                "apps/v1/Deployment status: {conditions: [{type: Progressing=F, reason: ProgressDeadlineExceeded}]}",
                "failed",
            ),
            ("apps/v1/StatefulSet spec: {updateStrategy: {type: OnDelete}}", "current"),
            (
                "apps/v1/StatefulSet status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}",
                "in progress",
            ),
            (
                "apps/v1/StatefulSet spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 1, readyReplicas: 1}",
                "current",
            ),
            ("apps/v1/DaemonSet status: {desiredNumberScheduled: 0}", "in progress"),
            ("apps/v1/DaemonSet status: {desiredNumberScheduled: 0, observedGeneration: 1}", "current"),
            ("apps/v1/ReplicaSet spec: {replicas: 0}, status: {conditions: [{type: ReplicaFailure=T}]}", "in progress"),
            ("v1/Pod status: {phase: Running, conditions: [{type: Ready=T}]}", "current"),
            (
                "v1/Pod status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}",
                "failed",
            ),
            (
                "v1/Pod metadata: {creationTimestamp: '2020-01-01T00:00:00Z'}, status: {phase: Pending, conditions: [{type: PodScheduled=F, reason: Unschedulable}]}",
                "failed",
            ),
            ("batch/v1/Job status: {startTime: x}", "in progress"),
            ("batch/v1/Job status: {conditions: [{type: Complete=T}]}", "current"),
            ("batch/v1/Job status: {conditions: [{type: Failed=T}]}", "failed"),
            ("batch/v1/Job metadata: {deletionTimestamp: x}, status: {conditions: [{type: Failed=T}]}", "failed"),
            ("v1/PersistentVolumeClaim status: {phase: Pending}", "in progress"),
            ("v1/Service spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", "current"),
            (
                "apiextensions.k8s.io/v1/CustomResourceDefinition status: {conditions: [{type: NamesAccepted=F}]}",
                "failed",
            ),
        ] {
            assert_eq!(verdict(yaml, &[]), expected, "{yaml}");
        }
    }

    #[test]
    fn an_ignored_condition_does_not_count() {
        let ignored = [Labels::from([("type".into(), "Ready".into()), ("status".into(), "false".into())])];
        assert_eq!(verdict("a.b/v1/X status: {conditions: [{type: Ready=F}]}", &ignored), "current");
    }
}
