//! The first deploy of a big bundle.

use jiff::Timestamp;

use super::audit::{self, Audit};
use super::load::clear;
use super::memory::memory;
use super::report::{self, Baseline, Cost, median, seconds};
use crate::integration::support::*;

fn manifests(count: usize) -> String {
    let config_maps: Vec<_> = (0..count).map(|number| config_map(&format!("c{number}"), "1")).collect();
    config_maps.join("---\n")
}

fn with_kubectl(count: usize) -> f64 {
    let world = World::new("admin");
    let file = scratch_file(&manifests(count));
    let started = Timestamp::now();
    world.kubectl(&format!("apply --server-side --filename {}", file.display()));
    let time = seconds(started, Timestamp::now());
    clear(world);
    time
}

fn with_towline(count: usize) -> Cost {
    let world = World::new("admin");
    let audit = Audit::start();
    world.repo.write("all.yaml", manifests(count));
    world.deploy(json!({"disablePolling": true}));
    let writes = audit.settle();
    let memory = memory();
    println!("{count} objects: {}", audit::tally(&writes));
    let applied = writes.iter().filter(|write| write.what == "patch configmaps" && write.is_stored);
    assert_eq!(applied.count(), count);

    world.edit(json!({"keepResources": true}));
    world.delete(APP);
    world.wait_gone(APP);
    clear(world);

    let published_at = audit::last(&writes, "create snapshots");
    let applied_at = audit::last(&writes, "patch configmaps");
    Cost { seconds: seconds(published_at, applied_at), memory }
}

#[test]
fn stage() {
    let mut kubectl_times = Vec::new();
    let mut towline_times = Vec::new();
    for _ in 0..3 {
        kubectl_times.push(with_kubectl(1000));
        towline_times.push(with_towline(1000).seconds);
    }
    let baseline = Baseline { value: median(kubectl_times), name: "`kubectl apply --server-side`" };
    report::ratio("1,000 objects, Snapshot to applied, median of 3", "s", median(towline_times), baseline, 1.0);

    let tenth = with_towline(500);
    let whole = with_towline(5000);
    report::tenfold("5,000 objects in a bundle", whole, "500", tenth);
}
