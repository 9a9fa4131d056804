//! Renders every bundle for the clusters that are known, and for made-up ones until each customization has had its turn.

use std::collections::{BTreeSet, HashMap};

use kube::ResourceExt;

use super::locate::{Home, Place};
use super::report::{Level, Report};
use crate::api::names::LOCAL;
use crate::api::{
    Definition, Failure, GitRepo, Labels, Operator, Options, Placement, Reason, Selector, SnapshotBundle, Target,
    Variant, digest,
};
use crate::bundle::Reading;
use crate::render::customize::{ClusterFacts, DefaultTarget, merge_at, positions_if_targeted};
use crate::render::filling::Filling;
use crate::render::preview::{Fingerprint, Placed, Preview, Surroundings};
use crate::view::consistency::Claims;

/// This is how Go's templates word a label or a value that a cluster lacks.
const MISSING_KEY: &str = "no entry for key";

pub struct ReadSubject {
    pub repo: GitRepo,
    pub declared_at: Option<Place>,
    pub reading: Reading,
    pub clusters: Vec<ClusterFacts>,
}

impl ReadSubject {
    pub fn home_of(&self, bundle: &SnapshotBundle, variant: Option<&Variant>) -> Home {
        Home::of(bundle, &self.reading, variant, self.declared_at.clone())
    }
}

/// One bundle, as some cluster gets it.
pub struct Rendered {
    /// The `spec.bundles` of its GitRepo.
    pub inline_settings: serde_json::Value,
    pub home: Home,
    pub preview: Preview,
    pub placed: Placed,
    options: Options,
    fingerprint: Fingerprint,
}

#[derive(Clone, Copy)]
struct Case<'a> {
    cluster: &'a ClusterFacts,
    is_made_up: bool,
}

pub async fn render_all(subject: &ReadSubject, surroundings: &Surroundings, report: &mut Report) -> Vec<Rendered> {
    let mut renderer = Renderer {
        subject,
        surroundings,
        report,
        rendered: Vec::new(),
        results: HashMap::new(),
        tried: BTreeSet::new(),
    };
    for cluster in &subject.clusters {
        renderer.render_cluster(Case { cluster, is_made_up: false }).await;
    }
    for (bundle, definition) in definitions(&subject.reading) {
        renderer.try_the_rest(bundle, definition).await;
    }
    renderer.rendered
}

fn definitions(reading: &Reading) -> impl Iterator<Item = (&SnapshotBundle, &Definition)> {
    reading.bundles.iter().filter_map(|bundle| Some((bundle, bundle.definition.as_ref()?)))
}

struct Renderer<'a> {
    subject: &'a ReadSubject,
    surroundings: &'a Surroundings,
    report: &'a mut Report,
    rendered: Vec<Rendered>,
    /// The position of each result above, under a digest of its inputs. What failed has none.
    results: HashMap<String, Option<usize>>,
    /// Each bundle with each customization that it has been rendered with, or with `None` for its top level alone.
    tried: BTreeSet<(String, Option<usize>)>,
}

impl Renderer<'_> {
    async fn try_the_rest(&mut self, bundle: &SnapshotBundle, definition: &Definition) {
        let namespace = self.subject.repo.namespace().unwrap_or_default();
        let has_a_known_cluster =
            !self.subject.clusters.is_empty() && self.tried.iter().any(|(name, _)| *name == bundle.name);
        if !has_a_known_cluster && !self.tried.contains(&(bundle.name.clone(), None)) {
            let target = definition.override_targets.iter().flatten().next().cloned().unwrap_or_default();
            self.render_cluster(Case { cluster: &made_up_for(&target, &namespace), is_made_up: true }).await;
        }
        for (position, customization) in definition.customizations.iter().enumerate() {
            let turn = (bundle.name.clone(), Some(position));
            if customization.do_not_deploy || self.tried.contains(&turn) {
                continue;
            }
            let case = Case { cluster: &made_up_for(&customization.target, &namespace), is_made_up: true };
            self.render_cluster(case).await;
            // An earlier customization, or the bundle's targets, may have kept that cluster from this one.
            if !self.tried.contains(&turn) {
                self.render(bundle, definition, &[position], case).await;
            }
        }
    }

    async fn render_cluster(&mut self, case: Case<'_>) {
        let mut placement = self.subject.repo.spec.placement();
        if case.is_made_up {
            placement = Placement { targets: Vec::new(), ..placement };
        }
        let mut claims = Claims::default();
        for (bundle, definition) in definitions(&self.subject.reading) {
            let positions = positions_if_targeted(definition, &placement, case.cluster, DefaultTarget::AnyCluster);
            let Some(positions) = positions else { continue };
            let Some(result) = self.render(bundle, definition, &positions, case).await else { continue };
            let Rendered { home, placed, options, fingerprint, .. } = &self.rendered[result];
            if let Some(clash) = claims.add_release(&bundle.name, options, fingerprint) {
                self.report.add(Level::Error, Some(home), &format!("{clash}; change helm.releaseName"));
            }
            for object in &placed.objects {
                if let Some(clash) = claims.add_object(&bundle.name, &object.id(), &object.value) {
                    self.report.add_at(Level::Error, home, object, &["metadata".into(), "name".into()], clash);
                }
            }
        }
    }

    /// Returns the position of the result in `rendered`.
    async fn render(
        &mut self,
        bundle: &SnapshotBundle,
        definition: &Definition,
        positions: &[usize],
        case: Case<'_>,
    ) -> Option<usize> {
        self.tried.extend(positions.iter().map(|position| (bundle.name.clone(), Some(*position))));
        if positions.is_empty() {
            self.tried.insert((bundle.name.clone(), None));
        }
        let customized = merge_at(definition, &self.subject.repo.spec.placement(), positions);
        if matches!(customized.filling, Some(Filling::Copies { .. })) {
            return None;
        }
        let depends_on_cluster =
            customized.templated || customized.filling.as_ref().is_some_and(Filling::depends_on_cluster);
        let context = (depends_on_cluster && !case.is_made_up).then(|| case.cluster.context());
        let inputs = digest(&(&bundle.name, positions, context));
        if let Some(known) = self.results.get(&inputs) {
            return *known;
        }
        self.results.insert(inputs.clone(), None);

        let output = definition.outputs.iter().find(|output| customized.content.as_ref() == Ok(&output.content));
        let home = self.subject.home_of(bundle, output.map(|output| &output.variant));
        let may_be_unused = case.is_made_up
            && positions.is_empty()
            && definition.customizations.iter().any(|entry| !entry.do_not_deploy);
        let level = if may_be_unused { Level::Warning } else { Level::Error };
        let preview = match Preview::of(&self.subject.reading.blobs, self.surroundings, &customized, case.cluster) {
            Ok(preview) => preview,
            Err(failure) if case.is_made_up && lacks_a_fact(&failure) => {
                let advice =
                    "so the bundle is not checked; describe a cluster with --cluster-label, --cluster-values or -f";
                self.report.add(Level::Warning, Some(&home), &format!("{failure}, {advice}"));
                return None;
            }
            Err(failure) => return self.fail(level, &home, &failure),
        };
        let options = customized.options;
        let placed = match preview.render(&bundle.name, &options, &self.surroundings.capabilities).await {
            Ok(placed) => placed,
            Err(failure) if !preview.unread_values.is_empty() && !is_a_syntax_error(&failure) => {
                return self.fail(Level::Warning, &home, &failure);
            }
            Err(failure) => return self.fail(level, &home, &failure),
        };
        let inline_settings = serde_json::json!(self.subject.repo.spec.bundles);
        self.rendered.push(Rendered {
            home,
            inline_settings,
            fingerprint: preview.fingerprint(),
            preview,
            placed,
            options,
        });
        self.results.insert(inputs, Some(self.rendered.len() - 1));
        Some(self.rendered.len() - 1)
    }

    fn fail(&mut self, level: Level, home: &Home, failure: &Failure) -> Option<usize> {
        self.report.add(level, Some(home), &failure.message);
        None
    }
}

fn lacks_a_fact(failure: &Failure) -> bool {
    failure.reason == Reason::TemplateError && failure.message.contains(MISSING_KEY)
}

/// No values could mend it.
fn is_a_syntax_error(failure: &Failure) -> bool {
    failure.message.starts_with("parse error")
}

/// Returns a cluster that has what the target asks for, and no more.
fn made_up_for(target: &Target, namespace: &str) -> ClusterFacts {
    let name = if target.cluster_name.is_empty() { LOCAL } else { &target.cluster_name };
    let mut cluster = ClusterFacts { name: name.into(), namespace: namespace.into(), ..ClusterFacts::default() };
    cluster.labels = labels_for(target.cluster_selector.as_ref());
    if !target.cluster_group.is_empty() || target.cluster_group_selector.is_some() {
        cluster.groups.insert(target.cluster_group.clone(), labels_for(target.cluster_group_selector.as_ref()));
    }
    cluster
}

fn labels_for(selector: Option<&Selector>) -> Labels {
    let Some(selector) = selector else { return Labels::new() };
    let mut labels = selector.match_labels.clone();
    for requirement in &selector.match_expressions {
        if matches!(requirement.operator, Operator::In | Operator::Exists) {
            labels
                .entry(requirement.key.clone())
                .or_insert_with(|| requirement.values.first().map_or("any", String::as_str).into());
        }
    }
    labels
}
