//! Templates and values. These tests run the real Helm.

mod fuzz;
mod templates;
