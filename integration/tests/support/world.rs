//! One test's namespace, git server and repository.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    CONTROLLER_ADDRESSES, Daemon, GitServer, Kube, Proxy, Repository, SYSTEM, condition, http, override_flags, until,
    with,
};

pub const APP: &str = "gitrepos/app";
const TIME_TO_EMPTY: Duration = Duration::from_secs(30);

/// The start of its name decides who serves it: `admin`, `tenant`, or `own` for a controller that the test runs.
pub struct World {
    kube: Kube,
    pub server: GitServer,
    pub repo: Repository,
    pub files: tempfile::TempDir,
}

impl std::ops::Deref for World {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

impl World {
    pub fn new(kind: &str) -> Self {
        Self::named(&format!("{kind}-{:08x}", fastrand::u32(..)))
    }

    pub fn named(name: &str) -> Self {
        LazyLock::force(&CONTROLLER_ADDRESSES);
        let kube = Kube::admin(name);
        let files = tempfile::tempdir().unwrap();
        kube.create("namespaces", name, json!({"metadata": {"labels": {"towline.test/world": name}}}));
        let server = GitServer::http(files.path());
        let repo = Repository::new(&files.path().join("repo"));
        Self { kube, server, repo, files }
    }

    pub fn url(&self) -> String {
        format!("{}/repo", self.server.url)
    }

    /// Creates a GitRepo that polls every second and deploys into this namespace. `spec` is laid over that.
    #[track_caller]
    pub fn watch(&self, name: &str, spec: Value) -> Value {
        let usual = json!({"repo": self.url(), "pollingInterval": "1s", "targetNamespace": self.namespace});
        let gitrepo = json!({"apiVersion": "towline.dev/v1alpha1", "kind": "GitRepo", "spec": with(usual, spec)});
        self.create("gitrepos", name, gitrepo)
    }

    /// Commits what has been written, creates the GitRepo `app` and waits until it is deployed.
    #[track_caller]
    pub fn deploy(&self, spec: Value) -> String {
        let commit = self.repo.commit();
        self.watch("app", spec);
        self.deployed(&commit);
        commit
    }

    /// Commits what has been written, and waits until it is deployed.
    #[track_caller]
    pub fn push(&self) -> String {
        let commit = self.repo.commit();
        self.deployed(&commit);
        commit
    }

    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.patch(APP, json!({"spec": spec}));
    }

    #[track_caller]
    pub fn deployed(&self, commit: &str) -> Value {
        self.deployed_by("app", commit)
    }

    #[track_caller]
    pub fn deployed_by(&self, name: &str, commit: &str) -> Value {
        self.wait(&format!("gitrepos/{name}"), |repo| {
            let status = &repo["status"];
            status["deployedCommit"] == commit
                && status["observedGeneration"] == repo["metadata"]["generation"]
                && condition(repo, "Ready")["status"] == "True"
        })
    }

    /// Waits until a Job of this GitRepo has published the commit.
    #[track_caller]
    pub fn fetched_by(&self, name: &str, commit: &str) {
        self.wait(&format!("gitrepos/{name}"), |repo| repo["status"]["fetchedCommit"] == commit);
    }

    /// Waits until `app` is not Ready for this reason, and returns the message.
    #[track_caller]
    pub fn unready(&self, reason: &str) -> String {
        self.wait_reason(APP, "Ready", reason)
    }

    /// The Jobs that read commits.
    pub fn jobs(&self) -> Vec<Value> {
        self.list("jobs?labelSelector=towline.dev/gitrepo")
    }

    /// A proxy that acts with the rights that the chart gives the controller or the agent.
    pub fn proxy(&self, component: &str) -> Proxy {
        let account = format!("towline-{component}");
        let system = self.within(SYSTEM);
        if self.get(&format!("roles/{account}")).is_null() {
            // Its Lease is in this namespace, so that it does not compete with the installed one.
            let election_role = system.get(&format!("roles/{account}-election"));
            self.create("roles", &account, json!({"rules": election_role["rules"]}));
            let subjects = json!([{"kind": "ServiceAccount", "name": account, "namespace": SYSTEM}]);
            let binding = json!({"roleRef": {"kind": "Role", "name": account}, "subjects": subjects});
            self.create("rolebindings", &account, binding);
        }
        Proxy::start(&system.as_token(&system.token(&account)))
    }

    /// The flags of a process that serves this namespace, and those that start with its name.
    pub fn flags(&self, component: &str, overrides: &[&str]) -> Vec<String> {
        let name = &self.namespace;
        let component_flags = if component == "agent" {
            format!("--admin-namespaces={name}*")
        } else {
            "--webhook-address=127.0.0.1:0 --job-image=towline:test --job-retry-seconds=1 --standby-jobs=0".into()
        };
        // Nothing restarts it, so a busy API server must not cost it its Lease.
        let usual = format!(
            "{component} --system-namespace={name} --watch-namespaces={name}* \
             --metrics-address=127.0.0.1:0 --lease-seconds=120 {component_flags}"
        );
        override_flags(usual.split(' '), overrides)
    }

    pub fn launch(&self, component: &str, proxy: &Proxy, flags: &[&str], env: &[(&str, &str)]) -> Daemon {
        let mut command = self.command("towline", &[]);
        command.args(self.flags(component, flags));
        command.env("KUBECONFIG", &proxy.kubeconfig);
        command.envs(env.iter().copied());
        Daemon::start(&mut command)
    }

    /// Runs a controller or an agent of this test's own, and waits until it leads.
    pub fn start(&self, component: &str, flags: &[&str]) -> Own {
        let proxy = self.proxy(component);
        let daemon = self.launch(component, &proxy, flags, &[]);
        until("it leads", || daemon.log().contains("leading"));
        Own { daemon, proxy }
    }
}

/// A controller or an agent that a test runs itself, with its proxy to the API server.
pub struct Own {
    pub daemon: Daemon,
    pub proxy: Proxy,
}

impl Own {
    /// Kills it as a crash would, and clears its Lease so that the next one need not wait.
    pub fn crash(self, world: &World, component: &str) {
        drop(self);
        world.delete(&format!("leases/towline-{component}"));
    }

    pub fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.daemon.address("metrics"));
        let (_status, body) = http("GET", &url, &[], "");
        body
    }
}

/// While anything in a namespace has a finalizer, Kubernetes empties it of every kind again and again. That would be
/// most of the API server's work, so a namespace is deleted only once its GitRepos have gone.
impl Drop for World {
    fn drop(&mut self) {
        let kube = self.kube.within(&self.namespace);
        let delete_all = |kube: &Kube, plurals: &[&str]| {
            for plural in plurals {
                let _ = kube.send("DELETE", plural, &Value::Null);
            }
        };
        // Nothing serves the finalizers of such a namespace any more, so it stays, with nothing running in it.
        if self.namespace.starts_with("own-") {
            delete_all(&kube, &["deployments", "statefulsets", "replicasets", "jobs", "pods", "services"]);
            return;
        }
        delete_all(&kube, &["gitrepos", "clusters"]);
        std::thread::spawn(move || {
            let is_empty = |plural| kube.send("GET", plural, &Value::Null).is_ok_and(|list| list["items"] == json!([]));
            let deadline = Instant::now() + TIME_TO_EMPTY;
            while Instant::now() < deadline && !["gitrepos", "clusters", "pods"].into_iter().all(is_empty) {
                std::thread::sleep(Duration::from_secs(2));
            }
            let _ = kube.send("DELETE", &format!("namespaces/{}", kube.namespace), &Value::Null);
        });
    }
}
