//! The gitjob reconciler: from what a ref resolves to, to the Job that reads it.

pub mod admission;
mod decide;
pub mod metrics;
mod observe;
pub mod old_pods;
pub mod secrets;
#[cfg(test)]
mod simulation;
mod status;
mod template;
#[cfg(test)]
mod tests;

pub use observe::Memory;

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::json;

use self::decide::{Plan, Step};
use self::observe::Observed;
use self::status::JobStatus;
use super::context::{Context, tag_logs};
use super::shared::access;
use crate::api::GitRepo;
use crate::api::names::{POLL_ANNOTATION, run_name};
use crate::model::run;
use crate::runtime::status::Written;
use crate::runtime::{self, Key, Next, events};

pub async fn reconcile_key(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    match context.repos.get(&key) {
        Some(repo) if repo.metadata.deletion_timestamp.is_none() && !context.is_terminating(&key.namespace) => {
            reconcile(&repo, &context).await
        }
        _ => {
            context.poller.unsubscribe(&key);
            context.job_memory.forget(&key);
            Ok(Next::Rest)
        }
    }
}

pub async fn reconcile(repo: &GitRepo, context: &Context) -> kube::Result<Next> {
    tag_logs(repo);
    let observed = match observe::observe(repo, context).await {
        Ok(observed) => observed,
        Err(error) => {
            runtime::status::write(&context.repos, repo, &JobStatus::unobserved(repo, &error)).await?;
            return Err(error);
        }
    };
    let plan = decide::decide(&observed.seen, &decide::Timing::of(&context.settings), jiff::Timestamp::now());
    let acted = act(repo, context, &observed, &plan).await;

    // S2: the one status write of this pass, whether or not acting failed. Events follow it.
    let status = JobStatus::of(repo, &observed.seen, &plan, acted.as_ref().err(), context.settings.max_concurrent_jobs);
    let written = runtime::status::write(&context.repos, repo, &status).await;
    if matches!(written, Ok(Written::Stored)) {
        events::announce(&context.client, repo, status.notices(repo, observed.highest.as_deref())).await;
    }
    // S1: the pass ends with the API's own error.
    acted?;
    let written = written?;
    if observed.poll_is_fresh && matches!(written, Written::Stored | Written::Unchanged) {
        acknowledge_poll_request(repo, context).await?;
    }
    Ok(written.then(plan.recheck.map_or(Next::Rest, Next::at)))
}

async fn act(repo: &GitRepo, context: &Context, observed: &Observed, plan: &Plan) -> kube::Result<()> {
    let job_of = |sequence| context.jobs.get(&Key::of(repo).sibling(&run_name(repo, sequence)));
    if plan.live.is_some() {
        access::grant(context, &Key::of(repo).namespace).await?;
    }
    match &plan.step {
        Step::Rest => {}
        Step::Create(run) => create_job(repo, context, observed, run).await?,
        Step::Update(run) => {
            // The version that was observed: if the Job has been admitted since, this fails.
            if let Some(job) = observed.jobs.iter().find(|job| job.name_any() == run_name(repo, run.sequence)) {
                context.jobs.patch(job, template::update(repo, &context.settings, observed, run)).await?;
            }
        }
        Step::Abandon(run) => context.job_memory.bury(repo, run.clone()),
    }
    // Only now, so that the highest Job stays until its successor exists.
    for (job, is_running) in
        plan.delete.iter().filter_map(|(sequence, is_running)| Some((job_of(*sequence)?, *is_running)))
    {
        // Foreground: a running pod holds its slot until it is gone.
        context
            .jobs
            .delete(&job, if is_running { DeleteParams::foreground() } else { DeleteParams::background() })
            .await?;
    }
    Ok(())
}

/// S1: what the API server says comes back as it is.
async fn create_job(repo: &GitRepo, context: &Context, observed: &Observed, run: &run::Run) -> kube::Result<()> {
    let job = context.jobs.create(&template::job(repo, &context.settings, observed, run)).await?;
    tracing::info!(job = job.name_any(), attempt = run.ticket.attempt, "queued a Job");
    Ok(())
}

/// Removes the request that has been answered, but not a newer one.
async fn acknowledge_poll_request(repo: &GitRepo, context: &Context) -> kube::Result<()> {
    let answered = repo.annotations().get(POLL_ANNOTATION);
    if let Some(latest) = context
        .repos
        .get(&Key::of(repo))
        .filter(|r| answered.is_some() && r.annotations().get(POLL_ANNOTATION) == answered)
    {
        runtime::ignore_not_found(
            context.repos.patch(&latest, json!({"metadata": {"annotations": {POLL_ANNOTATION: null}}})).await,
        )?;
    }
    Ok(())
}
