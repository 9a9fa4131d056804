//! Dry runs, and server-side apply in order.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;

use super::adopt;
use super::prepare::{PreparedObject, yield_replicas};
use crate::api::names::REPLACE_ANNOTATION;
use crate::api::{Failure, ObjectId, Options, Reason};
use crate::manifest::text_at;
use crate::runtime::objects::{ObjectAddress, ObjectClient, failure};
use crate::runtime::{describe, http_status};

pub const PARALLEL_REQUESTS: usize = 16;
/// How long a new CRD may take to be served, or a replaced object to go. Health is never waited for here.
const PATIENCE: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// Objects go on in waves, each after what it may need. Pruning goes the other way.
pub fn wave(id: &ObjectId) -> u8 {
    match (id.group.as_str(), id.kind.as_str()) {
        _ if id.is_namespace() || id.is_crd() => 0,
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding")
        | ("", "Secret" | "Service" | "PersistentVolumeClaim") => 2,
        ("", "ServiceAccount" | "ConfigMap" | "LimitRange" | "ResourceQuota" | "PersistentVolume")
        | ("rbac.authorization.k8s.io" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => 1,
        // These would turn away, or have to be asked about, everything that came after them.
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 4,
        _ => 3,
    }
}

/// What a dry run showed.
#[derive(Clone, Debug, Default)]
pub struct DryRun {
    /// The metadata of the object, if it exists.
    pub existing: Option<Value>,
    pub must_adopt: bool,
    pub must_replace: bool,
    /// It cannot be tried until its CRD has been applied.
    pub is_untried: bool,
}

pub struct Applier<'a> {
    pub session: &'a ObjectClient,
    pub options: &'a Options,
    pub manager: &'a str,
    /// The CRDs that are about to be applied.
    pub changing_crds: HashSet<String>,
}

fn is_immutable(error: &kube::Error) -> bool {
    let signs = [
        "immutable",
        "Forbidden: updates to statefulset",
        "cannot change roleRef",
        "may not change",
        "Forbidden: updates to",
    ];
    http_status(error) == 422 && signs.iter().any(|sign| describe(error).contains(sign))
}

/// Something else of the bundle has to be there first, or a webhook takes no dry runs.
fn is_premature(error: &kube::Error) -> bool {
    let message = describe(error);
    match http_status(error) {
        404 => true,
        403 => ["not found", "was found"].iter().any(|sign| message.contains(sign)) && !message.contains("cannot "),
        _ => message.contains("does not support dry run"),
    }
}

/// Runs requests side by side, and returns their results in order.
pub async fn concurrently<T>(requests: Vec<impl Future<Output = T>>) -> Vec<T> {
    futures::stream::iter(requests).buffered(PARALLEL_REQUESTS).collect().await
}

/// All the values, or the first failure with a count of the others.
pub fn all_or_first<T>(results: Vec<Result<T, Failure>>) -> Result<Vec<T>, Failure> {
    let others = results.iter().filter(|result| result.is_err()).count().saturating_sub(1);
    let counted = |first: Failure| {
        if others == 0 { first } else { Failure { message: format!("{first} (and {others} more)"), ..first } }
    };
    results.into_iter().collect::<Result<_, _>>().map_err(counted)
}

impl Applier<'_> {
    pub async fn try_all(&self, targets: &mut [&mut PreparedObject]) -> Result<Vec<DryRun>, Failure> {
        let trials = targets.iter_mut().map(|target| async {
            if target.is_served {
                yield_replicas(self.session, &target.place, &mut target.value, None).await?;
            }
            self.try_one(target).await.map_err(|failure| target.blame(failure))
        });
        all_or_first(concurrently(trials.collect()).await)
    }

    async fn try_one(&self, target: &PreparedObject) -> Result<DryRun, Failure> {
        let untried = DryRun { is_untried: true, ..DryRun::default() };
        if !target.is_served {
            return Ok(untried);
        }
        let error = match self.session.apply(&target.place, &target.value, self.manager, true).await {
            Ok(mut result) => {
                let (exists, must_adopt) =
                    (result["metadata"]["resourceVersion"].is_string(), adopt::is_needed(&result, self.manager));
                crate::manifest::remove_at(&mut result, "/metadata/managedFields");
                return Ok(DryRun {
                    existing: exists.then(|| result["metadata"].take()),
                    must_adopt,
                    ..DryRun::default()
                });
            }
            Err(error) => error,
        };
        if is_immutable(&error) {
            return self.try_replacement(target, &error).await;
        }
        if !failure(&error).retry && target.defined_by.as_ref().is_some_and(|crd| self.changing_crds.contains(crd)) {
            return Ok(untried);
        }
        if !is_premature(&error) {
            return Err(failure(&error));
        }
        // Its namespace is yet to be made, but whether it is valid shows in any other.
        if describe(&error).starts_with("namespaces ") {
            let (stand_in, mut value) =
                (ObjectAddress { namespace: "default".into(), ..target.place.clone() }, target.value.clone());
            value["metadata"]["namespace"] = "default".into();
            let refusal = self
                .session
                .create(&stand_in, &value, true)
                .await
                .err()
                .filter(|error| !describe(error).contains("denied"));
            if let Some(invalid) =
                refusal.map(|error| failure(&error)).filter(|failure| failure.reason == Reason::Invalid)
            {
                return Err(invalid);
            }
        }
        Ok(DryRun::default())
    }

    async fn try_replacement(&self, target: &PreparedObject, error: &kube::Error) -> Result<DryRun, Failure> {
        let is_asked =
            self.options.replaces() || target.value["metadata"]["annotations"][REPLACE_ANNOTATION] == "enabled";
        // Replacing either of these would delete all that is in it.
        if !is_asked || wave(&target.id) == 0 {
            let advice = format!("to delete and recreate it, annotate it {REPLACE_ANNOTATION}: enabled");
            return Err(Failure::permanent(
                Reason::ImmutableField,
                format!("an immutable field differs; {advice}. {}", describe(error)),
            ));
        }
        // The old object goes only if the new one is valid.
        match self.session.create(&target.place, &target.value, true).await {
            Err(error) if http_status(&error) != 409 && !describe(&error).contains("already allocated") => {
                Err(failure(&error))
            }
            _ => Ok(DryRun { must_replace: true, ..DryRun::default() }),
        }
    }

    /// Waits until the kinds of new CRDs are served.
    pub async fn await_kinds(&self, targets: &mut [&mut PreparedObject]) -> Result<(), Failure> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        for target in targets.iter_mut().filter(|target| !target.is_served) {
            let resource = &target.place.resource;
            while self
                .session
                .resource(&resource.group, &resource.version, &resource.kind)
                .await
                .map_err(|error| failure(&error))?
                .is_none()
            {
                if tokio::time::Instant::now() > deadline {
                    return Err(target.blame(Failure::transient(
                        Reason::UnknownKind,
                        "its CRD was applied, but this kind and version are not served",
                    )));
                }
                tokio::time::sleep(LOOK_AGAIN).await;
                self.session.forget_kinds().await;
            }
            target.is_served = true;
        }
        Ok(())
    }

    /// What must happen to the live object before it is applied.
    pub async fn make_way(&self, target: &PreparedObject, trial: &DryRun) -> Result<(), Failure> {
        let blame = |error| target.blame(failure(&error));
        if trial.must_adopt {
            adopt::adopt(self.session, &target.place, self.manager).await.map_err(blame)?;
        }
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while trial.must_replace
            && let Some(live) = self.session.get(&target.place).await.map_err(blame)?
        {
            if live["metadata"]["deletionTimestamp"].is_null() {
                tracing::info!(object = %target.id, "replacing");
                self.session.delete(&target.place, text_at(&live, "/metadata/uid")).await.map_err(blame)?;
            } else if tokio::time::Instant::now() < deadline {
                tokio::time::sleep(LOOK_AGAIN).await;
            } else {
                return Err(target.blame(Failure::transient(Reason::Replacing, "the old object is still terminating")));
            }
        }
        Ok(())
    }

    pub async fn apply(&self, target: &PreparedObject, trial: &DryRun) -> Result<Value, Failure> {
        self.make_way(target, trial).await?;
        self.session
            .apply(&target.place, &target.value, self.manager, false)
            .await
            .map_err(|error| target.blame(failure(&error)))
    }
}
