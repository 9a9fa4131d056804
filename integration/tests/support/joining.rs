//! Joining a downstream cluster to the hub, the way that `towline cluster add` tells users to.

use std::path::PathBuf;
use std::process::Command;

use super::{Daemon, Kube, NODE, SYSTEM, Value, World, list_at, override_flags, run, setting};

/// One version of Towline.
pub struct Build {
    pub binary: PathBuf,
    /// The checkout that holds its charts.
    pub source: PathBuf,
    pub image: &'static str,
}

impl Build {
    pub fn current() -> Self {
        Self { binary: setting("TOWLINE_BINARY"), source: env!("CARGO_MANIFEST_DIR").into(), image: "towline:test" }
    }

    fn command(&self, kube: &Kube) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("KUBECONFIG", &kube.kubeconfig).args(["--namespace", &kube.namespace]);
        command
    }
}

/// Runs the command that `cluster add` prints, and then the agent that it installed.
pub fn join(world: &World, downstream: &Kube, name: &str, hub_port: u16, build: &Build) -> Daemon {
    let arguments = ["cluster", "add", name, "--label=env=prod", &format!("--server=https://{NODE}:{hub_port}")];
    let install = run(build.command(world).args(arguments), "").unwrap();
    install_agent(downstream, &install, build)
}

/// `install` is what `cluster add` has printed.
pub fn install_agent(downstream: &Kube, install: &str, build: &Build) -> Daemon {
    let mut shell = Command::new("bash");
    shell.env("KUBECONFIG", &downstream.kubeconfig).current_dir(&build.source);
    run(&mut shell, install).unwrap();
    run_installed_agent(downstream, build)
}

/// Runs the agent's pod as a process, because a downstream cluster has no kubelet.
pub fn run_installed_agent(downstream: &Kube, build: &Build) -> Daemon {
    let system = downstream.within(SYSTEM);
    let container = system.get("deployments/towline-agent")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(container["image"], build.image);
    let chart_flags = list_at(&container, "/args").iter().filter_map(Value::as_str);
    let flags = override_flags(chart_flags, &["--metrics-address=127.0.0.1:0", "--heartbeat-seconds=2"]);
    let account = system.as_token(&system.token("towline-agent"));
    Daemon::start(build.command(&account).args(flags))
}
