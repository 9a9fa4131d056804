//! Where one seed runs: a namespace on each of two clusters, and a repository that two GitRepos read.

use super::companions::{add_waves, companions, main_object, migration, refer_to_config_map};
use super::model::{Commit, Directory, Format, GIT_REPOS};
use super::operator::Operator;
use crate::integration::support::*;
use crate::manifest::to_yaml_stream;

/// A branch that always has the same commit as `main`.
pub const TWIN: &str = "twin";
pub const OPERATOR_BUNDLE: &str = "app-app-operator";

pub struct Stage {
    pub operator: Operator,
    /// The cluster `far` runs no pods, so it gets only the ConfigMaps and Services.
    pub far: Kube,
    pub world: World,
}

impl Stage {
    /// The agent reaches the cluster `far` over this line.
    pub fn new(far: &Downstream, line: &Line) -> Self {
        let world = World::new("own");
        world.secret("far", json!({"value": kubeconfig_for(line.port)}));
        world.create("clusters", "far", resource("Cluster", json!({}), json!({"kubeConfigSecret": "far"})));
        Self { operator: Operator::start(&world), far: far.kube.within(&world.namespace), world }
    }

    pub fn clusters(&self) -> [(&'static str, &Kube); 2] {
        [("far", &self.far), ("local", &self.world)]
    }

    pub fn create_git_repos(&self) {
        let targets = json!([{"clusterName": "local"}, {"clusterName": "far"}]);
        for name in GIT_REPOS {
            let spec = json!({"paths": [name], "allowEmpty": true, "targetNamespace": null, "targets": targets});
            self.world.watch(name, spec);
        }
    }

    pub fn edit(&self, git_repo: &str, spec: &Value) {
        self.world.patch(&format!("gitrepos/{git_repo}"), json!({"spec": spec}));
    }

    /// Makes the commit in git, and returns its id.
    pub fn commit(&self, commit: &Commit) -> String {
        let repo = &self.world.repo;
        for folder in GIT_REPOS {
            let _ = std::fs::remove_dir_all(repo.directory.join(folder));
        }
        repo.write("app/operator/fleet.yaml", self.fleet_yaml(json!({"doNotDeploy": true})));
        repo.write("app/operator/all.yaml", to_yaml_stream(&self.operator.manifests(commit.breaks_operator)));
        for directory in commit.directories() {
            self.write_directory(commit, directory);
        }
        let id = repo.commit();
        repo.git(&format!("branch --force {TWIN}"));
        id
    }

    fn fleet_yaml(&self, for_far: Value) -> Value {
        let customization = with(for_far, json!({"name": "far", "clusterName": "far"}));
        json!({"defaultNamespace": self.world.namespace, "targetCustomizations": [customization]})
    }

    fn write_directory(&self, commit: &Commit, directory: Directory) {
        let mut manifests = Vec::new();
        for (name, item) in commit.items_in(directory) {
            manifests.push(main_object(name, item.value));
            manifests.extend(companions(name, item.value, &self.operator.group));
        }
        if directory.has_hook {
            manifests.push(migration(directory, commit.changed_in[&directory]));
        }
        let generated = format!("generated-{}", directory.name);
        match directory.format {
            Format::Plain => add_waves(&mut manifests),
            Format::Kustomize => refer_to_config_map(&mut manifests, &generated),
            Format::Chart => {}
        }
        let needs_no_pod = |manifest: &Value| matches!(text_at(manifest, "/kind"), "ConfigMap" | "Service");
        let (everywhere, only_local): (Vec<_>, Vec<_>) = manifests.into_iter().partition(needs_no_pod);
        let everywhere = to_yaml_stream(&everywhere);
        let only_local = to_yaml_stream(&only_local);

        let write = |path: &str, text: &str| self.world.repo.write(&format!("{}/{path}", directory.path()), text);
        let for_far = match directory.format {
            Format::Plain => {
                write("everywhere.yaml", if commit.is_unreadable { "kind: [" } else { &everywhere });
                write("local.yaml", &only_local);
                write("overlays/far/local.yaml", "");
                json!({"yaml": {"overlays": ["far"]}})
            }
            Format::Kustomize => {
                write("base/everywhere.yaml", &everywhere);
                write("base/kustomization.yaml", "resources: [everywhere.yaml]");
                write("local.yaml", &only_local);
                let generator =
                    json!({"name": generated, "literals": [format!("n={}", commit.changed_in[&directory])]});
                let kustomization = json!({"resources": ["base", "local.yaml"], "configMapGenerator": [generator]});
                write("kustomization.yaml", &kustomization.to_string());
                json!({"kustomize": {"dir": "base"}})
            }
            Format::Chart => {
                write("Chart.yaml", CHART);
                write("templates/everywhere.yaml", &everywhere);
                write("templates/local.yaml", &["{{ if not .Values.isFar }}", &only_local, "{{ end }}"].join("\n"));
                json!({"helm": {"values": {"isFar": true}}})
            }
        };
        write("fleet.yaml", &self.fleet_yaml(for_far).to_string());
    }
}
