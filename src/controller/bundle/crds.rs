//! Whether Towline's own CRDs are going. Deleting one deletes its resources, and that is nobody's wish to prune.

use futures::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::{Api, Client, CustomResourceExt};

use crate::api::{Bundle, BundleDeployment, Cluster, ClusterGroup, Content, Failure, GitRepo, Reason, Snapshot};
use crate::runtime::describe;

#[derive(Clone, Debug)]
pub enum Crds {
    Intact,
    /// One of them is terminating, or has gone already.
    Ending,
    /// One of them could not be read.
    Unknown(Failure),
}

impl Crds {
    /// Asks the server. A CRD is marked before its resources are deleted, so the answer covers all that caches held before.
    pub async fn read(client: &Client) -> Self {
        let names = [
            GitRepo::crd_name(),
            Bundle::crd_name(),
            BundleDeployment::crd_name(),
            Snapshot::crd_name(),
            Cluster::crd_name(),
            ClusterGroup::crd_name(),
            Content::crd_name(),
        ];
        let api = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(client.clone());
        let mut replies = Vec::new();
        for reply in join_all(names.map(|name| api.get_opt(name))).await {
            replies.push(reply.map(|found| found.map(|crd| crd.metadata)));
        }
        Self::of(&replies)
    }

    fn of(replies: &[kube::Result<Option<ObjectMeta>>]) -> Self {
        let mut crds = Self::Intact;
        for reply in replies {
            match reply {
                Ok(Some(metadata)) if metadata.deletion_timestamp.is_none() => {}
                Ok(_) => return Self::Ending,
                Err(error) => {
                    let message = format!("nothing is removed until Towline's CRDs can be read: {}", describe(error));
                    crds = Self::Unknown(Failure::transient(Reason::APIError, message));
                }
            }
        }
        crds
    }

    pub fn are_intact(&self) -> bool {
        matches!(self, Self::Intact)
    }

    pub fn are_ending(&self) -> bool {
        matches!(self, Self::Ending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::error;
    use crate::runtime::status::now;

    #[test]
    fn the_crds_are_intact_only_if_each_is_seen_to_be() {
        let live = || Ok(Some(ObjectMeta::default()));
        let terminating = || Ok(Some(ObjectMeta { deletion_timestamp: Some(now()), ..ObjectMeta::default() }));
        for (replies, are_intact, are_ending) in [
            ([live(), live()], true, false),
            ([live(), terminating()], false, true),
            ([Ok(None), live()], false, true),
            ([Err(error("refused")), live()], false, false),
            ([Err(error("refused")), terminating()], false, true),
        ] {
            let crds = Crds::of(&replies);
            assert_eq!(crds.are_intact(), are_intact, "{replies:?}");
            assert_eq!(crds.are_ending(), are_ending, "{replies:?}");
        }
    }
}
