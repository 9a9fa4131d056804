//! The command line of an install or upgrade.

use crate::api::DeploymentSpec;
use crate::api::names::MANAGED_LABEL;
use crate::api::text::short;

const DEFAULT_HISTORY: u32 = 2;

/// Helm may take any object over, because the agent decides that before, from the inventories.
const FIXED_FLAGS: [&str; 9] = [
    "--install",
    "--values=values.yaml",
    "--post-renderer=towline",
    "--server-side=true",
    "--force-conflicts",
    "--take-ownership",
    "--reset-values",
    "--disable-openapi-validation",
    "--hide-notes",
];

pub fn for_upgrade(spec: &DeploymentSpec) -> Vec<String> {
    let options = &spec.options.helm;
    let switches = [
        ("--wait=watcher", options.timeout_seconds > 0),
        ("--wait-for-jobs", options.wait_for_jobs),
        ("--rollback-on-failure", options.atomic),
        ("--enable-dns", !options.disable_dns),
        ("--skip-schema-validation", options.skip_schema_validation),
        // A chart's `crds/` bypass the post-renderer, and so would bypass the Policy.
        ("--skip-crds", !spec.allowed_namespaces.is_empty()),
    ];
    let switched_on = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag);
    let mut flags: Vec<_> = FIXED_FLAGS.into_iter().chain(switched_on).map(str::to_owned).collect();
    let history = if options.max_history == 0 { DEFAULT_HISTORY } else { options.max_history };
    flags.push(format!("--history-max={history}"));
    flags.push(format!("--labels={MANAGED_LABEL}=true"));
    flags.push(format!("--description=Towline: commit {}", short(&spec.commit)));
    if options.timeout_seconds > 0 {
        flags.push(format!("--timeout={}s", options.timeout_seconds));
    }
    flags
}
