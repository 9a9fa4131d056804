//! What the soak's repository holds: ConfigMaps that come, change, go, and move between bundles and GitRepos.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

/// The GitRepos, in the order in which they can be deleted. `app` also deploys the operator.
pub const GIT_REPOS: [&str; 2] = ["other", "app"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Plain,
    Kustomize,
    Chart,
}

/// One bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Directory {
    pub git_repo: &'static str,
    pub name: &'static str,
    pub format: Format,
    /// Only some have one, which keeps the number of pods down.
    pub has_hook: bool,
}

const DIRECTORIES: [Directory; 8] = [
    Directory { git_repo: "app", name: "p1", format: Format::Plain, has_hook: true },
    Directory { git_repo: "app", name: "p2", format: Format::Plain, has_hook: false },
    Directory { git_repo: "app", name: "k1", format: Format::Kustomize, has_hook: true },
    Directory { git_repo: "app", name: "k2", format: Format::Kustomize, has_hook: false },
    Directory { git_repo: "app", name: "c1", format: Format::Chart, has_hook: true },
    Directory { git_repo: "app", name: "c2", format: Format::Chart, has_hook: false },
    Directory { git_repo: "other", name: "p3", format: Format::Plain, has_hook: false },
    Directory { git_repo: "other", name: "c3", format: Format::Chart, has_hook: false },
];

impl Directory {
    /// Each GitRepo reads the folder of its own name.
    pub fn path(&self) -> String {
        format!("{}/{}", self.git_repo, self.name)
    }

    pub fn bundle(&self) -> String {
        format!("{0}-{0}-{1}", self.git_repo, self.name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Item {
    pub home: Directory,
    /// The number of the commit that set it, so it only grows.
    pub value: usize,
}

#[derive(Clone, Default)]
pub struct Commit {
    pub id: String,
    pub items: BTreeMap<String, Item>,
    /// For each directory, the number of the commit that last changed it.
    pub changed_in: BTreeMap<Directory, usize>,
    /// The files of the plain bundles do not parse.
    pub is_unreadable: bool,
    pub breaks_operator: bool,
}

impl Commit {
    pub fn directories(&self) -> BTreeSet<Directory> {
        self.items.values().map(|item| item.home).collect()
    }

    pub fn items_in(&self, directory: Directory) -> Vec<(&String, &Item)> {
        self.items.iter().filter(|(_, item)| item.home == directory).collect()
    }

    pub fn describe(&self) -> String {
        let mut words: Vec<_> =
            self.items.iter().map(|(name, item)| format!("{}/{name}={}", item.home.name, item.value)).collect();
        if self.is_unreadable {
            words.push("(unreadable)".into());
        }
        if self.breaks_operator {
            words.push("(broken operator)".into());
        }
        format!("{} {}", &self.id[..7], words.join(" "))
    }
}

#[derive(Default)]
pub struct Counts(BTreeMap<String, usize>);

impl Counts {
    /// Returns the new count.
    pub fn add(&mut self, name: &str) -> usize {
        let count = self.0.entry(name.to_owned()).or_default();
        *count += 1;
        *count
    }

    pub fn of(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Model {
    pub commits: Vec<Commit>,
    /// How often each item has left git.
    pub departures: Counts,
    /// How often each item has moved to the other GitRepo. Either of those may be commits behind the other.
    pub crossings: Counts,
    /// How often each object has been deleted by hand, by `cluster plural/name`.
    pub deletions_by_hand: Counts,
    /// For each change of the `forceSyncGeneration` of `app`, which has the hooks, how many commits there were by then.
    pub forced_after: Vec<usize>,
    items_made: usize,
}

impl Model {
    pub fn last(&self) -> &Commit {
        self.commits.last().unwrap()
    }

    pub fn number_of(&self, id: &str) -> usize {
        self.commits.iter().position(|commit| commit.id == id).unwrap()
    }

    /// The items that a chart and a bundle of the other GitRepo may both have had, just as they are now.
    pub fn may_have_been_shared_with_a_chart(&self) -> BTreeSet<String> {
        let may_have_been_shared = |name: &str, now: &Item| {
            let earlier = self.commits.iter().filter_map(|commit| commit.items.get(name));
            let mut twins = earlier.filter(|then| then.value == now.value && then.home.git_repo != now.home.git_repo);
            twins.any(|twin| twin.home.format == Format::Chart || now.home.format == Format::Chart)
        };
        let shared = self.last().items.iter().filter(|(name, now)| may_have_been_shared(name, now));
        shared.map(|(name, _)| name.clone()).collect()
    }

    pub fn first_commit(&mut self, rng: &mut Rng) -> Commit {
        let mut first = Commit::default();
        for _ in 0..10 {
            self.add_item(&mut first, rng);
        }
        first
    }

    pub fn next_commit(&mut self, rng: &mut Rng) -> Commit {
        let mut next = self.last().clone();
        for _ in 0..rng.u8(1..=3) {
            self.change(&mut next, rng);
        }
        next.is_unreadable = rng.u8(..10) == 0;
        next.breaks_operator = rng.u8(..10) == 0;
        next
    }

    pub fn mended_commit(&self) -> Commit {
        Commit { is_unreadable: false, breaks_operator: false, ..self.last().clone() }
    }

    fn change(&mut self, next: &mut Commit, rng: &mut Rng) {
        let value = self.commits.len();
        let there = rng.choice(DIRECTORIES).unwrap();
        let (name, picked) = rng.choice(next.items.clone()).unwrap();
        let items = &mut next.items;
        match rng.u8(..12) {
            0..=2 => items.extend([(name, Item { value, ..picked })]),
            3 => items.extend([(name, Item { home: there, ..picked })]),
            4 => items.extend([(name, Item { home: there, value })]),
            5 => {
                for item in items.values_mut().filter(|item| item.home == picked.home) {
                    item.home = there;
                }
            }
            6 if items.len() > 1 => items.retain(|other, _| *other != name),
            7 if items.values().any(|item| item.home != picked.home) => {
                items.retain(|_, item| item.home != picked.home);
            }
            8 => items
                .extend(rng.choice(self.departures.0.keys()).map(|name| (name.clone(), Item { home: there, value }))),
            _ => self.add_item(next, rng),
        }
    }

    fn add_item(&mut self, next: &mut Commit, rng: &mut Rng) {
        self.items_made += 1;
        let item = Item { home: rng.choice(DIRECTORIES).unwrap(), value: self.commits.len() };
        next.items.insert(format!("o{}", self.items_made), item);
    }

    /// Notes what the next commit changes. `write` makes it in git, and returns its id.
    pub fn push(&mut self, mut next: Commit, write: impl FnOnce(&Commit) -> String) {
        let last = self.commits.last().cloned().unwrap_or_default();
        for name in last.items.keys().filter(|name| !next.items.contains_key(*name)) {
            self.departures.add(name);
        }
        for (name, item) in &next.items {
            let before = self.commits.iter().rev().find_map(|commit| commit.items.get(name));
            if before.is_some_and(|before| before.home.git_repo != item.home.git_repo) {
                self.crossings.add(name);
            }
        }
        for directory in DIRECTORIES {
            if last.items_in(directory) != next.items_in(directory) {
                next.changed_in.insert(directory, self.commits.len());
            }
        }
        next.id = write(&next);
        self.commits.push(next);
    }
}
