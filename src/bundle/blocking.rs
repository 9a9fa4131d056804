//! Reading is plain recursive code on a blocking thread. This is how it waits for the network.

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
