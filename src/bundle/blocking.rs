//! Reading is plain recursive code on a blocking thread. This is how it waits for the network.

use tokio::runtime::Handle;

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
