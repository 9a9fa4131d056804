//! A thousand GitRepos, against a hundred.

use super::audit::Audit;
use super::load::{clear, deploy_repos};
use super::memory::{Memory, memory};
use super::report;
use crate::integration::support::*;

fn measure(world: &World, count: usize) -> (f64, Memory) {
    let time = deploy_repos(world, count, "5m");
    Audit::start().settle();
    (time, memory())
}

#[test]
fn stage() {
    let world = World::new("admin");
    let tenth = measure(&world, 100);
    clear(world);
    let whole = measure(&World::new("admin"), 1000);
    report::resident("resident memory, 1,000 GitRepos", whole.1, 150.0);
    report::tenfold("1,000 GitRepos", whole, "100", tenth);
}
