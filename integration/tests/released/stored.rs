//! Today's code, started on the resources that the released Towline stored.

use super::{NAMESPACE, checks, record};
use crate::integration::support::*;

/// Dashboards and alerts select by these values of the label `controller`.
const RELEASED_CONTROLLER_LABELS: [&str; 9] =
    ["admission", "bundle", "cluster", "clustergroup", "gitjob", "gitrepo", "pods", "poller", "retention"];

/// On a cluster that is kept between runs, nobody has taken the finalizers off what the last run left.
fn clear_last_run() {
    let kube = Kube::admin(NAMESPACE);
    for plural in ["gitrepos", "bundledeployments"] {
        for name in kube.names(plural) {
            kube.patch(&format!("{plural}/{name}"), json!({"metadata": {"finalizers": null}}));
        }
    }
    let namespace = format!("namespaces/{NAMESPACE}");
    let _ = kube.send("DELETE", &namespace, &Value::Null);
    kube.wait_gone(&namespace);
}

#[test]
fn released_resources_carry_on_with_nothing_redeployed() {
    clear_last_run();
    let world = super::world();
    record::load(&world);
    let before = checks::footprint(&world);

    let controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    checks::make_every_reconciler_look(&world);
    checks::assert_unchanged(&world, &before);
    checks::assert_old_snapshots_deploy(&world);

    let series = |label| format!("towline_reconciles_total{{controller=\"{label}\"}}");
    assert_has(&agent.metrics(), &[&series("agent")]);
    for label in RELEASED_CONTROLLER_LABELS {
        assert_has(&controller.metrics(), &[&series(label)]);
    }
}
