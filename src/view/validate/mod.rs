//! All that is wrong with a working copy, found with no cluster.

mod cases;
mod locate;
mod objects;
mod recording;
mod report;
mod secrets;
#[cfg(test)]
mod tests;

use kube::ResourceExt;
pub use locate::Place;
pub use report::{Level, Mistake};

use self::cases::{ReadSubject, render_all};
use self::locate::Locator;
use self::recording::Recording;
use self::report::Report;
use super::consistency::{BundlesOf, dependency_problems};
use super::working_copy::{WorkingCopy, notice_of_helm};
use crate::api::GitRepo;
use crate::render::cel::Predicate;
use crate::render::customize::ClusterFacts;
use crate::render::preview::Surroundings;

/// One GitRepo's view of the files.
pub struct Subject {
    pub repo: GitRepo,
    /// Where a file declares the GitRepo. A finding that fits no file of the repository is reported there.
    pub declared_at: Option<Place>,
    pub working_copy: WorkingCopy,
    /// The clusters that the user has described. Others are made up, until every customization has had one.
    pub clusters: Vec<ClusterFacts>,
}

/// Returns the findings in order of file and line.
pub async fn validate(subjects: Vec<Subject>, surroundings: &Surroundings) -> anyhow::Result<Vec<Mistake>> {
    let recording = Recording::default();
    let mut all = Vec::new();
    for Subject { repo, declared_at, mut working_copy, clusters } in subjects {
        working_copy.files = recording.around(working_copy.files);
        working_copy.source.strict = true;
        all.push(ReadSubject { repo, declared_at, reading: working_copy.read_all().await?, clusters });
    }
    let mut report = Report::new(Locator::new(recording.into_files()));
    let mut rendered = Vec::new();
    for subject in &all {
        report_reading(subject, &mut report).await;
        rendered.extend(render_all(subject, surroundings, &mut report).await);
    }
    report_between_bundles(&all, &mut report);
    objects::check(rendered, &mut report);
    Ok(report.into_mistakes())
}

async fn report_reading(subject: &ReadSubject, report: &mut Report) {
    let ReadSubject { repo, reading, declared_at, .. } = subject;
    for error in &reading.errors {
        report.add_for_gitrepo(Level::Error, declared_at.as_ref(), &error.message);
    }
    if !reading.empty.is_empty() && !repo.spec.allow_empty {
        report.add_for_gitrepo(Level::Error, declared_at.as_ref(), &reading.empty);
    }
    for bundle in &reading.bundles {
        let home = subject.home_of(bundle, None);
        // Each line is a failure of its own.
        for line in bundle.error.iter().flat_map(|error| error.message.lines()) {
            report.add(Level::Error, Some(&home), line);
        }
    }
    for warning in &reading.warnings {
        report.add_for_gitrepo(Level::Warning, declared_at.as_ref(), warning);
    }
    for notice in reading.notices.iter().chain(&notice_of_helm(&reading.bundles).await) {
        report.add(Level::Notice, None, notice);
    }
    for (position, rule) in repo.spec.health_checks.iter().enumerate() {
        for (field, expression) in rule.expressions() {
            if let Err(error) = Predicate::compile(expression) {
                let place = format!("GitRepo {}: healthChecks[{position}].{field}", repo.name_any());
                report.insert(Level::Error, declared_at.clone(), format!("{place} does not compile: {error}"));
            }
        }
    }
}

fn report_between_bundles(subjects: &[ReadSubject], report: &mut Report) {
    let repos: Vec<_> = subjects.iter().map(bundles_of).collect();
    for (position, (subject, own)) in subjects.iter().zip(&repos).enumerate() {
        let is_neighbour = |other: &&BundlesOf<'_>| other.namespace == own.namespace;
        let home_of = |name: &str| {
            let bundle = own.bundles.iter().find(|bundle| bundle.name == name)?;
            Some(subject.home_of(bundle, None))
        };
        for earlier in repos[..position].iter().filter(is_neighbour) {
            for taken in earlier.bundles {
                let Some(home) = home_of(&taken.name) else { continue };
                let message =
                    format!("the GitRepos {} and {} both give the bundle name {}", earlier.repo, own.repo, taken.name);
                report.add(Level::Error, Some(&home), &message);
            }
        }
        let neighbours: Vec<_> = repos.iter().filter(is_neighbour).collect();
        // A bundle whose fleet.yaml could not be read may be the one that seems to be missing.
        let knows_all_bundles = subject.reading.errors.is_empty();
        for problem in dependency_problems(own, &neighbours) {
            let level = if problem.is_certain && knows_all_bundles { Level::Error } else { Level::Warning };
            report.add(level, home_of(&problem.bundle).as_ref(), &problem.message);
        }
    }
}

fn bundles_of(ReadSubject { repo, reading, .. }: &ReadSubject) -> BundlesOf<'_> {
    BundlesOf {
        repo: repo.metadata.name.as_deref().unwrap_or_default(),
        namespace: repo.metadata.namespace.as_deref().unwrap_or_default(),
        repo_labels: repo.labels(),
        bundles: &reading.bundles,
    }
}
