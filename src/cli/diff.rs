//! `towline diff`: what a working copy would change. Both sides are rendered here, and nothing is written.

mod report;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use self::report::{Change, Objects, Style};
use super::connection::Connection;
use super::render;
use crate::api::names::hub_namespace;
use crate::api::{BundleDeployment, GitRepo, Placement, Route, digest};
use crate::bundle::{ChartAccess, ReadCommit};
use crate::manifest::Object;
use crate::model::clusters::{TargetCluster, target_clusters};
use crate::render::customize::{self, ClusterFacts, Customized, DefaultTarget};
use crate::render::keep::why_kept;
use crate::render::preview;
use crate::runtime::contents;
use crate::view::lookup;

#[derive(clap::Args)]
pub struct Diff {
    name: String,
    /// The root of the working copy
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Markdown suits a pull request
    #[arg(long, short, default_value = "text")]
    output: Style,
    /// Exit with 4 if anything would change
    #[arg(long)]
    exit_code: bool,
}

struct Differ {
    client: Client,
    repo: GitRepo,
    /// The working copy's bundles, and the Contents of both sides.
    reading: ReadCommit,
    /// Many clusters get the same.
    rendered: HashMap<String, Arc<Objects>>,
}

impl Differ {
    async fn objects(
        &mut self,
        bundle: &str,
        fitted: &Customized,
        cluster: &ClusterFacts,
    ) -> anyhow::Result<Arc<Objects>> {
        let content = fitted.content.clone()?;
        let key =
            digest(&(bundle, &content, &fitted.values, &fitted.options, fitted.templated.then(|| cluster.context())));
        if let Some(known) = self.rendered.get(&key) {
            return Ok(known.clone());
        }
        for name in fitted.values.iter().chain([&content]) {
            if !self.reading.blobs.contains_key(name) {
                let blob = contents::fetch(&self.client, self.client.default_namespace(), name).await;
                self.reading.blobs.insert(
                    name.clone(),
                    blob.context("diff reads what is deployed from Contents, so it needs `get` on them")?,
                );
            }
        }
        let mut output = preview::objects(&self.reading.blobs, bundle, fitted, cluster).await?;
        output.hooks.clear();
        let entry = |value| {
            let mut object = Object { file: String::new(), value };
            crate::render::finish::normalise(&mut object.value);
            (object.id(), object.value)
        };
        let objects = Arc::new(preview::placed(output, &fitted.options)?.into_iter().map(entry).collect::<Objects>());
        self.rendered.insert(key, objects.clone());
        Ok(objects)
    }

    async fn changes(
        &mut self,
        site: &TargetCluster,
        deployments: &[BundleDeployment],
    ) -> anyhow::Result<Option<Vec<Change>>> {
        let spec = &self.repo.spec;
        let placement = Placement {
            targets: spec.targets.clone(),
            target_namespace: spec.target_namespace.clone(),
            ..Placement::default()
        };
        let fit = |bundle: &crate::api::SnapshotBundle| {
            let definition = bundle.definition.as_ref()?;
            Some((
                bundle.name.clone(),
                customize::customize(definition, &placement, &site.facts, DefaultTarget::Local)?,
            ))
        };
        let wanted: BTreeMap<_, _> = self.reading.bundles.iter().filter_map(fit).collect();
        let deployed: Vec<_> = deployments
            .iter()
            .map(|deployment| &deployment.spec)
            .filter(|own| own.cluster == site.facts.name)
            .collect();
        let (mut before, mut after, mut kept) = (Objects::new(), Objects::new(), Vec::new());
        for (bundle, fitted) in &wanted {
            after.extend(
                (*self.objects(bundle, fitted, &site.facts).await.with_context(|| format!("bundle {bundle}"))?).clone(),
            );
        }
        for own in &deployed {
            let fitted = Customized {
                options: own.options.clone(),
                content: Ok(own.content.clone()),
                values: own.values.clone(),
                templated: false,
            };
            let objects = self.objects(&own.bundle, &fitted, &site.facts).await?;
            let keeps_all =
                !wanted.contains_key(&own.bundle) && (self.repo.spec.keep_resources || own.options.keep_resources);
            let stays = |(id, value): &(&crate::api::ObjectId, &serde_json::Value)| {
                keeps_all || why_kept(id, &value["metadata"]["annotations"], &own.options).is_some()
            };
            kept.extend(objects.iter().filter(stays).map(|(id, _)| id.clone()));
            before.extend((*objects).clone());
        }
        Ok((!wanted.is_empty() || !deployed.is_empty()).then(|| report::changes(&before, &after, &kept)))
    }
}

async fn chart_access(client: &Client, repo: &GitRepo) -> anyhow::Result<ChartAccess> {
    let spec = &repo.spec;
    let name = [&spec.helm_secret_name_for_paths, &spec.helm_secret_name].into_iter().find(|name| !name.is_empty());
    let secret = match name {
        Some(name) => crate::manifest::secret_data(Api::<Secret>::default_namespaced(client.clone()).get(name).await?),
        None => <_>::default(),
    };
    Ok(ChartAccess::new(&spec.source(), &secret)?)
}

impl Diff {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let client = connection.client().await?;
        let repo = lookup::repo(&client, &self.name).await?;
        let reading =
            render::read(&self.directory, repo.name_any(), repo.spec.source(), chart_access(&client, &repo).await?)
                .await?;
        if !reading.empty.is_empty() && !repo.spec.allow_empty {
            bail!("this would be refused: {}; is {} the repository's root?", reading.empty, self.directory.display());
        }
        let namespace = client.default_namespace().to_owned();
        let clusters: Vec<_> = lookup::list(&client, "").await?.into_iter().map(Arc::new).collect();
        let groups: Vec<_> = lookup::list(&client, "").await?.into_iter().map(Arc::new).collect();
        let (sites, mut deployments) =
            (target_clusters(&namespace, &clusters, &groups), lookup::owned::<BundleDeployment>(&client, &repo).await?);
        let own =
            kube::api::ListParams::default().labels(&format!("{}={}", crate::api::names::GITREPO_LABEL, self.name));
        for (name, _) in sites.iter().filter(|(_, site)| site.route == Route::Agent) {
            deployments.extend(Api::namespaced(client.clone(), &hub_namespace(&namespace, name)).list(&own).await?);
        }
        let (mut differ, mut groups) =
            (Differ { client, repo, reading, rendered: HashMap::new() }, Vec::<report::Group>::new());
        for (name, site) in &sites {
            let Some(changes) = differ.changes(site, &deployments).await.with_context(|| format!("cluster {name}"))?
            else {
                continue;
            };
            match groups.iter_mut().find(|group| group.changes == changes) {
                Some(group) => group.clusters.push(name.clone()),
                None => groups.push(report::Group { clusters: vec![name.clone()], changes }),
            }
        }
        self.output.print(&groups)?;
        let differs = groups.iter().any(|group| !group.changes.is_empty());
        Ok(ExitCode::from(if self.exit_code && differs { super::exit_code::DIFFERS } else { 0 }))
    }
}
