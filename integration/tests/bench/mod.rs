//! The benchmark. `integration/bench` runs each stage on a new cluster; `docs/performance.md` gives the method.

mod audit;
mod clusters;
mod load;
mod memory;
mod neighbours;
mod objects;
mod push;
mod report;
mod repos;
mod thousand;
