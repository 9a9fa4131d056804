//! `towline check`: whether Towline is installed and healthy.

use std::process::ExitCode;

use super::connection::Connection;
use super::output::{Colour, plain, print};
use crate::api::names::SYSTEM_NAMESPACE;
use crate::view::{Finding, Installation, Part, check_installation};

#[derive(clap::Args)]
pub struct Check {
    /// The namespace that Towline is installed in
    #[arg(long, default_value = SYSTEM_NAMESPACE)]
    system_namespace: String,
}

impl Check {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let client = connection.client().await?;
        let installation = check_installation(&client, &self.system_namespace).await?;
        let mut text: String = installation.parts.iter().map(part_line).collect();
        text += &repos_line(&installation);
        // The exit code must tell the findings even if the reader has gone.
        let _ = print(&text);
        Ok(if installation.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn part_line(part: &Part) -> String {
    let name = part.name;
    match &part.finding {
        Finding::Healthy(text) => format!("{}    {name}: {}\n", Colour::Green.paint("ok"), plain(text)),
        Finding::Faulty(text) => format!("{}  {name}: {}\n", Colour::Red.paint("FAIL"), plain(text)),
    }
}

fn repos_line(installation: &Installation) -> String {
    let Installation { repos, ready_repos, .. } = installation;
    let advice = if ready_repos < repos { "; see: towline status -A" } else { "" };
    format!("{ready_repos} of {repos} GitRepos are Ready{advice}\n")
}
