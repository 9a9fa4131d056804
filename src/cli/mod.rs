//! The command line, one file a command.

mod connection;
mod output;
mod render;
mod schema;
mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::connection::Connection;

const EXIT_CODES: &str = "Exit codes: 0 success; 1 failure; 2 wrong usage.";

#[derive(Parser)]
#[command(name = "towline", version, about = "A GitOps job runner for Kubernetes", after_help = EXIT_CODES)]
pub struct Cli {
    #[command(flatten, next_help_heading = "Cluster options")]
    connection: Connection,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what a directory would deploy, with no cluster
    Render(render::Render),
    /// Print the CRDs, or the JSON Schema of fleet.yaml
    Schema { of: schema::Subject },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Run the controller
    #[command(hide = true)]
    Controller(crate::controller::Settings),
    /// Run the agent
    #[command(hide = true)]
    Agent(crate::agent::Settings),
    /// Run a container of a Job
    #[command(hide = true)]
    Job { container: serve::Container },
    /// Act as Helm's post-renderer for the agent
    #[command(hide = true)]
    PostRender { socket: PathBuf },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // One thread: a reconciler then sees all its caches at one instant, between two awaits.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::complain("error", &connection::advice(&error));
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { connection, command }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Render(command) => command.run().await?,
        Command::Schema { of } => output::print(&of.text())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "towline", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
        }
        Command::Controller(settings) => return Ok(serve::controller(&connection, settings).await),
        Command::Agent(settings) => return Ok(serve::agent(&connection, settings).await),
        Command::Job { container } => return Ok(serve::job(container).await),
        Command::PostRender { socket } => crate::agent::helm::relay(&socket)?,
    }
    Ok(ExitCode::SUCCESS)
}
