//! One push: how long it takes and what it writes. And a small installation at rest.

use jiff::Timestamp;

use super::audit::{self, Audit};
use super::load::{announce, await_idle, by_webhook, deploy_repos, hooked_world};
use super::memory::memory;
use super::report::{self, median, seconds};
use crate::integration::support::*;

const ROUNDS: usize = 20;
/// The writes that mark a commit's way, in order.
const STEPS: [&str; 6] = [
    "create jobs",
    "create contents",
    "create snapshots",
    "patch bundles",
    "patch bundledeployments",
    "patch configmaps",
];

/// Seconds from creating a Job until its program runs, and until its pod says `Running`.
fn bare_job(world: &World, name: &str) -> [f64; 2] {
    let (pods, started) = (world.feed("pods"), Timestamp::now());
    world.create("jobs", name, job(name, "echo up; sleep 2"));
    let running = pods.next(|pod| pod["metadata"]["labels"]["job-name"] == name && pod["status"]["phase"] != "Pending");
    await_idle(world);
    let log = world.kubectl(&format!("logs job/{name} --timestamps"));
    [log.split(' ').next().unwrap().parse().unwrap(), running.at].map(|at| seconds(started, at))
}

/// Seconds from the webhook to each step, and last to the change as a watch sees it.
fn push(world: &World, value: &str) -> Vec<f64> {
    world.repo.write("app.yaml", config_map("app", value));
    let (objects, audit) = (world.feed("configmaps"), Audit::start());
    let (commit, sent) = announce(world);
    let changed = objects.next(|object| object["data"]["v"] == value);
    world.deployed(&commit);
    await_idle(world);
    let writes = audit.writes();
    STEPS.iter().map(|step| audit::last(&writes, step)).chain([changed.at]).map(|at| seconds(sent, at)).collect()
}

fn latency(world: &World) {
    let (bare, pushes): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|round| (bare_job(world, &format!("bare-{round}")), push(world, &format!("v{round}")))).unzip();
    let step = |index: usize| median(pushes.iter().map(|steps| steps[index]));
    for (index, name) in STEPS.iter().enumerate() {
        println!("{:.3} s after the webhook: {name}", step(index));
    }
    for (index, baseline) in ["a bare Job's program runs", "its pod says Running"].into_iter().enumerate() {
        let baseline = (median(bare.iter().map(|times| times[index])), baseline);
        report::ratio("webhook to object changed, median of 20", "s", step(STEPS.len()), baseline, 1.4);
    }
}

/// The most writes for any of three commits, once the history is full and each commit also retires an old one.
fn writes_for_a_commit(bundles: usize) -> usize {
    let world = hooked_world();
    for number in 0..bundles {
        world.repo.write(&format!("b{number}/fleet.yaml"), "");
        world.repo.write(&format!("b{number}/a.yaml"), config_map(&format!("b{number}"), "0"));
    }
    world.deploy(by_webhook());
    let commit = |round: usize| {
        world.repo.write("b0/a.yaml", config_map("b0", &round.to_string()));
        world.deployed(&announce(&world).0);
    };
    (1..=10).for_each(commit);
    await_idle(&world);
    Audit::start().settle();
    let count = |round| {
        let audit = Audit::start();
        commit(round);
        let writes = audit.settle();
        println!("{} writes with {bundles} bundles: {}", writes.len(), audit::tally(&writes));
        writes.len()
    };
    let most = (11..=13).map(count).max().unwrap();
    world.delete(APP);
    world.wait_gone(APP);
    most
}

fn at_rest(world: &World) {
    for name in world.names("gitrepos") {
        world.patch(&format!("gitrepos/{name}"), json!({"spec": {"pollingInterval": "1s", "disablePolling": null}}));
    }
    Audit::start().settle();
    let audit = Audit::start();
    world.server.await_polls(600);
    let count = audit.writes().len();
    report::row("API writes at rest, over 600 polls, Leases aside", &count.to_string(), "", "0", count == 0);
}

#[test]
fn stage() {
    let world = hooked_world();
    deploy_repos(&world, 9, "15s");
    world.repo.write("app.yaml", config_map("app", "0"));
    world.deploy(by_webhook());
    await_idle(&world);
    latency(&world);
    at_rest(&world);
    report::resident("resident memory, 10 GitRepos", memory(), 64.0);
    let [few, many] = [5, 50].map(writes_for_a_commit);
    let figure = format!("{few} with 5 bundles, {many} with 50");
    report::row(
        "API writes for a commit that changes one bundle",
        &figure,
        "",
        "30, the same",
        few <= 30 && many <= few,
    );
}
