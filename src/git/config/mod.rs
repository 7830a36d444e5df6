//! Git's config files, and which of their keys may cross.

mod file;
mod logins;
mod merge;
mod rules;
mod user;

pub use file::{Config, Format, Settings};
pub use logins::{LOGIN_CONFIG, login_config};
pub use merge::sync;
pub use rules::is_harmless;
pub use user::{GUEST_IGNORE, Identity, box_gitconfig, identity};
