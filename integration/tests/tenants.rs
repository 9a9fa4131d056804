//! A GitRepo gives no more than its namespace has.

use super::support::*;

/// Pushes, and waits until Ready speaks of this.
#[track_caller]
fn refused(world: &World, reason: &str, parts: &[&str]) {
    let commit = world.repo.commit();
    world.wait(APP, |repo| {
        let ready = condition(repo, "Ready");
        repo["status"]["fetchedCommit"] == commit
            && ready["reason"] == reason
            && parts.iter().all(|part| text_at(ready, "/message").contains(part))
    });
}

#[test]
fn a_tenant_deploys_as_its_account_and_reaches_nothing_else() {
    let (world, victim) = (World::new("tenant"), World::new("tenant"));
    victim.secret("private", json!({"values.yaml": "stolen: victim-marker"}));
    let (user, home) =
        (format!("system:serviceaccount:{}:deployer", world.namespace), json!({"defaultNamespace": world.namespace}));
    world.repo.write("fleet.yaml", &home).write("a.yaml", config_map("a", "1"));
    world.watch("app", json!({"targetNamespace": null}));
    refused(&world, "Forbidden", &[&format!("{}:default", world.namespace), "cannot patch", "configmaps"]);
    world.edit(json!({"serviceAccount": "deployer"}));
    refused(&world, "AccountNotFound", &["deployer"]);
    world.create("serviceaccounts", "deployer", json!({}));
    grant(&world, "edit", &world, "deployer");
    world.push();

    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": world.namespace}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}});
    world.repo.write("binding.json", &binding);
    refused(&world, "Forbidden", &[&user, "clusterrolebindings"]);
    world.repo.write("Chart.yaml", CHART).write(
        "templates/t.yaml",
        with(binding, json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install"}}})),
    );
    refused(&world, "ReleaseFailed", &[&user, "clusterrolebindings"]);
    world.repo.write(
        "templates/t.yaml",
        config_map("a", &format!("{{{{ (lookup `v1` `Secret` `{}` `private`).data }}}}", victim.namespace)),
    );
    refused(&world, "Forbidden", &[&user, "lookup", "secrets"]);
    world.repo.write(
        "fleet.yaml",
        with(
            home,
            json!({"helm": {"valuesFrom": [{"secretKeyRef": {"name": "private", "namespace": victim.namespace}}]}}),
        ),
    );
    refused(&world, "Forbidden", &[&user, "Secret tenant-"]);
    world
        .repo
        .remove("Chart.yaml")
        .remove("templates")
        .remove("binding.json")
        .write("fleet.yaml", format!("defaultNamespace: {}-new", world.namespace));
    refused(&world, "Forbidden", &[&user, "-new"]);
    world.edit(json!({"serviceAccount": null}));
    world.repo.write("fleet.yaml", "serviceAccount: deployer");
    refused(&world, "AccountNotAllowed", &["spec.serviceAccount"]);
    assert!(world.get(&format!("clusterrolebindings/{}", world.namespace)).is_null());
}

#[test]
fn health_is_read_and_pruning_is_done_as_the_account() {
    let world = World::new("tenant");
    let allow = |verbs: &[&str]| {
        world.patch("roles/maps", json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]}))
    };
    world.create("roles", "maps", json!({}));
    world.kubectl(&format!("create rolebinding maps --role maps --serviceaccount {}:default", world.namespace));
    allow(&["get", "create", "patch"]);
    world.repo.write("b.yaml", config_map("b", "1")).set("a", "1");
    world.deploy(json!({}));
    world.repo.remove("b.yaml");
    refused(&world, "Forbidden", &["pruning", "cannot delete"]);
    allow(&["get", "delete"]);
    world.push();
    allow(&["patch"]);
    world.patch("configmaps/a", json!({"data": {"v": "2"}}));
    refused(&world, "Forbidden", &["cannot get"]);
}

#[test]
fn a_policy_limits_repositories_accounts_namespaces_and_targets() {
    let world = World::new("admin");
    let (policy, home) = (format!("policies/{}", world.namespace), json!({"defaultNamespace": world.namespace}));
    world.repo.write("fleet.yaml", &home).set("a", "1");
    world.deploy(json!({"targetNamespace": null}));
    let spec = json!({"namespaceSelector": {"matchLabels": {"towline.test/world": world.namespace}}, "allowedRepoPatterns": ["http://10"]});
    world.create(
        "policies",
        &world.namespace,
        json!({"apiVersion": "towline.dev/v1alpha1", "kind": "Policy", "spec": spec}),
    );
    assert_has(&world.unready("PolicyViolation"), &[&world.namespace, "this repository"]);
    let limit = |spec: Value| drop(world.patch(&policy, json!({"spec": spec})));
    let says = |part: &str| {
        drop(world.wait(APP, |repo| {
            condition(repo, "Ready")["reason"] == "PolicyViolation"
                && text_at(condition(repo, "Ready"), "/message").contains(part)
        }));
    };
    limit(json!({"allowedRepoPatterns": ["http://10.*"], "requireServiceAccount": true}));
    says("requires spec.serviceAccount");
    limit(
        json!({"requireServiceAccount": false, "allowedServiceAccounts": ["deployer"], "allowedTargetNamespaces": [world.namespace]}),
    );
    for (options, part) in [
        (json!({"targetCustomizations": [{"clusterName": "local", "serviceAccount": "boss"}]}), "the account boss"),
        (json!({"overrideTargets": [{"clusterName": "local"}]}), "overrideTargets"),
        (json!({"defaultNamespace": "kube-public"}), "the namespace kube-public"),
    ] {
        world.repo.write("fleet.yaml", with(home.clone(), options)).set("a", "2");
        says(part);
        assert_eq!(world.value("a"), "1");
    }
    world.repo.write("fleet.yaml", &home);
    world.push();
    world.delete(&policy);
}

#[test]
fn view_cannot_read_contents_and_edit_writes_only_what_users_own() {
    let world = World::new("tenant");
    let may = |account: &str, action: &str| {
        let user = format!("--as=system:serviceaccount:{}:{account}", world.namespace);
        run(world.command("kubectl", &["auth", "can-i", &user]).args(action.split(' ')), "").is_ok()
    };
    for role in ["view", "edit"] {
        grant(&world, role, &world, role);
    }
    until("the roles are aggregated", || may("view", "list bundledeployments") && may("edit", "create gitrepos"));
    for kind in ["gitrepos", "clusters", "clustergroups", "snapshots", "bundles", "bundledeployments", "contents"] {
        let is_users = ["gitrepos", "clusters", "clustergroups"].contains(&kind);
        let rights = [("view", "get"), ("view", "patch"), ("edit", "patch")]
            .map(|(role, verb)| may(role, &format!("{verb} {kind}.towline.dev")));
        assert_eq!(rights, [kind != "contents", false, is_users], "{kind}");
    }
}

#[test]
fn markers_in_credentials_secrets_and_values_appear_nowhere() {
    let world = World::new("own");
    let (controller, agent) = (world.start("controller", &[]), world.start("agent", &[]));
    world.server.knobs().login = Some("user:MARKER-git".into());
    world.secret("gitcredential", json!({"username": "user", "password": "MARKER-git"}));
    world.secret("from", json!({"values.yaml": "from: MARKER-from"}));
    let cluster = json!({"apiVersion": "towline.dev/v1alpha1", "kind": "Cluster", "spec": {"templateValues": {"v": "MARKER-cluster"}}});
    world.create("clusters", "local", cluster);
    let options = json!({"helm": {"values": {"own": "MARKER-values", "t": "${ .ClusterValues.v }"}, "valuesFrom": [{"secretKeyRef": {"name": "from"}}]}});
    let secret = |patch| {
        with(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "MARKER-secret"}}),
            patch,
        )
    };
    for (directory, template) in [
        ("fails", "{{ fail (toJson .Values) }}".into()),
        ("invalid", config_map("'{{ .Values.own }} {{ .Values.from }} {{ .Values.t }}'", "1")),
    ] {
        world
            .repo
            .write(&format!("{directory}/Chart.yaml"), CHART)
            .write(&format!("{directory}/fleet.yaml"), &options)
            .write(&format!("{directory}/templates/t.yaml"), template);
    }
    world
        .repo
        .write("mistyped/s.json", secret(json!({"stringData": {"a": ["MARKER-secret"]}})))
        .write("unparsed/s.yaml", "stringData: {a: \"MARKER-secret}");
    world
        .repo
        .write("unbuilt/kustomization.yaml", "resources: [s.json]")
        .write("unbuilt/s.json", secret(json!({"metadata": null})));
    world
        .repo
        .write("unfetched/fleet.yaml", format!("helm: {{chart: '{}/absent.tgz?token=MARKER-url'}}", world.server.url))
        .commit();
    world.watch("app", json!({"paths": ["*"]}));
    for bundle in ["fails", "invalid", "mistyped"] {
        world.wait(&format!("bundledeployments/app-{bundle}"), |deployment| {
            deployment["status"]["state"] == "ErrApplied"
        });
    }
    let pod_logs = eventually(|| {
        run(
            &mut world.command("kubectl", &["logs", "--selector=towline.dev/gitrepo", "--all-containers", "--tail=-1"]),
            "",
        )
    });
    let resources = world.kubectl("get gitrepos,snapshots,bundles,bundledeployments,events,jobs,pods --output json");
    for text in [resources, pod_logs, controller.daemon.log(), agent.daemon.log()] {
        assert_eq!(text.lines().find(|line| line.contains("MARKER") || line.contains("TUFSS0VS")), None);
    }
}
