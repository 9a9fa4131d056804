//! Keeps Helm from deleting what a chart has dropped. It is pruned from the inventory instead, like
//! anything else: after the other bundles have been applied, and unless one of them wants it.

use serde_json::{Value, json};

use super::KEEP_ANNOTATION;
use crate::agent::session::{Place, Session, about};
use crate::api::Failure;

/// Tells our `keep` from the user's.
const MARK: &str = "towline.dev/awaiting-prune";

pub fn is_on(live: &Value) -> bool {
    !live["metadata"]["annotations"][MARK].is_null()
}

pub async fn raise(session: &Session, place: &Place) -> Result<(), Failure> {
    let live = session.get(place).await.map_err(about(place))?;
    if live.is_some_and(|live| live["metadata"]["annotations"][KEEP_ANNOTATION] != "keep") {
        session
            .merge(place, &json!({"metadata": {"annotations": {KEEP_ANNOTATION: "keep", MARK: "true"}}}))
            .await
            .map_err(about(place))?;
    }
    Ok(())
}

pub async fn lift(session: &Session, place: &Place) -> Result<(), Failure> {
    session
        .merge(place, &json!({"metadata": {"annotations": {KEEP_ANNOTATION: null, MARK: null}}}))
        .await
        .map(drop)
        .map_err(about(place))
}
