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
fn bare_jobs(world: &World) -> f64 {
    let (pods, mut ended, started) = (world.feed("pods"), HashSet::new(), Timestamp::now());
    for number in 0..COUNT + AT_ONCE {
        if number >= AT_ONCE {
            pods.next(|pod| pod["status"]["phase"] == "Succeeded" && ended.insert(uid(pod)));
        }
        if number < COUNT {
            world.create("jobs", &format!("bare-{number}"), job("bare", "true"));
        }
    }
    seconds(started, Timestamp::now())
}

#[test]
#[ignore = "a stage of `make bench`"]
fn stage() {
    let world = World::new("admin");
    let baseline = (bare_jobs(&world), "200 bare Jobs, 10 at once");
    clear(world);
    report::ratio(
        "200 GitRepos, created to Ready",
        "s",
        deploy_repos(&World::new("admin"), COUNT, "5m"),
        baseline,
        1.5,
    );
}
