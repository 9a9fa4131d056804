//! One test's namespace, git server and repository.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{CONTROLLER_ADDRESSES, Daemon, GitServer, Kube, Proxy, Repository, SYSTEM, condition, until, with};

pub const APP: &str = "gitrepos/app";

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
        let (kube, files) = (Kube::admin(name), tempfile::tempdir().unwrap());
        kube.create("namespaces", name, json!({"metadata": {"labels": {"towline.test/world": name}}}));
        let (server, repo) = (GitServer::start(files.path(), false), Repository::new(&files.path().join("repo")));
        Self { kube, server, repo, files }
    }

    pub fn url(&self) -> String {
        format!("{}/repo", self.server.url)
    }

    /// Creates a GitRepo that polls every second and deploys into this namespace. `spec` is laid over that.
    #[track_caller]
    pub fn watch(&self, name: &str, spec: Value) -> Value {
        let usual = json!({"repo": self.url(), "pollingInterval": "1s", "targetNamespace": self.namespace});
        self.create(
            "gitrepos",
            name,
            json!({"apiVersion": "towline.dev/v1alpha1", "kind": "GitRepo", "spec": with(usual, spec)}),
        )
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
        let (account, system) = (format!("towline-{component}"), self.within(SYSTEM));
        if self.get(&format!("roles/{account}")).is_null() {
            // Its Lease is in this namespace, so that it does not compete with the installed one.
            self.create("roles", &account, json!({"rules": system.get(&format!("roles/{account}-election"))["rules"]}));
            let subjects = json!([{"kind": "ServiceAccount", "name": account, "namespace": SYSTEM}]);
            self.create(
                "rolebindings",
                &account,
                json!({"roleRef": {"kind": "Role", "name": account}, "subjects": subjects}),
            );
        }
        Proxy::start(&system.as_token(&system.token(&account)))
    }

    /// The flags of a process that serves this namespace, and those that start with its name.
    pub fn flags(&self, component: &str, more: &[&str]) -> Vec<String> {
        let name = &self.namespace;
        let own = if component == "agent" {
            format!("--admin-namespaces={name}*")
        } else {
            "--webhook-address=127.0.0.1:0 --job-image=towline:test --job-retry-seconds=1".into()
        };
        // Nothing restarts it, so a busy API server must not cost it its Lease.
        let usual = format!(
            "{component} --system-namespace={name} --watch-namespaces={name}* --metrics-address=127.0.0.1:0 --lease-seconds=120 {own}"
        );
        let is_replaced = |flag: &str| more.iter().any(|other| other.split('=').next() == flag.split('=').next());
        usual.split(' ').filter(|flag| !is_replaced(flag)).chain(more.iter().copied()).map(str::to_owned).collect()
    }

    pub fn launch(&self, component: &str, proxy: &Proxy, flags: &[&str], env: &[(&str, &str)]) -> Daemon {
        let mut command = self.command("towline", &[]);
        Daemon::start(
            command.args(self.flags(component, flags)).env("KUBECONFIG", &proxy.kubeconfig).envs(env.iter().copied()),
        )
    }

    /// Runs a controller or an agent of this test's own, and waits until it leads.
    pub fn start(&self, component: &str, flags: &[&str]) -> Own {
        let proxy = self.proxy(component);
        let daemon = self.launch(component, &proxy, flags, &[]);
        until("it leads", || daemon.log().contains("leading"));
        Own { daemon, proxy }
    }
}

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
        super::http("GET", &format!("http://{}/metrics", self.daemon.address("metrics")), &[], "").1
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.send("DELETE", &format!("namespaces/{}", self.namespace), &Value::Null);
    }
}
