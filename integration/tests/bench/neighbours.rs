//! A push beside namespaces that misbehave in every way at once.

use jiff::Timestamp;

use super::load::{announce, await_idle, by_webhook, hooked_world};
use super::report::{self, Baseline, median, seconds};
use crate::integration::neighbours::faults::{BadNeighbours, write_good_bundles};
use crate::integration::support::*;

const ROUNDS: u16 = 9;

/// The median seconds from a webhook until both bundles are applied and pruned, and the GitRepo is Ready.
fn time_pushes(world: &World, first_port: u16) -> f64 {
    median((first_port..first_port + ROUNDS).map(|port| {
        write_good_bundles(world, port);
        let push = announce(world);
        world.deployed(&push.commit);
        let time = seconds(push.sent_at, Timestamp::now());
        await_idle(world);
        time
    }))
}

#[test]
fn stage() {
    let world = hooked_world();
    write_good_bundles(&world, 80);
    world.deploy(with(by_webhook(), json!({"paths": ["*"]})));
    await_idle(&world);

    let baseline = Baseline { value: time_pushes(&world, 100), name: "on a quiet cluster" };
    let _neighbours = BadNeighbours::start();
    let measure = "a plain bundle and a chart beside bad neighbours, webhook to Ready, median of 9";
    report::ratio(measure, "s", time_pushes(&world, 200), baseline, 2.0);
}
