//! `towline render`: what a directory would deploy.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::output::{Format, as_list, print, print_warning};
use crate::api::names::LOCAL;
use crate::api::{BundlePath, Limits, Placement, Source};
use crate::bundle::{self, ChartAccess, Checkout, ReadCommit};
use crate::manifest::to_yaml_stream;
use crate::render::customize::{self, ClusterFacts, DefaultTarget};
use crate::render::preview::{objects, placed};

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

#[derive(clap::Args)]
pub struct Render {
    /// The root of the repository
    directory: PathBuf,
    /// The GitRepo's name, which bundle and release names start with [default: the directory's]
    #[arg(long)]
    name: Option<String>,
    /// As an entry of the GitRepo's paths
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// As an entry of the GitRepo's bundles
    #[arg(long = "bundle", value_name = "BASE[=OPTIONS]", conflicts_with = "paths")]
    bundles: Vec<String>,
    /// The cluster's name
    #[arg(long, default_value = LOCAL)]
    cluster_name: String,
    /// A label of the cluster
    #[arg(long = "cluster-label", value_name = "KEY=VALUE", value_parser = pair)]
    cluster_labels: Vec<(String, String)>,
    /// A YAML file with the cluster's templateValues
    #[arg(long, value_name = "FILE")]
    cluster_values: Option<PathBuf>,
    /// JSON is one List
    #[arg(long, short, default_value = "yaml")]
    output: Format,
}

/// Reads a working copy as a Job reads a commit, and prints its warnings.
pub async fn read(directory: &Path, name: String, source: Source, access: ChartAccess) -> anyhow::Result<ReadCommit> {
    let root = directory
        .canonicalize()
        .ok()
        .filter(|root| root.is_dir())
        .with_context(|| format!("{} is not a directory", directory.display()))?;
    let reading = tokio::task::spawn_blocking(move || {
        let request =
            bundle::Request { name: &name, salt: "", source: &source, access: &access, remote_resources: true };
        bundle::read(&Checkout::new(&root, Limits::default()), &request)
    });
    let reading = reading.await?;
    reading.warnings.iter().for_each(|warning| print_warning(warning));
    let errors: Vec<_> = reading
        .error
        .iter()
        .chain(reading.bundles.iter().filter_map(|bundle| bundle.error.as_ref()))
        .map(ToString::to_string)
        .collect();
    if errors.is_empty() { Ok(reading) } else { bail!(errors.join("\n")) }
}

impl Render {
    fn cluster(&self) -> anyhow::Result<ClusterFacts> {
        let mut cluster = ClusterFacts {
            name: self.cluster_name.clone(),
            namespace: "default".into(),
            labels: self.cluster_labels.iter().cloned().collect(),
            ..ClusterFacts::default()
        };
        if let Some(path) = &self.cluster_values {
            let file = path.display().to_string();
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {file}"))?;
            cluster.values = crate::render::values::as_map(
                &file,
                crate::manifest::single(&file, &bytes, &Limits::default())?.value,
            )?;
        }
        Ok(cluster)
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let own_name = || Some(self.directory.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
        let listed = |entry: &String| {
            pair(entry).map_or_else(
                |_| BundlePath { base: entry.clone(), ..BundlePath::default() },
                |(base, options)| BundlePath { base, options },
            )
        };
        let source = Source {
            paths: self.paths.clone(),
            bundles: self.bundles.iter().map(listed).collect(),
            ..Source::default()
        };
        let (cluster, placement) = (self.cluster()?, Placement::default());
        let reading = read(
            &self.directory,
            self.name.clone().or_else(own_name).unwrap_or_default(),
            source,
            ChartAccess::default(),
        )
        .await?;
        if !reading.empty.is_empty() {
            bail!("{}", reading.empty);
        }
        let (mut all, mut errors) = (Vec::new(), Vec::new());
        for (name, definition) in
            reading.bundles.iter().filter_map(|bundle| Some((&bundle.name, bundle.definition.as_ref()?)))
        {
            let Some(fitted) = customize::customize(definition, &placement, &cluster, DefaultTarget::AnyCluster) else {
                continue;
            };
            if !fitted.options.helm.values_from.is_empty() {
                print_warning(&format!("bundle {name}: valuesFrom needs a cluster, and is left out"));
            }
            match objects(&reading.blobs, name, &fitted, &cluster)
                .await
                .and_then(|output| placed(output, &fitted.options))
            {
                Ok(objects) => all.extend(objects),
                Err(failure) => errors.push(format!("bundle {name}: {failure}")),
            }
        }
        match self.output {
            _ if !errors.is_empty() => bail!(errors.join("\n")),
            Format::Json => Ok(Format::Json.print(&as_list(&all))?),
            Format::Yaml => Ok(print(&to_yaml_stream(&all))?),
        }
    }
}
