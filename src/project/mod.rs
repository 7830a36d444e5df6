//! A project's identity, settings and records, all kept outside its folder.

pub mod config;
pub mod editors;
mod home;
mod identity;
pub mod journal;
mod keychain;
mod name;
mod policy;
mod private;
mod state;
mod users_files;

pub use config::Config;
pub use home::{Home, make_private, user_home};
pub use identity::{Candidate, Found};
pub use keychain::Keychain;
pub use policy::{Auth, BackendKind, Mode, Network};
pub use state::{Choices, Grant, LoginState, Project, State};
pub use users_files::BoxFolders;
