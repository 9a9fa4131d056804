//! Applies again what has drifted, less and less often while something fights back.

use std::time::Duration;

use tokio::time::Instant;

use super::drift::Drift;
use super::manifests::Manifests;
use super::observation::Observations;
use crate::agent::apply::{Applier, ApplyPhase};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::Inputs;
use crate::api::{Failure, ObjectId};
use crate::manifest::text_at;
use crate::render::helm_marks::mark_as_part_of;
use crate::runtime::Next;
use crate::runtime::retry::Backoff;

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), cap: Duration::from_mins(5) };
/// After this much peace, on top of twice the wait, the fight counts as over.
const QUIET: Duration = Duration::from_secs(30);

/// The recent corrections of one bundle.
#[derive(Default)]
pub struct Corrections {
    in_a_row: u32,
    last: Option<Instant>,
}

impl Corrections {
    fn wait(&self) -> Duration {
        BACKOFF.delay(self.in_a_row, 0)
    }

    fn time_left(&self, now: Instant) -> Duration {
        self.last.map_or(Duration::ZERO, |last| self.wait().saturating_sub(now - last))
    }

    fn note(&mut self, now: Instant) {
        let was_quiet = self.last.is_some_and(|last| now - last > self.wait() * 2 + QUIET);
        self.in_a_row = if was_quiet { 1 } else { self.in_a_row + 1 };
        self.last = Some(now);
    }
}

pub enum Corrected {
    LookAgain(Next),
    /// Only a whole deploy brings back a release, a namespace or a CRD that is gone.
    NeedsDeploy,
}

pub async fn correct(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    observations: &mut Observations,
    corrections: &mut Corrections,
) -> Result<Corrected, Failure> {
    let mut drifted: Vec<_> =
        observations.iter().filter(|(_, seen)| seen.drift.is_some()).map(|(id, _)| id.clone()).collect();
    if drifted.is_empty() {
        return Ok(Corrected::LookAgain(Next::Rest));
    }
    let time_left = corrections.time_left(Instant::now());
    if !time_left.is_zero() {
        return Ok(Corrected::LookAgain(Next::After(time_left)));
    }
    corrections.note(Instant::now());

    let mut manifests = Manifests::read(inputs, inventory).await?;
    let lacks_manifest = drifted.iter().any(|id| !manifests.objects.contains_key(id));
    let is_any_missing = observations.iter().any(|(_, seen)| seen.drift == Some(Drift::Missing));
    // A missing object of a chart is applied by itself, because a whole deploy would run the chart's hooks.
    if lacks_manifest || (is_any_missing && manifests.release.is_none()) {
        return Ok(Corrected::NeedsDeploy);
    }
    drifted.sort_by_key(ApplyPhase::of);
    for id in drifted {
        reapply(inputs, inventory, &mut manifests, &id).await?;
        observations.forget(&id);
    }
    Ok(Corrected::LookAgain(Next::NOW))
}

async fn reapply(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    manifests: &mut Manifests,
    id: &ObjectId,
) -> Result<(), Failure> {
    let Some(mut object) = manifests.objects.remove(id) else { return Ok(()) };
    if let Some(release) = &manifests.release {
        mark_as_part_of(&mut object.manifest, release);
    }
    let applier = Applier { inputs, manager: manifests.manager() };
    let dry_runs = applier.try_all(vec![&mut object]).await?;
    let live = applier.apply(&object, &dry_runs[0]).await?;
    tracing::info!(object = %id, "corrected drift");
    for entry in inventory.entries.iter_mut().filter(|entry| entry.is(id)) {
        entry.note_applied(text_at(&live, "/metadata/uid"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_during_a_fight_and_starts_over_after_peace() {
        let mut now = Instant::now();
        let mut corrections = Corrections::default();
        assert_eq!(corrections.time_left(now), Duration::ZERO);
        let mut waits = Vec::new();
        for _ in 0..3 {
            corrections.note(now);
            waits.push(corrections.time_left(now));
            now += corrections.time_left(now);
            assert_eq!(corrections.time_left(now), Duration::ZERO);
        }
        assert!(waits[0] < waits[1] && waits[1] < waits[2], "{waits:?}");
        now += Duration::from_hours(1);
        corrections.note(now);
        assert_eq!(corrections.time_left(now), waits[0]);
    }
}
