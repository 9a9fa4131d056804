//! A Job is complete only if it was seen to complete, and is then not run again.

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

fn short_lived(script: &str) -> Value {
    with(job("once", script), json!({"spec": {"ttlSecondsAfterFinished": 0}}))
}

fn runs(world: &World) -> usize {
    world.list("events?fieldSelector=involvedObject.name=once,reason=SuccessfulCreate").len()
}

#[test]
fn a_job_that_is_deleted_while_it_runs_is_not_complete() {
    let may_be_missing =
        json!({"apiVersion": "batch/v1", "kind": "Job", "name": "once", "operations": [{"op": "ignore"}]});
    for patches in [json!([]), json!([may_be_missing])] {
        let world = World::new("admin");
        world.repo.write("fleet.yaml", json!({"diff": {"comparePatches": patches}}));
        world.repo.write("job.json", short_lived("sleep 9999")).commit();
        world.watch("app", json!({}));
        world.wait("jobs/once", |job| job["status"]["ready"] == 1);
        world.delete("jobs/once");
        wait_message(&world, APP, &["was not seen to complete"]);
        assert!(world.get(APP)["status"]["deployedCommit"].is_null());
    }
}

#[test]
fn how_a_job_ended_is_known_though_the_agent_was_away() {
    for (ending, condition_type) in [("true", "Complete"), ("false", "Failed")] {
        let world = World::new("own");
        let _controller = world.start("controller", &[]);
        let agent = world.start("agent", &[]);
        let commit =
            world.repo.write("job.json", short_lived(&format!("{}; {ending}", await_tag(&world, "go")))).commit();
        world.watch("app", json!({"correctDrift": {"enabled": true}}));
        world.unready("NotHealthy");
        agent.crash(&world, "agent");
        world.repo.git("tag go");
        world.wait("jobs/once", |job| condition(job, condition_type)["status"] == "True");

        let agent = world.start("agent", &[]);
        world.wait_gone("jobs/once");
        agent.crash(&world, "agent");
        let _agent = world.start("agent", &[]);
        if ending == "true" {
            world.deployed(&commit);
            world.deployed(&world.repo.set("a", "1"));
        } else {
            world.repo.set("a", "1");
            world.wait_value("a", "1");
            wait_message(&world, APP, &["it failed, and has since been removed"]);
        }
        assert_eq!(runs(&world), 1);
    }
}

#[test]
fn a_completed_job_is_not_run_again_by_an_upgrade_of_its_chart_or_a_move() {
    let world = World::new("admin");
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/job.json", short_lived("true"));
    world.repo.write("chart/fleet.yaml", "helm: {releaseName: shop}");
    world.repo.write("plain/a.json", settings("a")).set("chart/templates/b", "1");
    world.deploy(json!({"paths": ["*"], "correctDrift": {"enabled": true}}));
    world.wait_gone("jobs/once");

    for value in ["2", "3"] {
        world.deployed(&world.repo.set("chart/templates/b", value));
    }
    // The bundle that takes the release over must learn of the Job too.
    world.repo.git("mv chart moved");
    world.push();
    world.deployed(&world.repo.set("moved/templates/b", "4"));
    assert_eq!(runs(&world), 1);
    world.repo.git("mv moved/templates/job.json plain");
    world.push();
    assert_eq!(runs(&world), 1);
}
