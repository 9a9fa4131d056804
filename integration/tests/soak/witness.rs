//! Watches the whole soak for what must never happen, even for a moment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::companions::REVISION;
use super::model::{Counts, Model};
use super::stage::Stage;
use crate::api::names::split_run_name;
use crate::integration::support::*;

const CLAIMS: &str = "persistentvolumeclaims";

pub struct Witness {
    is_over: Arc<AtomicBool>,
    threads: Vec<JoinHandle<Vec<String>>>,
}

/// What has been seen on one cluster.
struct Notes {
    cluster: &'static str,
    kube: Kube,
    model: Arc<Mutex<Model>>,
    /// The UID of each object that is there, by `plural/name`.
    uids: HashMap<String, String>,
    deletions: Counts,
    highest: HashMap<String, usize>,
    /// For each revision of a directory, the UIDs of its hook Jobs that have succeeded.
    migrations: HashMap<String, HashSet<String>>,
    /// For each `forceSyncGeneration` of `app`, the number of the last commit that was rolled out with it.
    last_commit_by_force: HashMap<Option<u64>, usize>,
    wrongs: Vec<String>,
}

type Look = fn(&mut Notes, &Change);

impl Notes {
    fn wrong(&mut self, what: String) {
        self.wrongs.push(format!("{:.3}, on {}: {what}", jiff::Timestamp::now(), self.cluster));
    }

    /// Returns whether it grew.
    fn must_grow(&mut self, what: &str, number: usize) -> bool {
        let before = self.highest.insert(what.to_owned(), number);
        if before > Some(number) {
            self.wrong(format!("{what} went back from {before:?} to {number}"));
        }
        before < Some(number)
    }

    fn config_map(&mut self, change: &Change) {
        let name = name_of(&change.object);
        let Ok(value) = text_at(&change.object, "/data/v").parse() else { return };
        if self.model.lock().crossings.of(name) == 0 {
            self.must_grow(&format!("the value of {name}"), value);
        }
        self.must_last("configmaps", change);
    }

    /// An object may be deleted once for each time that it has left git, or has been deleted by hand.
    fn must_last(&mut self, plural: &str, Change { object, is_gone, .. }: &Change) {
        let name = name_of(object);
        let what = format!("{plural}/{name}");
        let earlier_uid = if *is_gone { self.uids.remove(&what) } else { self.uids.insert(what.clone(), uid(object)) };
        if !*is_gone && earlier_uid.is_none_or(|earlier| earlier == uid(object)) {
            return;
        }
        let model = self.model.lock();
        let mut allowed = model.departures.of(name) + model.deletions_by_hand.of(&format!("{} {what}", self.cluster));
        // A GitRepo that is paused or broken holds back only data, so anything else that moves to it may be made again.
        if !matches!(plural, CLAIMS | "widgets") {
            allowed += model.crossings.of(name);
        }
        drop(model);
        if self.deletions.add(&what) > allowed {
            self.wrong(format!("{what} was deleted, though it stayed in git"));
        }
    }

    fn check_that_hooks_have_run(&mut self) {
        let last = self.model.lock().last().clone();
        for directory in last.directories().iter().filter(|directory| directory.has_hook) {
            let revision = format!("{} {}", directory.name, last.changed_in[directory]);
            if self.migrations.get(&revision).is_none_or(HashSet::is_empty) {
                self.wrong(format!("the hook of {revision} has not succeeded"));
            }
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
        // One slow Job from before an edit may have read a commit from after it.
        let rollouts = self.last_commit_by_force.values().filter(|commit| **commit >= changed_in).count();
        if successes > rollouts.clamp(1 + forced, 2 + forced) {
            self.wrong(format!("the hook of {revision} has succeeded {successes} times"));
        }
    }

    /// A Bundle or a BundleDeployment.
    fn carrier(&mut self, Change { object, .. }: &Change) {
        if let Some(commit) = object["spec"]["commit"].as_str() {
            let number = self.model.lock().number_of(commit);
            self.must_grow(&format!("the commit of {} {}", object["metadata"]["name"], uid(object)), number);
            if object["kind"] == "BundleDeployment" && object["spec"]["gitRepo"] == "app" {
                let force = object["spec"]["options"]["forceSyncGeneration"].as_u64();
                let last_commit = self.last_commit_by_force.entry(force).or_default();
                *last_commit = number.max(*last_commit);
            }
        }
    }

    fn gitrepo(&mut self, Change { object, .. }: &Change) {
        let name = name_of(object);
        if let Some((_, sequence)) = split_run_name(text_at(object, "/status/snapshot")) {
            self.must_grow(&format!("the Snapshot of {name}"), sequence.try_into().unwrap());
        }
        let Some(commit) = object["status"]["deployedCommit"].as_str() else { return };
        let number = self.model.lock().number_of(commit);
        if self.must_grow(&format!("the deployedCommit of {name}"), number) {
            self.check_green(name, number);
        }
    }

    /// A later commit may be under way already, so an object may be ahead of this one but not behind.
    fn check_green(&mut self, git_repo: &str, number: usize) {
        let Ok(live) = self.kube.send("GET", "configmaps", &Value::Null) else { return };
        let model = self.model.clone();
        let model = model.lock();
        for (name, item) in &model.commits[number].items {
            if item.home.git_repo != git_repo || model.crossings.of(name) > 0 {
                continue;
            }
            let found = list_at(&live, "/items").iter().find(|object| object["metadata"]["name"] == **name);
            let value = found.map(|object| text_at(object, "/data/v").parse::<usize>().unwrap());
            let may_be_gone = model.commits[number..].iter().any(|later| !later.items.contains_key(name));
            if value.map_or(!may_be_gone, |value| value < item.value) {
                self.wrong(format!("commit {number} was called deployed while {name} was {value:?}"));
            }
        }
    }
}

/// Takes notes of one cluster until the soak is over, and returns what went wrong there.
fn follow(mut notes: Notes, feeds: &[(Feed, Look)], is_over: &AtomicBool) -> Vec<String> {
    while !is_over.load(Ordering::Relaxed) {
        std::thread::sleep(std::time::Duration::from_millis(20));
        for (feed, look) in feeds {
            for change in feed.changes.try_iter() {
                look(&mut notes, &change);
            }
        }
    }
    if !notes.highest.contains_key("the deployedCommit of app") || notes.uids.is_empty() {
        notes.wrong("the watches saw nothing".into());
    }
    if notes.cluster == "local" {
        notes.check_that_hooks_have_run();
    }
    notes.wrongs
}

impl Witness {
    pub fn start(stage: &Stage, model: &Arc<Mutex<Model>>) -> Self {
        let hub = &stage.world;
        let is_over = Arc::new(AtomicBool::new(false));
        let mut threads = Vec::new();
        for (cluster, kube) in stage.clusters() {
            let mut feeds: Vec<(_, Look)> = vec![
                (kube.feed("configmaps"), Notes::config_map),
                (kube.feed("services"), |notes, change| notes.must_last("services", change)),
                (hub.feed("gitrepos"), Notes::gitrepo),
            ];
            if cluster == "local" {
                let widgets = hub.feed_at(&format!("{}/v1", stage.operator.group), "widgets");
                feeds.push((widgets, |notes, change| notes.must_last("widgets", change)));
                feeds.push((hub.feed("deployments"), |notes, change| notes.must_last("deployments", change)));
                feeds.push((hub.feed(CLAIMS), |notes, change| notes.must_last(CLAIMS, change)));
                feeds.push((hub.feed("jobs"), Notes::job));
                feeds.push((hub.feed("bundles"), Notes::carrier));
                feeds.push((hub.feed("bundledeployments"), Notes::carrier));
            }
            let notes = Notes {
                cluster,
                kube: kube.clone(),
                model: model.clone(),
                uids: HashMap::new(),
                deletions: Counts::default(),
                highest: HashMap::new(),
                migrations: HashMap::new(),
                last_commit_by_force: HashMap::new(),
                wrongs: Vec::new(),
            };
            let is_over = is_over.clone();
            threads.push(std::thread::spawn(move || follow(notes, &feeds, &is_over)));
        }
        Self { is_over, threads }
    }

    /// All that went wrong.
    pub fn finish(mut self) -> Vec<String> {
        self.is_over.store(true, Ordering::Relaxed);
        self.threads.drain(..).flat_map(|thread| thread.join().unwrap()).collect()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
