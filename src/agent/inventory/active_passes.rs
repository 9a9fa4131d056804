//! The passes under way, so that bundles do not undo one another's work on an object that moves between them.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::api::{BundleDeployment, Removal};
use crate::runtime::Key;

/// What a pass may do. The spec in the cache does not say, because it may have moved on since the pass began.
#[derive(Clone)]
pub struct ActivePass {
    pub applies: Option<String>,
    pub may_uninstall: bool,
}

#[derive(Default)]
pub struct ActivePasses(Mutex<HashMap<Key, ActivePass>>);

/// Lasts as long as the pass.
pub struct ActivePassGuard<'a>(&'a ActivePasses, Key);

impl ActivePasses {
    pub fn begin(&self, deployment: &BundleDeployment) -> ActivePassGuard<'_> {
        let (spec, is_leaving) = (&deployment.spec, deployment.spec.removal >= Some(Removal::Approved));
        let mut releases = deployment.entries().iter().filter(|entry| entry.id().is_release());
        let work = ActivePass {
            applies: spec.removal.is_none().then(|| spec.digest.clone()),
            may_uninstall: releases.any(|release| is_leaving || (release.stale && spec.prune)),
        };
        self.0.lock().insert(Key::of(deployment), work);
        ActivePassGuard(self, Key::of(deployment))
    }

    pub fn of(&self, deployment: &BundleDeployment) -> Option<ActivePass> {
        self.0.lock().get(&Key::of(deployment)).cloned()
    }
}

impl Drop for ActivePassGuard<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
