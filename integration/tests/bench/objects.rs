//! The first deploy of a big bundle.

use jiff::Timestamp;

use super::audit::{self, Audit};
use super::load::clear;
use super::memory::{Memory, memory};
use super::report::{self, median, seconds};
use crate::integration::support::*;

fn manifests(count: usize) -> String {
    (0..count).map(|number| config_map(&format!("c{number}"), "1")).collect::<Vec<_>>().join("---\n")
}

fn with_kubectl(count: usize) -> f64 {
    let (world, file) = (World::new("admin"), scratch_file(&manifests(count)));
    let started = Timestamp::now();
    world.kubectl(&format!("apply --server-side --filename {}", file.display()));
    let time = seconds(started, Timestamp::now());
    clear(world);
    time
}

fn with_towline(count: usize) -> (f64, Memory) {
    let (world, audit) = (World::new("admin"), Audit::start());
    world.repo.write("all.yaml", manifests(count));
    world.deploy(json!({"disablePolling": true}));
    let (writes, memory) = (audit.settle(), memory());
    println!("{count} objects: {}", audit::tally(&writes));
    assert_eq!(writes.iter().filter(|write| write.what == "patch configmaps" && write.is_stored).count(), count);
    world.edit(json!({"keepResources": true}));
    world.delete(APP);
    world.wait_gone(APP);
    clear(world);
    (seconds(audit::last(&writes, "create snapshots"), audit::last(&writes, "patch configmaps")), memory)
}

#[test]
fn stage() {
    let (theirs, ours): (Vec<_>, Vec<_>) = (0..3).map(|_| (with_kubectl(1000), with_towline(1000).0)).unzip();
    let baseline = (median(theirs), "`kubectl apply --server-side`");
    report::ratio("1,000 objects, Snapshot to applied, median of 3", "s", median(ours), baseline, 1.0);
    let [tenth, whole] = [500, 5000].map(with_towline);
    report::tenfold("5,000 objects in a bundle", whole, "500", tenth);
}
