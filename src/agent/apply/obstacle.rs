//! Refusals that come from the state of the cluster, and that the commit itself may clear.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    DeadWebhook,
    /// A webhook or an admission policy said no.
    Denial,
    /// A quota, a limit range or the pod security level of the namespace said no.
    Limit,
    /// Another Service has the node port or the address.
    Allocation,
}

impl Obstacle {
    pub fn in_message(message: &str) -> Option<Self> {
        let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
        if says(&["failed calling webhook", "conversion webhook for"]) {
            Some(Self::DeadWebhook)
        } else if says(&["denied the request", "denied request"]) {
            Some(Self::Denial)
        } else if says(&["exceeded quota", "failed quota", "unknown for quota", "usage per", "violates PodSecurity"]) {
            Some(Self::Limit)
        } else if says(&["already allocated"]) {
            Some(Self::Allocation)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_in_the_cluster_is_an_obstacle() {
        for (message, expected) in [
            ("Internal error occurred: failed calling webhook \"a\": no endpoints", Some(Obstacle::DeadWebhook)),
            ("admission webhook \"a\" denied the request: no", Some(Obstacle::Denial)),
            ("ValidatingAdmissionPolicy 'a' with binding 'b' denied request: no", Some(Obstacle::Denial)),
            ("services \"a\" is forbidden: exceeded quota: q, requested: services=1", Some(Obstacle::Limit)),
            ("maximum storage usage per PersistentVolumeClaim is 1Gi", Some(Obstacle::Limit)),
            ("nodePort: Invalid value: 30080: provided port is already allocated", Some(Obstacle::Allocation)),
            ("spec.replicas: Invalid value: -1", None),
            ("user \"a\" cannot patch resource \"resourcequotas\"", None),
        ] {
            assert_eq!(Obstacle::in_message(message), expected, "{message}");
        }
    }
}
