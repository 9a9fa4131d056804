//! The processes notice their own troubles, and clean up after their children.

use std::process::Command;

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

#[test]
fn a_leader_is_not_ready_while_a_cache_cannot_be_filled() {
    let world = World::new("own");
    let proxy = world.proxy("controller");
    proxy.inject("GET", "/clustergroups", usize::MAX, Fault::Fail);
    let controller = world.launch("controller", &proxy, &[], &[]);
    let readiness = || http("GET", &format!("http://{}/readyz", controller.address("metrics")), &[], "");
    until("it names the cache", || readiness() == (503, "waiting for a list of clustergroups\n".to_owned()));
    proxy.heal();
    until("it is ready", || readiness().0 == 200);
}

#[test]
fn an_agent_that_is_the_first_process_leaves_no_zombie() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    let proxy = world.proxy("agent");
    let mut command = Command::new("unshare");
    command.args(["--pid", "--kill-child"]).arg(setting("TOWLINE_BINARY")).args(world.flags("agent", &[]));
    let launcher = Daemon::start(command.env("KUBECONFIG", &proxy.kubeconfig));

    // The agent kills Helm for this refusal, while the post-renderer waits for an answer.
    world.repo.write("Chart.yaml", CHART).write("templates/web.json", service("web", json!({"type": "Odd"}))).commit();
    world.watch("app", json!({}));
    world.unready("Invalid");
    world.repo.write("templates/web.json", service("web", json!({})));
    world.push();

    let children_of =
        |parent: &str| run(Command::new("pgrep").args(["--parent", parent.trim()]), "").unwrap_or_default();
    let agent = children_of(&launcher.id().to_string());
    assert_ne!(agent, "");
    until("the agent has no child left", || children_of(&agent).is_empty());
}
