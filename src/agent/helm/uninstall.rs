//! Uninstalls a release, with its hooks, and lets Helm delete only what pruning would.

use super::command::Workspace;
use super::record::Record;
use crate::agent::deploy::chart::classify;
use crate::agent::prune::Fate;
use crate::agent::reconcile::Pass;
use crate::api::{Entry, Failure, Removal};
use crate::manifest::to_yaml_stream;

impl Pass<'_> {
    pub async fn uninstall(&mut self, entry: &Entry) -> Result<(), Failure> {
        let (release, agent) = (entry.id(), self.agent);
        if self.claims().on(&release).iter().any(crate::agent::inventory::owners::OtherOwner::is_wanted) {
            return Ok(());
        }
        // One that we recorded but never got to upgrade is still someone else's.
        let Some(mut record) =
            Record::latest(&self.session, &release.namespace, &release.name).await?.filter(Record::is_ours)
        else {
            return Ok(());
        };
        self.redactor.learn_values(&record.release["config"]);
        let (objects, mut doomed) = (record.objects(&agent.settings.limits).await?, Vec::new());
        let site = self.site.clone();
        let claims = site.claims.lock().await;
        for object in &objects {
            // Namespaces and CRDs wait for all else to be gone.
            let Some(place) = record
                .place_of(&self.session, object)
                .await?
                .filter(|place| crate::agent::apply::applier::wave(&place.id()) > 0)
            else {
                continue;
            };
            let listed = self
                .ledger
                .inventory
                .entries
                .iter()
                .find(|own| own.is(&place.id()) && (own.stale || self.spec().removal.is_some()));
            if let Some(own) = listed
                && matches!(self.fate(own).await?, Fate::Doomed(..))
            {
                doomed.push(&object.value);
            }
        }
        drop(claims);
        if doomed.len() < objects.len() {
            record.release["manifest"] = to_yaml_stream(doomed).into();
            record.store(&self.session).await?;
        }
        let workspace = Workspace::new(self)?;
        let mut helm = workspace.helm("uninstall", &release.namespace)?;
        // A terminating namespace takes no new pods, so a hook there would never end.
        helm.command.arg(format!(
            "--no-hooks={}",
            self.spec().removal == Some(Removal::BestEffort) && release.namespace == self.spec().source_namespace
        ));
        helm.command.args(["--ignore-not-found", "--", &release.name]);
        self.worker = None;
        let _place = agent.helm_working.acquire().await;
        helm.run(&agent.settings.limits).await.map_err(|failure| classify(failure, true))?;
        tracing::info!(%release, "uninstalled");
        Ok(())
    }
}
