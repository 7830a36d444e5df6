//! The box's private git folder, and keeping it in step with the host's.
//!
//! No program is run here. `docs/git.md` says what crosses, and what does not.

mod config;
mod guard;
mod index;
mod inquiry;
mod locate;
mod modules;
mod notice;
mod objects;
mod pair;
mod pass;
mod pending;
mod refs;
mod roster;
mod shared;
mod side;

pub use config::{Identity, LOGIN_CONFIG, box_gitconfig, identity, login_config};
pub use inquiry::{head, hooks_folder, untracked};
pub use notice::{Notice, NoticeKind};
pub use refs::recover;
pub use shared::Shared;

/// Where a box finds what it borrows from the host's git.
const GUEST_GIT: &str = "/mnt/safedev-git";
