//! What a box gets to work with: the host's tools, and the settings that they need, less any secret.

pub mod certificates;
mod lending;
pub mod npmrc;
pub mod profile;
pub mod settings;

pub use lending::Lent;
