//! Random pushes and edits under random faults. Afterwards all must be as if nothing had gone wrong.
//!
//! It restarts the API server, so `integration/test` runs it after the other tests.
//! A seed fixes the steps but not their timing, so it makes a failure likely again, not certain.

mod companions;
mod faults;
mod model;
mod verdict;
mod witness;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, RwLock};

use self::companions::Operator;
use self::faults::Rig;
use self::model::Model;
use self::witness::Witness;
use super::support::*;
use super::workloads::fixtures::install_crd;

const SIDE_BY_SIDE: usize = 4;

/// A step that needs the API server holds this for reading. A restart holds it for writing.
static API_SERVER: RwLock<()> = RwLock::new(());

/// A change of spec that leaves the wanted objects as they are.
fn edit(rng: &mut Rng, step: usize) -> Value {
    match rng.u8(..6) {
        0 => json!({"forceSyncGeneration": step + 1}),
        1 => json!({"paused": rng.u8(..3) == 0}),
        2 => json!({"branch": if rng.bool() { "main" } else { model::TWIN }}),
        3 => json!({"paths": [if rng.bool() { "apps" } else { "apps/*" }]}),
        4 => json!({"correctDrift": {"enabled": rng.bool()}}),
        _ => json!({"paused": false, "priority": rng.u8(..)}),
    }
}

fn soak(seed: u64, steps: usize) {
    let mut rng = Rng::with_seed(seed);
    let calm = API_SERVER.read();
    let world = World::new("own");
    let definition = crd(&world);
    let group = text_at(&definition, "/spec/group");
    let _definition = install_crd(&world, &definition);
    let _operator = Operator::start(&world, group);
    let model = Arc::new(Mutex::new(Model::new(group)));
    println!("seed {seed}: namespace {}", world.namespace);
    let mut rig = Rig::start(&world, seed % 2 == 1);
    model.lock().push(&world.repo, &mut rng, true);
    world.watch("app", json!({"paths": ["apps"]}));
    let witness = Witness::start(&world, model.clone());
    drop(calm);

    for step in 0..steps {
        let deed = match rng.u8(..10) {
            _ if step % 40 == 20 => rig.restart_api_server(),
            0..=3 => model.lock().push(&world.repo, &mut rng, false),
            4 => {
                let _calm = API_SERVER.read();
                let spec = edit(&mut rng, step);
                if spec["forceSyncGeneration"].is_number() {
                    let model = &mut *model.lock();
                    model.forced_after.push(model.commits.len());
                }
                world.edit(spec.clone());
                format!("edit {spec}")
            }
            _ => rig.misbehave(&mut rng),
        };
        println!("seed {seed}, step {step}, {:.3}: {deed}", jiff::Timestamp::now());
        // The pace is part of the schedule: it decides which stage of a sync the next fault meets.
        std::thread::sleep(Duration::from_millis(rng.u64(..3000)));
        rig.revive();
    }

    let _calm = API_SERVER.read();
    rig.heal();
    world.edit(json!({"paused": false}));
    model.lock().mend(&world.repo);
    let last = model.lock().last().clone();
    verdict::converges(&world, &mut rig, &last);
    assert_eq!(witness.finish(), Vec::<String>::new(), "seed {seed}");
    let syncs = rig.log().matches("queued a Job").count();
    verdict::equals_a_fresh_deploy(&world, &mut rig, &last, group);
    verdict::leaves_nothing_behind(&world, &mut rig, group);
    println!("seed {seed}: passed, with {syncs} Jobs");
}

fn numbers(name: &str, usual: &str) -> Vec<u64> {
    let text = std::env::var(name).unwrap_or_else(|_| usual.into());
    text.split_whitespace()
        .map(|word| word.parse().unwrap_or_else(|_| panic!("{name} takes numbers: {text}")))
        .collect()
}

#[test]
fn faults_leave_no_trace() {
    let seeds = numbers("TOWLINE_SOAK_SEEDS", "1 2");
    let steps = numbers("TOWLINE_SOAK_STEPS", "40")[0];
    let passes = |seed: u64| std::panic::catch_unwind(|| soak(seed, steps.try_into().unwrap())).is_ok();
    let mut failed = Vec::new();
    for batch in seeds.chunks(SIDE_BY_SIDE) {
        std::thread::scope(|scope| {
            let runs: Vec<_> = batch.iter().map(|seed| (*seed, scope.spawn(|| passes(*seed)))).collect();
            failed.extend(runs.into_iter().filter_map(|(seed, run)| (!run.join().unwrap()).then_some(seed)));
        });
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
