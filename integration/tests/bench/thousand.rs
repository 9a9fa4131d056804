//! A thousand GitRepos, against a hundred.

use super::audit::Audit;
use super::load::{clear, deploy_repos};
use super::memory::memory;
use super::report::{self, Cost};
use crate::integration::support::*;

fn measure(world: &World, count: usize) -> Cost {
    let seconds = deploy_repos(world, count, "5m");
    Audit::start().settle();
    Cost { seconds, memory: memory() }
}

#[test]
fn stage() {
    let world = World::new("admin");
    let tenth = measure(&world, 100);
    clear(world);
    let whole = measure(&World::new("admin"), 1000);
    report::resident("resident memory, 1,000 GitRepos", whole.memory, 128.0);
    report::tenfold("1,000 GitRepos", whole, "100", tenth);
}
