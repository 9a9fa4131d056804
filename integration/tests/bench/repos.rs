//! Many GitRepos at once, against as many bare Jobs.

use std::collections::HashSet;

use jiff::Timestamp;

use super::load::{clear, deploy_repos};
use super::report::{self, Baseline, seconds};
use crate::integration::support::*;

const COUNT: usize = 200;
/// The chart's `jobs.maxConcurrent`.
const AT_ONCE: usize = 10;

/// A Job gives up its slot when its pod has ended, which is sooner than its `Complete` condition.
fn run_jobs(job: &Value) -> f64 {
    let world = World::new("admin");
    let pods = world.feed("pods");
    let mut ended = HashSet::new();
    let started = Timestamp::now();
    for number in 0..COUNT + AT_ONCE {
        if number >= AT_ONCE {
            await_another_end(&pods, &mut ended);
        }
        if number < COUNT {
            world.create("jobs", &format!("bare-{number}"), job.clone());
        }
    }
    let time = seconds(started, Timestamp::now());
    clear(world);
    time
}

/// Waits until a pod succeeds that is not yet in `ended`, and adds its UID.
fn await_another_end(pods: &Feed, ended: &mut HashSet<String>) {
    let change = pods.next(|pod| pod["status"]["phase"] == "Succeeded" && !ended.contains(&uid(pod)));
    ended.insert(uid(&change.object));
}

/// A Job with the pod of one of Towline's, whose containers do nothing.
fn hollow(real: &Value) -> Value {
    let real_pod = real["spec"]["template"]["spec"].clone();
    let mut pod = with(real_pod, json!({"serviceAccount": null, "serviceAccountName": null}));
    for container in pod["containers"].as_array_mut().unwrap() {
        json_patch::merge(container, &json!({"image": BUSYBOX, "command": ["true"], "args": null}));
    }
    with(job("hollow", ""), json!({"spec": {"template": {"spec": pod}}}))
}

#[test]
fn stage() {
    let bare = Baseline { value: run_jobs(&job("bare", "true")), name: "200 bare Jobs, 10 at once" };

    let world = World::new("admin");
    let time = deploy_repos(&world, COUNT, "5m");
    let hollow_job = hollow(&world.jobs()[0]);
    clear(world);

    let empty = Baseline { value: run_jobs(&hollow_job), name: "200 empty Jobs with Towline's pod" };
    for baseline in [bare, empty] {
        report::ratio("200 GitRepos, created to Ready", "s", time, baseline, 1.5);
    }
}
