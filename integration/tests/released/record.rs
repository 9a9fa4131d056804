//! The record of a released installation, in `compat/`: its resources and its git repository.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::integration::support::*;
use crate::testing::released_file;

const RESOURCES: &str = "resources.json";
const REPOSITORY: &str = "repository.fast-export";
const ETCD: &str = "http://127.0.0.1:2379";

/// Owners come first, or the garbage collector would take what they own.
const KINDS: [&str; 16] = [
    "policies",
    "clusters",
    "clustergroups",
    "gitrepos",
    "snapshots",
    "contents",
    "bundles",
    "bundledeployments",
    "serviceaccounts",
    "rolebindings",
    "jobs",
    "configmaps",
    "secrets",
    "services",
    "deployments",
    "replicasets",
];

#[cfg(feature = "upgrade-test")]
pub fn save(world: &World) {
    let is_made_by_kubernetes = |name: &str| ["default", "kube-root-ca.crt"].contains(&name);
    let mut resources = json!({});
    for plural in KINDS {
        let names = world.names(plural).into_iter().filter(|name| !is_made_by_kubernetes(name));
        let read = |name| with(world.get(&format!("{plural}/{name}")), json!({"metadata": {"resourceVersion": null}}));
        resources[plural] = names.map(read).collect();
    }
    crate::testing::write(&released_file(RESOURCES), crate::testing::one_item_a_line(&resources));
    crate::testing::write(
        &released_file(REPOSITORY),
        run(world.repo.command().args(["fast-export", "main"]), "").unwrap(),
    );
}

/// Writes straight into etcd. The API server would give each object a new UID, on which names and inventories depend.
pub fn load(world: &World) {
    let history = std::fs::read_to_string(released_file(REPOSITORY)).unwrap();
    run(world.repo.command().arg("fast-import"), &history).unwrap();

    let resources: Value = serde_json::from_slice(&std::fs::read(released_file(RESOURCES)).unwrap()).unwrap();
    for plural in KINDS {
        let objects = resources[plural].as_array().unwrap();
        assert!(!objects.is_empty(), "the record has no {plural}");
        for object in objects {
            let key = BASE64_STANDARD.encode(etcd_key(plural, &object["metadata"]));
            let entry = json!({"key": key, "value": BASE64_STANDARD.encode(object.to_string())});
            let (status, reply) = http("POST", &format!("{ETCD}/v3/kv/put"), &[], entry.to_string());
            assert_eq!(status, 200, "{reply}");
        }
    }
}

fn etcd_key(plural: &str, metadata: &Value) -> String {
    let directory = match plural {
        "services" => "services/specs".to_owned(),
        _ if group_version_of(plural).starts_with("towline.dev") => format!("towline.dev/{plural}"),
        _ => plural.to_owned(),
    };
    let name = text_at(metadata, "/name");
    match metadata["namespace"].as_str() {
        Some(namespace) => format!("/registry/{directory}/{namespace}/{name}"),
        None => format!("/registry/{directory}/{name}"),
    }
}
