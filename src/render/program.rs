//! Runs Helm and Kustomize: with no shell, an empty environment, a deadline and a cap on output.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::api::{Failure, Limits, MIB, Reason};

const MAX_STDERR: u64 = 64 << 10;
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

pub struct Program {
    pub command: Command,
    name: &'static str,
    home: String,
}

impl Program {
    /// The program runs in `home`. With no `PATH`, it cannot start git or a credential helper.
    pub fn new(name: &'static str, home: &Path) -> Result<Self, Failure> {
        let search = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&search).map(|directory| directory.join(name)).find(|path| path.is_file());
        let missing =
            || Failure::permanent(Reason::ProgramMissing, format!("this needs {name}, which is not on the PATH"));
        let mut command = Command::new(std::path::absolute(found.ok_or_else(missing)?)?);
        command.env_clear().env("HOME", home).env("TMPDIR", home).current_dir(home).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self { command, name, home: format!("{}/", home.canonicalize()?.display()) })
    }

    pub fn pass_proxy_settings(&mut self) {
        self.command.envs(PROXY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    }

    /// Runs within `limits.renderSeconds`.
    pub async fn render(self, limits: &Limits) -> Result<Vec<u8>, Failure> {
        let late =
            Limits::exceeded(&format!("the time that {} takes", self.name), "renderSeconds", limits.render_seconds);
        tokio::time::timeout(Duration::from_secs(limits.render_seconds), self.run(limits)).await.unwrap_or(Err(late))
    }

    /// Standard output; or, with reason `RenderFailed`, standard error.
    pub async fn run(mut self, limits: &Limits) -> Result<Vec<u8>, Failure> {
        let mut child = self.command.spawn()?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let output = async {
            let bytes = head(stdout, limits.rendered_mib * MIB + 1, false).await?;
            limits.check_rendered(bytes.len()).map(|()| bytes)
        };
        let (output, complaint) = tokio::try_join!(output, head(stderr, MAX_STDERR, true))?;
        let status = child.wait().await?;
        if status.success() {
            return Ok(output);
        }
        if status.code().is_none() {
            return Err(Failure::transient(
                Reason::RenderFailed,
                format!("{} was killed ({status}); is it short of memory?", self.name),
            ));
        }
        let complaint = String::from_utf8_lossy(&complaint).replace(&self.home, "");
        // Warnings come first, and carry the time.
        let last = complaint.split_once("Error: ").map_or(&*complaint, |(_, error)| error);
        // Not clipped here: a caller must be able to find whole secrets in it.
        Err(Failure { reason: Reason::RenderFailed, message: last.trim().to_owned(), retry: false })
    }
}

async fn head(stream: Option<impl AsyncRead + Unpin>, limit: u64, drain: bool) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(limit).read_to_end(&mut bytes).await?;
        if drain {
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        }
    }
    Ok(bytes)
}
