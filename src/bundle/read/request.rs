//! What a caller asks to have read.

use crate::api::{ChartVersion, Source};
use crate::bundle::chart::access::ChartAccess;

pub struct Request<'a> {
    /// The GitRepo's name.
    pub name: &'a str,
    /// The salt for the names of the GitRepo's Contents.
    pub salt: &'a str,
    pub source: &'a Source,
    pub access: &'a ChartAccess,
    /// The chart versions that a promoted commit was tested with.
    pub tested_charts: &'a [ChartVersion],
    /// Kustomizations may name remote resources.
    pub remote_resources: bool,
}
