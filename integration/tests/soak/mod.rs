//! Random pushes and edits under random faults. Afterwards all must be as if nothing had gone wrong.
//!
//! It restarts the API server, so `integration/test` runs it after the other tests.
//! A seed fixes the steps but not their timing, so it makes a failure likely again, not certain.

mod companions;
mod faults;
mod hands;
mod model;
mod operator;
mod stage;
mod verdict;
mod witness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, RwLock};

use self::faults::{Rig, has_standbys};
use self::model::{Commit, GIT_REPOS, Model};
use self::stage::{Stage, TWIN};
use self::witness::Witness;
use super::support::*;

const SIDE_BY_SIDE: usize = 5;

/// A step that needs the API server holds this for reading. A restart holds it for writing.
static API_SERVER: RwLock<()> = RwLock::new(());

/// Changes a spec in a way that leaves the wanted objects as they are, and says how.
fn edit(stage: &Stage, model: &mut Model, rng: &mut Rng) -> String {
    let name = rng.choice(GIT_REPOS).unwrap();
    let spec = match rng.u8(..6) {
        0 => {
            if name == "app" {
                model.forced_after.push(model.commits.len());
            }
            json!({"forceSyncGeneration": rng.u32(1..)})
        }
        1 => json!({"paused": rng.u8(..3) == 0}),
        2 => json!({"branch": if rng.bool() { "main" } else { TWIN }}),
        3 => json!({"paths": [if rng.bool() { name.to_owned() } else { format!("{name}/*") }]}),
        4 => json!({"correctDrift": {"enabled": rng.u8(..3) > 0, "force": rng.bool()}}),
        _ => json!({"paused": false, "priority": rng.u8(..)}),
    };
    // One commit can move an object only between GitRepos that follow the same branch.
    let edited = if spec["branch"].is_null() { &[name][..] } else { &GIT_REPOS };
    for name in edited {
        stage.edit(name, &spec);
    }
    format!("edit {edited:?}: {spec}")
}

fn push(stage: &Stage, model: &mut Model, next: impl FnOnce(&mut Model) -> Commit) -> String {
    let commit = next(model);
    model.push(commit, |commit| stage.commit(commit));
    format!("push {}", model.last().describe())
}

fn soak(seed: u64, steps: u64, far: &Downstream) {
    let mut rng = Rng::with_seed(seed);
    let calm = API_SERVER.read();
    let line = Line::to(far.port);
    let stage = Stage::new(far, &line);
    let model = Arc::new(Mutex::new(Model::default()));
    println!("seed {seed}: namespace {}", stage.world.namespace);
    let mut rig = Rig::start(&stage.world, line, seed);
    println!("seed {seed}: {}", push(&stage, &mut model.lock(), |model| model.first_commit(&mut rng)));
    stage.create_git_repos();
    // The witness watches the operator's kind, and on a busy machine a process may lose its Lease before that is there.
    until("the CRD is there", || {
        rig.revive();
        stage.world.get(&format!("customresourcedefinitions/widgets.{}", stage.operator.group)).is_object()
    });
    let witness = Witness::start(&stage, &model);
    drop(calm);

    for step in 0..steps {
        let deed = if step % 40 == 20 {
            rig.restart_api_server()
        } else {
            match rng.u8(..12) {
                0..=3 => push(&stage, &mut model.lock(), |model| model.next_commit(&mut rng)),
                4 | 5 => {
                    let _calm = API_SERVER.read();
                    edit(&stage, &mut model.lock(), &mut rng)
                }
                6 => {
                    let _calm = API_SERVER.read();
                    hands::meddle(&stage, &mut model.lock(), &mut rng)
                }
                _ => rig.misbehave(&mut rng),
            }
        };
        println!("seed {seed}, step {step}, {:.3}: {deed}", jiff::Timestamp::now());
        // The pace is part of the schedule: it decides which stage of a sync the next fault meets.
        std::thread::sleep(Duration::from_millis(rng.u64(..3000)));
        rig.revive();
    }

    let _calm = API_SERVER.read();
    rig.heal();
    for name in GIT_REPOS {
        stage.edit(name, &json!({"paused": false, "correctDrift": {"enabled": true}}));
    }
    println!("seed {seed}: {}", push(&stage, &mut model.lock(), |model| model.mended_commit()));
    let last = model.lock().last().clone();
    verdict::converges(&stage, &mut rig, &last);
    assert_eq!(witness.finish(), Vec::<String>::new(), "seed {seed}");
    let log = rig.log();
    assert_eq!(log.contains("started a standby Job"), has_standbys(seed), "seed {seed}");
    let jobs = log.matches("queued a Job").count();
    let standbys = log.matches("claimed a standby Job").count();
    let shared = model.lock().may_have_been_shared_with_a_chart();
    verdict::equals_a_fresh_deploy(&stage, &mut rig, &last, &shared);
    println!("seed {seed}: passed, with {jobs} ordinary Jobs and {standbys} standbys");
}

fn numbers(name: &str, usual: &str) -> Vec<u64> {
    let text = std::env::var(name).unwrap_or_else(|_| usual.into());
    text.split_whitespace()
        .map(|word| word.parse().unwrap_or_else(|_| panic!("{name} takes numbers: {text}")))
        .collect()
}

#[test]
fn faults_leave_no_trace() {
    let seeds = numbers("TOWLINE_SOAK_SEEDS", "2 3");
    let steps = numbers("TOWLINE_SOAK_STEPS", "40")[0];
    let far = Downstream::start("");
    let passes = |seed: u64| catch_unwind(AssertUnwindSafe(|| soak(seed, steps, &far))).is_ok();
    let mut failed = Vec::new();
    for batch in seeds.chunks(SIDE_BY_SIDE) {
        std::thread::scope(|scope| {
            let runs: Vec<_> = batch.iter().map(|seed| (*seed, scope.spawn(|| passes(*seed)))).collect();
            failed.extend(runs.into_iter().filter_map(|(seed, run)| (!run.join().unwrap()).then_some(seed)));
        });
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
