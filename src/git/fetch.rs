//! Fetches one commit, without its history where the server allows.

use std::collections::BTreeSet;
use std::path::Path;

use super::commit::{Commit, index};
use super::protocol::UploadPack;
use super::{Reference, Remote};
use crate::api::{Failure, Limits};
use crate::net::Error;

/// Fetches what `reference` resolves to now, into a new directory under `scratch`.
pub async fn fetch(remote: &Remote, reference: &Reference, scratch: &Path, limits: &Limits) -> Result<Commit, Failure> {
    let attempts = async {
        let mut upload_pack = UploadPack::open(remote).await?;
        let wanted = reference.pick(&upload_pack.refs(&reference.prefixes()).await?)?;
        let shallow = receive(upload_pack, &[&wanted.object], true, &wanted.commit, scratch, limits).await;
        if !matches!(reference, Reference::Commit(_)) || !shallow.as_ref().is_err_and(|error| error.failure.retry) {
            return shallow;
        }
        drop(shallow);
        // An old server hands out only what its refs point at, so take the history of them all.
        let mut upload_pack = UploadPack::open(remote).await?;
        let refs = upload_pack.refs(&["refs/heads/".into(), "refs/tags/".into()]).await?;
        let wants: Vec<_> = refs.values().map(|tip| tip.object.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
        receive(upload_pack, &wants, false, &wanted.commit, scratch, limits).await
    };
    attempts.await.map_err(|error| remote.explain(error).failure)
}

async fn receive(
    mut upload_pack: UploadPack,
    wants: &[&str],
    shallow: bool,
    id: &str,
    scratch: &Path,
    limits: &Limits,
) -> Result<Commit, Error> {
    let mut pack = tempfile::tempfile_in(scratch).map_err(Failure::from)?;
    upload_pack.fetch_pack(wants, shallow, &mut pack, limits).await?;
    upload_pack.close().await;
    Ok(index(pack, id, scratch)?)
}
