use serde_json::{Value, json};

use super::{objects_in, run, yaml};
use crate::import::{Conversion, argocd};
use crate::testing::assert_has;

const SECRETS: &str = "
apiVersion: v1
kind: Secret
metadata: {name: all-of-git, labels: {argocd.argoproj.io/secret-type: repo-creds}}
stringData: {url: 'https://git.test', password: hush}
---
apiVersion: v1
kind: Secret
metadata: {name: edge, labels: {argocd.argoproj.io/secret-type: cluster, env: prod}}
data: {name: RWRnZV8x, server: aHR0cHM6Ly9lZGdl}
stringData: {config: hush}
";

fn usual_spec() -> Value {
    yaml("{project: default, source: {repoURL: 'https://git.test/shop.git', path: web, targetRevision: HEAD},
           destination: {server: 'https://kubernetes.default.svc', namespace: shop}, syncPolicy: {automated: {prune: true}}}")
}

/// The text is laid over the usual Application.
fn application(name: &str, text: &str) -> Value {
    let mut manifest = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": usual_spec()});
    json_patch::merge(&mut manifest, &yaml(text));
    manifest
}

fn set(spec: &str) -> Value {
    let mut manifest =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "set"}});
    manifest["spec"] = json!({"template": {"spec": usual_spec()}});
    json_patch::merge(&mut manifest["spec"], &yaml(spec));
    manifest
}

#[track_caller]
fn convert(objects: &[Value]) -> Conversion {
    run(argocd::convert, &[objects, &objects_in(SECRETS)].concat(), None)
}

#[test]
fn a_parameter_that_looks_like_a_credential_is_in_doubt() {
    let spec = "spec: {source: {helm: {parameters: [{name: auth.password, value: a}]}}}";
    let conversion = convert(&[application("db", spec)]);
    assert_eq!(conversion.possible_secrets, [r#"Application tool/db seems to have a credential under "password""#]);
}

#[test]
fn a_directory_is_not_read_deeper_or_pruned_unless_argo_cd_did() {
    let spec = "spec: {source: {directory: {exclude: '{a,b/**}.yaml'}}, destination: {server: 'https://edge'}, info: [{name: a}],
        syncPolicy: {automated: {prune: false, selfHeal: true}, syncOptions: [CreateNamespace=true, Replace=true]},
        ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas], jqPathExpressions: [.a]}]}";
    let conversion = convert(&[application("web", spec), application("manual", "spec: {syncPolicy: null}")]);
    let expected = "
        repo: https://git.test/shop.git
        clientSecretName: all-of-git
        targets: [{clusterName: edge-1}]
        bundles:
        - base: web
          inline:
            {name: web, defaultNamespace: shop, prune: false, correctDrift: {enabled: true}, kustomize: {mode: Ignore},
             yaml: {recursive: false, exclude: [a.yaml, b/*.yaml]},
             diff: {comparePatches: [{apiVersion: apps/*, kind: Deployment, jsonPointers: [/spec/replicas]}]}}";
    assert_eq!(*conversion.spec_of("web"), yaml(expected));
    assert_eq!(conversion.spec_of("manual")["paused"], true);
    conversion.assert_steps(&[
        "not read",
        "argocd-cm",
        "Apply",
        "towline unpause -n tool manual",
        "towline sync -n tool manual",
        "Only then delete",
    ]);
    assert_has(
        &conversion.said(),
        &["Replace=true does not", "jqPathExpressions does not", "spec.info does not", "cluster add edge-1"],
    );
}

#[test]
fn a_revision_is_told_by_its_looks() {
    let commit = "0123456789abcdef0123456789abcdef01234567";
    for (revision, field) in
        [("main", "branch"), ("v1.2.0", "revision"), ("1.2.*", "semver"), ("1.x", "semver"), (commit, "revision")]
    {
        let conversion = convert(&[application("web", &format!("spec: {{source: {{targetRevision: '{revision}'}}}}"))]);
        assert_eq!(conversion.spec_of("web")[field], revision);
    }
}

#[test]
fn helm_and_kustomize_settings_give_the_same_objects() {
    let helm = "spec: {source: {helm: {valueFiles: [../prod.yaml], values: 'a: {b: 1}',
        parameters: [{name: a.c, value: '2'}, {name: tag, value: '3', forceString: true}]}}}";
    let kustomize = "spec: {source: {kustomize: {images: ['web=host:5000/web:2', 'db@sha256:1'], commonLabels: {a: b},
        replicas: [{name: web, count: '0'}]}}}";
    let pulled = "spec: {source: null, sources: [{repoURL: registry.test/charts, chart: web, targetRevision: 1.0.0,
        helm: {valueFiles: [$values/envs/prod/web.yaml]}}, {repoURL: 'https://git.test/shop', ref: values}]}";
    let conversion =
        convert(&[application("chart", helm), application("built", kustomize), application("pulled", pulled)]);
    let keys = conversion.keys_of("chart");
    assert_eq!(
        keys["helm"],
        yaml("{releaseName: chart, takeOwnership: true, disablePreProcess: true, valuesFiles: [../prod.yaml]}")
    );
    assert_eq!(keys["targetCustomizations"][0]["helm"]["values"], json!({"a": {"b": 1, "c": 2}, "tag": "3"}));
    let expected = "{images: [{name: web, newName: 'host:5000/web', newTag: '2'}, {name: db, digest: 'sha256:1'}],
        labels: [{pairs: {a: b}, includeSelectors: true}], replicas: [{name: web, count: 0}]}";
    assert_eq!(conversion.keys_of("built")["kustomize"], yaml(expected));
    let helm = &conversion.keys_of("pulled")["helm"];
    assert_eq!([&helm["repo"], &helm["valuesFiles"][0]], ["oci://registry.test/charts/web", "web.yaml"]);
    assert_eq!(conversion.spec_of("pulled")["bundles"][0]["base"], "envs/prod");
}

#[test]
fn what_would_deploy_otherwise_is_left_to_argo_cd() {
    for (spec, cause) in [
        ("source: {plugin: {}}", "plugin"),
        ("source: {directory: {jsonnet: {libs: [a]}}}", "jsonnet"),
        ("source: {helm: {valueFiles: ['https://me:hush@h/v.yaml']}}", "valueFiles"),
        ("source: {helm: {parameters: [{name: a, value: $ARGOCD_APP_NAME}]}}", "build environment"),
        ("source: {repoURL: 'https://charts.test', chart: web, path: null}", "--write-to"),
        ("sources: [{repoURL: 'https://a', path: a}, {repoURL: 'https://b', path: b}]", "several sources"),
        ("source: null", "no git repository"),
    ] {
        let conversion = convert(&[application("odd", &format!("spec: {{{spec}}}"))]);
        assert_eq!(conversion.objects.len(), 0);
        assert_has(&conversion.said(), &["odd: it is not converted", cause, "Keep Argo CD for"]);
    }
}

#[test]
fn a_list_gives_a_gitrepo_for_each_element_in_either_syntax() {
    for (is_go, name) in [(false, "{{ env }}-{{values.app}}"), (true, "{{ .env }}-{{ .values.app | lower }}")] {
        let elements = "[{env: dev, values: {app: web}}, {env: prod, values: {app: web}}]";
        let spec = format!(
            "{{goTemplate: {is_go}, generators: [{{list: {{elements: {elements}}}}}], template: {{metadata: {{name: '{name}'}}}}}}"
        );
        let conversion = convert(&[set(&spec)]);
        assert_eq!(
            [&conversion.keys_of("dev-web")["name"], &conversion.keys_of("prod-web")["helm"]["releaseName"]],
            ["dev-web", "prod-web"]
        );
    }
}

#[test]
fn a_cluster_generator_becomes_targets_unless_its_template_differs_by_cluster() {
    let template = |namespace: &str| {
        let spec = format!("{{destination: {{server: '{{{{server}}}}', namespace: '{namespace}'}}}}");
        set(&format!(
            "{{generators: [{{clusters: {{selector: {{matchLabels: {{env: prod}}}}}}}}], template: {{metadata: {{name: '{{{{nameNormalized}}}}-web'}}, spec: {spec}}}}}"
        ))
    };
    let conversion = convert(&[template("shop")]);
    assert_eq!(conversion.spec_of("set")["targets"], json!([{"clusterSelector": {"matchLabels": {"env": "prod"}}}]));
    assert_eq!(conversion.objects[0]["metadata"]["labels"]["env"], "prod");
    assert_eq!(
        conversion.keys_of("set")["targetCustomizations"],
        json!([{"clusterName": "edge-1", "helm": {"releaseName": "edge-1-web"}}])
    );

    let conversion = convert(&[template("{{metadata.labels.env}}")]);
    assert_eq!(conversion.keys_of("edge-1-web")["defaultNamespace"], "prod");
    assert_has(&conversion.said(), &["a new cluster gets none"]);
}

#[test]
fn a_directory_generator_becomes_a_wildcard_or_else_its_applications_are_taken() {
    let template = |is_go: bool, path: &str, namespace: &str| {
        let generator = "{git: {repoURL: 'https://git.test/shop.git', revision: HEAD, directories: [{path: apps/*}, {path: apps/old, exclude: true}]}}";
        let spec = format!("{{source: {{path: '{path}'}}, destination: {{namespace: '{namespace}'}}}}");
        set(&format!(
            "{{goTemplate: {is_go}, generators: [{generator}], template: {{metadata: {{name: web}}, spec: {spec}}}}}"
        ))
    };
    let made = application("made", "metadata: {ownerReferences: [{kind: ApplicationSet, name: set}]}");
    for set in [
        template(false, "{{path}}", "{{path[1]}}"),
        template(true, "apps/{{.path.basename}}", "{{.path.basenameNormalized}}"),
    ] {
        let conversion = convert(&[made.clone(), set]);
        let entry = &conversion.spec_of("set")["bundles"][0];
        assert_eq!(
            [&entry["base"], &entry["exclude"][0], &entry["inline"]["defaultNamespace"]],
            ["apps/*", "apps/old", "{{directory}}"]
        );
        assert_eq!(conversion.objects.len(), 1);
        conversion.assert_steps(&[
            "\"preserveResourcesOnDeletion\":true",
            "made --type merge -p '{\"metadata\":{\"finalizers\":null}}'",
            "set --cascade=orphan",
            "made --type merge",
            "Apply",
            "\"finalizers\":null",
            "kubectl delete",
            "Uninstall",
        ]);
    }
    let conversion = convert(&[made, template(true, "{{.path.path}}", "{{.path.basename | trunc 5}}")]);
    assert_eq!(conversion.keys_of("made")["defaultNamespace"], "shop");
    assert_has(&conversion.said(), &["only the Applications that it has made so far"]);
}

#[test]
fn an_app_of_apps_is_stopped_first_and_deploys_no_application() {
    let status = "status: {resources: [{group: argoproj.io, kind: Application, namespace: tool, name: chart}]}";
    let chart = application(
        "chart",
        "spec: {source: {repoURL: 'https://charts.test', chart: web, path: null, targetRevision: 1.x}}",
    );
    let conversion = convert(&[chart, application("root", status)]);
    assert_has(&conversion.keys_of("root")["kustomize"]["patches"].to_string(), &["argoproj", "$patch: delete"]);
    assert_eq!(conversion.spec_of("chart")["repo"], "https://git.test/shop.git");
    conversion.assert_steps(&["-n tool root --type", "-n tool chart --type", "Apply"]);
}

#[test]
fn a_set_stands_for_its_applications_only_if_its_template_says_all_of_them() {
    let list = "generators: [{list: {elements: [{}]}}], template: {metadata: {name: listed}}";
    let owned = "metadata: {ownerReferences: [{kind: ApplicationSet, name: set}]}";
    for (of_the_set, status, said) in [
        ("", "{resources: [{group: argoproj.io, kind: Application}]}", "the Applications that it deploys are left out"),
        ("", "{resources: [{kind: ConfigMap, name: argocd-cm}]}", "deploys Argo CD itself"),
        ("ignoreApplicationDifferences: [{jsonPointers: [/spec]}],", "{}", "ignoreApplicationDifferences"),
        ("syncPolicy: {applicationsSync: create-only},", "{}", "applicationsSync"),
    ] {
        let made = application("made", &format!("{{{owned}, status: {status}}}"));
        let conversion = convert(&[set(&format!("{{{of_the_set} {list}}}")), made]);
        assert_has(&conversion.said(), &["only the Applications that it has made so far", said]);
    }

    let status = "status: {sourceType: Plugin, resources: [{kind: ApplicationSet, namespace: tool, name: set}]}";
    let conversion = convert(&[set(&format!("{{{list}}}")), application("root", status)]);
    assert_has(&conversion.said(), &["set: it is not converted, because Application tool/root"]);
}

#[test]
fn a_set_stays_while_a_plugin_renders_one_of_its_applications() {
    let list = "{generators: [{list: {elements: [{}]}}], template: {metadata: {name: made}}}";
    for status in ["{sourceType: Plugin}", "{sourceTypes: [Plugin]}", "{sourceTypes: [Directory, Plugin]}"] {
        let made =
            format!("{{metadata: {{ownerReferences: [{{kind: ApplicationSet, name: set}}]}}, status: {status}}}");
        let conversion = convert(&[set(list), application("made", &made), application("other", "{}")]);
        assert_has(
            &conversion.said(),
            &["set: it is not converted", "a plugin renders it", "made: it is not converted"],
        );
        assert!(!conversion.said().contains("--cascade=orphan"), "{status}");
    }
}

#[test]
fn a_set_loses_its_order_of_deletion_before_it_is_deleted() {
    let ordered = set("{strategy: {type: RollingSync, deletionOrder: Reverse}, generators: [{matrix: {}}]}");
    let made = application("made", "metadata: {ownerReferences: [{kind: ApplicationSet, name: set}]}");
    convert(&[made, ordered]).assert_steps(&["\"strategy\":{\"deletionOrder\":null}", "set --cascade=orphan"]);
}
