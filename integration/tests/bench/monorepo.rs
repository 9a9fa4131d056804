//! Many GitRepos on one repository, of which a push changes one.

use std::collections::HashSet;

use super::audit::{self, Audit};
use super::load::{announce_to, await_idle, by_webhook, clear, hooked_world};
use super::report::{self, Baseline, median, seconds};
use crate::integration::support::*;

const ROUNDS: usize = 5;

struct Figures {
    /// The median time from the webhook until every GitRepo shows the commit as deployed.
    seconds: f64,
    most_jobs: usize,
}

fn measure(count: usize) -> Figures {
    let world = hooked_world();
    let write = |number: usize, value: &str| {
        world.repo.write(&format!("apps/r{number}/a.yaml"), config_map(&format!("r{number}"), value));
    };
    (0..count).for_each(|number| write(number, "first"));
    let first = world.repo.commit();
    for number in 0..count {
        world.watch(&format!("r{number}"), with(by_webhook(), json!({"paths": [format!("apps/r{number}")]})));
    }
    await_all(&world.feed("gitrepos"), count, &first);
    await_idle(&world);
    Audit::start().settle();

    let mut times = Vec::new();
    let mut most_jobs = 0;
    for round in 0..ROUNDS {
        write(0, &round.to_string());
        let feed = world.feed("gitrepos");
        let audit = Audit::start();
        let push = announce_to(&world, count);
        times.push(seconds(push.sent_at, await_all(&feed, count, &push.commit).at));
        let writes = audit.settle();
        println!("{count} GitRepos, {:.2} s: {}", times[round], audit::tally(&writes));
        most_jobs = most_jobs.max(writes.iter().filter(|write| write.what == "create jobs").count());
    }
    clear(world);
    Figures { seconds: median(times), most_jobs }
}

/// Returns the change with which the last GitRepo had deployed the commit.
fn await_all(feed: &Feed, count: usize, commit: &str) -> Change {
    let mut deployed = HashSet::new();
    feed.next(|repo| {
        if repo["status"]["deployedCommit"] == commit {
            deployed.insert(uid(repo));
        }
        deployed.len() == count
    })
}

#[test]
fn stage() {
    let few = measure(20);
    let figure = format!("{:.2} s, {} Jobs a push", few.seconds, few.most_jobs);
    report::row("20 GitRepos on one repository, one changed, median of 5", &figure, "", "2 Jobs", few.most_jobs <= 2);
    let baseline = Baseline { value: few.seconds, name: "with 20" };
    report::ratio(
        "200 GitRepos on one repository, one changed, median of 5",
        "s",
        measure(200).seconds,
        baseline,
        10.0,
    );
}
