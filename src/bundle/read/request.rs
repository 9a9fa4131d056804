//! What a caller asks to have read.

use crate::api::Source;
use crate::bundle::chart::access::ChartAccess;

pub struct Request<'a> {
    /// The GitRepo's name.
    pub name: &'a str,
    /// The salt for the names of the GitRepo's Contents.
    pub salt: &'a str,
    pub source: &'a Source,
    pub access: &'a ChartAccess,
    /// Kustomizations may name remote resources.
    pub remote_resources: bool,
}
