use super::*;
use crate::api::sha256;
use crate::bundle::chart::archive;
use crate::bundle::fleet_yaml;
use crate::bundle::source::address::Address;
use crate::content::tests::{open, stays_inside, stored};
use crate::fuzzing::{fuzz, fuzz_text};

const FLEET_YAML: &str = r#"namespace: shop
labels: {tier: 1}
dependsOn: [{name: base, acceptedStates: [Ready]}, {selector: {matchLabels: {a: b}}}]
rolloutStrategy: {maxUnavailable: 10%, autoPartitionSize: 2, partitions: [{name: canary, clusterName: a}]}
diff: {comparePatches: [{kind: Job, name: "a.*", operations: [{op: remove, path: /spec}]}]}
helm: {releaseName: shop, version: "^1", timeoutSeconds: 5, valuesFrom: [{secretKeyRef: {name: a}}], values: {a: [1]}}
targetCustomizations: [{clusterSelector: {matchExpressions: [{key: a, operator: In, values: [b]}]}, yaml: {overlays: [x]}}]
"#;

#[test]
fn a_fleet_yaml_is_read_or_refused_by_name() {
    let samples = [
        FLEET_YAML,
        include_str!("../../../examples/chart/fleet.yaml"),
        include_str!("../../../examples/kustomize/fleet.yaml"),
    ];
    fuzz(&samples, ": [ ] { } , null true [] {} 1.5 &a *a <<: Helm: targets: NAME", |bytes| {
        let parsed = fleet_yaml::parse("fleet.yaml", bytes, &Limits::default(), &mut Vec::new());
        if let Err(failures) = &parsed {
            assert!(
                !failures.is_empty() && failures.iter().all(|one| !one.retry && one.message.contains("fleet.yaml"))
            );
        }
        parsed.is_ok()
    });
}

#[test]
fn a_chart_address_splits_into_its_own_parts() {
    let samples = [
        "git::https://git.test/a.git//charts/b?ref=v1",
        "github.com/a/b/c",
        "git@git.test:a//b",
        "https://h/a.tgz?checksum=1&x=2",
    ];
    fuzz_text(&samples, "// :// ? & = @ : .git/ git::", |text| {
        let Some(mut address) = Address::parse(text) else { return false };
        address.split_repository();
        assert!(text.contains(&address.directory) && address.download_url().starts_with(&address.url));
        true
    });
}

/// A Job can give any archive a digest that fits, and a chart's archive has none.
#[test]
fn no_archive_leads_outside() {
    fuzz(&[zstd::decode_all(stored().2.as_slice()).unwrap()], "../ /etc chart/ objects.json 77777777777", |bytes| {
        let mut bytes = bytes.to_vec();
        for block in bytes.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            block.copy_from_slice(header.as_bytes());
        }
        assert!(archive::unpack(&bytes, &Limits::default()).iter().all(stays_inside));
        let files = open(&sha256(&[b"salt\0", &bytes])[..40], &zstd::bulk::compress(&bytes, 1).unwrap());
        assert!(files.iter().all(stays_inside));
        files.is_some_and(|files| Payload::from_files(files).is_ok())
    });
}
