//! Which namespaces a process serves.

use crate::api::text::wildcard;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Scope {
    /// Serve only the GitRepos of these namespaces; `*` is a wildcard [default: all]
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    pub watch_namespaces: Vec<String>,
    /// Leave the GitRepos of these namespaces alone
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    pub ignore_namespaces: Vec<String>,
}

impl Scope {
    pub fn contains(&self, namespace: &str) -> bool {
        let is_in = |patterns: &[String]| patterns.iter().any(|pattern| wildcard(pattern, namespace));
        let is_watched = self.watch_namespaces.is_empty() || is_in(&self.watch_namespaces);
        is_watched && !is_in(&self.ignore_namespaces)
    }
}
