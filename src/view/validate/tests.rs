//! Each kind of finding, with its file and line.

use serde_json::{Value, json};

use super::*;
use crate::bundle::{ChartAccess, Keys};
use crate::sops::Keyring;
use crate::sops::tests::Author;
use crate::testing::{CHART, from_json, tree};
use crate::view::files_in;

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    spec:
      containers:
        - name: main
          image: web
";
const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: hush\n";
const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.a.io}, \
    spec: {group: a.io, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, \
    storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}, tag: {type: string}}}}}]}}";
const WIDGET: &str = "apiVersion: a.io/v1\nkind: Widget\nmetadata: {name: w}\n";
const PROD: &str = "targetCustomizations:\n- clusterSelector: {matchLabels: {env: prod}}\n";

fn mistakes_in(files: &[(&str, impl AsRef<[u8]>)], spec: &Value) -> Vec<Mistake> {
    let directory = tree(files);
    let mut repo = json!({"metadata": {"name": "app"}, "spec": {"repo": ""}});
    json_patch::merge(&mut repo["spec"], spec);
    let repo: GitRepo = from_json(repo);
    let working_copy = WorkingCopy {
        files: files_in(directory.path()).unwrap(),
        repo_name: "app".into(),
        source: repo.spec.source(),
        chart_access: ChartAccess::default(),
        keys: Keys::Optional(Box::new(Keyring::new("", &<_>::default()))),
        tested_charts: Vec::new(),
    };
    let declared_at = Some(Place { file: "gitrepo.yaml".into(), line: 4 });
    let subjects = vec![Subject { repo, declared_at, working_copy, clusters: Vec::new() }];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(validate(subjects, &Surroundings::default())).unwrap()
}

/// Returns each error and warning as `level file:line message`.
fn findings(files: &[(&str, Vec<u8>)], spec: &Value) -> Vec<String> {
    let line = |Mistake { level, file, line, message }| {
        format!("{level} {}:{} {message}", file.unwrap_or_default(), line.unwrap_or_default())
    };
    mistakes_in(files, spec).into_iter().filter(|mistake| mistake.level != Level::Notice).map(line).collect()
}

/// Each expectation is the start of a finding, then `|`, then some more of it. The files are also tried as Windows saves them.
#[track_caller]
fn assert_finds(files: &[(&str, &str)], spec: &Value, expected: &[&str]) {
    let as_they_are = |text: &str| text.as_bytes().to_vec();
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for save in [as_they_are, as_on_windows] {
        let saved: Vec<_> = files.iter().map(|(path, text)| (*path, save(text))).collect();
        let found = findings(&saved, spec);
        let fits = |(finding, expectation): (&String, &&str)| {
            let (start, part) = expectation.split_once('|').unwrap();
            finding.starts_with(&format!("{start} ")) && finding.contains(part) && !finding.contains("hush")
        };
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
    }
}

#[test]
fn every_finding_of_a_repository_is_reported_at_once() {
    let files = [
        ("a/fleet.yaml", "defaultNamespace: a\nkustomise:\n  dir: prod\nnamespace: Not_Valid\n"),
        ("b/fleet.yaml", ""),
        ("b/all.yaml", &format!("{SERVICE}---\n{WEB}          imagePulPolicy: hush\n  replicas: hush\n---\n{SECRET}")),
        ("c/fleet.yaml", ""),
        ("c/one.yaml", "a: b\nc: d: e\n"),
        ("c/two.yaml", "kind: Service\n"),
        ("d/fleet.yaml", "healthChecks:\n- apiVersion: v1\n  current: 'a ='\n"),
        ("good/fleet.yaml", ""),
        ("good/service.yaml", SERVICE),
    ];
    let expected = [
        "error a/fleet.yaml:2|the nearest is kustomize",
        "error a/fleet.yaml:4|Not_Valid",
        "error b/all.yaml:17|Deployment default/web: spec.template.spec.containers.0.imagePulPolicy: the field is unknown",
        "error b/all.yaml:18|spec.replicas",
        "warning b/all.yaml:24|unencrypted",
        "error c/one.yaml:2|",
        "error c/two.yaml:1|no apiVersion",
        "error d/fleet.yaml:3|does not compile",
    ];
    assert_finds(&files, &json!({}), &expected);
}

#[test]
fn a_customization_is_rendered_though_no_cluster_is_given() {
    let options = format!("helm: {{chart: ../chart}}\n{PROD}  helm: {{values: {{prod: true}}}}\n");
    let template = format!("{SERVICE}{{{{- if .Values.prod }}}}\nspec: {{{{ .Values.no.such }}}}\n{{{{- end }}}}\n");
    let files =
        [("app/fleet.yaml", options.as_str()), ("chart/Chart.yaml", CHART), ("chart/templates/s.yaml", &template)];
    assert_finds(&files, &json!({"paths": ["app"]}), &["error chart/templates/s.yaml:6|nil pointer"]);

    let options = format!("kustomize: {{dir: base}}\n{PROD}  kustomize:\n    dir: prd\n");
    let files = [
        ("fleet.yaml", options.as_str()),
        ("base/kustomization.yaml", "resources: [s.yaml]"),
        ("base/s.yaml", SERVICE),
    ];
    assert_finds(&files, &json!({}), &["error fleet.yaml:5|kustomize.dir names prd"]);
}

#[test]
fn a_field_is_traced_through_kustomize_and_helm() {
    let patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replica: 2\n";
    let files = [
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &format!("{WEB}          comand: [a]\n")),
        ("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-\npatches: [{path: more.yaml}]"),
        ("prod/more.yaml", patch),
        ("broken/kustomization.yaml", "resources:\n- missing.yaml\n"),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/s.yaml", &format!("{SERVICE}spec:\n  prots: {{{{ 1 }}}}\n  ports: [{{port: http}}]\n")),
    ];
    let expected = [
        "error base/web.yaml:12|prod-web",
        "error broken/kustomization.yaml:2|missing.yaml",
        "warning chart/templates/s.yaml:6|spec.prots",
        "error chart/templates/s.yaml:7|spec.ports.0.port",
        "error prod/more.yaml:5|spec.replica",
    ];
    assert_finds(&files, &json!({"paths": ["prod", "broken", "chart"]}), &expected);
}

#[test]
fn a_charts_field_is_traced_to_its_document_and_item_or_to_its_values() {
    let template = format!(
        "{SERVICE}spec:\n  ports:\n  - port: 80\n  - port: http\n---\n{WEB}          resources: {{{{ toJson .Values.resources }}}}\n  \
         port: 1\n"
    );
    let files = [
        ("app/fleet.yaml", "helm: {chart: ../chart, valuesFiles: [prod.yaml]}"),
        ("app/prod.yaml", "kind: DaemonSet\nresources:\n  limit: {cpu: 1}\n"),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/all.yaml", &template),
    ];
    let expected = [
        "warning app/prod.yaml:3|resources.limit: the field is unknown",
        "error chart/templates/all.yaml:8|spec.ports.1.port",
        "warning chart/templates/all.yaml:22|spec.port: the field is unknown",
    ];
    assert_finds(&files, &json!({"paths": ["app"]}), &expected);
}

#[test]
fn a_charts_secret_is_a_warning_only_if_git_has_its_values_unencrypted() {
    let author = Author::new();
    let login = "user: admin\npassword: hush-hush\n";
    let encrypted_login = author.encrypt("login.yaml", login);
    let in_the_values: &[&str] = &["warning login.yaml:2|Secret default/db: its values are in git unencrypted"];
    let in_the_template: &[&str] = &["warning templates/s.yaml:6|unencrypted"];
    for (data, values, expected) in [
        ("data:\n  a: {{ b64enc .Values.password }}\n  b: {{ randAlpha 9 | b64enc }}", login, in_the_values),
        ("stringData:\n  url: db://{{ .Values.user }}:{{ .Values.password }}@db", login, in_the_values),
        ("data:\n  a: {{ b64enc .Values.pin }}", "user: admin\npin: hush", in_the_values),
        ("data:\n  a: {{ toString .Values.password | b64enc }}", "user: a\npassword: 123456", in_the_values),
        ("stringData:\n  password: password={{ randAlpha 9 }}", "passwordSecretKey: password", &[]),
        ("stringData:\n  a: {{ .Values.password }}\n  init.sh: echo ${HOME}", login, in_the_values),
        ("stringData:\n  a: hush", "{}", in_the_template),
        ("stringData:\n  a: {{ .Values.user }}\n  b: x{{ randAlpha 9 }}", login, &[]),
        ("stringData:\n  a: {{ .Values.password }}\n  b: db", &encrypted_login, &[]),
    ] {
        let template = format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n{data}\n");
        let files = [
            ("fleet.yaml", "helm: {valuesFiles: [login.yaml]}"),
            ("Chart.yaml", CHART),
            ("login.yaml", values),
            ("templates/s.yaml", &template),
        ];
        assert_finds(&files, &json!({}), expected);
    }
}

#[test]
fn a_charts_secret_is_judged_by_its_defaults_but_not_by_other_bundles_values_or_unread_ones() {
    let template = SECRET.replace("hush", "x{{ .Values.password | default (randAlpha 9) }}\n  user: admin");
    let findings_with = |options: &str, defaults: &str, expected: &[&str]| {
        let files = [
            ("app/fleet.yaml", options),
            ("app/Chart.yaml", CHART),
            ("app/values.yaml", defaults),
            ("app/templates/s.yaml", &template),
            ("other/fleet.yaml", "helm: {values: {password: admin}}"),
            ("other/Chart.yaml", CHART),
            ("other/templates/s.yaml", SERVICE),
        ];
        assert_finds(&files, &json!({}), expected);
    };
    findings_with("", "password: hush-hush", &["warning app/values.yaml:1|unencrypted"]);
    findings_with("", "existingSecretKey: admin", &[]);
    findings_with("helm: {valuesFrom: [{secretKeyRef: {name: a}}]}", "password: hush-hush", &[]);
}

#[test]
fn a_notice_names_the_secret_that_unread_values_keep_from_being_judged() {
    let options = "helm: {valuesFrom: [{secretKeyRef: {name: a}}]}";
    let files = [("app/fleet.yaml", options), ("app/Chart.yaml", CHART), ("app/templates/s.yaml", SECRET)];
    let mistakes = mistakes_in(&files, &json!({}));
    let is_the_notice =
        |mistake: &Mistake| mistake.level == Level::Notice && mistake.message.contains("the values of Secret");
    assert!(mistakes.iter().any(is_the_notice));
}

#[test]
fn a_password_in_a_gitrepos_inline_values_is_a_warning() {
    let template = SECRET.replace("hush", "{{ .Values.password }}");
    let spec = json!({"bundles": [{"base": "app", "inline": {"helm": {"values": {"password": "hush-hush"}}}}]});
    let files = [("app/Chart.yaml", CHART), ("app/templates/s.yaml", &template)];
    assert_finds(&files, &spec, &[r#"warning gitrepo.yaml:4|its GitRepo has "password" unencrypted"#]);
}

#[test]
fn the_inline_password_of_another_bundle_is_no_warning() {
    let template = SECRET.replace("hush", "x{{ randAlpha 9 }}\n  user: admin");
    let other = json!({"base": "other", "inline": {"helm": {"values": {"password": "admin"}}}});
    let files = [
        ("app/Chart.yaml", CHART),
        ("app/templates/s.yaml", &template),
        ("other/Chart.yaml", CHART),
        ("other/templates/s.yaml", SERVICE),
    ];
    assert_finds(&files, &json!({"bundles": [{"base": "app", "inline": {}}, other]}), &[]);
}

#[test]
fn a_crd_of_one_bundle_judges_the_objects_of_another() {
    let files = [
        ("operator/Chart.yaml", CHART),
        ("operator/crds/widgets.yaml", CRD),
        ("widgets/fleet.yaml", "variables: {tag: '12'}"),
        ("widgets/w.yaml", &format!("{WIDGET}tag: ${{tag}}\nsize: large\n")),
    ];
    assert_finds(&files, &json!({"paths": ["*"]}), &["error widgets/w.yaml:5|size"]);
}

#[test]
fn bundles_must_fit_together() {
    let only_in = |env: &str| format!("overrideTargets: [{{clusterSelector: {{matchLabels: {{env: {env}}}}}}}]");
    let other_service = format!("{SERVICE}spec: {{type: NodePort}}\n");
    let files = [
        ("a/fleet.yaml", only_in("dev")),
        ("a/s.yaml", SERVICE.into()),
        ("b/fleet.yaml", only_in("prod")),
        ("b/s.yaml", other_service.clone()),
    ];
    assert_finds(&files.each_ref().map(|(path, text)| (*path, text.as_str())), &json!({}), &[]);

    let files = [
        ("a/fleet.yaml", "dependsOn: [{name: app-b}]"),
        ("a/s.yaml", SERVICE),
        ("b/fleet.yaml", "dependsOn: [{selector: {matchLabels: {towline.dev/bundle: app-a}}}]"),
        ("b/s.yaml", &other_service),
        ("c/fleet.yaml", "paused: false\ndependsOn: [{name: app-db}, {name: platform}]"),
    ];
    let expected = [
        "error a/fleet.yaml:1|cycle",
        "error b/fleet.yaml:1|cycle",
        "error b/s.yaml:4|in the bundles app-a and app-b",
        "error c/fleet.yaml:2|names app-db",
        "warning c/fleet.yaml:2|names platform",
    ];
    assert_finds(&files, &json!({}), &expected);

    let files = [("a/fleet.yaml", "name: one"), ("b/fleet.yaml", "paused: false\nname: one")];
    assert_finds(&files, &json!({}), &["error b/fleet.yaml:2|both give the bundle name one"]);
}

#[test]
fn what_only_a_cluster_knows_is_no_error() {
    let scaled = format!("{WEB}  replicas: ${{count}}\n");
    let files = [("fleet.yaml", "variables: {other: a}"), ("web.yaml", scaled.as_str())];
    assert_finds(&files, &json!({}), &["error web.yaml:12|the variable count is not set"]);
    assert_finds(&files, &json!({"variablesFrom": [{"kind": "ConfigMap", "name": "settings"}]}), &[]);

    let files = [("fleet.yaml", "variables:\n  count: ${ .ClusterLabels.size }"), ("web.yaml", &scaled)];
    assert_finds(&files, &json!({}), &["warning fleet.yaml:2|--cluster-label"]);

    let template = format!("{SERVICE}  labels: {{a: {{{{ required \"a token\" .Values.token }}}}}}\n");
    let files = [
        ("fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: a}}]}"),
        ("Chart.yaml", CHART),
        ("templates/s.yaml", &template),
    ];
    assert_finds(&files, &json!({}), &["warning templates/s.yaml:5|--values"]);

    let author = Author::new();
    let in_part = author.encrypt_data(SECRET);
    assert_finds(&[("db.yaml", &in_part), ("whole.yaml", &author.encrypt("db.yaml", SECRET))], &json!({}), &[]);
}
