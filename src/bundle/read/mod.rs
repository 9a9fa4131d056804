//! Reads a whole checkout. The Job and `towline render` both come through here.

use std::collections::{BTreeMap, HashMap};

use super::blocking::wait;
use super::chart::access::ChartAccess;
use super::chart::vendor::{Downloads, Vendor};
use super::failures::all_of;
use super::fleet_yaml::variants::variants;
use super::fleet_yaml::{self, FleetYaml, Mode, Settings};
use super::kustomize;
use super::raw::Raw;
use super::source::address::without_secrets;
use super::source::checkout::{Checkout, shown};
use super::source::scan::{Found, scan};
use crate::api::text::clip;
use crate::api::{Customization, Definition, Failure, Layer, Output, Reason, SnapshotBundle, Source, Variant, digest};
use crate::content::{Blob, Files, Payload, child, join};
use crate::manifest::{Object, deep_merge, single};
use crate::render::values::Values;

const MAX_WARNINGS: usize = 100;

pub struct Request<'a> {
    /// The GitRepo's name, and the salt for its Contents.
    pub name: &'a str,
    pub salt: &'a str,
    pub source: &'a Source,
    pub access: &'a ChartAccess,
    pub remote_resources: bool,
}

#[derive(Default)]
pub struct ReadCommit {
    /// A fault of the scan or of a fleet.yaml. There are then no bundles.
    pub error: Option<Failure>,
    pub empty: String,
    pub warnings: Vec<String>,
    pub bundles: Vec<SnapshotBundle>,
    pub blobs: BTreeMap<String, Blob>,
}

/// Must run on a blocking thread of a Tokio runtime.
pub fn read(checkout: &Checkout, request: &Request<'_>) -> ReadCommit {
    let scan = scan(checkout, request.name, request.source);
    let reading = ReadCommit { warnings: scan.warnings, empty: scan.unmatched.join("; "), ..ReadCommit::default() };
    let mut reader = Reader { checkout, request, reading, downloads: Downloads::new(), has_objects: false };
    let (mut errors, mut parsed) = (scan.errors, BTreeMap::<String, Parsed>::new());
    for found in &scan.bundles {
        match reader.parse(found, &scan.bundles) {
            Ok(bundle) => {
                if let Some(first) = parsed.insert(bundle.name.clone(), bundle) {
                    let (name, paths) = (&first.name, [&first.directory, &found.directory].map(|path| shown(path)));
                    let problem = format!(
                        "{} and {} both give the bundle name {name}; set name in a fleet.yaml",
                        paths[0], paths[1]
                    );
                    errors.push(Failure::permanent(Reason::NameCollision, problem));
                }
            }
            Err(own) => errors.extend(own),
        }
    }
    let bundles: Vec<_> = parsed.values().map(|bundle| reader.render(bundle)).collect();
    let mut reading = reader.reading;
    if errors.is_empty() {
        if reading.empty.is_empty() && !reader.has_objects && bundles.iter().all(|bundle| bundle.error.is_none()) {
            reading.empty = "the commit has no objects to deploy".into();
        }
        reading.bundles = bundles;
    } else {
        // Listed too, so that one more push is enough.
        errors.extend(bundles.into_iter().filter_map(|bundle| bundle.error));
        reading.error = all_of(&errors);
    }
    let used: Vec<_> =
        reading.bundles.iter().filter_map(|b| b.definition.as_ref()).flat_map(Definition::contents).collect();
    reading.blobs.retain(|name, _| used.contains(&name));
    reading.warnings = capped(&reading.warnings);
    reading
}

fn capped(warnings: &[String]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let mut kept: Vec<_> =
        warnings.iter().filter(|warning| seen.insert(*warning)).map(|warning| clip(warning, 400)).collect();
    if kept.len() > MAX_WARNINGS {
        kept.truncate(MAX_WARNINGS);
        kept.push(format!("and {} more warnings", seen.len() - MAX_WARNINGS));
    }
    kept
}

struct Parsed {
    name: String,
    directory: String,
    file: FleetYaml,
    /// For the top level, and then for each customization.
    values: Vec<Values>,
    /// The options and values files, which are not deployed.
    excluded: Vec<String>,
}

struct Reader<'a> {
    checkout: &'a Checkout,
    request: &'a Request<'a>,
    reading: ReadCommit,
    downloads: Downloads,
    has_objects: bool,
}

fn layers(file: &FleetYaml) -> impl Iterator<Item = &Settings> {
    std::iter::once(&file.base).chain(file.customizations.iter().map(|(_, settings)| settings))
}

impl Reader<'_> {
    fn parse(&mut self, found: &Found, all: &[Found]) -> Result<Parsed, Vec<Failure>> {
        let (checkout, warnings) = (self.checkout, &mut self.reading.warnings);
        let file = match &found.options {
            Some(path) => {
                fleet_yaml::parse(path, &checkout.read(path).map_err(|f| vec![f])?, &checkout.limits, warnings)?
            }
            None => FleetYaml::default(),
        };
        let siblings = all.iter().filter(|other| other.directory == found.directory);
        let mut excluded: Vec<_> = siblings.filter_map(|other| other.options.clone()).collect();
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for helm in layers(&file).map(|settings| &settings.inputs.helm) {
            let mut layer = Values { values: helm.values.clone(), template_values: helm.template_values.clone() };
            for name in &helm.values_files {
                let merged = join(&found.directory, name).and_then(|path| {
                    excluded.push(path.clone());
                    let document = single(&path, &checkout.read(&path)?, &checkout.limits)?;
                    warnings.extend(document.warnings);
                    crate::render::values::as_map(&path, document.value).map(|map| deep_merge(&mut layer.values, map))
                });
                errors.extend(
                    merged
                        .err()
                        .map(|f| f.at(format_args!("{}: valuesFiles", found.options.as_deref().unwrap_or_default()))),
                );
            }
            values.push(layer);
        }
        let name = if file.top.name.is_empty() { &found.name } else { &file.top.name }.clone();
        if errors.is_empty() {
            Ok(Parsed { name, directory: found.directory.clone(), file, values, excluded })
        } else {
            Err(errors)
        }
    }

    fn render(&mut self, bundle: &Parsed) -> SnapshotBundle {
        let (definition, error) =
            self.define(bundle).map_or_else(|failure| (None, Some(failure)), |done| (Some(done), None));
        SnapshotBundle { name: bundle.name.clone(), path: shown(&bundle.directory).to_owned(), definition, error }
    }

    fn define(&mut self, bundle: &Parsed) -> Result<Definition, Failure> {
        let (file, mut outputs, mut errors) = (&bundle.file, Vec::new(), Vec::new());
        for (variant, is_certain) in variants(file)? {
            let mut output = Output { variant: stored_form(&variant), ..Output::default() };
            match self.payload(bundle, &variant) {
                Ok(payload) => {
                    output.chart = !payload.chart.is_empty();
                    self.has_objects |= output.chart || !payload.objects.is_empty();
                    output.content = self.store(&payload.into_files())?;
                }
                Err(failure) if is_certain || (failure.retry && failure.reason != Reason::ChartNotFound) => {
                    errors.extend((!errors.contains(&failure)).then_some(failure));
                }
                Err(failure) => output.error = clip(&failure.message, 1000),
            }
            outputs.push(output);
        }
        all_of(&errors).map_or(Ok(()), Err)?;
        let has_chart = outputs.iter().any(|output| output.chart);
        let mut stored = Vec::new();
        for (settings, values) in layers(file).zip(&bundle.values) {
            let mut layer = Layer {
                options: settings.options.clone(),
                variant: stored_form(&settings.inputs.variant()),
                ..Layer::default()
            };
            if has_chart && *values != Values::default() {
                (layer.values, layer.templated) = (self.store(&values.to_files())?, values.is_templated());
            }
            stored.push(layer);
        }
        let (top, base) = (file.top.clone(), stored.remove(0));
        let customization = |((entry, _), layer): (&(fleet_yaml::Match, _), _)| Customization {
            target: entry.target.clone(),
            do_not_deploy: entry.do_not_deploy,
            layer,
        };
        Ok(Definition {
            labels: top.labels,
            annotations: top.annotations,
            paused: top.paused,
            depends_on: top.depends_on,
            rollout_strategy: top.rollout_strategy,
            override_targets: top.override_targets,
            all_matches: top.target_customization_mode == Mode::AllMatches,
            base,
            customizations: file.customizations.iter().zip(stored).map(customization).collect(),
            outputs,
        })
    }

    fn store(&mut self, files: &Files) -> Result<String, Failure> {
        self.checkout.limits.check_rendered(files.values().map(Vec::len).sum())?;
        let blob = Blob::pack(self.request.salt, files)?;
        Ok(self.reading.blobs.entry(blob.name.clone()).or_insert(blob).name.clone())
    }

    fn payload(&mut self, bundle: &Parsed, variant: &Variant) -> Result<Payload, Failure> {
        let (checkout, warnings) = (self.checkout, &mut self.reading.warnings);
        let (directory, excluded, access) = (bundle.directory.as_str(), &bundle.excluded, self.request.access);
        let fetch_dependencies = !bundle.file.base.inputs.helm.disable_dependency_update;
        let mut vendor =
            Vendor { directory, excluded, fetch_dependencies, access, downloads: &mut self.downloads, warnings };
        let chart = vendor.chart(checkout, variant)?;
        let kustomize_directory = join(directory, &variant.kustomize_dir)?;
        let kustomization = if checkout.first_file(&kustomize_directory, &kustomize::FILE_NAMES)?.is_some() {
            Some(kustomize::gather(checkout, &kustomize_directory, chart.is_some(), self.request.remote_resources)?)
        } else {
            let missing = child(&kustomize_directory, kustomize::FILE_NAMES[0]);
            warnings.extend(
                (!variant.kustomize_dir.is_empty())
                    .then(|| format!("{missing}: not there, so kustomize.dir has no effect")),
            );
            None
        };
        if !variant.overlays.is_empty() && (chart.is_some() || kustomization.is_some()) {
            warnings.push(format!("{}: yaml.overlays has no effect on a chart or a kustomization", shown(directory)));
        }
        let mut payload = match (chart, kustomization) {
            (Some(chart), kustomization) => Payload { chart, kustomization, ..Payload::default() },
            (None, Some(tree)) => Payload {
                objects: wait(crate::render::kustomize::build(&tree, None, &checkout.limits))?,
                ..Payload::default()
            },
            (None, None) => {
                Raw { checkout, name: &bundle.name, directory, excluded, warnings }.render(&variant.overlays)?
            }
        };
        payload.objects = without_repeats(payload.objects, warnings)?;
        for object in payload.objects.iter().filter(|object| object.group_version().0 == "fleet.cattle.io") {
            warnings.push(format!("{}: {} is Fleet's; `towline import fleet` converts it", object.file, object.id()));
        }
        Ok(payload)
    }
}

fn without_repeats(objects: Vec<Object>, warnings: &mut Vec<String>) -> Result<Vec<Object>, Failure> {
    let (mut kept, mut places) = (Vec::<Object>::new(), HashMap::new());
    for object in objects {
        let place = *places.entry(object.id()).or_insert(kept.len());
        let Some(first) = kept.get(place) else {
            kept.push(object);
            continue;
        };
        let repeat = format!("{}: {} is also in {}", object.file, object.id(), first.file);
        if first.value != object.value {
            return Err(Failure::permanent(Reason::InvalidManifest, format!("{repeat}, with other content")));
        }
        warnings.push(repeat);
    }
    Ok(kept)
}

/// Variants are stored in Bundles, where no credential may appear.
fn stored_form(variant: &Variant) -> Variant {
    let hide = |url: &String| if without_secrets(url) == *url { url.clone() } else { digest(url) };
    Variant { chart: hide(&variant.chart), repo: hide(&variant.repo), ..variant.clone() }
}
