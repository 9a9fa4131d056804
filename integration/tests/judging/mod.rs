//! Green needs evidence, and red names the cause.

mod causes;
mod custom_resources;
mod jobs;
mod unobserved;
