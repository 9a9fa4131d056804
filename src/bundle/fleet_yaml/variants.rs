//! Which things must be rendered, so that every cluster finds what its customizations add up to.

use super::file::{FleetYaml, Mode};
use crate::api::{Failure, Labels, Reason, Target, Variant};

const MAX_VARIANTS: usize = 512;

/// What a cluster must have to match a target, as far as that can rule out matching another.
fn demands(target: &Target) -> Labels {
    let labels = target.cluster_selector.iter().flat_map(|selector| selector.match_labels.clone());
    labels.chain((!target.cluster_name.is_empty()).then(|| (String::new(), target.cluster_name.clone()))).collect()
}

/// Every variant that a cluster can get, and whether the file plainly means it to be used.
/// The top level alone, or a mix of customizations, may well be meant for no cluster.
pub fn variants(file: &FleetYaml) -> Result<Vec<(Variant, bool)>, Failure> {
    let all_matches = file.top.target_customization_mode == Mode::AllMatches;
    let mut found = vec![(file.base.inputs.variant(), false, Labels::new())];
    for (entry, settings) in file.customizations.iter().filter(|(entry, _)| !entry.do_not_deploy) {
        let own = demands(&entry.target);
        let mut bases = found[..if all_matches { found.len() } else { 1 }].to_vec();
        // A cluster has one name, and one value for each label.
        bases.retain(|(.., needs)| own.iter().all(|(key, value)| needs.get(key).is_none_or(|other| other == value)));
        for (mut variant, _, mut needs) in bases {
            variant.merge(&settings.inputs.variant());
            needs.extend(own.clone());
            // Under AllMatches, a customization may rely on another that always comes with it.
            match found.iter_mut().find(|(other, ..)| *other == variant) {
                Some((_, is_certain, shared)) => {
                    *is_certain |= !all_matches;
                    shared.retain(|key, value| needs.get(key) == Some(value));
                }
                None => found.push((variant, !all_matches, needs)),
            }
        }
        if found.len() > MAX_VARIANTS {
            return Err(Failure::permanent(
                Reason::LimitExceeded,
                format!("the customizations give more than {MAX_VARIANTS} things to render"),
            ));
        }
    }
    let is_alone = found.len() == 1;
    Ok(found.into_iter().map(|(variant, is_certain, _)| (variant, is_certain || is_alone)).collect())
}
