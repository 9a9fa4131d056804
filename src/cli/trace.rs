//! `towline trace`: where an object came from.

use anyhow::{Context, bail};

use super::connection::Connection;
use super::output::{Format, plain, print, table};
use crate::api::to_json;
use crate::view::{Origin, trace_object};

#[derive(clap::Args)]
pub struct Trace {
    /// Such as deploy/web. A pod is traced through its owners
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Print it for a program
    #[arg(long, short)]
    output: Option<Format>,
}

impl Trace {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (kind, name) = self.object.split_once('/').context("write the object as KIND/NAME, such as deploy/web")?;
        let client = connection.client().await?;
        let origins = trace_object(&client, kind, name).await?;
        if origins.is_empty() {
            let namespace = client.default_namespace();
            bail!("no inventory that you may see lists {} in the namespace {namespace}; is -n right?", self.object);
        }
        if let Some(format) = self.output {
            format.print(&to_json(&origins))?;
        } else {
            let rows = origins.iter().map(row).collect();
            print(&table(&["OBJECT", "CLUSTER", "GITREPO", "REPO", "PATH", "COMMIT"], rows))?;
        }
        Ok(())
    }
}

fn row(origin: &Origin) -> Vec<String> {
    vec![
        plain(&origin.object),
        plain(&origin.cluster),
        plain(&origin.git_repo),
        plain(origin.repo.as_deref().unwrap_or_default()),
        plain(origin.path.as_deref().unwrap_or_default()),
        plain(&origin.commit),
    ]
}
