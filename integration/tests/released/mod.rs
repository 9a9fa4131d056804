//! What a released Towline stored must open whole, and an upgrade must redeploy nothing.
//!
//! `upgrade` makes the installation with the released program, and can record it. `stored` loads that record.

mod checks;
mod record;
mod stored;
#[cfg(feature = "upgrade-test")]
mod upgrade;

use super::support::*;

/// The namespace and the port are fixed, because both are part of the stored digests.
const NAMESPACE: &str = "own-released";
const GIT_PORT: u16 = 19_418;

fn world() -> World {
    let mut world = World::named(NAMESPACE);
    world.server = GitServer::on_port(world.files.path(), false, GIT_PORT);
    world
}
