//! The box's private git folder, and keeping it in step with the host's.
//!
//! No program is run here. `docs/git.md` says what crosses, and what does not.

mod config;
mod guard;
mod index;
mod inquiry;
mod locate;
mod logins;
mod modules;
mod names;
mod notice;
mod objects;
mod pair;
mod pass;
mod pending;
mod recover;
mod refs;
mod roster;
mod shallow;
mod shared;
mod side;
mod user;

pub use guard::Leads;
pub use inquiry::{head, hooks_folder, untracked};
pub use logins::{LOGIN_CONFIG, login_config};
pub use notice::{Notice, NoticeKind};
pub use recover::recover;
pub use shared::Shared;
pub use user::{Identity, box_gitconfig, identity};

/// Where a box finds what it borrows from the host's git.
const GUEST_GIT: &str = "/mnt/safedev-git";
