//! A pass locks objects from reading the other inventories until it has acted on what they said.
//!
//! Passes that have no object in common never wait for each other, however slow the requests of one are.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::api::ObjectId;

#[derive(Default)]
pub struct OwnershipLocks {
    held: Mutex<Vec<Arc<Extent>>>,
    released: Notify,
}

struct Extent {
    objects: HashSet<ObjectId>,
    /// All that these Namespaces and CRDs hold is locked too.
    holders: Vec<ObjectId>,
}

impl Extent {
    fn overlaps(&self, other: &Self) -> bool {
        !self.objects.is_disjoint(&other.objects) || self.holds_some_of(other) || other.holds_some_of(self)
    }

    fn holds_some_of(&self, other: &Self) -> bool {
        self.holders.iter().any(|holder| other.objects.iter().any(|object| holder.holds(object)))
    }
}

pub struct OwnershipGuard<'a> {
    locks: &'a OwnershipLocks,
    extent: Arc<Extent>,
}

impl OwnershipLocks {
    pub async fn lock(&self, objects: impl IntoIterator<Item = ObjectId>) -> OwnershipGuard<'_> {
        self.acquire(Extent { objects: objects.into_iter().collect(), holders: Vec::new() }).await
    }

    /// Also locks whatever would be deleted along with the objects.
    pub async fn lock_to_delete(&self, objects: impl IntoIterator<Item = ObjectId>) -> OwnershipGuard<'_> {
        let objects: HashSet<_> = objects.into_iter().collect();
        let holders = objects.iter().filter(|object| object.is_holder()).cloned().collect();
        self.acquire(Extent { objects, holders }).await
    }

    /// All of the extent is taken at once, so two passes cannot each hold what the other waits for.
    async fn acquire(&self, extent: Extent) -> OwnershipGuard<'_> {
        let extent = Arc::new(extent);
        loop {
            let released = self.released.notified();
            if self.try_take(&extent) {
                return OwnershipGuard { locks: self, extent };
            }
            released.await;
        }
    }

    fn try_take(&self, extent: &Arc<Extent>) -> bool {
        let mut held = self.held.lock();
        let is_free = !held.iter().any(|other| other.overlaps(extent));
        if is_free {
            held.push(extent.clone());
        }
        is_free
    }
}

impl Drop for OwnershipGuard<'_> {
    fn drop(&mut self) {
        self.locks.held.lock().retain(|other| !Arc::ptr_eq(other, &self.extent));
        self.locks.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_deletion_holds_back_only_its_objects_and_what_they_hold() {
        let namespace = ObjectId::new("", "Namespace", "", "shop");
        let crd = ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", "widgets.a.io");
        let secret = |namespace| ObjectId::new("", "Secret", namespace, "db");
        let widget = |group| ObjectId::new(group, "Widget", "blog", "w");
        let locks = OwnershipLocks::default();
        let is_free = |object| locks.lock([object]).now_or_never().is_some();

        let deletion = locks.lock_to_delete([namespace.clone(), crd]).now_or_never();
        assert_eq!([namespace.clone(), secret("shop"), widget("a.io")].map(is_free), [false; 3]);
        assert_eq!([secret("blog"), widget("b.io")].map(is_free), [true; 2]);

        let mut waiting = Box::pin(locks.lock([namespace]));
        assert!((&mut waiting).now_or_never().is_none());
        drop(deletion);
        let recording = waiting.now_or_never();
        assert!(recording.is_some() && is_free(secret("shop")));
    }
}
