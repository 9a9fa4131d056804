//! A leader keeps its Lease, however busy it is.

use std::collections::HashSet;

use super::support::*;
use crate::runtime::Scope;
use crate::runtime::process::{Process, Settings};

#[test]
fn the_lease_is_renewed_while_the_working_thread_is_busy() {
    let world = World::new("own");
    let settings = Settings {
        system_namespace: world.namespace.clone(),
        metrics_address: "127.0.0.1:0".parse().unwrap(),
        lease_seconds: 30,
        scope: Scope::default(),
    };
    let await_renewals = || {
        let mut times = HashSet::new();
        until("the Lease has been renewed twice", || {
            times.insert(world.get("leases/busy")["spec"]["renewTime"].to_string());
            times.len() > 2
        });
    };
    // The work never yields, just like the parsing of a very large bundle.
    let work = async {
        std::thread::scope(|scope| scope.spawn(await_renewals).join().unwrap());
        Ok(())
    };

    let config = world.config();
    let one_thread = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    one_thread.block_on(async { Process::start(config, &settings, "busy").await?.lead(work).await }).unwrap();
    assert_eq!(world.get("leases/busy")["spec"]["holderIdentity"], Value::Null);
}
