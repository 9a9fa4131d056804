//! What is not read, and what is read again with no commit.

use crate::integration::charts::package;
use crate::integration::support::*;

fn jobs_of(world: &World, repo: &str) -> Vec<String> {
    world.names(&format!("jobs?labelSelector=towline.dev/gitrepo={repo}"))
}

#[test]
fn only_the_gitrepo_whose_inputs_changed_gets_a_job_on_new_and_old_servers() {
    const NAMES: [&str; 2] = ["web", "api"];
    let world = World::new("admin");
    world
        .repo
        .write("base/kustomization.yaml", "resources: [web.json]")
        .write("base/web.json", healthy_workload("web"));
    world.repo.write("apps/web/kustomization.yaml", "resources: [../../base]");
    let first = world.repo.set("apps/api/a", "1");
    for name in NAMES {
        world.watch(name, json!({"paths": [format!("apps/{name}")]}));
    }
    let jobs_after = |commit: &str| {
        NAMES.map(|name| {
            world.deployed_by(name, commit);
            jobs_of(&world, name)
        })
    };
    let [web_jobs, api_jobs] = jobs_after(&first);

    let skipped = world.repo.write("README.md", "1").commit();
    let head = world.repo.write("README.md", "2").commit();
    assert_eq!(jobs_after(&head), [web_jobs.clone(), api_jobs.clone()]);
    let snapshot = world.get(&format!("snapshots/{}", text_at(&world.get("gitrepos/web"), "/status/snapshot")));
    assert_has(&snapshot["spec"].to_string(), &["\"author\":\"Test\"", &skipped[..12], &first[..12]]);

    world.server.knobs().only_old_protocol = true;
    let scaled = with(healthy_workload("web"), json!({"spec": {"replicas": 0}}));
    let [web_jobs_now, api_jobs_now] = jobs_after(&world.repo.write("base/web.json", scaled).commit());
    assert_ne!(web_jobs_now, web_jobs);
    assert_eq!(api_jobs_now, api_jobs);
    assert_eq!(world.get("deployments/web")["spec"]["replicas"], 0);

    // A server that will not compare leaves doubt, and that means a Job.
    world.server.knobs().refuses_comparisons = true;
    let [_, api_jobs_now] = jobs_after(&world.repo.write("README.md", "3").commit());
    assert_ne!(api_jobs_now, api_jobs);
}

#[test]
fn a_job_fetches_only_its_own_files_where_the_server_allows_that() {
    const NOISE_BYTES: usize = 1 << 20;
    let world = World::new("admin");
    world.repo.git("config uploadpack.allowFilter true");
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(NOISE_BYTES).collect();
    world.repo.write("noise.txt", &noise).write("apps/other/noise.txt", format!("{noise}!"));
    world.repo.write("common/web.json", healthy_workload("web")).write("common/noise.txt", format!("{noise}?"));
    world.repo.write("apps/web/fleet.yaml", "");
    std::os::unix::fs::symlink("../../common/web.json", world.repo.directory.join("apps/web/web.json")).unwrap();
    world.deploy(json!({"paths": ["apps/web"]}));
    world.deployed(&world.repo.write("noise.txt", format!("!{noise}")).commit());

    assert!(!world.get("deployments/web").is_null());
    let sent: usize = world.server.knobs().log.iter().map(|request| request.reply_bytes).sum();
    assert!(sent < NOISE_BYTES / 4, "{sent} bytes were sent");
}

#[test]
fn a_range_is_looked_up_again_and_a_new_version_is_a_new_release() {
    let world = World::new("admin");
    package(&world, "web", "1.0.0");
    world.repo.write("app/fleet.yaml", format!("helm: {{repo: {}/charts, chart: web, version: ^1}}", world.server.url));
    let commit = world.deploy(json!({"paths": ["app"], "chartPollingInterval": "2s"}));
    let feed = world.feed("gitrepos");
    let first = world.get(APP)["status"]["snapshot"].clone();
    world.wait(APP, |repo| repo["status"]["snapshot"] != first);
    for change in feed.changes.try_iter() {
        assert_eq!(condition(&change.object, "Ready")["status"], "True", "a lookup that finds nothing new");
    }

    package(&world, "web", "1.1.0");
    world.wait_value("app-app-web", "1.1.0");
    world.edit(json!({"chartPollingInterval": null}));
    world.deployed(&commit);
    let history = run(&mut world.command("towline", &["history", "app"]), "").unwrap();
    assert_eq!(history.lines().count(), 3, "{history}");
    assert_has(&history, &["app-app (web 1.1.0)"]);
}
