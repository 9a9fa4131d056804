//! The command line, one file a command.

mod add;
mod check;
mod cluster;
mod connection;
mod controls;
mod diff;
pub mod exit_code;
mod history;
mod import;
mod input;
mod logs;
mod output;
mod render;
mod schema;
mod serve;
mod status;
mod sync;
mod trace;
mod working_copy;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::connection::Connection;

#[derive(Parser)]
#[command(name = "towline", version, about = "A GitOps job runner for Kubernetes", after_help = exit_code::HELP)]
pub struct Cli {
    #[command(flatten, next_help_heading = "Cluster options")]
    connection: Connection,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create a GitRepo, and its credential Secret if asked
    Add(add::Add),
    /// Show all GitRepos, or one with the cause of its state
    Status(status::Status),
    /// Poll now, and wait until the commit is deployed and healthy
    Sync(sync::Sync),
    /// Print the output of the current or last Job
    Logs(logs::Logs),
    /// Show what a working copy would create, change and delete on each cluster
    Diff(diff::Diff),
    /// List the Snapshots that are kept
    History(history::History),
    /// Pin a GitRepo to an earlier Snapshot
    Rollback {
        name: String,
        /// A Snapshot's name, or its commit [default: the last healthy one before the current]
        to: Option<String>,
    },
    /// Stop deploying and pruning
    Pause { name: String },
    /// Undo a pause, and release a pin
    Resume { name: String },
    /// Show which GitRepo, path and commit an object came from
    Trace(trace::Trace),
    /// Check that Towline is installed and healthy
    Check(check::Check),
    /// Join clusters to this hub
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Convert another tool's resources
    #[command(subcommand)]
    Import(import::ImportCommand),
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
            output::print_error(&connection::advice(&error));
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { connection, command }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Add(command) => command.run(&connection).await?,
        Command::Status(command) => command.run(&connection).await?,
        Command::Sync(command) => return command.run(&connection).await,
        Command::Logs(command) => command.run(&connection).await?,
        Command::Diff(command) => return command.run(&connection).await,
        Command::History(command) => command.run(&connection).await?,
        Command::Rollback { name, to } => controls::rollback(&connection, &name, to.as_deref()).await?,
        Command::Pause { name } => controls::pause(&connection, &name).await?,
        Command::Resume { name } => controls::resume(&connection, &name).await?,
        Command::Trace(command) => command.run(&connection).await?,
        Command::Check(command) => return command.run(&connection).await,
        Command::Cluster(cluster::ClusterCommand::Add(command)) => command.run(&connection).await?,
        Command::Import(import::ImportCommand::Fleet(command)) => command.run(&connection).await?,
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
