//! Keeps track of what a reading has depended on.

use std::collections::{BTreeMap, HashSet};

use crate::api::{EntryKind, Input, digest_of_names, split_path};
use crate::git::Entry;

/// Past this many inputs, directories stand for what is in them.
const MAX_INPUTS: usize = 64;

/// How much of a path counts. A later variant includes the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// What is there counts. For a directory, only that it is one.
    Found,
    /// The names in a directory count.
    Listed,
    Whole,
}

#[derive(Default)]
pub struct Uses {
    /// No path leads through a link.
    by_path: BTreeMap<String, Use>,
    /// Something outside the commit has been read that can change by itself.
    pub has_moving_source: bool,
}

impl Uses {
    pub fn note(&mut self, path: &str, how: Use) {
        let known = self.by_path.entry(path.to_owned()).or_insert(how);
        *known = how.max(*known);
    }

    /// `tree` is the id of the top directory, and `listing` gives the entries of any directory that has been entered.
    pub fn inputs<'a>(&self, tree: &str, listing: impl Fn(&str) -> Option<&'a BTreeMap<String, Entry>>) -> Vec<Input> {
        let mut inputs = BTreeMap::<&str, Input>::new();
        for (path, how) in &self.by_path {
            let (directory, name) = split_path(path);
            let mut input = Input { path: path.clone(), ..Input::default() };
            if path.is_empty() {
                input.kind = Some(EntryKind::Directory);
                tree.clone_into(&mut input.id);
            } else if !inputs.get(directory).is_some_and(|parent| parent.in_part) {
                continue;
            } else if let Some(entry) = listing(directory).and_then(|entries| entries.get(name)) {
                input.kind = Some(entry.kind);
                input.id.clone_from(&entry.id);
            }
            input.in_part = input.kind == Some(EntryKind::Directory) && *how != Use::Whole;
            if let Some(entries) = listing(path).filter(|_| input.in_part && *how == Use::Listed) {
                input.names = digest_of_names(entries.values().map(|entry| (entry.name.as_str(), entry.kind)));
            }
            inputs.insert(path, input);
        }
        coarsened(inputs.into_values().collect())
    }
}

/// Drops the deepest inputs until the rest are few enough. Their directories then count whole.
fn coarsened(mut inputs: Vec<Input>) -> Vec<Input> {
    let depth = |input: &Input| input.path.split('/').filter(|part| !part.is_empty()).count();
    while inputs.len() > MAX_INPUTS {
        let deepest = inputs.iter().map(depth).max().unwrap_or(0);
        let dropped: Vec<_> = inputs.extract_if(.., |input| depth(input) == deepest).collect();
        let directories: HashSet<_> = dropped.iter().map(|inner| split_path(&inner.path).0).collect();
        for input in inputs.iter_mut().filter(|input| directories.contains(input.path.as_str())) {
            input.in_part = false;
            input.names.clear();
        }
    }
    inputs
}
