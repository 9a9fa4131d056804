//! Programs that tests run.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use super::{NODE, Value, eventually, text_at, until};

/// Returns standard output if the program succeeds, and both outputs if it fails.
pub fn run(command: &mut Command, input: &str) -> Result<String, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    // A program that fails early does not read it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(stdout) } else { Err(format!("{}: {stdout}{stderr}", output.status)) }
}

/// Runs a command line whose words hold no spaces.
#[track_caller]
pub fn run_in(directory: &Path, line: &str) -> String {
    let mut words = line.split(' ');
    let program = words.next().unwrap();
    run(Command::new(program).args(words).current_dir(directory), "").unwrap()
}

/// Returns the usual flags, less those that `overrides` names, and then `overrides`.
pub fn override_flags<'a>(usual: impl Iterator<Item = &'a str>, overrides: &[&'a str]) -> Vec<String> {
    let is_overridden = |flag: &str| overrides.iter().any(|other| flag_name(other) == flag_name(flag));
    let kept = usual.filter(|flag| !is_overridden(flag));
    kept.chain(overrides.iter().copied()).map(str::to_owned).collect()
}

fn flag_name(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _value)| name)
}

/// A file that lasts as long as the cluster.
pub fn scratch_file(content: &str) -> PathBuf {
    let (mut file, path) = tempfile::NamedTempFile::new().unwrap().keep().unwrap();
    file.write_all(content.as_bytes()).unwrap();
    path
}

/// Finds a port for a program that cannot pick its own. It is below the range that the kernel hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    loop {
        let port = NEXT.fetch_add(1, Ordering::Relaxed);
        if TcpListener::bind(("0.0.0.0", port)).is_ok() {
            return port;
        }
    }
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
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, log }
    }

    /// Returns once it listens.
    pub fn serving(command: &mut Command, port: u16) -> Self {
        let daemon = Self::start(command);
        until(&format!("{command:?} listens"), || TcpStream::connect((NODE, port)).is_ok());
        daemon
    }

    pub fn id(&self) -> u32 {
        self.child.id()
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
        let status = eventually(|| self.child.try_wait().unwrap().ok_or_else(|| self.log()));
        status.success()
    }

    /// Where a towline process serves `metrics` or `webhooks`.
    pub fn address(&self, what: &str) -> String {
        let announcement = format!("serving {what}");
        let entry: Value = eventually(|| {
            let log = self.log();
            match log.lines().find(|line| line.contains(&announcement)) {
                Some(line) => Ok(serde_json::from_str(line).unwrap()),
                None => Err(log),
            }
        });
        text_at(&entry, "/address").to_owned()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let before_the_tail = log.lines().count().saturating_sub(8);
            for line in log.lines().skip(before_the_tail) {
                eprintln!("  log: {line}");
            }
        }
    }
}
