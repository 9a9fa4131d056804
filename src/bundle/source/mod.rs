//! Finding a repository's files: the checkout, what it ignores, its bundles, and addresses of other repositories.

pub mod address;
pub mod checkout;
pub mod encoding;
pub mod file_name;
pub mod helmignore;
pub mod ignore;
pub mod scan;
pub mod store;
mod uses;
