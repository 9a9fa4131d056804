//! Tests that disturb the whole cluster. `integration/test` runs them after the others, one at a time.

mod crds;
mod drain;
mod neighbours;
