//! What the Policies allow a namespace.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::text::wildcard;
use crate::api::{Definition, Failure, GitRepoSpec, Policy, Reason};
use crate::controller::Context;
use crate::runtime::{self, Key};

/// The Policies that select one namespace. All of them must be satisfied.
#[derive(Default)]
pub struct Rules(Vec<Arc<Policy>>);

impl Rules {
    pub fn of(context: &Context, namespace: &str) -> kube::Result<Self> {
        context.policies.require_readable(&Key::new("", ""))?;
        let mut policies = context.policies.all();
        if !policies.is_empty() {
            let found = context.namespaces.get(&Key::new("", namespace));
            let namespace = found.ok_or_else(|| runtime::error("the namespace has not been seen yet"))?;
            policies.retain(|policy| policy.spec.namespace_selector.matches(namespace.labels()));
        }
        Ok(Self(policies))
    }

    fn first_refusal(&self, refusal: impl Fn(&Policy) -> Option<String>) -> Option<Failure> {
        self.0.iter().find_map(|policy| {
            refusal(policy)
                .map(|what| Failure::permanent(Reason::PolicyViolation, format!("Policy {} {what}", policy.name_any())))
        })
    }

    pub fn check_repo(&self, repo: &GitRepoSpec) -> Option<Failure> {
        self.first_refusal(|policy| {
            let patterns = &policy.spec.allowed_repo_patterns;
            let matches =
                |pattern| regex::Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(&repo.repo));
            // `allowed/../other` would satisfy a pattern and lead elsewhere.
            let climbs = percent_encoding::percent_decode_str(&repo.repo)
                .decode_utf8_lossy()
                .split(['/', '\\', ':'])
                .any(|part| part == "..");
            if !patterns.is_empty() && (climbs || !patterns.iter().any(matches)) {
                return Some("does not allow this repository".into());
            }
            if policy.spec.require_service_account && repo.service_account.is_empty() {
                return Some("requires spec.serviceAccount".into());
            }
            let (allowed, namespace) = (&policy.spec.allowed_target_namespaces, &repo.target_namespace);
            if !namespace.is_empty()
                && !allowed.is_empty()
                && !allowed.iter().any(|pattern| wildcard(pattern, namespace))
            {
                return Some(format!("does not allow the namespace {namespace}"));
            }
            account_refusal(policy, &repo.service_account)
        })
    }

    pub fn check_bundle(&self, definition: &Definition, repo_account: &str) -> Option<Failure> {
        self.first_refusal(|policy| {
            if definition.override_targets.is_some() && !policy.spec.allow_override_targets {
                return Some("does not allow overrideTargets".into());
            }
            let layers = std::iter::once(&definition.base).chain(definition.customizations.iter().map(|c| &c.layer));
            let named = layers.map(|layer| layer.options.service_account.as_str()).filter(|_| repo_account.is_empty());
            named.chain([repo_account]).find_map(|account| account_refusal(policy, account))
        })
    }

    /// For the agent, which alone knows each object's namespace.
    pub fn allowed_namespaces(&self) -> Vec<Vec<String>> {
        self.0
            .iter()
            .map(|policy| policy.spec.allowed_target_namespaces.clone())
            .filter(|list| !list.is_empty())
            .collect()
    }
}

fn account_refusal(policy: &Policy, account: &str) -> Option<String> {
    let allowed = &policy.spec.allowed_service_accounts;
    (!account.is_empty() && !allowed.is_empty() && !allowed.iter().any(|name| name == account))
        .then(|| format!("does not allow the account {account}"))
}
