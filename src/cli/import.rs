//! `towline import`: prints Towline's resources for another tool's. It changes nothing on a cluster.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::connection::Connection;
use super::input::objects_in_files;
use super::output::{Format, note, print_warning};
use crate::git::LocalClone;
use crate::import::{Conversion, NewFiles, Request, argocd, fleet, flux};
use crate::view::{Tool, resources_of};

#[derive(clap::Subcommand)]
pub enum ImportCommand {
    /// Convert Fleet's GitRepos, Clusters and ClusterGroups; other objects in a file pass through
    Fleet(Input),
    /// Convert Flux's Kustomizations and HelmReleases, with their sources
    Flux(WithNewFiles),
    /// Convert Argo CD's Applications and ApplicationSets
    Argocd(WithNewFiles),
}

#[derive(clap::Args)]
pub struct Input {
    /// A file to convert; - is standard input [default: read the cluster]
    #[arg(long = "filename", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read all namespaces of the cluster
    #[arg(long, short = 'A', conflicts_with = "files")]
    all_namespaces: bool,
    /// JSON is one List
    #[arg(long, short, default_value = "yaml")]
    output: Format,
}

#[derive(clap::Args)]
pub struct WithNewFiles {
    #[command(flatten)]
    input: Input,
    /// A directory in your clone for each chart's settings and values [default: they go into the GitRepo]
    #[arg(long, value_name = "DIR")]
    write_to: Option<PathBuf>,
    /// Print and write the result even if it may hold secrets
    #[arg(long)]
    print_secrets: bool,
}

impl ImportCommand {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        match self {
            Self::Fleet(input) => input.print(&import_fleet(&input, connection).await?),
            Self::Flux(command) => {
                command.deliver(&command.convert(Tool::Flux, "flux-system", flux::convert, connection).await?)
            }
            Self::Argocd(command) => {
                command.deliver(&command.convert(Tool::ArgoCd, "argocd", argocd::convert, connection).await?)
            }
        }
    }
}

async fn import_fleet(input: &Input, connection: &Connection) -> anyhow::Result<Conversion> {
    let objects = if input.files.is_empty() {
        let client = connection.client().await?;
        resources_of(Tool::Fleet, &client, !input.all_namespaces).await?.objects
    } else {
        objects_in_files(&input.files)?
    };
    let import = fleet::Import::of(&objects, connection.namespace.as_deref());
    import.guidance.warnings.iter().for_each(|warning| print_warning(warning));
    if !import.errors.is_empty() {
        bail!(import.errors.join("\n"));
    }
    if import.converted == 0 {
        bail!("found no GitRepo, Cluster or ClusterGroup of Fleet's; try -A, or -n fleet-default");
    }
    Ok(Conversion { steps: import.guidance.steps(), objects: import.objects, ..Conversion::default() })
}

impl Input {
    fn print(&self, conversion: &Conversion) -> anyhow::Result<()> {
        for (number, step) in (1..).zip(&conversion.steps) {
            note(&format!("{number}. {step}"));
        }
        Ok(self.output.print_manifests(&conversion.objects)?)
    }
}

impl WithNewFiles {
    async fn convert(
        &self,
        tool: Tool,
        usual_namespace: &str,
        convert: fn(&Request<'_>) -> Conversion,
        connection: &Connection,
    ) -> anyhow::Result<Conversion> {
        let mut scope = None;
        let objects = if self.input.files.is_empty() {
            let client = connection.client().await?;
            scope = (!self.input.all_namespaces).then(|| client.default_namespace().to_owned());
            let found = resources_of(tool, &client, false).await?;
            found.warnings.iter().for_each(|warning| print_warning(warning));
            found.objects
        } else {
            print_warning(
                "only the cluster tells which resources deploy others; see docs/moving-in.md before you use this",
            );
            objects_in_files(&self.input.files)?
        };
        let conversion = convert(&Request {
            objects: &objects,
            default_namespace: connection.namespace.as_deref().unwrap_or(usual_namespace),
            scope: scope.as_deref(),
            new_files: self.write_to.as_deref().map(place_in_repository).transpose()?,
        });
        conversion.warnings.iter().for_each(|warning| print_warning(warning));
        if conversion.objects.is_empty() {
            bail!("found nothing of {tool}'s to convert");
        }
        Ok(conversion)
    }

    fn deliver(&self, conversion: &Conversion) -> anyhow::Result<()> {
        if !conversion.possible_secrets.is_empty() && !self.print_secrets {
            let advice = "Move any secret into a Secret, or pass --print-secrets and keep the result out of git.";
            bail!("{}\n{advice}", conversion.possible_secrets.join("\n"));
        }
        conversion.possible_secrets.iter().for_each(|doubt| print_warning(doubt));
        if let Some(directory) = &self.write_to {
            write_new_files(directory, &conversion.files)?;
        }
        self.input.print(conversion)
    }
}

/// Outside a clone, the directory is taken to be meant for a repository's root.
fn place_in_repository(directory: &Path) -> anyhow::Result<NewFiles> {
    let absolute = std::path::absolute(directory)?;
    let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
    let resolved = existing.canonicalize()?.join(absolute.strip_prefix(existing)?);
    let clone = LocalClone::around(existing);
    let root =
        clone.as_ref().and_then(LocalClone::root).or_else(|| resolved.parent().map(Path::to_owned)).unwrap_or_default();
    let path = resolved.strip_prefix(root)?.to_str().context("the directory's name is no text")?;
    Ok(NewFiles { path: path.trim_end_matches('/').into(), origin: clone.and_then(|clone| clone.origin()) })
}

/// Writes nothing if any file is there with other content.
fn write_new_files(directory: &Path, files: &BTreeMap<String, String>) -> anyhow::Result<()> {
    for (name, text) in files {
        let path = directory.join(name);
        if path.exists() && fs::read(&path)? != text.as_bytes() {
            bail!("{} is there already, with other content; move it away", path.display());
        }
    }
    for (name, text) in files {
        let path = directory.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(directory)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        note(&format!("Wrote {}", path.display()));
    }
    Ok(())
}
