//! Resident memory of the installed controller and agent.

use std::path::Path;

use crate::integration::support::*;

#[derive(Clone, Copy)]
pub struct Memory {
    pub now: f64,
    pub peak: f64,
}

/// Returns the MiB of both together. The pages of the binary, which they share, count twice.
pub fn memory() -> Memory {
    let pod_uids: Vec<_> = Kube::admin(SYSTEM).list("pods").iter().map(uid).collect();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let statuses: Vec<_> = processes.filter_map(|process| towline_status(&process.path(), &pod_uids)).collect();
    assert_eq!(statuses.len(), 2, "one controller and one agent");
    let sum = |field| statuses.iter().filter_map(|status| mebibytes(status, field)).sum();
    Memory { now: sum("VmRSS:"), peak: sum("VmHWM:") }
}

/// Returns the status file of a process, if it is towline in one of these pods.
fn towline_status(process: &Path, pod_uids: &[String]) -> Option<String> {
    let cgroup = std::fs::read_to_string(process.join("cgroup")).ok()?;
    let status = std::fs::read_to_string(process.join("status")).ok()?;
    let is_towline = status.starts_with("Name:\ttowline\n");
    let is_in_a_pod = pod_uids.iter().any(|pod_uid| cgroup.contains(pod_uid));
    (is_towline && is_in_a_pod).then_some(status)
}

fn mebibytes(status: &str, field: &str) -> Option<f64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    let kibibytes: f64 = value.trim_end_matches("kB").trim().parse().unwrap();
    Some(kibibytes / 1024.0)
}
