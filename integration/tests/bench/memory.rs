//! Resident memory of the installed controller and agent.

use crate::integration::support::*;

#[derive(Clone, Copy)]
pub struct Memory {
    pub now: f64,
    pub peak: f64,
}

/// In MiB, both together. The pages of the binary, which they share, count twice.
pub fn memory() -> Memory {
    let pods: Vec<_> = Kube::admin(SYSTEM).list("pods").iter().map(uid).collect();
    let processes = std::fs::read_dir("/proc").unwrap().filter_map(|entry| {
        let read = |name| std::fs::read_to_string(entry.as_ref().ok()?.path().join(name)).ok();
        let (cgroup, status) = (read("cgroup")?, read("status")?);
        (status.starts_with("Name:\ttowline\n") && pods.iter().any(|pod| cgroup.contains(pod))).then_some(status)
    });
    let statuses: Vec<_> = processes.collect();
    assert_eq!(statuses.len(), 2, "one controller and one agent");
    let sum = |field| {
        let values = statuses.iter().filter_map(|status| status.lines().find_map(|line| line.strip_prefix(field)));
        values.map(|value| value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0).sum()
    };
    Memory { now: sum("VmRSS:"), peak: sum("VmHWM:") }
}
