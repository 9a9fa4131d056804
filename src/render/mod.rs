//! From Contents to one cluster's objects. Nothing here fetches anything.

pub mod cel;
pub mod chart_files;
pub mod chart_output;
pub mod choices;
pub mod ciphertext;
mod cluster_facts;
pub mod comparable;
pub mod conformance;
mod copies;
pub mod customize;
mod family;
pub mod filling;
pub mod finish;
pub mod helm_marks;
pub mod helm_template;
pub mod keep;
pub mod kustomize;
pub mod marks;
pub mod naming;
pub mod predecessors;
pub mod preview;
pub mod program;
pub mod replacing;
pub mod schema;
pub mod set_value;
pub mod sources;
pub mod template;
#[cfg(test)]
mod tests;
pub mod values;
pub mod values_from;
pub mod variables;
