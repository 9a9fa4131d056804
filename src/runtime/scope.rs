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
        let listed = |patterns: &[String]| patterns.iter().any(|pattern| wildcard(pattern, namespace));
        (self.watch_namespaces.is_empty() || listed(&self.watch_namespaces)) && !listed(&self.ignore_namespaces)
    }
}
