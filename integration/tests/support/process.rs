//! Programs that tests run.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use super::{NODE, until};

/// Standard output, or else both outputs.
pub fn run(command: &mut Command, input: &str) -> Result<String, String> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|e| panic!("{command:?}: {e}"));
    // A program that fails early does not read it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(format!("{}: {stdout}{stderr}", output.status)) }
}

/// Runs a command line whose words hold no spaces.
#[track_caller]
pub fn run_in(directory: &std::path::Path, line: &str) -> String {
    let mut words = line.split(' ');
    run(Command::new(words.next().unwrap()).args(words).current_dir(directory), "").unwrap()
}

/// A file that lasts as long as the cluster.
pub fn scratch_file(content: &str) -> PathBuf {
    let (mut file, path) = tempfile::NamedTempFile::new().unwrap().keep().unwrap();
    file.write_all(content.as_bytes()).unwrap();
    path
}

/// For programs that cannot pick their own. It is below the range that the kernel hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| std::net::TcpListener::bind(("0.0.0.0", *port)).is_ok())
        .unwrap()
}

/// A program in the background. It is killed when this is dropped.
pub struct Daemon {
    pub child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = scratch_file("");
        let file = std::fs::File::options().append(true).open(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), log }
    }

    /// Returns once it listens.
    pub fn serving(command: &mut Command, port: u16) -> Self {
        let daemon = Self::start(command);
        until(&format!("{command:?} listens"), || std::net::TcpStream::connect((NODE, port)).is_ok());
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Its children go too, as they would with their container.
    pub fn kill_as_a_pod(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("STOP");
            let children = run(Command::new("pgrep").args(["--parent", &self.child.id().to_string()]), "");
            for child in children.unwrap_or_default().lines() {
                run(Command::new("kill").args(["-KILL", child]), "").unwrap();
            }
        }
        self.kill();
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("kill").args([&format!("-{name}"), &self.child.id().to_string()]), "").unwrap();
    }

    /// Waits for it to end, and says whether it succeeded.
    pub fn succeeded(&mut self) -> bool {
        super::eventually(|| self.child.try_wait().unwrap().ok_or_else(|| self.log())).success()
    }

    /// Where a towline process serves `metrics` or `webhooks`.
    pub fn address(&self, what: &str) -> String {
        let line = super::eventually(|| {
            self.log()
                .lines()
                .find(|line| line.contains(&format!("serving {what}")))
                .map(str::to_owned)
                .ok_or_else(|| self.log())
        });
        super::text_at(&serde_json::from_str(&line).unwrap(), "/address").to_owned()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            log.lines().skip(log.lines().count().saturating_sub(8)).for_each(|line| eprintln!("  log: {line}"));
        }
    }
}

/// One HTTP request. Returns the status and the body.
pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> (u16, String) {
    super::block_on(async {
        let request =
            crate::net::http::client(&<_>::default()).unwrap().request(method.parse().unwrap(), url).body(body);
        let response =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}
