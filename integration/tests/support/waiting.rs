//! Blocking on futures, and waiting until something is true.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// This is generous, because it is reached only when something is wrong.
const PATIENCE: Duration = Duration::from_mins(3);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn patience() -> Duration {
    match std::env::var("TOWLINE_TEST_PATIENCE") {
        Ok(seconds) => Duration::from_secs(seconds.parse().unwrap()),
        Err(_) => PATIENCE,
    }
}

/// Waits until `look` succeeds. Its last error is shown if it never does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + patience();
    loop {
        match look() {
            Ok(found) => return found,
            Err(last) => assert!(Instant::now() < deadline, "gave up waiting: {last}"),
        }
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
pub fn until(what: &str, mut test: impl FnMut() -> bool) {
    eventually(|| if test() { Ok(()) } else { Err(what.to_owned()) });
}
