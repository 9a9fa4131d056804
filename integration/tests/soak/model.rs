//! The soak's repository: ConfigMaps that come, change, go and move between plain, Kustomize and Helm bundles,
//! some of them with a workload.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::companions::{companions, migration};
use crate::integration::support::*;
use crate::manifest::to_yaml;

/// A branch that always has the same commit as `main`.
pub const TWIN: &str = "twin";
/// The first letter of a directory's name says what it is: plain, Kustomize or a chart.
const DIRECTORIES: [&str; 7] = ["p1", "p2", "p3", "k1", "k2", "c1", "c2"];

#[derive(Clone, Default)]
pub struct Commit {
    pub id: String,
    /// By name, each with its directory and value. The value is the number of the commit that set it, so it only grows.
    pub objects: BTreeMap<String, (&'static str, usize)>,
    /// For each directory, the number of the commit that last changed it.
    changed_in: BTreeMap<&'static str, usize>,
    is_broken: bool,
}

#[derive(Default)]
pub struct Model {
    pub commits: Vec<Commit>,
    /// The objects that have left git at some time, and so may have been deleted.
    pub dropped: BTreeSet<String>,
    /// The API group of the kind Widget.
    pub group: String,
    /// For each change of `forceSyncGeneration`, how many commits there were by then.
    pub forced_after: Vec<usize>,
    made: usize,
}

impl Commit {
    pub fn directories(&self) -> BTreeSet<&'static str> {
        self.objects.values().map(|(directory, _)| *directory).collect()
    }

    fn objects_in(&self, directory: &str) -> Vec<(&String, usize)> {
        self.objects
            .iter()
            .filter(|(_, (home, _))| *home == directory)
            .map(|(name, (_, value))| (name, *value))
            .collect()
    }

    fn write(&self, repo: &Repository, group: &str) {
        let _ = std::fs::remove_dir_all(repo.directory.join("apps"));
        for directory in self.directories() {
            let mut manifests = Vec::new();
            for (name, value) in self.objects_in(directory) {
                manifests.push(config_map(name, &value.to_string()));
                manifests.extend(companions(name, value, group).iter().map(to_yaml));
            }
            // One directory of each kind has hooks, which keeps the number of pods down.
            if directory.ends_with('1') {
                manifests.push(to_yaml(&migration(directory, self.changed_in[directory])));
            }
            let write = |path: &str, text: &str| repo.write(&format!("apps/{directory}/{path}"), text);
            write("fleet.yaml", "");
            write("templates/all.yaml", &manifests.join("---\n"));
            if directory.starts_with('k') {
                write("kustomization.yaml", "resources: [templates/all.yaml]");
            } else if directory.starts_with('c') {
                write("Chart.yaml", "{apiVersion: v2, name: soak, version: 1.0.0}");
            }
            if self.is_broken && directory.starts_with('p') {
                write("templates/all.yaml", "kind: [");
            }
        }
    }
}

impl Model {
    pub fn new(group: &str) -> Self {
        Self { group: group.to_owned(), ..Self::default() }
    }

    pub fn last(&self) -> &Commit {
        self.commits.last().unwrap()
    }

    pub fn number_of(&self, id: &str) -> usize {
        self.commits.iter().position(|commit| commit.id == id).unwrap()
    }

    fn change(&mut self, next: &mut Commit, rng: &mut Rng) {
        let value = self.commits.len();
        let there = rng.choice(DIRECTORIES).unwrap();
        let (name, (here, old)) = rng.choice(next.objects.clone()).unwrap();
        let objects = &mut next.objects;
        match rng.u8(..12) {
            0..=2 => drop(objects.insert(name, (here, value))),
            3 => drop(objects.insert(name, (there, old))),
            4 => drop(objects.insert(name, (there, value))),
            5 => objects.values_mut().filter(|(home, _)| *home == here).for_each(|(home, _)| *home = there),
            6 if objects.len() > 1 => drop(objects.remove(&name)),
            7 if objects.values().any(|(home, _)| *home != here) => objects.retain(|_, (home, _)| *home != here),
            8 => objects.extend(rng.choice(self.dropped.clone()).map(|name| (name, (there, value)))),
            _ => self.add(next, rng),
        }
    }

    fn add(&mut self, next: &mut Commit, rng: &mut Rng) {
        self.made += 1;
        next.objects.insert(format!("o{}", self.made), (rng.choice(DIRECTORIES).unwrap(), self.commits.len()));
    }

    /// Makes a commit, and says what is in it.
    pub fn push(&mut self, repo: &Repository, rng: &mut Rng, is_first: bool) -> String {
        let mut next = self.commits.last().cloned().unwrap_or_default();
        if is_first {
            (0..10).for_each(|_| self.add(&mut next, rng));
        } else {
            (0..rng.u8(1..=3)).for_each(|_| self.change(&mut next, rng));
            next.is_broken = rng.u8(..10) == 0;
        }
        self.commit(repo, next)
    }

    pub fn mend(&mut self, repo: &Repository) {
        if self.last().is_broken {
            self.commit(repo, Commit { is_broken: false, ..self.last().clone() });
        }
    }

    fn commit(&mut self, repo: &Repository, mut next: Commit) -> String {
        let before = self.commits.last().into_iter().flat_map(|commit| commit.objects.keys());
        self.dropped.extend(before.filter(|name| !next.objects.contains_key(*name)).cloned());
        for directory in DIRECTORIES {
            if self.commits.last().is_none_or(|last| last.objects_in(directory) != next.objects_in(directory)) {
                next.changed_in.insert(directory, self.commits.len());
            }
        }
        next.write(repo, &self.group);
        next.id = repo.commit();
        repo.git(&format!("branch --force {TWIN}"));
        let listed: Vec<_> =
            next.objects.iter().map(|(name, (home, value))| format!("{home}/{name}={value}")).collect();
        let said =
            format!("push {} {}{}", &next.id[..7], listed.join(" "), if next.is_broken { ", broken" } else { "" });
        self.commits.push(next);
        said
    }
}
