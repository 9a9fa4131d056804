//! From a checkout to bundles: scanning, fleet.yaml, rendering and packing. It talks to no cluster.

mod chart;
mod failures;
pub mod fleet_yaml;
pub mod kustomize;
mod raw;
mod read;
mod source;
#[cfg(test)]
mod tests;

pub use chart::access::ChartAccess;
pub use read::{ReadCommit, Request, read};
pub use source::checkout::Checkout;

/// Reading is plain recursive code on a blocking thread; this is how it waits for the network.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|(_, found)| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// UTF-8 without a byte order mark, for programs that take nothing else. Other bytes pass unchanged.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0xef, 0xbb, 0xbf, ..] => {
            crate::manifest::decode("", &bytes).map(|text| text.as_bytes().to_vec()).unwrap_or(bytes)
        }
        _ => bytes,
    }
}
