//! What a box gets to work with: the host's tools and their settings, less any secret, and a store
//! of the tools that the host lacks.

pub mod catalog;
pub mod certificates;
pub mod conda;
pub mod devcontainer;
mod diagnosis;
mod jsonc;
mod lending;
mod managers;
pub mod npmrc;
pub mod offer;
mod pin;
pub mod profile;
mod repo_file;
pub mod settings;
pub mod store;
pub mod supply;
pub mod upkeep;
mod wish;

pub use diagnosis::diagnose;
pub use lending::Lent;
