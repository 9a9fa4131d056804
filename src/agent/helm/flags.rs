//! The command line of an install or upgrade.

use super::record::{Revision, STAMP_LABEL};
use crate::api::DeploymentSpec;
use crate::api::names::MANAGED_LABEL;
use crate::api::text::short;

const DEFAULT_HISTORY: u32 = 2;

/// Helm may take any object over, because the agent decides that before, from the inventories.
/// It skips `crds/`, because it would overwrite whatever CRDs are there.
const FIXED_FLAGS: [&str; 7] = [
    "--values=values.yaml",
    "--server-side=true",
    "--force-conflicts",
    "--take-ownership",
    "--skip-crds",
    "--disable-openapi-validation",
    "--hide-notes",
];

/// Helm's command for the next revision of a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Install,
    Upgrade,
}

impl Verb {
    /// An upgrade over a failed install would skip the install hooks, so only a release that once worked is upgraded.
    pub fn after(history: &[Revision]) -> Self {
        let is_uninstalled = history.last().is_some_and(|last| last.status == "uninstalled");
        let has_worked = history.iter().any(|revision| matches!(revision.status.as_str(), "deployed" | "superseded"));
        if has_worked && !is_uninstalled { Self::Upgrade } else { Self::Install }
    }
}

/// `stamp` is the value of the label that says what the revision is made from.
pub fn for_release(spec: &DeploymentSpec, verb: Verb, stamp: &str) -> Vec<String> {
    let options = &spec.options.helm;
    let switches = [
        ("--wait=watcher", options.timeout_seconds > 0),
        ("--wait-for-jobs", options.wait_for_jobs),
        ("--rollback-on-failure", options.atomic),
        ("--enable-dns", !options.disable_dns),
        ("--skip-schema-validation", options.skip_schema_validation),
    ];
    let switched_on = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag);
    let mut flags: Vec<_> = FIXED_FLAGS.into_iter().chain(switched_on).map(str::to_owned).collect();
    let history = if options.max_history == 0 { DEFAULT_HISTORY } else { options.max_history };
    match verb {
        Verb::Install => flags.push("--replace".into()),
        Verb::Upgrade => flags.extend(["--reset-values".into(), format!("--history-max={history}")]),
    }
    flags.push(format!("--labels={MANAGED_LABEL}=true,{STAMP_LABEL}={stamp}"));
    flags.push(format!("--description=Towline: commit {}", short(&spec.commit)));
    if options.timeout_seconds > 0 {
        flags.push(format!("--timeout={}s", options.timeout_seconds));
    }
    flags
}
