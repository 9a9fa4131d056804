//! Lets the controllers that share an object's status write one after the other, which saves a refused request.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Mutex as Lock, OwnedMutexGuard};
use tokio::time::timeout;

/// The resourceVersion is what keeps writes apart, so nobody need wait out a slow one.
const PATIENCE: Duration = Duration::from_millis(500);

static LOCKS_BY_UID: LazyLock<Mutex<HashMap<String, Weak<Lock<()>>>>> = LazyLock::new(Mutex::default);

/// Returns `None` if the writer before is slow.
pub async fn lock(uid: String) -> Option<OwnedMutexGuard<()>> {
    timeout(PATIENCE, lock_of(uid).lock_owned()).await.ok()
}

fn lock_of(uid: String) -> Arc<Lock<()>> {
    let mut locks = LOCKS_BY_UID.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(&uid).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(uid, Arc::downgrade(&lock));
    lock
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_writer_waits_only_for_the_same_object_and_not_for_ever() {
        let first = lock("one".into()).await.unwrap();
        assert!(lock("another".into()).await.is_some());
        assert!(lock("one".into()).await.is_none());
        drop(first);
        assert!(lock("one".into()).await.is_some());
    }
}
