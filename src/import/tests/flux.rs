use serde_json::{Value, json};

use super::{objects_in, run, yaml};
use crate::import::{Conversion, NewFiles, flux};
use crate::testing::assert_has;

const SOURCES: &str = "
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: git}
spec: {url: 'https://me:hush@git.test/shop', interval: 1m0s, timeout: 60s, secretRef: {name: login}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts}
spec: {url: 'https://charts.test/stable', secretRef: {name: chart-login}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: oci}
spec: {url: 'oci://registry.test/web', ref: {tag: 1.2.0}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hush}}
";

/// The text is laid over the least that a Kustomization needs.
fn kustomization(name: &str, text: &str) -> Value {
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "git", "namespace": "tool"}, "path": "./apps/", "prune": true});
    let mut manifest = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}, "spec": spec});
    manifest["status"] = json!({"inventory": {"entries": [{"id": "shop_web_apps_Deployment"}]}});
    json_patch::merge(&mut manifest, &yaml(text));
    manifest
}

fn release(name: &str, text: &str) -> Value {
    let chart = json!({"chart": "web", "version": "1.2.0", "sourceRef": {"kind": "HelmRepository", "name": "charts", "namespace": "tool"}});
    let metadata = json!({"name": name, "namespace": "shop"});
    let spec = json!({"chart": {"spec": chart}, "interval": "10m"});
    let mut manifest =
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": metadata, "spec": spec});
    json_patch::merge(&mut manifest, &yaml(text));
    manifest
}

fn child_of(parent: &str) -> String {
    format!(
        "metadata: {{labels: {{kustomize.toolkit.fluxcd.io/name: {parent}, kustomize.toolkit.fluxcd.io/namespace: tool}}}}\n"
    )
}

#[track_caller]
fn convert(objects: &[Value]) -> Conversion {
    run(flux::convert, &[objects, &objects_in(SOURCES)].concat(), None)
}

#[test]
fn a_kustomization_keeps_all_that_decides_its_objects() {
    let conversion = convert(&[kustomization(
        "apps",
        "spec:
          {targetNamespace: shop, prune: false, force: true, serviceAccountName: deployer, timeout: 2m, later: {field: 1},
           images: [{name: web, newTag: '2'}], components: [../scaled], decryption: {provider: sops, secretRef: {name: keys}},
           postBuild: {substitute: {empty: ''}, substituteFrom: [{kind: Secret, name: vars, optional: true}]},
           healthCheckExprs: [{apiVersion: a.io/v1, kind: A, current: status.ok}],
           ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}, {paths: [/data], target: {name: 'a|b'}}]}",
    )]);
    let expected = "
        repo: https://git.test/shop
        branch: master
        pollingInterval: 1m0s
        clientSecretName: login
        serviceAccount: deployer
        decryption: {secretName: keys}
        variables: {empty: ''}
        variablesFrom: [{kind: Secret, name: vars, optional: true}]
        healthChecks: [{apiVersion: a.io/v1, kind: A, current: status.ok}]
        bundles:
        - base: apps
          inline:
            name: apps
            prune: false
            correctDrift: {enabled: true, force: true}
            diff: {comparePatches: [{kind: Deployment, jsonPointers: [/spec/replicas]}]}
            kustomize: {mode: Generate, namespace: shop, images: [{name: web, newTag: '2'}], components: [../scaled]}";
    assert_eq!(*conversion.spec_of("apps"), yaml(expected));
    assert_has(
        &conversion.said(),
        &["spec.timeout does not", "spec.later.field does not", "spec.ignore[1] does not", "login in the URL"],
    );
    assert!(!conversion.said().contains("adminNamespaces"));
}

#[test]
fn of_several_refs_the_one_that_flux_takes_counts() {
    for (reference, expected) in [
        ("{branch: main, tag: v1}", Some(("revision", "v1"))),
        ("{tag: v1, semver: 1.x}", Some(("semver", "1.x"))),
        ("{semver: 1.x, name: refs/heads/a/b}", Some(("branch", "a/b"))),
        ("{name: refs/tags/v1, commit: abc}", Some(("revision", "abc"))),
        ("{name: refs/pull/1/head}", None),
    ] {
        let mut objects = objects_in(SOURCES);
        objects[0]["spec"]["ref"] = yaml(reference);
        objects.push(kustomization("apps", "{}"));
        let conversion = run(flux::convert, &objects, None);
        match expected {
            Some((field, value)) => assert_eq!(conversion.spec_of("apps")[field], value),
            None => assert_has(&conversion.said(), &["not converted", "Keep Flux for"]),
        }
    }
}

#[test]
fn a_release_keeps_its_name_its_history_and_the_order_of_its_values() {
    let spec = "spec: {targetNamespace: web, values: {a: 1}, test: {enable: true}, chart: {spec: {version: 1.x}},
        valuesFrom: [{kind: ConfigMap, name: base}, {kind: Secret, name: db, valuesKey: password, targetPath: db.password}],
        postRenderers: [{kustomize: {images: [{name: web, newTag: '2'}]}}]}";
    let conversion = convert(&[release("web", spec), release(&"long".repeat(14), "{}")]);
    let expected = "
        name: web
        defaultNamespace: web
        kustomize: {mode: Ignore, images: [{name: web, newTag: '2'}]}
        helm:
          {repo: 'https://charts.test/stable', chart: web, version: 1.x, releaseName: web-web, values: {a: 1}, maxHistory: 5,
           timeoutSeconds: 300, waitForJobs: true, takeOwnership: true, disablePreProcess: true,
           valuesFrom: [{configMapKeyRef: {name: base, namespace: shop}, asDefaults: true},
                        {secretKeyRef: {name: db, namespace: shop, key: password}, targetPath: db.password}]}";
    assert_eq!(*conversion.keys_of("web"), yaml(expected));
    let spec = conversion.spec_of("web");
    assert_eq!([&spec["chartPollingInterval"], &spec["helmSecretName"]], ["10m", "chart-login"]);
    let shortened = &conversion.objects[1]["spec"]["bundles"][0]["inline"]["helm"]["releaseName"];
    assert_eq!(*shortened, format!("{}-e16cfd20571e", "long".repeat(10)));
    assert_has(
        &conversion.said(),
        &["spec.test.enable does not", "--write-to", "adminNamespaces={towline-system,tool}"],
    );
    conversion.assert_steps(&[
        "--default-service-account",
        "\"suspend\":true",
        "-n shop -l 'owner=helm,name=web-web'",
        "Apply",
        "kubectl wait",
        "kubectl delete",
        "--keep-namespace",
    ]);
}

#[test]
fn a_chart_may_come_from_git_or_a_registry_and_its_values_go_into_new_files() {
    let in_git = "spec: {values: {a: 1}, chart: {spec: {chart: ./charts/web, valuesFiles: [./envs/prod.yaml], sourceRef: {kind: GitRepository, name: git}}}}";
    let by_reference = "spec: {chart: null, chartRef: {kind: OCIRepository, name: oci, namespace: tool}, serviceAccountName: deployer}";
    let objects =
        [kustomization("apps", "{}"), release("own", &(child_of("apps") + in_git)), release("pulled", by_reference)];
    let conversion = convert(&objects);
    assert_eq!(conversion.keys_of("own")["helm"]["valuesFiles"], json!(["../../envs/prod.yaml"]));
    assert_eq!(
        conversion.keys_of("own")["targetCustomizations"],
        json!([{"clusterSelector": {}, "helm": {"values": {"a": 1}}}])
    );
    assert_eq!(conversion.keys_of("pulled")["helm"]["repo"], "oci://registry.test/web");
    conversion.assert_steps(&["kubectl get secrets -n tool login", "\"namespace\":\"shop\""]);

    let new_files = NewFiles { path: "towline".into(), origin: None };
    let conversion = run(flux::convert, &[&objects[..], &objects_in(SOURCES)].concat(), Some(new_files));
    assert_eq!(conversion.spec_of("own")["bundles"], json!([{"base": "towline/tool/own"}]));
    let helm = yaml(&conversion.files["tool/own/fleet.yaml"])["helm"].take();
    assert_eq!(
        [&helm["chart"], &helm["valuesFiles"]],
        [&json!("../../../charts/web"), &json!(["../../../envs/prod.yaml", "values.yaml"])]
    );
    assert_eq!(conversion.files["tool/own/values.yaml"], "a: 1\n");
}

#[test]
fn dependencies_follow_their_bundles_and_parents_are_suspended_first() {
    let conversion = convert(&[
        release("base", &child_of("base")),
        kustomization(
            "apps",
            &(child_of("root") + "spec: {dependsOn: [{name: base}, {name: plain}, {name: nowhere}]}"),
        ),
        kustomization("base", &(child_of("root") + "spec: {wait: true}")),
        kustomization("plain", "spec: {suspend: true}"),
        kustomization(
            "root",
            &(child_of("root")
                + "status: {inventory: {entries: [{id: tool_apps_kustomize.toolkit.fluxcd.io_Kustomization}]}}"),
        ),
    ]);
    let expected =
        "[{name: base, acceptedStates: [Ready, Modified]}, {name: shop-base, acceptedStates: [Ready, Modified]},
        {name: plain, acceptedStates: [Ready, Modified, NotReady]}]";
    assert_eq!(conversion.keys_of("apps")["dependsOn"], yaml(expected));
    assert_eq!([&conversion.spec_of("root")["allowEmpty"], &conversion.spec_of("plain")["paused"]], [true, true]);
    assert_has(&conversion.keys_of("root")["kustomize"]["patches"].to_string(), &["toolkit", "$patch: delete"]);
    assert_has(&conversion.said(), &["Kustomization tool/nowhere, which is not converted"]);
    conversion.assert_steps(&[
        "-n tool root --field-manager",
        "-n tool base --field-manager",
        "-n shop base --field-manager",
    ]);
}

#[test]
fn what_would_deploy_otherwise_is_left_to_flux() {
    for (resource, cause) in [
        (kustomization("odd", "spec: {sourceRef: {kind: OCIRepository, name: oci}}"), "deploys from git"),
        (kustomization("odd", "spec: {sourceRef: {name: other}}"), "not among what was read"),
        (kustomization("odd", "spec: {decryption: {provider: sops}}"), "cloud KMS"),
        (kustomization("odd", "spec: {path: ../up}"), "outside"),
        (kustomization("odd", "spec: null"), "not among what was read"),
        (release("odd", "spec: {upgrade: {disableHooks: true}}"), "spec.upgrade.disableHooks"),
        (release("odd", "spec: {chart: {spec: {valuesFiles: [values-prod.yaml]}}}"), "valuesFiles"),
    ] {
        let conversion = convert(&[resource, kustomization("apps", "{}")]);
        assert_eq!(conversion.objects.len(), 1);
        assert_has(&conversion.said(), &["odd: it is not converted", cause, "Keep Flux for"]);
        assert!(!conversion.steps.join("").contains(" odd") && !conversion.said().contains("uninstall"));
    }
}

#[test]
fn what_a_staying_parent_would_make_again_stays_and_what_stays_is_told_what_it_loses() {
    let from_a_registry = "spec: {sourceRef: {kind: OCIRepository, name: oci}, dependsOn: [{name: apps}]}";
    let conversion = convert(&[
        kustomization("apps", "{}"),
        kustomization("staying", from_a_registry),
        release("child", &child_of("staying")),
        release("orphan", &child_of("unread")),
    ]);
    assert_eq!(conversion.objects.len(), 1);
    let said = ["child: it is not converted", "orphan: it is not converted", "take Kustomization tool/apps out of"];
    assert_has(&conversion.said(), &said);
}

#[test]
fn values_that_a_parent_may_have_decrypted_and_logins_in_any_url_are_not_printed() {
    let parent = kustomization("apps", "spec: {decryption: {provider: sops, secretRef: {name: keys}}}");
    let spec = "spec: {values: {password: hush}, valuesFrom: [{kind: ConfigMap, name: usual-2mh2t8m94h}]}";
    let mut objects = [&[parent, release("db", &(child_of("apps") + spec))], &objects_in(SOURCES)[..]].concat();
    objects[2]["spec"]["url"] = "ssh://git:hush@git.test/shop".into();
    objects[3]["spec"]["url"] = "oci://hush:hush@registry.test/charts".into();
    let conversion = run(flux::convert, &objects, None);
    assert_eq!(conversion.spec_of("db")["repo"], "ssh://git@git.test/shop");
    let last = json!({"secretKeyRef": {"name": "db-flux-values", "namespace": "shop"}, "asDefaults": true});
    assert_eq!(conversion.keys_of("db")["helm"]["valuesFrom"][1], last);
    assert_has(&conversion.said(), &["create secret generic -n shop db-flux-values", "disableNameSuffixHash"]);
}

#[test]
fn values_from_the_cluster_stay_above_the_values_files() {
    let with_files = |name: &str, parent: &str, values: &str| {
        let chart = "{chart: web, valuesFiles: [prod.yaml], sourceRef: {kind: GitRepository, name: git}}";
        let from = "[{kind: Secret, name: db, targetPath: a}, {kind: ConfigMap, name: base}]";
        release(
            name,
            &format!("{}spec: {{chart: {{spec: {chart}}}, valuesFrom: {from}, values: {values}}}", child_of(parent)),
        )
    };
    let conversion = convert(&[
        kustomization("plain", "{}"),
        kustomization("decrypting", "spec: {decryption: {provider: sops, secretRef: {name: keys}}}"),
        with_files("moved", "decrypting", "{password: hush}"),
        with_files("between", "plain", "{a: 1}"),
    ]);
    let expected =
        "[{configMapKeyRef: {name: base, namespace: shop}}, {secretKeyRef: {name: moved-flux-values, namespace: shop}},
        {secretKeyRef: {name: db, namespace: shop}, targetPath: a}]";
    assert_eq!(conversion.keys_of("moved")["helm"]["valuesFrom"], yaml(expected));
    assert_has(&conversion.said(), &["between: it is not converted"]);
}

#[test]
fn a_secret_may_reach_a_release_through_the_variables_of_its_parent() {
    let conversion = convert(&[
        kustomization("root", "spec: {postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}"),
        kustomization("passing", &(child_of("root") + "spec: {postBuild: {substitute: {a: b}}}")),
        kustomization(
            "reading",
            &(child_of("root") + "spec: {postBuild: {substituteFrom: [{kind: ConfigMap, name: a}]}}"),
        ),
        kustomization("plain", &child_of("root")),
        release("cache", &(child_of("reading") + "spec: {values: {login: hush}}")),
        release("db", &(child_of("passing") + "spec: {values: {password: hush}}")),
        release("web", &(child_of("plain") + "spec: {values: {a: 1}}")),
    ]);
    assert_has(&conversion.said(), &["db-flux-values", "cache-flux-values"]);
    assert_eq!(conversion.keys_of("web")["helm"]["values"], json!({"a": 1}));
}

#[test]
fn a_secret_may_reach_a_release_through_a_config_map_that_any_kustomization_applies() {
    let applying = |name: &str| format!("status: {{inventory: {{entries: [{{id: tool_{name}__ConfigMap}}]}}}}\n");
    let reading = |name: &str| format!("spec: {{postBuild: {{substituteFrom: [{{kind: ConfigMap, name: {name}}}]}}}}");
    let conversion = convert(&[
        kustomization(
            "vault",
            &(applying("logins") + "spec: {postBuild: {substituteFrom: [{kind: Secret, name: a}]}}"),
        ),
        kustomization("data", &reading("logins")),
        kustomization("circular", &(applying("sizes") + &reading("sizes"))),
        release("db", &(child_of("data") + "spec: {values: {login: hush}}")),
        release("web", &(child_of("circular") + "spec: {values: {a: 1}}")),
    ]);
    assert_has(&conversion.said(), &["vault may have put secrets into its values", "db-flux-values"]);
    assert_eq!(conversion.keys_of("web")["helm"]["values"], json!({"a": 1}));
}

#[test]
fn variables_that_a_parent_may_have_filled_in_go_into_a_secret_that_wins() {
    let variables = "spec: {postBuild: {substitute: {password: hush, key: \"hush\\nhush\"}, \
                     substituteFrom: [{kind: ConfigMap, name: usual}]}}";
    let conversion = convert(&[
        kustomization("root", "spec: {decryption: {provider: sops, secretRef: {name: keys}}}"),
        kustomization("db", &(child_of("root") + variables)),
    ]);
    let expected = "[{kind: ConfigMap, name: usual}, {kind: Secret, name: db-flux-variables}]";
    assert_eq!(conversion.spec_of("db")["variablesFrom"], yaml(expected));
    conversion.assert_steps(&["name: db-flux-variables", "kubectl create -n tool -f -", "Suspend Flux"]);
    assert_has(&conversion.said(), &["joined the lines of the variable key;"]);
}

#[test]
fn a_kustomization_that_applies_itself_may_have_filled_in_its_own_variables() {
    let variables = "spec: {postBuild: {substitute: {token: hush}, substituteFrom: [{kind: Secret, name: vars}]}}";
    let conversion = convert(&[kustomization("root", &(child_of("root") + variables))]);
    assert_eq!(conversion.spec_of("root")["variablesFrom"][1]["name"], "root-flux-variables");
}

#[test]
fn patches_that_a_parent_may_have_filled_in_are_in_doubt() {
    let patches = "patches: [{patch: '[]', target: {kind: Secret}}]";
    let rendered_with =
        |keys: &str| format!("{}spec: {{postRenderers: [{{kustomize: {{{keys}}}}}]}}", child_of("root"));
    let conversion = convert(&[
        kustomization("root", "spec: {postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}"),
        kustomization("alone", &format!("spec: {{{patches}}}")),
        kustomization("db", &format!("{}spec: {{{patches}}}", child_of("root"))),
        release("web", &rendered_with(patches)),
        release("retagged", &rendered_with("images: [{name: web, newTag: '2'}]")),
    ]);
    let doubt = |resource| format!("Kustomization tool/root may have put secrets into the patches of {resource}");
    assert_eq!(conversion.possible_secrets, ["Kustomization tool/db", "HelmRelease shop/web"].map(doubt));
}

#[test]
fn values_and_variables_that_look_like_credentials_are_in_doubt() {
    let conversion = convert(&[
        kustomization("apps", "spec: {postBuild: {substitute: {api_token: a}}}"),
        release("db", "spec: {values: {auth: {password: a}}}"),
        release("web", "spec: {values: {replicas: 2}}"),
    ]);
    let expected = [
        r#"Kustomization tool/apps seems to have a credential under "api_token""#,
        r#"HelmRelease shop/db seems to have a credential under "password""#,
    ];
    assert_eq!(conversion.possible_secrets, expected);
}

#[test]
fn a_credential_is_taken_out_of_the_new_files_before_they_are_committed() {
    let in_git = |name, values| release(name, &format!("{}spec: {{values: {values}}}", child_of("apps")));
    let objects = [kustomization("apps", "{}"), in_git("db", "{password: a}"), in_git("web", "{replicas: 2}")];
    let new_files = NewFiles { path: "towline".into(), origin: None };
    let conversion = run(flux::convert, &[&objects[..], &objects_in(SOURCES)].concat(), Some(new_files));
    conversion.assert_steps(&["Move any credential in ./towline/tool/db", "Commit and push the new files"]);
    assert!(!conversion.steps.concat().contains("./towline/tool/web"));
}

#[test]
fn what_is_encrypted_is_not_converted() {
    let encrypted = "sops: {version: 3.9.0}";
    let conversion = convert(&[kustomization("apps", encrypted), release("db", encrypted)]);
    assert!(conversion.objects.is_empty());
    let refusal = |name| format!("{name}: it is not converted, because it is encrypted");
    assert_has(&conversion.said(), &[&refusal("apps"), &refusal("db")]);
}

#[test]
fn a_chart_of_flux_resources_stays_with_them() {
    let labels = "metadata: {labels: {helm.toolkit.fluxcd.io/name: umbrella, helm.toolkit.fluxcd.io/namespace: shop}}";
    let conversion = convert(&[release("umbrella", "{}"), release("child", labels), release("other", "{}")]);
    assert_eq!(conversion.objects.len(), 1);
    assert_has(&conversion.said(), &["umbrella: it is not converted", "because HelmRelease shop/umbrella stays"]);
}
