//! `towline status`: what is running, and why not.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::connection::Connection;
use super::output::{Colour, Format, age, as_list, plain, print, table};
use crate::api::condition::{self, ADMITTED, READY, Verdict};
use crate::api::names::GITREPO_LABEL;
use crate::api::text::short;
use crate::api::{Bundle, GitRepo, Reason, Snapshot, to_json};
use crate::model::queue::{Waiting, order, turn_of};
use crate::runtime::Key;
use crate::view::lookup;

#[derive(clap::Args)]
pub struct Status {
    /// One GitRepo, shown as a tree [default: a table of all]
    name: Option<String>,
    /// List the GitRepos of all namespaces
    #[arg(long, short = 'A', conflicts_with = "name")]
    all_namespaces: bool,
    /// Show it again whenever it changes
    #[arg(long, short, conflicts_with = "output")]
    watch: bool,
    /// Print the resources instead
    #[arg(long, short)]
    output: Option<Format>,
}

pub fn ready(repo: &GitRepo) -> Verdict {
    let unseen = || {
        Verdict::no(Reason::Pending, "the controller has not seen this spec yet; if that lasts, run `towline check`")
    };
    condition::current(repo.conditions(), READY, repo.metadata.generation).unwrap_or_else(unseen)
}

fn painted(verdict: &Verdict) -> String {
    let is_routine = verdict.reason.is_under_way() || matches!(verdict.reason, Reason::Paused | Reason::NotHealthy);
    if verdict.is_true() {
        Colour::Green
    } else if is_routine {
        Colour::Yellow
    } else {
        Colour::Red
    }
    .paint(verdict.reason.as_str())
}

/// Its place among the waiting Jobs that this user may see, and how many there are.
pub async fn place_in_queue(client: &Client, repo: &GitRepo) -> Option<String> {
    condition::find(repo.conditions(), ADMITTED).filter(|admitted| admitted.reason == Reason::Queued.as_str())?;
    let jobs: Vec<Job> = lookup::list_widely(client, GITREPO_LABEL).await.ok()?;
    let repos: Vec<GitRepo> = lookup::list_widely(client, "").await.ok()?;
    let waiting = jobs.iter().filter_map(|job| {
        let owner = Key::of(job).sibling(job.labels().get(GITREPO_LABEL)?);
        Waiting::of(job, repos.iter().find(|repo| Key::of(*repo) == owner)?, jiff::Timestamp::now())
    });
    let line = order(waiting.collect(), |namespace| {
        jobs.iter().filter(|job| *Key::of(*job).namespace == *namespace).filter_map(turn_of).max()
    });
    Some(format!("place {} of {}", line.iter().position(|waiting| waiting.repo == Key::of(repo))? + 1, line.len()))
}

async fn tree(client: &Client, repo: &GitRepo) -> anyhow::Result<String> {
    let (verdict, status) = (ready(repo), repo.status.clone().unwrap_or_default());
    let indented = |text: &str| plain(text).replace('\n', "\n    ");
    let mut out = format!(
        "{}  {}  {}\n  {}\n",
        Key::of(repo),
        plain(&repo.spec.repo),
        painted(&verdict),
        indented(&verdict.message)
    );
    if let Some(place) = place_in_queue(client, repo).await {
        writeln!(out, "  commit {} is queued: {place}", short(&status.commit))?;
    }
    let snapshots: Vec<Snapshot> = lookup::runs(client, repo).await?;
    for warning in snapshots.last().iter().flat_map(|snapshot| &snapshot.spec.warnings) {
        writeln!(out, "  {}: {}", Colour::Yellow.paint("warning"), indented(warning))?;
    }
    let Some(Snapshot { spec, .. }) = snapshots.iter().find(|snapshot| lookup::is_in_force(repo, snapshot)) else {
        return Ok(out);
    };
    writeln!(out, "\ncommit {}  {} ({})", short(&spec.commit), plain(&spec.subject), plain(&spec.author))?;
    let bundles: Vec<Bundle> = lookup::owned(client, repo).await?;
    for (index, bundle) in bundles.iter().enumerate() {
        let (branch, trunk) = if index + 1 == bundles.len() { ("└─", "  ") } else { ("├─", "│ ") };
        let own = bundle.status.clone().unwrap_or_default();
        let verdict = condition::current(&own.conditions, READY, bundle.metadata.generation)
            .unwrap_or_else(|| Verdict::no(Reason::Deploying, ""));
        writeln!(
            out,
            "{branch} {}  {}  {}  {}",
            bundle.name_any(),
            plain(&bundle.spec.path),
            own.summary.display,
            painted(&verdict)
        )?;
        let clusters = own
            .not_ready
            .iter()
            .map(|cluster| format!("{}  {:?}: {}", cluster.cluster, cluster.state, cluster.message));
        let unlisted = ((own.summary.desired_ready - own.summary.ready) as usize).saturating_sub(own.not_ready.len());
        let more = (unlisted > 0).then(|| format!("and {unlisted} more clusters"));
        for line in
            Some(bundle.spec.error.clone()).filter(|error| !error.is_empty()).into_iter().chain(clusters).chain(more)
        {
            writeln!(out, "{trunk} └─ {}", indented(&line))?;
        }
    }
    Ok(out)
}

impl Status {
    async fn repos(&self, client: &Client) -> anyhow::Result<Vec<GitRepo>> {
        Ok(match &self.name {
            Some(name) => vec![lookup::repo(client, name).await?],
            None if self.all_namespaces => Api::all(client.clone()).list(&ListParams::default()).await?.items,
            None => lookup::list(client, "").await?,
        })
    }

    fn table(&self, repos: &[GitRepo], namespace: &str) -> String {
        if repos.is_empty() {
            let place = if self.all_namespaces { "any namespace".into() } else { format!("the namespace {namespace}") };
            return format!("No GitRepos in {place}. Create one with: towline add NAME URL\n");
        }
        let row = |repo: &GitRepo| {
            let (status, verdict) = (repo.status.clone().unwrap_or_default(), ready(repo));
            let name = if self.all_namespaces { Key::of(repo).to_string() } else { repo.name_any() };
            let since = condition::find(repo.conditions(), READY)
                .filter(|_| !self.watch)
                .map(|ready| age(ready.last_transition_time.0));
            vec![
                name,
                short(&status.commit).into(),
                status.summary.display,
                painted(&verdict),
                since.unwrap_or_default(),
                plain(verdict.message.lines().next().unwrap_or_default()),
            ]
        };
        table(&["NAME", "COMMIT", "READY", "STATE", "SINCE", "MESSAGE"], repos.iter().map(row).collect())
    }

    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (client, mut shown) = (connection.client().await?, String::new());
        loop {
            let repos = self.repos(&client).await?;
            let text = match (self.output, &self.name) {
                (Some(format), Some(_)) => return Ok(format.print(&to_json(&repos[0]))?),
                (Some(format), None) => return Ok(format.print(&as_list(&repos))?),
                (None, Some(_)) => tree(&client, &repos[0]).await?,
                (None, None) => self.table(&repos, client.default_namespace()),
            };
            if !self.watch {
                return Ok(print(&text)?);
            }
            if text != shown {
                print(&if std::io::stdout().is_terminal() {
                    format!("\x1b[H\x1b[2J{text}")
                } else {
                    format!("{text}\n")
                })?;
                shown = text;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
