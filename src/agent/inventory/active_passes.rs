//! The passes under way, so that bundles do not undo one another's work on an object that moves between them.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::api::BundleDeployment;
use crate::runtime::Key;

/// What a pass may do. The spec in the cache does not say, because it may have moved on since the pass began.
#[derive(Clone, Debug, Default)]
pub struct ActivePass {
    /// The digest that it may be applying. A pass that removes its bundle applies nothing.
    pub applying: Option<String>,
}

#[derive(Default)]
pub struct ActivePasses(Mutex<HashMap<Key, ActivePass>>);

/// The pass counts as active until this is dropped.
pub struct ActivePassGuard<'a> {
    passes: &'a ActivePasses,
    key: Key,
}

impl ActivePasses {
    pub fn begin(&self, deployment: &BundleDeployment) -> ActivePassGuard<'_> {
        let spec = &deployment.spec;
        let pass = ActivePass { applying: spec.removal.is_none().then(|| spec.digest.clone()) };
        let key = Key::of(deployment);
        self.0.lock().insert(key.clone(), pass);
        ActivePassGuard { passes: self, key }
    }

    pub fn of(&self, deployment: &BundleDeployment) -> Option<ActivePass> {
        self.0.lock().get(&Key::of(deployment)).cloned()
    }
}

impl Drop for ActivePassGuard<'_> {
    fn drop(&mut self) {
        self.passes.0.lock().remove(&self.key);
    }
}
