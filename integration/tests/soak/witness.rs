//! Watches the whole soak for what must never happen, even for a moment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::companions::REVISION;
use super::model::Model;
use crate::api::names::split_run_name;
use crate::integration::support::*;

pub struct Witness {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<String>>>,
}

struct Notes {
    kube: Kube,
    model: Arc<Mutex<Model>>,
    uids: HashMap<String, String>,
    highest: HashMap<String, usize>,
    /// For each revision of a directory, the UIDs of its hook Jobs that have succeeded.
    migrations: HashMap<String, HashSet<String>>,
    wrongs: Vec<String>,
}

type Look = fn(&mut Notes, &Change);

impl Notes {
    fn wrong(&mut self, what: String) {
        self.wrongs.push(format!("{:.3}: {what}", jiff::Timestamp::now()));
    }

    /// Returns whether it grew.
    fn must_grow(&mut self, what: &str, number: usize) -> bool {
        let before = self.highest.insert(what.to_owned(), number);
        if before > Some(number) {
            self.wrong(format!("{what} went back from {before:?} to {number}"));
        }
        before < Some(number)
    }

    fn object(&mut self, change: &Change) {
        let object = &change.object;
        let name = name_of(object);
        let Ok(value) = text_at(object, "/data/v").parse() else { return };
        self.must_grow(&format!("the value of {name}"), value);
        self.must_last(change);
    }

    fn must_last(&mut self, Change { object, is_gone, .. }: &Change) {
        let name = name_of(object);
        // The items of a list do not say their kind.
        let what = format!("the {} {name}", if object["data"].is_object() { "ConfigMap" } else { "claim" });
        let is_replaced = *self.uids.entry(what.clone()).or_insert_with(|| uid(object)) != uid(object);
        if (*is_gone || is_replaced) && !self.model.lock().dropped.contains(name) {
            self.wrong(format!("{what} was deleted, though it never left git"));
        }
    }

    /// Only a change of `forceSyncGeneration` makes a new revision of the same files.
    fn job(&mut self, Change { object, .. }: &Change) {
        let Some(revision) = object["metadata"]["annotations"][REVISION].as_str() else { return };
        let successes = self.migrations.entry(revision.to_owned()).or_default();
        if condition(object, "Complete")["status"] != "True" || !successes.insert(uid(object)) {
            return;
        }
        let successes = successes.len();
        let changed_in: usize = revision.split_once(' ').unwrap().1.parse().unwrap();
        let forced = self.model.lock().forced_after.iter().filter(|commits| **commits > changed_in).count();
        if successes > 1 + forced {
            self.wrong(format!("the hook of {revision} has succeeded {successes} times"));
        }
    }

    /// A Bundle or a BundleDeployment.
    fn carrier(&mut self, Change { object, .. }: &Change) {
        if let Some(commit) = object["spec"]["commit"].as_str() {
            let number = self.model.lock().number_of(commit);
            self.must_grow(&format!("the commit of {} {}", object["metadata"]["name"], uid(object)), number);
        }
    }

    fn gitrepo(&mut self, Change { object, .. }: &Change) {
        if let Some((_, sequence)) = split_run_name(text_at(object, "/status/snapshot")) {
            self.must_grow("the Snapshot in force", sequence.try_into().unwrap());
        }
        let Some(commit) = object["status"]["deployedCommit"].as_str() else { return };
        let number = self.model.lock().number_of(commit);
        if self.must_grow("deployedCommit", number) {
            self.check_green(number);
        }
    }

    /// A later commit may be under way already, so an object may be ahead of this one but not behind.
    fn check_green(&mut self, number: usize) {
        let Ok(live) = self.kube.send("GET", "configmaps", &Value::Null) else { return };
        let model = self.model.clone();
        let model = model.lock();
        for (name, (_, wanted)) in &model.commits[number].objects {
            let found = list_at(&live, "/items").iter().find(|object| object["metadata"]["name"] == **name);
            let value = found.map(|object| text_at(object, "/data/v").parse::<usize>().unwrap());
            let may_be_gone = model.commits[number..].iter().any(|later| !later.objects.contains_key(name));
            if value.map_or(!may_be_gone, |value| value < *wanted) {
                self.wrong(format!("commit {number} was called deployed while {name} was {value:?}"));
            }
        }
    }
}

impl Witness {
    pub fn start(kube: &Kube, model: Arc<Mutex<Model>>) -> Self {
        let looks: [(_, Look); 6] = [
            ("persistentvolumeclaims", Notes::must_last),
            ("jobs", Notes::job),
            ("configmaps", Notes::object),
            ("bundles", Notes::carrier),
            ("bundledeployments", Notes::carrier),
            ("gitrepos", Notes::gitrepo),
        ];
        let feeds = looks.map(|(plural, look)| (kube.feed(plural), look));
        let is_over = Arc::new(AtomicBool::new(false));
        let mut notes = Notes {
            kube: kube.clone(),
            model,
            uids: HashMap::new(),
            highest: HashMap::new(),
            migrations: HashMap::new(),
            wrongs: Vec::new(),
        };
        let stop = is_over.clone();
        let thread = std::thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                std::thread::sleep(std::time::Duration::from_millis(20));
                for (feed, look) in &feeds {
                    feed.changes.try_iter().for_each(|change| look(&mut notes, &change));
                }
            }
            if !notes.highest.contains_key("deployedCommit") || notes.uids.is_empty() {
                notes.wrong("the watches saw nothing".into());
            }
            notes.wrongs
        });
        Self { is_over, thread: Some(thread) }
    }

    /// All that went wrong.
    pub fn finish(mut self) -> Vec<String> {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
