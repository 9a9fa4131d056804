//! Runs users' health rules in a process of their own: this program again, with limits on time and memory.
//!
//! CEL's library can neither be interrupted nor be given a budget, and a rule of one line can ask for gigabytes.

use std::io;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::subject::Health;
use super::user_rule;
use crate::api::{DeploymentSpec, Failure, HealthCheck, MIB, Reason};
use crate::runtime::{TurnLimits, Turns};

/// This is processor time, so a busy machine does not use it up.
const MAX_SECONDS: u64 = 2;
const MAX_MIB: u64 = 128;
const DEADLINE: Duration = Duration::from_mins(1);

/// The processes share the agent's memory limit.
static SLOTS: LazyLock<Turns> = LazyLock::new(|| {
    Turns::new(TurnLimits { slow_after: Duration::from_millis(500), ceiling: 4, ..TurnLimits::of_processes(2) })
});

#[derive(Serialize, Deserialize)]
enum Question {
    Compile(Vec<HealthCheck>),
    Judge { rule: HealthCheck, object: Value },
}

/// Fails unless all the rules compile. A Job has checked those of a fleet.yaml, but not those of the GitRepo.
pub async fn check_rules(spec: &DeploymentSpec) -> Result<(), Failure> {
    let rules = &spec.options.health_checks;
    if rules.is_empty() {
        return Ok(());
    }
    match ask(spec, &Question::Compile(rules.clone())).await? {
        Health::Current => Ok(()),
        // It is transient, because going back to an earlier commit would not mend the GitRepo.
        fault => Err(Failure::transient(Reason::InvalidSpec, fault.why())),
    }
}

pub async fn judge(spec: &DeploymentSpec, rule: &HealthCheck, object: &Value) -> io::Result<Health> {
    ask(spec, &Question::Judge { rule: rule.clone(), object: object.clone() }).await
}

async fn ask(spec: &DeploymentSpec, question: &Question) -> io::Result<Health> {
    let _slot = SLOTS.take(&spec.source_namespace).await;
    tokio::time::timeout(DEADLINE, run_process(question)).await?
}

async fn run_process(question: &Question) -> io::Result<Health> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("health-rule").env_clear().kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(&serde_json::to_vec(question)?).await?;
    }
    let output = child.wait_with_output().await?;
    // The kernel enforces both limits with a signal.
    if output.status.code().is_none() {
        let why = format!("its health rule is past the limit of {MAX_SECONDS} seconds or {MAX_MIB} MiB");
        return Ok(Health::Degraded(why));
    }
    serde_json::from_slice(&output.stdout)
        .map_err(|_| io::Error::other(format!("its rule ended with {}", output.status)))
}

/// Runs as that process: reads a question from standard input, and writes the answer to standard output.
pub fn answer() -> io::Result<()> {
    for (resource, limit) in [(Resource::Core, 0), (Resource::Cpu, MAX_SECONDS), (Resource::Data, MAX_MIB * MIB)] {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    let health = match serde_json::from_reader(io::stdin().lock())? {
        Question::Compile(rules) => user_rule::compile_error(&rules).map_or(Health::Current, Health::Failed),
        Question::Judge { rule, object } => user_rule::judge(&rule, &object),
    };
    Ok(serde_json::to_writer(io::stdout().lock(), &health)?)
}
