//! Runs Helm and Kustomize: with no shell, an empty environment, a deadline and a cap on output.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

use super::family::Family;
use crate::api::{Failure, Limits, MIB, Reason};

const MAX_STDERR_BYTES: u64 = 64 << 10;
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

pub struct Program {
    pub command: Command,
    name: &'static str,
    /// The start of every path in the program's directory. It means nothing to users, so errors leave it out.
    home_prefix: String,
}

impl Program {
    /// The program runs in `home`. With no `PATH`, it cannot start git or a credential helper.
    pub fn new(name: &'static str, home: &Path) -> Result<Self, Failure> {
        let mut command = Command::new(find_on_path(name)?);
        command.env_clear().env("HOME", home).env("TMPDIR", home).current_dir(home);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let home_prefix = format!("{}/", home.canonicalize()?.display());
        Ok(Self { command, name, home_prefix })
    }

    pub fn pass_proxy_settings(&mut self) {
        for name in PROXY_VARIABLES {
            if let Some(value) = env::var_os(name) {
                self.command.env(name, value);
            }
        }
    }

    /// Runs the program, and gives up after `limits.renderSeconds`.
    pub async fn render(self, limits: &Limits) -> Result<Vec<u8>, Failure> {
        let name = self.name;
        let seconds = limits.render_seconds;
        match timeout(Duration::from_secs(seconds), self.run(limits)).await {
            Ok(result) => result,
            Err(_) => Err(Limits::exceeded(&format!("the time that {name} takes"), "renderSeconds", seconds)),
        }
    }

    /// Returns standard output. If the program fails, the failure has reason `RenderFailed` and quotes standard error.
    pub async fn run(mut self, limits: &Limits) -> Result<Vec<u8>, Failure> {
        let mut family = Family::spawn(&mut self.command)?;
        let child = family.parent();
        let (stdout, stderr) =
            tokio::try_join!(read_stdout(child.stdout.take(), limits), read_stderr(child.stderr.take()))?;
        let status = child.wait().await?;
        if status.success() { Ok(stdout) } else { Err(self.failure(status, &stderr)) }
    }

    fn failure(&self, status: ExitStatus, stderr: &[u8]) -> Failure {
        if status.code().is_none() {
            let problem = format!("{} was killed ({status}); is it short of memory?", self.name);
            return Failure::transient(Reason::RenderFailed, problem);
        }
        let stderr = String::from_utf8_lossy(stderr).replace(&self.home_prefix, "");
        // Warnings come first, and carry the time.
        let error = stderr.split_once("Error: ").map_or(stderr.as_str(), |(_, error)| error);
        // The message is not clipped here, because a caller must be able to find whole secrets in it.
        Failure { reason: Reason::RenderFailed, message: error.trim().to_owned(), retry: false }
    }
}

fn find_on_path(name: &str) -> Result<PathBuf, Failure> {
    let directories = env::var_os("PATH").unwrap_or_default();
    for directory in env::split_paths(&directories) {
        let path = directory.join(name);
        if path.is_file() {
            return Ok(std::path::absolute(path)?);
        }
    }
    Err(Failure::permanent(Reason::ProgramMissing, format!("this needs {name}, which is not on the PATH")))
}

/// Fails as soon as the output is past `limits.renderedMiB`.
async fn read_stdout(stdout: Option<ChildStdout>, limits: &Limits) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    if let Some(stdout) = stdout {
        stdout.take(limits.rendered_mib * MIB + 1).read_to_end(&mut bytes).await?;
    }
    limits.check_rendered(bytes.len())?;
    Ok(bytes)
}

/// Keeps the start and discards the rest, so that the program never waits on a full pipe.
async fn read_stderr(stderr: Option<ChildStderr>) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    if let Some(mut stderr) = stderr {
        (&mut stderr).take(MAX_STDERR_BYTES).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
    }
    Ok(bytes)
}
