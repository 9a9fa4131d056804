//! The agent's flags. The charts set them.

use crate::api::Limits;
use crate::runtime::process;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "agent")]
pub struct Settings {
    #[command(flatten)]
    pub process: process::Settings,
    /// Namespaces whose GitRepos deploy locally with the agent's own rights; `*` is a wildcard
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    pub admin_namespaces: Vec<String>,
    /// Serve this cluster for a hub, which the Secret of this name in the system namespace describes
    #[arg(long, value_name = "SECRET")]
    pub hub_secret: Option<String>,
    /// Time between heartbeats. After three are missed, the hub calls the cluster unreachable
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    pub heartbeat_seconds: u16,
    /// How many Helm processes may work at once, and as many again may wait for a release
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_concurrent_helm: u16,
    /// Limits on what a repository may hold, as JSON
    #[arg(long, default_value = "{}")]
    pub limits: Limits,
}
