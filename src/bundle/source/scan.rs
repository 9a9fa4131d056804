//! Finds the directories that are bundles.

use super::checkout::{Checkout, Node};
use super::ignore::go_pattern;
use crate::api::{BundlePath, Failure, Reason, Source};
use crate::bundle::source::file_name::has_extension;
use crate::content::{child, join};
use crate::render::naming;

pub const OPTIONS_FILES: [&str; 4] = ["towline.yaml", "towline.yml", "fleet.yaml", "fleet.yml"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub directory: String,
    /// The path of its fleet.yaml.
    pub options: Option<String>,
    /// Its name, unless the fleet.yaml gives another.
    pub name: String,
}

#[derive(Default)]
pub struct Scan {
    pub bundles: Vec<Found>,
    /// Entries of the spec that led to no bundle.
    pub unmatched: Vec<String>,
    pub errors: Vec<Failure>,
    pub warnings: Vec<String>,
}

pub fn scan(checkout: &Checkout, repo: &str, source: &Source) -> Scan {
    let mut scanner = Scanner { checkout, repo, scan: Scan::default() };
    let root = [".".to_owned()];
    if source.bundles.is_empty() {
        for pattern in if source.paths.is_empty() { &root[..] } else { &source.paths } {
            scanner.entry(pattern, |scanner| scanner.glob(pattern));
        }
    }
    for listed in &source.bundles {
        scanner.entry(&listed.base, |scanner| scanner.listed(listed));
    }
    let mut scan = scanner.scan;
    scan.bundles.sort();
    scan.bundles.dedup();
    scan
}

struct Scanner<'a> {
    checkout: &'a Checkout,
    repo: &'a str,
    scan: Scan,
}

/// What can be reached from a directory without entering a bundle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loose {
    Nothing,
    Json,
    Yaml,
}

impl Scanner<'_> {
    fn entry(&mut self, path: &str, find: impl FnOnce(&mut Self) -> Result<bool, Failure>) {
        let before = self.scan.bundles.len();
        match find(self) {
            Err(failure) => self.scan.errors.push(failure),
            Ok(false) => self.scan.unmatched.push(format!("the path {path:?} matches no directory")),
            Ok(true) if self.scan.bundles.len() == before => {
                self.scan.unmatched.push(format!("the path {path:?} holds no manifests"));
            }
            Ok(true) => {}
        }
    }

    fn add(&mut self, directory: &str, options: Option<String>, suffix: &str) {
        let name = naming::normalise(&join(self.repo, &child(directory, suffix)).unwrap_or_default());
        self.scan.bundles.push(Found { directory: directory.to_owned(), options, name });
    }

    fn options_file(&mut self, directory: &str) -> Result<Option<String>, Failure> {
        let names = self.checkout.list(directory)?.into_iter().filter(|(_, node)| *node != Node::Directory);
        let mut found: Vec<_> =
            names.filter_map(|(name, _)| Some((options_rank(&name)?, child(directory, &name)))).collect();
        found.sort();
        if let [(_, used), (_, other), ..] = &found[..] {
            self.scan.warnings.push(format!("{other}: not read, because {used} is there"));
        }
        Ok(found.into_iter().next().map(|(_, path)| path))
    }

    fn listed(&mut self, listed: &BundlePath) -> Result<bool, Failure> {
        let directory = join("", listed.base.trim_start_matches('/'))?;
        if !self.checkout.is_directory(&directory)? {
            return Ok(false);
        }
        let options = if listed.options.is_empty() {
            self.options_file(&directory)?
        } else {
            Some(join(&directory, &listed.options)?)
        };
        let stem = std::path::Path::new(&listed.options).with_extension("");
        self.add(&directory, options, &stem.to_string_lossy());
        Ok(true)
    }

    fn glob(&mut self, pattern: &str) -> Result<bool, Failure> {
        let mut roots = vec![String::new()];
        for part in join("", pattern.trim_start_matches('/'))?.split('/').filter(|part| !part.is_empty()) {
            let part = go_pattern(part).ok_or_else(|| {
                Failure::permanent(Reason::InvalidSpec, format!("the path {pattern:?} is a malformed pattern"))
            })?;
            for directory in std::mem::take(&mut roots) {
                for (name, _) in self.checkout.list(&directory)? {
                    if part.matches(&name) && self.checkout.is_directory(&child(&directory, &name))? {
                        roots.push(child(&directory, &name));
                    }
                }
            }
        }
        for root in roots.iter().filter(|root| !is_hidden(root) || !pattern.ends_with('*')) {
            let before = self.scan.bundles.len();
            // JSON alone makes no bundle in Fleet, so it counts only where there is nothing else.
            match self.walk(root)? {
                Loose::Yaml => self.add(root, None, ""),
                Loose::Json if self.scan.bundles.len() == before => self.add(root, None, ""),
                _ => {}
            }
        }
        Ok(!roots.is_empty())
    }

    fn walk(&mut self, directory: &str) -> Result<Loose, Failure> {
        let options = self.options_file(directory)?;
        let mut loose = Loose::Nothing;
        for (name, node) in self.checkout.list(directory)? {
            let path = child(directory, &name);
            loose = loose.max(match node {
                Node::Directory if is_hidden(&path) && self.checkout.is_unfetched(&path) => Loose::Nothing,
                Node::Directory => self.walk(&path)?,
                _ if has_extension(&name, &["yaml", "yml"]) || name == "Kustomization" => Loose::Yaml,
                _ if has_extension(&name, &["json"]) => Loose::Json,
                _ => Loose::Nothing,
            });
        }
        let Some(options) = options else { return Ok(loose) };
        if is_hidden(directory) {
            self.scan.warnings.push(format!("{options}: skipped, because its directory's name starts with a dot"));
        } else {
            self.add(directory, Some(options), "");
        }
        Ok(Loose::Nothing)
    }
}

/// Which of the options file names this is. The extension may be in any case.
pub fn options_rank(name: &str) -> Option<usize> {
    let (stem, extension) = name.split_once('.')?;
    OPTIONS_FILES.iter().position(|known| *known == format!("{stem}.{}", extension.to_lowercase()))
}

fn is_hidden(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}
