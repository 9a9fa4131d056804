//! Many GitRepos at once, against as many bare Jobs.

use std::collections::HashSet;

use jiff::Timestamp;

use super::load::{clear, deploy_repos};
use super::report::{self, seconds};
use crate::integration::support::*;

const COUNT: usize = 200;
/// The chart's `jobs.maxConcurrent`.
const AT_ONCE: usize = 10;

/// A Job gives up its slot when its pod has ended, which is sooner than its `Complete` condition.
fn run_jobs(job: &Value) -> f64 {
    let world = World::new("admin");
    let (pods, mut ended, started) = (world.feed("pods"), HashSet::new(), Timestamp::now());
    for number in 0..COUNT + AT_ONCE {
        if number >= AT_ONCE {
            pods.next(|pod| pod["status"]["phase"] == "Succeeded" && ended.insert(uid(pod)));
        }
        if number < COUNT {
            world.create("jobs", &format!("bare-{number}"), job.clone());
        }
    }
    let time = seconds(started, Timestamp::now());
    clear(world);
    time
}

/// A Job with the pod of one of Towline's, whose containers do nothing.
fn hollow(real: &Value) -> Value {
    let mut pod =
        with(real["spec"]["template"]["spec"].clone(), json!({"serviceAccount": null, "serviceAccountName": null}));
    for container in pod["containers"].as_array_mut().unwrap() {
        json_patch::merge(container, &json!({"image": BUSYBOX, "command": ["true"], "args": null}));
    }
    with(job("hollow", ""), json!({"spec": {"template": {"spec": pod}}}))
}

#[test]
fn stage() {
    let bare = run_jobs(&job("bare", "true"));
    let world = World::new("admin");
    let (time, hollow) = (deploy_repos(&world, COUNT, "5m"), hollow(&world.jobs()[0]));
    clear(world);
    for baseline in [(bare, "200 bare Jobs, 10 at once"), (run_jobs(&hollow), "200 empty Jobs with Towline's pod")] {
        report::ratio("200 GitRepos, created to Ready", "s", time, baseline, 1.5);
    }
}
