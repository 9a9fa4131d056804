//! A controller and an agent behind proxies, and all that can go wrong around them.

use std::process::Command;

use fastrand::Rng;

use super::API_SERVER;
use crate::integration::support::*;

const COMPONENTS: [&str; 2] = ["controller", "agent"];
/// The Lease is short, so that the successor of a killed process soon leads.
const LEASE: &str = "--lease-seconds=9";
/// These are the paths that each component writes to, in the order of `COMPONENTS`.
const WRITES: [&[&str]; 2] = [
    &["/gitrepos", "/jobs", "/snapshots", "/contents", "/bundles", "/bundledeployments", "towline.dev"],
    &["/bundledeployments", "/configmaps", "/secrets", "/namespaces/"],
];
const WATCHES: [&[&str]; 2] = [
    &["/gitrepos", "/jobs", "/pods", "/snapshots", "/contents", "/bundles", "/bundledeployments", "/"],
    &["/bundledeployments", "/configmaps", "/"],
];

pub struct Rig<'a> {
    world: &'a World,
    parts: [Own; 2],
    flags: [&'static [&'static str]; 2],
    line_to_far: Line,
    /// What killed processes had logged.
    past_logs: String,
}

pub fn has_standbys(seed: u64) -> bool {
    matches!(seed % 4, 1 | 2)
}

impl<'a> Rig<'a> {
    pub fn start(world: &'a World, line_to_far: Line, seed: u64) -> Self {
        let keeps_pods = seed % 2 == 1;
        let controller_flags: &[_] = match (has_standbys(seed), keeps_pods) {
            (false, false) => &[LEASE, "--kept-job-pods=0"],
            (true, true) => &[LEASE, "--standby-jobs=2"],
            (true, false) => &[LEASE, "--kept-job-pods=0", "--standby-jobs=2"],
            (false, true) => &[LEASE],
        };
        let flags = [controller_flags, &[LEASE, "--heartbeat-seconds=2"]];
        let parts = [0, 1].map(|index| world.start(COMPONENTS[index], flags[index]));
        Self { world, parts, flags, line_to_far, past_logs: String::new() }
    }

    /// Without its Lease cleared, the successor first waits for that to expire.
    fn restart(&mut self, index: usize, clears_lease: bool) {
        let Own { daemon, proxy } = &mut self.parts[index];
        daemon.kill_as_a_pod();
        self.past_logs += &daemon.log();
        if clears_lease {
            let _ = self.world.send("DELETE", &format!("leases/towline-{}", COMPONENTS[index]), &Value::Null);
        }
        *daemon = self.world.launch(COMPONENTS[index], proxy, self.flags[index], &[]);
    }

    /// Does what a kubelet would for a process that has lost its Lease and ended.
    pub fn revive(&mut self) {
        for index in 0..COMPONENTS.len() {
            if self.parts[index].daemon.child.try_wait().unwrap().is_some() {
                self.restart(index, true);
            }
        }
    }

    pub fn heal(&mut self) {
        self.line_to_far.mend();
        self.world.server.fail(None);
        self.parts.iter().for_each(|part| part.proxy.heal());
    }

    /// Does one bad thing, and says which.
    pub fn misbehave(&mut self, rng: &mut Rng) -> String {
        let index = rng.usize(..COMPONENTS.len());
        let component = COMPONENTS[index];
        let proxy = &self.parts[index].proxy;
        match rng.u8(..19) {
            0 | 1 => {
                self.restart(index, rng.u8(..4) > 0);
                format!("kill the {component}")
            }
            2 => {
                let _calm = API_SERVER.read();
                self.world.send("DELETE", "pods", &json!({"gracePeriodSeconds": 0})).unwrap();
                "kill all pods".into()
            }
            3 => {
                self.world.server.fail(Some(503));
                "take the git server away".into()
            }
            4..=9 => {
                let method = rng.choice(["PATCH", "PATCH", "POST", "DELETE", "PUT"]).unwrap();
                let path = rng.choice(WRITES[index]).unwrap();
                let times = rng.usize(1..5);
                let (fault, deed) = rng.choice([(Fault::Fail, "fail"), (Fault::LoseReply, "lose")]).unwrap();
                proxy.inject(method, path, times, fault);
                format!("{deed} {times} of the {component}'s {method} {path}")
            }
            10 | 11 => {
                let path = rng.choice(WATCHES[index]).unwrap();
                proxy.hold_watches(Some(path));
                format!("hold the {component}'s watch of {path}")
            }
            12 => {
                self.line_to_far.cut();
                "cut the line to the cluster far".into()
            }
            _ => {
                self.line_to_far.mend();
                self.world.server.fail(None);
                self.parts.iter().for_each(|part| part.proxy.hold_watches(None));
                "give the cluster far, the git server and the watches back".into()
            }
        }
    }

    pub fn restart_api_server(&self) -> String {
        // Seeds that run side by side share one restart, as each would otherwise wait through them all.
        let Some(_storm) = API_SERVER.try_write_for(std::time::Duration::from_secs(1)) else {
            return "leave the API server to another seed".into();
        };
        run(Command::new("integration/cluster").arg("restart-api-server"), "").unwrap();
        eventually(|| run(&mut self.world.command("kubectl", &["get", "--raw", "/readyz"]), ""));
        "restart the API server".into()
    }

    /// The writes since this was last asked, Leases aside.
    pub fn take_writes(&self) -> Vec<String> {
        let writes = self.parts.iter().flat_map(|part| part.proxy.take_writes());
        writes.map(|call| format!("{} {} {}", call.method, call.path, call.body)).collect()
    }

    pub fn log(&self) -> String {
        format!("{}{}", self.past_logs, self.parts.iter().map(|part| part.daemon.log()).collect::<String>())
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state =
                run(&mut self.world.command("kubectl", &["get", "towline,all,configmaps,pvc", "--output=yaml"]), "");
            let path = format!("target/soak-{}.log", self.world.namespace);
            std::fs::write(&path, format!("{}{}", self.log(), state.unwrap_or_else(|error| error))).unwrap();
            println!("the logs and the last state are in {path}");
        }
    }
}
