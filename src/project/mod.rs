//! A project's identity, settings and records, all kept outside its folder.

pub mod config;
mod home;
mod identity;
pub mod journal;
mod policy;
mod private;
mod state;

pub use config::Config;
pub use home::{Home, make_private, user_home};
pub use identity::{Candidate, Found};
pub use policy::{BackendKind, Mode, Network};
pub use state::{Choices, LoginChoice, Project, State};
