//! Git's config files, and which of their keys may cross.

mod file;
mod merge;
mod rules;

pub use file::{Config, Format, Settings, settings};
pub use merge::{shown, sync};
pub use rules::is_harmless;
